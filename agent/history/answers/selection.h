#pragma once

#include "agent/history/blocks/messages.h"
#include "agent/history/namespace_view.h"
#include "agent/model/pod_filter.h"
#include "proto/query.pb.h"

namespace cristat::query {

// What a query selects: the node or some pods, over a range of time. An agent answers by it,
// and the server checks the answers by it.
struct Selection {
  // Only the server can tell whether a pod whose workload its node had to guess is selected.
  static absl::StatusOr<Selection> Of(const v1::Query& query, bool keeps_guesses = true) {
    const absl::StatusOr<LabelSelector> selector = LabelSelector::Parse(query.label_selector());
    if (!selector.ok()) return selector.status();
    return Selection{query.is_about_node(),
                     {query.namespace_name(),
                      *selector,
                      query.pod(),
                      {query.workload().kind(), query.workload().name()},
                      {},
                      keeps_guesses},
                     {FromUnixSeconds(query.since()), FromUnixSeconds(query.until())},
                     {query.namespace_uid(), FromUnixSeconds(query.namespace_created_at())}};
  }

  Moment Apply(const Moment& moment) const {
    Moment selected{moment.time, moment.end, moment.seconds, moment.is_summary};
    selected.holes = moment.holes;
    if (is_about_node) {
      std::ranges::copy_if(moment.rows, std::back_inserter(selected.rows),
                           [](const Row& row) { return row.entity->kind == Entity::Kind::kNode; });
    } else if (!moment.is_standalone) {
      selected.rows = pods.RowsOf(moment);
    }
    return selected;
  }

  bool Selects(const Event& event) const {
    if (is_about_node) return event.pod.empty();
    return pods.Selects(event) && history::Owns(namespace_identity, event);
  }

  // A quick test before an entity is decoded. Apply has the last word.
  bool MaySelect(const history::stored::Entity& entity) const {
    if (entity.kind() == history::stored::Entity::NODE || is_about_node) {
      return entity.kind() == history::stored::Entity::NODE && is_about_node;
    }
    return (pods.namespace_name.empty() || pods.namespace_name == entity.namespace_name()) &&
           (pods.pod.empty() || pods.pod == entity.pod());
  }

  bool is_about_node;
  PodFilter pods;
  TimeRange range;
  NamespaceIdentity namespace_identity;
};

}  // namespace cristat::query
