#include "agent/commands/history/history.h"

#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"
#include "agent/commands/remote/cluster.h"
#include "agent/history/aggregator.h"
#include "agent/history/label_changes.h"

namespace cristat::history {
namespace {

// `history` lists no total of a cluster.
Moment WithoutTotal(Moment moment) {
  std::erase_if(moment.rows,
                [](const Row& row) { return row.entity->kind == Entity::Kind::kTotal; });
  return moment;
}

}  // namespace

std::vector<table::Item> ListedInHistory(const Moment& step, const table::ViewOptions& view) {
  table::Item first = table::Arrange(step, view);
  return step.is_cluster ? std::move(first.children) : std::vector{std::move(first)};
}

Duration HistoryQuery::StepFor(int64_t max_steps) const {
  const Duration shortest = (range.until - range.since) / max_steps;
  for (const int seconds :
       {1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21'600, 43'200}) {
    if (seconds * 1s >= shortest) return seconds * 1s;
  }
  constexpr Duration kDay = 24h;
  return (shortest / kDay + 1) * kDay;
}

absl::Status StatusOf(const std::ostream& out) {
  return out ? absl::OkStatus() : absl::UnavailableError("cannot write to standard output");
}

absl::Status ForEachMoment(Recording& recording, const HistoryQuery& query, Duration step,
                           absl::FunctionRef<absl::Status(const Moment&)> visit) {
  const table::ViewOptions& view = query.view;
  const bool by_group = view.fold == table::Fold::kWorkload || view.fold == table::Fold::kNamespace;
  absl::Status visited =
      absl::NotFoundError(absl::StrCat("nothing was recorded from ", TimeText(query.range.since),
                                       " to ", TimeText(query.range.until)));
  // The server knows nothing of what the view hides, so such groups are made here, as on a node.
  auto* const cluster =
      by_group && !view.HidesAny() ? dynamic_cast<remote::Cluster*>(&recording) : nullptr;
  SelectionChanges changes(view.pods);
  const auto select = [&](const Moment& moment) {
    Moment selected = WithoutTotal(table::Select(moment, view));
    changes.Mark(moment, selected);
    return selected;
  };
  const auto take = [&](const Moment& moment) {
    visited = cluster != nullptr            ? visit(WithoutTotal(moment))
              : view.HidesAny() || by_group ? visit(select(moment))
                                            : visit(moment);
    return visited.ok();
  };
  absl::Status status =
      cluster != nullptr
          ? cluster->ReadGroups(query.range, step, view.ListedKind({}), take)
          : recording.ReadForSteps(query.range, step, /*wants_seconds=*/by_group, take);
  status.Update(visited);
  return status;
}

bool IsFoldedAway(const Entity& entity, WallTime last_seen, const Moment& now,
                  const table::ViewOptions& view) {
  return entity.kind >= Entity::Kind::kPod && view.ListedKind(now) != Entity::Kind::kPod &&
         now.end - last_seen > Aggregator::kMaxAbsence;
}

absl::Status ForEachStep(Recording& recording, const HistoryQuery& query, Duration step,
                         absl::FunctionRef<absl::Status(const Moment&)> visit) {
  Aggregator aggregator(query.range.since);
  absl::Status status = ForEachMoment(recording, query, step, [&](const Moment& moment) {
    const std::optional<Moment>& span = aggregator.span();
    if (span && (moment.time <= span->end || Floor(moment.time, step) != Floor(span->time, step))) {
      if (absl::Status visited = visit(aggregator.Take()); !visited.ok()) return visited;
    }
    aggregator.Add(moment);
    if (aggregator.rows() <= kMaxOpenRows || moment.is_cluster) return absl::OkStatus();
    aggregator.TakeEnded([&](const Entity& entity, WallTime last_seen) {
      return IsFoldedAway(entity, last_seen, moment, query.view);
    });
    if (aggregator.rows() <= std::max(kMaxOpenRows, moment.rows.size())) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(
        "a step would have over ", kMaxOpenRows,
        " pods, containers and volumes, so take a shorter --step, a filter or --fold namespace"));
  });
  return status.ok() ? visit(aggregator.Take()) : status;
}

}  // namespace cristat::history
