#include "agent/node/bpf/tcp_table.h"

#include <algorithm>

#include "agent/node/bpf/kernel_types.h"
#include "agent/node/bpf/loading.h"
// The program's header needs the records' types.
#include "agent/node/bpf/tcp.skel.h"

namespace cristat::bpf {
namespace {

// In the order of TcpCounter.
constexpr std::array<absl::string_view, kTcpCounters> kTcpCounterNames = {
    "TCP_MIB_ACTIVEOPENS",       "TCP_MIB_PASSIVEOPENS",
    "TCP_MIB_CURRESTAB",         "TCP_MIB_INSEGS",
    "TCP_MIB_OUTSEGS",           "TCP_MIB_RETRANSSEGS",
    "LINUX_MIB_LISTENOVERFLOWS", "LINUX_MIB_LISTENDROPS"};

}  // namespace

absl::StatusOr<std::unique_ptr<TcpTable>> TcpTable::Load(const cgroups::Layout& layout) {
  const cgroups::Controller controller = layout.primary();
  if (absl::Status status = CheckMounted(layout, controller); !status.ok()) return status;
  if (absl::Status status = CheckFewCpus(); !status.ok()) return status;
  const auto positions = FindEnumerators(kTcpCounterNames);
  if (!positions) return absl::UnavailableError("the kernel's BTF lacks the counters of TCP");
  const auto configure = [&](tcp_bpf& object) {
    object.rodata->hierarchy = HierarchyOf(layout, controller);
    std::ranges::copy(*positions, object.rodata->positions);
  };
  return Make<TcpTable>(layout, {controller}, LoadWalk<tcp_bpf>(configure));
}

std::optional<TcpTable::Reading> TcpTable::Find(const Slot* slot) const {
  const auto* record = RecordOf<TcpRecord>(slot);
  if (record == nullptr) return std::nullopt;
  const auto& counters = record->counters;
  Reading reading{.listen = {counters[kListenOverflows], counters[kListenDrops]}};
  reading.tcp.active_opens = counters[kActiveOpens];
  reading.tcp.passive_opens = counters[kPassiveOpens];
  // One CPU may count a connection's end, and be read after another that counts its start.
  reading.tcp.established = std::max<int64_t>(static_cast<int64_t>(counters[kEstablished]), 0);
  reading.tcp.received_segments = counters[kReceivedSegments];
  reading.tcp.sent_segments = counters[kSentSegments];
  reading.tcp.retransmitted_segments = counters[kRetransmittedSegments];
  return reading;
}

}  // namespace cristat::bpf
