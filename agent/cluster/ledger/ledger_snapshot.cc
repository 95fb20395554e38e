#include "agent/cluster/ledger/ledger_snapshot.h"

#include "agent/cluster/ledger/find_gaps.h"
#include "agent/cluster/store/stored_backups.h"

namespace cristat::cluster {

WallTime LedgerSnapshot::StoredUntil(const std::string& node) const {
  return index_->StoredUntil(node);
}

std::set<std::string> LedgerSnapshot::ReadHeld(const QueryRequest& request,
                                               const NodeOutcomes& outcomes,
                                               absl::FunctionRef<void(const Backup&)> visit) const {
  std::set<std::string> covered;
  for (const auto& [name, outcome] : outcomes) {
    if (outcome.has_answered) covered.insert(covered.end(), name);
  }
  for (const auto& [key, live] : *live_) {
    const std::string& name = live.object->name;
    if (covered.contains(name) || (!request.node.empty() && request.node != name)) continue;
    const HeldBackup held = live.held.From(index_->StoredUntil(name));
    if (held.empty()) continue;
    covered.insert(name);
    if (!request.query.is_about_node() || request.labels.Matches(live.object->labels.pairs)) {
      visit(held.Unpack(name, cluster_.directory));
    }
  }
  return covered;
}

void LedgerSnapshot::ReadEvents(const QueryRequest& request, const NodeOutcomes& outcomes,
                                absl::FunctionRef<void(const Event&)> visit) const {
  const TimeRange range = request.range();
  const std::set<std::string> covered = ReadHeld(request, outcomes, [&](const Backup& backup) {
    for (const Event& event : backup.events) {
      if (range.Overlaps(event.time, event.time)) visit(event);
    }
  });
  if (index_->stored() == nullptr) return;
  index_->stored()->backups->ReadEvents(request.query.namespace_name(), range, covered,
                                        [&](const Event& event) {
                                          if (request.node.empty() || request.node == event.node)
                                            visit(event);
                                        });
}

void LedgerSnapshot::ReadProfiles(
    const QueryRequest& request, const NodeOutcomes& outcomes,
    absl::FunctionRef<void(const ProfileKey&, const Profile&)> visit) const {
  const TimeRange range = request.range();
  const auto is_in_range = [&](TimeRange span) { return range.Overlaps(span.since, span.until); };
  const std::set<std::string> covered = ReadHeld(request, outcomes, [&](const Backup& backup) {
    for (const auto& [key, profile] : backup.profiles) {
      if (std::ranges::any_of(profile.spans, is_in_range)) visit(key, profile);
    }
  });
  if (index_->stored() == nullptr || !CanReadStore(request)) return;
  index_->stored()->backups->ReadProfiles(request.query.namespace_name(), range, covered, visit);
}

Coverage LedgerSnapshot::CoverageOf(const QueryRequest& request, TimeRange range,
                                    const NodeOutcomes& outcomes) const {
  const WallTime now = cluster_.clock.Now();
  const LedgerView view{cluster_, *index_, *live_, Floor(now, 1s)};
  return {now, index_->stored() != nullptr ? index_->stored()->since : std::nullopt,
          FindGaps(view, request, range, outcomes)};
}

std::optional<WallTime> LedgerSnapshot::KeptSince() const {
  std::optional<WallTime> since = index_->kept_since();
  for (const auto& [name, live] : *live_) {
    for (const BackupPiece* piece : {live.held.base.get(), live.held.tail.get()}) {
      if (piece == nullptr || piece->spans.oom_kills.empty()) continue;
      const WallTime first = piece->spans.oom_kills.ranges().front().since;
      since = std::min(since.value_or(first), first);
    }
  }
  return since;
}

}  // namespace cristat::cluster
