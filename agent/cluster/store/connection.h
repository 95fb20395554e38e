#pragma once

#include "absl/random/random.h"
#include "agent/cluster/cluster_clock.h"
#include "agent/cluster/health.h"
#include "agent/cluster/store/replica.h"
#include "agent/kube/watch.h"

namespace cristat::cluster::store {

// Joins a Replica to the API server. It defines the custom resource if that is missing, follows its
// objects, sends one write at a time, and reports Problem::kStore. All of it happens on the thread
// that runs `io`, which does nothing else.
class Connection {
 public:
  Connection(boost::asio::io_context& io, kube::ApiClient api, Replica& replica,
             const ClusterClock& clock, ServerHealth& health);

 private:
  enum class Cause : uint8_t { kNone, kNewer, kRequest, kDamage };

  void Tick();
  void Probe();
  void Define();
  bool MayStillBeStarting();
  void StartWatch();
  void Take(const kube::Json& json);
  void Forget(const std::string& name);
  void WriteNext();
  void Send(net::HttpsRequest request, std::function<void(const net::HttpsReply&)> on_reply);
  void Fail(std::string cause);
  void Succeed();
  std::pair<Cause, std::string> FindProblem();

  boost::asio::io_context& io_;
  kube::ApiClient api_;
  Replica& replica_;
  const ClusterClock& clock_;
  ServerHealth& health_;
  absl::BitGen random_;

  std::optional<kube::Watch> watch_;
  StoredObjects objects_;
  std::set<std::string> unlisted_;  // The objects that the list under way has yet to bring.
  uint64_t list_ = 0;
  bool is_listing_ = true;
  bool has_changed_ = false;  // Since the replica's last Load.

  bool is_sending_ = false;
  std::string awaited_;  // The object whose next version the watch has yet to bring.
  MonoTime awaited_until_;
  MonoTime next_request_;
  MonoTime next_news_;
  Duration backoff_{};
  std::optional<MonoTime> unserved_since_;  // When a probe first found the resource not served.

  Cause cause_ = Cause::kNone;
  std::string failure_;  // Of the last request.
  std::string damage_;
  MonoTime damage_until_;
};

}  // namespace cristat::cluster::store
