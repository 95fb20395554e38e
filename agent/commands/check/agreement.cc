#include "agent/commands/check/agreement.h"

#include <map>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/model/subject.h"

namespace cristat::check {
namespace {

using absl::StrCat;
using enum Finding::Verdict;

// Memory can rise and fall again between two readings, so one round proves no disagreement.
constexpr int kRounds = 3;

template <typename Value>
using ById = std::map<std::string, Value>;

// The agent's samples of one container. Either may be null.
struct Sampled {
  const Sample<Cpu>* cpu = nullptr;
  const Sample<Memory>* memory = nullptr;
};

// Waits for a few seconds at most, until the agent has samples from after now.
absl::StatusOr<Snapshot> AskAgent(FrameSource& agent) {
  const Instant asked = Instant::Now();
  while (true) {
    absl::StatusOr<Snapshot> snapshot = agent.Fetch();
    if (!snapshot.ok() || MonoNow() > asked.mono + 4s) return snapshot;
    // The node is read last in a sweep, so the sweep after it began after now.
    const Sample<Cpu>* node = snapshot->frame.cpu.Find(Subject(snapshot->frame).target());
    if (node != nullptr && node->time > asked.wall + 1s) return snapshot;
    std::this_thread::sleep_for(200ms);
  }
}

ById<Sampled> SamplesIn(const Frame& frame) {
  ById<Sampled> samples;
  for (const Subject& pod : Subject(frame).Children()) {
    for (const Subject& container : pod.Children()) {
      samples[container.id()] = {frame.cpu.Find(container.target()),
                                 frame.memory.Find(container.target())};
    }
  }
  return samples;
}

// A gauge says nothing of another moment.
bool CanCompareMemory(const Sampled& ours, const ReportedUsage& before,
                      const ReportedUsage& after) {
  return ours.memory != nullptr && ours.memory->WorkingSet() && before.working_set &&
         after.working_set && ours.memory->time >= before.memory_time;
}

// Describes how the agent disagrees with the runtime, or returns "".
std::string Difference(const Sampled& ours, const ReportedUsage& before,
                       const ReportedUsage& after) {
  if (ours.cpu == nullptr) return "is missing from the agent";
  // Either side may give a sample that it took earlier.
  const uint64_t least = ours.cpu->time >= before.cpu_time ? before.cpu_usage_ns : 0;
  const uint64_t most = ours.cpu->time <= after.cpu_time ? after.cpu_usage_ns : UINT64_MAX;
  if (ours.cpu->usage_ns < least || ours.cpu->usage_ns > most) {
    return absl::StrFormat("has used %d ns of CPU by the agent, and %d ns by the runtime",
                           ours.cpu->usage_ns, after.cpu_usage_ns);
  }
  if (!CanCompareMemory(ours, before, after)) return "";
  const uint64_t working_set = *ours.memory->WorkingSet();
  const auto [low, high] = std::minmax(*before.working_set, *after.working_set);
  const uint64_t slack = high / 10 + (1 << 20);
  if (working_set + slack >= low && working_set <= high + slack) return "";
  return absl::StrFormat("has a working set of %d bytes by the agent, and %d by the runtime",
                         working_set, *after.working_set);
}

Finding RuntimeFailed(const absl::Status& status) {
  return {kWarning, StrCat("the runtime gave no figures to compare with: ", status.message()),
          "See the runtime's log: one stuck shim can hold up its whole list."};
}

}  // namespace

Finding Agreement(FrameSource& agent, const FetchUsage& runtime) {
  size_t compared = 0, with_memory = 0;
  ById<std::string> differences;
  for (int round = 0; round < kRounds && (round == 0 || !differences.empty()); ++round) {
    const auto before = runtime();
    if (!before.ok()) return RuntimeFailed(before.status());
    const auto snapshot = AskAgent(agent);
    if (!snapshot.ok()) {
      return {kFailure, StrCat("the agent stopped answering: ", snapshot.status().message()),
              "See its log."};
    }
    const auto after = runtime();
    if (!after.ok()) return RuntimeFailed(after.status());

    ById<Sampled> ours = SamplesIn(snapshot->frame);
    ById<std::string> lasting;
    for (const auto& [id, first] : *before) {
      if (!after->contains(id) || (round > 0 && !differences.contains(id))) continue;
      compared += round == 0;
      with_memory += round == 0 && CanCompareMemory(ours[id], first, after->at(id));
      if (const std::string how = Difference(ours[id], first, after->at(id)); !how.empty()) {
        lasting[id] = StrCat(first.name, " (", id.substr(0, 13), ") ", how);
      }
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
