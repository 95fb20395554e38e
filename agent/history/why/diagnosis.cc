#include "agent/history/why/diagnosis.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/base/units.h"
#include "agent/history/json/members.h"
#include "agent/history/why/explain_exits.h"
#include "agent/history/why/lasting.h"
#include "agent/history/why/waits.h"

namespace cristat::why {
namespace {

using absl::StrCat;

constexpr size_t kMaxIncidents = 1000;

// A slow leak, and the revision before this one, show only over a longer time than is asked about.
constexpr Duration kLongView = 24h;
constexpr Duration kCloseView = 6min;

void SortIncidents(std::vector<Incident>& incidents) {
  std::ranges::sort(incidents, std::greater(), [](const Incident& incident) {
    return std::tuple(incident.is_problem, incident.when.until, incident.Path(), incident.cause);
  });
}

// Returns the time in which any of them ran.
TimeRange PresenceOf(const SeriesSet& set) {
  TimeRange presence{WallTime::max(), kEpoch};
  for (const auto& [key, series] : set.all) {
    presence = presence.Hull({series.points.front().time, series.points.back().end});
  }
  return presence;
}

// The figures say more than an event of throttling or pressure does, and tell a start-up or a brief
// wait from a lasting one. `step` is that of the figures in which `incidents` were found.
void AddWaitsOfEvents(std::vector<Incident> of_events, Duration step, Inquiry& inquiry,
                      std::vector<Incident>& incidents) {
  for (Incident& event : of_events) {
    const bool is_told = std::ranges::any_of(incidents, [&](const Incident& other) {
      const bool is_wait =
          other.cause == kSlow || (other.root_cause && other.cause.ends_with("probe"));
      return is_wait && other.namespace_name == event.namespace_name &&
             other.pods.contains(event.pod);
    });
    if (is_told) continue;
    const WallTime time = event.when.until;
    // A long step hides a wait of some minutes.
    if (step > 30s && !event.pod.empty()) {
      const SeriesSet closer =
          inquiry.ReadPod(event.pod, event.node, {time - 3min, time + 3min}, event);
      std::vector<Incident> found = FindSlowness(closer, inquiry);
      event.is_problem = closer.all.empty() || closer.step > 30s;
      std::ranges::move(found, std::back_inserter(incidents));
      if (!found.empty() && event.count == 1) continue;
      event.is_problem |= !found.empty() && incidents.back().is_problem;
    } else if (!event.pod.empty()) {
      event.is_problem = false;
    }
    incidents.push_back(std::move(event));
  }
}

// Returns "" unless a `near-limit` event has a resource for the root cause.
absl::string_view ResourceOf(RootCause cause) {
  using enum RootCause;
  if (cause == kLeak || cause == kSpike || cause == kMemoryLimit) return "memory";
  return cause == kOwnStorage ? "storage" : "";
}

// A container may live close to its memory limit for good, and what ended it says the rest.
void DropRepetitions(std::vector<Incident>& incidents) {
  std::set<std::tuple<std::string, std::string, absl::string_view>> explained;
  std::set<std::pair<std::string, RootCause>> behind_exits;
  for (const Incident& incident : incidents) {
    if (!incident.root_cause || incident.cause == kSlow) continue;
    for (const std::string& pod : incident.pods)
      explained.emplace(incident.namespace_name, pod, ResourceOf(*incident.root_cause));
    if (incident.cause != kMemoryGrowth)
      behind_exits.emplace(incident.Path(), *incident.root_cause);
  }
  std::erase_if(incidents, [&](const Incident& incident) {
    if (incident.cause == kSlow && incident.root_cause) {
      return behind_exits.contains({incident.Path(), *incident.root_cause});
    }
    return incident.cause == kNearLimit &&
           explained.contains({incident.namespace_name, incident.pod,
                               incident.latest.back().Find(EventDetail::kResource)});
  });
  for (Incident& incident : incidents) {
    if (incident.cause != kNearLimit) continue;
    incident.is_problem = incident.latest.back().Find(EventDetail::kResource) != "memory";
  }
}

// Says how near its containers came to their limits, and what could not be looked at.
void AddNotesOnHealth(const SeriesSet& set, std::vector<std::string>& notes) {
  double cpu = 0;
  double memory = 0;
  double share = 0;
  bool has_pressure = false;
  bool has_run_long = false;
  for (const auto& [key, series] : set.all) {
    if (!series.is_container) continue;
    cpu = std::fmax(cpu, MeanOf(series.points, &Point::cpu));
    memory = std::fmax(memory, MaxOf(series.points, &Point::memory));
    for (const Point& point : series.points)
      share = std::fmax(share, point.memory / point.memory_limit);
    has_pressure |= MaxOf(series.points, &Point::io_pressure) >= 0;
    has_run_long |= series.points.back().end - series.points.front().time > 30s;
  }
  if (memory == 0) return;
  notes.push_back(
      StrCat("No container used more than ", CoresText(cpu), " of CPU on average, or ",
             BytesText(memory), " of memory without cache",
             share > 0 ? StrCat(", or ", PercentText(share), " of its memory limit") : "", "."));
  if (has_pressure || !has_run_long) return;
  notes.emplace_back(
      "No pressure is recorded for it, so a wait for memory or a disk would not show.");
}

Diagnosis::Verdict VerdictOf(const Diagnosis& diagnosis, const SeriesSet& set) {
  using enum Diagnosis::Verdict;
  if (std::ranges::any_of(diagnosis.incidents, &Incident::is_problem)) return kProblems;
  if (!set.all.empty()) return diagnosis.gaps.empty() ? kHealthy : kPartial;
  if (!diagnosis.incidents.empty()) return diagnosis.gaps.empty() ? kHealthy : kPartial;
  return diagnosis.gaps.empty() ? kAbsent : kNotCovered;
}

}  // namespace

absl::StatusOr<Diagnosis> Diagnose(const Question& question, Sources& sources) {
  const Scope& scope = question.scope;
  IncidentGrouper grouper;
  bool is_trimmed = false;
  const auto extent = sources.ReadEvents(scope, question.range, [&](const Event& event) {
    grouper.Add(event);
    if (grouper.size() < 2 * kMaxIncidents) return;
    grouper.Trim(kMaxIncidents);
    is_trimmed = true;
  });
  if (!extent.ok()) return extent.status();
  Diagnosis diagnosis{.range = question.range};
  if (!*extent || question.range.Within((*extent)->all).empty()) return diagnosis;
  const TimeRange recorded{(*extent)->figures_since, (*extent)->all.until};
  const TimeRange range = diagnosis.range = question.range.Within((*extent)->all);
  if (range.since - question.range.since > 1min)
    diagnosis.notes.emplace_back("Nothing earlier is recorded.");
  if (is_trimmed)
    diagnosis.notes.emplace_back("There are too many incidents, so older ones are left out.");

  history::RevisionTotals revisions(question.start_up);
  const auto add_revisions = [&](const Moment* step) {
    step != nullptr ? revisions.Add(*step)
                    : void(revisions = history::RevisionTotals(question.start_up));
  };
  absl::StatusOr<SeriesSet> set = SeriesSet();
  if (!range.Within(recorded).empty())
    set = ReadSeries(sources, scope, range.Within(recorded), add_revisions);
  if (!set.ok()) return set.status();
  diagnosis.gaps = set->gaps;
  if (range.since < recorded.since) {
    diagnosis.gaps.push_back(
        {range.Within({.until = recorded.since - 1s}), "", "only its events are left"});
  }
  if (const WallTime until = std::min(question.range.until, question.now);
      until - range.until > 3 * kMaxWriteDelay) {
    diagnosis.gaps.push_back({{range.until + 1s, until}, "", "the recording has ended"});
  }
  // Young pods deserve shorter steps than the whole range allows.
  if (const TimeRange presence = PresenceOf(*set);
      !presence.empty() && StepFor(presence) < StepFor(range)) {
    set = ReadSeries(sources, scope, presence, add_revisions);
    if (!set.ok()) return set.status();
  }

  Inquiry inquiry(sources, recorded, question.start_up);
  std::vector<Incident>& incidents = diagnosis.incidents;
  std::vector<Incident> waits;
  for (Incident& incident : grouper.Take()) {
    const OpenEnum<EventKind> kind = incident.latest.back().kind;
    const bool is_wait = kind == EventKind::kThrottled || kind == EventKind::kPressure;
    (is_wait && !set->all.empty() ? waits : incidents).push_back(std::move(incident));
  }
  SortIncidents(incidents);
  for (Incident& incident : incidents) ExplainEvents(inquiry, incident);
  std::ranges::move(FindSlowness(*set, inquiry), std::back_inserter(incidents));
  AddWaitsOfEvents(std::move(waits), set->step, inquiry, incidents);

  const bool has_older = std::ranges::any_of(set->all, [&](const auto& entry) {
    return entry.second.is_container && entry.second.points.front().created_at < range.since;
  });
  const TimeRange long_view = recorded.Within({range.until - kLongView, range.until});
  if ((has_older || !scope.workload.kind.empty()) && long_view.since < range.since) {
    // The range's own steps are shorter, and so show a new revision sooner.
    const auto add_earlier = [&, of_range = revisions](const Moment* step) {
      if (step == nullptr) revisions = of_range;
      if (step != nullptr && step->end < range.since) revisions.Add(*step);
    };
    const absl::StatusOr<SeriesSet> longer = ReadSeries(sources, scope, long_view, add_earlier);
    if (!longer.ok()) return longer.status();
    FindLeaks(*longer, range.until, inquiry, incidents);
  }
  FindLeaks(*set, range.until, inquiry, incidents);
  if (set->step > 5s && PresenceOf(*set).until > range.until - kCloseView) {
    const auto closer = ReadSeries(sources, scope, range.Within({range.until - kCloseView}));
    if (!closer.ok()) return closer.status();
    FindLeaks(*closer, range.until, inquiry, incidents);
  }
  // A node or one pod has only a part of a workload's revisions.
  if (scope.node.empty() && scope.pod.empty()) {
    FindHeavierRevisions(std::move(revisions), range, inquiry, incidents);
  }
  DropRepetitions(incidents);
  SortIncidents(incidents);
  diagnosis.verdict = VerdictOf(diagnosis, *set);
  if (diagnosis.verdict != Diagnosis::Verdict::kProblems) AddNotesOnHealth(*set, diagnosis.notes);
  return diagnosis;
}

void WriteDiagnosis(const Diagnosis& diagnosis, JsonWriter& json) {
  constexpr const char* kVerdicts[] = {"problems", "healthy", "partial", "absent", "not-covered"};
  json.Text("verdict", kVerdicts[static_cast<size_t>(diagnosis.verdict)]);
  json.Time("since", diagnosis.range.since);
  json.Time("until", diagnosis.range.until);
  json.Array("findings", [&] {
    for (const Incident& incident : diagnosis.incidents) {
      json.Object("", [&] { WriteIncident(incident, json); });
    }
  });
  json.Array("notes", [&] {
    for (const std::string& note : diagnosis.notes) json.Text("", note);
  });
  history::WriteGaps(diagnosis.gaps, json);
}

}  // namespace cristat::why
