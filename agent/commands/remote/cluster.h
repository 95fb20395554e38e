#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "agent/commands/remote/query_client.h"
#include "agent/history/profiles/profile.h"
#include "agent/model/moment_source.h"

namespace cristat::remote {

// The selected pods or nodes of a cluster, behind the same two interfaces as one node's agent and
// recording. Each call asks the cluster's server and joins the nodes' answers. Not thread-safe.
class Cluster final : public MomentSource, public Recording {
 public:
  Cluster(std::unique_ptr<Api> api, Selection scope)
      : api_(std::move(api)), client_(*api_, std::move(scope)) {}

  absl::StatusOr<Snapshot> FetchPresent() override;

  absl::StatusOr<Extent> FindExtent() override;
  absl::Status ReadMoments(TimeRange range, bool prefers_summaries,
                           absl::FunctionRef<bool(const Moment&)> visit) override;
  absl::Status ReadForSteps(TimeRange range, Duration step, bool wants_seconds,
                            absl::FunctionRef<bool(const Moment&)> visit) override;

  // Each node numbers its own events, so only the result of the last call works as `after`.
  absl::StatusOr<uint64_t> ReadEvents(TimeRange range, uint64_t after,
                                      absl::FunctionRef<void(const Event&)> visit) override;

  absl::StatusOr<Profiles> ReadProfiles(TimeRange range, Duration start_up);

  Api& api() { return *api_; }

  // Both are about the last query. See Answers.
  bool may_be_more() const { return may_be_more_; }
  const MissingNodes& missing_nodes() const { return missing_nodes_; }

 private:
  absl::StatusOr<Answers> RememberMissing(absl::StatusOr<Answers> answers);

  const std::unique_ptr<Api> api_;
  QueryClient client_;
  MissingNodes missing_nodes_;
  bool may_be_more_ = false;

  // The events that ReadEvents has given lately, by node, so that it repeats none. Each has its
  // time and its serialized message.
  std::map<std::string, std::set<std::pair<WallTime, std::string>>> given_events_;
  WallTime events_read_at_;
  std::map<std::string, WallTime> missing_since_;  // By node.
};

}  // namespace cristat::remote
