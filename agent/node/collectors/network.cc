#include "procfs/network.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/model/derived.h"
#include "agent/node/collectors/pod_process.h"
#include "agent/node/collectors/registry.h"
#include "agent/node/sampling/cpu_budget.h"

namespace cristat {
namespace {

// A pod that may manage its own network decides how many there are.
constexpr size_t kMaxPodInterfaces = 64;

// On the node, interfaces with these names are the host ends of containers' links, which kubelet
// leaves out too. In a pod a name says nothing of what a link is.
bool IsContainerLink(absl::string_view name) {
  return std::ranges::any_of(std::array{"veth", "docker", "nerdctl"},
                             [name](const char* p) { return absl::StartsWithIgnoreCase(name, p); });
}

Traffic ToTraffic(const procfs::Traffic& traffic) {
  return {traffic.bytes, traffic.packets, traffic.errors, traffic.dropped};
}

// Sets `has_more` if a pod has more interfaces than are kept.
std::optional<Network> ParseNetwork(absl::string_view text, absl::string_view default_name,
                                    Role role, bool& has_more) {
  Network network;
  auto& interfaces = network.interfaces;
  procfs::ParseInterfaces(text, [&](const procfs::Interface& row) {
    if (row.name == "lo") return;
    if (row.name != default_name) {
      if (role == Role::kNode && IsContainerLink(row.name)) return;
      if (role != Role::kNode && (has_more |= interfaces.size() >= kMaxPodInterfaces)) return;
    }
    Interface valid{ValidUtf8(row.name), ToTraffic(row.received), ToTraffic(row.sent)};
    // Two names that are not UTF-8 may have become the same.
    if (std::ranges::count(interfaces, valid.name, &Interface::name) > 0) return;
    const bool is_default = row.name == default_name;
    interfaces.insert(is_default ? interfaces.begin() : interfaces.end(), std::move(valid));
  });
  return interfaces.empty() ? std::nullopt : std::optional(std::move(network));
}

// A new interface counts from its next reading on.
std::optional<BytesPerSecond> RateBetween(const Network& before, const Network& after, Role role,
                                          Duration elapsed) {
  if (elapsed <= 0s) return std::nullopt;
  std::optional<BytesPerSecond> rate;
  for (const Interface& to : CountedInterfaces(after, role)) {
    const auto* from = std::ranges::find(before.interfaces, to.name, &Interface::name);
    if (from == before.interfaces.end()) continue;
    if (to.received.bytes < from->received.bytes || to.sent.bytes < from->sent.bytes) return {};
    if (!rate) rate.emplace();
    rate->received +=
        static_cast<double>(to.received.bytes - from->received.bytes) / InSeconds(elapsed);
    rate->sent += static_cast<double>(to.sent.bytes - from->sent.bytes) / InSeconds(elapsed);
  }
  return rate;
}

class NetworkCollector : public Collector {
 public:
  explicit NetworkCollector(const LinuxContext& context)
      : context_(context), reader_(&context.budget) {}

  Outcome Collect(const Inputs& inputs, Scope scope) override {
    const Inventory& inventory = *inputs.inventory;
    // An open table keeps its network namespace alive.
    tables_.KeepIf([&](Key key) { return inventory.IsLive(key); });
    read_at_.KeepIf([&](Key key) { return inventory.Has(key); });
    samples_.KeepIf([&](Key key) { return inventory.Has(key); });
    accounts_.KeepIf([&](Key key) { return inventory.IsLive(key); });
    if (scope == Scope::kAll) {
      budget_.BeginSweep();
      ReadNode(inventory.node());
    }
    for (const Pod& pod : inventory.pods) {
      const Target& target = pod.sandbox->pod;
      if (!target.live) continue;
      if (pod.sandbox->host_network) {
        CopyUplink(inventory.node(), target);
      } else if (scope == Scope::kAll || samples_.Find(target.key) == nullptr) {
        // The kernel writes out every interface, and a pod may have thousands.
        CpuBudget::Meter meter(budget_, accounts_.FindOrAdd(target.key));
        if (meter.HasCredit()) ReadPod(pod);
      }
    }
    context_.publisher.Publish(&Frame::network, samples_);
    return {.faults = TakeFaults(reader_), .pods_behind = budget_.pods_behind()};
  }

 private:
  static procfs::KeptFile NewTable() {
    return procfs::KeptFile("net/dev", procfs::KeptFile::kManyRecords);
  }

  void ReadNode(const Target& node) {
    // PID 1 is in the node's network namespace, wherever cristat is.
    std::string process = context_.host.proc_root + "/1";
    if (!procfs::Exists(process + "/net/dev")) process = context_.host.proc_root;
    const uint64_t faults_before = reader_.fault_count();
    auto uplink = procfs::ParseDefaultRoute(reader_.Read(process, "net/route").value_or(""));
    if (!uplink) {
      uplink = procfs::ParseDefaultIpv6Route(reader_.Read(process, "net/ipv6_route").value_or(""));
    }
    if (!uplink && reader_.fault_count() != faults_before && samples_.Find(node.key)) return;
    const WallTime now = WallNow();
    const auto text = reader_.Read(process, "net/dev").value_or("");
    bool has_more = false;
    if (auto network = ParseNetwork(text, uplink.value_or("eth0"), Role::kNode, has_more)) {
      Record(node, {*std::move(network), now});
    }
  }

  void Record(const Target& target, Sample<Network> sample) {
    const Key key = target.key;
    const MonoTime now = MonoNow();
    const MonoTime last_read_at = std::exchange(read_at_.FindOrAdd(key, now), now);
    if (const Network* before = samples_.Find(key))
      sample.rate = RateBetween(*before, sample, target.role, now - last_read_at);
    samples_.Emplace(key, std::move(sample));
  }

  // The node's other links are mostly those of other pods.
  void CopyUplink(const Target& node, const Target& pod) {
    if (const Sample<Network>* host = samples_.Find(node.key)) {
      samples_.Emplace(pod.key, Sample<Network>{{{host->interfaces.front()}}, host->time});
    }
  }

  // Once open, the table outlives the process through which it was found.
  void ReadPod(const Pod& pod) {
    const Sandbox& sandbox = *pod.sandbox;
    procfs::KeptFile& table = tables_.FindOr(sandbox.pod.key, NewTable);
    const auto read = [&](absl::string_view process) -> std::optional<Sample<Network>> {
      const WallTime now = WallNow();
      bool has_more = false;
      auto network =
          ParseNetwork(reader_.Read(process, table).value_or(""), "eth0", Role::kPod, has_more);
      if (has_more) {
        reader_.AddFault("pod " + sandbox.name, absl::StrCat("only ", kMaxPodInterfaces,
                                                             " of its interfaces are reported"));
      }
      if (!network) return std::nullopt;
      return Sample<Network>{*std::move(network), now};
    };
    std::optional<Sample<Network>> sample;
    if (table.is_open()) {
      sample = read("");
    } else if (!ReadThroughProcess(reader_, context_.host.proc_root, pod, [&](const auto& process) {
                 table = NewTable();
                 return (sample = read(process)).has_value();
               })) {
      table = NewTable();
      return;
    }
    if (sample) Record(sandbox.pod, *std::move(sample));
  }

  const LinuxContext context_;
  procfs::FileReader reader_;
  CpuBudget budget_{2ms};
  SlotMap<CpuBudget::Account> accounts_;
  SlotMap<procfs::KeptFile> tables_;
  SlotMap<MonoTime> read_at_;
  Samples<Network> samples_;
};

}  // namespace

std::unique_ptr<Collector> MakeNetworkCollector(const LinuxContext& context) {
  return std::make_unique<NetworkCollector>(context);
}

}  // namespace cristat
