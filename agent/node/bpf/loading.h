#pragma once

#include <bpf/libbpf.h>

#include <memory>

#include "absl/status/statusor.h"
#include "agent/node/bpf/cgroup_table.h"
#include "cgroups/layout.h"
#include "procfs/descriptor.h"

// What the readers share to load their programs. Nothing is pinned, so the kernel removes all of it
// when the process ends, in whatever way.
namespace cristat::bpf {

inline constexpr const char* kKernelTypes = "/sys/kernel/btf/vmlinux";

struct Destroy {
  template <typename Skeleton>
  void operator()(Skeleton* skeleton) const {
    Skeleton::destroy(skeleton);
  }
};

// Owns what bpftool's header for one file of programs/ has opened.
template <typename Skeleton>
using Object = std::unique_ptr<Skeleton, Destroy>;

// Says which step the kernel has refused, as in "loading the program", and with which errno.
absl::Status Refusal(absl::string_view step, int error);

struct MachineFacts {
  uint32_t possible_cpus;
  uint64_t page_size;
  uint32_t pid_namespace;
};
absl::StatusOr<MachineFacts> ReadMachineFacts();

// `configure` sets the programs' constants, and says which of them to leave out.
template <typename Skeleton, typename Configure>
absl::StatusOr<Object<Skeleton>> Load(Configure configure) {
  const absl::StatusOr<MachineFacts> facts = ReadMachineFacts();
  if (!facts.ok()) return facts.status();
  // Given no file, libbpf 1.1 seeks a type that the kernel lacks in its modules, and fails unless
  // it has CAP_SYS_ADMIN for that. No program reads a module's types.
  bpf_object_open_opts options{};
  options.sz = sizeof options;
  options.btf_custom_path = kKernelTypes;
  Object<Skeleton> object(Skeleton::open(&options));
  if (!object) return Refusal("opening the program", errno);
  object->rodata->possible_cpus = facts->possible_cpus;
  object->rodata->page_size = facts->page_size;
  object->rodata->pid_namespace = facts->pid_namespace;
  configure(*object);
  if (const int error = Skeleton::load(object.get())) return Refusal("loading the program", -error);
  return object;
}

// Loads a file whose one program walks cgroups.
template <typename Skeleton, typename Configure>
absl::StatusOr<LoadedWalk> LoadWalk(Configure configure) {
  absl::StatusOr<Object<Skeleton>> object = Load<Skeleton>(configure);
  if (!object.ok()) return object.status();
  Skeleton& parts = **object;
  const bpf_program* program = bpf_object__next_program(parts.obj, nullptr);
  return LoadedWalk{*std::move(object), program, bpf_map__fd(parts.maps.slots), &parts.bss->walk,
                    parts.bss->records};
}

// The hook or iterator lasts as long as the descriptor. An iterator of cgroups takes the folder at
// which it begins.
absl::StatusOr<procfs::Descriptor> Attach(const bpf_program* program);
absl::StatusOr<procfs::Descriptor> Attach(const bpf_program* program, const std::string& folder);

// Fails unless the kernel's own cgroups are mounted for the controller.
absl::Status CheckMounted(const cgroups::Layout& layout, cgroups::Controller controller);

// For a walk that adds up counters over all CPUs. On a large machine that would hold cgroup_mutex
// for many milliseconds, and the kernel adds them up as fast for a file.
absl::Status CheckFewCpus();

// `controller` is kCpuacct, kMemory or kPids, and must be mounted.
Hierarchy HierarchyOf(const cgroups::Layout& layout, cgroups::Controller controller);

// A cgroup's ID is the inode of its folder. Returns 0 if there is none.
uint64_t CgroupId(const std::string& folder);

}  // namespace cristat::bpf
