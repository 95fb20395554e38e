#include "agent/history/why/lasting.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/history/profiles/rollup.h"
#include "agent/history/why/memory_growth.h"
#include "agent/history/why/waits.h"

namespace cristat::why {
namespace {

using absl::StrCat;
using history::RevisionUse;

constexpr Duration kMinGrowth = 25s;
constexpr double kMebibyte = 1 << 20;

// A rise is followed no further ahead than so many times its own length.
constexpr double kMaxExtrapolation = 30;

// Returns nothing unless the container's memory rises enough to matter.
std::optional<Incident> LeakOf(const Series& series, WallTime until, Inquiry& inquiry) {
  const Points run = series.RunUntil(until);
  const std::optional<Growth> growth = FindGrowth(run, kMinGrowth);
  if (!growth) return std::nullopt;
  const double rise = growth->to_bytes - growth->from_bytes;
  const double limit = run.back().memory_limit;
  const double seconds_left = std::max(limit - run.back().memory, 0.0) / growth->bytes_per_second;
  const bool matters =
      limit > 0 ? rise >= 4 * kMebibyte && rise >= 0.02 * limit &&
                      seconds_left <=
                          kMaxExtrapolation * InSeconds(growth->span.until - growth->span.since)
                : rise >= std::max(32 * kMebibyte, growth->from_bytes / 2);
  if (!matters) return std::nullopt;
  Incident incident = IncidentOf(series);
  incident.cause = kMemoryGrowth;
  incident.root_cause = RootCause::kLeak;
  incident.when = growth->span;
  incident.summary = "Its memory keeps growing, and it has no limit.";
  if (limit > 0) {
    const Duration left = static_cast<int64_t>(seconds_left) * 1s;
    incident.reaches_limit_at = growth->span.until + left;
    incident.summary = StrCat("At this rate it reaches its memory limit of ", BytesText(limit),
                              " in ", RoughLength(left), ".");
  }
  incident.evidence = {growth->Describe()};
  if (const Process* largest = Leader(series.processes, &Process::resident_bytes)) {
    incident.evidence.push_back(
        StrCat("The largest process of ", incident.pod, " is ", largest->name, "."));
  }
  incident.advice = "Look for what it keeps, or restart it in time.";
  incident.command = inquiry.CommandForPod(incident, "history",
                                           "--sort memory --since " + UtcText(growth->span.since));
  return incident;
}

// Returns "" unless the mean has risen by both the share and the amount.
std::string Rise(const char* what, const RevisionUse::Mean& before, const RevisionUse::Mean& after,
                 double share, double amount, std::string (*text)(double)) {
  constexpr double kMinSteadySeconds = 15;
  if (std::min(before.seconds, after.seconds) < kMinSteadySeconds) return "";
  const double old_use = *before.value();
  const double new_use = *after.value();
  if (new_use - old_use < std::max(share * old_use, amount)) return "";
  return StrCat("After its start-up, a pod uses ", text(new_use), " of ", what, ", where it used ",
                text(old_use), ".");
}

}  // namespace

void FindLeaks(const SeriesSet& set, WallTime until, Inquiry& inquiry,
               std::vector<Incident>& incidents) {
  for (const auto& [key, series] : set.all) {
    if (!series.is_container || until - series.points.back().end > 3 * kMaxWriteDelay) continue;
    std::optional<Incident> leak = LeakOf(series, until, inquiry);
    if (!leak) continue;
    const auto same = std::ranges::find_if(incidents, [&](const Incident& other) {
      return other.cause == kMemoryGrowth && other.Path() == leak->Path();
    });
    if (same == incidents.end()) {
      incidents.push_back(*std::move(leak));
    } else if (same->pods.insert(leak->pod).second) {
      leak->pods = same->pods;
      leak->count = ++same->count;
      if (leak->reaches_limit_at < same->reaches_limit_at) *same = *std::move(leak);
    }
  }
}

void FindHeavierRevisions(history::RevisionTotals totals, TimeRange range, Inquiry& inquiry,
                          std::vector<Incident>& incidents) {
  for (auto& [key, revisions] : totals.Take()) {
    // After a rollback, the revision that runs is not the one that came last.
    std::ranges::sort(revisions, {}, [](const RevisionUse& use) {
      return std::pair(use.seen.until, use.created_at);
    });
    if (revisions.size() < 2 || revisions.back().seen.until < range.since) continue;
    const RevisionUse& after = revisions.back();
    const RevisionUse& before = revisions[revisions.size() - 2];
    Incident incident{.cause = kHeavierRevision,
                      .is_problem = false,
                      .namespace_name = key[0],
                      .workload = {key[1], key[2]},
                      .pods = after.pods,
                      .count = 1,
                      .when = after.seen};
    incident.evidence = {
        Rise("memory", before.memory, after.memory, 0.3, 16 * kMebibyte, BytesText),
        Rise("CPU", before.cpu, after.cpu, 0.5, 0.05, CoresText)};
    std::erase(incident.evidence, "");
    if (incident.evidence.empty()) continue;
    std::map<std::string, std::string> numbers =
        inquiry.sources().RevisionsOf(key[0], incident.workload);
    const auto name = [&](const RevisionUse& use) {
      return numbers.try_emplace(use.hash, use.hash).first->second;
    };
    incident.summary = StrCat("Revision ", name(after), " uses clearly more than revision ",
                              name(before), " did.");
    incident.advice = "See them side by side.";
    incident.command =
        inquiry.CommandForWorkload(incident, "history",
                                   StrCat("--fold revision --since ", UtcText(before.seen.since),
                                          inquiry.start_up() == history::kDefaultStartUp
                                              ? ""
                                              : " --start-up " + DurationText(inquiry.start_up())));
    incidents.push_back(std::move(incident));
  }
}

}  // namespace cristat::why
