#pragma once

#include <atomic>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/mutex.h"
#include "agent/cluster/cluster.h"
#include "agent/cluster/health.h"
#include "agent/cluster/metrics/metrics_apis.h"
#include "agent/cluster/registration/certificate_source.h"
#include "agent/cluster/registration/registration.h"
#include "agent/net/reloaded.h"

namespace cristat::cluster {

// Registers the server's APIs with the cluster, and has its certificate trusted before it is
// served. Every replica runs one, with no leader, since each write is conditional on what was read.
// It works on the thread that runs `io`.
//
// A new certificate is served 5 s after its CA is published, and the old CA stays published for an
// hour, so that no client is cut off.
class Registrar {
 public:
  struct Options {
    std::string namespace_name;  // Of the server's Service.
    std::string service;
    std::vector<const MetricsApi*> apis;
    std::string secret;  // The Secret of the certificate. If empty, `files` has it.
    CertificateFiles files;
    std::string inject_ca_from;
    bool takes_over = false;  // Whether metrics.k8s.io is taken from another server.
    std::string pod_name;     // Of this replica, if it is in a Deployment.
  };

  Registrar(boost::asio::io_context& io, kube::ApiClient& api, Options options,
            const Cluster& cluster, const ServerHealth& health);

  // Call it once, before `io` runs. It fails if the certificate's files cannot be used.
  absl::Status Start();

  // Returns the TLS context for one listener, on any thread. A self-signed placeholder that no
  // client trusts lets the probes be answered until there is a certificate.
  absl::StatusOr<net::ReloadedTls> ServingContext() const;

  // Returns whether clients have come to trust this replica. It stays true. Any thread may call.
  bool is_trusted() const { return is_trusted_; }

 private:
  void Tick();
  void Reconcile();
  void Serve(const Certificate& certificate);
  bool IsRollingOut() const;
  GroupRegistration::Level LevelFor(const GroupRegistration& group, std::string& blocker) const;

  const Options options_;
  const Cluster& cluster_;
  const ServerHealth& health_;
  const RegistrationContext context_;
  CertificateSource source_;
  CaConfigMap config_map_;
  std::list<GroupRegistration> groups_;

  std::optional<Certificate> newest_;
  std::optional<Certificate> served_;
  std::optional<MonoTime> published_at_;  // Since then every bundle has had the CA of `newest_`.
  std::set<std::string> blockers_;        // Why groups stay with other servers, as last logged.
  std::atomic<bool> is_trusted_ = false;

  mutable Mutex mutex_;
  std::string served_pem_ ABSL_GUARDED_BY(mutex_);  // The chain and its key.
};

}  // namespace cristat::cluster
