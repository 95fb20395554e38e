#include "agent/node/collectors/pod_process.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cgroups/paths.h"

namespace cristat {

bool ReadThroughProcess(procfs::FileReader& reader, const std::string& proc_root, const Pod& pod,
                        absl::FunctionRef<bool(const std::string& process)> read) {
  const Sandbox& sandbox = *pod.sandbox;
  const auto read_through = [&](uint64_t pid, const std::string& id) {
    const std::string process = absl::StrCat(proc_root, "/", pid);
    if (pid == 0 || !read(process)) return false;
    // PIDs get reused, so the check comes after the read.
    const absl::string_view cgroups = reader.Read(process, "cgroup").value_or("");
    return absl::StrContains(cgroups, id) ||
           (!sandbox.pod.cgroup.empty() &&
            absl::StrContains(cgroups, cgroups::BaseName(sandbox.pod.cgroup)));
  };
  return read_through(sandbox.pause.pid, sandbox.id) ||
         std::ranges::any_of(pod.running, [&](const Container* container) {
           return read_through(container->target.pid, container->id);
         });
}

}  // namespace cristat
