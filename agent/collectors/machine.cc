#include <sys/utsname.h>

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/base/text.h"
#include "agent/collectors/collector.h"
#include "procfs/system.h"

namespace cristat {
namespace {

constexpr Duration kDescriptionPeriod = std::chrono::minutes(1);

// What belongs to the machine and to no cgroup.
class MachineCollector : public Collector {
 public:
  explicit MachineCollector(const CollectorContext& context)
      : context_(context), host_(context.host) {}

  Outcome Collect(const Inventory& inventory, Scope scope) override {
    if (scope != Scope::kAll) return {};
    node_ = inventory.node().key;
    time_ = WallNow();
    if (const auto load = reader_.Parse(host_.proc_root, "loadavg", procfs::ParseLoad)) {
      Publish(NodeLoad{*load, ReadTaskLimit()});
    }
    Publish(ReadBlockDevices());
    if (!described_at_ || MonoNow() - *described_at_ >= kDescriptionPeriod) {
      Publish(Describe());
      described_at_ = MonoNow();
    }
    Outcome outcome{reader_.TakeFaults()};
    CheckClock(outcome.faults);
    return outcome;
  }

 private:
  template <typename Value>
  void Publish(Value value) {
    Table<Value> table;
    table.Emplace(node_, Sample<Value>{std::move(value), time_});
    context_.store.Publish(std::move(table));
  }

  // Rates and schedules do not mind a step, but clients see it in the timestamps.
  void CheckClock(procfs::Faults& faults) {
    const Instant before = std::exchange(clocks_, Instant::Now());
    const Duration step = Duration{clocks_.wall - before.wall} - (clocks_.mono - before.mono);
    if (std::chrono::abs(step) > std::chrono::seconds(2)) {
      faults.Add("the clock",
                 absl::StrCat("it has stepped by ", std::llround(InSeconds(step)), " s"));
    }
  }

  Count ReadTaskLimit() {
    const Count pids = reader_.Parse(host_.proc_root, "sys/kernel/pid_max", procfs::ParseCount);
    const Count threads =
        reader_.Parse(host_.proc_root, "sys/kernel/threads-max", procfs::ParseCount);
    return pids && threads ? std::min(pids, threads) : std::nullopt;
  }

  BlockDevices ReadBlockDevices() {
    BlockDevices block;
    for (const procfs::Disk& disk :
         procfs::ParseDisks(reader_.Read(host_.proc_root, "diskstats").value_or(""))) {
      block.devices.push_back({disk.device, ValidUtf8("/dev/" + disk.name)});
    }
    return block;
  }

  // The first of `names` that has a line. Some are for root alone, which is no fault.
  static std::string FirstLine(const std::string& root, std::initializer_list<const char*> names) {
    procfs::FileReader reader;
    for (const char* name : names) {
      absl::string_view text = reader.Read(root, name).value_or("");
      const absl::string_view line = absl::StripAsciiWhitespace(procfs::TakeLine(text));
      if (!line.empty()) return ValidUtf8(line);
    }
    return "";
  }

  std::string ReadOsVersion() {
    auto text = reader_.Read(host_.root, "etc/os-release");
    if (!text) text = reader_.Read(host_.root, "usr/lib/os-release");
    return ValidUtf8(procfs::ParseOsName(text.value_or("")));
  }

  Machine Describe() {
    Machine machine;
    if (const auto stat = reader_.Parse(host_.proc_root, "stat", procfs::ParseKernelStat)) {
      machine.boot_time_s = stat->boot_time_s;
      if (stat->cpus > 0) machine.cpus = stat->cpus;
    }
    if (const auto memory = reader_.Parse(host_.proc_root, "meminfo", procfs::ParseMemoryInfo)) {
      machine.memory = memory->total;
      machine.swap = memory->swap_total;
    }
    machine.topology =
        procfs::ParseCpuTopology(reader_.Read(host_.proc_root, "cpuinfo").value_or(""));
    machine.boot_id = FirstLine(host_.proc_root, {"sys/kernel/random/boot_id"});
    machine.machine_id = FirstLine(host_.root, {"etc/machine-id", "var/lib/dbus/machine-id"});
    machine.system_uuid = FirstLine("/sys", {"class/dmi/id/product_uuid"});
    if (machine.system_uuid.empty()) machine.system_uuid = machine.machine_id;
    if (utsname system{}; uname(&system) == 0) machine.kernel_version = ValidUtf8(system.release);
    machine.os_version = ReadOsVersion();
    return machine;
  }

  const CollectorContext& context_;
  const Host& host_;
  procfs::FileReader reader_;
  Instant clocks_ = Instant::Now();
  Key node_;
  UnixNanos time_ = 0;
  std::optional<MonoTime> described_at_;
};

}  // namespace

std::unique_ptr<Collector> MakeMachineCollector(const CollectorContext& context) {
  return std::make_unique<MachineCollector>(context);
}

}  // namespace cristat
