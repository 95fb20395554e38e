#include "agent/cluster/store/connection.h"

#include <boost/asio/post.hpp>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/kube/reviews.h"
#include "agent/net/io_thread.h"

namespace cristat::cluster::store {
namespace {

constexpr Duration kTickInterval = 200ms;  // So a replica writes at most five times a second.
constexpr Duration kMinNewsInterval = 1s;  // The changes of this time share a write.
constexpr Duration kRequestTimeout = 10s;
constexpr Duration kMinRetryDelay = 500ms;
constexpr Duration kMaxRetryDelay = 16s;
constexpr Duration kDamageReportTime = 10min;  // Mending takes seconds, too few for an alert.
constexpr int kObjectsPerList = 4;
constexpr size_t kMaxObjectBytes = 3 << 20;  // The API server takes no larger request.

constexpr const char* kCollection = "/apis/store.cristat.io/v1/pasts";
constexpr const char* kDefinitionPath =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/pasts.store.cristat.io"
    "?fieldManager=cristat-apiserver";

// The server makes this itself, so that it belongs to no Helm release and no GitOps application: a
// rollback, a prune or an uninstall would delete it with all its objects. No role of a namespace
// reaches a resource of the cluster. The schema is open, so that a later format needs no other.
constexpr const char* kDefinition = R"({
  "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
  "metadata": {"name": "pasts.store.cristat.io"},
  "spec": {
    "group": "store.cristat.io", "scope": "Cluster",
    "names": {"kind": "Past", "plural": "pasts"},
    "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {
      "type": "object",
      "description": "What cristat keeps of departed nodes. Only its server reads and writes these.",
      "properties": {"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}}}]}})";

std::string Refused(absl::string_view action, const net::HttpsReply& reply) {
  return absl::StrCat("cannot ", action, ": the API server answered ", reply.status, ": ",
                      kube::RefusalMessage(reply.body));
}

std::string NameIn(const kube::Json& json) {
  return kube::Text(kube::Member(json, "metadata", "name"));
}

}  // namespace

Connection::Connection(boost::asio::io_context& io, kube::ApiClient api, Replica& replica,
                       const ClusterClock& clock, ServerHealth& health)
    : io_(io), api_(std::move(api)), replica_(replica), clock_(clock), health_(health) {
  boost::asio::post(io_, [this] { Tick(); });
}

void Connection::Tick() {
  if (!is_listing_ && std::exchange(has_changed_, false)) {
    replica_.Load(objects_, clock_.Now());
    size_t bytes = 0;
    for (const auto& [name, stored] : objects_) bytes += stored->bytes;
    health_.store_bytes = bytes;
  }
  const bool is_broken = watch_ && !watch_->status().ok();
  if (is_broken) replica_.FailToLoad(clock_.Now());
  if (!is_sending_ && MonoNow() >= next_request_) {
    if (!watch_ || is_broken) {
      Probe();
    } else if (watch_->is_current() && !is_listing_) {
      WriteNext();
    }
  }
  const auto [cause, detail] = FindProblem();
  // The log has only the start of a problem, and another cause needs a line of its own.
  if (std::exchange(cause_, cause) != cause) ClearProblem(Problem::kStore);
  UpdateProblem(Problem::kStore, detail);
  net::RunAfter(io_, kTickInterval, [this] { Tick(); });
}

// Finds out whether the resource is defined, by a list that selects nothing.
void Connection::Probe() {
  Send(api_.Request(absl::StrCat(kCollection, "?fieldSelector=metadata.name%3Dnone"),
                    kRequestTimeout),
       [this](const net::HttpsReply& reply) {
         if (reply.status == 404) return Define();
         // The API server says this while it fills its cache for a new resource.
         if (reply.status == 429 && MayStillBeStarting()) {
           next_request_ = MonoNow() + 1s;
           return;
         }
         if (reply.status != 200) return Fail(Refused("read its objects", reply));
         unserved_since_.reset();
         Succeed();
         if (watch_) next_request_ = MonoNow() + kube::kServerMaxRetryDelay;
         if (!watch_) StartWatch();
       });
}

void Connection::Define() {
  if (!watch_) replica_.Load({}, clock_.Now());  // So nothing is stored, and nothing is lost.
  net::HttpsRequest request = api_.Request(kDefinitionPath, kRequestTimeout);
  // Unlike a POST, an apply has the name in its path, so RBAC can allow it for this name alone.
  request.is_patch = true;
  request.headers.emplace_back("Content-Type", "application/apply-patch+yaml");
  request.body = kDefinition;
  Send(std::move(request), [this](const net::HttpsReply& reply) {
    if (reply.status / 100 != 2 && reply.status != 409) {
      return Fail(Refused("create the CustomResourceDefinition pasts.store.cristat.io", reply));
    }
    if (!MayStillBeStarting()) {
      Fail("the API server does not serve the CustomResourceDefinition pasts.store.cristat.io");
    }
  });
}

bool Connection::MayStillBeStarting() {
  if (!unserved_since_) unserved_since_ = MonoNow();
  return MonoNow() - *unserved_since_ < kRequestTimeout;
}

void Connection::StartWatch() {
  const auto begin_list = [this](uint64_t list) {
    if (std::exchange(list_, list) == list) return;
    is_listing_ = true;
    for (const auto& [name, stored] : objects_) unlisted_.insert(name);
  };
  watch_.emplace(
      io_, api_,
      kube::Watch::Options{.name = "the store",
                           .path = absl::StrCat(kCollection, "?"),
                           .is_paged = true,
                           .page_size = kObjectsPerList,
                           .max_page_bytes = kObjectsPerList * kMaxObjectBytes,
                           .max_retry_delay = kube::kServerMaxRetryDelay,
                           .put =
                               [this, begin_list](const kube::Json& json, uint64_t list) {
                                 begin_list(list);
                                 Take(json);
                               },
                           .remove = [this](const kube::Json& json) { Forget(NameIn(json)); },
                           .listed =
                               [this, begin_list](uint64_t list) {
                                 begin_list(list);
                                 for (const std::string& name : unlisted_) Forget(name);
                                 unlisted_.clear();
                                 is_listing_ = false;
                                 has_changed_ = true;
                               }});
}

void Connection::Take(const kube::Json& json) {
  const std::string name = NameIn(json);
  unlisted_.erase(name);
  const auto known = objects_.find(name);
  if (known != objects_.end() &&
      known->second->resource_version ==
          kube::Text(kube::Member(json, "metadata", "resourceVersion"))) {
    return;
  }
  Forget(name);
  auto stored = std::make_shared<const StoredObject>(DecodeObject(json));
  if (IsOwnName(name) || absl::IsUnimplemented(stored->status)) objects_[name] = std::move(stored);
}

void Connection::Forget(const std::string& name) {
  objects_.erase(name);
  has_changed_ = true;
  if (name == awaited_) awaited_.clear();
}

// Only the watch changes the replica's copy, which is therefore always the store of one time. So
// each write waits for the watch to bring the last, or the one that won against it.
void Connection::WriteNext() {
  const MonoTime now = MonoNow();
  if (!awaited_.empty()) {
    if (now < awaited_until_) return;
    return Fail(absl::StrCat("the API server is slow to show its object ", awaited_));
  }
  const bool takes_news = now >= next_news_;
  auto plan = replica_.Plan(takes_news, absl::Uniform<size_t>(random_), clock_.Now());
  if (!plan.ok()) return Fail(std::string(plan.status().message()));
  if (!*plan) return takes_news ? Succeed() : void();
  Write& write = **plan;
  if (takes_news && IsPageName(write.name)) next_news_ = now + kMinNewsInterval;

  const bool is_new = write.resource_version.empty();
  net::HttpsRequest request =
      api_.Request(absl::StrCat(kCollection, is_new ? "" : "/" + write.name), kRequestTimeout);
  request.is_patch = !is_new;
  request.headers.emplace_back("Content-Type",
                               is_new ? "application/json" : "application/merge-patch+json");
  request.body = std::move(write.json);
  awaited_ = write.name;
  Send(std::move(request), [this, name = write.name](const net::HttpsReply& reply) {
    awaited_until_ = MonoNow() + kRequestTimeout;
    if (reply.status == 409) return;
    if (reply.status / 100 != 2) return Fail(Refused("write its object " + name, reply));
    ++health_.store_writes;
    Succeed();
  });
}

void Connection::Send(net::HttpsRequest request,
                      std::function<void(const net::HttpsReply&)> on_reply) {
  is_sending_ = true;
  request.max_reply_bytes = kMaxObjectBytes;
  const bool is_write = request.body.has_value();
  api_.Send(std::move(request), [this, is_write, on_reply = std::move(on_reply)](
                                    const absl::StatusOr<net::HttpsReply>& reply) {
    is_sending_ = false;
    if (is_write && (!reply.ok() || (reply->status / 100 != 2 && reply->status != 409))) {
      ++health_.failed_store_writes;
    }
    reply.ok() ? on_reply(*reply) : Fail(std::string(reply.status().message()));
  });
}

// A write that has timed out may yet be carried out. The next then fails by its resourceVersion.
void Connection::Fail(std::string cause) {
  failure_ = std::move(cause);
  awaited_.clear();
  backoff_ = std::clamp(2 * backoff_, kMinRetryDelay, kMaxRetryDelay);
  next_request_ = MonoNow() + backoff_;
  replica_.FailToLoad(clock_.Now());
}

void Connection::Succeed() {
  failure_.clear();
  backoff_ = {};
}

std::pair<Connection::Cause, std::string> Connection::FindProblem() {
  const MonoTime now = MonoNow();
  if (std::string damage = replica_.TakeDamage(); !damage.empty()) {
    if (now >= damage_until_) damage_ = std::move(damage);  // The first is the cause.
    damage_until_ = now + kDamageReportTime;
  }
  if (const auto contents = replica_.contents(); !contents->newer.empty()) {
    return {Cause::kNewer, contents->newer + ", so nothing is written"};
  }
  if (!failure_.empty()) return {Cause::kRequest, failure_};
  if (watch_ && !watch_->status().ok()) {
    return {Cause::kRequest,
            absl::StrCat("cannot follow its objects: ", watch_->status().message())};
  }
  if (now < damage_until_) return {Cause::kDamage, damage_ + ", so answers lack some of the past"};
  return {Cause::kNone, ""};
}

}  // namespace cristat::cluster::store
