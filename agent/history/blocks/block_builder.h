#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/history/blocks/app_columns.h"
#include "agent/history/blocks/messages.h"

namespace cristat::history {

// A reader refuses a block with more.
inline constexpr int kMaxMoments = 120;

// Encodes moments as the run-length columns of a stored block. Until Take it keeps only the values
// that changed from one moment to the next, which are few.
class BlockBuilder {
 public:
  // A block takes either one summary, or up to kMaxMoments seconds.
  void Add(const Moment& moment);
  void Add(const Event& event) { Encode(event, *message_.add_events()); }

  int moments() const { return message_.times_size(); }

  // Returns the entities times the moments, which the block's size and the builder's memory go by.
  size_t cells() const { return tracks_.size() * moments(); }

  // Returns the block, and begins an empty one.
  stored::Block Take();

 private:
  struct Change {
    uint16_t column;
    uint16_t moment;
    int64_t value;
  };

  struct Track {
    std::shared_ptr<const Entity> first_entity;  // Keeps the strings of `index_`'s key alive.
    std::shared_ptr<const Entity> entity;
    std::vector<int64_t> values;  // The latest of each column.
    std::vector<Change> changes;
    int next_moment = 0;  // One past the last moment that had the entity.
    WallTime processes_time;
    WallTime first_created_at;
    uint32_t seconds_before = 0;
    uint32_t seconds_after = 0;
    std::vector<std::string> changed_labels;
    int earlier_tracks = 0;               // Of the same pod, which had other labels.
    std::optional<int> lacks_spec_since;  // A moment. Only a pod has this.
    AppColumnWriter app;

    void Set(size_t column, int moment, int64_t value);
    void FollowSpec(const Row& pod, int moment);
  };

  void AddRow(const Row& row, WallTime time, uint32_t entity);
  void AddProcesses(const Sample<Processes>& processes, WallTime time, uint32_t entity);
  void AddColumns();

  stored::Block message_;
  int64_t last_second_ = 0;
  std::vector<Track> tracks_;
  // From an entity's key, ID and node to its index in `tracks_`.
  absl::flat_hash_map<std::array<absl::string_view, 3>, uint32_t> index_;
};

}  // namespace cristat::history
