#include "agent/node/bpf/readers.h"

#include <bpf/libbpf.h>
#include <sys/capability.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/process.h"
#include "agent/node/bpf/loading.h"

namespace cristat::bpf {
namespace {

constexpr std::array<cap_value_t, 2> kForLoading = {CAP_BPF, CAP_PERFMON};

using Capabilities = std::unique_ptr<std::remove_pointer_t<cap_t>, decltype(&cap_free)>;

// Asks first, since a security module may log each refusal.
absl::Status CheckCanLoad() {
  const Capabilities own(cap_get_proc(), cap_free);
  for (const cap_value_t capability : kForLoading) {
    cap_flag_value_t value = CAP_CLEAR;
    cap_get_flag(own.get(), capability, CAP_EFFECTIVE, &value);
    if (value != CAP_SET) return absl::UnavailableError("it needs CAP_BPF and CAP_PERFMON");
  }
  // The programs and their maps take some 60, which the agent could then not do without.
  if (RaiseDescriptorLimit() < 256) return absl::UnavailableError("it needs 256 file descriptors");
  return procfs::Exists(kKernelTypes)
             ? absl::OkStatus()
             : absl::UnavailableError(absl::StrCat("the kernel has no BTF in ", kKernelTypes));
}

void DropCapabilities() {
  const Capabilities own(cap_get_proc(), cap_free);
  const Capabilities before(cap_dup(own.get()), cap_free);
  for (const cap_flag_t set : {CAP_EFFECTIVE, CAP_PERMITTED, CAP_INHERITABLE}) {
    cap_set_flag(own.get(), set, kForLoading.size(), kForLoading.data(), CAP_CLEAR);
  }
  // A filter of system calls may forbid the call to a process that has no need of it.
  if (cap_compare(before.get(), own.get()) != 0 && cap_set_proc(own.get()) != 0) {
    Log(Refusal("giving up CAP_BPF and CAP_PERFMON", errno).message());
  }
}

}  // namespace

const Readers& Readers::None() {
  static const auto* const none = new Readers();
  return *none;
}

Readers Readers::Load(const cgroups::Layout& layout, absl::FunctionRef<bool(const char*)> is_on,
                      bool is_enabled) {
  // A refusal is no fault, and would come with pages of the verifier's log.
  libbpf_set_print(nullptr);
  const absl::Status can_load =
      is_enabled ? CheckCanLoad() : absl::UnavailableError("--bpf is off");
  const auto load = [&]<typename Reader>(const char* subsystem, Loaded<Reader>& loaded) {
    if (is_on(subsystem)) loaded = can_load.ok() ? Reader::Load(layout) : can_load;
  };
  Readers readers;
  load("cpu", readers.cpu_);
  load("memory", readers.memory_);
  load("pids", readers.pids_);
  load("tasks", readers.tasks_);
  load("tcp", readers.tcp_);
  load("oom-kills", readers.endings_);
  DropCapabilities();
  ReturnFreeMemory();  // libbpf has read all of the kernel's types.
  return readers;
}

std::vector<ReaderState> Readers::States() const {
  std::vector<ReaderState> states;
  const auto add = [&](const char* name, const auto& loaded, auto status_of) {
    if (!loaded) return;
    const absl::Status status = loaded->ok() ? status_of(***loaded) : loaded->status();
    states.push_back({name, std::string{status.message()}});
  };
  const auto of_table = [](const Table& table) { return table.status(); };
  add("cpu", cpu_, of_table);
  add("memory", memory_, of_table);
  add("pids", pids_, of_table);
  add("tasks", tasks_, of_table);
  add("tcp", tcp_, of_table);
  add("exits", endings_, [](const EndingHooks&) { return absl::OkStatus(); });
  add("oom-kills", endings_, [](const EndingHooks& hooks) { return hooks.oom_hook_status(); });
  return states;
}

}  // namespace cristat::bpf
