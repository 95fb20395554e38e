#include "agent/history/events/event_texts.h"

#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"

namespace cristat::history {
namespace {

using absl::StrAppend;
using absl::StrCat;

std::string Bytes(uint64_t bytes) { return BytesText(static_cast<double>(bytes)); }

std::string Seconds(double seconds) { return absl::FormatDuration(absl::Seconds(seconds)); }

double RoundedSeconds(Duration length) {
  return std::round(static_cast<double>(length.count()) / 1e6) / 1e3;
}

Event MakeEvent(EventKind kind, std::string message) {
  return {.kind = kind, .is_warning = IsWarningByDefault(kind), .message = std::move(message)};
}

void AddFigure(EventFigure name, Count value, Event& event) {
  if (value) event.figures.emplace_back(name, static_cast<double>(*value));
}

std::string NameAndPid(const Process& process) {
  return process.pid != 0 ? StrCat(process.name, " (PID ", process.pid, ")") : process.name;
}

std::string SignalName(int number) {
  const char* name = sigabbrev_np(number);
  return name != nullptr ? StrCat("SIG", name) : StrCat("signal ", number);
}

// Begins the message with the first victim, and keeps them all as the event's processes.
void NameVictims(uint64_t kills, const std::vector<Victim>& victims, Event& event) {
  const Process& first = victims.front().process;
  const std::optional<Shortage> shortage = victims.front().shortage;
  event.message =
      StrCat(NameAndPid(first), kills == 1 ? " was" : StrCat(" and ", kills - 1, " more were"),
             " killed for lack of memory");
  event.details.emplace_back(EventDetail::kVictim, first.name);
  if (shortage) {
    constexpr std::pair<const char*, const char*> kTexts[] = {
        {"container", " at the container's limit"},
        {"pod", " at the pod's limit"},
        {"node", " on the node"}};
    const auto& [name, where] = kTexts[static_cast<size_t>(*shortage)];
    event.message += where;
    event.details.emplace_back(EventDetail::kShortage, name);
  }
  if (first.resident_bytes) {
    StrAppend(&event.message, "; ", first.name, " held ", Bytes(*first.resident_bytes));
  }
  if (first.pid != 0) AddFigure(EventFigure::kVictimPid, first.pid, event);
  AddFigure(EventFigure::kVictimMemory, first.resident_bytes, event);
  for (const Victim& victim : victims) event.processes.push_back(victim.process);
}

// Keeps the processes, and names the one that leads in `member` in the message.
void NameLeadingProcess(std::vector<Process> processes, Count Process::*member, Event& event) {
  event.processes = std::move(processes);
  const Process* leader = Leader(event.processes, member);
  if (leader == nullptr) return;
  const uint64_t amount = *(leader->*member);
  const std::string who = NameAndPid(*leader);
  if (member == &Process::nano_cores) {
    StrAppend(&event.message, "; ", who, " used ", CoresText(static_cast<double>(amount) / 1e9));
  } else if (member == &Process::resident_bytes) {
    StrAppend(&event.message, "; ", who, " held ", Bytes(amount));
  } else {
    StrAppend(&event.message, "; ", who, member == &Process::read_rate ? " read " : " wrote ",
              Bytes(amount), "/s");
  }
}

Event NearLimit(const char* resource, const std::string& what, double use, double limit) {
  Event event =
      MakeEvent(EventKind::kNearLimit, StrCat(what, ", which is ", PercentText(use / limit)));
  event.details = {{EventDetail::kResource, resource}};
  return event;
}

}  // namespace

Event OomKillEvent(OomKillFacts facts) {
  const auto& [kills, limit, peak, pod_peak, working_set, processes, victims] = facts;
  Event event = MakeEvent(EventKind::kOomKill,
                          kills == 1 ? "a process was killed for lack of memory"
                                     : StrCat(kills, " processes were killed for lack of memory"));
  if (!victims.empty()) NameVictims(kills, victims, event);
  const char* whose = victims.empty() ? "; its" : "; the container's";
  if (peak) StrAppend(&event.message, whose, " memory peaked at ", Bytes(*peak));
  if (pod_peak) StrAppend(&event.message, "; its pod's memory peaked at ", Bytes(*pod_peak));
  if (limit) StrAppend(&event.message, peak ? " of " : StrCat(whose, " limit is "), Bytes(*limit));
  AddFigure(EventFigure::kKills, kills, event);
  AddFigure(EventFigure::kMemoryLimit, limit, event);
  AddFigure(EventFigure::kMemoryPeak, peak, event);
  AddFigure(EventFigure::kPodMemoryPeak, pod_peak, event);
  AddFigure(EventFigure::kWorkingSet, working_set, event);
  if (!victims.empty()) return event;
  // The kernel kills the largest process, which may have lived too briefly for any list. So a
  // process is named only if it lately held over half of the memory, and no other can have been
  // larger.
  const Count most = peak ? peak : limit ? limit : pod_peak;
  const Process* largest = Leader(processes, &Process::resident_bytes);
  if (most && largest != nullptr && std::min(largest->resident_bytes, working_set) > *most / 2) {
    NameLeadingProcess(std::move(facts.processes), &Process::resident_bytes, event);
  }
  return event;
}

Event ExitEvent(const ExitFacts& facts) {
  const auto& [exit, has_outlived_kills, signal, cpu_ns, is_cpu_whole, peak, peak_working_set] =
      facts;
  Event event = MakeEvent(EventKind::kExit, "ended");
  if (exit) {
    event.is_warning = exit->code != 0;
    StrAppend(&event.message, " with code ", exit->code);
    event.figures.emplace_back(EventFigure::kExitCode, static_cast<double>(exit->code));
    const std::string reason = !has_outlived_kills ? exit->reason
                               : exit->code == 0   ? "Completed"
                                                   : "Error";
    if (!reason.empty()) {
      StrAppend(&event.message, " (", reason, ")");
      event.details.emplace_back(EventDetail::kReason, reason);
    }
    if (reason != exit->reason)
      event.details.emplace_back(EventDetail::kRuntimeReason, exit->reason);
    if (exit->started_at > kEpoch && exit->finished_at >= exit->started_at) {
      const double lifetime = RoundedSeconds(exit->finished_at - exit->started_at);
      StrAppend(&event.message, " after ",
                Seconds(lifetime < 10 ? lifetime : std::round(lifetime)));
      event.figures.emplace_back(EventFigure::kLifetime, lifetime);
      event.details.emplace_back(
          EventDetail::kFinishedAt,
          absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(exit->finished_at),
                           absl::UTCTimeZone()));
    }
  }
  if (signal) {
    StrAppend(&event.message, ", by ", SignalName(*signal));
    event.details.emplace_back(EventDetail::kSignal, SignalName(*signal));
  }
  if (cpu_ns) {
    const double seconds = RoundedSeconds(Duration(*cpu_ns));
    StrAppend(&event.message, "; it used ", is_cpu_whole ? "" : "at least ", Seconds(seconds),
              " of CPU");
    event.figures.emplace_back(EventFigure::kCpuTime, seconds);
  }
  if (peak) StrAppend(&event.message, "; its memory peaked at ", Bytes(*peak));
  AddFigure(EventFigure::kMemoryPeak, peak, event);
  if (peak_working_set)
    StrAppend(&event.message, "; its highest sample was ", Bytes(*peak_working_set));
  AddFigure(EventFigure::kWorkingSetPeak, peak_working_set, event);
  return event;
}

Event ThrottledEvent(double ratio, Duration window, Value limit_cores,
                     std::vector<Process> processes) {
  const double seconds = std::max(std::round(InSeconds(window)), 1.0);
  Event event = MakeEvent(EventKind::kThrottled,
                          StrCat("throttled in ", PercentText(ratio), " of the ",
                                 seconds < 60 ? StrCat("periods of the last ", Seconds(seconds))
                                              : "last minute's periods"));
  event.figures = {{EventFigure::kThrottled, std::round(ratio * 1000) / 1000},
                   {EventFigure::kWindow, seconds}};
  if (limit_cores) {
    StrAppend(&event.message, " by its limit of ", CoresText(*limit_cores));
    event.figures.emplace_back(EventFigure::kCpuLimit, *limit_cores);
  }
  NameLeadingProcess(std::move(processes), &Process::nano_cores, event);
  return event;
}

Event PressureEvent(Figure pressure, double ratio, std::vector<Process> processes) {
  const bool is_cpu = pressure == Figure::kCpuPressure;
  const bool is_memory = pressure == Figure::kMemoryPressure;
  const char* resource = is_cpu ? "cpu" : is_memory ? "memory" : "io";
  Event event = MakeEvent(EventKind::kPressure,
                          StrCat("waited for ", resource, " in ", PercentText(ratio), " of 10 s"));
  event.figures = {{EventFigure::kPressure, std::round(ratio * 10'000) / 10'000}};
  event.details = {{EventDetail::kResource, resource}};
  const auto most = [&](Count Process::*rate) {
    const Process* leader = Leader(processes, rate);
    return leader != nullptr ? leader->*rate : Count();
  };
  const auto member = is_cpu      ? &Process::nano_cores
                      : is_memory ? &Process::resident_bytes
                      : most(&Process::read_rate) > most(&Process::write_rate)
                          ? &Process::read_rate
                          : &Process::write_rate;
  NameLeadingProcess(std::move(processes), member, event);
  return event;
}

Event NearMemoryLimitEvent(double unreclaimable, double working_set, double limit,
                           std::vector<Process> processes) {
  Event event = NearLimit(
      "memory",
      StrCat("its memory without cache is ", BytesText(unreclaimable), " of ", BytesText(limit)),
      unreclaimable, limit);
  event.figures = {{EventFigure::kUnreclaimable, unreclaimable},
                   {EventFigure::kWorkingSet, working_set},
                   {EventFigure::kMemoryLimit, limit}};
  NameLeadingProcess(std::move(processes), &Process::resident_bytes, event);
  return event;
}

Event NearPidLimitEvent(double threads, double limit, std::vector<Process> processes) {
  Event event =
      NearLimit("pids", StrCat("it has ", threads, " of ", limit, " PIDs"), threads, limit);
  event.figures = {{EventFigure::kThreads, threads}, {EventFigure::kThreadLimit, limit}};
  event.processes = std::move(processes);
  return event;
}

Event NearStorageLimitEvent(const Entity& entity, double bytes, double limit,
                            std::vector<Process> processes) {
  const bool is_volume = entity.kind == Entity::Kind::kVolume;
  const std::string what = is_volume                            ? "the volume " + entity.name
                           : entity.kind == Entity::Kind::kNode ? "kubelet's filesystem"
                                                                : "its ephemeral storage";
  Event event = NearLimit(
      "storage", StrCat(what, " holds ", BytesText(bytes), " of ", BytesText(limit)), bytes, limit);
  event.figures = {{EventFigure::kDisk, bytes}, {EventFigure::kDiskLimit, limit}};
  if (is_volume) event.details.emplace_back(EventDetail::kVolume, entity.name);
  const auto member = FillingRate(processes);
  NameLeadingProcess(std::move(processes), member, event);
  return event;
}

Event ClockStepEvent(Duration step) {
  const double seconds = std::round(InSeconds(step));
  Event event = MakeEvent(EventKind::kClockStep,
                          StrCat("the clock was set ", seconds < 0 ? "back" : "forward", " by ",
                                 Seconds(std::abs(seconds))));
  event.figures = {{EventFigure::kStep, seconds}};
  return event;
}

Event OverShareEvent(const std::string& what) {
  return MakeEvent(
      EventKind::kOverShare,
      StrCat("it would take more than its share of the recording, so ", what, " are left out"));
}

Event RemovedEvent(const std::string& what, WallTime until, uint64_t bytes) {
  const std::string end = UtcText(until);
  Event event = MakeEvent(EventKind::kRemoved,
                          StrCat("the disk is short of space, so the recording gave up its ", what,
                                 " up to ", end, ", which took ", Bytes(bytes)));
  event.figures = {{EventFigure::kRemoved, static_cast<double>(bytes)}};
  event.details = {{EventDetail::kRemoved, what}, {EventDetail::kRemovedUntil, end}};
  return event;
}

}  // namespace cristat::history
