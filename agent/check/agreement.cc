#include "agent/check/agreement.h"

#include <map>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "proto/cri.pb.h"

namespace cristat::check {
namespace {

using namespace std::chrono_literals;
using absl::StrCat;
using enum Verdict;

// Memory can rise and fall again between two readings, so one round proves no disagreement.
constexpr int kRounds = 3;

template <typename Value>
using ById = std::map<std::string, Value>;

absl::StatusOr<ById<v1::ContainerStats>> AskRuntime(const runtime::Client& runtime) {
  const auto reply =
      runtime.Call<v1::ContainerStatsResponse>(runtime::kRuntimeService, "ListContainerStats", 30s);
  if (!reply.ok()) return reply.status();
  ById<v1::ContainerStats> running;
  for (const v1::ContainerStats& stats : reply->items()) {
    if (stats.cpu().has_usage_ns()) running[stats.attributes().id()] = stats;
  }
  return running;
}

// With samples from after now, as far as those come within a few seconds.
absl::StatusOr<v1::Overview> AskAgent(const FetchOverview& agent) {
  const Instant asked = Instant::Now();
  while (true) {
    absl::StatusOr<v1::Overview> overview = agent();
    // The node is read last in a sweep, so the sweep after it began after now.
    const bool is_fresh =
        overview.ok() && overview->node().figures().cpu_time() > asked.wall + Duration(1s).count();
    if (is_fresh || !overview.ok() || MonoNow() > asked.mono + 4s) return overview;
    std::this_thread::sleep_for(200ms);
  }
}

// A gauge says nothing of another moment.
bool CanCompareMemory(const v1::Figures* ours, const v1::ContainerStats& before,
                      const v1::ContainerStats& after) {
  return ours != nullptr && ours->has_working_set_bytes() && before.memory().has_working_set() &&
         after.memory().has_working_set() && ours->memory_time() >= before.memory().time();
}

// Empty if there is none.
std::string Difference(const v1::Figures* ours, const v1::ContainerStats& before,
                       const v1::ContainerStats& after) {
  if (ours == nullptr || !ours->has_cpu_usage_ns()) return "is missing from the agent";
  // Either side may give a sample that it took earlier.
  const uint64_t least =
      ours->cpu_time() >= before.cpu().time() ? before.cpu().usage_ns().value() : 0;
  const uint64_t most =
      ours->cpu_time() <= after.cpu().time() ? after.cpu().usage_ns().value() : UINT64_MAX;
  if (ours->cpu_usage_ns() < least || ours->cpu_usage_ns() > most) {
    return absl::StrFormat("has used %d ns of CPU by the agent, and %d ns by the runtime",
                           ours->cpu_usage_ns(), after.cpu().usage_ns().value());
  }
  const auto [low, high] =
      std::minmax({before.memory().working_set().value(), after.memory().working_set().value()});
  const uint64_t slack = high / 10 + (1 << 20);
  if (CanCompareMemory(ours, before, after) &&
      (ours->working_set_bytes() + slack < low || ours->working_set_bytes() > high + slack)) {
    return absl::StrFormat("has a working set of %d bytes by the agent, and %d by the runtime",
                           ours->working_set_bytes(), after.memory().working_set().value());
  }
  return "";
}

Finding RuntimeFailed(const absl::Status& status) {
  return {kWarning, StrCat("the runtime gave no figures to compare with: ", status.message()),
          "See the runtime's log: one stuck shim can hold up its whole list."};
}

}  // namespace

Finding Agreement(const FetchOverview& agent, const runtime::Client& runtime) {
  size_t compared = 0, with_memory = 0;
  ById<std::string> differences;
  for (int round = 0; round < kRounds && (round == 0 || !differences.empty()); ++round) {
    const auto before = AskRuntime(runtime);
    if (!before.ok()) return RuntimeFailed(before.status());
    const auto overview = AskAgent(agent);
    if (!overview.ok()) {
      return {kFailure, StrCat("the agent stopped answering: ", overview.status().message()),
              "See its log."};
    }
    const auto after = AskRuntime(runtime);
    if (!after.ok()) return RuntimeFailed(after.status());

    ById<const v1::Figures*> ours;
    for (const auto& pod : overview->node().children()) {
      for (const auto& container : pod.children()) ours[container.id()] = &container.figures();
    }
    ById<std::string> lasting;
    for (const auto& [id, first] : *before) {
      if (!after->contains(id) || (round > 0 && !differences.contains(id))) continue;
      compared += round == 0;
      with_memory += round == 0 && CanCompareMemory(ours[id], first, after->at(id));
      if (const std::string how = Difference(ours[id], first, after->at(id)); !how.empty()) {
        lasting[id] =
            StrCat(first.attributes().metadata().name(), " (", id.substr(0, 13), ") ", how);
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
