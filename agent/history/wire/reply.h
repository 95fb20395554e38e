#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/history/recording.h"
#include "agent/model/coverage.h"
#include "proto/query.pb.h"

namespace cristat::query {

// A client that accepts this gets a v1::Reply in place of JSON. Raise the version when an older
// client would misread a reply.
inline constexpr absl::string_view kReplyMediaType = "application/vnd.cristat.reply.v1+protobuf";

// Why a node that was asked gave no answer, or not a whole one.
struct MissingNode {
  std::string message;
  bool is_temporary = false;    // Asking again may get past it.
  bool is_unsupported = false;  // No agent can run there, as on Windows.
};

// What the server's reply to a query says before its moments, events or profiles.
struct ReplyHead {
  Coverage coverage;
  std::optional<Extent> extent;  // Absent for the present, and if nothing is recorded or kept.
  std::map<std::string, MissingNode> missing_nodes;  // By name.
};

void Encode(const ReplyHead& head, v1::Reply& message);
ReplyHead Decode(const v1::Reply& message);

}  // namespace cristat::query
