#pragma once

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "agent/model/usage.h"
#include "proto/push.pb.h"

// Turns applications' metrics into the AppReports of proto/push.proto, and back.
namespace cristat::push {

// The server keeps a pod's series for longer than this, so until then they need not be sent again.
inline constexpr Duration kSeriesResendInterval = kAppValueLifetime / 2;

inline constexpr const char* kNoRoomForSeries = "the server has no room for its series";

// Adds to each report of one stream what is new of the pods' own metrics. What does not fit waits
// for a later report, and the pods that send least go first.
class AppEncoder {
 public:
  // Call it after Encode, with the same usage.
  void Add(const NodeUsage& usage, MonoTime now, v1::Report& report);

 private:
  struct Sent {
    std::shared_ptr<const AppUsage> usage;
    MonoTime at;
    MonoTime whole_at;  // When it went with all its series.
  };

  absl::flat_hash_map<std::string, Sent> sent_;  // By AppKey.
};

// Tells a pod from all others of its node.
std::string AppKey(absl::string_view namespace_name, absl::string_view name, absl::string_view uid);

// `before` is what is known of the pod, or null. A metric that comes without values keeps those
// that it had, so that a new agent's first reports take nothing away.
AppUsage Decode(const v1::AppReport& report, const AppUsage* before, MonoTime now);

}  // namespace cristat::push
