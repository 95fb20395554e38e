#include "procfs/tcp.h"

#include "agent/node/collectors/pod_process.h"
#include "agent/node/collectors/registry.h"

namespace cristat {
namespace {

// Reads each pod's TCP totals. Telling more socket states apart would mean walking the node's whole
// socket table for each pod.
class TcpCollector : public Collector {
 public:
  explicit TcpCollector(const LinuxContext& context) : context_(context) {}

  Outcome Collect(const Inputs& inputs, Scope scope) override {
    const Inventory& inventory = *inputs.inventory;
    samples_.KeepIf([&](Key key) { return inventory.IsLive(key); });
    received_.KeepIf([&](Key key) { return inventory.IsLive(key); });
    slots_.KeepIf([&](Key key) { return inventory.IsLive(key); });
    if (table_ != nullptr && scope == Scope::kAll) table_->Sweep(reader_);
    for (const Pod& pod : inventory.pods) {
      const Sandbox& sandbox = *pod.sandbox;
      // Other pods' sockets are the node's, or are not in the node's kernel.
      const bool has_own =
          sandbox.pod.live && sandbox.described && !sandbox.host_network && !sandbox.isolated;
      if (has_own && (scope == Scope::kAll || samples_.Find(sandbox.pod.key) == nullptr)) {
        const auto known = Find(sandbox.pause);
        Read(pod, scope == Scope::kAll ? known : std::nullopt);
      }
    }
    context_.publisher.Publish(&Frame::tcp, samples_);
    return {TakeFaults(reader_)};
  }

 private:
  std::optional<bpf::TcpTable::Reading> Find(const Target& pause) {
    if (table_ == nullptr || !pause.IsReadable()) return std::nullopt;
    return table_->Find(
        slots_.FindOr(pause.key, [&] { return table_->Watch(pause.cgroup); }).get());
  }

  // `known` spares the two files that take longest to print.
  void Read(const Pod& pod, const std::optional<bpf::TcpTable::Reading>& known) {
    const Key key = pod.sandbox->pod.key;
    Sample<Tcp> sample{{}, WallNow()};
    Count received;
    const auto read = [&](const std::string& process) {
      const auto counters =
          known ? known->tcp : reader_.Parse(process, "net/snmp", procfs::ParseTcpCounters);
      if (!counters) return false;
      received = counters->received_segments;
      sample.established = counters->established;
      sample.active_opens = counters->active_opens;
      sample.passive_opens = counters->passive_opens;
      sample.sent_segments = counters->sent_segments;
      sample.retransmitted_segments = counters->retransmitted_segments;
      if (known) {
        sample.listen_overflows = known->listen.overflows;
        sample.listen_drops = known->listen.drops;
      }
      return CountSockets(process, sample) &&
             (known || ReadListeners(process, key, received, sample));
    };
    // /metrics has no timestamps, so an old sample would pass for the present one.
    if (!ReadThroughProcess(reader_, context_.host.proc_root, pod, read)) {
      return samples_.KeepIf([key](Key other) { return other != key; });
    }
    samples_.Emplace(key, sample);
    received_.Emplace(key, received);
  }

  bool CountSockets(const std::string& process, Tcp& tcp) {
    const auto [in_use, time_wait] =
        procfs::ParseTcpSockets(reader_.Read(process, "net/sockstat").value_or(""));
    const auto of_ipv6 = reader_.Read(process, "net/sockstat6");
    // A kernel without IPv6 has no such file.
    if (!in_use || (!of_ipv6 && !reader_.gone())) return false;
    const uint64_t all = *in_use + procfs::ParseTcpSockets(of_ipv6.value_or("")).in_use.value_or(0);
    tcp.time_wait = time_wait;
    tcp.other = Remainder(all, tcp.established);
    return true;
  }

  // Skips netstat, the costliest file, if no segment has arrived: no listener can have dropped one.
  bool ReadListeners(const std::string& process, Key key, Count received, Tcp& tcp) {
    if (const Tcp* last = samples_.Find(key); last != nullptr && *received_.Find(key) == received) {
      tcp.listen_overflows = last->listen_overflows;
      tcp.listen_drops = last->listen_drops;
      return true;
    }
    const auto text = reader_.Read(process, "net/netstat");
    const procfs::ListenCounters listen = procfs::ParseListenCounters(text.value_or(""));
    tcp.listen_overflows = listen.overflows;
    tcp.listen_drops = listen.drops;
    return text.has_value();
  }

  const LinuxContext context_;
  bpf::TcpTable* const table_ = context_.bpf.tcp();
  SlotMap<std::shared_ptr<const bpf::Table::Slot>> slots_;  // By the key of the pause container.
  procfs::FileReader reader_;
  Samples<Tcp> samples_;
  SlotMap<Count> received_;  // Segments that each pod had received at its last sample.
};

}  // namespace

std::unique_ptr<Collector> MakeTcpCollector(const LinuxContext& context) {
  return std::make_unique<TcpCollector>(context);
}

}  // namespace cristat
