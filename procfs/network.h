#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace cristat::procfs {

struct Traffic {
  uint64_t bytes = 0;
  uint64_t packets = 0;
  uint64_t errors = 0;
  uint64_t dropped = 0;
  bool operator==(const Traffic&) const = default;
};

// One row of /proc/PID/net/dev.
struct Interface {
  std::string name;
  Traffic received;
  Traffic sent;
  bool operator==(const Interface&) const = default;
};

// Visits each row of /proc/PID/net/dev.
void ParseInterfaces(absl::string_view text, absl::FunctionRef<void(const Interface&)> visit);

// Return the interface of the default route with the lowest metric, given the text of net/route or
// net/ipv6_route.
std::optional<std::string> ParseDefaultRoute(absl::string_view text);
std::optional<std::string> ParseDefaultIpv6Route(absl::string_view text);

}  // namespace cristat::procfs
