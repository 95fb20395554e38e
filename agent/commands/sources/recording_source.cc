#include "agent/commands/sources/recording_source.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "agent/base/blame_flag.h"
#include "agent/base/time/times.h"
#include "agent/cri/agent_client.h"
#include "agent/history/disk/reader.h"

namespace cristat {

absl::StatusOr<std::unique_ptr<Recording>> OpenRecording(const std::string& folder) {
  absl::StatusOr<history::Folder> opened = history::Folder::Open(folder);
  if (!opened.ok()) return opened.status();
  return std::make_unique<history::Reader>(*std::move(opened));
}

absl::StatusOr<std::string> FindRecordingFolder(const std::string& record_dir,
                                                const std::string& agent_endpoint) {
  if (!record_dir.empty()) return record_dir;
  const auto agent = AgentClient::Find(agent_endpoint);
  if (!agent.ok()) return agent.status();
  if (*agent != nullptr) {
    const absl::StatusOr<AgentStatus> status = (*agent)->FetchStatus();
    if (status.ok() && !status->record_dir.empty()) return status->record_dir;
    if (agent_endpoint != "auto") {
      return absl::UnavailableError(
          absl::StrCat("--agent ", agent_endpoint, ": ",
                       status.ok() ? "it records nothing; start it with --record-dir"
                                   : status.status().message()));
    }
  }
  const absl::string_view configured = absl::NullSafeStringView(std::getenv("CRISTAT_RECORD_DIR"));
  std::string folder{configured.empty() ? "/var/lib/cristat" : configured};
  if (access(folder.c_str(), F_OK) == 0) return folder;
  return absl::NotFoundError(absl::StrCat("no agent records here, and there is no ", folder,
                                          "; give --record-dir to `cristat serve`, or to this "
                                          "command, or reach a cluster with `kubectl cristat`"));
}

absl::StatusOr<WallTime> ParseTimeFlag(const char* flag, const std::string& value, WallTime now,
                                       WallTime latest) {
  absl::StatusOr<WallTime> time = ParseTime(value, now, latest);
  return time.ok() ? time : BlameFlag(flag, value, time.status());
}

WallTime LatestTimeOfDay(const Extent& extent, WallTime now) {
  return std::clamp(now, extent.newest, extent.newest + 1h);
}

}  // namespace cristat
