#include "agent/http/api_client.h"

#include <algorithm>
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

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/http/tls.h"

namespace cristat::http {
namespace {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t kMostReplyBytes = 256 << 10;
constexpr size_t kMostTokenBytes = 32 << 10;  // Beast throws on a header field of 64 KiB.

absl::StatusOr<std::string> ParseToken(const std::vector<std::string>& texts) {
  const absl::string_view token = absl::StripAsciiWhitespace(texts[0]);
  if (token.empty() != texts[0].empty() ||
      !std::all_of(token.begin(), token.end(), absl::ascii_isgraph) ||
      token.size() > kMostTokenBytes) {
    return absl::InvalidArgumentError("expected one word of printable ASCII, of at most 32 KiB");
  }
  return std::string{token};
}

class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(asio::io_context& io, Owned<SSL> session, std::string request, ApiClient::Callback done)
      : resolver_(io),
        stream_(io, session.release()),
        timer_(io),
        request_(std::move(request)),
        done_(std::move(done)) {
    reply_.body_limit(kMostReplyBytes);
  }

  void Start(const HttpsUrl& server, Clock::duration timeout) {
    timer_.expires_after(timeout);
    timer_.async_wait([self = shared_from_this(), timeout](const error_code&) {
      self->Finish(absl::UnavailableError(absl::StrCat(
          "the API server did not answer in ", absl::FormatDuration(absl::FromChrono(timeout)))));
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
          "cannot ", action, " the API server: ",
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

  void Deliver() { Finish(ApiReply{reply_.get().result_int(), std::move(reply_.get().body())}); }

  void Finish(const absl::StatusOr<ApiReply>& reply) {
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
  const std::string request_;
  boost::beast::flat_buffer input_{kMostReplyBytes};
  wire::response_parser<wire::string_body> reply_;
  ApiClient::Callback done_;  // empty once called
};

}  // namespace

ApiClient::ApiClient(asio::io_context& io, ApiConfig config, Reloaded<Owned<SSL_CTX>> tls,
                     Reloaded<std::string> token)
    : io_(&io), config_(std::move(config)), tls_(std::move(tls)), token_(std::move(token)) {}

absl::StatusOr<ApiClient> ApiClient::Create(asio::io_context& io, const ApiConfig& config) {
  auto tls = Reloaded<Owned<SSL_CTX>>::Load(
      absl::StrCat("certificates of ", config.origin),
      {config.authority, config.client_certificate, config.client_key},
      [](const auto& pem) { return ClientContext(pem[0], pem[1], pem[2]); });
  if (!tls.ok()) return tls.status();
  auto token = Reloaded<std::string>::Load(absl::StrCat("token of ", config.origin), {config.token},
                                           ParseToken);
  if (!token.ok()) return token.status();
  return ApiClient(io, config, *std::move(tls), *std::move(token));
}

void ApiClient::Post(absl::string_view path, absl::string_view json, Clock::duration timeout,
                     Callback done) {
  Owned<SSL> session = ClientSession(tls_.Get().get(), config_.tls_server_name);
  if (!session) {
    return asio::post(*io_, [done = std::move(done)] {
      done(absl::InternalError("cannot set up TLS for the API server's name"));
    });
  }

  wire::request<wire::empty_body> request(wire::verb::post,
                                          absl::StrCat(config_.server.prefix, path), 11);
  request.set(wire::field::host, config_.server.authority);
  request.set(wire::field::user_agent, "cristat");
  request.set(wire::field::accept, "application/json");
  request.set(wire::field::content_type, "application/json");
  if (const std::string& token = token_.Get(); !token.empty()) {
    request.set(wire::field::authorization, "Bearer " + token);
  }
  request.keep_alive(false);
  request.content_length(json.size());
  std::ostringstream header;
  header << request.base();
  std::make_shared<Call>(*io_, std::move(session), absl::StrCat(header.str(), json),
                         std::move(done))
      ->Start(config_.server, timeout);
}

}  // namespace cristat::http
