#include "agent/net/server.h"

#include <exception>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/net/acceptor.h"
#include "agent/net/connection.h"
#include "agent/net/handler_pool.h"
#include "agent/net/io_thread.h"

namespace cristat::net {
namespace {

namespace asio = boost::asio;

// Also the most cores that encoding replies can take from the rest of the process.
constexpr size_t kHandlerThreads = 2;

}  // namespace

struct Server::State {
  const Limits limits;
  const std::set<std::string> probe_paths;
  const Handler handler;
  // The members below it hold connections, which must be destroyed before it is.
  asio::io_context io{1};
  std::vector<std::unique_ptr<AccessControl>> access_controls;
  HandlerPool handler_threads{kHandlerThreads};
  std::optional<IoThread> io_thread;
};

Server::Server(const Limits& limits, std::set<std::string> probe_paths, Handler handler)
    : state_(new State{limits, std::move(probe_paths), std::move(handler)}) {}

Server::~Server() = default;

asio::io_context& Server::io() { return state_->io; }

absl::Status Server::Listen(const std::string& name, const ListenAddress& address,
                            std::unique_ptr<AccessControl> access) {
  Listener listener{.name = name,
                    .limits = state_->limits,
                    .probe_paths = state_->probe_paths,
                    .io = &state_->io,
                    .handler_threads = &state_->handler_threads,
                    .handler = &state_->handler,
                    .access = state_->access_controls.emplace_back(std::move(access)).get()};
  return AcceptConnections(state_->io, name, address, ServeHttp(std::move(listener)));
}

void Server::Start() {
  state_->io_thread.emplace("http", state_->io, [&io = state_->io] {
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
