#include "agent/kube/named_object.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/kube/reviews.h"
#include "agent/net/target.h"

namespace cristat::kube {
namespace {

constexpr Duration kMinWriteInterval = 1s;
constexpr Duration kWriteTimeout = 10s;

std::string CollectionPath(const ObjectName& object) {
  return absl::StrCat(object.api_version == "v1" ? "/api/" : "/apis/", object.api_version,
                      object.namespace_name.empty() ? "" : "/namespaces/",
                      net::PercentEncode(object.namespace_name), "/",
                      absl::AsciiStrToLower(object.kind), "s");
}

std::string Describe(const ObjectName& object) {
  return absl::StrCat("the ", object.kind, " ", object.name);
}

}  // namespace

NamedObject::NamedObject(boost::asio::io_context& io, ApiClient& api, ObjectName name,
                         std::function<void()> on_change, Duration max_retry_delay)
    : api_(api),
      name_(std::move(name)),
      on_change_(std::move(on_change)),
      watch_(io, api,
             {.name = Describe(name_),
              .path = absl::StrCat(CollectionPath(name_), "?fieldSelector=metadata.name%3D",
                                   net::PercentEncode(name_.name)),
              .max_retry_delay = max_retry_delay,
              .put =
                  [this](const Json& object, uint64_t list) {
                    list_ = list;
                    Take(object);
                  },
              .remove = [this](const Json&) { Take(Json()); },
              .listed = [this](uint64_t list) { list_ < list ? Take(Json()) : on_change_(); }}) {}

void NamedObject::Take(const Json& object) {
  // A document frees its memory only as a whole.
  rapidjson::Document copy;
  copy.CopyFrom(object, copy.GetAllocator());
  json_.Swap(copy);
  on_change_();
}

void NamedObject::Write(WriteMembers metadata, WriteMembers others) {
  if (MonoNow() < next_write_) return;
  next_write_ = MonoNow() + kMinWriteInterval;
  net::HttpsRequest request =
      api_.Request(absl::StrCat(CollectionPath(name_), "/", net::PercentEncode(name_.name),
                                "?fieldManager=cristat-apiserver"),
                   kWriteTimeout);
  // A POST has no name in its path, so RBAC could allow it only for all names. An apply has one.
  request.is_patch = true;
  request.headers.emplace_back(
      "Content-Type", exists() ? "application/merge-patch+json" : "application/apply-patch+yaml");
  request.body = ObjectJson(name_.api_version, name_.kind, [&](JsonWriter& json) {
    json.Object("metadata", [&] {
      json.Text("name", name_.name);
      if (exists()) {
        json.Text("resourceVersion", Text(Member(json_, "metadata", "resourceVersion")));
      }
      metadata(json);
    });
    others(json);
  });
  api_.Send(std::move(request), [this](const absl::StatusOr<net::HttpsReply>& reply) {
    const std::string subject = "writing " + Describe(name_);
    if (!reply.ok()) return faults_.Failed(subject, reply.status().message());
    // A conflict means that another writer was first, whose change the watch will bring.
    if (reply->status / 100 == 2 || reply->status == 409) return faults_.Succeeded(subject);
    faults_.Failed(subject, RefusalMessage(reply->body));
  });
}

}  // namespace cristat::kube
