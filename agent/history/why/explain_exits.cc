#include "agent/history/why/explain_exits.h"

#include <cmath>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/history/why/memory_growth.h"
#include "agent/history/why/neighbours.h"
#include "agent/history/why/waits.h"

namespace cristat::why {
namespace {

using absl::StrCat;

// The archive has the seconds of the three minutes before a warning, and more are read if they
// exist.
constexpr Duration kLookBack = 5min;
constexpr Duration kMaxRunToRead = 7 * 24h;

// A shorter rise may be a leak as well as a program that loads what it needs.
constexpr Duration kMinLeak = 12s;
constexpr Duration kMaxInstantNeed = 8s;

// Returns the run of the container that the event is about. An exit is recorded some seconds late,
// and the next run may have begun by then.
std::vector<Point> RunBefore(const Event& event, const SeriesSet& set) {
  const Series* series = set.Find(event.namespace_name, event.pod, event.container, event.node);
  if (series == nullptr) return {};
  Points run = series->RunUntil(event.time);
  const bool is_next_run =
      !run.empty() && event.time - run.front().time < 10s &&
      InSeconds(event.time - run.front().time) < event.Find(EventFigure::kLifetime).value_or(0) - 2;
  if (is_next_run && run.data() != series->points.data()) {
    run = series->RunUntil(run.front().time - 1s);
  }
  std::vector<Point> known;
  std::ranges::copy_if(run, std::back_inserter(known),
                       [](const Point& p) { return p.memory >= 0; });
  return known;
}

// Leaves out what follows the kill, and what came before an earlier one that the container
// survived.
void CutToKill(const Incident& incident, std::vector<Point>& run) {
  const Event& kill = incident.latest.back();
  for (const Event& earlier : incident.latest) {
    if (earlier.time >= kill.time - 1s || earlier.pod_uid != kill.pod_uid) continue;
    std::erase_if(run, [&](const Point& point) { return point.end <= earlier.time; });
  }
  while (run.size() > 1 && kill.time - run.back().time < 4s &&
         run.back().memory < run[run.size() - 2].memory) {
    run.pop_back();
  }
}

bool ExplainByLeak(Points run, double limit, Inquiry& inquiry, Incident& incident) {
  const std::optional<Growth> growth = FindGrowth(run, kMinLeak);
  if (!growth) return false;
  // Without a limit, the node's memory has run out at whatever it had reached.
  if (!(limit > 0)) limit = growth->to_bytes;
  const double reached = growth->to_bytes + growth->bytes_per_second * (run.back().seconds() + 2);
  if (reached < 0.8 * limit || growth->to_bytes - growth->from_bytes < 0.1 * limit) return false;
  incident.root_cause = RootCause::kLeak;
  incident.evidence.push_back(growth->Describe());
  incident.advice = "Look for what it keeps. A higher limit only puts off the next kill.";
  incident.command = inquiry.Replay(incident, run.back().end);
  return true;
}

void ExplainByLevel(Points run, double limit, Inquiry& inquiry, Incident& incident) {
  const Duration life = run.back().end - run.front().time;
  std::vector<float> levels;
  for (const Point& point : run) levels.push_back(point.memory);
  std::ranges::sort(levels);
  const double usual = levels[(levels.size() - 1) / 2];
  const bool is_flat = usual - levels[levels.size() / 4] < 0.1 * limit;
  incident.command = inquiry.CommandForWorkload(incident, "recommend");
  if (life <= kMaxInstantNeed || usual >= 0.85 * limit) {
    incident.root_cause = RootCause::kMemoryLimit;
    incident.evidence.push_back(
        life <= kMaxInstantNeed
            ? StrCat("It needed more than its limit within ", RoughLength(life + 1s), ".")
            : StrCat("Its memory was usually ", BytesText(usual), ", which left it no room."));
    incident.advice = "Raise its memory limit.";
  } else if (const auto calm = std::ranges::find_if(
                 std::views::reverse(run),
                 [&](const Point& point) { return point.memory <= usual + 0.1 * limit; });
             is_flat || run.back().end - calm->end <= 2s) {
    incident.root_cause = RootCause::kSpike;
    incident.evidence.push_back(StrCat("Its memory was usually ", BytesText(usual),
                                       ", and jumped to its limit within ",
                                       RoughLength(run.back().end + 1s - calm->end), "."));
    incident.advice =
        "Look for the work that it took on at that moment, or raise its memory limit.";
    incident.command = inquiry.Replay(incident, calm->end);
  }
}

void ExplainOomKill(Inquiry& inquiry, Incident& incident) {
  const Event kill = incident.latest.back();
  const TimeRange before{kill.time - kLookBack, kill.time};
  const bool is_of_node = kill.Find(EventDetail::kShortage) == "node";
  if (is_of_node && BlameNeighbour(Shared::kMemory, {kill.time - 30s, kill.time}, inquiry,
                                   incident) == Taker::kOther) {
    return;
  }
  const SeriesSet set = inquiry.ReadPod(kill.pod, kill.node, before, incident);
  std::vector<Point> run = RunBefore(kill, set);
  CutToKill(incident, run);
  const double limit =
      is_of_node ? 0
                 : kill.Find(EventFigure::kMemoryLimit).value_or(MaxOf(run, &Point::memory_limit));
  if (run.empty()) {
    // It may have been killed before its first sample.
    if (set.all.empty() || set.step != 1s || !set.gaps.empty() || is_of_node) return;
    incident.evidence.emplace_back("It was killed as soon as it started.");
    incident.root_cause = RootCause::kMemoryLimit;
    incident.advice = "Raise its memory limit.";
    return;
  }
  if (run.back().created_at < before.since) {
    const TimeRange life{std::max(run.back().created_at, kill.time - kMaxRunToRead), kill.time};
    std::vector<Point> whole =
        RunBefore(kill, inquiry.ReadPod(kill.pod, kill.node, life, incident));
    CutToKill(incident, whole);
    // The last step holds the kill, and perhaps the next run.
    if (!whole.empty()) whole.pop_back();
    if (ExplainByLeak(whole, limit, inquiry, incident)) return;
  }
  if (ExplainByLeak(run, limit, inquiry, incident)) return;
  if (limit > 0 && set.step <= 5s) ExplainByLevel(run, limit, inquiry, incident);
}

void ExplainProbe(Inquiry& inquiry, Incident& incident) {
  bool has_figures = false;
  bool has_pressure = false;
  // A figure that is read seldom may be missing in one short run, and known in the one before.
  for (const Event& exit : std::views::reverse(std::deque(incident.latest))) {
    const TimeRange before{exit.time - 1min, exit.time};
    const std::vector<Point> run =
        RunBefore(exit, inquiry.ReadPod(exit.pod, exit.node, before, incident));
    has_figures |= !run.empty();
    has_pressure |= MaxOf(run, &Point::memory_pressure) >= 0;
    incident.pod = exit.pod;
    incident.node = exit.node;
    if (ExplainByWaits(run, inquiry, incident)) return;
    if (!run.empty() && !std::isnan(run.back().cpu_wait)) break;
  }
  if (has_figures) {
    incident.evidence.emplace_back(
        has_pressure
            ? "Its figures show no throttling, no lack of memory and no wait for a neighbour."
            : "Its figures show no throttling. They have no pressure, so other waits may not "
              "show.");
  }
  incident.advice = "See what it logged, and whether the probe gives it enough time.";
}

void ExplainOwnStorage(const Event& exit, Inquiry& inquiry, Incident& incident) {
  const SeriesSet set =
      inquiry.ReadPod(exit.pod, exit.node, {exit.time - kLookBack, exit.time}, incident);
  const Series* fullest = nullptr;
  double bytes = 0;
  std::vector<Process> processes;
  const absl::string_view volume = exit.Find(EventDetail::kVolume);
  for (const auto& [key, series] : set.all) {
    const Entity& entity = *series.entity;
    MergeProcesses(series.processes, processes);
    const bool is_named = entity.kind == Entity::Kind::kVolume && entity.name == volume;
    const double held = MaxOf(series.points, &Point::disk);
    if ((volume.empty() ? entity.kind <= Entity::Kind::kPod : !is_named) || !(held > bytes))
      continue;
    fullest = &series;
    bytes = held;
  }
  incident.root_cause = RootCause::kOwnStorage;
  incident.advice = "Have it write less or clean up, or give it more ephemeral storage.";
  if (fullest != nullptr) {
    const bool is_volume = fullest->entity->kind == Entity::Kind::kVolume;
    incident.evidence.push_back(
        StrCat(is_volume ? "The volume " : "The files and logs of the container ",
               fullest->entity->name, " had grown to ", BytesText(bytes), " when last measured."));
  }
  const auto rate = FillingRate(processes);
  // The true writers may have ended between two samples.
  const Process* writer = Leader(processes, rate);
  const double seconds =
      fullest != nullptr ? InSeconds(exit.time - fullest->points.front().time) : 0;
  if (writer != nullptr && static_cast<double>(*(writer->*rate)) * seconds >= bytes / 2) {
    incident.evidence.push_back(StrCat("The process ", writer->name, " wrote the most, up to ",
                                       BytesText(static_cast<double>(*(writer->*rate))), "/s."));
  }
  incident.command = inquiry.CommandForPod(incident, "history",
                                           "--sort disk --since " + UtcText(exit.time - kLookBack));
}

void ExplainEviction(Inquiry& inquiry, Incident& incident) {
  const Event exit = incident.latest.back();
  const absl::string_view resource = exit.Find(EventDetail::kResource);
  const bool is_storage = resource == "ephemeral-storage";
  if (!is_storage && resource != "memory") return;
  const Taker taker = exit.Find(EventDetail::kShortage) != "node"
                          ? Taker::kItself
                          : BlameNeighbour(is_storage ? Shared::kStorage : Shared::kMemory,
                                           {exit.time - 1min, exit.time}, inquiry, incident);
  if (taker != Taker::kItself) return;
  if (is_storage) return ExplainOwnStorage(exit, inquiry, incident);
  incident.evidence.emplace_back("Of the node's pods, it was the furthest above its request.");
  incident.advice = "Have it request all the memory that it uses.";
  incident.command = inquiry.CommandForWorkload(incident, "recommend");
  const TimeRange before{exit.time - 1h, exit.time};
  ExplainByLeak(RunBefore(exit, inquiry.ReadPod(exit.pod, exit.node, before, incident)), 0, inquiry,
                incident);
}

std::string LogsCommand(const Incident& incident) {
  if (!IsPlainWord(incident.namespace_name) || !IsPlainWord(incident.pod) ||
      !IsPlainWord(incident.container)) {
    return "";
  }
  return StrCat("kubectl logs -n ", incident.namespace_name, " ", incident.pod, " -c ",
                incident.container, " --previous");
}

}  // namespace

void ExplainEvents(Inquiry& inquiry, Incident& incident) {
  if (!incident.is_problem || incident.pod.empty()) return;
  const OpenEnum<Cause> cause(incident.cause);
  if (cause == Cause::kOomKill) return ExplainOomKill(inquiry, incident);
  if (cause == Cause::kEvicted) return ExplainEviction(inquiry, incident);
  if (cause == Cause::kLivenessProbe || cause == Cause::kStartupProbe) {
    ExplainProbe(inquiry, incident);
    if (incident.command.empty()) incident.command = LogsCommand(incident);
  } else if (cause == Cause::kCrash || cause == Cause::kUnknown) {
    if (cause == Cause::kUnknown && incident.latest.back().Find(EventDetail::kEvidence).empty()) {
      incident.evidence.emplace_back(
          "Only cristat's server can tell a crash from a stop by Kubernetes, and none did.");
    }
    incident.advice = "See what it logged. If it has not restarted, leave out --previous.";
    incident.command = LogsCommand(incident);
  } else if (cause == Cause::kCompleted) {
    incident.advice = "It is started again each time. Keep it running, or make it a Job.";
    incident.command = LogsCommand(incident);
  } else if (cause == Cause::kPreempted) {
    incident.advice = "Give it a higher priority, or the cluster more room.";
  } else if (cause == Cause::kNodeLost) {
    incident.evidence.push_back(StrCat("Its node was ", incident.node, "."));
    incident.advice = "Ask whoever runs the node why it went, and run more than one replica.";
  } else if (incident.cause == kNearLimit) {
    incident.advice = "Raise the limit, or have it use less.";
    incident.command = inquiry.Replay(incident, incident.when.until);
  }
}

}  // namespace cristat::why
