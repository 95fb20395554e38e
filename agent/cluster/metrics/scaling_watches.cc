#include "agent/cluster/metrics/scaling_watches.h"

namespace cristat::cluster {
namespace {

template <typename Object>
kube::Watch::Options WatchInto(ObjectTable<Object>& table, const std::string& prefix,
                               const std::string& resource,
                               std::optional<Object> (*read)(const kube::Json&)) {
  const auto name_of = [](const kube::Json& object) {
    return std::pair(kube::MetadataText(object, "namespace"), kube::MetadataText(object, "name"));
  };
  kube::Watch::Options options = kube::ServerWatchOf(resource, prefix + resource + "?");
  options.put = [&table, name_of, read](const kube::Json& object, uint64_t list) {
    table.Put(name_of(object), read(object), list);
  };
  options.remove = [&table, name_of](const kube::Json& object) {
    table.Put(name_of(object), std::nullopt);
  };
  options.listed = [&table](uint64_t list) { table.RemoveBefore(list); };
  return options;
}

}  // namespace

ScalingWatches::ScalingWatches(boost::asio::io_context& io, kube::ApiClient& api, Cluster& cluster)
    : cluster_(cluster),
      autoscalers_(io, api,
                   WatchInto(cluster.autoscalers, "/apis/autoscaling/v2/",
                             "horizontalpodautoscalers", Autoscaler::Read)),
      services_(io, api, WatchInto(cluster.services, "/api/v1/", "services", ReadServiceSelector)) {
}

std::map<std::string, bool> ScalingWatches::Update() {
  cluster_.autoscalers.is_current = autoscalers_.is_current();
  cluster_.services.is_current = services_.is_current();
  return {{"horizontalpodautoscalers", autoscalers_.status().ok()},
          {"services", services_.status().ok()}};
}

bool ScalingWatches::has_tried() const {
  const auto has_tried = [](const kube::Watch& it) { return it.has_listed() || !it.status().ok(); };
  return has_tried(autoscalers_) && has_tried(services_);
}

}  // namespace cristat::cluster
