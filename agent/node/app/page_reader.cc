#include "agent/node/app/page_reader.h"

#include <array>
#include <boost/beast/http/basic_parser.hpp>

#include "absl/strings/str_cat.h"
#include "agent/base/version.h"
#include "agent/net/address.h"
#include "agent/node/app/page_body.h"

namespace cristat::app {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using BeastText = boost::beast::string_view;

constexpr Duration kPageTimeout = 10s;
constexpr size_t kMaxHeaderBytes = 16 << 10;

// A pod may take one part in this many of a core, and kCpuBurst at once. A page of 500 series
// needs a tenth of that.
constexpr int kCpuShareDivisor = 1000;
constexpr Duration kCpuBurst = 40ms;

// Some network plugins let a pod choose its address. These would lead to the node or its cloud.
std::optional<tcp::endpoint> EndpointOfPod(const std::string& ip, uint16_t port) {
  error_code error;
  const asio::ip::address address = asio::ip::make_address(ip, error);
  if (error || address.is_loopback() || address.is_unspecified() || address.is_multicast()) {
    return std::nullopt;
  }
  const bool is_special = address.is_v4()
                              ? address.to_v4().to_uint() >> 16 == (169 << 8 | 254)
                              : address.to_v6().is_link_local() || address.to_v6().is_v4_mapped();
  return is_special ? std::nullopt : std::optional(tcp::endpoint(address, port));
}

// To compress the page would cost the pod and the agent more than it saves within one machine.
std::string RequestFor(const std::string& ip, const AppTarget& target) {
  return absl::StrCat("GET ", target.path,
                      " HTTP/1.1\r\nHost: ", net::JoinHostAndPort(ip, target.port),
                      "\r\nUser-Agent: cristat/", kVersion,
                      "\r\nAccept: text/plain;version=0.0.4,"
                      "application/openmetrics-text;version=1.0.0;q=0.5,*/*;q=0.1"
                      "\r\nAccept-Encoding: identity\r\n\r\n");
}

}  // namespace

// Has Beast parse one reply, and hands its body on without a copy.
class PageReader::Reply final : public http::basic_parser<false> {
 public:
  explicit Reply(const std::vector<std::string>& names) : body_(names) {
    header_limit(kMaxHeaderBytes);
    body_limit(boost::none);
    eager(true);
  }

  absl::Status Add(absl::string_view input) {
    if (!time_) time_ = MonoNow();
    std::string joined;
    if (!unparsed_.empty()) input = joined = absl::StrCat(unparsed_, input);
    error_code error;
    while (!input.empty() && !is_done() && !error) {
      input.remove_prefix(put(asio::const_buffer(input.data(), input.size()), error));
    }
    if (!status_.ok()) return status_;
    if ((error && error != http::error::need_more) || input.size() > kMaxHeaderBytes) {
      return absl::InvalidArgumentError("does not come by plain HTTP/1");
    }
    unparsed_ = std::string{input};
    return absl::OkStatus();
  }

  // Call it when the reply is done, or the connection has been closed.
  absl::StatusOr<Page> Finish() {
    if (!is_done() && !(is_header_done() && need_eof())) return absl::DataLossError("is cut off");
    auto families = body_.Finish(/*has_length=*/is_done());
    if (!families.ok()) return families.status();
    return Page{*std::move(families), *time_};
  }

  bool has_begun() const { return time_.has_value(); }
  bool leaves_connection_usable() const { return is_done() && keep_alive() && unparsed_.empty(); }

 private:
  void Check(absl::Status status, error_code& error) {
    if (status.ok()) return;
    status_ = std::move(status);
    error = http::error::unexpected_body;
  }

  void on_response_impl(int code, BeastText, int, error_code& error) override {
    if (code == 200) return;
    Check(absl::UnavailableError(absl::StrCat(
              "has the status ", code, code / 100 == 3 ? ", and cristat follows no redirect" : "")),
          error);
  }
  void on_field_impl(http::field field, BeastText, BeastText value, error_code& error) override {
    const absl::string_view text(value.data(), value.size());
    if (field == http::field::content_encoding) Check(body_.SetEncoding(text), error);
    if (field == http::field::content_type) body_.SetType(text);
  }
  size_t on_body_impl(BeastText piece, error_code& error) override {
    Check(body_.Add({piece.data(), piece.size()}), error);
    return piece.size();
  }
  size_t on_chunk_body_impl(uint64_t, BeastText piece, error_code& error) override {
    return on_body_impl(piece, error);
  }
  void on_request_impl(http::verb, BeastText, BeastText, int, error_code&) override {}
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_chunk_header_impl(uint64_t, BeastText, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  PageBody body_;
  std::string unparsed_;  // A header that has come only in part.
  std::optional<MonoTime> time_;
  absl::Status status_;
};

PageReader::PageReader(asio::io_context& io, const std::string& ip, AppTarget target, Callback done)
    : target_(std::move(target)),
      address_(EndpointOfPod(ip, target_.port)),
      request_(RequestFor(ip, target_)),
      done_(std::move(done)),
      socket_(io),
      timer_(io),
      cpu_(kCpuBurst * kCpuShareDivisor) {}

PageReader::~PageReader() = default;

auto PageReader::Then(void (PageReader::*step)(const error_code&)) {
  return [self = shared_from_this(), attempt = attempt_, step](const error_code& error) {
    if (self->attempt_ != attempt) return;
    const Duration before = ThreadCpuTime();
    (*self.*step)(error);
    const MonoTime now = MonoNow();
    self->cpu_.Charge((ThreadCpuTime() - before) * kCpuShareDivisor, now);
    if (self->reply_ && self->cpu_.Available(now) < 0s) {
      self->Fail("takes more than its share of the agent's CPU");
    }
  };
}

bool PageReader::Read() {
  if (reply_) return true;
  // With less than half of the burst, a large page would be given up each time.
  if (!cpu_.Allows(kCpuBurst / 2 * kCpuShareDivisor, MonoNow())) return false;
  reply_ = std::make_unique<Reply>(target_.names);
  timer_.expires_after(kPageTimeout);
  timer_.async_wait([self = shared_from_this()](const error_code& error) {
    if (!error && self->reply_ && self->timer_.expiry() <= MonoNow()) {
      self->Fail("did not come within 10s");
    }
  });
  is_reused_ = socket_.is_open();
  is_reused_ ? Send() : Connect();
  return true;
}

void PageReader::Connect() {
  if (!address_) return End(absl::UnavailableError("it has no address of its own"));
  is_reused_ = false;
  socket_.async_connect(*address_, Then(&PageReader::OnConnected));
}

void PageReader::OnConnected(const error_code& error) {
  if (error) return Fail("cannot be reached: " + error.message());
  // The kernel connects to any of the machine's own addresses from that same address.
  error_code failure;
  const bool is_nodes = socket_.local_endpoint(failure).address() == address_->address();
  if (!failure) socket_.non_blocking(true, failure);
  if (failure) return Fail("cannot be reached: " + failure.message());
  is_nodes ? End(absl::UnavailableError("it has an address of its node")) : Send();
}

// The request is far smaller than a socket's buffer, unless the pod has stopped reading.
void PageReader::Send() {
  error_code error;
  if (socket_.write_some(asio::buffer(request_), error) != request_.size()) return OnReplyEnded();
  socket_.async_wait(tcp::socket::wait_read, Then(&PageReader::OnReadable));
}

// All pods share the buffer, and each reads once before the next has its turn.
void PageReader::OnReadable(const error_code& /*error*/) {
  std::array<char, 64 << 10> buffer;
  error_code error;
  const size_t size = socket_.read_some(asio::buffer(buffer), error);
  if (error == asio::error::eof ||
      (error && !reply_->has_begun() && error != asio::error::would_block)) {
    return OnReplyEnded();
  }
  if (error && error != asio::error::would_block) return Fail("is cut off");
  if (size > 0) {
    const absl::Status status = reply_->Add({buffer.data(), size});
    if (!status.ok()) return Fail(status.message());
    if (reply_->is_done()) return OnReplyEnded();
  }
  socket_.async_wait(tcp::socket::wait_read, Then(&PageReader::OnReadable));
}

void PageReader::OnReplyEnded() {
  if (reply_->has_begun()) {
    absl::StatusOr<Page> page = reply_->Finish();
    return page.ok() ? End(std::move(page)) : Fail(page.status().message());
  }
  // A server may close a connection that is idle.
  if (!is_reused_) return Fail("gave no answer");
  Disconnect();
  Connect();
}

void PageReader::Fail(absl::string_view fault) {
  constexpr size_t kMaxShownPath = 100;
  // A query may hold a token.
  const std::string path = target_.path.substr(0, std::min(target_.path.find('?'), kMaxShownPath));
  End(absl::UnavailableError(absl::StrCat("its page :", target_.port, path, " ", fault)));
}

void PageReader::End(absl::StatusOr<Page> page) {
  if (!page.ok() || !reply_->leaves_connection_usable()) Disconnect();
  reply_.reset();
  timer_.cancel();
  done_(std::move(page));
}

void PageReader::Disconnect() {
  ++attempt_;
  error_code ignored;
  socket_.close(ignored);
}

void PageReader::Close() {
  Disconnect();
  reply_.reset();
  timer_.cancel();
}

}  // namespace cristat::app
