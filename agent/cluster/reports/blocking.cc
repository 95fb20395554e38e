#include "agent/cluster/reports/blocking.h"

#include <boost/asio/post.hpp>
#include <thread>

#include "agent/kube/reviews.h"

namespace cristat::cluster {
namespace {

absl::Status ErrorFor(unsigned status, const std::string& body) {
  using enum absl::StatusCode;
  const absl::StatusCode code = status == 400   ? kInvalidArgument
                                : status == 403 ? kPermissionDenied
                                : status == 404 ? kNotFound
                                : status == 413 ? kOutOfRange
                                                : kUnavailable;
  return {code, kube::RefusalMessage(body)};
}

}  // namespace

absl::Status Patience::status() const {
  if (is_stopping) return absl::UnavailableError("this replica is stopping");
  if (is_abandoned && *is_abandoned) return absl::UnavailableError("the client has gone");
  if (MonoNow() < deadline) return absl::OkStatus();
  return absl::UnavailableError("the answer takes too long, so ask for fewer pods or less time");
}

absl::StatusOr<query::Reply> AwaitQuery(Queries& queries, const QueryRequest& request,
                                        const std::string& user, const Patience& patience) {
  const net::Request http{.accept = std::string{query::kReplyMediaType},
                          .user = user,
                          .is_abandoned = patience.is_abandoned};
  for (; patience.status().ok(); std::this_thread::sleep_for(200ms)) {
    const absl::StatusOr<net::Response> response =
        patience.Await<net::Response>([&](const auto& done) { queries.Run(request, http, done); });
    if (!response.ok()) return response.status();
    if (response->status == 429) continue;
    if (response->status != 200) return ErrorFor(response->status, *response->body);
    query::Reply reply;
    if (absl::Status status = reply.Add(*response->body); !status.ok()) return status;
    return reply;
  }
  return patience.status();
}

absl::StatusOr<std::string> OwnApi::Fetch(const std::string& path, const std::string& /*accept*/,
                                          Duration timeout) {
  using Body = absl::StatusOr<std::string>;
  const auto start = [&](const auto& done) {
    boost::asio::post(io_, [&client = client_, path, timeout, done] {
      net::HttpsRequest request = client.Request(path, timeout);
      request.max_reply_bytes = 64 << 20;
      client.Send(std::move(request), [done](const absl::StatusOr<net::HttpsReply>& reply) {
        done({!reply.ok()            ? Body(reply.status())
              : reply->status == 200 ? Body(reply->body)
                                     : Body(ErrorFor(reply->status, reply->body))});
      });
    });
  };
  // An inner StatusOr would be taken for the outer one.
  absl::StatusOr<std::tuple<Body>> outcome = patience_.Await<std::tuple<Body>>(start);
  return outcome.ok() ? std::get<Body>(*std::move(outcome)) : outcome.status();
}

}  // namespace cristat::cluster
