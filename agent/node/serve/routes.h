#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "agent/kube/pod_watcher.h"
#include "agent/net/message.h"
#include "agent/node/sampling/current_frame.h"
#include "agent/node/views/cached_reply.h"
#include "agent/node/views/prometheus.h"

namespace cristat::serve {

// Answers the agent's HTTP paths from the current frame, and caches each page until the frame
// changes. The HTTP server's threads call it, several at a time.
class Routes {
 public:
  struct Options {
    // Fills in what only the caller knows: the counts of calls, and the process's own usage.
    std::function<void(Health&)> describe_process;
    std::vector<CopiedLabel> copied_labels;
    std::vector<std::string> hidden_groups;
    const kube::PodWatcher* pods = nullptr;  // Null without --pod-specs.
  };

  Routes(const CurrentFrame& current, const Store& store, Options options);

  net::Response Handle(const net::Request& request);

  // Frees the pages that nobody has asked for lately. Call it every few seconds.
  void ReleaseIdlePages();

 private:
  struct Page {
    CachedReply plain;
    CachedReply gzipped;
    std::atomic<MonoTime> keeps_plain_until;
    std::atomic<MonoTime> keeps_gzipped_until;
  };
  using Encode = absl::FunctionRef<void(const Frame&, std::string&)>;

  net::Response Serve(const net::Request& request, Page& page, absl::string_view content_type,
                      bool gzip, Encode encode);
  net::Response ServeOwnMetrics(const net::Request& request);
  net::Response ServePods() const;
  net::Response Readiness() const;

  const CurrentFrame& current_;
  const Store& store_;
  const Options options_;
  const WallTime started_at_ = WallNow();

  Page summary_;
  Page short_summary_;
  // Each encoder is used only inside its page's cache, which admits one thread at a time.
  Page resource_;
  PrometheusEncoder resource_encoder_;
  Page cadvisor_;
  PrometheusEncoder cadvisor_encoder_;
  Mutex own_mutex_;
  PrometheusEncoder own_encoder_ ABSL_GUARDED_BY(own_mutex_);
};

}  // namespace cristat::serve
