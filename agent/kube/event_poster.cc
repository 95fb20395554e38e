#include "agent/kube/event_poster.h"

#include <boost/asio/post.hpp>
#include <deque>

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/base/json_writer.h"
#include "agent/base/problems.h"
#include "agent/base/text.h"
#include "agent/kube/api_client.h"
#include "agent/kube/event_limiter.h"
#include "agent/net/io_thread.h"

namespace cristat::kube {
namespace {

constexpr size_t kMaxQueuedEvents = 100;
constexpr int kMaxTries = 12;
constexpr auto kRetryInterval = 10s;
constexpr auto kTimeout = 10s;

// Turns "near-limit" into "NearLimit".
std::string Reason(const OpenEnum<EventKind>& kind) {
  if (kind == EventKind::kOomKill) return "OOMKill";
  std::string reason;
  bool begins_word = true;
  for (const char c : kind.name()) {
    if (c != '-') reason += begins_word ? absl::ascii_toupper(c) : c;
    begins_word = c == '-';
  }
  return reason;
}

std::string NamespaceOf(const Event& event) {
  return event.pod.empty() ? "default" : event.namespace_name;
}

// A pod that was made without Kubernetes may have any text for a namespace.
bool CanBePosted(const Event& event) {
  const std::string space = NamespaceOf(event);
  return !space.empty() && std::ranges::all_of(space, [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-';
  });
}

// What is left of a character that the cut splits becomes U+FFFD, which has three bytes.
std::string Truncate(size_t bytes, absl::string_view text) {
  return ValidUtf8(text.size() <= bytes ? text : text.substr(0, bytes - 2));
}

// A node's Event lands in the namespace `default`, whose viewers must learn nothing of the others.
// Only the first clause of these two kinds is known to be about the node alone.
std::string MessageOf(const Event& event) {
  if (!event.pod.empty()) {
    return event.container.empty() ? event.Text() : event.container + ": " + event.Text();
  }
  if (event.kind != EventKind::kPressure && event.kind != EventKind::kNearLimit) {
    return "`cristat events` on this node has the details";
  }
  return event.message.substr(0, event.message.find("; "));
}

}  // namespace

std::string EventJson(const Event& event, const std::string& node_name, uint64_t nonce) {
  const bool is_about_node = event.pod.empty();
  return ObjectJson("v1", "Event", [&](JsonWriter& json) {
    json.Object("metadata", [&] { json.Text("name", absl::StrCat("cristat.", absl::Hex(nonce))); });
    json.Time("firstTimestamp", event.time);
    json.Time("lastTimestamp", event.time);
    json.Integer("count", 1);
    json.Text("type", event.is_warning ? "Warning" : "Normal");
    json.Object("source", [&] {
      json.Text("component", "cristat");
      json.Text("host", ValidUtf8(node_name));
    });
    json.Text("reportingComponent", "cristat");
    json.Text("reportingInstance", Truncate(128, node_name));
    json.Text("action", "Observe");
    json.Text("reason", Reason(event.kind));
    json.Text("message", Truncate(1024, Printable(MessageOf(event))));
    json.Object("involvedObject", [&] {
      json.Text("apiVersion", "v1");
      json.Text("kind", is_about_node ? "Node" : "Pod");
      if (!is_about_node) json.Text("namespace", event.namespace_name);
      json.Text("name", is_about_node ? ValidUtf8(node_name) : event.pod);
      // Kubelet too gives a node's name for its UID, and `kubectl describe` expects that.
      json.Text("uid", is_about_node ? ValidUtf8(node_name) : event.pod_uid);
      if (!event.container.empty()) {
        json.Text("fieldPath", absl::StrCat("spec.containers{", event.container, "}"));
      }
    });
  });
}

class EventPoster::Loop {
 public:
  Loop(const std::string& kubeconfig, std::string node_name) : node_name_(std::move(node_name)) {
    AwaitApiClient(io_, kubeconfig, [this](absl::StatusOr<ApiClient> api) {
      UpdateProblem(Problem::kEvents, api.status().message());
      if (api.ok()) client_.emplace(*std::move(api));
    });
  }

  void Post(Event event) {
    boost::asio::post(io_, [this, event = std::move(event)] {
      if (!client_ || waiting_.size() == kMaxQueuedEvents || !CanBePosted(event) ||
          !limiter_.Allows(event.pod_uid, MonoNow())) {
        return;
      }
      // Kubelet's credential may not write the newer API, events.k8s.io, up to Kubernetes 1.34.
      waiting_.push_back({absl::StrCat("/api/v1/namespaces/", NamespaceOf(event), "/events"),
                          EventJson(event, node_name_, absl::Uniform<uint64_t>(random_))});
      if (waiting_.size() == 1) SendFirst();
    });
  }

 private:
  struct Request {
    std::string path;
    std::string json;
    int tries = 0;
  };

  void SendFirst() {
    ++waiting_.front().tries;
    client_->Post(waiting_.front().path, waiting_.front().json, kTimeout,
                  [this](const absl::StatusOr<net::HttpsReply>& reply) { Finish(reply); });
  }

  void Finish(const absl::StatusOr<net::HttpsReply>& reply) {
    const unsigned status = reply.ok() ? reply->status : 0;
    // An earlier try may have arrived after all, and a namespace may be gone or going.
    const bool is_done =
        status / 100 == 2 || status == 409 || status == 404 ||
        (status == 403 && reply->body.find("NamespaceTerminating") != std::string::npos);
    UpdateProblem(Problem::kEvents,
                  is_done ? ""
                  : reply.ok()
                      ? absl::StrCat("the API server refused an event with status ", status)
                      : std::string{reply.status().message()});
    const bool is_retriable = status == 0 || status == 429 || status >= 500;
    if (is_retriable && waiting_.front().tries < kMaxTries) {
      return net::RunAfter(io_, kRetryInterval, [this] { SendFirst(); });
    }
    waiting_.pop_front();
    if (!waiting_.empty()) SendFirst();
  }

  const std::string node_name_;
  boost::asio::io_context io_{1};
  std::optional<ApiClient> client_;
  EventLimiter limiter_;
  absl::BitGen random_;
  std::deque<Request> waiting_;  // The first one is being sent.
  net::IoThread thread_{"events", io_};
};

EventPoster::EventPoster(const std::string& kubeconfig, std::string node_name)
    : loop_(std::make_unique<Loop>(kubeconfig, std::move(node_name))) {}

EventPoster::~EventPoster() = default;

void EventPoster::Post(Event event) { loop_->Post(std::move(event)); }

}  // namespace cristat::kube
