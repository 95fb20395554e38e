#include "agent/cluster/registration/registration.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace cristat::cluster {
namespace {

using kube::Json;
using kube::Member;
using kube::NamedObject;
using kube::Text;

constexpr const char* kHelmRelease = "meta.helm.sh/release-name";
constexpr const char* kOwnLabels[] = {"app.kubernetes.io/name", "app.kubernetes.io/managed-by"};
constexpr const char* kOwnName = "cristat-apiserver";

kube::ObjectName ClusterRole(std::string name) {
  return {"rbac.authorization.k8s.io/v1", "ClusterRole", "", std::move(name)};
}

std::string UidOf(const NamedObject& object) {
  return Text(Member(object.json(), "metadata", "uid"));
}

bool IsOwnedBy(const NamedObject& owner, const NamedObject& object) {
  return std::ranges::any_of(
      kube::Elements(Member(object.json(), "metadata", "ownerReferences")),
      [&](const Json& reference) { return Text(Member(reference, "uid")) == UidOf(owner); });
}

// Helm deletes its own objects. An owner would take them away in a rollback that removes the owner.
bool NeedsOwner(const NamedObject& owner, const NamedObject& object) {
  return !IsOwnedBy(owner, object) &&
         Member(object.json(), "metadata", "annotations", kHelmRelease).IsNull();
}

void WriteOwner(const NamedObject& owner, JsonWriter& json) {
  json.Array("ownerReferences", [&] {
    json.Object("", [&] {
      json.Text("apiVersion", owner.name().api_version);
      json.Text("kind", owner.name().kind);
      json.Text("name", owner.name().name);
      json.Text("uid", UidOf(owner));
    });
  });
}

// Writes the metadata of an object that this server creates or takes over.
void WriteClaim(const NamedObject& owner, const NamedObject& object,
                const std::string& inject_ca_from, JsonWriter& json) {
  WriteOwner(owner, json);
  json.Object("labels", [&] {
    for (const char* key : kOwnLabels) json.Text(key, kOwnName);
  });
  json.Object("annotations", [&] {
    // A release that had the object before must not delete it in its next upgrade.
    json.Text("helm.sh/resource-policy", "keep");
    if (object.exists()) json.Verbatim(kHelmRelease, "null");
    // The former server's CA must not be injected any more.
    constexpr const char* kInjection = "cert-manager.io/inject-ca-from";
    if (!inject_ca_from.empty()) {
      json.Text(kInjection, inject_ca_from);
    } else if (object.exists()) {
      json.Verbatim(kInjection, "null");
    }
  });
}

// Writes the metadata of an object that is now another server's.
void WriteRelease(const NamedObject& object, JsonWriter& json) {
  json.Verbatim("ownerReferences", "null");
  json.Object("labels", [&] {
    for (const char* key : kOwnLabels) {
      if (Text(Member(object.json(), "metadata", "labels", key)) == kOwnName)
        json.Verbatim(key, "null");
    }
  });
}

std::string BundleOf(const NamedObject& api_service) {
  std::string bundle;
  absl::Base64Unescape(Text(Member(api_service.json(), "spec", "caBundle")), &bundle);
  return bundle;
}

std::string ServiceOf(const NamedObject& api_service) {
  const Json& service = Member(api_service.json(), "spec", "service");
  if (service.IsNull()) return "the API server itself";
  return absl::StrCat(Text(Member(service, "namespace")), "/", Text(Member(service, "name")));
}

}  // namespace

CaConfigMap::CaConfigMap(const RegistrationContext& context)
    : owner_(context.io, context.api, ClusterRole(context.service), context.on_change),
      map_(context.io, context.api, {"v1", "ConfigMap", context.namespace_name, context.service},
           context.on_change) {}

std::string CaConfigMap::bundle() const { return Text(Member(map_.json(), "data", "ca.crt")); }

void CaConfigMap::Reconcile(const std::set<std::string>& cas) {
  if (!is_known() || !owner_.exists()) return;
  const std::optional<std::string> update = bundle_.Update(bundle(), cas, MonoNow());
  if (!update && !NeedsOwner(owner_, map_)) return;
  map_.Write(
      [&](JsonWriter& json) {
        if (!map_.exists()) return WriteClaim(owner_, map_, "", json);
        if (NeedsOwner(owner_, map_)) WriteOwner(owner_, json);
      },
      [&](JsonWriter& json) {
        if (update) json.Object("data", [&] { json.Text("ca.crt", *update); });
      });
}

GroupRegistration::Version::Version(const RegistrationContext& context, const std::string& group,
                                    std::string version)
    : name(std::move(version)),
      object(context.io, context.api,
             {"apiregistration.k8s.io/v1", "APIService", "", absl::StrCat(name, ".", group)},
             context.on_change) {}

GroupRegistration::GroupRegistration(const RegistrationContext& context, std::string group,
                                     const std::vector<std::string>& versions)
    : context_(context),
      group_(std::move(group)),
      owner_(context.io, context.api, ClusterRole(absl::StrCat(context.service, "-", group_)),
             context.on_change) {
  for (const std::string& version : versions) versions_.emplace_back(context, group_, version);
}

bool GroupRegistration::IsKnown() const {
  return std::ranges::all_of(versions_,
                             [](const auto& v) { return v.object.watch().has_listed(); });
}

bool GroupRegistration::IsOurs(const Version& version) const {
  return ServiceOf(version.object) == absl::StrCat(context_.namespace_name, "/", context_.service);
}

std::string GroupRegistration::OtherServer() const {
  for (const Version& version : versions_) {
    if (version.object.exists() && !IsOurs(version)) return ServiceOf(version.object);
  }
  return "";
}

bool GroupRegistration::Trusts(const std::string& ca) const {
  return IsKnown() && std::ranges::all_of(versions_, [&](const Version& version) {
           return IsOurs(version) ? absl::StrContains(BundleOf(version.object), ca)
                                  : !OtherServer().empty();
         });
}

bool GroupRegistration::IsAvailable() const {
  return std::ranges::any_of(versions_, [&](const Version& version) {
    return IsOurs(version) && kube::TrueCondition(version.object.json(), "Available") != nullptr;
  });
}

void GroupRegistration::Reconcile(const std::set<std::string>& cas, Level level) {
  if (!IsKnown() || !owner_.exists()) return;
  // A version beside another server's would take those of its clients that prefer it.
  const Level to_create = OtherServer().empty() ? Level::kCreate : Level::kCreateBeside;
  for (Version& version : versions_) {
    if (IsOurs(version)) {
      Maintain(version, cas);
    } else if (level >= (version.object.exists() ? Level::kTakeOver : to_create)) {
      Claim(version, cas);
    } else if (IsOwnedBy(owner_, version.object)) {
      // Another server has taken it, and must keep it when this one is uninstalled.
      version.object.Write([&](JsonWriter& json) { WriteRelease(version.object, json); },
                           [](JsonWriter&) {});
    }
  }
}

void GroupRegistration::Maintain(Version& version, const std::set<std::string>& cas) {
  const auto update = version.bundle.Update(BundleOf(version.object), cas, MonoNow());
  const bool needs_owner = NeedsOwner(owner_, version.object);
  if (!update && !needs_owner) return;
  version.object.Write(
      [&](JsonWriter& json) {
        if (needs_owner) WriteOwner(owner_, json);
      },
      [&](JsonWriter& json) {
        if (!update) return;
        json.Object("spec", [&] {
          json.Text("caBundle", absl::Base64Escape(*update));
          json.Boolean("insecureSkipTLSVerify", false);
        });
      });
}

// The Service and its CAs change in one write, so each request goes to a server that it can verify.
void GroupRegistration::Claim(Version& version, const std::set<std::string>& cas) {
  version.object.Write(
      [&](JsonWriter& json) { WriteClaim(owner_, version.object, context_.inject_ca_from, json); },
      [&](JsonWriter& json) {
        json.Object("spec", [&] {
          json.Text("group", group_);
          json.Text("version", version.name);
          json.Integer("groupPriorityMinimum", 100);
          json.Integer("versionPriority", 100);
          json.Object("service", [&] {
            json.Text("namespace", context_.namespace_name);
            json.Text("name", context_.service);
            json.Integer("port", 443);
          });
          json.Text("caBundle", absl::Base64Escape(CaBundle::Join(cas)));
          if (version.object.exists()) json.Verbatim("insecureSkipTLSVerify", "null");
        });
      });
}

}  // namespace cristat::cluster
