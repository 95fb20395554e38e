#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/node/collectors/registry.h"
#include "agent/node/sampling/scheduler.h"

// A node made of ordinary files, and the means to show what such files cannot: errors and delays
// of the kernel, and the passing of time.
namespace cristat::test {

using cgroups::Version;

inline constexpr uint64_t kMiB = 1 << 20;
inline constexpr uint64_t kBillion = 1'000'000'000;

// A temporary directory. Paths are relative to it.
class Tree {
 public:
  Tree();
  Tree(const Tree&) = delete;
  ~Tree();

  const std::string& root() const { return root_; }
  std::string Path(const std::string& path) const { return root_ + "/" + path; }

  // These make the directories on the way. A file keeps its inode, as a kernel file does.
  void Write(const std::string& path, const std::string& text) const;
  void MakeFolder(const std::string& path) const;
  void Symlink(const std::string& path, const std::string& target) const;
  void HardLink(const std::string& path, const std::string& existing) const;

  void Move(const std::string& from, const std::string& to) const;
  void Remove(const std::string& path) const;

 private:
  std::string root_;
};

// What a shell command prints. Throws if it fails.
std::string OutputOf(const std::string& command);

// Waits for up to half a minute.
bool Eventually(absl::FunctionRef<bool()> condition);

// Heap allocations of the calling thread.
uint64_t AllocationsDuring(absl::FunctionRef<void()> work);

size_t OpenDescriptors();
size_t InotifyWatches();

// Controls MonoNow and WallNow for as long as it lives.
class Clock {
 public:
  enum Mode { kStopped, kRunning };

  explicit Clock(Mode mode = kStopped);
  Clock(const Clock&) = delete;
  ~Clock();

  void Advance(Duration duration);
  void StepWall(Duration step);
};

// Is called before each read of a file, on the reader's thread, for as long as it lives. It returns
// the errno that the read fails with, or 0.
class ReadHook {
 public:
  using Function = std::function<int(absl::string_view path)>;

  explicit ReadHook(Function function);
  ReadHook(const ReadHook&) = delete;
  ~ReadHook();
};

// How many files whose path contains `part` are read.
int ReadsDuring(const std::string& part, absl::FunctionRef<void()> work);

struct Usage {
  uint64_t cpu_ns = 0;  // in whole microseconds on v2
  uint64_t memory = 0;
  uint64_t inactive_file = 0;
  uint64_t read_bytes = 0;
  uint64_t processes = 1;
  uint64_t stalled_us = 0;  // v2 only
};

class Node {
 public:
  explicit Node(Version version = Version::kV2, int64_t descriptors = 1000,
                bool is_standalone = false);
  ~Node();

  // Each is live and has a cgroup. The references stay good, and changes count from Publish on.
  Sandbox& AddPod(const std::string& name);
  Container& AddContainer(const Sandbox& pod, const std::string& name, const Usage& usage = {});

  // Takes it off the runtime's lists.
  void Unlist(const Container& container);
  void Unlist(const Sandbox& pod);

  void Publish();

  // Writes the container's files, and its pod's as the sum of all that it ever held.
  void Set(const Container& container, const Usage& usage);

  // Makes a cgroup without limits.
  void MakeCgroup(const std::string& cgroup, const Usage& usage = {});
  void Write(const std::string& cgroup, const std::string& file, const std::string& text) const;
  std::string PathOf(const std::string& cgroup, const std::string& file) const;

  // As with the kernel, files that are still open then fail with ENODEV.
  void RemoveCgroup(const std::string& cgroup);

  // Runs the collectors in turn. Each is made on first use, and kept.
  Faults Sweep(std::initializer_list<CollectorFactory*> factories, Scope scope = Scope::kAll);
  Collector& CollectorOf(CollectorFactory* factory);

  // Runs the collectors of a plan on their threads.
  std::unique_ptr<Scheduler> Schedule(const Plan& plan);

  std::shared_ptr<const Frame> frame() const { return store.Latest(); }

  template <typename Value>
  bool Has(Table<Value> Frame::*table, const Target& target) const {
    return (*frame().*table).Find(target) != nullptr;
  }

  template <typename Value>
  Sample<Value> Get(Table<Value> Frame::*table, const Target& target) const {
    const std::shared_ptr<const Frame> latest = frame();
    const Sample<Value>* sample = (*latest.*table).Find(target);
    if (sample == nullptr) throw std::runtime_error("no sample of " + target.cgroup);
    return *sample;
  }

  // Publishes a table that has only this sample.
  template <typename Value>
  void Put(Table<Value> Frame::*table, const Target& target,
           std::type_identity_t<Sample<Value>> sample) {
    Samples<Value> samples;
    samples.Emplace(target.key, std::move(sample));
    store.Publish(table, std::move(samples));
  }

  const Tree tree;
  Host host;
  Store store;
  procfs::DescriptorBudget budget;
  LinuxContext context{{store, std::chrono::seconds(1)}, host, budget};
  const Target root{.key = {0, 1}, .role = Role::kNode, .live = true, .cgroup = "/", .pid = 1};
  Inventory rest;  // what Publish adds the pods to

 private:
  Target NewTarget(Role role, std::string cgroup);
  void WriteUsage(const std::string& cgroup, const Usage& usage, bool holds_processes) const;

  const bool v1_;
  std::deque<Sandbox> sandboxes_;
  std::deque<Container> containers_;
  std::map<const Sandbox*, std::vector<const Container*>> listed_;
  std::map<std::string, std::map<std::string, Usage>> usage_by_parent_;
  uint32_t targets_ = 1;
  int removals_ = 0;
  std::map<CollectorFactory*, std::unique_ptr<Collector>> collectors_;
};

}  // namespace cristat::test
