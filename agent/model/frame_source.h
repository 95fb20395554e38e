#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/model/frame.h"

namespace cristat {

// A problem that an agent has now, or has had in the last few minutes.
struct AgentProblem {
  std::string kind;
  std::string detail;
  std::string advice;
  bool is_failure = false;
};
BOOST_DESCRIBE_STRUCT(AgentProblem, (), (kind, detail, advice, is_failure))

// Describes the process that took a frame.
struct AgentStatus {
  std::string version;
  uint64_t descriptor_limit = 0;
  std::string runtime_socket;  // This is its path on the node.
  bool is_stalled = false;     // CPU or memory sampling is far behind, so the frame is old.
  std::vector<AgentProblem> problems;
  std::string record_dir;  // It is empty if the agent does not record.
};
BOOST_DESCRIBE_STRUCT(AgentStatus, (),
                      (version, descriptor_limit, runtime_socket, is_stalled, problems, record_dir))

struct Snapshot {
  Frame frame;
  AgentStatus agent;
};
BOOST_DESCRIBE_STRUCT(Snapshot, (), (frame, agent))

// Gives frames to the commands for people, which need not know whether this process samples them
// or a running agent does.
class FrameSource {
 public:
  virtual ~FrameSource() = default;

  // Returns the latest frame. It may block for a few seconds.
  virtual absl::StatusOr<Snapshot> Fetch() = 0;

  // Says where the frames come from, such as "from unix:///run/cristat/cristat.sock".
  virtual std::string Origin() const = 0;
};

}  // namespace cristat
