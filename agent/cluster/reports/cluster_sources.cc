#include "agent/cluster/reports/cluster_sources.h"

namespace cristat::cluster {

QueryRequest ClusterSources::RequestFor(const why::Scope& scope, query::v1::Query::Topic topic,
                                        TimeRange range) const {
  QueryRequest request = scope.is_whole_node ? QueryRequest() : asked_;
  request.node = scope.node;
  query::v1::Query& query = request.query;
  query.set_topic(topic);
  query.set_is_about_node(false);
  query.set_timeout_ms(std::max<int64_t>((patience_.deadline - MonoNow()) / 2ms, 1));
  // The user's own selection stays, so a closer look can only narrow it.
  if (query.namespace_name().empty()) query.set_namespace_name(scope.namespace_name);
  if (query.pod().empty()) query.set_pod(scope.pod);
  SetRange(range.Within({Floor(request.namespace_identity.created_at, 1s)}), query);
  return request;
}

absl::StatusOr<query::Reply> ClusterSources::Ask(QueryRequest request, bool is_whole_node) {
  absl::StatusOr<query::Reply> reply = AwaitQuery(queries_, request, http_.user, patience_);
  if (!reply.ok() || !is_whole_node) return reply;
  request.query.set_is_about_node(true);
  absl::StatusOr<query::Reply> of_node = AwaitQuery(queries_, request, http_.user, patience_);
  if (!of_node.ok()) return of_node;
  reply->Add(*std::move(of_node));
  return reply;
}

absl::StatusOr<std::optional<Extent>> ClusterSources::ReadEvents(
    const why::Scope& scope, TimeRange range, absl::FunctionRef<void(const Event&)> visit) {
  const absl::StatusOr<query::Reply> reply =
      Ask(RequestFor(scope, query::v1::Query::EVENTS, range), scope.is_whole_node);
  const absl::StatusOr<std::vector<Event>> events = reply.ok() ? reply->Events() : reply.status();
  if (!events.ok()) return events.status();
  std::ranges::for_each(*events, visit);
  return reply->head().extent;
}

absl::StatusOr<std::vector<Gap>> ClusterSources::ReadSteps(
    const why::Scope& scope, TimeRange range, Duration step,
    absl::FunctionRef<bool(const Moment&)> visit) {
  QueryRequest request = RequestFor(scope, query::v1::Query::HISTORY, range);
  request.query.set_step_seconds(step / 1s);
  const absl::StatusOr<query::Reply> reply = Ask(std::move(request), scope.is_whole_node);
  absl::Status status = reply.ok() ? reply->ForEachMoment(visit) : reply.status();
  if (!status.ok()) return status;
  return reply->head().coverage.gaps;
}

bool ClusterSources::MayList(const std::string& resource, const std::string& namespace_name) {
  const auto [right, is_new] = rights_.try_emplace({resource, namespace_name});
  if (is_new && http_.may_list) {
    const auto review = [&](const auto& done) { http_.may_list(resource, namespace_name, done); };
    right->second = patience_.Await<bool>(review).value_or(false);
  }
  return right->second;
}

// A right in a namespace is none in an earlier one of that name.
bool ClusterSources::MaySee(const Entity& pod) {
  if (MaySeeAllPods()) return true;
  const auto identity = cluster_.directory.FindNamespace(pod.namespace_name).value_or(std::nullopt);
  return identity && identity->Owns(pod.namespace_uid, pod.created_at) &&
         MayList("podfindings", pod.namespace_name);
}

}  // namespace cristat::cluster
