#include "agent/node/bpf/loading.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <system_error>

#include "absl/strings/str_cat.h"

namespace cristat::bpf {
namespace {

absl::StatusOr<procfs::Descriptor> Link(const bpf_program* program, bpf_iter_link_info* where) {
  const bpf_attach_type type = bpf_program__expected_attach_type(program);
  bpf_link_create_opts options{.sz = sizeof options};
  options.iter_info = where;
  options.iter_info_len = where != nullptr ? sizeof *where : 0;
  const int link = bpf_link_create(bpf_program__fd(program), 0, type, &options);
  if (link < 0) return Refusal("attaching the program", -link);
  return procfs::Descriptor(link);
}

}  // namespace

absl::Status Refusal(absl::string_view step, int error) {
  return absl::UnavailableError(
      absl::StrCat(step, " failed: ", std::generic_category().message(error)));
}

absl::StatusOr<MachineFacts> ReadMachineFacts() {
  const int cpus = libbpf_num_possible_cpus();
  if (cpus < 0) return Refusal("counting the CPUs", -cpus);
  if (cpus > kMaxCpus) {
    return absl::UnavailableError(absl::StrCat("the machine may have over ", kMaxCpus, " CPUs"));
  }
  struct stat status {};
  if (stat("/proc/self/ns/pid", &status) != 0) return Refusal("finding the PID namespace", errno);
  return MachineFacts{static_cast<uint32_t>(cpus), static_cast<uint64_t>(getpagesize()),
                      static_cast<uint32_t>(status.st_ino)};
}

absl::StatusOr<procfs::Descriptor> Attach(const bpf_program* program) {
  return Link(program, nullptr);
}

absl::StatusOr<procfs::Descriptor> Attach(const bpf_program* program, const std::string& folder) {
  const procfs::Descriptor top(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!top) return Refusal("opening " + folder, errno);
  bpf_iter_link_info where{};
  where.cgroup.order = BPF_CGROUP_ITER_DESCENDANTS_PRE;
  where.cgroup.cgroup_fd = top.get();
  return Link(program, &where);
}

absl::Status CheckMounted(const cgroups::Layout& layout, cgroups::Controller controller) {
  struct statfs status {};
  const auto& hierarchy = layout.Find(controller);
  const bool is_real =
      hierarchy && statfs(hierarchy->mount_point.c_str(), &status) == 0 &&
      (status.f_type == CGROUP_SUPER_MAGIC || status.f_type == CGROUP2_SUPER_MAGIC);
  return is_real ? absl::OkStatus() : absl::UnavailableError("its cgroups are not mounted");
}

absl::Status CheckFewCpus() {
  return libbpf_num_possible_cpus() <= 64
             ? absl::OkStatus()
             : absl::UnavailableError("with over 64 CPUs it would hold a lock for too long");
}

Hierarchy HierarchyOf(const cgroups::Layout& layout, cgroups::Controller controller) {
  if (layout.Find(controller)->version == cgroups::Version::kV2) return kUnified;
  if (controller == cgroups::Controller::kPids) return kPidsV1;
  return controller == cgroups::Controller::kMemory ? kMemoryV1 : kCpuacctV1;
}

uint64_t CgroupId(const std::string& folder) {
  struct stat status {};
  return stat(folder.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace cristat::bpf
