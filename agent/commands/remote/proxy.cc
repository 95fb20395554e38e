#include "agent/commands/remote/proxy.h"

#include <fcntl.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/base/log.h"
#include "agent/base/unix_socket.h"
#include "agent/commands/remote/kubectl.h"
#include "agent/commands/remote/proxy_guard.h"

namespace cristat::remote {
namespace {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using boost::system::error_code;

constexpr uint64_t kMaxBodyBytes = 1 << 30;

constexpr Duration kRelayPeriod = 50ms;

// Marks of lines in the output of `kubectl proxy`.
constexpr const char* kGreeting = "Starting to serve on ";
constexpr const char* kProxyError = "Error while proxying request: ";

// As for kubectl, a number alone is in seconds. Zero means that none was chosen.
absl::StatusOr<Duration> ParseRequestTimeout(const std::string& text) {
  uint32_t seconds = 0;
  if (text.empty() || absl::SimpleAtoi(text, &seconds)) return std::chrono::seconds(seconds);
  if (absl::Duration timeout;
      absl::ParseDuration(text, &timeout) && timeout >= absl::ZeroDuration())
    return absl::ToChronoNanoseconds(timeout);
  return absl::InvalidArgumentError(
      absl::StrCat("--request-timeout ", text, ": expected a length such as 500ms, 5s or 2m"));
}

absl::Status StatusFor(unsigned code, absl::string_view message) {
  using enum absl::StatusCode;
  return {code == 400   ? kInvalidArgument
          : code == 403 ? kPermissionDenied
          : code == 404 ? kNotFound
          : code == 413 ? kOutOfRange
                        : kUnavailable,
          message};
}

class Proxy final : public kube::Api {
 public:
  Proxy(KubectlFlags flags, Duration request_timeout)
      : flags_(std::move(flags)), request_timeout_(request_timeout) {}

  // The socket's file is kept open and removed at once, so that nobody else can connect to it.
  absl::Status Start() {
    auto guard = ProxyGuard::Start();
    if (!guard.ok()) return guard.status();
    guard_ = *std::move(guard);
    auto kubectl = Kubectl::Start(flags_,
                                  {"proxy", guard_->socket_argument(), "--append-server-path",
                                   "--reject-methods=POST,PUT,PATCH,DELETE"},
                                  {kGreeting, kProxyError});
    if (!kubectl.ok()) return kubectl.status();
    kubectl_ = *std::move(kubectl);
    // A wrapper that pipes the output through a filter may hold the greeting back.
    const std::string path = guard_->socket_path();
    absl::Status status =
        kubectl_->Await([&] { return kubectl_->Take(kGreeting) || ConnectTo(path); });
    if (!status.ok()) return status;
    if (ConnectTo(path)) socket_file_ = Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!socket_file_) {
      return absl::UnavailableError(absl::StrCat(
          "cannot reach kubectl proxy at ", path, ": ", std::strerror(errno),
          "; kubectl must run as this user and see this folder, which TMPDIR can move"));
    }
    guard_->RemoveFolder();
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Fetch(const std::string& path, const std::string& accept,
                                    Duration timeout) override {
    if (!has_had_reply_) timeout = kLoginTimeout;
    if (request_timeout_ > Duration()) timeout = request_timeout_;
    wire::request<wire::empty_body> request(wire::verb::get, path, 11);
    request.set(wire::field::host, "localhost");
    request.set(wire::field::accept, accept);
    wire::response_parser<wire::string_body> reply;
    const absl::Status status = Ask(request, timeout, reply);
    has_had_reply_ = true;
    if (status.ok()) return std::move(reply.get().body());
    return absl::Status(status.code(), flags_.Redact(std::string{status.message()}));
  }

 private:
  absl::Status Ask(const wire::request<wire::empty_body>& request, Duration timeout,
                   wire::response_parser<wire::string_body>& reply) {
    if (absl::Status status = kubectl_->Relay(); !status.ok()) return status;
    kubectl_->Take(kProxyError);  // Drops a late error of a request that was given up.
    if (absl::Status status = Exchange(request, timeout, reply); !status.ok()) return status;
    const unsigned code = reply.get().result_int();
    const absl::string_view body = reply.get().body();
    if (code == 200) return kubectl_->Relay();
    // kubectl tells the cause of its own failures only to its log.
    const bool is_from_kubectl = code == 500 && body.empty();
    if (absl::Status status = kubectl_->Relay(is_from_kubectl ? kRelayPeriod : Duration());
        !status.ok())
      return status;
    if (const auto cause = kubectl_->Take(kProxyError); cause && is_from_kubectl)
      return absl::UnavailableError("kubectl: " + *cause);
    if (code == 401)
      return absl::UnavailableError("the API server refused the credentials (Unauthorized)");
    rapidjson::Document document;
    kube::Parse(body, document);
    const std::string message = kube::Text(kube::Member(document, "message"));
    // The body is cut short only after a secret in it is gone.
    return StatusFor(
        code,
        !message.empty()
            ? message
            : absl::StrCat(
                  code == 500 ? "kubectl proxy" : "the API server", " answered ", code, ": ",
                  absl::StripAsciiWhitespace(flags_.Redact(std::string{body}).substr(0, 200))));
  }

  absl::Status Exchange(const wire::request<wire::empty_body>& request, Duration timeout,
                        wire::response_parser<wire::string_body>& reply) {
    asio::local::stream_protocol::socket socket(io_);
    error_code error;
    socket.connect(absl::StrCat("/proc/self/fd/", socket_file_.get()), error);
    if (!error) wire::write(socket, request, error);
    bool is_done = static_cast<bool>(error);
    boost::beast::flat_buffer input;
    input.reserve(64 << 10);  // Beast reads only as much at a time as there is room for.
    reply.body_limit(kMaxBodyBytes);
    if (!is_done) {
      wire::async_read(socket, input, reply, [&](const error_code& ending, size_t /*bytes*/) {
        error = ending;
        is_done = true;
      });
    }
    const std::string said_before = kubectl_->last_line();
    absl::Status status = Await(is_done, timeout);
    if (status.ok() && error) return DescribeBrokenConnection(error);
    socket.close(error);
    while (!is_done) io_.run_one();  // The read must end before its buffers do.
    // The live view hides kubectl's output, where a credential plugin may ask to log in again.
    if (!absl::IsDeadlineExceeded(status) || kubectl_->last_line() == said_before) return status;
    return {status.code(),
            absl::StrCat(status.message(), "; kubectl said: ", kubectl_->last_line())};
  }

  absl::Status Await(const bool& is_done, Duration timeout) {
    const MonoTime started = MonoNow();
    for (io_.restart(); !is_done; io_.run_one_for(kRelayPeriod)) {
      if (absl::Status status = kubectl_->Relay(); !status.ok()) return status;
      const Duration waited = MonoNow() - started;
      if (waited >= timeout) {
        return absl::DeadlineExceededError(absl::StrCat(
            "the API server did not answer in ", absl::FormatDuration(absl::FromChrono(timeout))));
      }
      if (waited > kWaitNoticeDelay && !std::exchange(has_told_of_wait_, true)) {
        Log(has_had_reply_ ? "waiting for the cluster to answer"
                           : "waiting for kubectl to log in, and for the cluster to answer");
      }
    }
    return absl::OkStatus();
  }

  // A process closes its sockets a moment before its exit shows.
  absl::Status DescribeBrokenConnection(const error_code& error) {
    for (const MonoTime deadline = MonoNow() + 1s; MonoNow() < deadline;) {
      if (absl::Status status = kubectl_->Relay(kRelayPeriod); !status.ok()) return status;
    }
    // A wrapper may outlive its proxy.
    return {error == asio::error::connection_refused ? absl::StatusCode::kAborted
                                                     : absl::StatusCode::kUnavailable,
            "kubectl proxy: " + error.message()};
  }

  const KubectlFlags flags_;
  const Duration request_timeout_;
  std::unique_ptr<Kubectl> kubectl_;
  std::unique_ptr<ProxyGuard> guard_;  // Destroyed first, to give a wrapper time to clean up.
  Descriptor socket_file_;
  asio::io_context io_{1};
  bool has_had_reply_ = false;
  bool has_told_of_wait_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<kube::Api>> StartProxy(const KubectlFlags& flags) {
  const absl::StatusOr<Duration> request_timeout = ParseRequestTimeout(flags.request_timeout);
  if (!request_timeout.ok()) return request_timeout.status();
  auto proxy = std::make_unique<Proxy>(flags, *request_timeout);
  if (absl::Status status = proxy->Start(); !status.ok()) return status;
  return proxy;
}

}  // namespace cristat::remote
