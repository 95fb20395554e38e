#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/base/rate_limit.h"
#include "agent/model/app_page.h"
#include "agent/model/app_target.h"

namespace cristat::app {

struct Page {
  std::vector<AppFamily> families;  // In the order of AppTarget::names.
  MonoTime time;                    // When its first byte came.
};

// Reads one pod's page over plain HTTP, again and again, on one connection if the pod allows that.
// The pod decides what comes back, so this sends no credential, follows no redirect, and limits
// the size, the time and its own CPU. Only the thread that runs `io` may call.
class PageReader : public std::enable_shared_from_this<PageReader> {
 public:
  // An error goes on from the pod's name. The callback's CPU time counts as the pod's.
  using Callback = std::function<void(absl::StatusOr<Page>)>;

  PageReader(boost::asio::io_context& io, const std::string& ip, AppTarget target, Callback done);
  ~PageReader();

  // Begins a read, unless one is under way. Returns false if the pod has used up its share of CPU.
  bool Read();

  // The callback is not called again.
  void Close();

 private:
  class Reply;

  // Returns a completion handler that runs `step` at the pod's cost, unless its read has ended.
  auto Then(void (PageReader::*step)(const boost::system::error_code&));

  void Connect();
  void OnConnected(const boost::system::error_code& error);
  void Send();
  void OnReadable(const boost::system::error_code& error);
  void OnReplyEnded();
  void Fail(absl::string_view fault);
  void End(absl::StatusOr<Page> page);
  void Disconnect();

  const AppTarget target_;
  const std::optional<boost::asio::ip::tcp::endpoint> address_;  // Absent if no pod can have it.
  const std::string request_;
  Callback done_;
  boost::asio::ip::tcp::socket socket_;
  boost::asio::steady_timer timer_;
  std::unique_ptr<Reply> reply_;  // Null between reads.
  uint64_t attempt_ = 0;          // Rises whenever earlier handlers are to do nothing.
  bool is_reused_ = false;        // The connection has served an earlier read.
  RateLimit cpu_;
};

}  // namespace cristat::app
