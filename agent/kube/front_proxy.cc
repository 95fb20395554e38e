#include "agent/kube/front_proxy.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/net/errors.h"
#include "agent/net/target.h"
#include "agent/net/tls.h"

namespace cristat::kube {
namespace {

absl::Status ReadCas(const Json& data, const char* key, net::Owned<X509_STORE>& cas) {
  const std::string pem = Text(Member(data, key));
  if (pem.empty()) return absl::OkStatus();
  auto store = net::TrustStore(pem);
  if (!store.ok()) return net::Annotate(key, store.status());
  cas = *std::move(store);
  return absl::OkStatus();
}

// A list that cannot be read must not pass for an empty one, which may allow everybody.
absl::Status ReadList(const Json& data, const char* key, std::vector<std::string>& texts) {
  const std::string json = Text(Member(data, key));
  if (json.empty() || json == "null") return absl::OkStatus();
  rapidjson::Document list;
  Parse(json, list);
  if (!list.IsArray()) return absl::InvalidArgumentError(absl::StrCat(key, ": expected a list"));
  texts = Texts(list);
  return absl::OkStatus();
}

std::vector<std::string> ValuesOf(const std::vector<std::string>& names,
                                  const net::Headers& headers) {
  std::vector<std::string> values;
  for (const std::string& wanted : names) {
    for (const auto& [name, value] : headers) {
      if (name == wanted && !value.empty()) values.push_back(value);
    }
  }
  return values;
}

}  // namespace

absl::StatusOr<FrontProxy> FrontProxy::From(const Json& config_map) {
  const Json& data = Member(config_map, "data");
  FrontProxy proxy;
  absl::Status status = ReadCas(data, "requestheader-client-ca-file", proxy.proxy_cas_);
  status.Update(ReadCas(data, "client-ca-file", proxy.client_cas_));
  status.Update(ReadList(data, "requestheader-allowed-names", proxy.proxy_names_));
  for (const auto& [key, headers] :
       {std::pair("requestheader-username-headers", &proxy.name_headers_),
        {"requestheader-uid-headers", &proxy.uid_headers_},
        {"requestheader-group-headers", &proxy.group_headers_},
        {"requestheader-extra-headers-prefix", &proxy.extra_prefixes_}}) {
    status.Update(ReadList(data, key, *headers));
    for (std::string& name : *headers) absl::AsciiStrToLower(&name);
  }
  if (!status.ok()) return status;
  return proxy;
}

std::optional<User> FrontProxy::UserIn(const net::Headers& headers) const {
  const std::vector<std::string> names = ValuesOf(name_headers_, headers);
  if (names.empty()) return std::nullopt;
  const std::vector<std::string> uids = ValuesOf(uid_headers_, headers);
  User user{names.front(), uids.empty() ? "" : uids.front(), ValuesOf(group_headers_, headers)};
  for (const std::string& prefix : extra_prefixes_) {
    for (const auto& [name, value] : headers) {
      if (!name.starts_with(prefix)) continue;
      const std::string key = name.substr(prefix.size());
      user.extra[net::PercentDecode(key).value_or(key)].push_back(value);
    }
  }
  return user;
}

std::optional<User> FrontProxy::Identify(const SSL* session, const net::Headers& headers) const {
  if (std::optional<User> user = UserIn(headers)) {
    const auto proxy = net::VerifiedClient(session, proxy_cas_.get());
    if (proxy &&
        (proxy_names_.empty() || std::ranges::count(proxy_names_, proxy->common_name) > 0)) {
      return user;
    }
  }
  const auto client = net::VerifiedClient(session, client_cas_.get());
  if (!client) return std::nullopt;
  return User{.name = client->common_name, .groups = client->organizations};
}

}  // namespace cristat::kube
