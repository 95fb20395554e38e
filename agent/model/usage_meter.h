#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/model/counter_window.h"
#include "agent/model/moment_maker.h"
#include "agent/model/usage.h"

namespace cristat {

// Works out the usage that the HPA gets (usage.h) from a node's moments (moment.h), one each
// second. CPU and throttling come from the rise of their counters in the window, and memory is the
// latest sample. It follows a container by its name, so a restart does not shorten the window. One
// thread uses it: the pusher's.
class UsageMeter {
 public:
  // A moment needs no other figures than these.
  static MomentMaker::Selection NeededFigures();

  // Keeps enough of the past for a window of this length from now on.
  void Remember(Duration window) { kept_ = std::max(kept_, window + 2s); }

  // The moment must come from MomentMaker, which puts each pod just before its containers.
  void Add(const Moment& moment, Instant now);

  NodeUsage Measure(Duration window) const;

 private:
  // The CPU and memory of the node, of a pod, or of all attempts of one container.
  struct Track {
    WallTime read_at;          // Of the latest CPU sample, to tell a new one from it.
    CounterWindow<3> cpu;      // CPU seconds, throttled periods, and all periods.
    bool is_measured = false;  // The latest moment has its CPU time and its working set.
    bool has_quota = false;
    uint64_t working_set = 0;
  };

  struct ContainerTrack : Track {
    std::string id;                          // Of the latest attempt.
    MonoTime seen_at;                        // When that attempt was first seen.
    MonoTime still_since = MonoTime::max();  // Known to be down from then until `cpu` begins.
    std::optional<MonoTime> born_at;         // Absent unless its first attempt was seen.
    MonoTime ran_at = MonoTime::min();       // When it was last seen running.
    bool is_listed = false;                  // In NodeUsage::layout, and so reported.
    bool lacks_figures = false;              // It runs without any, so its pod must not be served.
  };

  // A figure, summed over the time that each of its samples covers. For a rate, that gives back the
  // counter that it came from.
  struct Integral {
    WallTime read_at;
    bool had_value = false;  // At that sample.
    double total = 0;
    CounterWindow<1> window;
  };

  struct PodTrack : Track {
    std::shared_ptr<const Entity> entity;
    MonoTime seen_at;  // When it was last in a moment.
    bool is_listed = false;
    std::map<std::string, ContainerTrack> containers;
    std::array<Integral, kPodMetrics.size()> metrics;
    ResourceUsage reserved;
    std::shared_ptr<const AppUsage> app;
  };

  void Read(const Row& row, Track& track) const;
  PodTrack& AddPod(const Row& row);
  void Integrate(const Row& row, const PodMetric& metric, Integral& integral) const;
  void AddContainer(const Row& row, ContainerTrack& track) const;
  void UpdateLayout();
  void MeasurePod(const PodTrack& pod, Duration window, NodeUsage& usage) const;

  Duration kept_ = kDefaultWindow + 2s;
  Instant now_;
  std::optional<MonoTime> began_at_;  // When the first moment with figures came.
  Track node_;
  Figures node_figures_;
  std::map<std::string, PodTrack> pods_;  // By Entity::key, so by namespace and name.
  std::shared_ptr<const UsageLayout> layout_ = std::make_shared<UsageLayout>();
};

}  // namespace cristat
