#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/base/descriptor.h"
#include "agent/cluster/archive/file_name.h"
#include "proto/recording.pb.h"

namespace cristat::cluster::archive {

using SharedParts = std::vector<std::shared_ptr<const Part>>;

struct FileIndex {
  std::vector<Part> parts;  // Only those whose blocks are all there.
  uint64_t bytes = 0;       // Of the file.
  absl::Status damage;      // DataLoss if the file is shorter than was meant, or has no index.
};

// Reads and writes the archive's files, with only those calls that a mounted bucket has. Any of
// them may hang, so each thread that can afford that has a Volume of its own. Errors name the path,
// and are NotFound for what is not there, DataLoss for what is corrupt, and otherwise Unavailable.
class Volume {
 public:
  explicit Volume(std::string folder) : folder_(std::move(folder)) {}

  absl::StatusOr<std::vector<WallTime>> ListHours();
  absl::StatusOr<std::vector<FileName>> ListFiles(WallTime hour);

  // Returns the size of the filesystem, or nothing if it does not say.
  std::optional<uint64_t> FindCapacity();

  // Returns the file's size.
  absl::StatusOr<uint64_t> Write(const FileName& name, const SharedParts& parts);

  // Removes the folder with its last file. A file that is gone already is no error.
  absl::Status Remove(const FileName& name);

  absl::StatusOr<FileIndex> ReadIndex(const FileName& name);
  absl::StatusOr<recording::v1::Block> ReadBlock(const FileName& name, const BlockEntry& block);

  // Reading keeps the last file open until this.
  void Close();

  // Returns the time spent in all calls that have ended.
  Duration waited() const { return waited_; }

  // Returns whether the current call has lasted for longer than `timeout`. Any thread may call.
  bool IsStuck(Duration timeout) const { return call_began_at_.load() < MonoNow() - timeout; }

  const std::string& folder() const { return folder_; }

 private:
  class Call;

  absl::StatusOr<std::vector<std::string>> List(const std::string& path);
  absl::Status Open(const FileName& name);
  std::string PathOf(const FileName& name) const { return folder_ + "/" + name.Path(); }

  const std::string folder_;
  Descriptor file_;
  FileName file_name_;
  Duration waited_{};
  std::atomic<MonoTime> call_began_at_ = MonoTime::max();
};

}  // namespace cristat::cluster::archive
