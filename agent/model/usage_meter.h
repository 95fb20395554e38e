#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/model/counter_history.h"
#include "agent/model/frame.h"
#include "agent/model/usage.h"

namespace cristat {

// Turns a frame of each second into usage. It follows a container by its name, so a restart does
// not shorten its window. docs/apiserver.md gives the rules.
class UsageMeter {
 public:
  // Keeps enough of the past for this window from now on.
  void Remember(Duration window) { kept_ = std::max(kept_, window + std::chrono::seconds(2)); }

  void Add(const Frame& frame, Instant now);
  NodeUsage Measure(Duration window) const;

 private:
  // This is what is known of the node, or of all attempts of one container.
  struct Track {
    const Container* running = nullptr;  // It points into inventory_.
    Key key;                             // The history ends with the counters of this attempt.
    WallTime read_at;
    CounterHistory<3> cpu;  // These are its CPU time, its periods and its throttled periods.
    MonoTime still_since = MonoTime::max();  // It had used nothing from then until its history.
    std::optional<MonoTime> born_at;         // It is absent unless the first attempt was seen.
    MonoTime seen_at;                        // The latest attempt was first seen then.
    MonoTime ran_at = MonoTime::min();
    bool is_measured = false;  // It runs, and the latest frame has its CPU time.
    bool is_unknown = false;
    bool has_quota = false;
    Count working_set;
  };

  struct PodTrack {
    std::shared_ptr<const Sandbox> sandbox;
    bool is_shown = false;
    MonoTime shown_at;
    std::map<std::string, Track> containers;
    WallTime pressure_read_at;
    WallTime network_read_at;
    CounterHistory<2> pressure;
    CounterHistory<2> network;
  };

  void TakeInventory();
  void Read(const Frame& frame, const Target& target, Track& track);
  void AddContainer(const Frame& frame, Track& track);
  void AddPod(const Frame& frame, PodTrack& pod);
  bool IsListed(const Track& track) const;
  void MakeLayout();
  void MeasurePod(const PodTrack& pod, Duration window, NodeUsage& usage) const;

  Duration kept_ = kDefaultWindow + std::chrono::seconds(2);
  Instant now_;
  std::optional<MonoTime> began_at_;
  std::shared_ptr<const Inventory> inventory_;
  Track node_;
  std::map<std::pair<std::string, std::string>, PodTrack> pods_;  // The key is that of the layout.
  std::shared_ptr<const UsageLayout> layout_ = std::make_shared<UsageLayout>();
};

}  // namespace cristat
