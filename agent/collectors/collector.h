#pragma once

#include <memory>
#include <optional>

#include "agent/model/host.h"
#include "agent/model/store.h"
#include "agent/runtime/client.h"
#include "procfs/descriptor.h"
#include "procfs/file_reader.h"

namespace cristat {

// What a collector is given. All of it outlives the collector.
struct CollectorContext {
  const Host& host;
  Store& store;
  procfs::DescriptorBudget& budget;
  const runtime::Client* runtime = nullptr;  // null when running alone
  Duration period{};
  std::optional<Duration> disk_period;  // absent if that subsystem is off
  bool peaks = true;
  bool reservation = true;
  bool skips_unchanged = true;  // off only to measure the cost of a node where nothing is idle

  // An open file holds 5 KiB of kernel memory, which only pays where it is read often.
  procfs::FileReader NewReader() const {
    return procfs::FileReader(period <= std::chrono::seconds(2) ? &budget : nullptr);
  }
};

enum class Scope {
  kAll,        // the period has come round
  kNewcomers,  // in between: read what has never been read, and forget what is gone
};

struct Outcome {
  procfs::Faults faults;
  // Asks for a further call with kNewcomers, to go on with unfinished work.
  std::optional<Duration> resume_after;
};

// Reads one subsystem and publishes its tables in the store. Each has a thread to itself.
class Collector {
 public:
  virtual ~Collector() = default;
  virtual Outcome Collect(const Inventory& inventory, Scope scope) = 0;
};

using CollectorFactory = std::unique_ptr<Collector>(const CollectorContext&);

// Each is defined in the file of its subsystem, and listed in registry.cc.
CollectorFactory MakeCpuCollector, MakeCpuModesCollector, MakeMemoryCollector,
    MakeNodeMemoryCollector, MakeMemoryDetailCollector, MakeOomKillsCollector, MakeHugetlbCollector,
    MakeBlockIoCollector, MakeNetworkCollector, MakePidsCollector, MakeTasksCollector,
    MakePressureCollector, MakeDiskCollector, MakeFilesystemsCollector, MakeMachineCollector,
    MakeRuntimeUsageCollector, MakeRuntimeLayerCollector;

}  // namespace cristat
