// The parsers, the sweep and the encoders by themselves, on a made-up node of 110 pods whose
// cgroups are plain files. So the kernel's own work is left out; sweep_timer.cc has that.

#include <benchmark/benchmark.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/history/wire/snapshot_messages.h"
#include "agent/node/collectors/registry.h"
#include "agent/node/sampling/store.h"
#include "agent/node/sampling/take_snapshot.h"
#include "agent/node/views/cri_metrics.h"
#include "agent/node/views/cri_stats.h"
#include "agent/node/views/gzip.h"
#include "agent/node/views/prometheus.h"
#include "agent/node/views/summary.h"
#include "cgroups/block_io.h"
#include "cgroups/cpu.h"
#include "cgroups/memory.h"
#include "procfs/network.h"

namespace cristat {
namespace {

constexpr int kPods = 110;
constexpr absl::string_view kCpuStat =
    "usage_usec 81234567\nuser_usec 61234567\nsystem_usec 20000000\nnr_periods 4321\n"
    "nr_throttled 12\nthrottled_usec 345678\nnr_bursts 0\nburst_usec 0\n";
constexpr absl::string_view kPressure =
    "some avg10=0.97 avg60=0.81 avg300=0.21 total=860994\n"
    "full avg10=0.57 avg60=0.54 avg300=0.14 total=577380\n";
constexpr absl::string_view kIoStat =
    "254:0 rbytes=40960000 wbytes=1236992 rios=1000 wios=302 dbytes=0 dios=0\n";
constexpr absl::string_view kInterfaces =
    "Inter-| Receive | Transmit\n face |bytes packets|bytes packets\n"
    "    lo: 4096 32 0 0 0 0 0 0 4096 32 0 0 0 0 0 0\n"
    "  eth0: 12345678901 2000000 0 0 0 0 0 0 98765432 100000 0 0 0 0 0 0\n";

// As long as a real one, most of which is of no interest.
std::string MemoryStat() {
  std::string text;
  for (const char* key : {"anon", "file", "file_mapped", "inactive_file", "active_file",
                          "slab_reclaimable", "pgfault", "pgmajfault"}) {
    absl::StrAppend(&text, key, " 1234944\n");
    for (int i = 0; i < 5; ++i) absl::StrAppend(&text, "workingset_", key, i, " 0\n");
  }
  return text;
}

class MadeUpNode {
 public:
  explicit MadeUpNode(bool skips_unchanged) {
    std::string name = std::filesystem::temp_directory_path() / "cristat-bench-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) std::abort();
    root_ = name;
    auto inventory = std::make_shared<Inventory>();
    inventory->generation = 1;
    inventory->groups.push_back({NewTarget(Role::kNode, "/")});
    for (int i = 0; i < kPods; ++i) inventory->pods.push_back(NewPod(i));
    inventory->Index();
    store_.PublishInventory(inventory);
    host_.layout = *cgroups::Layout::Discover(root_, "/proc");
    context_.skips_unchanged = skips_unchanged;
    for (CollectorFactory* make :
         {MakeCpuModesCollector, MakeMemoryDetailCollector, MakeBlockIoCollector,
          MakePressureCollector, MakePidsCollector}) {
      make(context_)->Collect(store_.InputsForSweep(), Scope::kAll);
    }
    cpu_ = MakeCpuCollector(context_);
    memory_ = MakeMemoryCollector(context_);
    Sweep();
  }
  ~MadeUpNode() { std::filesystem::remove_all(root_); }

  void Sweep() {
    cpu_->Collect(store_.InputsForSweep(), Scope::kAll);
    memory_->Collect(store_.InputsForSweep(), Scope::kAll);
  }

  std::shared_ptr<const Frame> frame() const { return store_.Latest(); }

 private:
  Target NewTarget(Role role, const std::string& cgroup) {
    std::filesystem::create_directories(root_ + cgroup);
    const std::string memory_stat = MemoryStat();
    for (const auto& [file, text] :
         {std::pair<const char*, absl::string_view>{"cpu.stat", kCpuStat},
          {"cgroup.controllers", "cpu memory io pids\n"},
          {"cgroup.procs", "7\n8\n"},
          {"cpu.max", "50000 100000\n"},
          {"memory.current", "12349440\n"},
          {"memory.max", "134217728\n"},
          {"memory.swap.current", "0\n"},
          {"memory.events", "max 0\noom_kill 0\n"},
          {"memory.stat", memory_stat},
          {"pids.current", "2\n"},
          {"io.stat", kIoStat},
          {"cpu.pressure", kPressure},
          {"memory.pressure", kPressure},
          {"io.pressure", kPressure}}) {
      std::ofstream(absl::StrCat(root_, cgroup, "/", file)) << text;
    }
    ++targets_;
    return {{targets_, targets_}, role, /*live=*/true, cgroup};
  }

  Identity NewIdentity(const std::string& name) const {
    return {.id = absl::StrFormat("%064x", targets_),
            .name = name,
            .created_at = WallNow(),
            .labels = {{"io.kubernetes.pod.name", name}, {"io.kubernetes.pod.namespace", "team"}},
            .annotations = {{"io.kubernetes.container.hash", "5f45595b"}}};
  }

  Pod NewPod(int number) {
    const std::string cgroup = absl::StrFormat("/kubepods/burstable/pod%032x", number);
    const auto below = [&] { return absl::StrFormat("%s/%064x", cgroup, targets_); };
    auto sandbox = std::make_shared<Sandbox>(Sandbox{NewIdentity(absl::StrCat("web-", number)),
                                                     NewTarget(Role::kPod, cgroup),
                                                     NewTarget(Role::kPause, below())});
    sandbox->described = true;
    Pod pod{sandbox};
    for (const char* name : {"app", "sidecar"}) {
      pod.containers.push_back(std::make_shared<Container>(
          Container{NewIdentity(name), NewTarget(Role::kContainer, below()),
                    Container::State::kRunning, "registry.test/web:1", "", "", false, true}));
    }
    return pod;
  }

  std::string root_;
  uint32_t targets_ = 0;
  Host host_;
  Store store_;
  procfs::DescriptorBudget budget_{INT32_MAX};
  LinuxContext context_{{store_, std::chrono::seconds(1)}, host_, budget_};
  std::unique_ptr<Collector> cpu_;
  std::unique_ptr<Collector> memory_;
};

void Parse(benchmark::State& state, const std::string& text, void (*parse)(absl::string_view)) {
  while (state.KeepRunning()) parse(text);
  state.SetBytesProcessed(state.iterations() * std::ssize(text));
}
BENCHMARK_CAPTURE(Parse, cpu_stat, std::string{kCpuStat}, [](absl::string_view text) {
  benchmark::DoNotOptimize(cgroups::ParseCpuStat(text));
});
BENCHMARK_CAPTURE(Parse, memory_stat, MemoryStat(), [](absl::string_view text) {
  benchmark::DoNotOptimize(cgroups::ParseMemoryStat(text, cgroups::Version::kV2));
});
BENCHMARK_CAPTURE(Parse, pressure, std::string{kPressure}, [](absl::string_view text) {
  benchmark::DoNotOptimize(procfs::ParsePressure(text));
});
BENCHMARK_CAPTURE(Parse, io_stat, std::string{kIoStat}, [](absl::string_view text) {
  cgroups::BlockIo io;
  cgroups::ParseIoStat(text, io);
  benchmark::DoNotOptimize(io);
});
BENCHMARK_CAPTURE(Parse, interfaces, std::string{kInterfaces}, [](absl::string_view text) {
  procfs::ParseInterfaces(text, [](const auto& row) { benchmark::DoNotOptimize(row); });
});

void Sweep(benchmark::State& state, bool skips_unchanged) {
  MadeUpNode node(skips_unchanged);
  while (state.KeepRunning()) node.Sweep();
}
BENCHMARK_CAPTURE(Sweep, reading_all, false);
BENCHMARK_CAPTURE(Sweep, skipping_idle, true);

struct Encoders {
  CriStatsEncoder cri;
  PrometheusEncoder resource{kResource, {}};
  PrometheusEncoder cadvisor{kCadvisor, {}};
  std::string plain;
};

void Encode(benchmark::State& state, void (*encode)(Encoders&, const Frame&, std::string&)) {
  static const std::shared_ptr<const Frame> frame = MadeUpNode(true).frame();
  Encoders encoders;
  std::string reply;
  while (state.KeepRunning()) encode(encoders, *frame, reply);
  state.SetBytesProcessed(state.iterations() * std::ssize(reply));
}
BENCHMARK_CAPTURE(Encode, container_stats, [](Encoders& e, const Frame& frame, std::string& out) {
  e.cri.EncodeContainers(frame, SelectContainers(*frame.inventory, "", "", {}), out);
});
BENCHMARK_CAPTURE(Encode, pod_stats, [](Encoders& e, const Frame& frame, std::string& out) {
  e.cri.EncodePods(frame, SelectPods(*frame.inventory, "", {}), out);
});
BENCHMARK_CAPTURE(Encode, pod_metrics, [](Encoders&, const Frame& frame, std::string& out) {
  EncodeCriMetrics(frame, out);
});
BENCHMARK_CAPTURE(Encode, snapshot, [](Encoders&, const Frame& frame, std::string& out) {
  out = snapshot::Serialize(TakeSnapshot(frame, {}, Store()));
});
BENCHMARK_CAPTURE(Encode, summary, [](Encoders&, const Frame& frame, std::string& out) {
  EncodeSummary(frame, SummaryDetail::kFull, out);
});
BENCHMARK_CAPTURE(Encode, resource, [](Encoders& e, const Frame& frame, std::string& out) {
  e.resource.Encode(frame, nullptr, out);
});
BENCHMARK_CAPTURE(Encode, cadvisor, [](Encoders& e, const Frame& frame, std::string& out) {
  e.cadvisor.Encode(frame, nullptr, out);
});
BENCHMARK_CAPTURE(Encode, cadvisor_gzipped, [](Encoders& e, const Frame& frame, std::string& out) {
  e.cadvisor.Encode(frame, nullptr, e.plain);
  Gzip(e.plain, out);
});

}  // namespace
}  // namespace cristat
