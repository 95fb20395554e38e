#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "agent/base/rate_limit.h"
#include "agent/cluster/archive/limits.h"
#include "agent/cluster/archive/scanner.h"

namespace cristat::cluster::archive {

// Queues the parts that the Puller has fetched, writes them in batches, and removes the oldest
// files. One thread, which may hang on the volume, calls Step and Finish. Any may call the rest.
//
// Replicas need no lock: the one that wrote the newest file goes on, and the others are standbys
// that wait a little longer, and then write only what is still missing. Readers skip duplicates.
class FileWriter {
 public:
  // A batch is written at once when it is this large.
  static constexpr size_t kBatchBytes = 4 << 20;

  FileWriter(const std::string& folder, ArchiveLimits limits, Catalog& catalog);

  void Add(Part part, MonoTime now);

  // Returns the time of the node that is archived or queued.
  Spans SpansOf(const std::string& node, Kind kind) const;
  size_t queued_bytes() const;
  bool IsStandby(WallTime now) const;
  const Volume& volume() const { return volume_; }

  // Does what is due. `now` is by the cluster's clock. Until that has been voted on, it only reads.
  void Step(Instant now, bool trusts_clock);

  // Writes all that is queued.
  void Finish(Instant now);

  std::atomic<uint64_t> written_bytes = 0;
  std::atomic<uint64_t> failed_writes = 0;

 private:
  struct Queued {
    std::shared_ptr<const Part> part;
    MonoTime added_at;
  };

  bool IsDue(Kind kind, Instant now) const;
  void Flush(Kind kind, Instant now);
  void Dequeue(const SharedParts& parts);
  void RemoveOldest(WallTime now);

  const ArchiveLimits limits_;
  const uint32_t id_;
  Catalog& catalog_;
  Volume volume_;
  Scanner scanner_{volume_, catalog_};
  uint32_t serial_ = 0;
  MonoTime next_listing_;
  MonoTime retry_at_;
  std::array<RateLimit, std::size(kKinds)> small_files_;

  mutable Mutex mutex_;
  std::multimap<std::string, Queued> queue_ ABSL_GUARDED_BY(mutex_);  // By node.
  size_t queued_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cristat::cluster::archive
