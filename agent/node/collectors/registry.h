#pragma once

#include <memory>

#include "agent/node/collectors/context.h"
#include "agent/node/sampling/plan.h"

namespace cristat {

using CollectorFactory = std::unique_ptr<Collector>(const LinuxContext&);

// Each is defined in the file of its subsystem.
CollectorFactory MakeCpuCollector, MakeCpuModesCollector, MakeMemoryCollector,
    MakeNodeMemoryCollector, MakeMemoryDetailCollector, MakeOomKillsCollector, MakeHugetlbCollector,
    MakeBlockIoCollector, MakeNetworkCollector, MakeTcpCollector, MakePidsCollector,
    MakeTasksCollector, MakeProcessesCollector, MakePressureCollector, MakeDiskCollector,
    MakeFilesystemsCollector, MakeMachineCollector;

struct LinuxSubsystem {
  Subsystem subsystem;
  CollectorFactory* make;
};

// Every collector that reads the kernel, with its default period. To add one, declare its factory
// above and list it here, after the subsystem that it follows.
//
// Kubelet evicts every 10 s and HPAs read 10 s windows, so cpu and memory are sampled ten times as
// often, and disk and pids once a round. network, pressure and io need a new sample for each 15 s
// scrape.
inline constexpr LinuxSubsystem kLinuxSubsystems[] = {
    {{"cpu", 1s, nullptr, Subsystem::kEssential | Subsystem::kExpedited}, MakeCpuCollector},
    {{"memory", 1s, nullptr, Subsystem::kEssential}, MakeMemoryCollector},
    {{"io", 10s}, MakeBlockIoCollector},
    {{"network", 5s}, MakeNetworkCollector},
    {{"pids", 10s}, MakePidsCollector},
    {{"pressure", 10s}, MakePressureCollector},
    {{"disk", 10s}, MakeDiskCollector},
    {{"cpu-detail", 10s, "cpu"}, MakeCpuModesCollector},
    {{"memory-detail", 10s, "memory"}, MakeMemoryDetailCollector},
    {{"hugetlb", 10s, "memory"}, MakeHugetlbCollector},
    {{"tcp", 15s, "network"}, MakeTcpCollector},
    {{"tasks", 15s, "pids"}, MakeTasksCollector},
    {{"processes", 1s, "tasks", Subsystem::kIndependentPeriod}, MakeProcessesCollector},
    {{"node-memory", 0s, "memory", Subsystem::kInternal}, MakeNodeMemoryCollector},
    {{"oom-kills", 1s, "memory", Subsystem::kInternal | Subsystem::kUrgent}, MakeOomKillsCollector},
    {{"filesystems", 0s, "disk", Subsystem::kInternal}, MakeFilesystemsCollector},
    {{"machine", 5s, nullptr, Subsystem::kInternal}, MakeMachineCollector},
};

}  // namespace cristat
