#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "agent/net/openssl.h"

namespace cristat::net {

// The server's end of a connection that speaks HTTP/2 over TLS, and seldom writes. Unlike Asio's
// TLS stream it holds no buffers while it waits, which saves 100 KiB for each of thousands. No call
// blocks, and after one has failed the connection is of no more use.
class TlsSocket {
 public:
  TlsSocket(boost::asio::ip::tcp::socket socket, SSL_CTX* context);
  TlsSocket(const TlsSocket&) = delete;

  // Calls `handler` with an error code once there may be something to read, or after Close.
  template <typename Handler>
  void AwaitInput(Handler handler) {
    if (has_read_ahead_) {
      boost::asio::post(socket_.get_executor(), [handler] { handler({}); });
    } else {
      socket_.async_wait(boost::asio::ip::tcp::socket::wait_read, std::move(handler));
    }
  }

  // Goes on with the handshake, and appends the next record if all of it has arrived.
  bool Read(std::string& text);

  // Fails if the kernel has no room, since such a peer has long stopped reading.
  bool Write(absl::string_view text);

  void Close();
  bool is_open() const { return socket_.is_open(); }
  const boost::asio::ip::address& peer() const { return peer_; }

 private:
  boost::asio::ip::tcp::socket socket_;
  boost::asio::ip::address peer_;
  bool may_read_ = false;
  Owned<SSL> session_;
  bool has_read_ahead_ = false;  // OpenSSL holds input that the socket no longer shows.
};

}  // namespace cristat::net
