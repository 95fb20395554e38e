#include "agent/commands/remote/cluster.h"

#include <algorithm>

#include "agent/history/blocks/messages.h"
#include "agent/history/wire/query_limits.h"

namespace cristat::remote {
namespace {

// Whoever follows the events still gets those of a node whose disk or clock is this far behind.
constexpr Duration kEventsOverlap = 2min;

bool FitsAsSeconds(TimeRange range) { return range.until - range.since <= query::kMaxSteps * 1s; }

// All events of a block have the same sequence number, so only the whole tells them apart.
std::string Serialized(const Event& event) {
  history::stored::Event message;
  history::Encode(event, message);
  return message.SerializeAsString();
}

}  // namespace

absl::StatusOr<query::Reply> Cluster::RememberHead(absl::StatusOr<query::Reply> reply) {
  if (!reply.ok()) return reply;
  coverage_ = reply->head().coverage;
  missing_nodes_ = reply->missing_nodes();
  return reply;
}

absl::StatusOr<Snapshot> Cluster::FetchPresent() {
  const absl::StatusOr<query::Reply> reply = RememberHead(client_.Samples());
  absl::StatusOr<Moment> moment = reply.ok() ? reply->Present() : reply.status();
  if (!moment.ok()) return moment.status();
  return Snapshot{*std::move(moment)};
}

absl::StatusOr<Extent> Cluster::FindExtent() {
  const absl::StatusOr<query::Reply> reply = RememberHead(client_.Head());
  if (!reply.ok()) return reply.status();
  if (reply->head().extent) return *reply->head().extent;
  return absl::NotFoundError(missing_nodes_.empty() ? "no node has recorded anything yet"
                                                    : DescribeMissing(missing_nodes_));
}

absl::Status Cluster::ReadMoments(TimeRange range, bool prefers_summaries,
                                  absl::FunctionRef<bool(const Moment&)> visit) {
  range = client_.Bounded(range);
  const int64_t summaries = (range.until - range.since) / kSummaryStep / query::kMaxSteps + 1;
  const bool by_seconds = !prefers_summaries && FitsAsSeconds(range);
  return ReadForSteps(range, by_seconds ? 1s : summaries * kSummaryStep, false, visit);
}

absl::Status Cluster::ReadForSteps(TimeRange range, Duration step, bool wants_seconds,
                                   absl::FunctionRef<bool(const Moment&)> visit) {
  const bool tries_seconds = wants_seconds && FitsAsSeconds(range);
  absl::StatusOr<query::Reply> reply = client_.Histories(range, tries_seconds ? 1s : step);
  if (tries_seconds && absl::IsOutOfRange(reply.status())) reply = client_.Histories(range, step);
  reply = RememberHead(std::move(reply));
  return reply.ok() ? reply->ForEachMoment(visit) : reply.status();
}

absl::Status Cluster::ReadGroups(TimeRange range, Duration step, Entity::Kind kind,
                                 absl::FunctionRef<bool(const Moment&)> visit) {
  const absl::StatusOr<query::Reply> reply = RememberHead(client_.Histories(range, step, kind));
  return reply.ok() ? reply->ForEachMoment(visit) : reply.status();
}

absl::StatusOr<uint64_t> Cluster::ReadEvents(TimeRange range, uint64_t after,
                                             absl::FunctionRef<void(const Event&)> visit) {
  const auto since = [&](WallTime read_at) {
    return after == 0 ? range.since
                      : std::clamp(read_at - kEventsOverlap, range.since, range.until);
  };
  const WallTime now = Now();
  absl::StatusOr<query::Reply> reply = client_.Events({since(events_read_at_), range.until});
  if (!reply.ok()) return reply.status();
  // A node that is back may have recorded all the while.
  WallTime earliest = events_read_at_;
  for (const auto& [node, time] : missing_since_) {
    if (!reply->head().missing_nodes.contains(node)) earliest = std::min(earliest, time);
  }
  if (since(earliest) < since(events_read_at_)) {
    reply = client_.Events({since(earliest), range.until});
  }
  reply = RememberHead(std::move(reply));
  absl::StatusOr<std::vector<Event>> events = reply.ok() ? reply->Events() : reply.status();
  if (!events.ok()) return events.status();

  const auto wanted_since = [&](const std::string& node) {
    const auto missing = missing_since_.find(node);
    return since(missing == missing_since_.end() ? events_read_at_ : missing->second);
  };
  for (const Event& event : *events) {
    const bool is_new = given_events_[event.node].emplace(event.time, Serialized(event)).second;
    if (after == 0 || (is_new && event.time >= wanted_since(event.node))) visit(event);
  }
  std::erase_if(missing_since_,
                [&](const auto& entry) { return !missing_nodes_.contains(entry.first); });
  for (const auto& [node, cause] : missing_nodes_) {
    missing_since_.try_emplace(node, after == 0 ? range.since + kEventsOverlap : events_read_at_);
  }
  events_read_at_ = now;
  for (auto& [node, given] : given_events_) {
    if (missing_since_.contains(node)) continue;
    given.erase(given.begin(), given.lower_bound({now - 2 * kEventsOverlap, ""}));
  }
  return after + 1;
}

absl::StatusOr<Profiles> Cluster::ReadProfiles(TimeRange range, Duration start_up) {
  const absl::StatusOr<query::Reply> reply = RememberHead(client_.Profiles(range, start_up));
  return reply.ok() ? reply->ReadProfiles() : reply.status();
}

}  // namespace cristat::remote
