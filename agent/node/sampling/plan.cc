#include "agent/node/sampling/plan.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "agent/base/text.h"

namespace cristat {
namespace {

constexpr Duration kMinPeriod = 10ms;
constexpr Duration kMaxPeriod = 24h;

constexpr absl::string_view kGroupsWithoutReads[] = {"reclaim", "specs", "storage"};

// A subsystem that is off has no period.
using Periods = std::map<std::string, std::optional<Duration>, std::less<>>;

std::vector<std::string> SettableNames(std::span<const Subsystem> all) {
  std::vector<std::string> names;
  for (const Subsystem& subsystem : all) {
    if ((subsystem.traits & Subsystem::kInternal) == 0) names.emplace_back(subsystem.name);
  }
  return names;
}

absl::Status AddPeriod(absl::string_view item, const std::vector<std::string>& names,
                       Periods& periods) {
  const auto fail = [&](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat("--period ", item, ": ", why));
  };
  const std::vector<std::string> parts = absl::StrSplit(item, absl::MaxSplits('=', 1));
  if (parts.size() != 2) return fail("expected SUBSYSTEM=PERIOD, such as cpu=1s");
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
  if (period < absl::FromChrono(kMinPeriod) || period > absl::FromChrono(kMaxPeriod)) {
    return fail("a period is from 10ms to 24h, or off");
  }
  periods[parts[0]] = absl::ToChronoNanoseconds(period);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Plan> Plan::Parse(std::span<const Subsystem> all,
                                 const std::vector<std::string>& periods,
                                 const std::vector<std::string>& disabled) {
  Plan plan;
  Periods chosen;
  const std::vector<std::string> names = SettableNames(all);
  for (const absl::string_view item : ListItems(periods)) {
    if (absl::Status status = AddPeriod(item, names, chosen); !status.ok()) return status;
  }
  for (const absl::string_view group : ListItems(disabled)) {
    if (group == "peaks") {
      plan.peaks = false;
    } else if (group == "reservation") {
      plan.reservation = false;
    } else if (std::ranges::count(kGroupsWithoutReads, group) > 0) {
      plan.hidden_groups.emplace_back(group);
    } else if (std::ranges::count(names, group) > 0) {
      chosen[std::string{group}] = std::nullopt;
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat("--disable-metrics ", group, ": the groups are ", absl::StrJoin(names, ", "),
                       ", peaks, reservation, ", absl::StrJoin(kGroupsWithoutReads, ", ")));
    }
  }
  for (Subsystem subsystem : all) {
    std::optional<Duration> leader =
        subsystem.follows != nullptr ? plan.PeriodOf(subsystem.follows) : Duration(0);
    if (leader && (subsystem.traits & Subsystem::kIndependentPeriod) != 0) leader = Duration(0);
    const std::optional<Duration> period =
        leader
            ? chosen.try_emplace(subsystem.name, std::max(subsystem.period, *leader)).first->second
            : std::nullopt;
    if (period) {
      subsystem.period = *period;
      plan.subsystems.push_back(subsystem);
    } else if ((subsystem.traits & Subsystem::kEssential) != 0) {
      plan.has_essentials = false;
    }
  }
  return plan;
}

std::string Plan::DescribeDefaults(std::span<const Subsystem> all) {
  std::vector<std::string> items;
  for (const Subsystem& subsystem : all) {
    if ((subsystem.traits & Subsystem::kInternal) != 0) continue;
    items.push_back(absl::StrCat(subsystem.name, "=",
                                 absl::FormatDuration(absl::FromChrono(subsystem.period))));
  }
  return absl::StrJoin(items, ", ");
}

std::optional<Duration> Plan::PeriodOf(absl::string_view name) const {
  for (const Subsystem& subsystem : subsystems) {
    if (subsystem.name == name) return subsystem.period;
  }
  return std::nullopt;
}

}  // namespace cristat
