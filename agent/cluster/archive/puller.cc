#include "agent/cluster/archive/puller.h"

#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/cluster/archive/admission.h"
#include "agent/history/wire/query_id.h"
#include "proto/query.pb.h"

namespace cristat::cluster::archive {
namespace {

constexpr Duration kSearchInterval = 2s;
constexpr Duration kNewsInterval = 200ms;
constexpr Duration kMaxSourceSilence = 4s;
constexpr Duration kPullTimeout = 20s;
constexpr size_t kMaxPullBytes = 4 << 20;

// By kind.
constexpr Duration kPullRetryDelays[] = {30s, 5s};

// Some room is kept for the seconds around new warnings.
constexpr size_t kMaxRoutinePulls = 6;
constexpr size_t kMaxPulls = 10;

constexpr Duration kStandbyDelay = 2min;

// Fetching anything older is catching up. That is limited to 10 queries or 256 KiB a second.
constexpr Duration kMaxRecentAge = 15min;
constexpr Duration kCatchUpQueryCost = 100ms;
constexpr Duration kCatchUpByteCost = Duration(1s) / (256 << 10);

enum Urgency : uint8_t { kCatchingUp, kRoutine, kUrgent };

Urgency UrgencyOf(Kind kind, TimeRange range, WallTime now) {
  return now - range.until > kMaxRecentAge ? kCatchingUp : kind == kSeconds ? kUrgent : kRoutine;
}

}  // namespace

// Gathers the parts of an answer, on the push server's thread.
struct Puller::Reply {
  // Returns whether the answer is now complete.
  bool Add(std::optional<push::v1::AnswerPart> part) {
    const MutexLock lock(mutex);
    if (answer) return false;
    if (!part) {
      answer = absl::CancelledError("its stream was lost");
    } else if (data.append(part->data()).size() > kMaxPullBytes) {
      answer = absl::OutOfRangeError("its answer is over 4 MiB");
    } else if (part->is_last()) {
      part->set_data(std::move(data));
      answer = *std::move(part);
    }
    return answer.has_value();
  }

  Mutex mutex;
  std::string data ABSL_GUARDED_BY(mutex);
  // The last part, with the data of all.
  std::optional<absl::StatusOr<push::v1::AnswerPart>> answer ABSL_GUARDED_BY(mutex);
};

Puller::Puller(const Cluster& cluster, Agents& agents, Duration retention, const Catalog& catalog,
               FileWriter& writer, std::function<void()> wake)
    : cluster_(cluster),
      agents_(agents),
      retention_(retention),
      catalog_(catalog),
      writer_(writer),
      wake_(std::move(wake)) {}

void Puller::Step(Instant now) {
  std::erase_if(pulls_, [&](const Pull& pull) { return EndIfDone(pull, now); });
  if (now.mono >= next_search_) {
    next_search_ = now.mono + kSearchInterval;
    FindSources(now);
  }
  if (now.mono >= next_news_) {
    next_news_ = now.mono + kNewsInterval;
    for (const auto& [name, source] : sources_) ReadNews(*source, now);
  }
  while (pulls_.size() < kMaxPulls && StartNext(now)) {
  }
}

void Puller::FindSources(Instant now) {
  std::map<std::string, std::shared_ptr<Source>> sources;
  for (const std::shared_ptr<Node>& node : cluster_.Nodes()) {
    const std::shared_ptr<const NodeObject> object = node->object();
    if (!object || !node->pushed_at()) continue;
    std::shared_ptr<Source>& source = sources[object->name] = sources_[object->name];
    if (!source || source->node != node) {
      source = std::make_shared<Source>(Source{object->name, node});
    }
    source->plan.ForgetBefore(Floor(now.wall - retention_, 1s));
    for (const Kind kind : kKinds) Plan(*source, kind, now);
  }
  sources_ = std::move(sources);
}

void Puller::ReadNews(Source& source, Instant now) {
  const WallTime warned_at = source.node->news().warned_at;
  if (warned_at == kEpoch) return;
  const WallTime time = warned_at - cluster_.clock.OffsetOf(*source.node);
  // A time in the future was read before the node's clock was set back.
  if (time <= now.wall + kMaxWriteDelay && source.plan.Rush(time, now.mono)) {
    Plan(source, kSeconds, now);
  }
}

void Puller::Plan(Source& source, Kind kind, Instant now) {
  Lane& lane = source.lanes[kind];
  lane.next.reset();
  const std::optional<MonoTime> pushed_at = source.node->pushed_at();
  if (lane.is_asking || now.mono < lane.retry_at || !pushed_at ||
      now.mono - *pushed_at > kMaxSourceSilence) {
    return;
  }
  const bool is_standby = writer_.IsStandby(now.wall);
  const WallTime recent = Floor(now.wall - kMaxRecentAge, kSummaryStep);
  // A new warning cannot wait until the volume has been read.
  const WallTime known =
      kind == kSeconds ? std::min(catalog_.complete_since(), recent) : catalog_.complete_since();
  const WallTime horizon =
      std::max({Floor(now.wall - retention_, kSummaryStep) + kSummaryStep,
                catalog_.ExpiredUntil(kind) + 1s, known, is_standby ? recent : kEpoch});
  lane.next = source.plan.Next(kind, writer_.SpansOf(source.name, kind), horizon,
                               is_standby ? kStandbyDelay : 0s, now);
}

bool Puller::StartNext(Instant now) {
  const size_t queued = writer_.queued_bytes();
  if (queued >= 2 * FileWriter::kBatchBytes) return false;
  const Urgency least = queued >= FileWriter::kBatchBytes || pulls_.size() >= kMaxRoutinePulls
                            ? kUrgent
                        : catching_up_.Allows(kCatchUpQueryCost, now.mono) ? kCatchingUp
                                                                           : kRoutine;
  std::pair best{least, kEpoch};
  const std::shared_ptr<Source>* best_source = nullptr;
  Kind best_kind = kSummaries;
  for (const auto& [name, source] : sources_) {
    for (const Kind kind : kKinds) {
      const std::optional<TimeRange>& range = source->lanes[kind].next;
      if (!range) continue;
      const std::pair rank{UrgencyOf(kind, *range, now.wall), range->until};
      if (rank > best) std::tie(best, best_source, best_kind) = std::tuple(rank, &source, kind);
    }
  }
  if (best_source == nullptr) return false;
  if (best.first == kCatchingUp) catching_up_.Charge(kCatchUpQueryCost, now.mono);
  Start(*best_source, best_kind, now);
  return true;
}

void Puller::Start(const std::shared_ptr<Source>& source, Kind kind, Instant now) {
  Lane& lane = source->lanes[kind];
  lane.is_asking = true;
  const Pull& pull = pulls_.emplace_back(Pull{source, kind, *std::exchange(lane.next, std::nullopt),
                                              push::MakeQueryId("cristat:archive", ++sequence_),
                                              now.mono + kPullTimeout, std::make_shared<Reply>()});
  query::v1::Query query;
  query.set_topic(query::v1::Query::ARCHIVE);
  query.set_since(ToUnixSeconds(pull.range.since));
  query.set_until(ToUnixSeconds(pull.range.until));
  query.set_step_seconds(kind == kSummaries ? kSummaryStep / 1s : 1);
  query.set_timeout_ms(kPullTimeout / 1ms);
  query.set_clock_offset_seconds(cluster_.clock.OffsetOf(*source->node) / 1s);
  agents_.Ask({source->node}, pull.id, query.SerializeAsString(),
              [reply = pull.reply, wake = wake_](const Node*, auto part) {
                if (reply->Add(std::move(part))) wake();
              });
}

bool Puller::EndIfDone(const Pull& pull, Instant now) {
  absl::StatusOr<push::v1::AnswerPart> answer = absl::DeadlineExceededError("it did not answer");
  {
    const MutexLock lock(pull.reply->mutex);
    if (!pull.reply->answer && now.mono < pull.deadline) return false;
    if (pull.reply->answer) answer = *std::move(pull.reply->answer);
    pull.reply->answer = absl::CancelledError();  // Drops what may still come.
  }
  Source& source = *pull.source;
  if (!answer.ok()) agents_.Cancel({source.node}, pull.id);
  const absl::Status status = answer.ok() ? Take(pull, *answer, now) : answer.status();
  // Any other failure is one of the node's, which queries about the node tell of.
  if (absl::IsOutOfRange(status) || absl::IsDataLoss(status)) {
    ReportIfFailed({status.code(), absl::StrCat("node ", source.name, ": ", status.message())});
  }
  source.lanes[pull.kind] = {.retry_at =
                                 status.ok() ? now.mono : now.mono + kPullRetryDelays[pull.kind]};
  Plan(source, pull.kind, now);
  return true;
}

absl::Status Puller::Take(const Pull& pull, const push::v1::AnswerPart& answer, Instant now) {
  if (!answer.failure().empty()) {
    return {answer.is_too_large() ? absl::StatusCode::kOutOfRange : absl::StatusCode::kUnavailable,
            ValidUtf8(answer.failure().substr(0, 256))};
  }
  if (UrgencyOf(pull.kind, pull.range, now.wall) == kCatchingUp) {
    catching_up_.Charge(std::ssize(answer.data()) * kCatchUpByteCost, now.mono);
  }
  Source& source = *pull.source;
  const TimeRange recorded{FromUnixSeconds(answer.figures_since()),
                           FromUnixSeconds(answer.recorded_until())};
  source.plan.SetRecorded(recorded, pull.range, now);
  const TimeRange span = pull.range.Within(recorded);
  if (span.empty()) return absl::OkStatus();
  absl::StatusOr<Admitted> admitted =
      AdmitPart({source.name, pull.kind, span}, answer.data(), cluster_.directory);
  if (!admitted.ok()) return admitted.status();
  for (const WallTime time : admitted->warnings) source.plan.AddWarning(time);
  admitted->part.span = admitted->part.span.Within({.since = Floor(now.wall - retention_, 1s)});
  writer_.Add(std::move(admitted->part), now.mono);
  return absl::OkStatus();
}

}  // namespace cristat::cluster::archive
