#include "agent/node/bpf/ending_hooks.h"

#include <bpf/bpf.h>

#include <atomic>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/node/bpf/loading.h"
// The program's header needs the records' types.
#include "agent/node/bpf/endings.skel.h"

namespace cristat::bpf {
namespace {

class LoadedHooks final : public EndingHooks {
 public:
  LoadedHooks(Object<endings_bpf> object, absl::Status oom_hook_status)
      : object_(std::move(object)), oom_hook_status_(std::move(oom_hook_status)) {}

  absl::Status Start() {
    ring_.reset(ring_buffer__new(bpf_map__fd(object_->maps.ring), Take, this, nullptr));
    if (!ring_) return Refusal("mapping the ring buffer", errno);
    if (oom_hook_status_.ok()) oom_hook_status_ = Add(object_->progs.cristat_oom);
    object_->bss->sees_choice = oom_hook_status_.ok();
    const absl::Status status = Add(object_->progs.cristat_rmdir);
    return status.ok() ? Add(object_->progs.cristat_exit) : status;
  }

  void Drain(Visitor visit) override {
    visit_ = &visit;
    left_ = kMaxRecordsOfDrain;
    ring_buffer__consume(ring_.get());
    visit_ = nullptr;
  }

  absl::Status oom_hook_status() const override { return oom_hook_status_; }

  // The kernel also skips a program that is already running on the same CPU.
  uint64_t CountLost() const override {
    uint64_t lost = std::atomic_ref(object_->bss->lost).load();
    for (const int program : programs_) {
      bpf_prog_info info{};
      uint32_t size = sizeof info;
      if (bpf_obj_get_info_by_fd(program, &info, &size) == 0) lost += info.recursion_misses;
    }
    return lost;
  }

 private:
  // More than the ring holds. It ends a drain while a pod refills the ring.
  static constexpr int kMaxRecordsOfDrain = 8192;

  absl::Status Add(const bpf_program* program) {
    absl::StatusOr<procfs::Descriptor> link = Attach(program);
    if (!link.ok()) return link.status();
    links_.push_back(*std::move(link));
    programs_.push_back(bpf_program__fd(program));
    return absl::OkStatus();
  }

  static int Take(void* self, void* data, size_t size) {
    constexpr size_t kFixedBytes = offsetof(EndingRecord, names);
    EndingRecord record{};
    std::memcpy(&record, data, kFixedBytes);
    const absl::string_view names(static_cast<const char*>(data) + kFixedBytes, size - kFixedBytes);
    std::string cgroup;
    for (const absl::string_view name : absl::StrSplit(names, '\0', absl::SkipEmpty())) {
      cgroup = absl::StrCat("/", name, cgroup);
    }
    LoadedHooks& hooks = *static_cast<LoadedHooks*>(self);
    if (!(*hooks.visit_)(record, cgroup)) ++std::atomic_ref(hooks.object_->bss->lost);
    return --hooks.left_ > 0 ? 0 : -EAGAIN;
  }

  const Object<endings_bpf> object_;
  absl::Status oom_hook_status_;
  std::unique_ptr<ring_buffer, decltype(&ring_buffer__free)> ring_{nullptr, ring_buffer__free};
  std::vector<procfs::Descriptor> links_;
  std::vector<int> programs_;
  const Visitor* visit_ = nullptr;
  int left_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<EndingHooks>> EndingHooks::Load(const cgroups::Layout& layout) {
  using enum cgroups::Controller;
  for (const cgroups::Controller controller : {kCpuacct, kMemory}) {
    if (absl::Status status = CheckMounted(layout, controller); !status.ok()) return status;
  }
  const auto load = [&](bool with_oom_hook) {
    return bpf::Load<endings_bpf>([&](endings_bpf& program) {
      program.rodata->cpu_hierarchy = HierarchyOf(layout, kCpuacct);
      program.rodata->memory_hierarchy = HierarchyOf(layout, kMemory);
      program.rodata->cpu_root = CgroupId(layout.Find(kCpuacct)->mount_point);
      program.rodata->memory_root = CgroupId(layout.Find(kMemory)->mount_point);
      bpf_program__set_autoload(program.progs.cristat_oom, with_oom_hook);
    });
  };
  auto object = load(/*with_oom_hook=*/true);
  const absl::Status oom_hook_status =
      object.ok()
          ? absl::OkStatus()
          : absl::UnavailableError(absl::StrCat(
                object.status().message(), " (before Linux 6.9 the hook may name no process)"));
  if (!object.ok()) object = load(/*with_oom_hook=*/false);
  if (!object.ok()) return object.status();
  auto hooks = std::make_unique<LoadedHooks>(*std::move(object), oom_hook_status);
  if (absl::Status status = hooks->Start(); !status.ok()) return status;
  return hooks;
}

}  // namespace cristat::bpf
