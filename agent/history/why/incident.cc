#include "agent/history/why/incident.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"

namespace cristat::why {
namespace {

using absl::StrCat;

constexpr size_t kLatestEvents = 3;
constexpr size_t kMaxPodsOfIncident = 1000;

// A kill that ends its container has two events.
constexpr Duration kKillToExit = 10s;

struct Wording {
  const char* cause;
  const char* what;
  bool is_of_pod = false;
};

constexpr Wording kWordings[] = {
    {"oom-kill", "was killed for lack of memory"},
    {"crash", "crashed"},
    {"completed", "completed"},
    {"liveness-probe", "failed its liveness probe, and was stopped"},
    {"startup-probe", "failed its startup probe, and was stopped"},
    {"evicted", "was evicted", true},
    {"rollout", "was replaced by a rollout", true},
    {"scale-down", "was scaled down", true},
    {"preempted", "was preempted", true},
    {"drained", "was drained from its node", true},
    {"deleted", "was deleted", true},
    {"node-lost", "was lost with its node", true},
    {"throttled", "was throttled by its CPU limit"},
    {"pressure", "had to wait"},
    {"near-limit", "came near a limit"},
    {"removed", "gave up a part of its recording"},
};

Wording WordingOf(const std::string& cause) {
  const auto* found = std::ranges::find(kWordings, cause, &Wording::cause);
  return found != std::end(kWordings) ? *found : Wording{"", "ended for an unknown cause"};
}

// Returns the earlier event that has told of the same thing, or null.
Event* FindRepeated(const Event& event, Incident& incident, bool is_of_pod) {
  const auto latest = std::views::reverse(incident.latest);
  const auto found = std::ranges::find_if(latest, [&](const Event& earlier) {
    const bool awaits_exit =
        earlier.kind == EventKind::kOomKill && !earlier.Find(EventFigure::kLifetime);
    return earlier.pod_uid == event.pod_uid && earlier.pod == event.pod &&
           (is_of_pod || (awaits_exit && event.kind == EventKind::kExit &&
                          event.time - earlier.time <= kKillToExit));
  });
  return found == latest.end() ? nullptr : &*found;
}

std::string AsSentence(absl::string_view text) {
  std::string sentence = StrCat(text, ".");
  sentence[0] = absl::ascii_toupper(sentence[0]);
  return sentence;
}

void Describe(Incident& incident) {
  const Event& last = incident.latest.back();
  const Wording wording = WordingOf(incident.cause);
  const bool counts_pods = wording.is_of_pod && incident.count == incident.pods.size();
  incident.summary = StrCat(
      last.pod.empty() ? "The node " : "It ", wording.what,
      incident.count == 1 || counts_pods ? "" : StrCat(" ", incident.count, " times"),
      incident.workload.kind == "Pod" || last.pod.empty() ? "" : ", in " + NameSome(incident.pods),
      ".");
  const absl::string_view evidence = last.Find(EventDetail::kEvidence);
  if (!evidence.empty() && !absl::EndsWith(evidence, StrCat("pod ", wording.what)))
    incident.evidence.push_back(AsSentence(evidence));
  if (wording.is_of_pod) return;
  // An exit's further clauses are about its use, which seldom says why it ended.
  const bool is_exit = last.kind == EventKind::kExit;
  incident.evidence.push_back(
      StrCat(incident.count > 1 ? "The last time: " : "What was recorded: ", is_exit ? "it " : "",
             is_exit ? last.message.substr(0, last.message.find("; ")) : last.message, "."));
}

}  // namespace

const char* NameOf(RootCause cause) {
  constexpr const char* kNames[] = {
      "leak",        "spike",         "memory-limit",     "cpu-limit",    "own-io",
      "own-storage", "neighbour-cpu", "neighbour-memory", "neighbour-io", "neighbour-storage"};
  return kNames[static_cast<size_t>(cause)];
}

std::string Incident::Path() const {
  if (workload.name.empty()) return node.empty() ? "the node" : "node/" + node;
  if (namespace_name.empty()) return workload.name;
  return StrCat(namespace_name, "/", absl::AsciiStrToLower(workload.kind), "/", workload.name,
                container.empty() ? "" : "/", container);
}

void IncidentGrouper::Add(const Event& event) {
  if (!event.is_warning && event.kind != EventKind::kExit) return;
  const std::string cause = event.cause() ? event.cause()->name() : event.kind.name();
  const bool is_of_pod = WordingOf(cause).is_of_pod;
  const Workload workload = !event.workload.kind.empty() || event.pod.empty()
                                ? event.workload
                                : Workload{"Pod", event.pod};
  const std::string container = is_of_pod ? "" : event.container;
  const auto [entry, is_new] = groups_.try_emplace(
      {event.namespace_name, workload.kind, event.pod.empty() ? event.node : workload.name,
       container, cause, std::string{event.Find(EventDetail::kResource)}});
  Incident& incident = entry->second;
  if (is_new) {
    incident = {.cause = cause,
                .is_problem = false,
                .namespace_name = event.namespace_name,
                .workload = workload,
                .container = container,
                .when = {event.time, event.time}};
  }
  incident.is_problem |= event.is_warning;
  if (Event* earlier = FindRepeated(event, incident, is_of_pod)) {
    // That tells the run which was killed from the next one.
    const std::optional<double> lifetime = event.Find(EventFigure::kLifetime);
    if (lifetime && !is_of_pod) earlier->figures.emplace_back(EventFigure::kLifetime, *lifetime);
    return;
  }
  ++incident.count;
  // A container that ends well and is started again, as in a Deployment, is in a crash loop too.
  if (!event.is_warning && !is_of_pod && incident.ended_uids.size() < kMaxPodsOfIncident) {
    incident.is_problem |= !incident.ended_uids.insert(event.pod_uid + event.pod).second;
  }
  if (!event.pod.empty() && incident.pods.size() < kMaxPodsOfIncident) {
    incident.pods.insert(event.pod);
  }
  incident.when = incident.when.Hull({event.time, event.time});
  std::deque<Event>& latest = incident.latest;
  latest.insert(std::ranges::upper_bound(latest, event.time, {}, &Event::time), event);
  if (latest.size() > kLatestEvents) latest.pop_front();
}

std::set<std::string> IncidentGrouper::Trim(size_t count) {
  using Group = decltype(groups_)::iterator;
  std::vector<std::pair<size_t, Group>> ranked;  // By their place in their namespace, newest first.
  for (auto group = groups_.begin(); group != groups_.end(); ++group) ranked.emplace_back(0, group);
  std::ranges::sort(ranked, std::greater(),
                    [](const auto& it) { return it.second->second.when.until; });
  std::map<absl::string_view, size_t> places;
  for (auto& [place, group] : ranked) place = places[group->first[0]]++;
  std::ranges::sort(ranked, {}, &std::pair<size_t, Group>::first);
  std::set<std::string> trimmed;
  for (; ranked.size() > count; ranked.pop_back()) {
    trimmed.insert(ranked.back().second->first[0]);
    groups_.erase(ranked.back().second);
  }
  return trimmed;
}

std::vector<Incident> IncidentGrouper::Take() {
  std::vector<Incident> incidents;
  for (auto& [key, incident] : std::exchange(groups_, {})) {
    incident.pod = incident.latest.back().pod;
    incident.node = incident.latest.back().node;
    Describe(incident);
    incidents.push_back(std::move(incident));
  }
  return incidents;
}

std::string NameSome(const std::set<std::string>& names) {
  if (names.size() <= 1) return names.empty() ? "" : *names.begin();
  return StrCat(*names.begin(), " and ",
                names.size() == 2 ? *names.rbegin() : StrCat(names.size() - 1, " more"));
}

std::string RoughLength(Duration length) {
  const Duration unit = length >= 72h ? 24h : length >= 2h ? 1h : length >= 2min ? 1min : 1s;
  return DurationText(std::max<int64_t>((length + unit / 2) / unit, 1) * unit);
}

void WriteIncident(const Incident& incident, JsonWriter& json) {
  const auto write = [&](const char* key, const std::string& text) {
    if (!text.empty()) json.Text(key, text);
  };
  json.Text("cause", incident.cause);
  if (incident.root_cause) json.Text("rootCause", NameOf(*incident.root_cause));
  json.Text("type", incident.is_problem ? "Warning" : "Normal");
  json.Text("subject", incident.Path());
  write("namespace", incident.namespace_name);
  write("workloadKind", incident.workload.kind);
  write("workload", incident.workload.name);
  write("container", incident.container);
  write("pod", incident.pod);
  write("node", incident.node);
  if (!incident.pods.empty()) json.Integer("pods", incident.pods.size());
  json.Integer("count", incident.count);
  json.Time("since", incident.when.since);
  json.Time("until", incident.when.until);
  json.Text("summary", incident.summary);
  json.Array("evidence", [&] {
    for (const std::string& sentence : incident.evidence) json.Text("", sentence);
  });
  write("neighbour", incident.neighbour);
  if (incident.reaches_limit_at) json.Time("reachesLimitAt", *incident.reaches_limit_at);
  write("advice", incident.advice);
  write("command", incident.command);
}

}  // namespace cristat::why
