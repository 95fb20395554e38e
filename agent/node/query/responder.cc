#include "agent/node/query/responder.h"

namespace cristat::query {
namespace {

// The live view looks back no further than this.
constexpr Duration kShortRange = 5min;

}  // namespace

Responder::Responder(Sources sources)
    : sources_(std::move(sources)),
      present_(pacer_, "query-present", 1, 1s),
      short_ranges_(pacer_, "query-short", 1, 5s),
      long_ranges_(pacer_, "query-long", 2, 30s),
      backup_pool_(pacer_, "query-backup", 2, 30s) {}

void Responder::Ask(const std::string& query, std::string user, std::weak_ptr<void> cancel_token,
                    Callback done) {
  v1::Query parsed;
  if (!parsed.ParseFromString(query)) return done(absl::InvalidArgumentError("that is no query"));
  const MonoTime deadline = MonoNow() + std::chrono::milliseconds(parsed.timeout_ms());
  const bool is_present = parsed.topic() == v1::Query::SAMPLE;
  const auto work = [this, parsed,
                     is_present](WorkerPool::Pause pause) -> absl::StatusOr<PackedAnswer> {
    if (!is_present)
      return AnswerFromRecording(parsed, sources_.record_dir, std::move(pause), &backups_);
    if (sources_.is_stalled()) return absl::UnavailableError("its sampling has stalled");
    return AnswerFromFrame(parsed, *sources_.latest());
  };
  const Duration range = FromUnixSeconds(parsed.until()) - FromUnixSeconds(parsed.since());
  WorkerPool& pool = is_present                            ? present_
                     : parsed.topic() == v1::Query::BACKUP ? backup_pool_
                     : range <= kShortRange                ? short_ranges_
                                                           : long_ranges_;
  pool.Add({std::move(user), deadline, std::move(cancel_token), work, std::move(done)});
}

}  // namespace cristat::query
