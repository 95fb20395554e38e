#include "agent/node/bpf/task_table.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include <algorithm>

#include "agent/node/bpf/loading.h"
// The program's header needs the records' types.
#include "agent/node/bpf/tasks.skel.h"

namespace cristat::bpf {

TaskTable::TaskTable(const cgroups::Layout& layout, std::shared_ptr<tasks_bpf> object,
                     procfs::Descriptor iterator, procfs::Descriptor hook)
    : Table(layout, {layout.primary()}, bpf_map__fd(object->maps.slots)),
      object_(std::move(object)),
      iterator_(std::move(iterator)),
      hook_(std::move(hook)) {}

std::optional<Timed<TaskTable::Reading>> TaskTable::Find(const Slot* slot) const {
  if (!WasSwept(slot) || object_->bss->task_slots[slot->index].is_too_large) return std::nullopt;
  const auto own = std::ranges::equal_range(threads_, slot->index, {}, &ThreadRecord::slot);
  return {{{own, ended_wait_ns_[slot->index]}, swept_at_}};
}

void TaskTable::Prepare(const Slot& slot) {
  object_->bss->task_slots[slot.index] = {.with_descendants = slot.with_descendants};
  ended_wait_ns_.resize(std::max<size_t>(ended_wait_ns_.size(), slot.index + 1));
}

int TaskTable::Iterate(procfs::FileReader& /*reader*/) {
  for (size_t index = 0; index < ended_wait_ns_.size(); ++index) {
    TaskSlot& slot = object_->bss->task_slots[index];
    slot.threads = slot.descriptors = slot.is_too_large = 0;
    ended_wait_ns_[index] = std::atomic_ref(slot.ended_wait_ns).load();
  }
  object_->bss->last_cgroups = 0;
  swept_at_ = Instant::Now();
  const procfs::Descriptor iterator(bpf_iter_create(iterator_.get()));
  if (!iterator) return errno;
  threads_.clear();
  std::array<ThreadRecord, 256> batch;
  // The kernel's buffer holds whole records, and gives them up in any number of reads.
  for (ssize_t size = 0; (size = read(iterator.get(), batch.data(), sizeof batch)) != 0;) {
    if (size < 0 && errno != EAGAIN) return errno;
    if (size > 0) threads_.insert(threads_.end(), &batch[0], batch.data() + size / sizeof batch[0]);
  }
  std::ranges::sort(threads_, {}, [](const auto& it) { return std::pair(it.slot, it.tid); });
  return 0;
}

absl::StatusOr<std::unique_ptr<TaskTable>> TaskTable::Load(const cgroups::Layout& layout) {
  const cgroups::Controller controller = layout.primary();
  if (absl::Status status = CheckMounted(layout, controller); !status.ok()) return status;
  auto object = bpf::Load<tasks_bpf>(
      [&](tasks_bpf& program) { program.rodata->hierarchy = HierarchyOf(layout, controller); });
  if (!object.ok()) return object.status();
  auto iterator = Attach((*object)->progs.cristat_tasks);
  if (!iterator.ok()) return iterator.status();
  auto hook = Attach((*object)->progs.cristat_waited);
  if (!hook.ok()) return hook.status();
  return std::make_unique<TaskTable>(layout, *std::move(object), *std::move(iterator),
                                     *std::move(hook));
}

}  // namespace cristat::bpf
