#pragma once

#include <deque>

#include "agent/history/answers/selection.h"
#include "agent/history/wire/packing.h"

namespace cristat::query {

// Writes the sums of history/group_sums.h for a query with a fold. That takes every second, so it
// covers only the newest part of the range that can be read and sent at a bounded cost.
// WriteHistory uses it.
class SumsWriter {
 public:
  // Both must outlive the object.
  SumsWriter(const v1::Query& query, const Selection& selection);

  // Takes each selected moment of the answer, to learn which seconds to read.
  void Note(const Moment& moment);

  absl::Status Write(Recording& recording, Packer& packer) const;

 private:
  struct Noted {
    TimeRange span;
    size_t row_seconds;
  };

  const v1::Query& query_;
  const Selection& selection_;
  const bool is_wanted_;
  std::deque<Noted> newest_;  // The moments with rows that fit the limits.
  size_t row_seconds_ = 0;    // Of `newest_`.
};

}  // namespace cristat::query
