#include "agent/collectors/registry.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "agent/base/text.h"

namespace cristat {
namespace {

using namespace std::chrono_literals;
using enum Registration::Trait;

constexpr Registration kCollectors[] = {
    {"cpu", MakeCpuCollector, 1s, nullptr, kEssential | kHurried},
    {"memory", MakeMemoryCollector, 1s, nullptr, kEssential},
    {"io", MakeBlockIoCollector, 10s},
    {"network", MakeNetworkCollector, 5s},
    {"pids", MakePidsCollector, 10s},
    {"pressure", MakePressureCollector, 10s},
    {"disk", MakeDiskCollector, 10s},
    {"cpu-detail", MakeCpuModesCollector, 10s, "cpu"},
    {"memory-detail", MakeMemoryDetailCollector, 10s, "memory"},
    {"hugetlb", MakeHugetlbCollector, 10s, "memory"},
    {"tasks", MakeTasksCollector, 15s, "pids"},
    {"node-memory", MakeNodeMemoryCollector, 0s, "memory", kInternal},
    {"oom-kills", MakeOomKillsCollector, 1s, "memory", kInternal},
    {"filesystems", MakeFilesystemsCollector, 0s, "disk", kInternal},
    {"machine", MakeMachineCollector, 5s, nullptr, kInternal},
    {"runtime-usage", MakeRuntimeUsageCollector, 0s, "cpu", kInternal | kHurried},
    {"runtime-layers", MakeRuntimeLayerCollector, 1s, nullptr, kInternal},
};

constexpr Duration kShortestPeriod = 10ms;
constexpr Duration kLongestPeriod = 24h;

using Periods = std::map<std::string, std::optional<Duration>, std::less<>>;  // nothing for off

std::vector<std::string> SettableNames() {
  std::vector<std::string> names;
  for (const Registration& collector : kCollectors) {
    if ((collector.traits & kInternal) == 0) names.emplace_back(collector.name);
  }
  return names;
}

absl::Status AddPeriod(absl::string_view item, Periods& periods) {
  const auto fail = [&](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat("--period ", item, ": ", why));
  };
  const std::vector<std::string> parts = absl::StrSplit(item, absl::MaxSplits('=', 1));
  if (parts.size() != 2) return fail("expected SUBSYSTEM=PERIOD, such as cpu=1s");
  const std::vector<std::string> names = SettableNames();
  if (std::ranges::count(names, parts[0]) == 0) {
    return fail(absl::StrCat("the subsystems are ", absl::StrJoin(names, ", ")));
  }
  if (parts[1] == "off") {
    periods[parts[0]] = std::nullopt;
    return absl::OkStatus();
  }
  absl::Duration period;
  if (!absl::ParseDuration(parts[1], &period)) {
    return fail("expected a duration such as 500ms, 5s or 1m, or off");
  }
  if (period < absl::FromChrono(kShortestPeriod) || period > absl::FromChrono(kLongestPeriod)) {
    return fail("a period is from 10ms to 24h, or off");
  }
  periods[parts[0]] = absl::ToChronoNanoseconds(period);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Plan> Plan::Parse(const std::vector<std::string>& periods,
                                 const std::vector<std::string>& disabled) {
  Plan plan;
  Periods chosen;
  for (const absl::string_view item : ListItems(periods)) {
    if (absl::Status status = AddPeriod(item, chosen); !status.ok()) return status;
  }
  const std::vector<std::string> names = SettableNames();
  for (const absl::string_view group : ListItems(disabled)) {
    if (group == "peaks") {
      plan.peaks_ = false;
    } else if (group == "reservation") {
      plan.reservation_ = false;
    } else if (std::ranges::count(names, group) > 0) {
      chosen[std::string{group}] = std::nullopt;
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat("--disable-metrics ", group, ": the groups are ", absl::StrJoin(names, ", "),
                       ", peaks, reservation"));
    }
  }
  // A subsystem is listed before those that follow it.
  for (const Registration& collector : kCollectors) {
    const std::optional<Duration> leader =
        collector.follows != nullptr ? chosen[collector.follows] : Duration(0);
    if (!leader) continue;
    const auto period =
        chosen.try_emplace(collector.name, std::max(collector.period, *leader)).first->second;
    if (period) plan.entries_.push_back({&collector, *period});
  }
  return plan;
}

std::string Plan::DescribeDefaults() {
  std::vector<std::string> items;
  for (const Registration& collector : kCollectors) {
    if ((collector.traits & kInternal) != 0) continue;
    items.push_back(absl::StrCat(collector.name, "=",
                                 absl::FormatDuration(absl::FromChrono(collector.period))));
  }
  return absl::StrJoin(items, ", ");
}

std::optional<Duration> Plan::PeriodOf(absl::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.collector->name == name) return entry.period;
  }
  return std::nullopt;
}

bool Plan::HasEssentials() const {
  const auto is_essential = [](const Registration& r) { return (r.traits & kEssential) != 0; };
  return std::ranges::count_if(kCollectors, is_essential) ==
         std::ranges::count_if(entries_,
                               [&](const Entry& e) { return is_essential(*e.collector); });
}

}  // namespace cristat
