// The server as a client meets it, over loopback. tests/access covers what needs an API server.

#include "agent/node/serve/http_server.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <deque>
#include <fstream>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/net/self_signed.h"
#include "agent/net/tls.h"

namespace cristat::net {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr int kTimeoutSeconds = 8;  // below every default time-out of the server

template <typename Condition>
bool Eventually(Condition holds) {
  const auto deadline = MonoNow() + std::chrono::seconds(kTimeoutSeconds);
  for (; MonoNow() < deadline; std::this_thread::sleep_for(5ms)) {
    if (holds()) return true;
  }
  return false;
}

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// Listens on a free port, and never answers.
class SilentServer {
 public:
  SilentServer() {
    socklen_t size = sizeof address_;
    EXPECT_EQ(bind(fd_, reinterpret_cast<sockaddr*>(&address_), size), 0);
    EXPECT_EQ(getsockname(fd_, reinterpret_cast<sockaddr*>(&address_), &size), 0);
    EXPECT_EQ(listen(fd_, 16), 0);
  }
  ~SilentServer() { close(fd_); }

  int port() const { return ntohs(address_.sin_port); }
  bool Called() const {
    pollfd wanted{.fd = fd_, .events = POLLIN};
    return poll(&wanted, 1, kTimeoutSeconds * 1000) == 1;
  }

 private:
  const int fd_ = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address_ = Loopback(0);
};

class Client {
 public:
  // `host` is the last byte of its own address on loopback.
  explicit Client(int port, int host = 1) {
    const sockaddr_in own{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK + host - 1)}};
    EXPECT_EQ(bind(fd_, reinterpret_cast<const sockaddr*>(&own), sizeof own), 0);
    const timeval patience{.tv_sec = kTimeoutSeconds};
    setsockopt(fd_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const int window = 256 << 10;  // fixed, so that a large reply cannot hide in the kernel
    setsockopt(fd_, SOL_SOCKET, SO_RCVBUF, &window, sizeof window);
    const sockaddr_in address = Loopback(port);
    EXPECT_EQ(connect(fd_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  }
  Client(const Client&) = delete;
  ~Client() { close(fd_); }

  bool Handshake(const std::string& authority, const std::string& host = "127.0.0.1") {
    tls_ = ClientSession(ClientContext(authority, "", "")->get(), host);
    SSL_set_fd(tls_.get(), fd_);
    return SSL_connect(tls_.get()) == 1;
  }

  bool Send(const std::string& text) {
    return tls_ ? SSL_write(tls_.get(), text.data(), static_cast<int>(text.size())) > 0
                : send(fd_, text.data(), text.size(), MSG_NOSIGNAL) > 0;
  }

  // Reads until the text ends with `end`, or else until the server closes the connection.
  std::string Read(absl::string_view end = "") {
    std::string text;
    std::array<char, 65536> block{};
    while (end.empty() || !absl::EndsWith(text, end)) {
      errno = 0;
      const ssize_t size = tls_ ? SSL_read(tls_.get(), block.data(), block.size())
                                : recv(fd_, block.data(), block.size(), 0);
      if (size <= 0) {
        EXPECT_NE(errno, EAGAIN) << "the server neither wrote nor closed";
        break;
      }
      text.append(block.data(), size);
    }
    return text;
  }

  bool Answered(int milliseconds = kTimeoutSeconds * 1000) const {
    pollfd wanted{.fd = fd_, .events = POLLIN};
    return poll(&wanted, 1, milliseconds) == 1;
  }

 private:
  const int fd_ = socket(AF_INET, SOCK_STREAM, 0);
  Owned<SSL> tls_;
};

std::string Get(absl::string_view target, absl::string_view fields = "") {
  return absl::StrCat("GET ", target, " HTTP/1.1\r\nConnection: close\r\n", fields, "\r\n");
}

// More than the kernel buffers, and without a short period that would hide a misplaced part.
const std::shared_ptr<const std::string>& LargeBody() {
  static const auto body = [] {
    std::string text;
    for (int i = 0; text.size() < 16 << 20; ++i) absl::StrAppend(&text, i, std::string(500, '.'));
    return std::make_shared<const std::string>(text);
  }();
  return body;
}

class HttpServerTest : public ::testing::Test {
 protected:
  ~HttpServerTest() override { release_.set_value(); }

  void Start(serve::HttpOptions options = {}) {
    (options.secure.kubeconfig.empty() ? options.http : options.secure.https) =
        absl::StrCat("127.0.0.1:", port_);
    auto server =
        serve::StartHttpServer(options, limits_, [this](const Request& r) { return Answer(r); });
    ASSERT_TRUE(server.ok()) << server.status();
    server_ = *std::move(server);
  }

  Response Answer(const Request& request) {
    if (request.query == "large") return {.body = LargeBody()};
    if (request.query == "copy") return {.body = std::make_shared<std::string>(*LargeBody())};
    if (request.path == "/throw") throw std::runtime_error("no luck");
    if (request.path == "/block") {
      ++blocked_;
      released_.wait();
    }
    return {.body = std::make_shared<std::string>(request.path + "|" + request.query + "$"),
            .gzipped = request.accepts_gzip};
  }

  std::string Exchange(const std::string& request) const {
    Client client(port_);
    client.Send(request);
    return client.Read();
  }

  const int port_ = SilentServer().port();
  serve::HttpLimits limits_;
  std::atomic<int> blocked_ = 0;
  std::promise<void> release_;
  const std::shared_future<void> released_ = release_.get_future().share();
  std::unique_ptr<Server> server_;
};

TEST_F(HttpServerTest, HandsOverPathQueryAndEncoding) {
  Start();
  EXPECT_THAT(Exchange(Get("/a?b=c?d")), AllOf(StartsWith("HTTP/1.1 200"), EndsWith("\n/a|b=c?d$"),
                                               Not(HasSubstr("Content-Encoding"))));
  EXPECT_THAT(Exchange(Get("/a", "Accept-Encoding: br\r\nAccept-Encoding: gzip\r\n")),
              HasSubstr("Content-Encoding: gzip\r\n"));
}

TEST_F(HttpServerTest, KeepsAliveAndAnswersPipelinedRequestsInOrder) {
  Start();
  Client client(port_);
  client.Send("GET /1 HTTP/1.1\r\n\r\n");
  EXPECT_THAT(client.Read("$"), EndsWith("/1|$"));
  client.Send("GET /2 HTTP/1.1\r\n\r\n" + Get("/3"));
  EXPECT_THAT(client.Read(), AllOf(HasSubstr("/2|$HTTP/1.1 200"), EndsWith("/3|$")));
  EXPECT_THAT(Exchange("GET /4 HTTP/1.0\r\n\r\n"), StartsWith("HTTP/1.0 200"));
}

TEST_F(HttpServerTest, HeadGivesTheLengthAndNoBody) {
  Start();
  EXPECT_THAT(Exchange("HEAD /a HTTP/1.0\r\n\r\n"),
              AllOf(HasSubstr("Content-Length: 4\r\n"), EndsWith("\r\n\r\n")));
}

TEST_F(HttpServerTest, RefusesWhatIsNotAPlainRequest) {
  Start();
  EXPECT_THAT(
      Exchange("POST / HTTP/1.1\r\nContent-Length: 99999\r\n\r\n" + std::string(99999, 'x')),
      StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(Exchange("PUT / HTTP/1.1\r\nConnection: close\r\n\r\n"),
              AllOf(StartsWith("HTTP/1.1 405"), HasSubstr("Allow: GET, HEAD, POST\r\n")));
  EXPECT_THAT(Exchange("GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + Get("/inner")),
              AllOf(StartsWith("HTTP/1.1 400"), Not(HasSubstr("/inner"))));
  EXPECT_THAT(Exchange(Get("metrics")), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(Exchange("\x16\x03\x01"), StartsWith("HTTP/1.1 400"));
}

TEST_F(HttpServerTest, SurvivesAHandlerThatThrows) {
  Start();
  EXPECT_THAT(Exchange(Get("/throw")), StartsWith("HTTP/1.1 500"));
  EXPECT_THAT(Exchange(Get("/")), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpServerTest, SendsALargeBodyWhole) {
  Start();
  EXPECT_TRUE(absl::EndsWith(Exchange(Get("/?large")), "\r\n\r\n" + *LargeBody()));
}

TEST_F(HttpServerTest, LimitsTheHeaderToTheByte) {
  Start();
  const auto of_size = [](size_t size) {
    return Get("/", "X: " + std::string(size - Get("/", "X: \r\n").size(), 'x') + "\r\n");
  };
  EXPECT_THAT(Exchange(of_size(limits_.header_bytes)), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Exchange(of_size(limits_.header_bytes + 1)), StartsWith("HTTP/1.1 431"));
}

TEST_F(HttpServerTest, LimitsAHeaderThatComesLineByLine) {
  limits_.header_bytes = 200;
  Start();
  Client client(port_);
  client.Send("GET / HTTP/1.1\r\n");
  for (int i = 0; i < 30 && !client.Answered(5); ++i) client.Send("X: 0123456789\r\n");
  EXPECT_THAT(client.Read(), StartsWith("HTTP/1.1 431"));
}

TEST_F(HttpServerTest, DropsAClientThatTricklesItsRequest) {
  limits_.read_timeout = 200ms;
  Start();
  Client silent(port_);
  Client slow(port_);
  slow.Send("GET / HTTP/1.1\r\n\r\n");
  ASSERT_THAT(slow.Read("$"), StartsWith("HTTP/1.1 200"));
  EXPECT_TRUE(Eventually([&] { return !slow.Send("G"); }));
  EXPECT_EQ(silent.Read(), "");
}

TEST_F(HttpServerTest, ClosesAnIdleConnection) {
  limits_.idle_timeout = 50ms;
  Start();
  EXPECT_THAT(Exchange("GET / HTTP/1.1\r\n\r\n"), EndsWith("/|$"));
}

TEST_F(HttpServerTest, DropsAClientThatDoesNotReadAndFreesItsSlot) {
  limits_.write_timeout = 200ms;
  limits_.requests = 1;
  Start();
  Client stalled(port_);
  stalled.Send(Get("/?large"));
  ASSERT_TRUE(stalled.Answered());
  EXPECT_TRUE(Eventually([&] { return absl::StartsWith(Exchange(Get("/")), "HTTP/1.1 200"); }));
  EXPECT_LT(stalled.Read().size(), LargeBody()->size());
}

TEST_F(HttpServerTest, RefusesRequestsPastTheLimitButNotProbes) {
  limits_.requests = 1;
  Start();
  Client first(port_);
  first.Send(Get("/block"));
  ASSERT_TRUE(Eventually([&] { return blocked_ == 1; }));
  EXPECT_THAT(Exchange(Get("/")), AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("Retry-After: 1"),
                                        HasSubstr("in flight")));
  EXPECT_THAT(Exchange(Get("/healthz")), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpServerTest, BoundsTheBodiesThatSlowReadersHold) {
  limits_.body_bytes = LargeBody()->size() * 3 / 2;
  Start();
  const auto copy_is = [&](absl::string_view status) {
    return absl::StartsWith(Exchange(Get("/?copy")), status);
  };
  {
    Client stalled(port_);
    stalled.Send(Get("/?large"));
    ASSERT_TRUE(stalled.Answered());
    EXPECT_TRUE(copy_is("HTTP/1.1 503"));
    EXPECT_TRUE(absl::StartsWith(Exchange(Get("/?large")), "HTTP/1.1 200"));
  }
  EXPECT_TRUE(Eventually([&] { return copy_is("HTTP/1.1 200"); }));
}

TEST_F(HttpServerTest, TheLongestSilentConnectionMakesWayAtTheLimit) {
  limits_.connections = 2;
  Start();
  Client oldest(port_);
  Client newer(port_);
  EXPECT_THAT(Exchange(Get("/")), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(oldest.Read(), "");
  newer.Send(Get("/"));
  EXPECT_THAT(newer.Read(), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpServerTest, TheAddressWithTheMostConnectionsMakesWay) {
  limits_.connections = 3;
  Start();
  Client oldest(port_);
  Client greedy(port_, 2);
  Client also_greedy(port_, 2);
  Client newcomer(port_, 3);
  EXPECT_EQ(greedy.Read(), "");
  oldest.Send(Get("/"));
  EXPECT_THAT(oldest.Read(), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpServerTest, LargeHeadersShareABudgetThatIsGivenBack) {
  limits_.header_bytes = 1 << 20;
  Start();
  const auto with_fields = [&](int count, const std::string& field) {
    std::string fields;
    for (int i = 0; i < count; ++i) absl::StrAppend(&fields, field, "\r\n");
    return Exchange(Get("/", fields));
  };
  EXPECT_THAT(with_fields(70'000, "a:"), HasSubstr("too many large headers"));
  EXPECT_THAT(with_fields(1, "a: " + std::string(70'000, 'x')), StartsWith("HTTP/1.1 431"));
  for (int i = 0; i < 6; ++i) {
    EXPECT_THAT(with_fields(1000, "a: " + std::string(1000, 'x')), StartsWith("HTTP/1.1 200"));
  }
}

TEST_F(HttpServerTest, ABusyConnectionDoesNotMakeWay) {
  limits_.connections = 1;
  Start();
  Client busy(port_);
  busy.Send(Get("/?large"));
  ASSERT_TRUE(busy.Answered());
  EXPECT_EQ(Exchange(Get("/")), "");
  EXPECT_TRUE(absl::EndsWith(busy.Read(), *LargeBody()));
}

TEST_F(HttpServerTest, StopsWithClientsConnectedAndFreesThePort) {
  Start();
  Client idle(port_);
  Client stalled(port_);
  stalled.Send(Get("/?large"));
  ASSERT_TRUE(stalled.Answered());
  server_.reset();
  EXPECT_EQ(idle.Read(), "");
  Start();
  EXPECT_THAT(Exchange(Get("/")), StartsWith("HTTP/1.1 200"));
}

std::string StartError(const serve::HttpOptions& options) {
  return serve::StartHttpServer(options, {}, nullptr).status().ToString();
}

TEST(HttpStartTest, ErrorsNameTheFlagAndTheValue) {
  const SilentServer other;
  const std::string taken = absl::StrCat("127.0.0.1:", other.port());
  EXPECT_EQ(StartError({}), "OK");
  EXPECT_EQ(StartError({.http = taken}),
            "UNAVAILABLE: --http " + taken + ": cannot listen: Address already in use");
  EXPECT_THAT(StartError({.http = "localhost:http"}),
              StartsWith("INVALID_ARGUMENT: --http localhost:http: the port"));
  EXPECT_THAT(StartError({.secure = {.https = "10250"}}),
              StartsWith("INVALID_ARGUMENT: --https 10250: "));
  EXPECT_THAT(StartError({.secure = {.https = taken}}), HasSubstr("needs --node-name"));
  EXPECT_THAT(StartError({.secure = {.client_ca_file = "ca"}}),
              HasSubstr("--client-ca-file ca: has no effect"));
  EXPECT_THAT(StartError({.secure = {.https = taken, .tls_cert_file = "c", .node_name = "n"}}),
              HasSubstr("--tls-cert-file c: needs --tls-private-key-file"));
  EXPECT_THAT(
      StartError({.secure = {.https = taken, .client_ca_file = "/no/ca", .node_name = "n"}}),
      HasSubstr("--client-ca-file /no/ca: cannot read /no/ca: No such file"));
}

TEST(HttpStartTest, PlainHttpOffLoopbackMustBeAskedFor) {
  // The port is taken, so that the test gets as far as bind and yet exposes nothing.
  const SilentServer other;
  const std::string everywhere = absl::StrCat(":", other.port());
  EXPECT_THAT(StartError({.http = everywhere}),
              AllOf(StartsWith("INVALID_ARGUMENT"), HasSubstr("--http-allow-remote")));
  EXPECT_THAT(StartError({.http = everywhere, .http_allow_remote = true}), HasSubstr("in use"));
}

// It takes a request's query for its user, which a real API server could not do as quickly.
class TrustingAccess : public AccessControl {
 public:
  explicit TrustingAccess(const std::string& pem) : tls_(ServerContext(pem, pem).value()) {}

  Owned<SSL> NewSession() override { return Owned<SSL>(SSL_new(tls_.get())); }
  void Check(const SSL* /*session*/, const Caller& /*caller*/, const Headers& /*headers*/,
             Request& request, Callback done) override {
    request.user = request.query;
    done(std::nullopt);
  }

 private:
  const Owned<SSL_CTX> tls_;
};

class HttpUsersTest : public HttpServerTest {
 protected:
  void StartForUsers() {
    server_ = std::make_unique<Server>(limits_, std::set<std::string>(), [this](Request request) {
      request.query = request.path == "/copy" ? "copy" : "";
      return Answer(request);
    });
    ASSERT_TRUE(server_
                    ->Listen("test", *ParseListenAddress(absl::StrCat("127.0.0.1:", port_)),
                             std::make_unique<TrustingAccess>(pem_))
                    .ok());
    server_->Start();
  }

  Client& Ask(const std::string& target) {
    Client& client = clients_.emplace_back(port_);
    EXPECT_TRUE(client.Handshake(pem_));
    client.Send(Get(target));
    return client;
  }

  const std::string pem_ = *SelfSignedPem("node");
  std::deque<Client> clients_;
};

TEST_F(HttpUsersTest, OneUserLeavesRequestSlotsForOthers) {
  limits_.requests = 2;
  StartForUsers();
  Ask("/block?ann");
  ASSERT_TRUE(Eventually([&] { return blocked_ == 1; }));
  EXPECT_THAT(Ask("/?ann").Read(), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(Ask("/?bob").Read(), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpUsersTest, AUserWhoIsSentTheMostMakesWayWithoutHavingStalled) {
  limits_.body_bytes = 2 * LargeBody()->size();
  limits_.stall_timeout = 1h;
  StartForUsers();
  for (int i = 0; i < 2; ++i) {
    // The body is nearly all dots, so this reads only its start.
    EXPECT_THAT(Ask("/copy?ann").Read("."), StartsWith("HTTP/1.1 200"));
  }
  EXPECT_THAT(Ask("/?ann").Read(), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(Ask("/?bob").Read(), StartsWith("HTTP/1.1 200"));
}

// Its API server hangs.
class HttpsServerTest : public HttpServerTest {
 protected:
  ~HttpsServerTest() override {
    server_.reset();
    std::remove((stem_ + ".pem").c_str());
    std::remove((stem_ + ".yaml").c_str());
  }

  void StartSecure() {
    std::ofstream(stem_ + ".pem") << pem_;
    std::ofstream(stem_ + ".yaml")
        << "{current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],"
        << " users: [{name: a, user: {token: t}}],"
        << " clusters: [{name: a, cluster: {server: 'https://127.0.0.1:" << api_.port() << "'}}]}";
    Start({.secure = {.tls_cert_file = stem_ + ".pem",
                      .tls_private_key_file = stem_ + ".pem",
                      .kubeconfig = stem_ + ".yaml",
                      .node_name = "node"}});
  }

  Client& Ask(const std::string& request) {
    Client& client = clients_.emplace_back(port_);
    EXPECT_TRUE(client.Handshake(pem_));
    client.Send(request);
    return client;
  }

  const std::string stem_ = absl::StrCat(::testing::TempDir(), "https-", port_);
  const SilentServer api_;
  const std::string pem_ = *SelfSignedPem("node");
  std::deque<Client> clients_;
};

TEST_F(HttpsServerTest, SendsALargeBodyWholeAndGoesOn) {
  StartSecure();
  EXPECT_TRUE(absl::StrContains(Ask("GET /healthz?large HTTP/1.1\r\n\r\n" + Get("/readyz")).Read(),
                                "\r\n\r\n" + *LargeBody() + "HTTP/1.1 200"));
}

TEST_F(HttpsServerTest, AClientAcceptsOnlyTheRightAuthorityAndName) {
  StartSecure();
  EXPECT_TRUE(Client(port_).Handshake(pem_, "node"));
  EXPECT_FALSE(Client(port_).Handshake(pem_, "other-node"));
  EXPECT_FALSE(Client(port_).Handshake(pem_, "127.0.0.99"));
  EXPECT_FALSE(Client(port_).Handshake(*SelfSignedPem("node"), "node"));
}

TEST_F(HttpsServerTest, TellsAPlainClientToUseHttps) {
  StartSecure();
  EXPECT_THAT(Exchange(Get("/healthz")), AllOf(StartsWith("HTTP/1.1 400"), EndsWith("HTTPS\n")));
}

TEST_F(HttpsServerTest, DropsAClientThatNeverShakesHands) {
  limits_.handshake_timeout = 50ms;
  StartSecure();
  EXPECT_EQ(Client(port_).Read(), "");
}

TEST_F(HttpsServerTest, AReviewThatTimesOutRefuses) {
  limits_.review_timeout = 50ms;
  StartSecure();
  EXPECT_THAT(Ask(Get("/metrics", "Authorization: Bearer a\r\n")).Read(),
              AllOf(StartsWith("HTTP/1.1 503"), Not(HasSubstr("Retry-After"))));
}

TEST_F(HttpsServerTest, LimitsTheRequestsThatWaitForAReview) {
  limits_.review_waiters = 1;
  StartSecure();
  Ask(Get("/metrics", "Authorization: Bearer a\r\n"));
  ASSERT_TRUE(api_.Called());
  EXPECT_THAT(Ask(Get("/metrics", "Authorization: Bearer a\r\n")).Read(),
              AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("waiting for a TokenReview")));
}

TEST_F(HttpsServerTest, LimitsTheRateOfReviews) {
  limits_.review_burst = 1;
  limits_.reviews_per_second = 0.001;
  StartSecure();
  Ask(Get("/metrics", "Authorization: Bearer a\r\n"));
  ASSERT_TRUE(api_.Called());
  EXPECT_THAT(Ask(Get("/metrics", "Authorization: Bearer b\r\n")).Read(),
              AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("TokenReviews a second")));
}

}  // namespace
}  // namespace cristat::net
