#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "agent/cluster/reports/blocking.h"
#include "agent/cluster/reports/object_list.h"

namespace cristat::cluster {

// Answers the resources of cristat.io that take more than one query, or none: findings, checks,
// incidents and advice. Each kind has its own threads, which yield to all others.
class Reports {
 public:
  // What only a running server has. Both pointers must last until Stop has returned.
  struct Environment {
    boost::asio::io_context* io = nullptr;
    kube::ApiClient* api = nullptr;
    std::function<std::optional<WallTime>()> certificate_expiry;  // One thread at a time calls it.
    Duration min_history = 24h;
  };

  Reports(const Cluster& cluster, const Ledger& ledger, Queries& queries, ServerHealth& health)
      : cluster_(cluster), ledger_(ledger), queries_(queries), health_(health) {}
  ~Reports() { Stop(); }

  void Start(Environment environment);

  // Ends all requests with a refusal, and refuses all later ones.
  void Stop();

  static std::vector<ApiResource> Resources();
  static bool Serves(absl::string_view resource);

  // Any thread may call. Unless it refuses at once, it returns a deferred response.
  net::Response Answer(const ApiRequest& request, const net::Request& http);

 private:
  enum Lane : uint8_t { kFindings, kChecks, kIncidents, kAdvice, kLanes };
  using Work = std::function<net::Response(const Patience&)>;

  // Only its lane's thread uses one.
  struct CachedList {
    absl::StatusOr<ObjectList> list;
    WallTime begun_at;
    MonoTime fresh_until;
  };

  class Turn;

  net::Response Defer(Lane lane, const net::Request& http, Work work);
  net::Response AnswerFindings(const ApiRequest& request, const net::Request& http);
  net::Response AnswerChecks(const std::string& user, const Patience& patience);
  net::Response AnswerAdvice(const ApiRequest& request);
  net::Response AnswerList(const ApiRequest& request, Duration max_lifetime,
                           absl::FunctionRef<absl::StatusOr<ObjectList>()> make,
                           CachedList& cached);

  const Cluster& cluster_;
  const Ledger& ledger_;
  Queries& queries_;
  ServerHealth& health_;
  Environment environment_;
  CachedList incidents_;
  std::map<std::string, CachedList> advice_;  // By namespace, or "" for all.

  std::atomic<bool> is_stopping_ = false;
  Mutex turns_mutex_;
  FairShare turns_ ABSL_GUARDED_BY(turns_mutex_){32};
  Mutex lanes_mutex_;
  std::array<std::unique_ptr<net::HandlerPool>, kLanes> lanes_ ABSL_GUARDED_BY(lanes_mutex_);
};

}  // namespace cristat::cluster
