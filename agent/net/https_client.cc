#include "agent/net/https_client.h"

#include <netinet/tcp.h>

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
using Stream = asio::ssl::stream<tcp::socket>;

constexpr size_t kMaxResponseHeaderBytes = 256 << 10;

// Servers and firewalls forget a connection that has been idle for much longer.
constexpr Duration kMaxIdleTime = 30s;

std::string Serialize(const HttpsRequest& request) {
  const wire::verb with_body = request.is_patch ? wire::verb::patch : wire::verb::post;
  wire::request<wire::empty_body> message(request.body ? with_body : wire::verb::get,
                                          request.server.prefix + request.path, 11);
  message.set(wire::field::host, request.server.authority);
  for (const auto& [name, value] : request.headers) message.set(name, value);
  if (request.body) message.content_length(request.body->size());
  std::ostringstream header;
  header << message.base();
  return header.str() + request.body.value_or("");
}

// A reply may be silent for minutes, so only the kernel's probes show that the server is gone.
void EnableKeepAlive(tcp::socket& socket) {
  for (const auto& [option, value] :
       {std::pair(TCP_KEEPIDLE, 30), {TCP_KEEPINTVL, 5}, {TCP_KEEPCNT, 3}}) {
    setsockopt(socket.native_handle(), IPPROTO_TCP, option, &value, sizeof value);
  }
  error_code ignored;
  socket.set_option(tcp::socket::keep_alive(true), ignored);
}

}  // namespace

struct HttpsClient::Pool {
  struct Idle {
    std::unique_ptr<Stream> stream;
    MonoTime since;
  };

  // A connection with other certificates than the newest is not used again.
  std::unique_ptr<Stream> Take(const SSL_CTX* tls) {
    std::erase_if(idle, [&](const Idle& entry) {
      return MonoNow() - entry.since > kMaxIdleTime ||
             SSL_get_SSL_CTX(entry.stream->native_handle()) != tls;
    });
    if (idle.empty()) return nullptr;
    std::unique_ptr<Stream> stream = std::move(idle.back().stream);
    idle.pop_back();
    return stream;
  }

  asio::io_context& io;
  const size_t max_idle;
  std::vector<Idle> idle;
};

class HttpsClient::Call : public std::enable_shared_from_this<Call> {
 public:
  Call(std::shared_ptr<Pool> pool, HttpsRequest request, ReplyCallback done)
      : pool_(std::move(pool)),
        request_(std::move(request)),
        text_(Serialize(request_)),
        resolver_(pool_->io),
        timer_(pool_->io),
        done_(std::move(done)) {}

  void Start(SSL_CTX* tls) {
    timer_.expires_after(request_.timeout);
    timer_.async_wait([self = shared_from_this()](const error_code&) {
      self->Finish(absl::DeadlineExceededError(
          absl::StrCat(self->request_.peer, " did not answer in ",
                       absl::FormatDuration(absl::FromChrono(self->request_.timeout)))));
    });
    stream_ = pool_->Take(tls);
    is_reused_ = stream_ != nullptr;
    is_reused_ ? Write() : Open(tls);
  }

 private:
  // A completion handler for the attempt to do `action`, which goes on with `step`.
  auto Then(const char* action, void (Call::*step)()) {
    return [self = shared_from_this(), action, step](const error_code& error, const auto&...) {
      if (self->ShouldContinue(action, error)) (*self.*step)();
    };
  }

  bool ShouldContinue(const char* action, const error_code& error) {
    if (!done_ || !error) return done_ != nullptr;
    SSL* session = stream_->native_handle();
    // The server may have closed the connection while it was idle.
    if (std::exchange(is_reused_, false)) {
      Open(SSL_get_SSL_CTX(session));
      return false;
    }
    const auto verified = SSL_get_verify_result(session);
    Finish(absl::UnavailableError(absl::StrCat(
        "cannot ", action, " ", request_.peer, ": ",
        verified == X509_V_OK || SSL_get_verify_mode(session) == SSL_VERIFY_NONE
            ? error.message()
            : absl::StrCat("bad certificate: ", X509_verify_cert_error_string(verified)))));
    return false;
  }

  void Open(SSL_CTX* tls) {
    Owned<SSL> session = ClientSession(tls, request_.tls_server_name);
    if (!session) {
      return asio::post(pool_->io, [self = shared_from_this()] {
        self->Finish(
            absl::InternalError("cannot set up TLS for the name of " + self->request_.peer));
      });
    }
    stream_ = std::make_unique<Stream>(pool_->io, session.release());
    const HttpsUrl& server = request_.server;
    // An address needs no resolver, which would cost a thread.
    if (IsIpAddress(server.host)) {
      return Connect({tcp::endpoint(asio::ip::make_address(server.host), server.port)});
    }
    resolver_.async_resolve(server.host, absl::StrCat(server.port), tcp::resolver::numeric_service,
                            [self = shared_from_this()](const error_code& error,
                                                        const tcp::resolver::results_type& found) {
                              if (self->ShouldContinue("resolve the name of", error)) {
                                self->Connect({found.begin(), found.end()});
                              }
                            });
  }

  void Connect(const std::vector<tcp::endpoint>& endpoints) {
    asio::async_connect(stream_->next_layer(), endpoints, Then("connect to", &Call::Handshake));
  }

  void Handshake() {
    error_code ignored;
    stream_->next_layer().set_option(tcp::no_delay(true), ignored);
    stream_->async_handshake(asio::ssl::stream_base::client, Then("start TLS with", &Call::Write));
  }

  void Write() {
    if (request_.on_data) EnableKeepAlive(stream_->next_layer());
    input_.clear();
    input_.reserve(16 << 10);  // Beast reads only as much at a time as there is room for.
    reply_.emplace();
    reply_->body_limit(request_.on_data ? UINT64_MAX : request_.max_reply_bytes);
    asio::async_write(*stream_, asio::buffer(text_), Then("write to", &Call::Read));
  }

  void Read() { wire::async_read_some(*stream_, input_, *reply_, Then("read from", &Call::Take)); }

  void Take() {
    is_reused_ = false;
    auto& message = reply_->get();
    if (request_.on_data && reply_->is_header_done() && message.result() == wire::status::ok) {
      if (const absl::Status status = request_.on_data(message.body()); !status.ok()) {
        return Finish(status);
      }
    }
    if (message.body().size() > request_.max_reply_bytes) {
      return Finish(absl::UnavailableError(
          absl::StrCat(request_.peer, " sent over ", request_.max_reply_bytes, " bytes at once")));
    }
    if (!reply_->is_done()) return Read();
    if (reply_->keep_alive() && input_.size() == 0 && pool_->idle.size() < pool_->max_idle) {
      pool_->idle.push_back({std::move(stream_), MonoNow()});
    }
    HttpsReply reply{message.result_int(), std::move(message.body())};
    absl::Time date;
    if (absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", std::string(message["Date"]), &date,
                        nullptr)) {
      reply.date = FromUnixSeconds(absl::ToUnixSeconds(date));
    }
    Finish(std::move(reply));
  }

  void Finish(const absl::StatusOr<HttpsReply>& reply) {
    if (!done_) return;
    error_code ignored;
    if (stream_) stream_->next_layer().close(ignored);
    resolver_.cancel();
    timer_.cancel();
    std::exchange(done_, nullptr)(reply);
  }

  const std::shared_ptr<Pool> pool_;
  const HttpsRequest request_;
  const std::string text_;
  tcp::resolver resolver_;
  asio::steady_timer timer_;
  std::unique_ptr<Stream> stream_;
  bool is_reused_ = false;  // From the pool, and no byte of the reply has come yet.
  boost::beast::flat_buffer input_{kMaxResponseHeaderBytes};
  std::optional<wire::response_parser<wire::string_body>> reply_;
  ReplyCallback done_;  // Empty once it has been called.
};

HttpsClient::HttpsClient(asio::io_context& io, size_t max_idle) : pool_(new Pool{io, max_idle}) {}

void HttpsClient::Send(SSL_CTX* tls, HttpsRequest request, ReplyCallback done) {
  std::make_shared<Call>(pool_, std::move(request), std::move(done))->Start(tls);
}

}  // namespace cristat::net
