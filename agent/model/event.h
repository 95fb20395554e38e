#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agent/model/samples.h"

namespace cristat {

enum class EventKind : uint8_t {
  kOomKill,
  kExit,
  kThrottled,
  kPressure,
  kNearLimit,
  kClockStep,
  kOverShare,
  kRemoved,
  kCount,
};

// The numbers that an event can carry.
enum class EventFigure : uint8_t {
  kKills,
  kMemoryLimit,
  kMemoryPeak,
  kPodMemoryPeak,
  kWorkingSet,
  kWorkingSetPeak,
  kUnreclaimable,
  kExitCode,
  kLifetime,
  kCpuTime,
  kCpuLimit,
  kThrottled,
  kWindow,
  kPressure,
  kThreads,
  kThreadLimit,
  kDisk,
  kDiskLimit,
  kStep,
  kRemoved,
  kVictimPid,
  kVictimMemory,
  kCount,
};

// The texts that an event can carry beside its message.
enum class EventDetail : uint8_t {
  kResource,
  kReason,
  kRuntimeReason,
  kFinishedAt,
  kVolume,
  kRemoved,
  kRemovedUntil,
  kVictim,
  kShortage,
  kSignal,
  kCause,
  kEvidence,
  kThreshold,
  kRevision,
  kNewRevision,
  kCount,
};

// Why a container ended.
enum class Cause : uint8_t {
  kOomKill,
  kCrash,
  kCompleted,
  kEvicted,
  kLivenessProbe,
  kStartupProbe,
  kRollout,
  kScaleDown,
  kPreempted,
  kDrained,
  kDeleted,
  kNodeLost,
  kUnknown,
  kCount,
};

// The names in JSON and in the recording, which can never change.
const char* NameOf(EventKind kind);
const char* NameOf(EventFigure figure);
const char* NameOf(EventDetail detail);
const char* NameOf(Cause cause);

template <typename Enum>
std::vector<std::string> AllNames() {
  std::vector<std::string> names(static_cast<size_t>(Enum::kCount));
  for (size_t i = 0; i < names.size(); ++i) names[i] = NameOf(static_cast<Enum>(i));
  return names;
}

// Returns whether events of the kind are warnings. For an exit, its cause and its code decide.
bool IsWarningByDefault(EventKind kind);

// A value of `Enum`, or a name that only a later version knows. Such a name comes from a recording
// or from another node, and is shown and passed on unchanged.
template <typename Enum>
class OpenEnum {
 public:
  OpenEnum() = default;
  OpenEnum(Enum value) : name_(NameOf(value)) {}  // NOLINT(google-explicit-constructor)
  explicit OpenEnum(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  bool operator==(const OpenEnum&) const = default;

 private:
  std::string name_;
};

// Something that happened to a container, a pod or the node. The node's Recorder finds events, and
// `cristat events` lists them. All texts are valid UTF-8.
struct Event {
  WallTime time;
  OpenEnum<EventKind> kind;
  bool is_warning = true;

  // An event about a whole pod has no container, and one about the node has none of these.
  std::string namespace_name;
  std::string pod;
  std::string pod_uid;
  std::string container;
  Labels pod_labels;

  std::string message;
  std::vector<std::pair<OpenEnum<EventFigure>, double>> figures;
  std::vector<std::pair<OpenEnum<EventDetail>, std::string>> details;
  std::vector<Process> processes;  // The likely causes.

  uint64_t sequence = 0;      // Of the block that first held the event. 0 until it is recorded.
  Workload workload;          // The pod's, if known.
  std::string display_name;   // Without a runtime: the cgroup's familiar name, if it has one.
  std::string node;           // Set only among a cluster's events.
  std::string namespace_uid;  // If the API server's word had reached the node.

  std::optional<double> Find(EventFigure figure) const;
  absl::string_view Find(EventDetail detail) const;  // Empty if it has none.

  // Only an exit has one.
  std::optional<OpenEnum<Cause>> cause() const;

  // Returns the message, after an exit's cause and its evidence.
  std::string Text() const;

  // Returns "NAMESPACE/POD/CONTAINER", as far as it has those.
  std::string Path() const {
    if (!display_name.empty()) return display_name;
    const std::string path = namespace_name.empty() ? pod : namespace_name + "/" + pod;
    return container.empty() ? path : path + "/" + container;
  }
};

}  // namespace cristat
