#include "agent/kube/reviews.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/kube/json.h"

namespace cristat::kube {
namespace {

// Writes a review up to the inside of its spec, and closes it in Finish.
class ReviewWriter : public rapidjson::Writer<rapidjson::StringBuffer> {
 public:
  ReviewWriter(absl::string_view api_version, absl::string_view kind) {
    Reset(buffer_);
    StartObject();
    Field("apiVersion", api_version);
    Field("kind", kind);
    Open("spec");
  }

  void Open(absl::string_view key) {
    Text(key);
    StartObject();
  }

  void Field(absl::string_view key, absl::string_view value) {
    Text(key);
    Text(value);
  }

  void List(absl::string_view key, const std::vector<std::string>& values) {
    Text(key);
    StartArray();
    for (const std::string& value : values) Text(value);
    EndArray();
  }

  std::string Finish() {
    while (!IsComplete()) EndObject();
    return {buffer_.GetString(), buffer_.GetSize()};
  }

 private:
  void Text(absl::string_view text) {
    String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
  }

  rapidjson::StringBuffer buffer_;
};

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
  ReviewWriter review("authentication.k8s.io/v1", "TokenReview");
  review.Field("token", token);
  if (!audiences.empty()) review.List("audiences", audiences);
  return review.Finish();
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
  ReviewWriter review("authorization.k8s.io/v1", "SubjectAccessReview");
  review.Field("user", user.name);
  review.Field("uid", user.uid);
  review.List("groups", user.groups);
  review.Open("extra");
  for (const auto& [key, values] : user.extra) review.List(key, values);
  review.EndObject();
  review.Open(action.resource.empty() ? "nonResourceAttributes" : "resourceAttributes");
  for (const auto& [key, value] : {std::pair("verb", &action.verb),
                                   {"path", &action.path},
                                   {"group", &action.group},
                                   {"version", &action.version},
                                   {"namespace", &action.namespace_name},
                                   {"resource", &action.resource},
                                   {"subresource", &action.subresource},
                                   {"name", &action.name}}) {
    if (!value->empty()) review.Field(key, *value);
  }
  return review.Finish();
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
