#include "agent/model/event.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace cristat {
namespace {

template <typename Enum>
struct NamedEnum {
  Enum value;
  const char* name;
  bool is_warning = false;  // Only for kinds.
};

constexpr NamedEnum<EventKind> kEventKinds[] = {
    {EventKind::kOomKill, "oom-kill", true},      {EventKind::kExit, "exit", false},
    {EventKind::kThrottled, "throttled", true},   {EventKind::kPressure, "pressure", true},
    {EventKind::kNearLimit, "near-limit", true},  {EventKind::kClockStep, "clock-step", false},
    {EventKind::kOverShare, "over-share", false}, {EventKind::kRemoved, "removed", true},
};

constexpr NamedEnum<EventFigure> kEventFigures[] = {
    {EventFigure::kKills, "kills"},
    {EventFigure::kMemoryLimit, "memoryLimitBytes"},
    {EventFigure::kMemoryPeak, "memoryPeakBytes"},
    {EventFigure::kPodMemoryPeak, "podMemoryPeakBytes"},
    {EventFigure::kWorkingSet, "workingSetBytes"},
    {EventFigure::kWorkingSetPeak, "workingSetPeakBytes"},
    {EventFigure::kUnreclaimable, "unreclaimableBytes"},
    {EventFigure::kExitCode, "exitCode"},
    {EventFigure::kLifetime, "lifetimeSeconds"},
    {EventFigure::kCpuTime, "cpuSeconds"},
    {EventFigure::kCpuLimit, "cpuLimitCores"},
    {EventFigure::kThrottled, "throttledRatio"},
    {EventFigure::kWindow, "windowSeconds"},
    {EventFigure::kPressure, "pressureRatio"},
    {EventFigure::kThreads, "threads"},
    {EventFigure::kThreadLimit, "threadLimit"},
    {EventFigure::kDisk, "diskBytes"},
    {EventFigure::kDiskLimit, "diskLimitBytes"},
    {EventFigure::kStep, "stepSeconds"},
    {EventFigure::kRemoved, "removedBytes"},
    {EventFigure::kVictimPid, "victimPid"},
    {EventFigure::kVictimMemory, "victimBytes"},
};

constexpr NamedEnum<EventDetail> kEventDetails[] = {
    {EventDetail::kResource, "resource"},
    {EventDetail::kReason, "reason"},
    {EventDetail::kRuntimeReason, "runtimeReason"},
    {EventDetail::kFinishedAt, "finishedAt"},
    {EventDetail::kVolume, "volume"},
    {EventDetail::kRemoved, "removed"},
    {EventDetail::kRemovedUntil, "removedUntil"},
    {EventDetail::kVictim, "victim"},
    {EventDetail::kShortage, "shortage"},
    {EventDetail::kSignal, "signal"},
    {EventDetail::kCause, "cause"},
    {EventDetail::kEvidence, "evidence"},
    {EventDetail::kThreshold, "threshold"},
    {EventDetail::kRevision, "revision"},
    {EventDetail::kNewRevision, "newRevision"},
};

constexpr NamedEnum<Cause> kCauses[] = {
    {Cause::kOomKill, "oom-kill"},
    {Cause::kCrash, "crash"},
    {Cause::kCompleted, "completed"},
    {Cause::kEvicted, "evicted"},
    {Cause::kLivenessProbe, "liveness-probe"},
    {Cause::kStartupProbe, "startup-probe"},
    {Cause::kRollout, "rollout"},
    {Cause::kScaleDown, "scale-down"},
    {Cause::kPreempted, "preempted"},
    {Cause::kDrained, "drained"},
    {Cause::kDeleted, "deleted"},
    {Cause::kNodeLost, "node-lost"},
    {Cause::kUnknown, "unknown"},
};

template <typename Enum, size_t kSize>
constexpr bool IsIndexedByValue(const NamedEnum<Enum> (&table)[kSize]) {
  size_t index = 0;
  return kSize == static_cast<size_t>(Enum::kCount) && std::ranges::all_of(table, [&](auto row) {
           return row.value == static_cast<Enum>(index++);
         });
}

static_assert(IsIndexedByValue(kEventKinds) && IsIndexedByValue(kEventFigures) &&
                  IsIndexedByValue(kEventDetails) && IsIndexedByValue(kCauses),
              "Each table needs a row for every value, in the order of its enum.");

}  // namespace

const char* NameOf(EventKind kind) { return kEventKinds[static_cast<size_t>(kind)].name; }
const char* NameOf(EventFigure figure) { return kEventFigures[static_cast<size_t>(figure)].name; }
const char* NameOf(EventDetail detail) { return kEventDetails[static_cast<size_t>(detail)].name; }
const char* NameOf(Cause cause) { return kCauses[static_cast<size_t>(cause)].name; }

bool IsWarningByDefault(EventKind kind) {
  return kEventKinds[static_cast<size_t>(kind)].is_warning;
}

std::optional<double> Event::Find(EventFigure figure) const {
  for (const auto& [name, value] : figures) {
    if (name == figure) return value;
  }
  return std::nullopt;
}

absl::string_view Event::Find(EventDetail detail) const {
  for (const auto& [name, text] : details) {
    if (name == detail) return text;
  }
  return "";
}

// The exits in a recording of 0.2.0 have only the runtime's reason.
std::optional<OpenEnum<Cause>> Event::cause() const {
  if (kind != EventKind::kExit) return std::nullopt;
  const absl::string_view name = Find(EventDetail::kCause);
  if (!name.empty()) return OpenEnum<Cause>(std::string{name});
  return is_warning && Find(EventDetail::kReason) == "OOMKilled" ? Cause::kOomKill
                                                                 : Cause::kUnknown;
}

std::string Event::Text() const {
  const std::optional<OpenEnum<Cause>> why = cause();
  if (!why) return message;
  const absl::string_view evidence = Find(EventDetail::kEvidence);
  return absl::StrCat("cause ", why->name(),
                      evidence.empty() ? "" : absl::StrCat(" (", evidence, ")"), ": ", message);
}

}  // namespace cristat
