#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "agent/http/message.h"
#include "agent/inventory/current_frame.h"
#include "agent/views/cached.h"
#include "agent/views/prometheus.h"

namespace cristat {

// What each HTTP path gives. Any thread may call.
class Routes {
 public:
  Routes(const CurrentFrame& current, const Store& store, const CallCounts& calls,
         const runtime::Client* runtime, const std::string& node_name,
         const std::vector<CopiedLabel>& copied_labels);

  http::Response Handle(const http::Request& request);

 private:
  struct Page {
    Cached plain;
    Cached gzipped;
  };
  using Encode = absl::FunctionRef<void(const Frame&, std::string&)>;

  http::Response Serve(const http::Request& request, Page& page, absl::string_view content_type,
                       bool gzip, Encode encode);
  http::Response ServeOwnMetrics(const http::Request& request);
  http::Response Readiness() const;

  const CurrentFrame& current_;
  const Store& store_;
  const CallCounts& calls_;
  const runtime::Client* runtime_;  // null when running alone
  const std::string node_name_;
  const UnixNanos started_at_ = WallNow();

  Page summary_;
  Page short_summary_;
  // Each encoder is used only inside its page's cache, which admits one thread at a time.
  Page resource_;
  PrometheusEncoder resource_encoder_;
  Page cadvisor_;
  PrometheusEncoder cadvisor_encoder_;
  std::mutex own_mutex_;
  PrometheusEncoder own_encoder_;
};

}  // namespace cristat
