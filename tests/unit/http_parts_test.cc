// The parts of agent/http that need no socket.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "agent/kube/api_config.h"
#include "agent/kube/reviews.h"
#include "agent/kube/verdict_cache.h"
#include "agent/net/address.h"
#include "agent/net/headers.h"
#include "agent/net/reloaded.h"
#include "agent/net/self_signed.h"
#include "agent/net/target.h"
#include "agent/net/tls.h"

namespace cristat::test {
namespace {

using namespace kube;  // NOLINT(google-build-using-namespace)
using namespace net;   // NOLINT(google-build-using-namespace)

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;
using ::testing::StartsWith;

template <typename T>
std::string Error(const absl::StatusOr<T>& result) {
  return std::string{result.status().message()};
}

TEST(HttpAddressTest, TakesEveryForm) {
  EXPECT_THAT(ParseListenAddress("127.8.0.1:1").value(), FieldsAre("127.8.0.1", 1, true));
  EXPECT_THAT(ParseListenAddress("localhost:80").value(), FieldsAre("127.0.0.1", 80, true));
  EXPECT_THAT(ParseListenAddress("[::1]:65535").value(), FieldsAre("::1", 65535, true));
  EXPECT_THAT(ParseListenAddress(":80").value(), FieldsAre("", 80, false));
  EXPECT_THAT(ParseListenAddress("[::]:80").value(), FieldsAre("::", 80, false));
  EXPECT_THAT(ParseListenAddress("0.0.0.0:80").value(), FieldsAre("0.0.0.0", 80, false));
  EXPECT_THAT(ParseListenAddress("192.0.2.127:80").value(), FieldsAre("192.0.2.127", 80, false));
}

TEST(HttpAddressTest, SaysWhatIsWrong) {
  for (const char* text : {"", "80", "localhost", "[::1]", "http://localhost:80"}) {
    EXPECT_THAT(Error(ParseListenAddress(text)), HasSubstr("HOST:PORT")) << text;
  }
  for (const char* text : {":", ":0", ":65536", ":+80", ": 80", ":80x", ":4294967376"}) {
    EXPECT_THAT(Error(ParseListenAddress(text)), HasSubstr("1 to 65535")) << text;
  }
  for (const char* text : {"node:80", "127.1:80", "[]:80", "localhost.example:80"}) {
    EXPECT_THAT(Error(ParseListenAddress(text)), HasSubstr("IP address")) << text;
  }
  EXPECT_THAT(Error(ParseListenAddress("::1:80")), HasSubstr("brackets"));
}

TEST(HttpAddressTest, SplitsTheUrlOfAnApiServer) {
  EXPECT_THAT(ParseHttpsUrl("https://api/").value(), FieldsAre("api", "api", 443, ""));
  EXPECT_THAT(ParseHttpsUrl("api:6443").value(), FieldsAre("api:6443", "api", 6443, ""));
  EXPECT_THAT(ParseHttpsUrl("https://[::1]/a/b/").value(), FieldsAre("[::1]", "::1", 443, "/a/b"));
  EXPECT_THAT(ParseHttpsUrl("https://192.0.2.1.example:6443").value(),
              FieldsAre("192.0.2.1.example:6443", "192.0.2.1.example", 6443, ""));
  for (const char* text :
       {"", "http://api", "https://api:100000", "https://", "https://:1", "https://u:p@api",
        "https://api:x", "https://api/a b", "https://api?q"}) {
    EXPECT_FALSE(ParseHttpsUrl(text).ok()) << text;
  }
}

TEST(HttpQueryTest, TakesWhatKubernetesDoes) {
  EXPECT_EQ(QueryValue("a=%zz&labelSelector=tier>1,b+in+(c%2Cd)&labelSelector=", "labelSelector"),
            "tier>1,b in (c,d)");
  EXPECT_EQ(QueryValue("a=%zz", "a"), std::nullopt);
  EXPECT_EQ(QueryValue("a=1", "b"), "");
  EXPECT_TRUE(IsSwitchedOn("b&%61=tru%65", "a"));
  for (const char* query : {"", "a", "a=True", "a=true&a=true"})
    EXPECT_FALSE(IsSwitchedOn(query, "a")) << query;
}

TEST(HttpHeadersTest, WeighsGzip) {
  for (const char* value : {"gzip", "GZip", "br, gzip ;q=0.001", "*", "*;q=0, gzip", "x-gzip"}) {
    EXPECT_TRUE(AcceptsGzip(value)) << value;
  }
  for (const char* value : {"", "identity", "gzip;q=0", "gzip; Q=0.000, br", "*, gzip;q=0", "*;q=0",
                            "notgzip", "gzip;q=", "gzip;q=nan"}) {
    EXPECT_FALSE(AcceptsGzip(value)) << value;
  }
}

TEST(HttpHeadersTest, FindsTheBearerToken) {
  EXPECT_EQ(BearerToken("bearer  a.b-c"), "a.b-c");
  EXPECT_EQ(BearerToken("Bearer a b"), "a");  // Kubelet ignores further words too.
  for (const char* value : {"", "Bearer", "Bearer ", "Basic YQ==", "Bearer \xff"}) {
    EXPECT_EQ(BearerToken(value), "") << value;
  }
}

TEST(HttpGateTest, APathIsCleanedBeforeItIsJudged) {
  EXPECT_EQ(CleanPath("/metrics/%2e%2e/stats//./summary"), "/stats/summary");
  EXPECT_EQ(CleanPath("http://node:10250/stats/summary/"), "/stats/summary/");
  EXPECT_EQ(CleanPath("/../../metrics"), "/metrics");
  for (const char* target : {"metrics", "/%", "/%zz", ""}) {
    EXPECT_FALSE(CleanPath(target)) << target;
  }
}

TEST(HttpGateTest, OnlyPlainPathsGetTheWeakerSubresources) {
  EXPECT_EQ(Subresource("/stats/summary"), "stats");
  EXPECT_EQ(Subresource("/metrics"), "metrics");
  EXPECT_EQ(Subresource("/metrics/cadvisor"), "metrics");
  for (const char* path : {"/", "/metricsx", "//metrics", "/metrics/../stats/summary",
                           "/metrics/%2e%2e/stats/summary", "/healthz/"}) {
    EXPECT_EQ(Subresource(path), "proxy") << path;
  }
}

TEST(HttpReviewsTest, ANameCannotForgeAField) {
  EXPECT_THAT(AccessReview({.extra = {{"", {}}, {"a\":", {"b", "c"}}}}, {}),
              HasSubstr(R"("extra":{"":[],"a\":":["b","c"]},)"));
  EXPECT_THAT(AccessReview({.name = "a\",\"groups\":[\"system:masters\"]\n"},
                           {.verb = "get", .version = "v1", .resource = "nodes"}),
              HasSubstr(R"("user":"a\",\"groups\":[\"system:masters\"]\n","uid":"","groups":[])"));
}

TEST(HttpReviewsTest, TheWholeUserGoesFromOneReviewToTheNext) {
  const Verdict verdict = ParseTokenReview(R"({"kind":"TokenReview","status":{"authenticated":true,
      "user":{"username":"u","uid":"1","groups":["g"],"extra":{"k":["v"]}}}})")
                              .value();
  EXPECT_TRUE(verdict.granted);
  EXPECT_THAT(verdict.user,
              FieldsAre("u", "1", ElementsAre("g"), ElementsAre(Pair("k", ElementsAre("v")))));
  EXPECT_THAT(AccessReview(verdict.user, {.verb = "get", .version = "v1", .resource = "nodes"}),
              HasSubstr(R"("uid":"1","groups":["g"],"extra":{"k":["v"]},"resourceAttributes")"));
}

TEST(HttpReviewsTest, OnlyAClearYesGrants) {
  const auto access = [](absl::string_view status) {
    return ParseAccessReview(
        absl::StrCat(R"({"kind":"SubjectAccessReview","status":)", status, "}"));
  };
  EXPECT_TRUE(access(R"({"allowed":true})").value().granted);
  for (const char* status : {"{}", R"({"allowed":"true"})", R"({"allowed":true,"denied":true})"}) {
    EXPECT_FALSE(access(status).value().granted) << status;
  }
  EXPECT_FALSE(access("true").ok());
  EXPECT_FALSE(access(R"({"allowed":true)").ok());
  EXPECT_FALSE(access(std::string(200000, '[')).ok());
  EXPECT_FALSE(ParseAccessReview(R"({"kind":"Status","status":{"allowed":true}})").ok());
  EXPECT_FALSE(ParseTokenReview("").ok());
  for (const char* status : {R"({"authenticated":true})", R"({"user":{"username":"u"}})"}) {
    EXPECT_FALSE(ParseTokenReview(absl::StrCat(R"({"kind":"TokenReview","status":)", status, "}"))
                     .value()
                     .granted);
  }
}

TEST(HttpVerdictCacheTest, UseDoesNotLengthenALifetime) {
  VerdictCache cache(2, 30s);
  const MonoTime start;
  cache.Insert("a", {}, start);
  EXPECT_TRUE(cache.Find("a", start + 29s));
  EXPECT_FALSE(cache.Find("a", start + 30s));
  cache.Insert("a", {}, start + 30s);
  EXPECT_TRUE(cache.Find("a", start + 59s));
}

TEST(HttpVerdictCacheTest, ForgetsTheLeastRecentlyUsed) {
  VerdictCache cache(2, 30s);
  cache.Insert("a", {}, {});
  cache.Insert("b", {}, {});
  EXPECT_TRUE(cache.Find("a", {}));
  cache.Insert("c", {}, {});
  EXPECT_TRUE(cache.Find("a", {}));
  EXPECT_FALSE(cache.Find("b", {}));
  EXPECT_TRUE(cache.Find("c", {}));
}

TEST(HttpTlsTest, RefusesBrokenPairsAndBundles) {
  const std::string one = SelfSignedPem(std::string(253, 'n')).value();
  const std::string other = SelfSignedPem("192.0.2.1").value();
  EXPECT_EQ(Error(ServerContext(one, one)), "");
  EXPECT_THAT(Error(ServerContext(one, other)), HasSubstr("does not match"));
  EXPECT_THAT(Error(ServerContext("text", one)), HasSubstr("no PEM certificate"));
  EXPECT_THAT(Error(ServerContext(one, one.substr(0, one.size() - 50))), HasSubstr("private key"));
  EXPECT_EQ(Error(TrustStore(one + other)), "");
  EXPECT_THAT(Error(TrustStore(one + other.substr(0, 200))), HasSubstr("cut short"));
}

class HttpFilesTest : public ::testing::Test {
 protected:
  HttpFilesTest() { std::filesystem::create_directories(folder_); }
  ~HttpFilesTest() override { std::filesystem::remove_all(folder_); }

  void Write(absl::string_view text) const { std::ofstream(path_) << text; }

  absl::StatusOr<ApiConfig> Kubeconfig(absl::string_view cluster, absl::string_view user) const {
    Write(absl::StrCat("current-context: b\n",
                       "contexts:\n- {name: a, context: {cluster: a, user: a}}\n",
                       "- {name: b, context: {cluster: b, user: b}}\n",
                       "clusters:\n- {name: a, cluster: {server: 'http://unused'}}\n",
                       "- {name: b, cluster: {server: 'https://api:6443', ", cluster, "}}\n",
                       "users:\n- {name: a, user: {exec: {command: unused}}}\n",
                       "- {name: b, user: {", user, "}}\n"));
    return LoadKubeconfig(path_);
  }

  const std::string folder_ = absl::StrCat(::testing::TempDir(), "http-files-", getpid());
  const std::string path_ = folder_ + "/file";
};

TEST_F(HttpFilesTest, KubeconfigPathsStartFromItsFolder) {
  const ApiConfig config =
      Kubeconfig("certificate-authority: pki/ca",
                 "client-certificate: /c, client-key: k, token: stale, tokenFile: t, exec: null")
          .value();
  EXPECT_THAT(config.server, FieldsAre("api:6443", "api", 6443, ""));
  EXPECT_EQ(config.tls_server_name, "api");
  EXPECT_EQ(config.ca.path, folder_ + "/pki/ca");
  EXPECT_EQ(config.client_certificate.path, "/c");
  EXPECT_EQ(config.client_key.path, folder_ + "/k");
  EXPECT_THAT(config.token, FieldsAre(folder_ + "/t", ""));
}

TEST_F(HttpFilesTest, KubeconfigDataIsDecoded) {
  const ApiConfig config =
      Kubeconfig(
          "certificate-authority-data: Y2E=, tls-server-name: n, insecure-skip-tls-verify: false",
          R"(client-certificate-data: "Y2Vy\ndA==", client-key-data: a2V5, token: t)")
          .value();
  EXPECT_EQ(config.tls_server_name, "n");
  EXPECT_EQ(config.ca.text, "ca");
  EXPECT_EQ(config.client_certificate.text, "cert");
  EXPECT_EQ(config.client_key.text, "key");
  EXPECT_EQ(config.token.text, "t");
}

TEST_F(HttpFilesTest, KubeconfigErrorsNameTheCause) {
  EXPECT_THAT(Error(Kubeconfig("", "exec: {command: aws}")),
              StartsWith("--kubeconfig " + path_ + ": exec is not supported"));
  EXPECT_THAT(Error(Kubeconfig("", "auth-provider: {name: oidc}")), HasSubstr("auth-provider is"));
  EXPECT_THAT(Error(Kubeconfig("insecure-skip-tls-verify: true", "token: t")),
              HasSubstr("insecure-skip-tls-verify is not supported"));
  EXPECT_THAT(Error(Kubeconfig("", "")), HasSubstr("no credential"));
  EXPECT_THAT(Error(Kubeconfig("", "client-key: k")), HasSubstr("together"));
  EXPECT_THAT(Error(Kubeconfig("", "token: [t]")), HasSubstr("token must be a string"));
  EXPECT_THAT(Error(Kubeconfig("", "token: a, token: b")), HasSubstr("line 10 repeats token"));
  EXPECT_THAT(Error(Kubeconfig("", "client-key-data: secret!")),
              AllOf(HasSubstr("client-key-data is not base64"), Not(HasSubstr("secret"))));
  EXPECT_THAT(Error(Kubeconfig("", "token: *secret")),
              AllOf(HasSubstr("not YAML: line 10"), Not(HasSubstr("secret"))));
  for (const auto& [text, cause] :
       {std::pair("", "is empty"), std::pair("text", "not a kubeconfig"),
        std::pair("kind: Config", "current-context is not set"),
        std::pair("current-context: x", "no context is named \"x\"")}) {
    Write(text);
    EXPECT_THAT(Error(LoadKubeconfig(path_)), HasSubstr(cause));
  }
  EXPECT_THAT(Error(LoadKubeconfig(folder_)), HasSubstr("Is a directory"));
  EXPECT_THAT(Error(LoadKubeconfig("/dev/zero")), HasSubstr("larger than 1 MiB"));
}

TEST(HttpInClusterTest, UsesTheServiceAndTheMountedAccount) {
  setenv("KUBERNETES_SERVICE_HOST", "2001:db8::1", 1);
  setenv("KUBERNETES_SERVICE_PORT", "443", 1);
  const ApiConfig config = InClusterConfig().value();
  EXPECT_THAT(config.server, FieldsAre("[2001:db8::1]:443", "2001:db8::1", 443, ""));
  EXPECT_EQ(config.token.path, "/var/run/secrets/kubernetes.io/serviceaccount/token");
  EXPECT_EQ(config.ca.path, "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt");
  unsetenv("KUBERNETES_SERVICE_HOST");
  unsetenv("KUBERNETES_SERVICE_PORT");
  EXPECT_THAT(Error(InClusterConfig()), HasSubstr("--kubeconfig"));
}

TEST_F(HttpFilesTest, AReloadKeepsTheLastGoodValueAndLogsOnce) {
  Write("one");
  auto word = Reloaded<std::string>::Load("word", {Credential{.path = path_}},
                                          [](const auto& texts) -> absl::StatusOr<std::string> {
                                            if (texts[0].size() < 3) {
                                              return absl::InvalidArgumentError("cut short");
                                            }
                                            return texts[0];
                                          })
                  .value();
  const MonoTime start;
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(word.Get(start), "one");
  Write("tw");
  EXPECT_EQ(word.Get(start + 1s), "one");
  std::filesystem::remove(path_);
  EXPECT_EQ(word.Get(start + 2s), "one");
  Write("two");
  EXPECT_EQ(word.Get(start + 2500ms), "one");
  EXPECT_EQ(word.Get(start + 3s), "two");
  EXPECT_EQ(word.Get(start + 4s), "two");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "cristat: word: cut short; keeping the previous one\ncristat: word: reloaded\n");
}

}  // namespace
}  // namespace cristat::test
