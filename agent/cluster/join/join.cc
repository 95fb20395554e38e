#include "agent/cluster/join/join.h"

#include "agent/cluster/join/moment_join.h"
#include "agent/cluster/join/range_fit.h"

namespace cristat::cluster {
namespace {

using query::v1::Query;

constexpr size_t kBytesOfNode = 512;
constexpr size_t kBytesOfGap = 512;

}  // namespace

// The request has been parsed, so its selector is valid.
Join::Join(QueryRequest request, const Cluster& cluster, LedgerSnapshot ledger,
           std::shared_ptr<QueryLimiter::Ticket> ticket, MonoTime deadline)
    : request_(std::move(request)),
      selection_(query::Selection::Of(request_.query, /*keeps_guesses=*/false).value()),
      cluster_(cluster),
      ledger_(std::move(ledger)),
      now_(Floor(cluster.clock.Now(), 1s)),
      budget_(std::move(ticket), deadline),
      head_maker_(request_, cluster, ledger_, now_),
      profiles_(cluster.directory, request_.is_confined, budget_) {}

absl::Status Join::Add(NodeAnswer answer) {
  const std::string packed = std::move(answer.packed);
  if (answer.extent) head_maker_.NoteExtent(*answer.extent);
  const bool is_selected = request_.node.empty() || request_.node == answer.node;
  std::string recording_fault;
  if (is_selected && answer.failure.message.empty()) {
    query::Selection selection = selection_;
    selection.range.since = std::max(selection.range.since, answer.stored_until);
    absl::StatusOr<AdmittedAnswer> admitted = AdmitAnswer(
        {request_.query, selection, &cluster_.directory, now_}, answer.node, packed, budget_);
    if (admitted.ok()) {
      recording_fault = admitted->recording_fault;
      Keep(*std::move(admitted));
    } else {
      answer.failure.message = std::string{admitted.status().message()};
    }
  }
  budget_.ticket().Release(packed.size());
  if (is_selected) head_maker_.NoteOutcome(answer, recording_fault);
  return budget_.status();
}

void Join::Keep(AdmittedAnswer answer) {
  budget_.Hold(kBytesOfNode);
  if (answer.HasAny()) head_maker_.NoteShown(answer.node);
  for (HeldEvent& event : std::exchange(answer.events, {})) events_.push_back(std::move(event));
  for (HeldProfile& profile : std::exchange(answer.profiles, {})) {
    if (!budget_.status().ok()) return;
    budget_.Release(profile.bytes());
    profiles_.Add(std::move(profile));
  }
  answers_.push_back(std::move(answer));
}

// A summary with a hole at an unknown place covers no second for sure, and must not come twice.
std::map<std::string, Spans> Join::Answered() const {
  std::map<std::string, Spans> answered;
  for (const AdmittedAnswer& answer : answers_) {
    Spans& seconds = answered[answer.node] = answer.recorded;
    for (const HeldBlock& block : answer.blocks) seconds.Add(block.span);
  }
  return answered;
}

void Join::AddArchived(absl::StatusOr<Archive::Answers> archived) {
  if (!archived.ok()) return head_maker_.NoteArchiveShortfall("the archive cannot be read");
  std::string shortfall = archived->shortfall;
  for (Archive::NodeAnswer& answer : archived->nodes) {
    // The archive has no labels of nodes, so only those that were asked are known to match.
    if (selection_.is_about_node && !request_.labels.empty() &&
        !head_maker_.outcomes().contains(answer.node)) {
      continue;
    }
    absl::StatusOr<AdmittedAnswer> admitted =
        AdmitAnswer({request_.query, selection_, nullptr, now_}, answer.node,
                    std::exchange(answer.packed, {}), budget_);
    if (admitted.ok()) {
      Keep(*std::move(admitted));
    } else {
      shortfall = "a part of the archive cannot be read";
    }
  }
  head_maker_.NoteArchiveShortfall(std::move(shortfall));
}

std::optional<TimeRange> Join::RangeToAskAgain() {
  const TimeRange range = selection_.range;
  if (!budget_.status().ok() || request_.query.topic() != Query::HISTORY) return std::nullopt;
  if (request_.query.step_seconds() == 1) PreferSeconds(range, answers_);
  const TimeRange fitting = FitRange(range, head_maker_.newest(), answers_)
                                .Within({selection_.namespace_identity.created_at});
  if (fitting == range || fitting.empty()) return std::nullopt;
  head_maker_.NoteReach(fitting);
  return fitting;
}

void Join::AddKeptEvents() {
  ledger_.ReadEvents(request_, head_maker_.outcomes(), [&](const Event& event) {
    if (!selection_.range.Overlaps(event.time, event.time) || !selection_.Selects(event) ||
        (!request_.node.empty() && event.node != request_.node)) {
      return;
    }
    HeldEvent held = HeldEvent::Of(event);
    if (!budget_.Hold(held.bytes())) return;
    events_.push_back(std::move(held));
    head_maker_.NoteShown(event.node);
  });
  // The order in which the nodes happened to answer must not show, and each one's own must stay.
  for (size_t i = 0; i < events_.size(); ++i) events_[i].order = i;
  std::ranges::sort(events_, {}, [](const HeldEvent& event) {
    return std::tie(event.time, event.node, event.order);
  });
}

// A kept profile has no pods or labels. So it counts for a selector or a Job if a node that is
// there has found such pods in its workload, and for a pod only if that is its own workload.
void Join::AddKeptProfiles() {
  const PodFilter& pods = selection_.pods;
  const std::string& kind = pods.workload.kind;
  const std::string& pod = kind == "Pod" ? pods.workload.name : pods.pod;
  const bool may_be_part = !pods.selector.empty() || kind == "Job" || kind == "ReplicaSet";
  ledger_.ReadProfiles(
      request_, head_maker_.outcomes(), [&](const ProfileKey& key, const Profile& profile) {
        const bool is_named =
            pods.selector.empty() && pods.workload == Workload{key.kind, key.workload};
        if (budget_.MayGoOn() && IsOfSelectedWorkload(selection_, key) &&
            (pod.empty() || (key.kind == "Pod" && key.workload == pod)) &&
            (!may_be_part || is_named || profiles_.Has(key))) {
          // A profile of whole days may begin before the range.
          Profile kept = profile;
          if (kept.gap_end < selection_.range.since) kept.gap_end.reset();
          profiles_.Add(HeldProfile::Of(key, kept));
        }
      });
}

absl::StatusOr<std::string> Join::Reply(std::optional<WallTime> archived_since, Encoder encode) {
  if (!budget_.MayGoOn()) return budget_.status();
  for (const AdmittedAnswer& answer : answers_) head_maker_.NoteKnown(answer.node, answer.recorded);
  if (!request_.selects_nothing && request_.query.topic() == Query::EVENTS) AddKeptEvents();
  if (!request_.selects_nothing && request_.query.topic() == Query::PROFILES) AddKeptProfiles();
  absl::StatusOr<query::ReplyHead> head = head_maker_.Make(archived_since);
  if (!head.ok()) return head.status();
  head_ = *std::move(head);
  std::ranges::sort(answers_, {}, &AdmittedAnswer::node);
  if (budget_.Hold(head_.coverage.gaps.size() * kBytesOfGap)) encode(request_, *this, body_);
  if (!HoldBody()) return budget_.status();
  return std::move(body_);
}

bool Join::HoldBody() {
  const size_t more = body_.size() - std::min(body_.size(), held_body_bytes_);
  held_body_bytes_ += more;
  return budget_.MayGoOn() && (more == 0 || budget_.Fail(budget_.ticket().Hold(more)));
}

void Join::ForEachMoment(absl::FunctionRef<void(const Moment&)> visit) {
  const auto give = [&](const Moment& moment) {
    if (HoldBody()) visit(moment);
  };
  if (request_.IsAboutPresent()) {
    give(JoinPresent(request_.query, answers_, head_.coverage, cluster_, budget_));
  } else if (request_.query.topic() == Query::HISTORY) {
    JoinSteps(request_.query, answers_, head_.coverage.gaps, head_maker_.newest(), budget_, give);
  }
}

void Join::ForEachEvent(absl::FunctionRef<void(const Event&)> visit) {
  for (const HeldEvent& event : events_) {
    history::stored::Event message;
    if (!HoldBody()) return;
    if (message.ParseFromString(event.message)) visit(history::Decode(message));
  }
}

void Join::ForEachProfile(absl::FunctionRef<void(const ProfileKey&, const Profile&)> visit) {
  profiles_.ForEach([&](const ProfileKey& key, const Profile& profile) {
    if (HoldBody()) visit(key, profile);
  });
}

}  // namespace cristat::cluster
