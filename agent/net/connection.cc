#include "agent/net/connection.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <cstdint>
#include <exception>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/fair_share.h"
#include "agent/base/problems.h"
#include "agent/net/handler_pool.h"
#include "agent/net/headers.h"
#include "agent/net/target.h"

namespace cristat::net {
namespace {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t kReadBytes = 4096;
constexpr auto kLinger = 1s;
constexpr auto kHangUpCheckInterval = 250ms;

// Any request may take this much memory. It also limits the target, which is kept until the reply
// is sent.
constexpr size_t kSmallRequestBytes = 32 << 10;
// Larger ones share at least this much while they are being read.
constexpr size_t kLargeHeaderBudget = 8 << 20;
// Beast's memory for a header field, beyond its text.
constexpr size_t kFieldOverheadBytes = 64;

absl::string_view View(boost::beast::string_view text) { return {text.data(), text.size()}; }

// Counts the bytes that slow readers keep alive. Readers of one cached body pay for it once.
class BodyBudget {
 public:
  bool Reserve(const std::string& body, size_t limit) {
    if (!readers_.contains(&body)) {
      if (!readers_.empty() && bytes_ + body.size() > limit) return false;
      bytes_ += body.size();
    }
    ++readers_[&body];
    return true;
  }
  void Release(const std::string& body) {
    if (--readers_[&body] > 0) return;
    readers_.erase(&body);
    bytes_ -= body.size();
  }

 private:
  std::map<const std::string*, size_t> readers_;
  size_t bytes_ = 0;
};

class Connection;

// The open connections to one address, and what they use of its limits. Only the I/O thread changes
// it.
struct ConnectionPool {
  explicit ConnectionPool(Listener served)
      : listener(std::move(served)),
        large_headers(std::max(kLargeHeaderBudget, 4 * listener.limits.request_body_bytes)),
        requests(listener.limits.requests) {}

  const Listener listener;
  size_t connections = 0;
  std::map<std::string, size_t> connections_by_address;
  FairShare large_headers;  // By client address.
  FairShare requests;       // By user.
  BodyBudget bodies;
  // Connections that wait for their client to speak, the longest wait first.
  std::list<Connection*> waiting;
  std::vector<Connection*> sending;  // Those that hold a request slot and write a reply.
};

// One client's connection: handshake, parse, check access, call the handler, send, and again. The
// one operation that it has under way keeps it alive.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, std::shared_ptr<ConnectionPool> pool)
      : pool_(std::move(pool)),
        listener_(pool_->listener),
        socket_(std::move(socket)),
        timer_(*listener_.io) {
    error_code ignored;
    caller_.address = socket_.remote_endpoint(ignored).address().to_string();
    ++pool_->connections;
    ++pool_->connections_by_address[caller_.address];
  }

  ~Connection() {
    Close();
    EndParsing();
    EndRequest();
  }

  size_t ConnectionsFromItsAddress() const {
    return pool_->connections_by_address.at(caller_.address);
  }

  void Start() {
    error_code ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    if (listener_.access == nullptr) return AwaitRequest(listener_.limits.read_timeout);
    Owned<SSL> session = listener_.access->NewSession();
    if (!session) return;
    tls_.emplace(socket_, session.release());
    WaitForClient(listener_.limits.handshake_timeout);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [self = shared_from_this()](const error_code& error) {
                            if (self->socket_.is_open()) self->OnHandshake(error);
                          });
  }

  void Close() {
    if (!socket_.is_open()) return;
    error_code ignored;
    socket_.close(ignored);
    StopWaiting();
    --pool_->connections;
    auto& by_address = pool_->connections_by_address;
    if (--by_address[caller_.address] == 0) by_address.erase(caller_.address);
  }

 private:
  // Returns a completion handler that goes on with `step`, unless the connection was closed
  // meanwhile.
  auto Then(void (Connection::*step)(size_t)) {
    return [self = shared_from_this(), step](const error_code& error, size_t bytes = 0) {
      if (!error && self->socket_.is_open()) (*self.*step)(bytes);
    };
  }

  void CloseAfter(Duration timeout) {
    timer_.expires_after(timeout);
    timer_.async_wait([weak = weak_from_this()](const error_code& error) {
      const std::shared_ptr<Connection> self = weak.lock();
      if (!error && self && self->timer_.expiry() <= MonoNow()) self->Close();
    });
  }

  void WaitForClient(Duration timeout) {
    if (!place_) place_ = pool_->waiting.insert(pool_->waiting.end(), this);
    CloseAfter(timeout);
  }

  void StopWaiting() {
    if (place_) pool_->waiting.erase(*place_);
    place_.reset();
  }

  void OnHandshake(const error_code& error) {
    if (!error) {
      std::optional<Response> refusal = listener_.access->CheckSession(tls_->native_handle());
      return refusal ? Send(*std::move(refusal)) : AwaitRequest(listener_.limits.read_timeout);
    }
    if (error.category() != asio::error::get_ssl_category()) return;
    const int reason = ERR_GET_REASON(error.value());
    if (reason == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE || reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA) {
      listener_.access->NoteDistrust();
    } else if (reason == SSL_R_HTTP_REQUEST) {
      tls_.reset();
      Send(TextResponse(400, "this port speaks HTTPS"));
    }
  }

  void AwaitRequest(Duration timeout) {
    parser_.emplace();
    parser_->header_limit(listener_.limits.header_bytes);
    parser_->body_limit(listener_.limits.request_body_bytes);
    parsed_bytes_ = 0;
    lines_ = 0;
    version_ = 11;
    head_only_ = false;
    keep_alive_ = false;
    WaitForClient(timeout);
    if (input_.size() == 0) return Read();
    Parse(0);
  }

  void Read() {
    if (tls_) return tls_->async_read_some(input_.prepare(kReadBytes), Then(&Connection::Parse));
    socket_.async_read_some(input_.prepare(kReadBytes), Then(&Connection::Parse));
  }

  // Gives the parser all the input that it will take.
  error_code FeedParser() {
    error_code error;
    size_t parsed = 0;
    try {
      do {
        const auto* text = static_cast<const char*>(input_.data().data());
        parsed = parser_->put(input_.data(), error);
        lines_ += std::count(text, text + parsed, '\n');
        input_.consume(parsed);
        parsed_bytes_ += parsed;
      } while (!error && !parser_->is_done() && parsed > 0 && input_.size() > 0);
    } catch (const std::length_error&) {
      return wire::error::header_limit;  // Beast cannot hold a field of 64 KiB.
    }
    return error;
  }

  void Parse(size_t bytes_read) {
    input_.commit(bytes_read);
    const error_code error = FeedParser();
    // Beast's own limit leaves out the lines that it has already taken.
    const bool incomplete = error == wire::error::need_more || (!error && !parser_->is_done());
    const size_t size = parsed_bytes_ + (incomplete ? input_.size() : 0);
    if (error == wire::error::body_limit) {
      return Send(TextResponse(
          413, absl::StrCat("body over ", listener_.limits.request_body_bytes >> 10, " KiB")));
    }
    if (error == wire::error::header_limit || size > listener_.limits.header_bytes) {
      return Send(TextResponse(431, absl::StrCat("request over ", listener_.limits.header_bytes,
                                                 " bytes, or a header field over 64 KiB")));
    }
    if (!ReserveHeaderMemory(size + lines_ * kFieldOverheadBytes)) {
      return Send(Busy("too many large headers are being read"));
    }
    if (incomplete) {
      if (std::exchange(idle_, false)) CloseAfter(listener_.limits.read_timeout);
      return Read();
    }
    if (error) return Send(TextResponse(400, absl::StrCat("not HTTP/1: ", error.message())));
    auto message = parser_->release();
    EndParsing();
    Route(message);
  }

  bool ReserveHeaderMemory(size_t bytes) {
    const size_t more = bytes - std::min(bytes, kSmallRequestBytes + header_memory_);
    if (more > 0 && !pool_->large_headers.TryTake(caller_.address, more)) return false;
    header_memory_ += more;
    return true;
  }

  void EndParsing() {
    parser_.reset();
    if (header_memory_ == 0) return;
    pool_->large_headers.Release(caller_.address, std::exchange(header_memory_, 0));
    input_.shrink_to_fit();
  }

  void Route(wire::request<wire::string_body>& message) {
    StopWaiting();
    timer_.expires_at(MonoTime::max());
    const bool is_post = message.method() == wire::verb::post;
    head_only_ = message.method() == wire::verb::head;
    keep_alive_ = message.keep_alive();
    version_ = message.version();
    if (message.method() != wire::verb::get && !head_only_ && !is_post) {
      return Send(TextResponse(405, "only GET, HEAD and POST are allowed"));
    }
    const absl::string_view target = View(message.target());
    if (target.size() > kSmallRequestBytes) return Send(TextResponse(431, "target over 32 KiB"));
    const size_t mark = std::min(target.find('?'), target.size());
    std::optional<std::string> path = CleanPath(target.substr(0, mark));
    if (!path) return Send(TextResponse(400, "the request target must be a path or a URL"));

    request_ = {.path = *std::move(path),
                .query = std::string{absl::ClippedSubstr(target, mark + 1)},
                .is_post = is_post,
                .received_at = MonoNow(),
                .accept = std::string{View(message[wire::field::accept])}};
    if (is_post && absl::StartsWithIgnoreCase(View(message[wire::field::content_type]),
                                              "application/x-www-form-urlencoded")) {
      absl::StrAppend(&request_.query, "&", message.body());
    }
    request_.body = std::move(message.body());
    std::string codings;
    for (auto [it, end] = message.equal_range(wire::field::accept_encoding); it != end; ++it) {
      absl::StrAppend(&codings, View(it->value()), ",");
    }
    request_.accepts_gzip = AcceptsGzip(codings);

    if (listener_.probe_paths.contains(request_.path)) return Send(Answer());
    if (listener_.access == nullptr) return CallHandler();
    Headers headers;
    for (const auto& field : message) {
      headers.emplace_back(absl::AsciiStrToLower(View(field.name_string())), View(field.value()));
    }
    listener_.access->Check(tls_->native_handle(), caller_, headers, request_,
                            [self = shared_from_this()](std::optional<Response> refusal) {
                              if (!refusal) return self->CallHandler();
                              self->caller_.was_refused |= refusal->status == 401;
                              self->Send(*std::move(refusal));
                            });
  }

  bool IsStalled() const { return MonoNow() - progress_at_ >= listener_.limits.stall_timeout; }

  // Of the connections that are being sent a reply and that `may_close`, closes the one whose
  // client has gone longest without taking any of it. Returns whether there was one.
  bool CloseReader(absl::FunctionRef<bool(const Connection&)> may_close) {
    Connection* slowest = nullptr;
    for (Connection* other : pool_->sending) {
      if (slowest != nullptr && other->progress_at_ >= slowest->progress_at_) continue;
      if (may_close(*other)) slowest = other;
    }
    if (slowest == nullptr) return false;
    ReportProblem(Problem::kHttpClients,
                  absl::StrCat(listener_.name, " has closed a connection from ",
                               slowest->caller_.address, ", which was slow to read its reply"));
    slowest->Close();
    slowest->EndRequest();
    return true;
  }

  // A client that does not read makes way, but never for a user who holds more than its own does.
  bool TakeRequestSlot() {
    FairShare& requests = pool_->requests;
    const auto may_close = [&](const Connection& other) {
      return other.IsStalled() &&
             requests.HeldBy(other.request_.user) >= requests.HeldBy(request_.user);
    };
    while (!requests.TryTake(request_.user)) {
      if (!CloseReader(may_close)) return false;
    }
    return true;
  }

  // A single body may fill the budget, so no part of that can be kept free. Instead a user who is
  // being sent several bodies, and the most bytes, makes way even if it does read.
  bool ReserveBody(const std::string& body) {
    while (!pool_->bodies.Reserve(body, listener_.limits.body_bytes)) {
      std::map<std::string, size_t> held;
      for (const Connection* other : pool_->sending) held[other->request_.user] += other->Held();
      const size_t own = held[request_.user];
      const auto may_close = [&](const Connection& other) {
        const size_t theirs = held[other.request_.user];
        return other.IsStalled() ? theirs >= own
                                 : theirs > other.Held() && theirs > own + body.size();
      };
      if (!CloseReader(may_close)) return false;
    }
    return true;
  }

  size_t Held() const { return reserved_ ? body_->size() : 0; }

  Response Busy(const std::string& cause) const {
    ReportProblem(Problem::kHttpClients,
                  absl::StrCat(listener_.name, " has turned away a client at ", caller_.address,
                               ", because ", cause));
    Response response = TextResponse(503, "busy: " + cause);
    response.should_retry = true;
    return response;
  }

  void CallHandler() {
    counted_ = TakeRequestSlot();
    if (!counted_) {
      return Send(
          Busy(absl::StrCat("its share of ", listener_.limits.requests, " requests is in flight")));
    }
    request_.is_abandoned = std::make_shared<std::atomic<bool>>();
    WatchForHangUp();
    listener_.handler_threads->Post(request_.user, [self = shared_from_this()]() mutable {
      Response response = self->Answer();
      // The reference moves along, so that the I/O thread is the one to destroy the connection.
      auto respond = [self = std::move(self)](Response final) mutable {
        asio::io_context& io = *self->listener_.io;
        asio::post(io, [self = std::move(self), final = std::move(final)]() mutable {
          self->SendAnswer(std::move(final));
        });
      };
      response.defer ? response.defer(std::move(respond)) : respond(std::move(response));
    });
  }

  // Asks the kernel instead of reading, which would take in the client's next request.
  void WatchForHangUp() {
    is_awaiting_handler_ = true;
    timer_.expires_after(kHangUpCheckInterval);
    timer_.async_wait([weak = weak_from_this()](const error_code& error) {
      const std::shared_ptr<Connection> self = weak.lock();
      if (error || !self || !self->is_awaiting_handler_) return;
      pollfd hang_up{.fd = self->socket_.native_handle(), .events = POLLRDHUP};
      if (poll(&hang_up, 1, 0) <= 0) return self->WatchForHangUp();
      *self->request_.is_abandoned = true;
    });
  }

  Response Answer() const {
    try {
      return (*listener_.handler)(request_);
    } catch (const std::exception& error) {
      return TextResponse(500, error.what());
    }
  }

  void SendAnswer(Response response) {
    is_awaiting_handler_ = false;
    if (response.body && !head_only_) {
      reserved_ = ReserveBody(*response.body);
      if (!reserved_) response = Busy("too many replies are still being read");
    }
    Send(std::move(response));
  }

  std::string Header(const Response& response) const {
    wire::response<wire::empty_body> header;
    header.version(version_);
    header.result(response.status);
    header.keep_alive(keep_alive_);
    header.content_length(response.body ? response.body->size() : 0);
    header.set(wire::field::content_type,
               {response.content_type.data(), response.content_type.size()});
    if (response.status == 200) header.set(wire::field::vary, "Accept-Encoding");
    if (response.gzipped) header.set(wire::field::content_encoding, "gzip");
    if (response.status == 401) header.set(wire::field::www_authenticate, "Bearer");
    if (response.status == 405) header.set(wire::field::allow, "GET, HEAD, POST");
    if (response.should_retry) header.set(wire::field::retry_after, "1");
    if (!response.warning.empty()) {
      header.set(wire::field::warning, "299 - \"" + response.warning + "\"");
    }
    std::ostringstream text;
    text << header.base();
    return text.str();
  }

  void Send(Response response) {
    EndParsing();
    header_ = Header(response);
    body_ = std::move(response.body);
    // A refusal holds no request slot, so a client that does not read it may lose its connection.
    if (counted_) {
      pool_->sending.push_back(this);
      progress_at_ = MonoNow();
      CloseAfter(listener_.limits.write_timeout);
    } else {
      WaitForClient(listener_.limits.write_timeout);
    }
    const absl::string_view body = body_ && !head_only_ ? *body_ : absl::string_view();
    const std::array buffers{asio::const_buffer(header_.data(), header_.size()),
                             asio::const_buffer(body.data(), body.size())};
    // Left to itself, Asio would offer the kernel 64 KiB at a time. The lambda keeps the body
    // alive, since TLS may read it once more after CloseReader has ended the request.
    const auto all_at_once = [this, keep_alive = body_](const error_code& error,
                                                        size_t /*bytes*/) -> size_t {
      progress_at_ = MonoNow();
      return error ? 0 : SIZE_MAX;
    };
    if (tls_) return asio::async_write(*tls_, buffers, all_at_once, Then(&Connection::Sent));
    asio::async_write(socket_, buffers, all_at_once, Then(&Connection::Sent));
  }

  void Sent(size_t /*bytes*/) {
    EndRequest();
    StopWaiting();
    if (keep_alive_) {
      idle_ = true;
      return AwaitRequest(listener_.limits.idle_timeout);
    }
    WaitForClient(kLinger);
    if (!tls_) return Linger();
    tls_->async_shutdown([self = shared_from_this()](const error_code&) { self->Linger(); });
  }

  // Closing with input unread resets the connection, which can cost the client its reply.
  void Linger() {
    error_code ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    input_.clear();
    Drain(0);
  }

  void Drain(size_t /*bytes*/) {
    socket_.async_read_some(input_.prepare(kReadBytes), Then(&Connection::Drain));
  }

  void EndRequest() {
    if (std::exchange(counted_, false)) {
      pool_->requests.Release(request_.user);
      std::erase(pool_->sending, this);
    }
    if (std::exchange(reserved_, false)) pool_->bodies.Release(*body_);
    body_.reset();
    std::string().swap(request_.body);
  }

  const std::shared_ptr<ConnectionPool> pool_;
  const Listener& listener_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  asio::steady_timer timer_;
  std::optional<std::list<Connection*>::iterator> place_;  // In pool_->waiting.

  boost::beast::flat_buffer input_;
  std::optional<wire::request_parser<wire::string_body>> parser_;
  size_t parsed_bytes_ = 0;
  size_t lines_ = 0;
  size_t header_memory_ = 0;  // Bytes taken from pool_->large_headers.
  bool idle_ = false;         // Between a reply and the first byte of the next request.
  AccessControl::Caller caller_;
  Request request_;
  bool head_only_ = false;
  bool keep_alive_ = false;
  unsigned version_ = 11;  // HTTP/1.1, as Beast writes it.
  bool is_awaiting_handler_ = false;

  std::string header_;
  std::shared_ptr<const std::string> body_;
  MonoTime progress_at_;   // When the client last took a part of the reply.
  bool counted_ = false;   // Holds a slot of pool_->requests.
  bool reserved_ = false;  // Its body counts in pool_->bodies.
};

// At the limit a silent connection makes way, so that holding sockets open locks nobody out. The
// address that has the most connections loses one.
void Admit(const std::shared_ptr<ConnectionPool>& pool, tcp::socket peer) {
  const Listener& listener = pool->listener;
  if (pool->connections >= listener.limits.connections) {
    ReportProblem(Problem::kHttpClients,
                  absl::StrCat(listener.name, " is at the limit of ", listener.limits.connections,
                               " connections, and closes those that have waited longest"));
    if (pool->waiting.empty()) return;
    (*std::ranges::max_element(pool->waiting, {}, &Connection::ConnectionsFromItsAddress))->Close();
  }
  std::make_shared<Connection>(std::move(peer), pool)->Start();
}

}  // namespace

std::function<void(tcp::socket)> ServeHttp(Listener listener) {
  return std::bind_front(Admit, std::make_shared<ConnectionPool>(std::move(listener)));
}

}  // namespace cristat::net
