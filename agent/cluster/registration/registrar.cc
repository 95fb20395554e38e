#include "agent/cluster/registration/registrar.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/net/io_thread.h"
#include "agent/net/self_signed.h"
#include "agent/net/tls.h"

namespace cristat::cluster {
namespace {

using Level = GroupRegistration::Level;

// API servers and agents learn of a new CA through watches. A replica that serves an older
// certificate meanwhile can give them more time than one that has yet to become ready.
constexpr Duration kRotationDelay = 5s;
constexpr Duration kReadinessDelay = 1s;

}  // namespace

Registrar::Registrar(boost::asio::io_context& io, kube::ApiClient& api, Options options,
                     const Cluster& cluster, const ServerHealth& health)
    : options_(std::move(options)),
      cluster_(cluster),
      health_(health),
      context_{io,
               api,
               options_.namespace_name,
               options_.service,
               options_.inject_ca_from,
               [this] { Reconcile(); }},
      config_map_(context_) {
  for (const MetricsApi* served : options_.apis) {
    std::vector<std::string> versions(served->versions.begin(), served->versions.end());
    std::erase(versions, "");
    groups_.emplace_back(context_, served->group, versions);
  }
}

absl::Status Registrar::Start() {
  if (options_.secret.empty()) {
    auto files = FromFiles(options_.files);
    if (!files.ok()) return files.status();
    source_ = *std::move(files);
  } else {
    source_ = FromSecret(context_.io, context_.api,
                         {"v1", "Secret", options_.namespace_name, options_.secret},
                         absl::StrCat(options_.service, ".", options_.namespace_name, ".svc"),
                         options_.files, context_.on_change);
  }
  Tick();
  return absl::OkStatus();
}

absl::StatusOr<net::ReloadedTls> Registrar::ServingContext() const {
  const auto parse = [](const auto& pem) { return net::ServerContext(pem[0], pem[0]); };
  auto placeholder = net::SelfSignedContext(options_.service);
  if (!placeholder.ok()) return placeholder.status();
  const auto served = [this] {
    const MutexLock lock(mutex_);
    return std::vector<std::string>{served_pem_};
  };
  return net::ReloadedTls::Await("the serving certificate", served, parse, *std::move(placeholder));
}

void Registrar::Tick() {
  Reconcile();
  net::RunAfter(context_.io, 1s, [this] { Tick(); });
}

void Registrar::Serve(const Certificate& certificate) {
  served_ = certificate;
  const MutexLock lock(mutex_);
  served_pem_ = absl::StrCat(certificate.chain, "\n", certificate.key);
}

void Registrar::Reconcile() {
  if (!config_map_.is_known()) return;
  if (auto stored = source_(config_map_.bundle()); stored && stored != newest_) {
    newest_ = std::move(stored);
    published_at_.reset();
  }
  if (!newest_) return;
  if (!served_) Serve(*newest_);

  const std::set<std::string> cas = {served_->ca, newest_->ca};
  config_map_.Reconcile(cas);
  bool is_published = absl::StrContains(config_map_.bundle(), newest_->ca);
  std::set<std::string> blockers;
  for (GroupRegistration& group : groups_) {
    std::string blocker;
    group.Reconcile(cas, LevelFor(group, blocker));
    is_published = is_published && group.Trusts(newest_->ca);
    if (blocker.empty()) continue;
    blocker = absl::StrCat(group.group(), " stays with ", group.OtherServer(), blocker);
    if (!blockers_.contains(blocker)) Log(blocker);
    blockers.insert(blocker);
  }
  blockers_ = std::move(blockers);

  if (!is_published) return published_at_.reset();
  if (!published_at_) published_at_ = MonoNow();
  const Duration age = MonoNow() - *published_at_;
  if (served_ != newest_ && age >= kRotationDelay) Serve(*newest_);
  if (served_ == newest_ && age >= kReadinessDelay) is_trusted_ = true;
}

// Returns whether a replica of another template may be running, which may serve other APIs.
bool Registrar::IsRollingOut() const {
  if (options_.pod_name.empty()) return false;
  const auto own = cluster_.Pods(options_.namespace_name, options_.pod_name, {});
  if (own.empty()) return true;
  return std::ranges::any_of(cluster_.Pods(options_.namespace_name, "", {}), [&](const auto& pod) {
    const auto shares = [&](const char* key) {
      return LabelValue(pod->traits->labels.pairs, key) ==
             LabelValue(own.front()->traits->labels.pairs, key);
    };
    // The pod of a node that is down gets no requests, and may stay listed for good.
    const auto node = pod->node->object();
    return node && node->is_ready && shares("app.kubernetes.io/name") &&
           shares("app.kubernetes.io/instance") && !shares("pod-template-hash");
  });
}

// An APIService that cannot be answered blocks the deletion of namespaces, so none is made early.
Level Registrar::LevelFor(const GroupRegistration& group, std::string& blocker) const {
  if (!health_.is_ready || health_.is_stopping) return Level::kMaintain;
  if (group.OtherServer().empty()) return Level::kCreate;
  const bool is_resource = group.group() == kResourceMetrics.group;
  if (!is_resource || !options_.takes_over) {
    blocker = absl::StrCat(", since an API can have only one server",
                           is_resource ? "; the chart's apiserver.takeOver replaces that one" : "");
    return Level::kCreate;
  }
  if (IsRollingOut()) {
    blocker = " until the rollout of this server's replicas has ended";
    return Level::kMaintain;
  }
  if (const size_t lacking = health_.node_counts().without_usage; lacking > 0) {
    blocker = absl::StrCat(" until every ready node has figures here; ", lacking, " have none");
    return Level::kMaintain;
  }
  if (std::ranges::any_of(groups_, &GroupRegistration::IsAvailable)) return Level::kTakeOver;
  blocker = " until the control plane reaches this server through one of its other APIServices";
  // With no other group to show that, it takes a version that the other server lacks.
  const bool has_other_group = std::ranges::any_of(
      groups_, [](const GroupRegistration& other) { return other.OtherServer().empty(); });
  return has_other_group ? Level::kMaintain : Level::kCreateBeside;
}

}  // namespace cristat::cluster
