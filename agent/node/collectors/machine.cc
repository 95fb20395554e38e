#include <sys/utsname.h>

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/node/collectors/registry.h"
#include "procfs/system.h"

namespace cristat {
namespace {

constexpr Duration kDescriptionPeriod = 1min;

// Reads what belongs to the machine and to no cgroup.
class MachineCollector : public Collector {
 public:
  explicit MachineCollector(const LinuxContext& context) : context_(context), host_(context.host) {}

  Outcome Collect(const Inputs& /*inputs*/, Scope scope) override {
    if (scope != Scope::kAll) return {};
    time_ = WallNow();
    if (const auto load = reader_.Parse(host_.proc_root, "loadavg", procfs::ParseLoad)) {
      Publish(&Frame::load, NodeLoad{load->average1, load->average5, load->average15, load->tasks,
                                     ReadTaskLimit()});
    }
    // Device names become labels, so a failed read keeps the last ones.
    if (const auto text = reader_.Read(host_.proc_root, "diskstats"))
      Publish(&Frame::block_devices, BlockDevicesIn(*text));
    if (!described_at_ || MonoNow() - *described_at_ >= kDescriptionPeriod) {
      procfs::FileReader reader;  // Some files are for root alone, which is no fault.
      Machine machine = Describe(reader);
      if (!reader.hit_resource_limit()) {
        Publish(&Frame::machine, std::move(machine));
        described_at_ = MonoNow();
      }
    }
    Outcome outcome{TakeFaults(reader_)};
    CheckClock(outcome.faults);
    return outcome;
  }

 private:
  template <typename Value>
  void Publish(NodeSample<Value> Frame::*member, Value value) {
    context_.publisher.Publish(member, {std::move(value), time_});
  }

  // Reports a step of the wall clock. Rates and schedules are immune, but timestamps are not.
  void CheckClock(Faults& faults) {
    const Instant before = std::exchange(clocks_, Instant::Now());
    const Duration step = Duration{clocks_.wall - before.wall} - (clocks_.mono - before.mono);
    if (std::chrono::abs(step) > 2s) {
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

  static BlockDevices BlockDevicesIn(absl::string_view diskstats) {
    BlockDevices block;
    for (const procfs::Disk& disk : procfs::ParseDisks(diskstats)) {
      block.devices.push_back(
          {{disk.device.major, disk.device.minor}, ValidUtf8("/dev/" + disk.name)});
    }
    return block;
  }

  // The text of the first of `paths` that has any.
  static absl::string_view FirstText(procfs::FileReader& reader,
                                     std::initializer_list<std::string> paths) {
    for (const std::string& path : paths) {
      const auto text = absl::StripAsciiWhitespace(reader.Read("", path).value_or(""));
      if (!text.empty()) return text;
    }
    return "";
  }

  Machine Describe(procfs::FileReader& reader) const {
    const auto first_line = [&](std::initializer_list<std::string> paths) {
      absl::string_view text = FirstText(reader, paths);
      return ValidUtf8(absl::StripAsciiWhitespace(procfs::TakeLine(text)));
    };
    Machine machine;
    if (const auto stat = reader.Parse(host_.proc_root, "stat", procfs::ParseKernelStat)) {
      machine.boot_time_s = stat->boot_time_s;
      if (stat->cpus > 0) machine.cpus = stat->cpus;
    }
    if (const auto memory = reader.Parse(host_.proc_root, "meminfo", procfs::ParseMemoryInfo)) {
      machine.memory = memory->total;
      machine.swap = memory->swap_total;
    }
    const procfs::CpuTopology topology = procfs::ReadCpuTopology(reader, "/sys/devices/system/cpu");
    machine.physical_cores = topology.cores;
    machine.sockets = topology.sockets;
    machine.boot_id = first_line({host_.proc_root + "/sys/kernel/random/boot_id"});
    machine.machine_id = first_line(
        {host_.LocalPath("/etc/machine-id"), host_.LocalPath("/var/lib/dbus/machine-id")});
    machine.system_uuid = first_line({"/sys/class/dmi/id/product_uuid"});
    if (machine.system_uuid.empty()) machine.system_uuid = machine.machine_id;
    if (utsname system{}; uname(&system) == 0) machine.kernel_version = ValidUtf8(system.release);
    machine.os_version = ValidUtf8(procfs::ParseOsName(FirstText(
        reader, {host_.LocalPath("/etc/os-release"), host_.LocalPath("/usr/lib/os-release")})));
    return machine;
  }

  const LinuxContext context_;
  const Host& host_;
  procfs::FileReader reader_;
  Instant clocks_ = Instant::Now();
  WallTime time_;
  std::optional<MonoTime> described_at_;
};

}  // namespace

std::unique_ptr<Collector> MakeMachineCollector(const LinuxContext& context) {
  return std::make_unique<MachineCollector>(context);
}

}  // namespace cristat
