#include "agent/kube/api_config.h"

#include <yaml-cpp/yaml.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/net/errors.h"

namespace cristat::kube {
namespace {

// Reads a kubeconfig. It keeps the first error and goes on, so that no field needs a check of its
// own.
class KubeconfigReader {
 public:
  explicit KubeconfigReader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  absl::StatusOr<ApiConfig> Read(const YAML::Node& root) {
    if (!root.IsMap()) return absl::InvalidArgumentError("not a kubeconfig: expected a YAML map");
    const YAML::Node context = Entry(root, "context", RequiredText(root, "current-context"));
    ReadCluster(Entry(root, "cluster", RequiredText(context, "cluster")));
    ReadUser(Entry(root, "user", RequiredText(context, "user")));
    if (!status_.ok()) return status_;
    return config_;
  }

 private:
  void Fail(absl::string_view message) { status_.Update(absl::InvalidArgumentError(message)); }

  // Returns a null node if the key is absent. yaml-cpp would take the first of two equal keys, and
  // kubectl takes the last.
  YAML::Node Field(const YAML::Node& map, const std::string& key) {
    YAML::Node found;
    if (!map.IsMap()) return found;
    int count = 0;
    for (const auto& pair : map) {
      if (pair.first.Scalar() != key) continue;
      found.reset(pair.second);
      if (++count > 1) Fail(absl::StrCat("line ", pair.first.Mark().line + 1, " repeats ", key));
    }
    const YAML::Node merged = map["<<"];
    if (count == 0 && merged) Fail("merge keys (<<) are not supported");
    return found;
  }

  std::string Text(const YAML::Node& map, const std::string& key) {
    const YAML::Node value = Field(map, key);
    if (value.IsNull()) return "";
    if (!value.IsScalar()) Fail(absl::StrCat(key, " must be a string"));
    return std::string(absl::StripAsciiWhitespace(value.Scalar()));
  }

  std::string RequiredText(const YAML::Node& map, const std::string& key) {
    std::string text = Text(map, key);
    if (text.empty()) Fail(absl::StrCat(key, " is not set"));
    return text;
  }

  // Returns the BODY in `users: [{name: NAME, user: BODY}]` and its like.
  YAML::Node Entry(const YAML::Node& root, const std::string& kind, const std::string& name) {
    const YAML::Node list = Field(root, kind + "s");
    YAML::Node body;
    int count = 0;
    for (size_t i = 0; list.IsSequence() && i < list.size(); ++i) {
      if (Text(list[i], "name") != name) continue;
      body.reset(Field(list[i], kind));
      ++count;
    }
    if (count != 1) {
      Fail(absl::StrCat(count == 0 ? "no " : "more than one ", kind, " is named \"", name, "\""));
    }
    return body;
  }

  net::Credential File(const YAML::Node& map, const std::string& key) {
    const std::string path = Text(map, key);
    return path.empty() ? net::Credential() : net::Credential{.path = folder_ / path};
  }

  net::Credential FileOrData(const YAML::Node& map, const std::string& key) {
    const std::string data = Text(map, key + "-data");
    if (data.empty()) return File(map, key);
    net::Credential source;
    if (!absl::Base64Unescape(data, &source.text) || source.text.empty()) {
      Fail(absl::StrCat(key, "-data is not base64"));
    }
    return source;
  }

  void Unsupported(const YAML::Node& map, const std::string& key, absl::string_view advice) {
    const YAML::Node value = Field(map, key);
    const bool unset =
        value.IsNull() || (value.IsScalar() && (value.Scalar().empty() || !value.as<bool>(true)));
    if (!unset) Fail(absl::StrCat(key, " is not supported: ", advice));
  }

  void ReadCluster(const YAML::Node& cluster) {
    Unsupported(cluster, "insecure-skip-tls-verify", "give certificate-authority");
    Unsupported(cluster, "proxy-url", "the API server must be reached directly");
    const absl::StatusOr<net::HttpsUrl> server =
        net::ParseHttpsUrl(RequiredText(cluster, "server"));
    if (!server.ok()) return Fail(absl::StrCat("server: ", server.status().message()));
    config_.server = *server;
    config_.tls_server_name = Text(cluster, "tls-server-name");
    if (config_.tls_server_name.empty()) config_.tls_server_name = server->host;
    config_.ca = FileOrData(cluster, "certificate-authority");
  }

  void ReadUser(const YAML::Node& user) {
    constexpr absl::string_view kAdvice = "give token, tokenFile or a client certificate";
    Unsupported(user, "exec", absl::StrCat("cristat runs no credential plugin; ", kAdvice));
    Unsupported(user, "auth-provider", kAdvice);
    Unsupported(user, "username", kAdvice);
    Unsupported(user, "as", "cristat impersonates nobody");
    config_.client_certificate = FileOrData(user, "client-certificate");
    config_.client_key = FileOrData(user, "client-key");
    if (config_.client_certificate.empty() != config_.client_key.empty()) {
      Fail("client-certificate and client-key must be given together");
    }
    config_.token = File(user, "tokenFile");
    if (config_.token.empty()) config_.token.text = Text(user, "token");
    if (config_.token.empty() && config_.client_certificate.empty()) {
      Fail(absl::StrCat("the user has no credential: ", kAdvice));
    }
  }

  const std::filesystem::path folder_;  // Relative paths start here.
  ApiConfig config_;
  absl::Status status_;
};

absl::StatusOr<ApiConfig> ReadKubeconfig(const std::string& path) {
  const absl::StatusOr<std::string> text = net::Credential{.path = path}.Read();
  if (!text.ok()) return text.status();
  try {
    return KubeconfigReader(std::filesystem::path(path).parent_path()).Read(YAML::Load(*text));
  } catch (const YAML::Exception& error) {
    // After a colon, yaml-cpp quotes the input.
    return absl::InvalidArgumentError(absl::StrCat("not YAML: line ", error.mark.line + 1, ": ",
                                                   error.msg.substr(0, error.msg.find(':'))));
  }
}

}  // namespace

absl::StatusOr<ApiConfig> LoadKubeconfig(const std::string& path) {
  std::string origin = absl::StrCat("--kubeconfig ", path);
  absl::StatusOr<ApiConfig> config = ReadKubeconfig(path);
  if (!config.ok()) return net::Annotate(origin, config.status());
  config->origin = std::move(origin);
  return config;
}

absl::StatusOr<ApiConfig> InClusterConfig() {
  const std::string host(absl::NullSafeStringView(std::getenv("KUBERNETES_SERVICE_HOST")));
  const std::string port(absl::NullSafeStringView(std::getenv("KUBERNETES_SERVICE_PORT")));
  if (host.empty() || port.empty()) {
    return absl::InvalidArgumentError(
        "needs an API server to check callers with: give --kubeconfig, or run in a pod "
        "(KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not both set)");
  }
  const absl::StatusOr<net::HttpsUrl> server =
      net::ParseHttpsUrl(absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                                      : absl::StrCat(host, ":", port));
  if (!server.ok()) {
    return net::Annotate("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT", server.status());
  }
  const std::string folder = "/var/run/secrets/kubernetes.io/serviceaccount/";
  return ApiConfig{.origin = "the pod's service account",
                   .server = *server,
                   .tls_server_name = server->host,
                   .ca = {.path = folder + "ca.crt"},
                   .token = {.path = folder + "token"}};
}

}  // namespace cristat::kube
