#include "agent/cluster/join/head_maker.h"

#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"
#include "agent/history/wire/query_limits.h"

namespace cristat::cluster {
namespace {

using query::v1::Query;

// A recording that ends longer ago than this has a gap, and does not hold back the extent.
constexpr Duration kMaxWriteLag = 3 * kMaxWriteDelay;

absl::Status NoAnswer(const std::map<std::string, query::MissingNode>& missing) {
  MissingNodes causes;
  for (const auto& [name, node] : missing) causes[name] = node.message;
  return absl::UnavailableError(DescribeMissing(causes));
}

}  // namespace

void HeadMaker::NoteExtent(const Extent& of_node) {
  recorded_since_ = std::min(recorded_since_, of_node.all.since);
  figures_since_ = std::min(figures_since_, std::max(of_node.all.since, of_node.figures_since));
  if (of_node.newest < now_ - kMaxWriteLag) return;
  newest_ = std::min(newest_.value_or(now_), of_node.newest);
}

void HeadMaker::NoteOutcome(const NodeAnswer& answer, const std::string& recording_fault) {
  query::MissingNode missing = answer.failure;
  const bool has_answered = missing.message.empty();
  has_answer_ |= has_answered;
  names_no_node_ |= !answer.exists;
  if (has_answered && !recording_fault.empty()) {
    missing.message = "its agent cannot record: " + recording_fault;
  } else if (has_answered && answer.extent &&
             answer.extent->newest + 1min < std::min(request_.range().until, now_)) {
    missing.message = "its recording ends at " + UtcText(answer.extent->newest);
  }
  if (answer.exists) {
    NodeOutcome& outcome = outcomes_[answer.node];
    outcome.has_answered = has_answered;
    outcome.failure = missing.message;
    outcome.is_temporary = missing.is_temporary;
  }
  if (!missing.message.empty()) missing_[answer.node] = std::move(missing);
}

std::optional<Extent> HeadMaker::MakeExtent(WallTime archived_since) const {
  if (request_.IsAboutPresent()) return std::nullopt;
  // What is kept from before all recordings is of nodes whose figures are missed from then on.
  const WallTime kept_since = ledger_.KeptSince().value_or(WallTime::max());
  const WallTime figures_since = std::min(
      {figures_since_, archived_since, kept_since < recorded_since_ ? kept_since : figures_since_});
  const WallTime since = std::min(recorded_since_, figures_since);
  if (since == WallTime::max()) return std::nullopt;
  return Extent{.all = {std::min(since, newest()), newest()},
                .newest = newest(),
                .figures_since = std::min(figures_since, newest())};
}

Coverage HeadMaker::MakeCoverage(const std::optional<Extent>& extent) const {
  if (request_.IsAboutPresent()) {
    Coverage coverage;
    if (!missing_.empty()) coverage = ledger_.CoverageOf(request_, {now_, now_}, outcomes_);
    // The present is one second, which the gaps must be in.
    coverage.now = cluster_.clock.Now();
    for (Gap& gap : coverage.gaps) gap.span = {Floor(coverage.now, 1s), Floor(coverage.now, 1s)};
    return coverage;
  }
  const bool is_history = request_.query.topic() == Query::HISTORY;
  const WallTime since = !extent ? kEpoch : is_history ? extent->figures_since : extent->all.since;
  Coverage coverage =
      ledger_.CoverageOf(request_, reach_.Within({since, is_history ? newest() : now_}), outcomes_);
  if (archive_shortfall_.empty()) return coverage;
  for (Gap& gap : coverage.gaps) {
    absl::StrAppend(&gap.cause, ", and ", archive_shortfall_);
    gap.is_temporary = true;
  }
  return coverage;
}

bool HeadMaker::HasHostedNamespace(const std::string& node) const {
  return shown_.contains(node) ||
         std::ranges::any_of(cluster_.directory.PlacementsOn(node, {}), [&](const Placement& pod) {
           return pod.namespace_name == request_.query.namespace_name() &&
                  request_.namespace_identity.Owns(pod.namespace_uid, pod.span.since);
         });
}

// A node of which nothing is known has a gap for all of its life.
bool HeadMaker::WasEverThere(const std::string& node) const {
  QueryRequest probe{.node = node};
  probe.query.set_topic(Query::HISTORY);
  probe.query.set_is_about_node(true);
  const TimeRange range{now_ - query::kMaxRange, now_};
  SetRange(range, probe.query);
  return shown_.contains(node) || outcomes_.contains(node) ||
         !ledger_.CoverageOf(probe, range, {}).gaps.empty();
}

absl::StatusOr<query::ReplyHead> HeadMaker::Make(std::optional<WallTime> archived_since) {
  if (request_.selects_nothing) return query::ReplyHead{{cluster_.clock.Now()}};
  if (names_no_node_) {
    if (request_.IsAboutPresent() || !WasEverThere(request_.node)) return NoAnswer(missing_);
    missing_.erase(request_.node);
  }
  const std::optional<Extent> extent = MakeExtent(archived_since.value_or(WallTime::max()));
  Coverage coverage = MakeCoverage(extent);
  if (request_.is_confined) {
    for (const Gap& gap : coverage.gaps) shown_.insert(gap.node);
    std::erase_if(missing_, [&](const auto& node) { return !HasHostedNamespace(node.first); });
    // Even a gap without a name would tell that there is such a node.
    if (!request_.node.empty() && !HasHostedNamespace(request_.node)) coverage.gaps.clear();
  }
  // Nothing is kept of the present.
  if (request_.IsAboutPresent() && !has_answer_ && !missing_.empty()) return NoAnswer(missing_);
  return query::ReplyHead{std::move(coverage), extent, std::move(missing_)};
}

}  // namespace cristat::cluster
