#pragma once

#include <functional>
#include <string>

#include "absl/random/random.h"
#include "absl/status/status.h"
#include "agent/base/log.h"
#include "agent/kube/api_client.h"
#include "agent/kube/json.h"

namespace cristat::kube {

// Suits a watch that every node has.
inline constexpr Duration kDefaultMaxRetryDelay = 16s;
// The few replicas of a server must know soon when the API server is back.
inline constexpr Duration kServerMaxRetryDelay = 2s;

// Lists some objects and then follows their changes, for as long as its I/O thread runs. It lists
// them anew if it has fallen too far behind. Only that thread may call.
class Watch {
 public:
  struct Options {
    std::string name;  // For the log, such as "pods".
    std::string path;  // Ends with a query that selects the objects, or with a bare '?'.
    // Whether a list comes a page at a time, for many objects. Otherwise it comes whole from the
    // API server's cache.
    bool is_paged = false;
    int page_size = 250;
    size_t max_page_bytes = 256 << 20;
    Duration max_retry_delay = kDefaultMaxRetryDelay;
    // Each request to watch lasts from half of this to all of it. A connection that has died in
    // silence shows only after that.
    Duration max_duration = 10min;
    bool is_metadata_only = false;

    // Lists are numbered from 1, and `put` gets each new or changed object with the number of the
    // latest. `listed` says that a list is whole: the objects last put with a lower number are
    // gone.
    std::function<void(const Json& object, uint64_t list)> put;
    std::function<void(const Json& object)> remove;
    std::function<void(uint64_t list)> listed;
    // Optional. Says that all changes until now have been given.
    std::function<void()> caught_up;
  };

  Watch(boost::asio::io_context& io, ApiClient& api, Options options);
  Watch(const Watch&) = delete;

  bool has_listed() const { return has_listed_; }

  // Returns whether it has given all objects, and is following their changes.
  bool is_current() const { return status_.ok() && !version_.empty(); }

  // Returns why the last request failed, unless one has succeeded since.
  const absl::Status& status() const { return status_; }

 private:
  void List(const std::string& page);
  void OnPage(const absl::StatusOr<net::HttpsReply>& reply);
  void Follow();
  absl::Status OnEvents(std::string& unused);
  void Retry(const absl::Status& failure);

  ApiClient& api_;
  const Options options_;
  boost::asio::io_context& io_;
  absl::BitGen random_;
  uint64_t list_ = 0;
  std::string version_;  // The resourceVersion to watch from. Empty while a list is needed.
  std::string oldest_version_ = "0";  // A list from the API server's cache must be no older.
  size_t searched_ = 0;  // Bytes of the unparsed events that are known to hold no newline.
  bool has_listed_ = false;
  Duration backoff_{};
  absl::Status status_;
  FaultLog faults_;
};

// Returns the options with which the server watches all objects of a kind, without the callbacks.
inline Watch::Options ServerWatchOf(std::string name, std::string path) {
  return {.name = std::move(name),
          .path = std::move(path),
          .is_paged = true,
          .max_retry_delay = kServerMaxRetryDelay};
}

}  // namespace cristat::kube
