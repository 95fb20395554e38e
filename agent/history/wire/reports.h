#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/model/usage.h"
#include "proto/push.pb.h"

// Turns usage into the reports of proto/push.proto on an agent, and back on the server.
namespace cristat::push {

inline constexpr absl::string_view kMethod = "/cristat.push.v1.Usage/Push";

// An agent's token must be for this audience, so it is good for nothing else.
inline constexpr absl::string_view kAudience = "cristat-apiserver";

// A refusal has this header, with the spread_ms of the notice that the agent did not get.
inline constexpr const char* kSpreadHeader = "cristat-spread-ms";

// In bytes, which is room for some 4,000 pods on one node.
inline constexpr int kMaxReportBytes = 1 << 20;
inline constexpr int kMaxPods = 5000;
inline constexpr size_t kMaxContainers = 20'000;

// The bytes of data in each part of an answer but the last.
inline constexpr size_t kAnswerPartSize = 32 << 10;

// A report holds only the changes from `before`, which is the usage of the stream's previous
// report, or null for its first.
void Encode(const NodeUsage& usage, const NodeUsage* before, v1::Report& report);

// An error is InvalidArgument, and says what is wrong with the report.
absl::StatusOr<NodeUsage> Decode(const v1::Report& report, const NodeUsage* before);

}  // namespace cristat::push
