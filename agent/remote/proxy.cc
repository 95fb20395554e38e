#include "agent/remote/proxy.h"

#include <fcntl.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <cstdlib>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace cristat::remote {
namespace {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using boost::system::error_code;

constexpr uint64_t kLargestBody = 1 << 30;

// A credential plugin may wait for somebody to log in with a browser.
constexpr Duration kTimeToLogIn = std::chrono::minutes(5);

absl::Status StatusFor(unsigned code, absl::string_view message) {
  using enum absl::StatusCode;
  return {code == 400   ? kInvalidArgument
          : code == 403 ? kPermissionDenied
          : code == 404 ? kNotFound
          : code == 413 ? kOutOfRange
                        : kUnavailable,
          message};
}

class Proxy final : public Api {
 public:
  Proxy(std::unique_ptr<Kubectl> kubectl, Descriptor socket_file)
      : kubectl_(std::move(kubectl)),
        socket_file_(std::move(socket_file)),
        errors_(io_, dup(kubectl_->errors())) {
    AwaitErrors();
  }

  absl::Status Get(const std::string& path, Duration timeout,
                   rapidjson::Document& document) override {
    cause_.clear();
    wire::response_parser<wire::string_body> reply;
    absl::Status status = Exchange(path, has_had_reply_ ? timeout : kTimeToLogIn, reply);
    has_had_reply_ = true;
    if (!status.ok()) return status;
    const unsigned code = reply.get().result_int();
    const absl::string_view body = reply.get().body();
    kube::Parse(body, document);
    if (code == 200 && document.IsObject()) return absl::OkStatus();
    // kubectl tells the cause of its own failures only to its log.
    if (code == 500 && body.empty()) io_.run_for(std::chrono::milliseconds(50));
    if (!cause_.empty()) return absl::UnavailableError("kubectl: " + cause_);
    const std::string message = kube::Text(kube::Member(document, "message"));
    return StatusFor(code, !message.empty()
                               ? message
                               : absl::StrCat("the API server answered ", code, ": ",
                                              absl::StripAsciiWhitespace(body.substr(0, 200))));
  }

 private:
  absl::Status Exchange(const std::string& path, Duration timeout,
                        wire::response_parser<wire::string_body>& reply) {
    asio::local::stream_protocol::socket socket(io_);
    wire::request<wire::empty_body> request(wire::verb::get, path, 11);
    request.set(wire::field::host, "localhost");
    error_code error;
    socket.connect(absl::StrCat("/proc/self/fd/", socket_file_.get()), error);
    if (!error) wire::write(socket, request, error);
    bool is_done = static_cast<bool>(error);
    boost::beast::flat_buffer input;
    input.reserve(64 << 10);  // Beast reads only as much at a time as there is room for.
    reply.body_limit(kLargestBody);
    if (!is_done) {
      wire::async_read(socket, input, reply, [&](const error_code& ending, size_t /*bytes*/) {
        error = ending;
        is_done = true;
      });
    }
    const MonoTime deadline = MonoNow() + timeout;
    for (io_.restart(); !is_done && MonoNow() < deadline;) io_.run_one_until(deadline);
    if (is_done) {
      return error ? absl::UnavailableError("kubectl proxy: " + error.message()) : absl::OkStatus();
    }
    socket.close(error);
    while (!is_done) io_.run_one();  // The read must end before its buffers do.
    return absl::DeadlineExceededError(absl::StrCat(
        "the API server did not answer in ", absl::FormatDuration(absl::FromChrono(timeout))));
  }

  // What a plugin says while the user logs in is passed on. Later it would spoil the live view.
  void AwaitErrors() {
    errors_.async_read_some(asio::buffer(said_), [this](const error_code& error, size_t size) {
      if (error) return;
      constexpr absl::string_view kMark = "Error while proxying request: ";
      const absl::string_view said(said_.data(), size);
      const size_t mark = said.find(kMark);
      if (mark != absl::string_view::npos) {
        cause_ = std::string{absl::StripAsciiWhitespace(said.substr(mark + kMark.size()))};
      }
      const size_t passed = mark == absl::string_view::npos ? size : said.rfind('\n', mark) + 1;
      if (!has_had_reply_) std::cerr << said.substr(0, passed) << std::flush;
      AwaitErrors();
    });
  }

  const std::unique_ptr<Kubectl> kubectl_;
  const Descriptor socket_file_;
  asio::io_context io_{1};
  asio::posix::stream_descriptor errors_;
  std::array<char, 4096> said_{};
  std::string cause_;
  bool has_had_reply_ = false;
};

}  // namespace

// The socket's file is kept open and removed at once. So nobody else can connect to it, and nothing
// is left behind however this process ends.
absl::StatusOr<std::unique_ptr<Api>> StartProxy(const KubectlFlags& flags) {
  const absl::string_view temporary = absl::NullSafeStringView(std::getenv("TMPDIR"));
  std::string folder = absl::StrCat(temporary.empty() ? "/tmp" : temporary, "/cristat-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) return absl::ErrnoToStatus(errno, folder);
  const std::string path = folder + "/proxy";
  const absl::Cleanup remove = [&] {
    unlink(path.c_str());
    rmdir(folder.c_str());
  };
  auto kubectl = Kubectl::Start(flags, {"proxy", "--unix-socket=" + path, "--append-server-path",
                                        "--reject-methods=POST,PUT,PATCH,DELETE"});
  if (!kubectl.ok()) return kubectl.status();
  if (const auto greeting = (*kubectl)->ReadLine(); !greeting.ok()) return greeting.status();
  Descriptor socket_file(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!socket_file) return absl::ErrnoToStatus(errno, "kubectl proxy has made no socket " + path);
  return std::make_unique<Proxy>(*std::move(kubectl), std::move(socket_file));
}

}  // namespace cristat::remote
