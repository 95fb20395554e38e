#pragma once

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "agent/history/profiles/profile.h"
#include "agent/model/pod_filter.h"

namespace cristat::history {

// What one moment has shown of one container, as far as the next moment needs it.
struct Sighting {
  std::string container;  // Its Entity::key.
  std::string id;
  ProfileKey key;
  WallTime pod_created_at;
  WallTime created_at;
  Value restarts;
  Value oom_kills;
  Value periods;
  Value throttled_periods;
  Value cpu_limit;
  bool is_steady = false;  // Its start-up was over.
};

// Adds up the use of containers, moment by moment. After a summary it remembers only that summary's
// sightings, so a stretch of summaries can be added up ahead of time. One thread uses it.
class UsageProfiler {
 public:
  // A pod that was last seen longer ago than this no longer runs.
  static constexpr Duration kMaxUnseen = kSummaryStep;

  UsageProfiler(PodFilter pods, Duration start_up) : pods_(std::move(pods)), start_up_(start_up) {}

  // Calls `seen` for each selected container.
  void Add(const Moment& moment, absl::FunctionRef<void(const Sighting&)> seen);

  // Adds the profiles of a stretch of summaries. The last of those ended at `end`, and had `last`.
  void Add(const Profiles& profiles, const std::vector<const Sighting*>& last, WallTime end);

  // Returns the profiles so far, and goes on with none.
  Profiles Take();

  // Returns what Take would.
  Profiles Peek() const;

  // Sets Profile::pods to those of the last moment.
  void CountPods(Profiles& profiles) const;

  // Drops the profiles of the pods and Jobs that have ended.
  void ForgetFinished();

  size_t size() const { return profiles_.size(); }
  WallTime end() const { return end_; }

 private:
  // The use of one container in the current five minutes.
  struct Step {
    double cpu_sum = 0;
    uint64_t cpu_seconds = 0;
    Value memory_peak;
    Value unreclaimable_peak;
    uint64_t memory_seconds = 0;

    void AddTo(Phase& phase) const;
  };

  // Follows one container of one pod.
  struct Run {
    Sighting last;
    WallTime seen_at;
    Step step;
    // These two save looking up the key. Either is null if it is not known.
    std::shared_ptr<const Entity> entity;
    Profile* profile = nullptr;

    void CloseStep();
  };

  void AddRow(const Moment& moment, const Entity& pod, const Row& row, Run& run);

  const PodFilter pods_;
  const Duration start_up_;
  Profiles profiles_;
  absl::flat_hash_map<std::string, Run> runs_;  // By Entity::key.
  WallTime end_;
};

// Returns whether the workload runs once, and so gets no advice after it has ended.
inline bool RunsOnce(const ProfileKey& key) { return key.kind == "Pod" || key.kind == "Job"; }

// Returns the key of the profile that an OOM kill counts for, or nothing for any other event.
std::optional<ProfileKey> KeyOfKill(const Event& event);
void AddKill(const Event& kill, Profile& profile);

}  // namespace cristat::history
