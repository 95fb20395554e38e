#include "agent/kube/watch.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/kube/reviews.h"
#include "agent/net/io_thread.h"
#include "agent/net/target.h"

namespace cristat::kube {
namespace {

constexpr size_t kMaxEventBytes = 16 << 20;
constexpr Duration kListTimeout = 1min;
constexpr Duration kMinBackoff = 500ms;

// The API server says 410 when it no longer has the version that was asked for.
absl::Status Refusal(uint64_t code, absl::string_view message) {
  return {code == 410 ? absl::StatusCode::kOutOfRange : absl::StatusCode::kUnavailable,
          absl::StrCat("the API server answered ", code, ": ", message)};
}

absl::Status StatusOf(const absl::StatusOr<net::HttpsReply>& reply) {
  if (!reply.ok() || reply->status == 200) return reply.status();
  return Refusal(reply->status, RefusalMessage(reply->body));
}

// The API server answers with whole objects if it cannot do better.
void AcceptMetadata(absl::string_view kind, net::HttpsRequest& request) {
  request.headers = {{"Accept", absl::StrCat("application/json;as=", kind,
                                             ";g=meta.k8s.io;v=v1,application/json")}};
}

}  // namespace

Watch::Watch(boost::asio::io_context& io, ApiClient& api, Options options)
    : api_(api), options_(std::move(options)), io_(io) {
  List("");
}

void Watch::List(const std::string& page) {
  if (page.empty()) ++list_;
  const std::string query =
      options_.is_paged
          ? absl::StrCat("&limit=", options_.page_size, "&continue=", net::PercentEncode(page))
          : "&resourceVersion=" + net::PercentEncode(oldest_version_);
  net::HttpsRequest request = api_.Request(options_.path + query, kListTimeout);
  request.max_reply_bytes = options_.max_page_bytes;
  if (options_.is_metadata_only) AcceptMetadata("PartialObjectMetadataList", request);
  api_.Send(std::move(request), [this](const auto& reply) { OnPage(reply); });
}

void Watch::OnPage(const absl::StatusOr<net::HttpsReply>& reply) {
  // 410 and 504 say that the cache is behind, or that etcd was restored. Only then is etcd asked,
  // since it would go through all of the cluster's objects for each node.
  if (reply.ok() && (reply->status == 410 || reply->status == 504)) oldest_version_.clear();
  if (const absl::Status status = StatusOf(reply); !status.ok()) return Retry(status);
  rapidjson::Document page;
  Parse(reply->body, page);
  const std::string version = Text(Member(page, "metadata", "resourceVersion"));
  if (version.empty()) return Retry(absl::UnavailableError("the API server's reply is no list"));
  for (const Json& object : Elements(Member(page, "items"))) options_.put(object, list_);
  if (const std::string next = Text(Member(page, "metadata", "continue")); !next.empty()) {
    return List(next);
  }
  version_ = version;
  has_listed_ = true;
  options_.listed(list_);
  Follow();
}

void Watch::Follow() {
  // The length varies, so that the watches of a cluster do not all end together.
  const int64_t seconds =
      absl::Uniform<int64_t>(random_, options_.max_duration / 2s, options_.max_duration / 1s);
  net::HttpsRequest request = api_.Request(
      absl::StrCat(options_.path, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=", seconds,
                   "&resourceVersion=", net::PercentEncode(version_)),
      std::chrono::seconds(seconds) + kListTimeout);
  request.max_reply_bytes = kMaxEventBytes;
  if (options_.is_metadata_only) AcceptMetadata("PartialObjectMetadata", request);
  request.on_data = [this](std::string& unused) { return OnEvents(unused); };
  searched_ = 0;
  api_.Send(std::move(request), [this, began = MonoNow()](const auto& reply) {
    if (MonoNow() - began > options_.max_retry_delay) backoff_ = {};
    if (options_.caught_up && StatusOf(reply).ok()) options_.caught_up();
    Retry(StatusOf(reply));
  });
}

// Each event is one line.
absl::Status Watch::OnEvents(std::string& unused) {
  status_ = absl::OkStatus();
  faults_.Succeeded("the watch of " + options_.name);
  size_t used = 0;
  for (size_t end = 0; (end = unused.find('\n', std::max(used, searched_))) != std::string::npos;
       used = end + 1) {
    rapidjson::Document event;
    Parse(absl::string_view(unused).substr(used, end - used), event);
    const std::string type = Text(Member(event, "type"));
    const Json& object = Member(event, "object");
    if (type == "ERROR") {
      const Json& code = Member(object, "code");
      return Refusal(code.IsUint() ? code.GetUint() : 500, Text(Member(object, "message")));
    }
    version_ = Text(Member(object, "metadata", "resourceVersion"));
    if (version_.empty()) return absl::UnavailableError("the API server has sent no event");
    if (type == "ADDED" || type == "MODIFIED") options_.put(object, list_);
    if (type == "DELETED") options_.remove(object);
  }
  if (options_.caught_up && used > 0) options_.caught_up();
  unused.erase(0, used);
  searched_ = unused.size();
  return absl::OkStatus();
}

// Even a watch that ended well is followed by a pause, or one that ends at once would spin.
void Watch::Retry(const absl::Status& failure) {
  if (absl::IsOutOfRange(failure)) {
    if (!version_.empty()) oldest_version_ = std::exchange(version_, "");
  } else if (!failure.ok()) {
    status_ = failure;
    faults_.Failed("the watch of " + options_.name, failure.message());
  }
  backoff_ = std::clamp(2 * backoff_, kMinBackoff, options_.max_retry_delay);
  net::RunAfter(io_, Duration(absl::Uniform(random_, backoff_.count() / 2, backoff_.count())),
                [this] { version_.empty() ? List("") : Follow(); });
}

}  // namespace cristat::kube
