#include "agent/history/why/waits.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/base/units.h"
#include "agent/history/why/neighbours.h"

namespace cristat::why {
namespace {

using absl::StrCat;

// In the order in which they explain one another: a container that lacks memory also waits for the
// disk, and burns CPU time on reclaim.
enum class Wait : uint8_t { kMemory, kThrottled, kCpu, kIo };
constexpr Wait kWaits[] = {Wait::kMemory, Wait::kThrottled, Wait::kCpu, Wait::kIo};

// Pressure is read every 10 s and the wait for a CPU every 15 s, so this takes two samples.
constexpr double kMinEpisodeSeconds = 20;
constexpr double kMinLastThrottleSeconds = 10;
constexpr Duration kMaxPause = 15s;

bool IsAtMemoryLimit(const Point& point) {
  return point.memory_with_cache >= 0.85 * point.memory_limit;
}

bool Shows(Wait wait, const Point& point) {
  const bool is_short_of_memory =
      point.memory_pressure >= 0.1 ||
      (point.memory_pressure >= 0.05 && point.io_pressure >= 0.25 && IsAtMemoryLimit(point));
  if (wait == Wait::kMemory) return is_short_of_memory;
  if (is_short_of_memory) return false;
  // Only periods in which it ran are counted, so a brief burst can be throttled in all of them.
  const bool is_throttled = point.throttled >= 0.25 && !(point.cpu < 0.25 * point.cpu_limit);
  if (wait == Wait::kThrottled) return is_throttled;
  if (wait == Wait::kIo) return point.io_pressure >= 0.25;
  // Only the pressure has the wait of processes that end between two samples.
  if (point.cpu_pressure - point.own_cpu_pressure >= 0.2) return true;
  return point.cpu_wait >= 0.05 &&
         point.cpu_wait >= (point.cpu_wait >= 0.25 ? 0.25 : 0.5) * point.cpu;
}

std::vector<Point> PointsShowing(Wait wait, Points points) {
  std::vector<Point> shown;
  std::ranges::copy_if(points, std::back_inserter(shown),
                       [&](const Point& point) { return Shows(wait, point); });
  return shown;
}

double SecondsOf(Points points) {
  double seconds = 0;
  for (const Point& point : points) seconds += point.seconds();
  return seconds;
}

// Whether it lasts as long as the figures do, past the sample that has the container's start.
bool IsCutShort(Points episode, Points all) {
  const Point& last = episode.back();
  return last.end == all.back().end && InSeconds(last.end - last.created_at) >= kMinEpisodeSeconds;
}

// Returns the runs of points that show the wait, less those that passed quickly.
std::vector<std::vector<Point>> EpisodesOf(Wait wait, Points points) {
  std::vector<std::vector<Point>> episodes;
  for (const Point& point : PointsShowing(wait, points)) {
    if (episodes.empty() || point.time - episodes.back().back().end > kMaxPause) {
      episodes.emplace_back();
    }
    episodes.back().push_back(point);
  }
  std::erase_if(episodes, [&](const std::vector<Point>& episode) {
    // The other waits come from a sample that stands for the 10 or 15 s before it.
    const double least = !IsCutShort(episode, points) ? kMinEpisodeSeconds
                         : wait == Wait::kThrottled   ? kMinLastThrottleSeconds
                                                      : 1;
    const double length = InSeconds(episode.back().end - episode.front().time);
    return SecondsOf(episode) < std::max(least, length / 4);
  });
  return episodes;
}

// Many programs take all that they can get while they start, and need little afterwards.
bool IsStartUp(Points episode, Points all, Duration start_up) {
  const Point& last = episode.back();
  return episode.front().time - last.created_at < kMaxPause &&
         last.end - last.created_at <= start_up && all.back().created_at == last.created_at &&
         all.back().end - last.end > kMaxPause;
}

void AdviseLimit(const char* resource, Inquiry& inquiry, Incident& incident) {
  incident.advice = StrCat("Raise its ", resource, " limit.");
  incident.command = inquiry.CommandForWorkload(incident, "recommend");
}

void ExplainWait(Wait wait, Points points, Inquiry& inquiry, Incident& incident) {
  const auto share = [&](float Point::*ratio) { return PercentText(MeanOf(points, ratio)); };
  // A neighbour is looked for in the last minutes, which are cheap to read.
  const TimeRange span{
      std::clamp(points.front().time, points.back().end - 5min, points.back().end - 10s),
      points.back().end};
  std::vector<std::string>& evidence = incident.evidence;
  incident.advice = "Replay that time.";
  incident.command = inquiry.Replay(incident, span.until);
  if (wait == Wait::kThrottled) {
    const double limit = MaxOf(points, &Point::cpu_limit);
    incident.root_cause = RootCause::kCpuLimit;
    evidence.push_back(StrCat("It was throttled in ", share(&Point::throttled),
                              " of its periods, by its own CPU limit",
                              limit > 0 ? " of " + CoresText(limit) : "", "."));
    AdviseLimit("CPU", inquiry, incident);
  } else if (wait == Wait::kCpu) {
    const double lost = MeanOf(points, &Point::cpu_wait);
    evidence.push_back(StrCat(
        lost >= 0.05 ? StrCat("It lost ", CoresText(lost), " to waiting for a CPU")
                     : StrCat("It waited for a CPU ", share(&Point::cpu_pressure), " of the time"),
        ", and got ", CoresText(MeanOf(points, &Point::cpu)),
        ". No limit of its own caused that."));
    if (BlameNeighbour(Shared::kCpu, span, inquiry, incident) != Taker::kItself) return;
    evidence.emplace_back("The node's CPU was busy, and it used more of that than any other pod.");
    incident.advice = "Raise its CPU request, or move it to a node with more room.";
  } else if (wait == Wait::kMemory) {
    evidence.push_back(
        StrCat("It waited for memory ", share(&Point::memory_pressure), " of the time."));
    if (2 * std::ranges::count_if(points, IsAtMemoryLimit) < std::ssize(points)) {
      BlameNeighbour(Shared::kMemory, span, inquiry, incident);
      return;
    }
    incident.root_cause = RootCause::kMemoryLimit;
    evidence.push_back(StrCat("With its page cache, it had filled its own limit of ",
                              BytesText(MaxOf(points, &Point::memory_limit)), "."));
    AdviseLimit("memory", inquiry, incident);
  } else {
    evidence.push_back(
        StrCat("It waited for the disk ", share(&Point::io_pressure), " of the time."));
    if (BlameNeighbour(Shared::kIo, span, inquiry, incident) != Taker::kItself) return;
    incident.root_cause = RootCause::kOwnIo;
    evidence.push_back(StrCat("It read and wrote ", BytesText(MeanOf(points, &Point::io_rate)),
                              "/s itself, and nothing else on its node did much more."));
    incident.advice = "Have it read and write less, or give it a faster disk.";
  }
}

}  // namespace

Incident IncidentOf(const Series& container) {
  const Entity& pod = *container.pod;
  return {.namespace_name = pod.namespace_name,
          .workload = pod.workload.kind.empty() ? Workload{"Pod", pod.pod} : pod.workload,
          .container = container.entity->kind == Entity::Kind::kPod ? "" : container.entity->name,
          .pods = {pod.pod},
          .pod = pod.pod,
          .node = pod.node,
          .count = 1};
}

std::vector<Incident> FindSlowness(const SeriesSet& set, Inquiry& inquiry) {
  struct Group {
    Incident incident;
    std::vector<Point> longest;
  };
  std::map<std::tuple<bool, Wait, std::string>, Group> groups;
  for (const auto& [key, series] : set.all) {
    if (!series.is_container) continue;
    for (const Wait wait : kWaits) {
      for (std::vector<Point>& episode : EpisodesOf(wait, series.points)) {
        Incident own = IncidentOf(series);
        own.when = {episode.front().time, episode.back().end};
        const auto [entry, is_new] = groups.try_emplace(
            {IsStartUp(episode, series.points, inquiry.start_up()), wait, own.Path()}, Group{own});
        auto& [incident, longest] = entry->second;
        incident.count += is_new ? 0 : 1;
        incident.pods.insert(own.pod);
        incident.when = incident.when.Hull(own.when);
        if (SecondsOf(episode) <= SecondsOf(longest)) continue;
        longest = std::move(episode);
        incident.pod = own.pod;
        incident.node = own.node;
      }
    }
  }
  std::vector<Incident> incidents;
  for (auto& [key, group] : groups) {
    auto& [incident, longest] = group;
    const bool is_start_up = std::get<0>(key);
    incident.cause = kSlow;
    incident.is_problem = !is_start_up;
    incident.summary =
        StrCat("It was held back ", is_start_up ? "while it started, " : "",
               incident.count > 1 ? StrCat(incident.count, " times, for up to ") : "for ",
               RoughLength(std::max<Duration>(longest.back().end + 1s - longest.front().time, 10s)),
               incident.workload.kind == "Pod" ? "" : ", in " + NameSome(incident.pods), ".");
    ExplainWait(std::get<1>(key), longest, inquiry, incident);
    incidents.push_back(std::move(incident));
  }
  return incidents;
}

// By default a probe fails for 30 s before kubelet acts.
bool ExplainByWaits(Points run, Inquiry& inquiry, Incident& incident) {
  const auto last = [&](Duration length) {
    return Points(std::ranges::upper_bound(run, run.back().end - length, {}, &Point::end),
                  run.end());
  };
  if (run.empty()) return false;
  for (const Wait wait : kWaits) {
    for (const auto& [length, share] : {std::pair(Duration(30s), 0.7), {10s, 0.5}}) {
      const std::vector<Point> shown = PointsShowing(wait, last(length));
      if (SecondsOf(shown) < std::max(share * SecondsOf(last(length)), 2.0)) continue;
      ExplainWait(wait, shown, inquiry, incident);
      return true;
    }
  }
  // A garbage collector that finds no room stalls its program, and the kernel sees no wait in that.
  // And a container may end before the next sample of its pressure.
  const double memory = MeanOf(last(5s), &Point::memory);
  const double limit = MaxOf(last(5s), &Point::memory_limit);
  const double io_rate = MaxOf(last(10s), &Point::io_rate);
  const bool rereads = memory >= 0.75 * limit && IsAtMemoryLimit(run.back()) && io_rate >= limit;
  if (!(memory >= 0.95 * limit) && !rereads) return false;
  incident.root_cause = RootCause::kMemoryLimit;
  incident.evidence.push_back(StrCat(
      "Its memory without cache was ", BytesText(memory), " of its limit of ", BytesText(limit),
      rereads ? StrCat(", and with no room for more cache it read ", BytesText(io_rate), "/s") : "",
      "."));
  AdviseLimit("memory", inquiry, incident);
  return true;
}

}  // namespace cristat::why
