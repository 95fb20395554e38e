#include "agent/kube/reviews.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/base/json_writer.h"
#include "agent/kube/json.h"

namespace cristat::kube {
namespace {

void WriteList(absl::string_view key, const std::vector<std::string>& values, JsonWriter& json) {
  json.EscapedKey(key);
  json.Array("", [&] {
    for (const std::string& value : values) json.Text("", value);
  });
}

void WriteAttributes(const Action& action, JsonWriter& json) {
  for (const auto& [key, value] : {std::pair("verb", &action.verb),
                                   {"path", &action.path},
                                   {"group", &action.group},
                                   {"version", &action.version},
                                   {"namespace", &action.namespace_name},
                                   {"resource", &action.resource},
                                   {"subresource", &action.subresource},
                                   {"name", &action.name}}) {
    if (!value->empty()) json.Text(key, *value);
  }
}

absl::Status ParseReview(absl::string_view json, absl::string_view kind,
                         rapidjson::Document& review) {
  Parse(json, review);
  if (Text(Member(review, "kind")) == kind && Member(review, "status").IsObject()) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(absl::StrCat("the API server's reply is not a ", kind));
}

}  // namespace

absl::string_view Subresource(absl::string_view path) {
  if (absl::StrContains(path, "..") || absl::StrContains(path, '%')) return "proxy";
  for (const absl::string_view name : {"stats", "metrics", "pods"}) {
    absl::string_view rest = path;
    if (absl::ConsumePrefix(&rest, "/") && absl::ConsumePrefix(&rest, name) &&
        (rest.empty() || rest.front() == '/')) {
      return name;
    }
  }
  return "proxy";
}

std::string TokenReview(absl::string_view token, const std::vector<std::string>& audiences) {
  return ObjectJson("authentication.k8s.io/v1", "TokenReview", [&](JsonWriter& json) {
    json.Object("spec", [&] {
      json.Text("token", token);
      if (!audiences.empty()) WriteList("audiences", audiences, json);
    });
  });
}

absl::StatusOr<Verdict> ParseTokenReview(absl::string_view json) {
  rapidjson::Document review;
  if (absl::Status parsed = ParseReview(json, "TokenReview", review); !parsed.ok()) return parsed;
  const Json& status = Member(review, "status");
  const Json& user = Member(status, "user");
  Verdict verdict{.granted = true,
                  .user = {.name = Text(Member(user, "username")),
                           .uid = Text(Member(user, "uid")),
                           .groups = Texts(Member(user, "groups"))},
                  .audiences = Texts(Member(status, "audiences"))};
  if (!Member(status, "authenticated").IsTrue() || verdict.user.name.empty()) return Verdict();
  for (const auto& entry : Members(Member(user, "extra"))) {
    verdict.user.extra[Text(entry.name)] = Texts(entry.value);
  }
  return verdict;
}

std::string Action::Describe() const {
  if (resource.empty()) return absl::StrCat(verb, " ", path);
  return absl::StrCat(verb, " ", resource, group.empty() ? "" : ".", group,
                      subresource.empty() ? "" : "/", subresource, name.empty() ? "" : " of ", name,
                      namespace_name.empty() ? "" : " in ", namespace_name);
}

std::string AccessReview(const User& user, const Action& action) {
  return ObjectJson("authorization.k8s.io/v1", "SubjectAccessReview", [&](JsonWriter& json) {
    json.Object("spec", [&] {
      json.Text("user", user.name);
      json.Text("uid", user.uid);
      WriteList("groups", user.groups, json);
      json.Object("extra", [&] {
        for (const auto& [key, values] : user.extra) WriteList(key, values, json);
      });
      json.Object(action.resource.empty() ? "nonResourceAttributes" : "resourceAttributes",
                  [&] { WriteAttributes(action, json); });
    });
  });
}

absl::StatusOr<Verdict> ParseAccessReview(absl::string_view json) {
  rapidjson::Document review;
  absl::Status parsed = ParseReview(json, "SubjectAccessReview", review);
  if (!parsed.ok()) return parsed;
  const Json& status = Member(review, "status");
  return Verdict{.granted =
                     Member(status, "allowed").IsTrue() && !Member(status, "denied").IsTrue()};
}

std::string RefusalMessage(absl::string_view json) {
  rapidjson::Document status;
  Parse(json, status);
  return Text(Member(status, "message"));
}

}  // namespace cristat::kube
