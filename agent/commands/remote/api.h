#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/base/clock.h"
#include "agent/kube/json.h"

namespace cristat::remote {

// Reads JSON from a cluster's API server with the user's credentials. proxy.h implements it.
class Api {
 public:
  virtual ~Api() = default;

  // A refusal has the server's own message. The code is InvalidArgument for the status 400,
  // PermissionDenied for 403, NotFound for 404 and OutOfRange for 413. After Aborted, no later call
  // can succeed.
  virtual absl::Status Get(const std::string& path, Duration timeout,
                           rapidjson::Document& document) = 0;
};

}  // namespace cristat::remote
