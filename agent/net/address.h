#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cristat::net {

struct ListenAddress {
  std::string ip;  // Empty for all of the machine's addresses.
  uint16_t port = 0;
  bool loopback = false;
};

// Takes IPV4:PORT, [IPV6]:PORT, localhost:PORT or :PORT. Other names are refused: what they stand
// for can change, and with it who can connect.
absl::StatusOr<ListenAddress> ParseListenAddress(absl::string_view text);

struct HttpsUrl {
  std::string authority;  // Such as "[::1]:6443".
  std::string host;       // Such as "::1".
  uint16_t port = 443;
  std::string prefix;  // Goes before every path. Empty, or such as "/k8s".
};

// Takes [https://]HOST[:PORT][/PREFIX]. Errors do not quote it, as it could hold a password.
absl::StatusOr<HttpsUrl> ParseHttpsUrl(absl::string_view text);

// Returns a text such as "10.0.0.1:443" or "[::1]:443".
std::string JoinHostAndPort(const std::string& host, uint16_t port);

bool IsIpAddress(const std::string& host);

}  // namespace cristat::net
