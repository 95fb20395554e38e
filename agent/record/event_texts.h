#pragma once

#include <string>
#include <vector>

#include "agent/model/event.h"
#include "agent/model/figures.h"
#include "agent/model/moment.h"

// Each function makes one kind of event, with its message and figures. The caller adds whom it is
// about, and when.
namespace cristat::record {

Event OomKillEvent(uint64_t kills, Count limit, Count working_set, std::vector<Process> processes);

Event ExitEvent(const std::optional<Exit>& exit, Count cpu_ns, Count peak_working_set);

Event ThrottledEvent(double ratio, Value limit_cores, std::vector<Process> processes);

// `resource` is "cpu", "memory" or "io".
Event PressureEvent(const std::string& resource, double ratio, std::vector<Process> processes);

Event NearMemoryLimitEvent(double bytes, double limit, std::vector<Process> processes);
Event NearPidLimitEvent(double threads, double limit, std::vector<Process> processes);

// For the node it is about kubelet's filesystem.
Event NearStorageLimitEvent(const Entity& entity, double bytes, double limit,
                            std::vector<Process> processes);

Event ClockStepEvent(Duration step);

}  // namespace cristat::record
