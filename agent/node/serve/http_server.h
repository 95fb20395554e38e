#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/kube/https_options.h"
#include "agent/kube/review_limits.h"
#include "agent/net/server.h"

namespace cristat::serve {

struct HttpOptions {
  std::string http;  // The flag --http, or empty.
  bool http_allow_remote = false;
  kube::HttpsOptions secure;
};

struct HttpLimits : net::Limits, kube::ReviewLimits {
  // Returns limits that keep the process well within `memory_limit`, if it has one.
  static HttpLimits Within(std::optional<uint64_t> memory_limit);
};

// Serves on the addresses that the flags name, and returns null if they name none. An error is one
// line that names the flag and its value, and is InvalidArgument if that value can never work.
absl::StatusOr<std::unique_ptr<net::Server>> StartHttpServer(const HttpOptions& options,
                                                             const HttpLimits& limits,
                                                             net::Handler handler);

}  // namespace cristat::serve
