#include "agent/net/https_client.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/net/tls.h"

namespace cristat::net {
namespace {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t kMostReplyBytes = 256 << 10;

class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(asio::io_context& io, Owned<SSL> session, std::string peer, std::string request,
       ReplyCallback done)
      : resolver_(io),
        stream_(io, session.release()),
        timer_(io),
        peer_(std::move(peer)),
        request_(std::move(request)),
        done_(std::move(done)) {
    reply_.body_limit(kMostReplyBytes);
  }

  void Start(const HttpsUrl& server, Clock::duration timeout) {
    timer_.expires_after(timeout);
    timer_.async_wait([self = shared_from_this(), timeout](const error_code&) {
      self->Finish(absl::UnavailableError(absl::StrCat(
          self->peer_, " did not answer in ", absl::FormatDuration(absl::FromChrono(timeout)))));
    });
    // An address needs no resolver, which would cost a thread.
    if (IsIpAddress(server.host)) {
      return Connect({tcp::endpoint(asio::ip::make_address(server.host), server.port)});
    }
    resolver_.async_resolve(server.host, absl::StrCat(server.port), tcp::resolver::numeric_service,
                            [self = shared_from_this()](const error_code& error,
                                                        const tcp::resolver::results_type& found) {
                              if (self->GoesOn("resolve the name of", error))
                                self->Connect({found.begin(), found.end()});
                            });
  }

 private:
  // A completion handler for the attempt to do `action`, which goes on with `step`.
  auto Then(const char* action, void (Call::*step)()) {
    return [self = shared_from_this(), action, step](const error_code& error, const auto&...) {
      if (self->GoesOn(action, error)) (*self.*step)();
    };
  }

  bool GoesOn(const char* action, const error_code& error) {
    if (error) {
      const auto verified = SSL_get_verify_result(stream_.native_handle());
      Finish(absl::UnavailableError(absl::StrCat(
          "cannot ", action, " ", peer_, ": ",
          verified == X509_V_OK
              ? error.message()
              : absl::StrCat("bad certificate: ", X509_verify_cert_error_string(verified)))));
    }
    return done_ != nullptr;
  }

  void Connect(const std::vector<tcp::endpoint>& endpoints) {
    asio::async_connect(stream_.next_layer(), endpoints, Then("connect to", &Call::Handshake));
  }

  void Handshake() {
    error_code ignored;
    stream_.next_layer().set_option(tcp::no_delay(true), ignored);
    stream_.async_handshake(asio::ssl::stream_base::client, Then("start TLS with", &Call::Write));
  }

  void Write() {
    asio::async_write(stream_, asio::buffer(request_), Then("write to", &Call::Read));
  }

  void Read() { wire::async_read(stream_, input_, reply_, Then("read from", &Call::Deliver)); }

  void Deliver() { Finish(HttpsReply{reply_.get().result_int(), std::move(reply_.get().body())}); }

  void Finish(const absl::StatusOr<HttpsReply>& reply) {
    if (!done_) return;
    error_code ignored;
    stream_.next_layer().close(ignored);
    resolver_.cancel();
    timer_.cancel();
    std::exchange(done_, nullptr)(reply);
  }

  tcp::resolver resolver_;
  asio::ssl::stream<tcp::socket> stream_;
  asio::steady_timer timer_;
  const std::string peer_;
  const std::string request_;
  boost::beast::flat_buffer input_{kMostReplyBytes};
  wire::response_parser<wire::string_body> reply_;
  ReplyCallback done_;  // It is empty once it has been called.
};

}  // namespace

void Post(asio::io_context& io, SSL_CTX* tls, const HttpsPost& post, ReplyCallback done) {
  Owned<SSL> session = ClientSession(tls, post.tls_server_name);
  if (!session) {
    return asio::post(io, [done = std::move(done), peer = post.peer] {
      done(absl::InternalError(absl::StrCat("cannot set up TLS for ", peer, "'s name")));
    });
  }
  wire::request<wire::empty_body> request(wire::verb::post, post.server.prefix + post.path, 11);
  request.set(wire::field::host, post.server.authority);
  for (const auto& [name, value] : post.headers) request.set(name, value);
  request.keep_alive(false);
  request.content_length(post.body.size());
  std::ostringstream header;
  header << request.base();
  std::make_shared<Call>(io, std::move(session), post.peer, header.str() + post.body,
                         std::move(done))
      ->Start(post.server, post.timeout);
}

}  // namespace cristat::net
