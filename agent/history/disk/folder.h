#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "agent/base/descriptor.h"
#include "agent/history/blocks/block.h"

namespace cristat::history {

inline constexpr int kFormatVersion = 1;

// The journal holds the newest seconds, in small blocks, until their minute is over.
inline constexpr const char* kJournalName = "journal.v1";

// A file of blocks whose times and sequence numbers both rise. Its name has the first of each.
struct Segment {
  // A file of events keeps the events of a removed file, and has no figures. A file of rollups is
  // derived from one day's summaries, and its blocks are in no order.
  enum Kind : uint8_t { kSeconds, kSummaries, kEvents, kRollups };
  static constexpr std::array kKindNames = {"seconds", "summaries", "events", "rollups"};

  Kind kind = kSeconds;
  uint64_t first_sequence = 0;
  WallTime first_time;

  std::string Name() const;

  // No block of the file ends later than this.
  WallTime LatestTime() const { return first_time + (kind == kSeconds ? 1h : 24h); }
};

// A file of the recording, with its blocks.
struct BlockFile {
  std::string name;
  Descriptor descriptor;  // Without one, each read opens the file again.
  std::vector<BlockLocation> blocks;
  bool is_damaged = false;  // Some of its bytes belong to no block.
};

// A recording's directory, held open. Reader and Writer list and read its files through it. Logs
// each damaged block once. Not thread-safe.
class Folder {
 public:
  static absl::StatusOr<Folder> Open(const std::string& path);

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_.get(); }

  // Returns whether the path now leads to another folder or to none, or this one has been removed.
  bool IsGone() const;

  struct Listing {
    std::vector<Segment> segments;  // Sorted by sequence number.
    std::vector<Segment> rollups;   // These are not among `segments`.
    bool has_other_files = false;
  };

  // Fails with FailedPrecondition if a file is of a newer format.
  absl::StatusOr<Listing> List() const;

  Descriptor OpenToRead(const std::string& name) const;
  absl::StatusOr<BlockFile> OpenFile(const std::string& name);

  // Calls `use` with the block's message. If reading or `use` fails, the block counts as damaged.
  void Read(const BlockFile& file, const BlockLocation& place,
            absl::FunctionRef<absl::Status(recording::v1::Block&)> use);

  // Reads a block that holds another kind of message. Returns false if it is gone or damaged.
  bool Read(const BlockFile& file, const BlockLocation& place,
            google::protobuf::MessageLite& message);

  // Lets the kernel forget the file's pages, which would count toward an agent's working set.
  void DropCache(const std::string& name) const;

  // Returns an error that names the file and `errno`.
  absl::Status SystemError(absl::string_view name) const;

 private:
  Folder(std::string path, Descriptor descriptor)
      : path_(std::move(path)), descriptor_(std::move(descriptor)) {}

  void ReportDamage(const std::string& name, uint64_t offset, absl::string_view cause);

  std::string path_;
  Descriptor descriptor_;
  absl::flat_hash_set<std::pair<std::string, uint64_t>> reported_;
};

}  // namespace cristat::history
