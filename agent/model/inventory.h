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
  bool live = false;        // It runs now. After it has ended, its last samples remain.
  std::string cgroup;       // It is empty if no cgroup on the node describes the target.
  uint64_t pid = 0;         // This is its first process, or 0 if that is unknown.
  WallTime counting_since;  // Its CPU time was zero then. This is 0 if unknown.
  uint64_t cpu_shares = 0;  // The runtime was asked for these. This is 0 if unknown.

  bool IsReadable() const { return live && !cgroup.empty(); }
  bool operator==(const Target&) const = default;
};

// Under systemd, crun puts a container's processes in a cgroup of this name inside its scope.
inline constexpr const char* kCrunChild = "container";

// Turns "/a.scope/container" into "/a.scope", by which kubelet knows the container. Any other path
// stays as it is.
absl::string_view WithoutCrunChild(absl::string_view cgroup);

// Kubelet's series differ for such a container. It too goes by the name of the cgroup.
bool IsOfCrio(absl::string_view cgroup);

// This holds what containers and sandboxes have in common. None of it ever changes.
struct Identity {
  std::string id;
  std::string name;
  uint32_t attempt = 0;
  WallTime created_at;
  Labels labels;
  Labels annotations;
};

// Says how a container ended, as the runtime reports it.
struct Exit {
  int64_t code = 0;
  std::string reason;  // It is such as "Completed", "Error" or "OOMKilled".
  WallTime started_at;
  WallTime finished_at;
};

struct VolumeMount {
  std::string path;  // The container has the volume there. It has no slash at either end.
  std::string volume;
  bool operator==(const VolumeMount&) const = default;
};

VolumeMount MakeVolumeMount(absl::string_view path, absl::string_view volume);

struct Container : Identity {
  enum class State : uint8_t { kCreated, kRunning, kExited, kUnknown };

  Target target;
  State state = State::kCreated;
  std::string image;
  std::string writable_layer;  // This is the layer's directory, or empty if that is unknown.
  std::string log_path;
  bool oom_killed = false;
  bool described = false;  // The runtime has answered a status call about the present state.
  std::optional<Exit> exit;
  std::vector<VolumeMount> mounts;  // Their volumes have the names of kubelet's directories.

  bool NeedsRuntimeStats() const { return target.live && target.cgroup.empty(); }
};

// The runtime's record of a pod. A pod gets a new sandbox if its old one dies.
struct Sandbox : Identity {
  Target pod;    // This is the whole pod, which is live while the sandbox is ready.
  Target pause;  // This is the container that only holds the pod's namespaces.
  std::string uid;
  std::string namespace_name;
  std::string image;
  std::string log_folder;
  WallTime cgroup_created_at;  // A pod keeps its cgroup when it gets a new sandbox.
  bool host_network = false;
  bool isolated = false;  // It runs in a VM or under gVisor, so the node cannot see its containers.
  bool described = false;
  Workload workload;         // This is what the node alone can tell.
  std::string display_name;  // Without a runtime, people know the cgroup by this, if it is set.
};

struct Pod {
  std::shared_ptr<const Sandbox> sandbox;
  std::vector<std::shared_ptr<const Container>> containers;  // They may be in any state.

  // A view that goes by names must not repeat one, so Inventory::Index derives these two.
  bool shown = false;                     // It is the newest running pod of its name.
  std::vector<const Container*> running;  // These are the newest running container of each name.

  bool operator==(const Pod& other) const {
    return sandbox == other.sandbox && containers == other.containers;
  }
};

// This is a container that was seen running and has stopped, whether or not the runtime still lists
// it.
struct EndedContainer {
  std::shared_ptr<const Sandbox> sandbox;
  std::shared_ptr<const Container> container;
  MonoTime ended_at;
  bool operator==(const EndedContainer&) const = default;
};

// A cgroup that is neither a pod nor a container. It is one of the node's own, or one that some
// program has made inside a pod.
struct Group {
  Target target;
  WallTime created_at;
  bool operator==(const Group&) const = default;
};

// This is what kubelet's summary calls "kubelet", "runtime", "misc" or "pods". Several may share a
// group.
struct SystemContainer {
  std::string name;
  size_t group = 0;  // This is an index into Inventory::groups.
  WallTime started_at;
  bool operator==(const SystemContainer&) const = default;
};

struct Inventory {
  uint64_t generation = 0;  // It is 0 until the first inventory has been taken.
  std::vector<Pod> pods;
  std::vector<EndedContainer> ended;
  std::vector<Group> groups;  // The first is the whole node.
  std::vector<SystemContainer> system_containers;
  std::string layer_filesystem;  // The runtime names this mount point for its writable layers.
  std::string kubelet_root;  // It is set only if containers' mounts show that the flag is wrong.

  // Containers run, but none has a cgroup here. So the mounted cgroups are not the node's.
  bool layout_unknown = false;

  SlotMap<bool> liveness;  // Index derives it, and it says of each target whether it is live.

  // Sorts the pods and derives the members that say so. Call it after any change.
  void Index();

  const Target& node() const { return groups.front().target; }
  bool Has(Key key) const { return liveness.Find(key) != nullptr; }
  bool IsLive(Key key) const { return Has(key) && *liveness.Find(key); }
  bool HasScheduledPod() const;  // Such a pod runs, and kubelet has it from the API server.
  bool HasSameContent(const Inventory& other) const;
};

}  // namespace cristat
