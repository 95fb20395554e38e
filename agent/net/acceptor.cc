#include "agent/net/acceptor.h"

#include <boost/asio/ip/v6_only.hpp>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/net/io_thread.h"

namespace cristat::net {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr auto kAcceptRetryDelay = 100ms;
constexpr auto kAcceptRecoveryTime = 10s;

class Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(asio::io_context& io, std::string name, std::function<void(tcp::socket)> admit)
      : name_(std::move(name)), admit_(std::move(admit)), io_(io), acceptor_(io) {}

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
      self->admit_(std::move(peer));
    });
  }

 private:
  // With no free descriptor the client stays in the backlog, and accept fails again at once.
  void Pause(const error_code& error) {
    log_.Failed(name_, absl::StrCat("cannot accept: ", error.message()));
    RunAfter(io_, kAcceptRetryDelay, [self = shared_from_this()] { self->Accept(); });
  }

  const std::string name_;
  const std::function<void(tcp::socket)> admit_;
  asio::io_context& io_;
  tcp::acceptor acceptor_;
  FaultLog log_{kAcceptRecoveryTime};
};

}  // namespace

absl::Status AcceptConnections(asio::io_context& io, const std::string& name,
                               const ListenAddress& address,
                               std::function<void(tcp::socket)> admit) {
  const auto acceptor = std::make_shared<Acceptor>(io, name, std::move(admit));
  if (const error_code error = acceptor->Bind(address)) {
    return absl::UnavailableError(absl::StrCat(name, ": cannot listen: ", error.message()));
  }
  acceptor->Accept();
  return absl::OkStatus();
}

}  // namespace cristat::net
