// Times an agent's answers about a long recording, through its own paced threads: the profiles of
// the last week, without rollups and with them, a backup, and the tails of two replicas. It writes
// to the folder, so give it a copy. cristat-fill-recording makes a long one.
//
//   cristat-query-timer FOLDER

#include <future>
#include <random>

#include "absl/strings/str_format.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/disk/writer.h"
#include "agent/node/query/responder.h"

namespace cristat::query {
namespace {

constexpr int kTailMinutes = 20;

Duration CpuTime() { return ReadClock(CLOCK_PROCESS_CPUTIME_ID); }

// Writes on as an agent does, with the rows of the recording's last moment.
class Replay {
 public:
  explicit Replay(const std::string& folder)
      : writer_(history::Writer::Open(folder, std::make_shared<history::SpaceBudget>(
                                                  history::SizeLimits{.free_share = 0}))
                    .value()) {
    history::Reader reader(history::Folder::Open(folder).value());
    const WallTime end = reader.FindExtent().value().all.until;
    const auto keep = [&](const Moment& moment) {
      moment_ = {.time = end, .end = end, .rows = moment.rows};
      return true;
    };
    reader.ReadMoments({end, end}, false, keep).IgnoreError();
    for (Row& row : moment_.rows) row.stats = nullptr;
  }

  WallTime now() const { return moment_.time; }
  history::Writer& writer() { return *writer_; }

  void WriteBlock() {
    history::BlockBuilder builder;
    do {
      moment_.end = moment_.time += 1s;
      for (Row& row : moment_.rows) {
        row.figures.Set(Figure::kCpu, static_cast<double>(random_() % 1000) / 10'000);
        for (const Figure figure : {Figure::kCpuTime, Figure::kWorkingSet, Figure::kRss}) {
          row.figures.Add(figure, static_cast<double>(random_() % 8) * InfoOf(figure).unit);
        }
      }
      builder.Add(moment_);
    } while (ToUnixSeconds(now()) % 4 != 3);
    writer_->Append(history::Pack(builder.Take())).IgnoreError();
  }

 private:
  const std::unique_ptr<history::Writer> writer_;
  Moment moment_;
  std::minstd_rand random_{1};
};

// Returns the CPU time that the answer took. Prints it too, unless `title` is empty.
Duration Ask(Responder& responder, absl::string_view title, v1::Query::Topic topic, TimeRange range,
             uint32_t max_bytes = 0) {
  v1::Query query;
  query.set_topic(topic);
  query.set_since(ToUnixSeconds(range.since));
  query.set_until(ToUnixSeconds(range.until));
  query.set_start_up_seconds(history::kDefaultStartUp / 1s);
  query.set_max_bytes(max_bytes);
  query.set_timeout_ms(3'600'000);
  const auto token = std::make_shared<int>();
  std::promise<std::string> outcome;
  const MonoTime start = MonoNow();
  const Duration before = CpuTime();
  responder.Ask(query.SerializeAsString(), std::string(title), token, [&](const auto& answer) {
    outcome.set_value(answer.ok() ? absl::StrFormat("%d bytes", answer->data.size())
                                  : answer.status().ToString());
  });
  const std::string text = outcome.get_future().get();
  const Duration used = CpuTime() - before;
  if (!title.empty()) {
    absl::PrintF("%-34s %7.3f s, %7.3f s of CPU, %s\n", title, InSeconds(MonoNow() - start),
                 InSeconds(used), text);
  }
  return used;
}

void Run(const std::string& folder) {
  Responder responder({.record_dir = folder});
  Replay replay(folder);
  // Both ends of the week are then as far from a whole hour as they can be.
  while (ToUnixSeconds(replay.now()) % 3600 != 3595) replay.WriteBlock();
  const TimeRange week{replay.now() - 167 * 1h + 1min, replay.now()};
  Ask(responder, "a week's profiles, as it is", v1::Query::PROFILES, week);
  const Duration before = CpuTime();
  int steps = 1;
  while (replay.writer().UpdateRollups().value()) ++steps;
  absl::PrintF("making the rollups: %d steps, %.3f s of CPU\n", steps,
               InSeconds(CpuTime() - before));
  Ask(responder, "a week's profiles, by rollups", v1::Query::PROFILES, week);
  Ask(responder, "a backup in 700 KiB", v1::Query::BACKUP, {kEpoch, replay.now()}, 700 << 10);
  Ask(responder, "a backup in 48 KiB", v1::Query::BACKUP, {kEpoch, replay.now()}, 48 << 10);

  const WallTime start = replay.now();
  Duration used{};
  while (replay.now() < start + kTailMinutes * 1min) {
    replay.WriteBlock();
    const int64_t second = ToUnixSeconds(replay.now()) % 60;
    if (second != 15 && second != 47) continue;
    used +=
        Ask(responder, "", v1::Query::BACKUP, {start + second / 30 * 1s, replay.now()}, 48 << 10);
  }
  absl::PrintF("two tails a minute: %.2f millicores\n", InSeconds(used) * 1000 / 60 / kTailMinutes);
}

}  // namespace
}  // namespace cristat::query

int main(int argc, char** argv) {
  if (argc != 2) {
    absl::FPrintF(stderr, "expected FOLDER\n");
    return 1;
  }
  cristat::query::Run(argv[1]);
}
