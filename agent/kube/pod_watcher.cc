#include "agent/kube/pod_watcher.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/mutex.h"
#include "agent/base/problems.h"
#include "agent/kube/pod_reader.h"
#include "agent/kube/watch.h"
#include "agent/net/io_thread.h"
#include "agent/net/target.h"

namespace cristat::kube {
namespace {

// The reply is held twice while it is parsed, and the chart gives the agent 256 MiB.
constexpr size_t kMaxListBytes = 32 << 20;
// A node can keep thousands of pods that have ended, and none of them uses anything.
constexpr const char* kNotEnded = ",status.phase!=Succeeded,status.phase!=Failed";
constexpr Duration kNodeNameGracePeriod = 30s;

// Anyone can create a pod that claims to be the mirror of another. So a mirror is also known by its
// own UID, which sorts it after a pod that really has the one on the node.
using PodKey = std::pair<std::string, std::string>;

PodKey KeyOf(const Json& pod) {
  PodKey key{UidOnNode(pod), Text(Member(pod, "metadata", "uid"))};
  if (key.first == key.second) key.second.clear();
  return key;
}

}  // namespace

class PodWatcher::Loop {
 public:
  explicit Loop(Options options) : options_(std::move(options)) {
    AwaitApiClient(io_, options_.kubeconfig, std::bind_front(&Loop::Start, this));
  }

  std::optional<std::string> PodList() const {
    const MutexLock lock(mutex_);
    if (!has_listed_) return std::nullopt;
    const auto append = [](std::string* out, const auto& pod) { *out += pod.second.list_item; };
    return absl::StrCat(R"({"kind":"PodList","apiVersion":"v1","metadata":{},"items":[)",
                        absl::StrJoin(pods_, ",", append), "]}\n");
  }

 private:
  struct WatchedPod {
    PodFacts facts;
    std::string list_item;
    uint64_t list = 0;
  };

  void Check() {
    absl::Status status = watch_->status();
    status.Update(CheckNodeName());
    UpdateProblem(Problem::kPodSpecs, status.message());
    net::RunAfter(io_, 2s, [this] { Check(); });
  }

  // The API server takes any name, and lists no pods for a wrong one.
  absl::Status CheckNodeName() {
    const MutexLock lock(mutex_);
    if (!has_listed_ || !pods_.empty() || !options_.expects_pods()) agreed_at_ = MonoNow();
    if (MonoNow() - agreed_at_ < kNodeNameGracePeriod) return absl::OkStatus();
    return absl::NotFoundError(absl::StrCat("pods run here, but the API server has none on '",
                                            options_.node_name, "': is --node-name right?"));
  }

  void Start(absl::StatusOr<ApiClient> api) {
    if (!api.ok()) return ReportProblem(Problem::kPodSpecs, api.status().message());
    const std::string selector = "spec.nodeName=" + options_.node_name + kNotEnded;
    watch_.emplace(
        io_, api_.emplace(*std::move(api)),
        Watch::Options{.name = "this node's pods",
                       .path = "/api/v1/pods?fieldSelector=" + net::PercentEncode(selector),
                       .max_page_bytes = kMaxListBytes,
                       .put = std::bind_front(&Loop::Put, this),
                       .remove = std::bind_front(&Loop::Remove, this),
                       .listed = std::bind_front(&Loop::EndList, this)});
    Check();
  }

  void Put(const Json& pod, uint64_t list) {
    WatchedPod next{
        {ReadPodSpec(pod), ReadVersion(pod), ReadController(pod).uid}, PodListItem(pod), list};
    const MutexLock lock(mutex_);
    WatchedPod& known = pods_[KeyOf(pod)];
    // Most changes of a pod are to its conditions, and those need no new frame.
    const bool is_same = known.facts.spec == next.facts.spec &&
                         known.facts.controller_uid == next.facts.controller_uid;
    known = std::move(next);
    if (!is_same) Publish();
  }

  void Remove(const Json& pod) {
    const MutexLock lock(mutex_);
    pods_.erase(KeyOf(pod));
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
    PodUpdate update{.is_whole = true};
    for (const auto& [key, pod] : pods_) update.pods.push_back(pod.facts);
    options_.publish(std::move(update));
  }

  const Options options_;
  MonoTime agreed_at_ = MonoNow();

  mutable Mutex mutex_;
  std::map<PodKey, WatchedPod> pods_ ABSL_GUARDED_BY(mutex_);
  bool has_listed_ ABSL_GUARDED_BY(mutex_) = false;

  boost::asio::io_context io_{1};
  std::optional<ApiClient> api_;
  std::optional<Watch> watch_;
  net::IoThread thread_{"pods", io_};
};

PodWatcher::PodWatcher(Options options) : loop_(std::make_unique<Loop>(std::move(options))) {}

PodWatcher::~PodWatcher() = default;

std::optional<std::string> PodWatcher::PodList() const { return loop_->PodList(); }

}  // namespace cristat::kube
