#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "agent/base/clock.h"
#include "cgroups/layout.h"
#include "procfs/file_reader.h"

namespace cristat::bpf {

// A reading, and when the kernel took it.
template <typename Value>
struct Timed {
  Value value;
  Instant time;
};

// The results of one BPF iterator, with a slot for each cgroup that somebody watches. One collector
// uses a table, on its own thread, and reads the files of any cgroup that has no result.
class Table {
 public:
  // Bound to one cgroup, as a kept file is: a later one of the same name gets no results.
  struct Slot {
    uint32_t index;
    bool with_descendants;
    uint64_t first_sweep;
    std::string branch;  // Its ancestor that is a child of the root, or itself.
    absl::InlinedVector<uint64_t, 2> keys;
  };

  virtual ~Table() = default;

  // The cgroup is read from the next sweep on, for as long as the pointer lives, which must be less
  // long than the table. Returns null if the cgroup is missing, or the table is full.
  std::shared_ptr<const Slot> Watch(absl::string_view cgroup, bool with_descendants = false);

  // Whether the iterator walks all tasks of the machine, rather than its cgroups.
  virtual bool ListsTasks() const { return false; }

  // Runs the iterator. If that fails, there are no results until the next sweep.
  void Sweep(procfs::FileReader& reader);

  // Why the latest sweep failed. Any thread may ask.
  absl::Status status() const;

 protected:
  // `slots` is the descriptor of the programs' map of that name. It is given each cgroup's ID in
  // the hierarchy of each of `controllers`.
  Table(const cgroups::Layout& layout, std::vector<cgroups::Controller> controllers, int slots);

  // Why a table leaves a sweep to the files of its own accord.
  static constexpr int kFlushIsSlow = -1;
  static constexpr int kTooManyOtherCgroups = -2;

  // Returns 0, an errno or one of those above.
  virtual int Iterate(procfs::FileReader& reader) = 0;

  virtual void Prepare(const Slot& /*slot*/) {}

  // One for each controller.
  std::vector<std::string> MountPoints() const;

  uint64_t sweep() const { return sweep_; }
  size_t slots_in_use() const { return by_first_key_.size(); }
  uint32_t slots_version() const { return slots_version_; }
  bool WasSwept(const Slot* slot) const {
    return slot != nullptr && slot->first_sweep <= sweep_ && error_ == 0;
  }

  // The kernel adds up some per-CPU counters only when a file is read, and then for all cgroups
  // below that one. So this reads the file `name` once in each branch. Returns 0, or an errno.
  int Flush(procfs::FileReader& reader, const char* name);

 private:
  struct Branch {
    size_t slots = 0;
    cgroups::Folder folder;
    std::optional<procfs::KeptFile> file;
  };

  void Release(const Slot& slot);

  const cgroups::Layout layout_;
  const std::vector<cgroups::Controller> controllers_;
  const int map_;
  uint64_t sweep_ = 0;
  uint32_t slots_version_ = 0;
  std::atomic<int> error_ = 0;
  std::vector<uint32_t> free_;
  uint32_t never_used_ = 0;  // The first such slot.
  absl::flat_hash_map<uint64_t, std::weak_ptr<const Slot>> by_first_key_;
  absl::flat_hash_map<std::string, Branch> branches_;
};

}  // namespace cristat::bpf
