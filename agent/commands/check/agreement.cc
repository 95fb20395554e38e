#include "agent/commands/check/agreement.h"

#include <map>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace cristat::check {
namespace {

using absl::StrCat;
using enum Finding::Verdict;

// Memory can rise and fall again between two readings, so one round proves no disagreement.
constexpr int kRounds = 3;

// Waits for a few seconds at most, until the agent has samples from after now.
absl::StatusOr<Snapshot> AskAgent(MomentSource& agent) {
  const Instant asked = Instant::Now();
  while (true) {
    absl::StatusOr<Snapshot> snapshot = agent.FetchPresent();
    if (!snapshot.ok() || MonoNow() > asked.mono + 4s) return snapshot;
    // The node is read last in a sweep, so the sweep after it began after now.
    const auto node = snapshot->readings.find("");
    if (node != snapshot->readings.end() && node->second.cpu_time > asked.wall + 1s)
      return snapshot;
    std::this_thread::sleep_for(200ms);
  }
}

// Unlike a counter, a working set from before the runtime's first reading says nothing about it.
bool CanCompareMemory(const UsageReading& ours, const UsageReading& before,
                      const UsageReading& after) {
  return ours.working_set && before.working_set && after.working_set &&
         ours.memory_time >= before.memory_time;
}

// Describes how the agent disagrees with the runtime, or returns "".
std::string Difference(const UsageReading& ours, const UsageReading& before,
                       const UsageReading& after) {
  // Either side may give a sample that it took earlier.
  const uint64_t least = ours.cpu_time >= before.cpu_time ? before.cpu_usage_ns : 0;
  const uint64_t most = ours.cpu_time <= after.cpu_time ? after.cpu_usage_ns : UINT64_MAX;
  if (ours.cpu_usage_ns < least || ours.cpu_usage_ns > most) {
    return absl::StrFormat("has used %d ns of CPU by the agent, and %d ns by the runtime",
                           ours.cpu_usage_ns, after.cpu_usage_ns);
  }
  if (!CanCompareMemory(ours, before, after)) return "";
  const auto [low, high] = std::minmax(*before.working_set, *after.working_set);
  const uint64_t slack = high / 10 + (1 << 20);
  if (*ours.working_set + slack >= low && *ours.working_set <= high + slack) return "";
  return absl::StrFormat("has a working set of %d bytes by the agent, and %d by the runtime",
                         *ours.working_set, *after.working_set);
}

Finding RuntimeFailed(const absl::Status& status) {
  return {kWarning, StrCat("the runtime gave no figures to compare with: ", status.message()),
          "See the runtime's log: one stuck shim can hold up its whole list."};
}

}  // namespace

Finding CompareWithRuntime(MomentSource& agent, const NodeChecks& node) {
  size_t compared = 0, with_memory = 0;
  std::map<std::string, std::string> differences;  // By container ID.
  for (int round = 0; round < kRounds && (round == 0 || !differences.empty()); ++round) {
    const auto before = node.FetchRuntimeUsage();
    if (!before.ok()) return RuntimeFailed(before.status());
    const auto snapshot = AskAgent(agent);
    if (!snapshot.ok()) {
      return {kFailure, StrCat("the agent stopped answering: ", snapshot.status().message()),
              "See its log."};
    }
    const auto after = node.FetchRuntimeUsage();
    if (!after.ok()) return RuntimeFailed(after.status());

    std::map<std::string, std::string> lasting;
    for (const auto& [id, first] : *before) {
      if (!after->contains(id) || (round > 0 && !differences.contains(id))) continue;
      compared += round == 0;
      const auto ours = snapshot->readings.find(id);
      const bool is_known = ours != snapshot->readings.end();
      with_memory += round == 0 && is_known && CanCompareMemory(ours->second, first, after->at(id));
      const std::string how =
          is_known ? Difference(ours->second, first, after->at(id)) : "is missing from the agent";
      if (!how.empty()) lasting[id] = StrCat(first.name, " (", id.substr(0, 13), ") ", how);
    }
    differences = std::move(lasting);
  }
  if (compared == 0) return {kSkipped, "no container is running"};
  const std::string of_all = StrCat(" of ", compared, " containers");
  if (differences.empty() && with_memory < compared) {
    return {kWarning,
            StrCat("CPU agrees, but memory could be compared for only ", with_memory, of_all),
            "One side has no recent figure. See the agent's --period, and its log."};
  }
  if (differences.empty()) {
    return {kOk, StrCat("CPU and memory agree with the runtime's for ", compared, of_all)};
  }
  return {kFailure,
          StrCat("they differ for ", differences.size(), of_all, ": ", differences.begin()->second),
          "Do not rely on this agent. See its log, and that its --runtime-endpoint, --cgroup-root "
          "and --proc-root are this node's."};
}

}  // namespace cristat::check
