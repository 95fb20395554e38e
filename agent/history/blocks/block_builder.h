#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/history/blocks/messages.h"

namespace cristat::history {

// A reader refuses a block with more.
inline constexpr int kMaxMoments = 120;

// Turns moments, which come a row at a time, into the columns of a block. It keeps only what has
// changed from one moment to the next, which is a small part.
class BlockBuilder {
 public:
  // A block takes either one summary, or up to kMaxMoments seconds.
  void Add(const Moment& moment);
  void Add(const Event& event) { Encode(event, *message_.add_events()); }

  int moments() const { return message_.times_size(); }

  // Returns the block, and begins an empty one.
  stored::Block Take();

 private:
  struct Change {
    uint16_t column;
    uint16_t moment;
    int64_t value;
  };

  struct Track {
    std::shared_ptr<const Entity> first_entity;  // The index points into it.
    std::shared_ptr<const Entity> entity;
    std::vector<int64_t> values;  // These are the latest of each column.
    std::vector<Change> changes;
    int next_moment = 0;  // It follows the last in which the entity was seen.
    WallTime processes_time;
    WallTime first_created_at;
    uint32_t seconds_before = 0;
    uint32_t seconds_after = 0;

    void Set(size_t column, int moment, int64_t value);
  };

  void AddRow(const Row& row, WallTime time, uint32_t entity);
  void AddProcesses(const Sample<Processes>& processes, WallTime time, uint32_t entity);
  void AddColumns();

  stored::Block message_;
  int64_t last_second_ = 0;
  std::vector<Track> tracks_;
  // The key is an entity's key and ID, and the value is an index into the tracks.
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, uint32_t> index_;
};

}  // namespace cristat::history
