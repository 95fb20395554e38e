#include "agent/http/server.h"

#include <pthread.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>
#include <exception>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/http/address.h"
#include "agent/http/errors.h"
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
    return Open(name, *address);
  }

  void Run() {
    io_thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "http");
      io_.run();
    });
  }

 private:
  absl::Status Open(const std::string& name, const ListenAddress& address) {
    const absl::Status status = Listen(address, {.name = name,
                                                 .limits = limits_,
                                                 .io = &io_,
                                                 .handler_threads = &handler_threads_,
                                                 .handler = &handler_});
    return status.ok() ? status : About(name, status);
  }

  const Limits limits_;
  const Handler handler_;
  // The members below it hold connections, which must be destroyed before it is.
  boost::asio::io_context io_{1};
  boost::asio::thread_pool handler_threads_{kHandlerThreads};
  std::thread io_thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> StartServer(const Options& options, const Limits& limits,
                                                    Handler handler) {
  if (!options.https.empty()) return absl::UnimplementedError("--https is not supported");
  if (options.http.empty()) return std::make_unique<Server>();
  try {
    auto server = std::make_unique<RunningServer>(limits, std::move(handler));
    if (absl::Status status = server->ListenPlain(options); !status.ok()) return status;
    server->Run();
    return server;
  } catch (const std::exception& error) {  // no thread or descriptor to be had
    return absl::UnavailableError(absl::StrCat("cannot start the HTTP server: ", error.what()));
  }
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options, Handler handler) {
  return StartServer(options, Limits(), std::move(handler));
}

}  // namespace cristat::http
