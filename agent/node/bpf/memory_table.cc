#include "agent/node/bpf/memory_table.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "agent/node/bpf/kernel_types.h"
#include "agent/node/bpf/loading.h"
#include "cgroups/memory.h"
// The program's header needs the records' types.
#include "agent/node/bpf/memory.skel.h"
#include "agent/node/bpf/memory_linux6.skel.h"

namespace cristat::bpf {
namespace {

using cgroups::MemoryUsage;

struct MemoryField {
  cgroups::Count MemoryUsage::*of_file;
  __u64 MemoryRecord::*of_record;
  uint64_t slack;  // By how much a right value may lie outside two readings of the file.
};

constexpr uint64_t kSlackBytes = 1 << 20;
constexpr uint64_t kSlackEvents = 256;

constexpr MemoryField kMemoryFields[] = {
    {&MemoryUsage::rss, &MemoryRecord::rss, kSlackBytes},
    {&MemoryUsage::cache, &MemoryRecord::cache, kSlackBytes},
    {&MemoryUsage::mapped_file, &MemoryRecord::mapped_file, kSlackBytes},
    {&MemoryUsage::active_file, &MemoryRecord::active_file, kSlackBytes},
    {&MemoryUsage::inactive_file, &MemoryRecord::inactive_file, kSlackBytes},
    {&MemoryUsage::reclaimable_slab, &MemoryRecord::reclaimable_slab, kSlackBytes},
    {&MemoryUsage::kernel, &MemoryRecord::kernel, kSlackBytes},
    {&MemoryUsage::swap, &MemoryRecord::swap, kSlackBytes},
    {&MemoryUsage::dirty, &MemoryRecord::dirty, kSlackBytes},
    {&MemoryUsage::writeback, &MemoryRecord::writeback, kSlackBytes},
    {&MemoryUsage::page_faults, &MemoryRecord::page_faults, 0},
    {&MemoryUsage::major_page_faults, &MemoryRecord::major_page_faults, 0},
    {&MemoryUsage::own_page_faults, &MemoryRecord::own_page_faults, kSlackEvents},
    {&MemoryUsage::own_major_page_faults, &MemoryRecord::own_major_page_faults, kSlackEvents},
    {&MemoryUsage::scanned_pages, &MemoryRecord::scanned_pages, kSlackEvents},
    {&MemoryUsage::reclaimed_pages, &MemoryRecord::reclaimed_pages, kSlackEvents},
    {&MemoryUsage::file_refaults, &MemoryRecord::file_refaults, kSlackEvents},
    {&MemoryUsage::anonymous_refaults, &MemoryRecord::anonymous_refaults, kSlackEvents},
};

bool LiesBetween(const MemoryUsage& before, const MemoryUsage& read, const MemoryUsage& after) {
  return std::ranges::all_of(kMemoryFields, [&](const MemoryField& field) {
    const cgroups::Count value = read.*field.of_file;
    const auto [low, high] = std::minmax(before.*field.of_file, after.*field.of_file);
    return !value || (low && *value + field.slack >= *low && *value <= *high + field.slack);
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<MemoryTable>> MemoryTable::Load(const cgroups::Layout& layout) {
  constexpr auto kMemory = cgroups::Controller::kMemory;
  if (absl::Status status = CheckMounted(layout, kMemory); !status.ok()) return status;
  const bool is_v2 = HierarchyOf(layout, kMemory) == kUnified;
  const bool has_functions = KernelHasFunction("bpf_mem_cgroup_page_state");
  if (absl::Status status = CheckFewCpus(); !is_v2 && !has_functions && !status.ok()) return status;
  uint32_t* faults_at = nullptr;
  const auto configure = [&](auto& object) {
    object.rodata->is_v2 = is_v2;
    faults_at = &object.bss->faults_at;
  };
  auto table = Make<MemoryTable>(
      layout, {kMemory},
      has_functions ? LoadWalk<memory_bpf>(configure) : LoadWalk<memory_linux6_bpf>(configure),
      "memory.stat");
  if (!table.ok()) return table;
  (*table)->is_v2_ = is_v2;
  if (absl::Status status = (*table)->Calibrate(layout, *faults_at); !status.ok()) return status;
  return table;
}

// Tries each place for the page faults, until every figure agrees with memory.stat. So a kernel
// that orders its arrays in a new way is read through its files.
absl::Status MemoryTable::Calibrate(const cgroups::Layout& layout, uint32_t& faults_at) {
  constexpr int kRounds = 3;
  constexpr uint32_t kPlaces = 16;
  procfs::FileReader reader;
  const cgroups::Folder root = layout.Locate(cgroups::Controller::kMemory, "/");
  const auto read_file = [&] {
    return cgroups::ParseMemoryStat(reader.Read(root, "memory.stat").value_or(""), root.version);
  };
  const std::shared_ptr<const Slot> slot = Watch("/");
  set_always_walks(true);
  const absl::Cleanup restore = [this] { set_always_walks(false); };
  for (uint32_t attempt = 0; attempt < kRounds * kPlaces; ++attempt) {
    faults_at = attempt % kPlaces;
    const MemoryUsage before = read_file();
    Sweep(reader);
    const std::optional<Timed<Reading>> found = Find(slot.get(), before);
    if (!found || !before.page_faults) break;
    if (LiesBetween(before, found->value.usage, read_file())) return absl::OkStatus();
  }
  return status().ok() ? absl::UnavailableError("its figures differ from those of memory.stat")
                       : status();
}

std::optional<Timed<MemoryTable::Reading>> MemoryTable::Find(const Slot* slot,
                                                             const MemoryUsage& earlier) const {
  const auto* record = RecordOf<MemoryRecord>(slot);
  if (record == nullptr) return std::nullopt;
  Reading reading{{.usage = record->usage},
                  record->peak,
                  record->kernel,
                  {.max = record->limit_hits},
                  record->oom_kills > 0};
  if (is_v2_) reading.events.high = record->high_hits;
  for (const MemoryField& field : kMemoryFields) {
    if (earlier.*field.of_file) reading.usage.*field.of_file = record->*field.of_record;
  }
  return {{reading, TimeOf(record->stamp)}};
}

}  // namespace cristat::bpf
