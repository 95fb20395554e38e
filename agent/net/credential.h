#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace cristat::net {

// A certificate, key or token: in the file at `path`, given as `text`, or missing.
struct Credential {
  std::string path;
  std::string text;

  bool empty() const { return path.empty() && text.empty(); }

  // A file that is empty or larger than 1 MiB is an error. Errors name the file.
  absl::StatusOr<std::string> Read() const;
};

}  // namespace cristat::net
