#include "agent/net/server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/thread.h"
#include "agent/net/connection.h"

namespace cristat::net {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// This is also the most cores that encoding replies can take from the rest of the process.
constexpr size_t kHandlerThreads = 2;
constexpr auto kAcceptPause = std::chrono::milliseconds(100);
constexpr auto kFaultMemory = std::chrono::seconds(10);

class Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  explicit Acceptor(const Site& site)
      : name_(site.name), pool_(MakeConnectionPool(site)), acceptor_(*site.io), pause_(*site.io) {}

  error_code Bind(const ListenAddress& address) {
    error_code error;
    tcp::endpoint endpoint(asio::ip::make_address(address.ip.empty() ? "::" : address.ip),
                           address.port);
    acceptor_.open(endpoint.protocol(), error);
    if (error && address.ip.empty()) {  // The kernel lacks IPv6.
      endpoint.address(asio::ip::address_v4::any());
      acceptor_.open(endpoint.protocol(), error);
    }
    if (!error && endpoint.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(false), error);
    if (!error) acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error) acceptor_.bind(endpoint, error);
    if (!error) acceptor_.listen(tcp::acceptor::max_listen_connections, error);
    return error;
  }

  void Accept() {
    acceptor_.async_accept([self = shared_from_this()](const error_code& error, tcp::socket peer) {
      if (error) return self->Pause(error);
      self->Accept();
      self->log_.Succeeded(self->name_);
      Admit(self->pool_, std::move(peer));
    });
  }

 private:
  // With no free descriptor the client stays in the backlog, and accept fails again at once.
  void Pause(const error_code& error) {
    log_.Failed(name_, absl::StrCat("cannot accept: ", error.message()));
    pause_.expires_after(kAcceptPause);
    pause_.async_wait([self = shared_from_this()](const error_code&) { self->Accept(); });
  }

  const std::string name_;
  const std::shared_ptr<ConnectionPool> pool_;
  tcp::acceptor acceptor_;
  asio::steady_timer pause_;
  FaultLog log_{kFaultMemory};
};

}  // namespace

struct Server::State {
  State(const Limits& given_limits, std::set<std::string> probes, Handler given_handler)
      : limits(given_limits), probe_paths(std::move(probes)), handler(std::move(given_handler)) {}

  const Limits limits;
  const std::set<std::string> probe_paths;
  const Handler handler;
  // The members below it hold connections, which must be destroyed before it is.
  asio::io_context io{1};
  asio::thread_pool handler_threads{kHandlerThreads};
  std::vector<std::unique_ptr<AccessControl>> access_controls;
  std::thread io_thread;
};

Server::Server(const Limits& limits, std::set<std::string> probe_paths, Handler handler)
    : state_(std::make_unique<State>(limits, std::move(probe_paths), std::move(handler))) {}

Server::~Server() {
  state_->io.stop();
  if (state_->io_thread.joinable()) state_->io_thread.join();
  state_->handler_threads.stop();
  state_->handler_threads.join();
}

asio::io_context& Server::io() { return state_->io; }

absl::Status Server::Listen(const std::string& name, const ListenAddress& address,
                            std::unique_ptr<AccessControl> access) {
  const auto acceptor = std::make_shared<Acceptor>(
      Site{.name = name,
           .limits = state_->limits,
           .probe_paths = state_->probe_paths,
           .io = &state_->io,
           .handler_threads = &state_->handler_threads,
           .handler = &state_->handler,
           .access = state_->access_controls.emplace_back(std::move(access)).get()});
  if (const error_code error = acceptor->Bind(address)) {
    return absl::UnavailableError(absl::StrCat(name, ": cannot listen: ", error.message()));
  }
  acceptor->Accept();
  return absl::OkStatus();
}

void Server::Start() {
  state_->io_thread = StartThread("http", [&io = state_->io] {
    // An exception, such as a failed allocation, costs one connection and not the whole process.
    while (!io.stopped()) {
      try {
        io.run();
      } catch (const std::exception& error) {
        Log(absl::StrCat("dropped an HTTP connection: ", error.what()));
      }
    }
  });
}

}  // namespace cristat::net
