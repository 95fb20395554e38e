#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/history/recording.h"
#include "agent/model/frame.h"
#include "proto/query.pb.h"

// What an agent answers to a query. An answer has nothing but what the query selects. The error for
// one that would be too large is OutOfRange.
namespace cristat::query {

class Backups;

// One node's answer, in the form of history/wire/packing.h.
struct PackedAnswer {
  std::string data;  // Empty if nothing was selected.
  // What the node's recording covers. Absent for the present.
  std::optional<Extent> extent;
};

absl::StatusOr<PackedAnswer> AnswerFromFrame(const v1::Query& query, const Frame& frame);

// Calls `pause` before each piece of work, and stops if that returns an error. With `backups`, a
// backup goes on from an earlier one.
absl::StatusOr<PackedAnswer> AnswerFromRecording(const v1::Query& query, const std::string& folder,
                                                 std::function<absl::Status()> pause,
                                                 Backups* backups = nullptr);

}  // namespace cristat::query
