#include "agent/history/namespace_view.h"

#include "absl/container/flat_hash_set.h"

namespace cristat::history {
namespace {

// A pod that was deleted by force runs on for about this long, perhaps past its namespace's end.
constexpr Duration kTimeToStop = 30s;

// Passes on the rows of a namespace's own pods, from one moment after another.
class TenantFilter {
 public:
  TenantFilter(const NamespaceIdentity& identity, absl::FunctionRef<bool(const Moment&)> visit)
      : identity_(identity), visit_(visit) {}

  bool Add(const Moment& moment) {
    if (identity_.uid.empty() && identity_.created_at == kEpoch) return visit_(moment);
    absl::flat_hash_set<absl::string_view> owned;
    absl::flat_hash_set<std::string> foreign;
    for (const Row& row : moment.rows) {
      const Entity& pod = *row.entity;
      if (pod.kind != Entity::Kind::kPod) continue;
      const WallTime began_at = pod.created_at != kEpoch ? pod.created_at : moment.time;
      if (!identity_.Owns(pod.namespace_uid, began_at)) {
        foreign.insert(pod.key);
      } else if (!MayHoldEarlierTenant(moment, row)) {
        owned.insert(pod.key);
      }
    }
    foreign_ = std::move(foreign);
    const auto is_hidden = [&](const Row& row) {
      return row.entity->kind >= Entity::Kind::kPod && !owned.contains(row.entity->PodKey());
    };
    if (std::ranges::none_of(moment.rows, is_hidden)) return visit_(moment);
    Moment kept = moment;
    std::erase_if(kept.rows,
                  [&](const Row& row) { return is_hidden(row) || row.entity->IsGroup(); });
    return visit_(kept);
  }

 private:
  // Pods of one name share a row in a summary, which has the UIDs of the last.
  bool MayHoldEarlierTenant(const Moment& moment, const Row& row) const {
    if (!row.stats || row.stats->first_created_at >= identity_.created_at) return false;
    if (moment.time < identity_.created_at) return true;
    const bool has_predecessor = row.entity->created_at > row.stats->first_seen + 1s;
    return has_predecessor &&
           (moment.time < identity_.created_at + kTimeToStop || foreign_.contains(row.entity->key));
  }

  const NamespaceIdentity& identity_;
  const absl::FunctionRef<bool(const Moment&)> visit_;
  absl::flat_hash_set<std::string> foreign_;  // The keys of others' pods in the last moment.
};

}  // namespace

absl::Status NamespaceView::ReadMoments(TimeRange range, bool prefers_summaries,
                                        absl::FunctionRef<bool(const Moment&)> visit) {
  if (Clip(range).empty()) return absl::OkStatus();
  TenantFilter filter(identity_, visit);
  return recording_.ReadMoments(Clip(range), prefers_summaries,
                                [&](const Moment& moment) { return filter.Add(moment); });
}

absl::Status NamespaceView::ReadForSteps(TimeRange range, Duration step, bool wants_seconds,
                                         absl::FunctionRef<bool(const Moment&)> visit) {
  if (Clip(range).empty()) return absl::OkStatus();
  TenantFilter filter(identity_, visit);
  return recording_.ReadForSteps(Clip(range), step, wants_seconds,
                                 [&](const Moment& moment) { return filter.Add(moment); });
}

absl::StatusOr<uint64_t> NamespaceView::ReadEvents(TimeRange range, uint64_t after,
                                                   absl::FunctionRef<void(const Event&)> visit) {
  return recording_.ReadEvents(Clip(range), after, [&](const Event& event) {
    if (Owns(identity_, event)) visit(event);
  });
}

Moment KeepOwned(const NamespaceIdentity& identity, const Moment& moment) {
  Moment kept;
  TenantFilter(identity, [&](const Moment& owned) {
    kept = owned;
    return true;
  }).Add(moment);
  return kept;
}

bool Owns(const NamespaceIdentity& identity, const Event& event) {
  // An exit says how long its container ran. The event's own time is rounded down.
  const double lifetime = std::clamp(event.Find(EventFigure::kLifetime).value_or(0), 0.0, 1e9);
  const WallTime began_at = std::max(kEpoch, event.time - static_cast<int64_t>(lifetime) * 1s);
  return event.pod.empty() || identity.Owns(event.namespace_uid, began_at);
}

}  // namespace cristat::history
