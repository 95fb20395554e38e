#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/history/recording.h"
#include "agent/model/frame.h"
#include "proto/query.pb.h"

// These work out what an agent answers to a query. An answer has nothing but what the query
// selects, since the server passes it on unread. The error for one that would be too large is
// OutOfRange.
namespace cristat::query {

struct PackedAnswer {
  std::string data;  // It is empty if nothing was selected.
  std::optional<Extent> extent;
};

absl::StatusOr<PackedAnswer> AnswerFromFrame(const v1::Query& query, const Frame& frame);

// It calls `pause` before each piece of work, and ends with its error.
absl::StatusOr<PackedAnswer> AnswerFromRecording(const v1::Query& query, const std::string& folder,
                                                 std::function<absl::Status()> pause);

}  // namespace cristat::query
