#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// How a pod asks for its application's own metrics to be read.
namespace cristat {

inline constexpr const char* kAppMetricsAnnotation = "cristat.io/metrics";

// The annotations as the pod has them. All are empty unless `metrics` is set.
struct AppAnnotations {
  std::string metrics;
  std::string port;
  std::string path;
  std::string scheme;

  // `value_of` returns "" for an annotation that the pod lacks.
  static AppAnnotations Read(absl::FunctionRef<std::string(const char* key)> value_of);

  bool operator==(const AppAnnotations&) const = default;
};

// The page to read at the pod's address, and what to keep of it.
struct AppTarget {
  std::vector<std::string> names;  // Sorted.
  uint16_t port = 0;
  std::string path;

  // An error is InvalidArgument, and goes on from the pod's name: "its annotation ...".
  static absl::StatusOr<AppTarget> Parse(const AppAnnotations& annotations, bool uses_host_network);

  bool operator==(const AppTarget&) const = default;
};

}  // namespace cristat
