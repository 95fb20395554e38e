#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"
#include "agent/model/slot_map.h"
#include "agent/model/workload.h"

// The inventory says which pods and containers exist, and where their cgroups and files are. Names
// and labels are valid UTF-8, and paths are as the system has them.
namespace cristat {

enum class Role : uint8_t { kNode, kSystem, kPod, kPause, kContainer };

// Something that is measured: the node, a system cgroup, a pod or a container.
struct Target {
  Key key;
  Role role = Role::kContainer;
  bool live = false;        // Running now. After it has ended, its last samples remain.
  std::string cgroup;       // Empty if no cgroup on the node describes the target.
  uint64_t pid = 0;         // Of its first process, or 0 if unknown.
  WallTime counting_since;  // When its CPU time was zero, or kEpoch if unknown.
  uint64_t cpu_shares = 0;  // What kubelet asked the runtime for, or 0 if unknown.

  bool IsReadable() const { return live && !cgroup.empty(); }
  bool operator==(const Target&) const = default;
};

// Under systemd, crun puts a container's processes in a cgroup of this name inside its scope.
inline constexpr const char* kCrunChild = "container";

// Turns "/a.scope/container" into "/a.scope", by which kubelet knows the container. Any other path
// stays as it is.
absl::string_view WithoutCrunChild(absl::string_view cgroup);

// Returns whether the cgroup's name is one that CRI-O gives. Kubelet's series differ for such a
// container, and kubelet too tells it by that name.
bool IsCrioCgroup(absl::string_view cgroup);

// The CRI metadata that containers and sandboxes have in common. None of it ever changes.
struct Identity {
  std::string id;
  std::string name;
  uint32_t attempt = 0;
  WallTime created_at;
  Labels labels;
  Labels annotations;
};

// How a container ended, as the runtime reports it.
struct Exit {
  int64_t code = 0;
  std::string reason;  // "Completed", "Error", "OOMKilled" and so on.
  WallTime started_at;
  WallTime finished_at;
};

struct VolumeMount {
  std::string path;  // The mount point in the container, with no slash at either end.
  std::string volume;
  bool operator==(const VolumeMount&) const = default;
};

VolumeMount MakeVolumeMount(absl::string_view path, absl::string_view volume);

struct Container : Identity {
  enum class State : uint8_t { kCreated, kRunning, kExited, kUnknown };

  Target target;
  State state = State::kCreated;
  std::string image;
  std::string writable_layer;  // The layer's directory, or empty if unknown.
  std::string log_path;
  bool oom_killed = false;
  bool described = false;  // The runtime has answered a status call about the present state.
  std::optional<Exit> exit;
  std::vector<VolumeMount> mounts;  // Volumes are named as kubelet's directories are.

  bool NeedsRuntimeStats() const { return target.live && target.cgroup.empty(); }
};

// The runtime's record of a pod. A pod gets a new sandbox if its old one dies.
struct Sandbox : Identity {
  Target pod;    // The whole pod, which is live while the sandbox is ready.
  Target pause;  // The container that only holds the pod's namespaces.
  std::string uid;
  std::string namespace_name;
  std::string image;
  std::string log_folder;
  WallTime cgroup_created_at;  // A pod keeps its cgroup when it gets a new sandbox.
  bool host_network = false;
  bool isolated = false;  // In a VM or under gVisor, where the node cannot see its containers.
  bool described = false;
  Workload workload;         // Guessed from names and labels, without the API server.
  std::string display_name;  // Without a runtime: the name of the cgroup's unit or container.
  std::string ip;            // As the runtime has it, so that no user can set it. May be empty.
};

struct Pod {
  std::shared_ptr<const Sandbox> sandbox;
  std::vector<std::shared_ptr<const Container>> containers;  // In any state.

  // A view that goes by names must not repeat one, so Inventory::Index derives these two.
  bool shown = false;                     // The newest running pod of its name.
  std::vector<const Container*> running;  // The newest running container of each name.

  bool operator==(const Pod& other) const {
    return sandbox == other.sandbox && containers == other.containers;
  }
};

// A container that was seen running and has stopped, whether or not the runtime still lists it.
struct EndedContainer {
  std::shared_ptr<const Sandbox> sandbox;
  std::shared_ptr<const Container> container;
  MonoTime ended_at;
  bool operator==(const EndedContainer&) const = default;
};

// A cgroup that is neither a pod nor a container: one of the node's own, or one that some program
// has made inside a pod.
struct Group {
  Target target;
  WallTime created_at;
  bool operator==(const Group&) const = default;
};

// An entry of `systemContainers` in kubelet's summary: "kubelet", "runtime", "misc" or "pods".
// Several may share a group.
struct SystemContainer {
  std::string name;
  size_t group = 0;  // An index into Inventory::groups.
  WallTime started_at;
  bool operator==(const SystemContainer&) const = default;
};

// All pods, containers and other cgroups of the node. The tracker's thread makes a new one for each
// change, and it never changes once published.
struct Inventory {
  uint64_t generation = 0;  // Rises with each change. 0 until the runtime has first answered.
  std::vector<Pod> pods;
  std::vector<EndedContainer> ended;
  std::vector<Group> groups;  // The first is the whole node.
  std::vector<SystemContainer> system_containers;
  std::string layer_filesystem;  // The mount point that the runtime names for its writable layers.
  std::string kubelet_root;  // Set only if containers' mounts show that --kubelet-root is wrong.

  // Containers run, but none has a cgroup here. So the mounted cgroups are not the node's.
  bool layout_unknown = false;

  SlotMap<bool> liveness;  // Target::live of every target, by its key. Index derives it.

  // Sorts the pods, and derives `liveness`, Pod::shown and Pod::running. Call it after any change.
  void Index();

  void PrefetchTargets() const;

  const Target& node() const { return groups.front().target; }
  bool Has(Key key) const { return liveness.Find(key) != nullptr; }
  bool IsLive(Key key) const { return Has(key) && *liveness.Find(key); }
  bool HasScheduledPod() const;  // Whether a pod runs that kubelet has from the API server.
  bool HasSameContent(const Inventory& other) const;
};

}  // namespace cristat
