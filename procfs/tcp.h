#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "procfs/parse.h"

// These parse the totals that the kernel keeps for a network namespace, in /proc/PID/net. Reading
// them takes the same time however many sockets there are, unlike reading the file `tcp`.
namespace cristat::procfs {

struct TcpCounters {
  Count established;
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
  Count in_use;  // It leaves out those in TIME_WAIT.
  Count time_wait;
};

// Parses `sockstat` or `sockstat6`. The first has the sockets in TIME_WAIT of both families.
TcpSockets ParseTcpSockets(absl::string_view text);

}  // namespace cristat::procfs
