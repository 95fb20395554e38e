#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/node/bpf/programs/records.h"
#include "agent/node/bpf/table.h"
#include "procfs/descriptor.h"

struct bpf_program;

namespace cristat::bpf {

// What a program that includes programs/cgroup_walk.h has, once it is loaded.
struct LoadedWalk {
  std::shared_ptr<const void> object;  // Owns the rest.
  const bpf_program* program;
  int slots;
  CgroupWalk* walk;
  void* records;
};

// The table of such a program, which walks the hierarchy of each controller.
class CgroupTable : public Table {
 public:
  // A sweep begins with a Flush of `flushed_file`, unless that is null.
  CgroupTable(const cgroups::Layout& layout, std::vector<cgroups::Controller> controllers,
              LoadedWalk loaded, const char* flushed_file)
      : Table(layout, std::move(controllers), loaded.slots),
        loaded_(std::move(loaded)),
        flushed_file_(flushed_file) {}

 protected:
  // Makes a table of type `Derived`, ready for its first sweep.
  template <typename Derived>
  static absl::StatusOr<std::unique_ptr<Derived>> Make(
      const cgroups::Layout& layout, const std::vector<cgroups::Controller>& controllers,
      absl::StatusOr<LoadedWalk> loaded, const char* flushed_file = nullptr) {
    if (!loaded.ok()) return loaded.status();
    auto table = std::make_unique<Derived>(layout, controllers, *std::move(loaded), flushed_file);
    if (absl::Status status = table->AttachWalks(); !status.ok()) return status;
    return table;
  }

  // Returns null unless the latest sweep has read the cgroup.
  template <typename Record>
  Record* RecordOf(const Slot* slot) const {
    if (!WasSwept(slot)) return nullptr;
    Record& record = static_cast<Record*>(loaded_.records)[slot->index];
    return record.stamp.sweep == sweep() ? &record : nullptr;
  }

  // A walk may wait for a lock, or lose its CPU halfway, so each record has a time of its own.
  Instant TimeOf(const Stamp& stamp) const;

  // While this is set, a sweep walks the cgroups however few of them are wanted.
  void set_always_walks(bool value) { always_walks_ = value; }

  Instant flushed_at() const { return flushed_at_; }

 private:
  absl::Status AttachWalks();
  bool AreFilesCheaper() const;
  int Iterate(procfs::FileReader& reader) override;

  const LoadedWalk loaded_;
  const char* const flushed_file_;
  std::vector<procfs::Descriptor> links_;
  Instant flushed_at_;
  MonoTime paused_until_;
  Instant ended_at_;
  uint32_t last_visits_ = 0;  // In the largest hierarchy.
  bool always_walks_ = false;
};

}  // namespace cristat::bpf
