#include "agent/node/bpf/table.h"

#include <bpf/bpf.h>

#include "agent/node/bpf/loading.h"

namespace cristat::bpf {

Table::Table(const cgroups::Layout& layout, std::vector<cgroups::Controller> controllers, int slots)
    : layout_(layout), controllers_(std::move(controllers)), map_(slots) {}

std::shared_ptr<const Table::Slot> Table::Watch(absl::string_view cgroup, bool with_descendants) {
  absl::InlinedVector<uint64_t, 2> keys;
  for (const cgroups::Controller controller : controllers_) {
    const uint64_t id = CgroupId(layout_.Locate(controller, cgroup).path);
    if (id == 0) return nullptr;
    keys.push_back(2 * id + keys.size());
  }
  if (const auto known = by_first_key_.find(keys.front()); known != by_first_key_.end()) {
    std::shared_ptr<const Slot> slot = known->second.lock();
    return slot->with_descendants == with_descendants ? slot : nullptr;
  }
  if (free_.empty() && never_used_ == kMaxSlots) return nullptr;
  if (free_.empty()) free_.push_back(never_used_++);
  std::shared_ptr<const Slot> slot(
      new Slot{free_.back(), with_descendants, sweep_ + 1,
               std::string{cgroup.substr(0, cgroup.find('/', 1))}, keys},
      [this](const Slot* released) {
        Release(*released);
        delete released;
      });
  free_.pop_back();
  ++slots_version_;
  by_first_key_[keys.front()] = slot;
  if (Branch& branch = branches_[slot->branch]; branch.slots++ == 0) {
    branch.folder = layout_.Locate(controllers_.front(), slot->branch);
  }
  Prepare(*slot);
  for (const uint64_t key : keys) {
    if (bpf_map_update_elem(map_, &key, &slot->index, BPF_ANY) != 0) return nullptr;
  }
  return slot;
}

void Table::Release(const Slot& slot) {
  for (const uint64_t key : slot.keys) bpf_map_delete_elem(map_, &key);
  by_first_key_.erase(slot.keys.front());
  if (--branches_[slot.branch].slots == 0) branches_.erase(slot.branch);
  free_.push_back(slot.index);
  ++slots_version_;
}

void Table::Sweep(procfs::FileReader& reader) {
  ++sweep_;
  error_ = never_used_ == 0 ? 0 : Iterate(reader);
}

std::vector<std::string> Table::MountPoints() const {
  std::vector<std::string> folders;
  folders.reserve(controllers_.size());
  for (const cgroups::Controller controller : controllers_) {
    folders.push_back(layout_.Find(controller)->mount_point);
  }
  return folders;
}

absl::Status Table::status() const {
  switch (const int error = error_) {
    case 0:
      return absl::OkStatus();
    case kFlushIsSlow:
      return absl::UnavailableError("the kernel takes too long to add up its counters");
    case kTooManyOtherCgroups:
      return absl::UnavailableError("it would walk over too many other cgroups");
    default:
      return Refusal("running the iterator", error);
  }
}

int Table::Flush(procfs::FileReader& reader, const char* name) {
  for (auto& [path, branch] : branches_) {
    if (branch.file && reader.Read(branch.folder.path, *branch.file)) continue;
    // A branch may be removed and made again.
    if (!reader.Read(branch.folder.path, branch.file.emplace(name)) && !reader.gone()) return EIO;
  }
  return 0;
}

}  // namespace cristat::bpf
