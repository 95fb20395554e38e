#include "agent/cluster/archive/archive.h"

#include "agent/base/thread.h"
#include "agent/cluster/archive/puller.h"
#include "agent/cluster/archive/read_queue.h"

namespace cristat::cluster {
namespace {

constexpr Duration kArchiveTick = 250ms;
constexpr Duration kWriteCallTimeout = 20s;
constexpr Duration kArchiveStopTimeout = 1s;
constexpr Duration kMaxArchiveQueryTime = 30s;

}  // namespace

struct Archive::Shared {
  Shared(const std::string& folder, ArchiveLimits limits)
      : writer(folder, limits, catalog), reads(folder, catalog) {}

  // Waits for a tick, or until `is_woken` is set. Returns false once the archive is stopping.
  bool Wait(bool* is_woken = nullptr) {
    const MonoTime deadline = MonoNow() + kArchiveTick;
    const MutexLock lock(mutex);
    while (!is_stopping && (is_woken == nullptr || !std::exchange(*is_woken, false)) &&
           MonoNow() < deadline) {
      changed.WaitUntil(mutex, deadline);
    }
    return !is_stopping;
  }

  void Raise(bool* flag) {
    const MutexLock lock(mutex);
    *flag = true;
    changed.NotifyAll();
  }

  Instant Now() const { return {WallNow() + clock_offset.load(), MonoNow()}; }

  archive::Catalog catalog;
  archive::FileWriter writer;
  archive::ReadQueue reads;

  // The puller's thread keeps these up, since a thread that is left behind outlives the Cluster.
  std::atomic<Duration> clock_offset = Duration(0);
  std::atomic<bool> trusts_clock = false;

  Mutex mutex;
  CondVar changed;
  bool is_stopping ABSL_GUARDED_BY(mutex) = false;
  bool has_answer ABSL_GUARDED_BY(mutex) = false;
};

Archive::Archive(const std::string& folder, const Cluster& cluster, ServerHealth& health,
                 ArchiveLimits limits)
    : cluster_(cluster),
      health_(health),
      limits_(limits),
      shared_(folder.empty() ? nullptr : std::make_shared<Shared>(folder, limits)) {}

void Archive::Start(Agents& agents) {
  if (!shared_) return;
  puller_ = StartThread("archive-pull", [this, &agents] { Pull(agents); });
  StartOnVolume("archive-write", [](Shared& shared) {
    do {
      const bool trusts_clock = shared.trusts_clock;
      shared.writer.Step(shared.Now(), trusts_clock);
    } while (shared.Wait());
    shared.writer.Finish(shared.Now());
  });
  for (size_t thread = 0; thread < archive::ReadQueue::kThreads; ++thread) {
    StartOnVolume("archive-read", [thread](Shared& shared) { shared.reads.Work(thread); });
  }
}

void Archive::StartOnVolume(const char* name, std::function<void(Shared&)> work) {
  std::packaged_task<void()> task([shared = shared_, work = std::move(work)] { work(*shared); });
  std::future<void> ended = task.get_future();
  volume_threads_.emplace_back(StartThread(name, std::move(task)), std::move(ended));
}

void Archive::Pull(Agents& agents) {
  Shared& shared = *shared_;
  archive::Puller puller(cluster_, agents, limits_.retention, shared.catalog, shared.writer,
                         [shared = shared_] { shared->Raise(&shared->has_answer); });
  do {
    const bool is_ready = health_.is_ready;  // Until then, few clocks have had a vote.
    shared.clock_offset = cluster_.clock.Now() - WallNow();
    shared.trusts_clock = is_ready;
    if (is_ready) puller.Step(shared.Now());
    shared.reads.FailOverdue();
    health_.archive_bytes = shared.writer.written_bytes.load();
    health_.failed_archive_writes = shared.writer.failed_writes.load();
    if (const archive::Volume& volume = shared.writer.volume(); volume.IsStuck(kWriteCallTimeout)) {
      archive::ReportIfFailed(absl::UnavailableError(volume.folder() + ": it does not answer"));
    }
  } while (shared.Wait(&shared.has_answer));
}

void Archive::Stop() {
  if (!shared_) return;
  shared_->Raise(&shared_->is_stopping);
  shared_->reads.Stop();
  if (puller_.joinable()) puller_.join();
  const MonoTime deadline = MonoNow() + kArchiveStopTimeout;
  for (auto& [thread, ended] : std::exchange(volume_threads_, {})) {
    ended.wait_until(deadline) == std::future_status::ready ? thread.join() : thread.detach();
  }
}

std::optional<WallTime> Archive::ArchivedSince() const {
  return shared_ ? shared_->catalog.OldestTime() : std::nullopt;
}

void Archive::Ask(query::v1::Query query, std::string node, std::map<std::string, Spans> known,
                  const std::function<void(absl::StatusOr<Answers>)>& done) {
  if (!shared_) return done(Answers());
  const archive::Catalog& catalog = shared_->catalog;
  const TimeRange range{FromUnixSeconds(query.since()), FromUnixSeconds(query.until())};
  const bool is_complete = catalog.complete_since() <= range.since;
  const auto finish = [done, is_complete](absl::StatusOr<Answers> answers) {
    if (answers.ok() && !is_complete) answers->shortfall = "the archive has not been read yet";
    done(std::move(answers));
  };
  std::vector<archive::FileName> files = catalog.FindFiles(range, node, known);
  if (files.empty()) return finish(Answers());
  // The rest is for the readers' grace, and for joining.
  const Duration time = std::min<Duration>(query.timeout_ms() * 1ms * 2 / 3, kMaxArchiveQueryTime);
  shared_->reads.Add(
      {std::move(query), std::move(node), std::move(known), std::move(files), MonoNow() + time},
      finish);
}

}  // namespace cristat::cluster
