#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "agent/base/clock.h"
#include "agent/model/slot_map.h"

// Which pods and containers exist, and where. Names and labels are valid UTF-8; paths are as the
// system has them.
namespace cristat {

enum class Role : uint8_t { kNode, kSystem, kPod, kPause, kContainer };

// Something that is measured.
struct Target {
  Key key;
  Role role = Role::kContainer;
  bool live = false;             // it exists now; afterwards its last samples remain
  std::string cgroup;            // empty if it has none that describes it
  uint64_t pid = 0;              // of its first process, if known
  UnixNanos counting_since = 0;  // when its CPU time was 0, if that is known

  bool IsReadable() const { return live && !cgroup.empty(); }
  bool operator==(const Target&) const = default;
};

using Labels = std::vector<std::pair<std::string, std::string>>;

// What containers and sandboxes have in common. None of it changes.
struct Identity {
  std::string id;
  std::string name;
  uint32_t attempt = 0;
  UnixNanos created_at = 0;
  Labels labels;
  Labels annotations;
};

struct Container : Identity {
  enum class State : uint8_t { kCreated, kRunning, kExited, kUnknown };

  Target target;
  State state = State::kCreated;
  std::string image;
  std::string writable_layer;  // a folder, if it is known
  std::string log_path;
  uint64_t cpu_shares = 0;  // as the runtime was asked for them, if that is known
  bool oom_killed = false;
  bool described = false;  // the runtime has told all it can about the present state

  bool NeedsRuntimeStats() const { return target.live && target.cgroup.empty(); }
};

struct Sandbox : Identity {
  Target pod;    // the whole pod; live while the sandbox is ready
  Target pause;  // the container that only holds the pod's namespaces
  std::string uid;
  std::string namespace_name;
  std::string image;
  std::string log_folder;
  UnixNanos cgroup_created_at = 0;  // A pod keeps its cgroup when it gets a new sandbox.
  bool host_network = false;
  bool isolated = false;  // a VM or a user-space kernel: the host cannot see into its containers
  bool described = false;
};

struct Pod {
  std::shared_ptr<const Sandbox> sandbox;
  std::vector<std::shared_ptr<const Container>> containers;  // in every state

  // Views that go by name must not repeat one. These are set by Inventory::Index.
  bool shown = false;                     // it runs, and is the newest that does under its name
  std::vector<const Container*> running;  // the newest that runs under each name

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

// A cgroup that is no pod or container: one of the node's own, or one that was made inside those.
struct Group {
  Target target;
  UnixNanos created_at = 0;
  bool operator==(const Group&) const = default;
};

// "kubelet", "runtime", "misc" or "pods". Several may share a group.
struct SystemContainer {
  std::string name;
  size_t group = 0;
  UnixNanos started_at = 0;
  bool operator==(const SystemContainer&) const = default;
};

struct Inventory {
  uint64_t generation = 0;  // 0 until the first has been taken
  std::vector<Pod> pods;
  std::vector<EndedContainer> ended;
  std::vector<Group> groups;  // the first is the whole node
  std::vector<SystemContainer> system_containers;
  std::string layer_filesystem;  // the mount point that the runtime names for writable layers
  std::string kubelet_root;      // Set only if the containers' mounts show that the flag is wrong.

  // Containers run, and the cgroup of none was found: what is mounted is not the node's.
  bool layout_unknown = false;

  const Target& node() const { return groups.front().target; }

  // Derives the rest from the fields above.
  void Index();

  bool Has(Key key) const { return liveness_.Find(key) != nullptr; }
  bool IsLive(Key key) const { return Has(key) && *liveness_.Find(key); }
  bool UsesSlot(uint32_t slot) const { return liveness_.IsTaken(slot); }

  bool HasSameContent(const Inventory& other) const;

 private:
  SlotMap<bool> liveness_;
};

}  // namespace cristat
