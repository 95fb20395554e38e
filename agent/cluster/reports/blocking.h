#pragma once

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <future>

#include "agent/cluster/queries/queries.h"
#include "agent/history/wire/reply_reader.h"
#include "agent/kube/api.h"
#include "agent/kube/api_client.h"

// Lets a report, on a thread of its own, wait for what the server's other threads do for it.
namespace cristat::cluster {

// For how long one report may wait.
struct Patience {
  absl::Status status() const;

  // `start` gets the function to call with the result, on any thread.
  template <typename Result, typename Start>
  absl::StatusOr<Result> Await(Start start) const {
    const auto promise = std::make_shared<std::promise<Result>>();
    std::future<Result> future = promise->get_future();
    start([promise](Result result) { promise->set_value(std::move(result)); });
    while (future.wait_for(100ms) != std::future_status::ready) {
      if (!status().ok()) return status();
    }
    return future.get();
  }

  const std::atomic<bool>& is_stopping;
  // kube-apiserver gives up on a request after a minute.
  MonoTime deadline = MonoNow() + 55s;
  std::shared_ptr<std::atomic<bool>> is_abandoned;
};

// Runs a query within the limits of `user`, and waits while that user is over them. The error is
// OutOfRange for an answer that is too large.
absl::StatusOr<query::Reply> AwaitQuery(Queries& queries, const QueryRequest& request,
                                        const std::string& user, const Patience& patience);

// The API server, with the server's own credentials. `client` runs on the thread of `io`.
class OwnApi final : public kube::Api {
 public:
  OwnApi(boost::asio::io_context& io, kube::ApiClient& client, const Patience& patience)
      : io_(io), client_(client), patience_(patience) {}

  absl::StatusOr<std::string> Fetch(const std::string& path, const std::string& accept,
                                    Duration timeout) override;

 private:
  boost::asio::io_context& io_;
  kube::ApiClient& client_;
  const Patience& patience_;
};

}  // namespace cristat::cluster
