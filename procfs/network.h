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

struct Interface {
  std::string name;  // It has at most 15 bytes, so it needs no allocation.
  Traffic received;
  Traffic sent;
  bool operator==(const Interface&) const = default;
};

// Visits each row of /proc/PID/net/dev.
void ParseInterfaces(absl::string_view text, absl::FunctionRef<void(const Interface&)> visit);

// These return the interface of the default route with the lowest metric, from net/route and
// net/ipv6_route.
std::optional<std::string> ParseDefaultRoute(absl::string_view text);
std::optional<std::string> ParseDefaultIpv6Route(absl::string_view text);

}  // namespace cristat::procfs
