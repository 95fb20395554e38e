#include "agent/commands/remote/cluster.h"

#include <algorithm>

#include "agent/commands/remote/merge.h"
#include "agent/history/blocks/messages.h"
#include "agent/history/wire/profile_messages.h"
#include "agent/history/wire/query_limits.h"

namespace cristat::remote {
namespace {

// Whoever follows the events still gets those of a node whose disk or clock is this far behind.
constexpr Duration kEventsOverlap = 2min;

bool FitsAsSeconds(TimeRange range) { return range.until - range.since <= query::kMaxSteps * 1s; }

}  // namespace

absl::StatusOr<Answers> Cluster::RememberMissing(absl::StatusOr<Answers> answers) {
  if (!answers.ok()) return answers;
  missing_nodes_ = answers->missing_nodes;
  may_be_more_ = answers->may_be_more;
  return answers;
}

absl::StatusOr<Snapshot> Cluster::FetchPresent() {
  const absl::StatusOr<Answers> answers = RememberMissing(client_.Samples());
  absl::StatusOr<Moment> moment = answers.ok() ? MergeSamples(*answers) : answers.status();
  if (!moment.ok()) return moment.status();
  return Snapshot{*std::move(moment)};
}

absl::StatusOr<Extent> Cluster::FindExtent() {
  const absl::StatusOr<Answers> answers = RememberMissing(client_.Events({kEpoch, kEpoch}));
  if (!answers.ok()) return answers.status();
  if (!answers->recorded) return absl::NotFoundError("no node has recorded anything yet");
  return *answers->recorded;
}

absl::Status Cluster::ReadMoments(TimeRange range, bool prefers_summaries,
                                  absl::FunctionRef<bool(const Moment&)> visit) {
  range = Bounded(range);
  const int64_t summaries = (range.until - range.since) / kSummaryStep / query::kMaxSteps + 1;
  const bool by_seconds = !prefers_summaries && FitsAsSeconds(range);
  return ReadForSteps(range, by_seconds ? 1s : summaries * kSummaryStep, false, visit);
}

absl::Status Cluster::ReadForSteps(TimeRange range, Duration step, bool wants_seconds,
                                   absl::FunctionRef<bool(const Moment&)> visit) {
  const bool tries_seconds = wants_seconds && FitsAsSeconds(range);
  absl::StatusOr<Answers> answers = client_.Histories(range, tries_seconds ? 1s : step);
  if (tries_seconds && absl::IsOutOfRange(answers.status()))
    answers = client_.Histories(range, step);
  answers = RememberMissing(std::move(answers));
  return answers.ok() ? MergeMoments(*answers, visit) : answers.status();
}

absl::StatusOr<uint64_t> Cluster::ReadEvents(TimeRange range, uint64_t after,
                                             absl::FunctionRef<void(const Event&)> visit) {
  const auto since = [&](WallTime read_at) {
    return after == 0 ? range.since
                      : std::clamp(read_at - kEventsOverlap, range.since, range.until);
  };
  const WallTime now = WallNow();
  absl::StatusOr<Answers> answers = client_.Events(Bounded({since(events_read_at_), range.until}));
  if (!answers.ok()) return answers.status();
  // A node that is back may have recorded all the while.
  WallTime earliest = events_read_at_;
  for (const auto& [node, time] : missing_since_) {
    if (!answers->missing_nodes.contains(node)) earliest = std::min(earliest, time);
  }
  if (since(earliest) < since(events_read_at_)) {
    answers = client_.Events(Bounded({since(earliest), range.until}));
  }
  answers = RememberMissing(std::move(answers));
  if (!answers.ok()) return answers.status();

  const auto wanted_since = [&](const std::string& node) {
    const auto missing = missing_since_.find(node);
    return since(missing == missing_since_.end() ? events_read_at_ : missing->second);
  };
  std::multimap<WallTime, Event> events;
  for (const NodeAnswer& part : answers->nodes) {
    for (const history::stored::Event& message : part.answer.events()) {
      Event event = history::Decode(message);
      event.node = part.node;
      // All events of a block have the same sequence number, so only the whole tells them apart.
      const bool is_new =
          given_events_[part.node].emplace(event.time, message.SerializeAsString()).second;
      if (after == 0 || (is_new && event.time >= wanted_since(part.node))) {
        events.emplace(event.time, std::move(event));
      }
    }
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
  for (const auto& [time, event] : events) visit(event);
  return after + 1;
}

absl::StatusOr<Profiles> Cluster::ReadProfiles(TimeRange range, Duration start_up) {
  const absl::StatusOr<Answers> answers = RememberMissing(client_.Profiles(range, start_up));
  if (!answers.ok()) return answers.status();
  Profiles profiles;
  for (const NodeAnswer& part : answers->nodes) {
    for (const query::v1::Profile& message : part.answer.profiles()) {
      const auto [key, profile] = query::Decode(message);
      profiles[key].Add(profile);
    }
  }
  return profiles;
}

}  // namespace cristat::remote
