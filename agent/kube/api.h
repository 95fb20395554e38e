#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/base/clock.h"
#include "agent/kube/json.h"

namespace cristat::kube {

// Reads from a cluster's API server, and waits for each reply. The commands do that through
// kubectl, and the cluster's server with its own credentials.
class Api {
 public:
  virtual ~Api() = default;

  // Returns the body of the reply. A refusal has the server's own message. The code is
  // InvalidArgument for the status 400, PermissionDenied for 403, NotFound for 404 and OutOfRange
  // for 413. After Aborted, no later call can succeed.
  virtual absl::StatusOr<std::string> Fetch(const std::string& path, const std::string& accept,
                                            Duration timeout) = 0;

  // Like Fetch, for a JSON object.
  absl::Status Get(const std::string& path, Duration timeout, rapidjson::Document& document) {
    const absl::StatusOr<std::string> body = Fetch(path, "application/json", timeout);
    if (!body.ok()) return body.status();
    Parse(*body, document);
    return document.IsObject() ? absl::OkStatus()
                               : absl::UnavailableError("the API server did not answer in JSON");
  }
};

}  // namespace cristat::kube
