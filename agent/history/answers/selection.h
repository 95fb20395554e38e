#pragma once

#include "agent/history/blocks/messages.h"
#include "agent/history/recording.h"
#include "agent/model/namespace_identity.h"
#include "agent/model/pod_filter.h"
#include "proto/query.pb.h"

namespace cristat::query {

// What a query selects: the node or some pods, over a range of time.
struct Selection {
  static absl::StatusOr<Selection> Of(const v1::Query& query) {
    const absl::StatusOr<LabelSelector> selector = LabelSelector::Parse(query.label_selector());
    if (!selector.ok()) return selector.status();
    return Selection{query.is_about_node(),
                     {query.namespace_name(),
                      *selector,
                      query.pod(),
                      {query.workload().kind(), query.workload().name()}},
                     {FromUnixSeconds(query.since()), FromUnixSeconds(query.until())},
                     {query.namespace_uid(), FromUnixSeconds(query.namespace_created_at())}};
  }

  Moment Apply(const Moment& moment) const {
    Moment selected{moment.time, moment.end, moment.seconds, moment.is_summary};
    if (is_about_node) {
      std::ranges::copy_if(moment.rows, std::back_inserter(selected.rows),
                           [](const Row& row) { return row.entity->kind == Entity::Kind::kNode; });
    } else if (!moment.is_standalone) {
      selected.rows = pods.RowsOf(moment);
    }
    return selected;
  }

  bool Selects(const Event& event) const {
    return is_about_node ? event.pod.empty() : pods.Selects(event);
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
  NamespaceIdentity namespace_identity;  // For a history::NamespaceView.
};

}  // namespace cristat::query
