#pragma once

#include <functional>
#include <list>
#include <set>
#include <string>
#include <vector>

#include "agent/cluster/registration/ca_bundle.h"
#include "agent/kube/named_object.h"

// Reconcilers of the objects through which clients find the server and trust its certificate. Each
// object has a ClusterRole of the chart for its owner, so the garbage collector removes it with the
// chart. Only the thread that runs `io` may call.
namespace cristat::cluster {

struct RegistrationContext {
  boost::asio::io_context& io;
  kube::ApiClient& api;
  std::string namespace_name;  // Of the server's Service.
  std::string service;
  std::string inject_ca_from;  // The NAMESPACE/NAME of cert-manager's Certificate, if there is one.
  std::function<void()> on_change;
};

// The ConfigMap from which agents and Prometheus read the CAs. It has the Service's name.
class CaConfigMap {
 public:
  explicit CaConfigMap(const RegistrationContext& context);

  bool is_known() const { return map_.watch().has_listed(); }
  std::string bundle() const;
  void Reconcile(const std::set<std::string>& cas);

 private:
  kube::NamedObject owner_;
  kube::NamedObject map_;
  CaBundle bundle_;
};

// Reconciles the APIServices of one API group, one for each version.
class GroupRegistration {
 public:
  GroupRegistration(const RegistrationContext& context, std::string group,
                    const std::vector<std::string>& versions);

  const std::string& group() const { return group_; }

  // Returns the NAMESPACE/NAME of another Service that has a version of the group, or "".
  std::string OtherServer() const;

  // Returns whether the aggregator verifies this server by `ca`, for each version that it is to
  // get.
  bool Trusts(const std::string& ca) const;

  // Returns whether the aggregator has reached this server.
  bool IsAvailable() const;

  // What Reconcile may do. Each level includes those before it.
  enum class Level : uint8_t {
    kMaintain,      // Keep up the APIServices that already name this server.
    kCreate,        // Create the missing ones, unless the group has another server.
    kCreateBeside,  // Create them even then.
    kTakeOver,      // Switch the other server's to this one.
  };
  void Reconcile(const std::set<std::string>& cas, Level level);

 private:
  struct Version {
    Version(const RegistrationContext& context, const std::string& group, std::string version);

    std::string name;
    kube::NamedObject object;
    CaBundle bundle;
  };

  bool IsKnown() const;
  bool IsOurs(const Version& version) const;
  void Maintain(Version& version, const std::set<std::string>& cas);
  void Claim(Version& version, const std::set<std::string>& cas);

  const RegistrationContext& context_;
  const std::string group_;
  kube::NamedObject owner_;
  std::list<Version> versions_;
};

}  // namespace cristat::cluster
