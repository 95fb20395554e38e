#include "agent/history/disk/write_queue.h"

#include <deque>
#include <random>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/mutex.h"
#include "agent/base/problems.h"
#include "agent/base/thread.h"
#include "agent/history/backup.h"
#include "agent/history/disk/reader.h"
#include "agent/history/disk/writer.h"

namespace cristat::history {
namespace {

constexpr size_t kMaxWaitingBytes = 4 << 20;
constexpr Duration kRetryInterval = 2s;
constexpr Duration kHangTimeout = 5s;
constexpr Duration kStopTimeout = 2s;

// After this the agent has counted so much itself that the previous agent's totals would overlap
// with its own.
constexpr Duration kCarryoverTimeout = 1min;

}  // namespace

struct WriteQueue::Shared {
  void Run() {
    const MonoTime started_at = MonoNow();
    std::unique_ptr<Writer> writer;
    absl::Status status;
    do {
      if (!writer) {
        auto opened = Writer::Open(path, budget);
        status = opened.status();
        if (opened.ok()) writer = *std::move(opened);
        if (writer && (!std::exchange(has_opened, true) || stood_by)) TakeOver(started_at);
      }
      if (writer) status = WriteAll(*writer);
      if (writer && status.ok()) UpdateRollups(*writer);
      NoteOutcome(status, writer.get());
      if (!status.ok()) writer.reset();
    } while (AwaitWork(status));
    writer.reset();
    const MutexLock lock(mutex);
    has_ended = true;
    changed.NotifyAll();
  }

  void TakeOver(MonoTime started_at) {
    absl::StatusOr<Folder> folder = Folder::Open(path);
    if (!folder.ok()) return;
    Reader reader(*std::move(folder));
    const auto carryover = reader.ReadCarryover().value_or(nullptr);
    WallTime warned_at;
    const auto note = [&](const Event& event) {
      if (event.is_warning) warned_at = event.time;
    };
    if (carryover) reader.ReadEvents({carryover->time - 1h}, 0, note).IgnoreError();
    const MutexLock lock(mutex);
    news.warned_at = warned_at;
    if (!is_stopping && MonoNow() - started_at < kCarryoverTimeout) inherit(carryover);
    if (stood_by && carryover) covered = {carryover->time - 1min, carryover->time};
  }

  // One step for each block spreads the work on an old recording over half an hour.
  void UpdateRollups(Writer& writer) {
    {
      const MutexLock lock(mutex);
      if (is_stopping || !waiting.empty()) return;
    }
    const absl::StatusOr<bool> has_more = writer.UpdateRollups();
    has_more.ok() ? rollup_faults.Succeeded("rollups")
                  : rollup_faults.Failed("rollups", has_more.status().message());
  }

  // Call for each block once it is on the disk.
  void NoteWritten(const PackedBlock& block) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    const BlockHeader& header = block.header;
    // The writer makes a summary when a block begins the next five minutes, or follows a hole.
    bool is_news = std::exchange(written_until, header.last_time) != header.first_time - 1s ||
                   Floor(header.first_time, kSummaryStep) == header.first_time;
    std::optional<WallTime> warned_at;
    stored::Block message;
    if (header.events > 0 && UnpackMessage(block.payload, message).ok()) {
      for (const Event& event : EventsOf(message, header)) {
        is_news |= Backup::Keeps(event);
        if (event.is_warning) warned_at = event.time;
      }
    }
    if (is_news) news = {++backup_version, warned_at.value_or(news.warned_at)};
  }

  // A removed folder is made again. But where it was a mount, as in a pod or under systemd, this
  // process is left with the old one or with none, and must restart.
  void NoteOutcome(const absl::Status& status, const Writer* writer) {
    const bool is_gone = !status.ok() && writer != nullptr && writer->folder().IsGone();
    const bool stays_gone = has_lost_folder && !status.ok() && !absl::IsAlreadyExists(status) &&
                            (is_gone || writer == nullptr);
    has_lost_folder = is_gone || stays_gone;
    std::vector<Event> removals = budget->TakeRemovals();
    const MutexLock lock(mutex);
    needs_restart = stays_gone;
    std::ranges::move(removals, std::back_inserter(events));
  }

  PackedBlock TakeOldest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    PackedBlock block = std::move(waiting.front());
    waiting.pop_front();
    waiting_bytes -= block.payload.size();
    return block;
  }

  absl::Status WriteAll(Writer& writer) {
    while (true) {
      {
        const MutexLock lock(mutex);
        if (!in_flight && waiting.empty()) return absl::OkStatus();
        busy_since = MonoNow();
        if (!in_flight) in_flight = TakeOldest();
      }
      if (!covered ||
          !covered->Overlaps(in_flight->header.first_time, in_flight->header.last_time)) {
        covered.reset();
        if (writer.folder().IsGone()) return absl::NotFoundError(path + " has been removed");
        if (absl::Status status = writer.Append(*in_flight); !status.ok()) return status;
      }
      const MutexLock lock(mutex);
      NoteWritten(*in_flight);
      in_flight.reset();
    }
  }

  // Returns false when the thread is to end.
  bool AwaitWork(const absl::Status& status) {
    // A node may have both the chart and the package, and then its recording lacks nothing.
    const bool stands_by = absl::IsAlreadyExists(status);
    if (std::exchange(stood_by, stands_by) != stands_by) {
      Log(stands_by ? absl::StrCat(status.message(), ", so this one stands by")
                    : "no other agent is recording to " + path + " any more");
    }
    const MutexLock lock(mutex);
    UpdateProblem(Problem::kRecording, stands_by ? "" : status.message());
    busy_since.reset();
    const MonoTime retry_at = MonoNow() + kRetryInterval;
    while (!is_stopping && (status.ok() ? waiting.empty() : MonoNow() < retry_at)) {
      status.ok() ? changed.Wait(mutex) : changed.WaitUntil(mutex, retry_at);
    }
    // Another agent is recording these seconds, or nobody may. The newest may yet be needed.
    while ((stands_by || absl::IsFailedPrecondition(status)) && waiting.size() > 2) {
      const PackedBlock block = TakeOldest();
      if (stands_by) NoteWritten(block);
    }
    busy_since = MonoNow();
    return !is_stopping || (status.ok() && !waiting.empty());
  }

  const std::string path;
  const std::shared_ptr<SpaceBudget> budget;
  const std::function<void(std::shared_ptr<const Carryover>)> inherit;

  // Only the disk's thread uses these.
  bool has_opened = false;
  bool stood_by = false;
  bool has_lost_folder = false;
  std::optional<PackedBlock> in_flight;
  std::optional<TimeRange> covered;  // Already recorded by the agent that this one stood by for.
  FaultLog rollup_faults{2h};
  WallTime written_until;
  // Begins at random, so that the server sees a change after a restart, whatever the clock says.
  uint64_t backup_version = uint64_t{std::random_device()()} << 16;

  Mutex mutex;
  CondVar changed;
  std::deque<PackedBlock> waiting ABSL_GUARDED_BY(mutex);
  size_t waiting_bytes ABSL_GUARDED_BY(mutex) = 0;
  std::optional<MonoTime> busy_since ABSL_GUARDED_BY(mutex) = MonoNow();
  std::vector<Event> events ABSL_GUARDED_BY(mutex);
  RecordingNews news ABSL_GUARDED_BY(mutex);
  bool needs_restart ABSL_GUARDED_BY(mutex) = false;
  bool is_stopping ABSL_GUARDED_BY(mutex) = false;
  bool has_ended ABSL_GUARDED_BY(mutex) = false;
};

WriteQueue::WriteQueue(std::string path, SizeLimits limits,
                       std::function<void(std::shared_ptr<const Carryover>)> inherit)
    : shared_(
          new Shared{std::move(path), std::make_shared<SpaceBudget>(limits), std::move(inherit)}),
      thread_(StartThread("record-disk", [shared = shared_] { shared->Run(); })) {}

WriteQueue::~WriteQueue() {
  Shared& shared = *shared_;
  const MonoTime deadline = MonoNow() + kStopTimeout;
  const MutexLock lock(shared.mutex);
  shared.is_stopping = true;
  shared.changed.NotifyAll();
  while (!shared.has_ended && MonoNow() < deadline)
    shared.changed.WaitUntil(shared.mutex, deadline);
  shared.has_ended ? thread_.join() : thread_.detach();
}

std::vector<Event> WriteQueue::TakeEvents() {
  const MutexLock lock(shared_->mutex);
  return std::exchange(shared_->events, {});
}

bool WriteQueue::NeedsRestart() const {
  const MutexLock lock(shared_->mutex);
  return shared_->needs_restart;
}

RecordingNews WriteQueue::news() const {
  const MutexLock lock(shared_->mutex);
  return shared_->news;
}

void WriteQueue::Push(PackedBlock block) {
  Shared& shared = *shared_;
  const MutexLock lock(shared.mutex);
  shared.waiting_bytes += block.payload.size();
  shared.waiting.push_back(std::move(block));
  while (shared.waiting_bytes > kMaxWaitingBytes && shared.waiting.size() > 1) shared.TakeOldest();
  if (shared.busy_since && MonoNow() - *shared.busy_since > kHangTimeout) {
    ReportProblem(Problem::kRecording, absl::StrCat(shared.path, ": the disk does not answer"));
  }
  shared.changed.NotifyAll();
}

}  // namespace cristat::history
