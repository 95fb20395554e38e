#include "agent/kube/pod_watcher.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/mutex.h"
#include "agent/base/problems.h"
#include "agent/base/thread.h"
#include "agent/kube/pod_reader.h"
#include "agent/kube/watch.h"
#include "agent/net/target.h"

namespace cristat::kube {

class PodWatcher::Loop {
 public:
  Loop(std::string kubeconfig, std::string node_name, std::function<void(PodSpecs)> publish)
      : kubeconfig_(std::move(kubeconfig)),
        node_name_(std::move(node_name)),
        publish_(std::move(publish)),
        thread_(StartThread("pods", [this] {
          Check();
          io_.run();
        })) {}

  ~Loop() {
    io_.stop();
    thread_.join();
  }

  std::optional<std::string> PodList() const {
    const MutexLock lock(mutex_);
    if (!has_listed_) return std::nullopt;
    const auto append = [](std::string* out, const auto& pod) { *out += pod.second.list_item; };
    return absl::StrCat(R"({"kind":"PodList","apiVersion":"v1","metadata":{},"items":[)",
                        absl::StrJoin(pods_, ",", append), "]}\n");
  }

 private:
  struct Known {
    std::shared_ptr<const PodSpec> spec;
    std::string list_item;
    uint64_t list = 0;
  };

  // Kubelet may not have written its kubeconfig yet, so starting is tried until it works.
  void Check() {
    const absl::Status status = watch_ ? watch_->status() : Start();
    UpdateProblem(Problem::kPodSpecs, status.message());
    timer_.expires_after(std::chrono::seconds(2));
    timer_.async_wait([this](const boost::system::error_code&) { Check(); });
  }

  absl::Status Start() {
    const absl::StatusOr<ApiConfig> config = FindApiServer(kubeconfig_);
    if (!config.ok()) return config.status();
    absl::StatusOr<ApiClient> api = ApiClient::Create(io_, *config);
    if (!api.ok()) return api.status();
    watch_.emplace(io_, api_.emplace(*std::move(api)),
                   Watch::Options{.name = "this node's pods",
                                  .path = "/api/v1/pods?fieldSelector=" +
                                          net::PercentEncode("spec.nodeName=" + node_name_),
                                  .put = std::bind_front(&Loop::Put, this),
                                  .remove = std::bind_front(&Loop::Remove, this),
                                  .listed = std::bind_front(&Loop::EndList, this)});
    return absl::OkStatus();
  }

  void Put(const Json& pod, uint64_t list) {
    Known next{std::make_shared<PodSpec>(ReadPodSpec(pod)), PodListItem(pod), list};
    const MutexLock lock(mutex_);
    Known& known = pods_[next.spec->uid];
    // Most changes of a pod are to its conditions, and those need no new frame.
    const bool is_same = known.spec && *known.spec == *next.spec;
    if (is_same) next.spec = known.spec;
    known = std::move(next);
    if (!is_same) Publish();
  }

  void Remove(const Json& pod) {
    const MutexLock lock(mutex_);
    pods_.erase(UidOnNode(pod));
    Publish();
  }

  void EndList(uint64_t list) {
    const MutexLock lock(mutex_);
    std::erase_if(pods_, [list](const auto& pod) { return pod.second.list < list; });
    has_listed_ = true;
    Publish();
  }

  void Publish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!has_listed_) return;
    PodSpecs specs;
    for (const auto& [uid, pod] : pods_) specs.pods.push_back(pod.spec);
    publish_(std::move(specs));
  }

  const std::string kubeconfig_;
  const std::string node_name_;
  const std::function<void(PodSpecs)> publish_;

  mutable Mutex mutex_;
  std::map<std::string, Known> pods_ ABSL_GUARDED_BY(mutex_);  // The key is the UID on the node.
  bool has_listed_ ABSL_GUARDED_BY(mutex_) = false;

  boost::asio::io_context io_{1};
  boost::asio::steady_timer timer_{io_};
  std::optional<ApiClient> api_;
  std::optional<Watch> watch_;
  std::thread thread_;
};

PodWatcher::PodWatcher(std::string kubeconfig, std::string node_name,
                       std::function<void(PodSpecs)> publish)
    : loop_(std::make_unique<Loop>(std::move(kubeconfig), std::move(node_name),
                                   std::move(publish))) {}

PodWatcher::~PodWatcher() = default;

std::optional<std::string> PodWatcher::PodList() const { return loop_->PodList(); }

}  // namespace cristat::kube
