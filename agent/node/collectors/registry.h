#pragma once

#include <chrono>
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
    {{"cpu", std::chrono::seconds(1), nullptr, Subsystem::kEssential | Subsystem::kExpedited},
     MakeCpuCollector},
    {{"memory", std::chrono::seconds(1), nullptr, Subsystem::kEssential}, MakeMemoryCollector},
    {{"io", std::chrono::seconds(10)}, MakeBlockIoCollector},
    {{"network", std::chrono::seconds(5)}, MakeNetworkCollector},
    {{"pids", std::chrono::seconds(10)}, MakePidsCollector},
    {{"pressure", std::chrono::seconds(10)}, MakePressureCollector},
    {{"disk", std::chrono::seconds(10)}, MakeDiskCollector},
    {{"cpu-detail", std::chrono::seconds(10), "cpu"}, MakeCpuModesCollector},
    {{"memory-detail", std::chrono::seconds(10), "memory"}, MakeMemoryDetailCollector},
    {{"hugetlb", std::chrono::seconds(10), "memory"}, MakeHugetlbCollector},
    {{"tcp", std::chrono::seconds(15), "network"}, MakeTcpCollector},
    {{"tasks", std::chrono::seconds(15), "pids"}, MakeTasksCollector},
    {{"processes", std::chrono::seconds(1), "tasks", Subsystem::kIndependentPeriod},
     MakeProcessesCollector},
    {{"node-memory", std::chrono::seconds(0), "memory", Subsystem::kInternal},
     MakeNodeMemoryCollector},
    {{"oom-kills", std::chrono::seconds(1), "memory", Subsystem::kInternal}, MakeOomKillsCollector},
    {{"filesystems", std::chrono::seconds(0), "disk", Subsystem::kInternal},
     MakeFilesystemsCollector},
    {{"machine", std::chrono::seconds(5), nullptr, Subsystem::kInternal}, MakeMachineCollector},
};

}  // namespace cristat
