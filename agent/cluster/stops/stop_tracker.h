#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "agent/cluster/identity/pod_table.h"
#include "agent/cluster/stops/stop_reader.h"

namespace cristat::cluster {

// What is known so far of why one pod's containers have ended. Only such pods have one.
struct StopNotes {
  PodStops stops;                             // What its agent is told.
  std::map<std::string, Kill> failed_probes;  // The latest of each container.
  std::map<std::string, int> own_codes;       // Of each container's last end that no probe caused.
  std::vector<std::string> seen_ids;          // Of the ended containers in its last status.
  bool is_deleted = false;
  bool has_finished = false;  // Only its sidecars were left.
  MonoTime changed_at;
};

// What decides why a pod was removed from its node.
struct NodeState {
  bool is_ready = false;  // False too if there is no such node.
  bool is_cordoned = false;
};

// Works out BoundPod::notes from the watches of pods, their controllers and kubelet's Events. One
// watch may be a little ahead of another, so a verdict that needs two waits for Settle. The
// Directory locks, and gives its next `revision`.
class StopTracker {
 public:
  // Call before the table takes the pod's new state. `is_gone` says that the object was removed.
  void NotePod(const std::string& key, const PodEnds& ends, bool is_gone, BoundPod& pod,
               uint64_t revision);

  static void NoteEvent(const KubeletEvent& event, BoundPod& pod, uint64_t revision);

  bool has_pending() const { return !pending_.empty(); }

  // Without `has_events`, nothing proves that no probe has ended a container.
  void Settle(MonoTime now, bool has_events, absl::FunctionRef<NodeState(const std::string&)> nodes,
              const Controllers& controllers, PodTable& pods, uint64_t revision);

  // Returns whether an agent can no longer need the pod's notes.
  static bool HasExpired(const BoundPod& pod, MonoTime now);

 private:
  struct Deletion {
    std::string disruption;
    std::string message;
    size_t active_pods = 0;  // Of its controller, with this one.
    Count replicas;          // What its controller wanted then.
  };

  // Either a deletion or the end of one container.
  struct Pending {
    MonoTime seen_at;
    std::string key;
    std::optional<Deletion> deletion;
    PodEnds::Ended ended;
    bool is_before_stop = false;   // Its times show that, so a stop of the pod changes nothing.
    bool has_finished = false;     // Its pod restarts nothing, and only sidecars are left.
    bool may_lack_events = false;  // Kubelet may have held them back.
  };

  static void NoteEnd(const Pending& end, bool has_events, StopNotes& notes);
  static Stop WhyDeleted(const Deletion& deletion, const BoundPod& pod, NodeState node,
                         const Controllers& controllers);

  std::deque<Pending> pending_;
};

}  // namespace cristat::cluster
