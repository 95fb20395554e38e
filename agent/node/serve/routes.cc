#include "agent/node/serve/routes.h"

#include <algorithm>

#include "agent/net/target.h"
#include "agent/node/views/gzip.h"
#include "agent/node/views/summary.h"

namespace cristat::serve {
namespace {

constexpr absl::string_view kJson = "application/json";
constexpr absl::string_view kPrometheus = "text/plain; version=0.0.4; charset=utf-8";
constexpr const char* kNotYetKnown = "waiting for the first list of containers\n";
constexpr const char* kNoSocket = "the CRI socket cannot be reached\n";

constexpr Duration kPageRetention = 45s;

constexpr const char* kIndex =
    "/stats/summary\n/metrics\n/metrics/resource\n/metrics/cadvisor\n/pods\n/healthz\n/readyz\n";

net::Response Text(unsigned status, std::string text) {
  return {.status = status, .body = std::make_shared<std::string>(std::move(text))};
}

}  // namespace

Routes::Routes(const CurrentFrame& current, const Store& store, Options options)
    : current_(current),
      store_(store),
      options_(std::move(options)),
      // metrics-server would take a label such as label_pod for the pod's name.
      resource_encoder_(kResource, {}),
      cadvisor_encoder_(kCadvisor, options_.copied_labels, options_.hidden_groups),
      own_encoder_(kOwn, options_.copied_labels, options_.hidden_groups) {}

net::Response Routes::Handle(const net::Request& request) {
  const std::string& path = request.path;
  if (path == "/stats/summary" || path == "/stats/summary/") {
    const bool is_short = net::IsSwitchedOn(request.query, "only_cpu_and_memory");
    return Serve(request, is_short ? short_summary_ : summary_, kJson, /*gzip=*/false,
                 [&](const Frame& frame, std::string& out) {
                   EncodeSummary(
                       frame, is_short ? SummaryDetail::kCpuAndMemory : SummaryDetail::kFull, out);
                 });
  }
  const auto serve_metrics = [&](Page& page, PrometheusEncoder& encoder) {
    return Serve(
        request, page, kPrometheus, request.accepts_gzip,
        [&](const Frame& frame, std::string& out) { encoder.Encode(frame, nullptr, out); });
  };
  if (path == "/metrics/resource") return serve_metrics(resource_, resource_encoder_);
  if (path == "/metrics/cadvisor") return serve_metrics(cadvisor_, cadvisor_encoder_);
  if (path == "/metrics") return ServeOwnMetrics(request);
  if (path == "/pods" || path == "/pods/") return ServePods();
  if (path == "/healthz") {
    // In a pod, only a restart brings back a mounted directory that the node has removed.
    return HasProblem(Problem::kSocket) ? Text(503, kNoSocket) : Text(200, "ok");
  }
  if (path == "/readyz") return Readiness();
  if (path == "/") return Text(200, kIndex);
  return Text(404, std::string("not found; the paths are\n") + kIndex);
}

net::Response Routes::Serve(const net::Request& request, Page& page, absl::string_view content_type,
                            bool gzip, Encode encode) {
  // An overloaded runtime takes seconds to describe a burst of new pods, and scrapers allow ten.
  const std::shared_ptr<const Frame> frame = current_.AwaitOrLatest(request.received_at, 4s);
  if (frame->inventory->generation == 0) return Text(503, kNotYetKnown);

  const auto plain = [&] {
    return page.plain.Get(frame->version, [&](std::string& out) { encode(*frame, out); });
  };
  if (!gzip) {
    page.keeps_plain_until = MonoNow() + kPageRetention;
    return {200, content_type, plain()};
  }
  page.keeps_gzipped_until = MonoNow() + kPageRetention;
  SharedBytes body = page.gzipped.Get(frame->version, [&](std::string& out) {
    Gzip(*plain(), out);
    // The text can be a quarter of all memory, so it stays only for a client that asks for it.
    if (MonoNow() > page.keeps_plain_until.load()) page.plain.Release();
  });
  return {200, content_type, std::move(body), /*gzip=*/true};
}

void Routes::ReleaseIdlePages() {
  const MonoTime now = MonoNow();
  for (Page* page : {&summary_, &short_summary_, &resource_, &cadvisor_}) {
    if (now > page->keeps_plain_until.load()) page->plain.Release();
    if (now > page->keeps_gzipped_until.load()) page->gzipped.Release();
  }
}

// This page is never cached and never refused, because it is where one looks when all else has
// stopped.
net::Response Routes::ServeOwnMetrics(const net::Request& request) {
  const bool gzip = request.accepts_gzip;
  const std::shared_ptr<const Frame> frame = current_.AwaitOrLatest(request.received_at);
  Health health{.subsystems = store_.Subsystems(), .problems = AllProblems()};
  options_.describe_process(health);
  health.own.started_at = ToUnixNanos(started_at_);
  health.now = MonoNow();
  auto body = std::make_shared<std::string>();
  {
    const MutexLock lock(own_mutex_);
    own_encoder_.Encode(*frame, &health, *body);
  }
  if (gzip) Gzip(std::string(std::move(*body)), *body);
  return {200, kPrometheus, std::move(body), gzip};
}

net::Response Routes::ServePods() const {
  if (options_.pods == nullptr) {
    return Text(404, "/pods needs --pod-specs, which is the chart's podSpecs.enabled\n");
  }
  std::optional<std::string> list = options_.pods->PodList();
  if (!list) return Text(503, "waiting for the API server's first list of pods\n");
  return {200, kJson, std::make_shared<std::string>(*std::move(list))};
}

net::Response Routes::Readiness() const {
  const std::shared_ptr<const Frame> frame = store_.Latest();
  if (frame->inventory->generation == 0) return Text(503, kNotYetKnown);
  if (store_.IsStalled()) return Text(503, "CPU or memory sampling has stalled\n");
  if (HasProblem(Problem::kSocket)) return Text(503, kNoSocket);
  if (HasProblem(Problem::kCertificate)) return Text(503, "waiting for the serving certificate\n");
  const bool has_swept = std::ranges::all_of(
      store_.Subsystems(), [](const SubsystemHealth& s) { return s.last_sweep.has_value(); });
  if (!has_swept && !store_.LatestComplete()) return Text(503, "waiting for the first sweep\n");
  return Text(200, "ok");
}

}  // namespace cristat::serve
