#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "agent/net/message.h"
#include "agent/sampling/current_frame.h"
#include "agent/views/cached.h"
#include "agent/views/prometheus.h"

namespace cristat::serve {

// Decides what each HTTP path gives. Any thread may call.
class Routes {
 public:
  // `describe_process` fills in what only its caller knows: the calls, and the process's own use.
  Routes(const CurrentFrame& current, const Store& store,
         std::function<void(Health&)> describe_process,
         const std::vector<CopiedLabel>& copied_labels);

  net::Response Handle(const net::Request& request);

 private:
  struct Page {
    Cached plain;
    Cached gzipped;
    std::atomic<MonoTime> keeps_plain_until;
  };
  using Encode = absl::FunctionRef<void(const Frame&, std::string&)>;

  net::Response Serve(const net::Request& request, Page& page, absl::string_view content_type,
                      bool gzip, Encode encode);
  net::Response ServeOwnMetrics(const net::Request& request);
  net::Response Readiness() const;

  const CurrentFrame& current_;
  const Store& store_;
  const std::function<void(Health&)> describe_process_;
  const UnixNanos started_at_ = WallNow();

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
