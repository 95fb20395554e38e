#include "agent/node/tar.h"

#include <unistd.h>

#include "agent/history/disk/tar_writer.h"

namespace cristat {

absl::Status Tar(const std::vector<std::string>& arguments) {
  if (arguments.size() != 3 || arguments[0] != "cf" || arguments[1] != "-") {
    return absl::InvalidArgumentError(
        "this tar only lets `kubectl cp` copy a recording's folder out of the pod");
  }
  const absl::StatusOr<history::Folder> folder = history::Folder::Open(arguments[2]);
  return folder.ok() ? history::WriteTar(*folder, STDOUT_FILENO) : folder.status();
}

}  // namespace cristat
