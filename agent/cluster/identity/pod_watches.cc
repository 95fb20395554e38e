#include "agent/cluster/identity/pod_watches.h"

#include "agent/cluster/stops/stop_tracker.h"
#include "agent/net/io_thread.h"
#include "agent/net/target.h"

namespace cristat::cluster {
namespace {

using kube::Json;
using kube::MetadataText;
using WatchOptions = kube::Watch::Options;

WatchOptions WatchOfPods(Cluster& cluster, Placements* placements) {
  WatchOptions options =
      kube::ServerWatchOf("pods", "/api/v1/pods?fieldSelector=spec.nodeName%21%3D");
  // In a quiet cluster only the end of a watch proves that no pod has been missed.
  options.max_duration = 1min;
  const auto remove_running = [&cluster](const Json& pod) {
    cluster.RemovePod(MetadataText(pod, "namespace"), MetadataText(pod, "name"));
  };
  options.put = [&cluster, placements, remove_running](const Json& pod, uint64_t list) {
    if (kube::Member(pod, "status", "phase") == "Running") {
      cluster.PutPod(ReadPod(pod), list);
    } else {
      remove_running(pod);
    }
    cluster.directory.PutPod(pod, list);
    if (placements != nullptr) placements->Put(pod, list);
  };
  options.remove = [&cluster, placements, remove_running](const Json& pod) {
    remove_running(pod);
    cluster.directory.RemovePod(pod);
    if (placements != nullptr) placements->Remove(pod);
  };
  options.listed = [&cluster, placements](uint64_t list) {
    cluster.RemovePodsBefore(list);
    cluster.directory.RemovePodsBefore(list);
    if (placements != nullptr) placements->RemoveBefore(list);
  };
  options.caught_up = [&cluster] { cluster.directory.NotePodsCaughtUp(); };
  return options;
}

WatchOptions WatchOfNamespaces(Directory& directory) {
  WatchOptions options = kube::ServerWatchOf("namespaces", "/api/v1/namespaces?");
  options.is_metadata_only = true;
  options.put = [&directory](const Json& object, uint64_t list) {
    const WallTime created_at =
        kube::Timestamp(kube::Member(object, "metadata", "creationTimestamp"));
    directory.PutNamespace(MetadataText(object, "name"), {MetadataText(object, "uid"), created_at},
                           list);
  };
  options.remove = [&directory](const Json& object) {
    directory.RemoveNamespace(MetadataText(object, "name"));
  };
  options.listed = [&directory](uint64_t list) { directory.RemoveNamespacesBefore(list); };
  return options;
}

WatchOptions WatchOfControllers(const std::string& group, const std::string& resource,
                                const std::string& kind, Directory& directory) {
  WatchOptions options = kube::ServerWatchOf(resource, "/apis/" + group + "/v1/" + resource + "?");
  options.is_metadata_only = kind == "Job";
  options.put = std::bind_front(&Directory::PutController, &directory, kind);
  options.remove = std::bind_front(&Directory::RemoveController, &directory, kind);
  options.listed = std::bind_front(&Directory::RemoveControllersBefore, &directory, kind);
  return options;
}

WatchOptions WatchOfEvents(Directory& directory) {
  WatchOptions options = kube::ServerWatchOf(
      "events", "/api/v1/events?fieldSelector=" + net::PercentEncode(kStopEventSelector));
  options.put = [&directory](const Json& event, uint64_t /*list*/) { directory.PutEvent(event); };
  options.remove = [](const Json& /*event*/) {};
  options.listed = [](uint64_t /*list*/) {};
  return options;
}

}  // namespace

PodWatches::PodWatches(boost::asio::io_context& io, kube::ApiClient& api, Cluster& cluster,
                       Placements* placements)
    : io_(io),
      api_(api),
      cluster_(cluster),
      directory_(cluster.directory),
      pods_(io, api, WatchOfPods(cluster, placements)),
      namespaces_(io, api, WatchOfNamespaces(directory_)),
      replica_sets_(io, api, WatchOfControllers("apps", "replicasets", "ReplicaSet", directory_)),
      jobs_(io, api, WatchOfControllers("batch", "jobs", "Job", directory_)),
      stateful_sets_(io, api,
                     WatchOfControllers("apps", "statefulsets", "StatefulSet", directory_)),
      daemon_sets_(io, api, WatchOfControllers("apps", "daemonsets", "DaemonSet", directory_)) {
  Tick();
}

std::map<std::string, bool> PodWatches::States() const {
  return {{"pods", pods_.status().ok()},
          {"namespaces", namespaces_.status().ok()},
          {"replicasets", replica_sets_.status().ok()},
          {"jobs", jobs_.status().ok()},
          {"statefulsets", stateful_sets_.status().ok()},
          {"daemonsets", daemon_sets_.status().ok()},
          {"events", !events_ || events_->status().ok()}};
}

void PodWatches::Tick() {
  directory_.SetPodsCurrent(pods_.is_current());
  directory_.SetNamespacesCurrent(namespaces_.is_current());
  if (!events_ && pods_.has_listed()) events_.emplace(io_, api_, WatchOfEvents(directory_));
  const auto state_of = [this](const std::string& name) {
    const std::shared_ptr<const NodeObject> node = cluster_.FindNodeObject(name);
    return node ? NodeState{node->is_ready, node->is_cordoned} : NodeState();
  };
  // Verdicts wait for a list of Events that is under way.
  if (events_ && (events_->is_current() || !events_->status().ok())) {
    directory_.SettleStops(MonoNow(), events_->is_current(), state_of);
  }
  if (++ticks_ % 60 == 0) directory_.Tidy();
  net::RunAfter(io_, 500ms, [this] { Tick(); });
}

}  // namespace cristat::cluster
