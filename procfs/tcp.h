#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "procfs/parse.h"

// Parsers for the TCP totals of a network namespace, in /proc/PID/net. Unlike the file `tcp`, these
// files cost the same to read however many sockets there are.
namespace cristat::procfs {

struct TcpCounters {
  Count established;  // Includes CLOSE_WAIT from about Linux 6.10.
  Count active_opens;
  Count passive_opens;
  Count received_segments;
  Count sent_segments;
  Count retransmitted_segments;
};

// Parses `snmp`, whose TCP counters cover IPv6 too.
std::optional<TcpCounters> ParseTcpCounters(absl::string_view text);

struct ListenCounters {
  Count overflows;
  Count drops;
};

// Parses `netstat`.
ListenCounters ParseListenCounters(absl::string_view text);

struct TcpSockets {
  Count in_use;  // Excludes TIME_WAIT.
  Count time_wait;
};

// Parses `sockstat` or `sockstat6`. Only `sockstat` has TIME_WAIT, for IPv4 and IPv6 together.
TcpSockets ParseTcpSockets(absl::string_view text);

// Returns the sockets of all kinds, from the same sockstat.
Count ParseSocketsInUse(absl::string_view text);

}  // namespace cristat::procfs
