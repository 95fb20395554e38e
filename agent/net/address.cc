#include "agent/net/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cristat::net {
namespace {

constexpr size_t kMaxUrlBytes = 2048;

struct HostAndPort {
  std::string host;  // Without brackets.
  uint16_t port = 0;
};

bool HasPort(absl::string_view text) {
  return absl::StrContains(text, ':') && !absl::EndsWith(text, "]");
}

// Boost.URL 1.81 cannot do this: it takes the host "10.0.0.1.nip.io" for 10.0.0.1 followed by a
// path, and the port 100000 for 34464.
absl::StatusOr<HostAndPort> SplitHostAndPort(absl::string_view text) {
  const size_t colon = text.rfind(':');
  absl::string_view host = text.substr(0, colon);
  if (absl::StartsWith(host, "[") && absl::EndsWith(host, "]") && host.size() > 2) {
    host = host.substr(1, host.size() - 2);
  } else if (absl::StrContains(host, ':')) {
    return absl::InvalidArgumentError("an IPv6 address goes in brackets, such as [::1]:9100");
  }
  const absl::string_view digits = text.substr(colon + 1);
  uint32_t port = 0;
  if (!std::all_of(digits.begin(), digits.end(), absl::ascii_isdigit) ||
      !absl::SimpleAtoi(digits, &port) || port == 0 || port > UINT16_MAX) {
    return absl::InvalidArgumentError("the port must be a number from 1 to 65535");
  }
  return HostAndPort{std::string{host}, static_cast<uint16_t>(port)};
}

}  // namespace

absl::StatusOr<ListenAddress> ParseListenAddress(absl::string_view text) {
  if (!HasPort(text) || absl::StrContains(text, '/')) {
    return absl::InvalidArgumentError("expected HOST:PORT, such as 127.0.0.1:9100");
  }
  const absl::StatusOr<HostAndPort> parts = SplitHostAndPort(text);
  if (!parts.ok()) return parts.status();
  ListenAddress address{
      .ip = absl::EqualsIgnoreCase(parts->host, "localhost") ? "127.0.0.1" : parts->host,
      .port = parts->port};
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, address.ip.c_str(), &v4) == 1) {
    address.loopback = ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  } else if (inet_pton(AF_INET6, address.ip.c_str(), &v6) == 1) {
    address.loopback = IN6_IS_ADDR_LOOPBACK(&v6);
  } else if (!address.ip.empty()) {
    return absl::InvalidArgumentError("the host must be an IP address, localhost or empty");
  }
  return address;
}

absl::StatusOr<HttpsUrl> ParseHttpsUrl(absl::string_view text) {
  constexpr absl::string_view kScheme = "https://";
  if (absl::StartsWithIgnoreCase(text, kScheme)) text.remove_prefix(kScheme.size());
  if (absl::StrContains(text, "://")) return absl::InvalidArgumentError("only https is supported");
  const absl::string_view authority = text.substr(0, text.find('/'));
  if (authority.empty() || authority.front() == ':' || text.find_first_of("@?#") != text.npos ||
      !std::all_of(text.begin(), text.end(), absl::ascii_isgraph) || text.size() > kMaxUrlBytes) {
    return absl::InvalidArgumentError("expected https://HOST[:PORT][/PREFIX]");
  }
  const absl::StatusOr<HostAndPort> parts =
      SplitHostAndPort(absl::StrCat(authority, HasPort(authority) ? "" : ":443"));
  if (!parts.ok()) return parts.status();
  return HttpsUrl{.authority = std::string{authority},
                  .host = parts->host,
                  .port = parts->port,
                  .prefix = std::string(absl::StripSuffix(text.substr(authority.size()), "/"))};
}

std::string JoinHostAndPort(const std::string& host, uint16_t port) {
  return absl::StrCat(absl::StrContains(host, ':') ? "[" + host + "]" : host, ":", port);
}

bool IsIpAddress(const std::string& host) {
  in6_addr any{};
  return inet_pton(AF_INET, host.c_str(), &any) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &any) == 1;
}

}  // namespace cristat::net
