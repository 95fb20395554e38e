#include "agent/http/server.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>
#include <exception>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/http/address.h"
#include "agent/http/errors.h"
#include "agent/http/gate.h"
#include "agent/http/limits.h"
#include "agent/http/listener.h"

namespace cristat::http {
namespace {

// Also the most cores that rendering can take from forwarded calls.
constexpr size_t kHandlerThreads = 2;

class RunningServer : public Server {
 public:
  RunningServer(const Limits& limits, Handler handler)
      : limits_(limits), handler_(std::move(handler)) {}

  ~RunningServer() override {
    io_.stop();
    if (io_thread_.joinable()) io_thread_.join();
    handler_threads_.stop();
    handler_threads_.join();
  }

  absl::Status ListenPlain(const Options& options) {
    const std::string name = absl::StrCat("--http ", options.http);
    const absl::StatusOr<ListenAddress> address = ParseListenAddress(options.http);
    if (!address.ok()) return About(name, address.status());
    if (!address->loopback && !options.http_allow_remote) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, ": not a loopback address, and plain HTTP checks no credential; ",
                       "use --https, or add --http-allow-remote"));
    }
    return Open(name, *address, nullptr);
  }

  absl::Status ListenSecure(const Options& options) {
    const std::string name = absl::StrCat("--https ", options.https);
    const absl::StatusOr<ListenAddress> address = ParseListenAddress(options.https);
    if (!address.ok()) return About(name, address.status());
    absl::StatusOr<std::unique_ptr<Gate>> gate = Gate::Create(io_, options, limits_);
    if (!gate.ok()) return gate.status();
    gate_ = *std::move(gate);
    return Open(name, *address, gate_.get());
  }

  void Run() {
    io_thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "http");
      Serve();
    });
  }

 private:
  // An exception, such as a failed allocation, costs one connection and not the node's CRI socket.
  void Serve() {
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& error) {
        Log(absl::StrCat("dropped an HTTP connection: ", error.what()));
      }
    }
  }

  absl::Status Open(const std::string& name, const ListenAddress& address, Gate* gate) {
    const absl::Status status = Listen(address, {.name = name,
                                                 .limits = limits_,
                                                 .io = &io_,
                                                 .handler_threads = &handler_threads_,
                                                 .handler = &handler_,
                                                 .gate = gate});
    return status.ok() ? status : About(name, status);
  }

  const Limits limits_;
  const Handler handler_;
  // The members below it hold connections, which must be destroyed before it is.
  boost::asio::io_context io_{1};
  boost::asio::thread_pool handler_threads_{kHandlerThreads};
  std::unique_ptr<Gate> gate_;
  std::thread io_thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> StartServer(const Options& options, const Limits& limits,
                                                    Handler handler) {
  for (const auto& [flag, file] :
       {std::pair("--tls-cert-file ", options.tls_cert_file),
        std::pair("--tls-private-key-file ", options.tls_private_key_file),
        std::pair("--client-ca-file ", options.client_ca_file)}) {
    if (options.https.empty() && !file.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(flag, file, ": has no effect without --https"));
    }
  }
  if (options.http.empty() && options.https.empty()) return std::make_unique<Server>();
  try {
    auto server = std::make_unique<RunningServer>(limits, std::move(handler));
    absl::Status status;
    if (!options.http.empty()) status = server->ListenPlain(options);
    if (!options.https.empty() && status.ok()) status = server->ListenSecure(options);
    if (!status.ok()) return status;
    server->Run();
    return server;
  } catch (const std::exception& error) {  // no thread or descriptor to be had
    return absl::UnavailableError(absl::StrCat("cannot start the HTTP server: ", error.what()));
  }
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options, Handler handler) {
  Limits limits;
  if (options.memory_limit)
    limits.body_bytes = std::min(limits.body_bytes, *options.memory_limit / 8);
  return StartServer(options, limits, std::move(handler));
}

bool AwaitsKubeletCertificate(const std::string& path) {
  return path.ends_with("/kubelet-server-current.pem") && access(path.c_str(), F_OK) != 0 &&
         errno == ENOENT;
}

}  // namespace cristat::http
