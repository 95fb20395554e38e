#include "agent/node/checks/kubelet_mode.h"

#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/cri/agent_client.h"
#include "agent/node/collectors/discovery/kubelet.h"

namespace cristat {

using absl::StrCat;
using enum Finding::Verdict;

KubeletMode FindKubeletMode(const Host& host) {
  const absl::StatusOr<KubeletEndpoint> kubelet = FindKubeletEndpoint(host);
  if (absl::IsNotFound(kubelet.status())) return {.finding = {kSkipped, "none is running"}};
  if (!kubelet.ok()) {
    return {
        .finding = {kWarning, StrCat("its endpoint is unknown: ", kubelet.status().message()),
                    "Run this as root. If kubelet uses cristat, name that socket with --agent."}};
  }
  const std::string path = host.LocalPath(kubelet->socket);
  const std::string uses = StrCat("kubelet uses unix://", kubelet->socket);
  if (access(path.c_str(), W_OK) != 0 && errno == EACCES) {
    return {.finding = {kWarning, uses + ", which this user may not use", "Run this as root."}};
  }

  const absl::Status answer = AgentClient(path).FetchStatus().status();
  const bool is_runtime = absl::IsFailedPrecondition(answer);
  // A cristat that has stopped is known by its usual path, or by the lock file that it leaves.
  const bool is_inline =
      answer.ok() || (!is_runtime && (absl::StrContains(kubelet->socket, "cristat") ||
                                      procfs::Exists(path + ".lock")));
  KubeletMode mode{is_inline ? "inline" : "side", is_inline ? path : ""};
  const std::string seen =
      StrCat(mode.name, " mode: ", uses, is_inline ? ", which is cristat's" : ", not cristat");
  if (!answer.ok() && !is_runtime) {
    mode.finding = {
        kFailure, StrCat(seen, ", and it does not answer: ", answer.message()),
        is_inline ? "Start it with `systemctl start cristat`, or point kubelet back at the runtime."
                  : "Start the runtime, or see its log."};
  } else if (!kubelet->is_running) {
    mode.finding = {kWarning, seen + ", but kubelet is not running",
                    "See its log: journalctl -u kubelet."};
  } else {
    mode.finding = {kOk, seen};
  }
  return mode;
}

}  // namespace cristat
