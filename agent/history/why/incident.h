#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "agent/base/json_writer.h"
#include "agent/model/event.h"
#include "agent/model/spans.h"

namespace cristat::why {

// The causes that an incident can have beside those of exits.
inline constexpr const char* kSlow = "slow";
inline constexpr const char* kMemoryGrowth = "memory-growth";
inline constexpr const char* kNearLimit = "near-limit";
inline constexpr const char* kHeavierRevision = "heavier-revision";

// What the figures show behind a cause.
enum class RootCause : uint8_t {
  kLeak,
  kSpike,
  kMemoryLimit,
  kCpuLimit,
  kOwnIo,
  kOwnStorage,
  kNeighbourCpu,
  kNeighbourMemory,
  kNeighbourIo,
  kNeighbourStorage,
};
const char* NameOf(RootCause cause);

// One thing that happened to a workload or a node, once or again and again. Its sentences hold no
// time of day, since the reader's time zone is unknown here.
struct Incident {
  std::string cause;
  std::optional<RootCause> root_cause;
  bool is_problem = true;

  std::string namespace_name;  // This and the next three are empty for the node itself.
  Workload workload;
  std::string container;  // Empty for what happens to a whole pod.
  std::set<std::string> pods;
  std::string pod;  // This and the node are those of the last time.
  std::string node;
  uint64_t count = 0;
  TimeRange when;

  std::string summary;
  std::vector<std::string> evidence;
  std::string neighbour;  // "NAMESPACE/POD", if the user may see it.
  std::optional<WallTime> reaches_limit_at;
  std::string advice;
  std::string command;

  std::set<std::string>
      ended_uids;            // Of the pods in which the container has ended with no warning.
  std::deque<Event> latest;  // The last few of its events, oldest first.

  // Returns "NAMESPACE/KIND/WORKLOAD/CONTAINER", as far as it has those.
  std::string Path() const;
};

// Groups events into incidents, which then say all that the events alone can.
class IncidentGrouper {
 public:
  // The events of one container must come in order of time.
  void Add(const Event& event);

  size_t size() const { return groups_.size(); }

  // Keeps at most that many. The namespaces with the most lose those that ended first, and their
  // names are returned.
  std::set<std::string> Trim(size_t count);

  std::vector<Incident> Take();

 private:
  // The namespace, the workload's kind and name, the container, the cause and its resource.
  using Key = std::array<std::string, 6>;

  std::map<Key, Incident> groups_;
};

// Returns "web-1", "web-1 and web-2", or "web-1 and 4 more".
std::string NameSome(const std::set<std::string>& names);

// Returns a rough length such as "45s", "12m" or "3d".
std::string RoughLength(Duration length);

// Adds the members to the object that is open.
void WriteIncident(const Incident& incident, JsonWriter& json);

}  // namespace cristat::why
