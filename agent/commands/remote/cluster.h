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
// recording. Each call asks the cluster's server. Not thread-safe.
class Cluster final : public MomentSource, public Recording {
 public:
  Cluster(std::unique_ptr<kube::Api> api, Selection scope)
      : api_(std::move(api)), client_(*api_, std::move(scope)) {}

  absl::StatusOr<Snapshot> FetchPresent() override;

  absl::StatusOr<Extent> FindExtent() override;
  absl::Status ReadMoments(TimeRange range, bool prefers_summaries,
                           absl::FunctionRef<bool(const Moment&)> visit) override;
  absl::Status ReadForSteps(TimeRange range, Duration step, bool wants_seconds,
                            absl::FunctionRef<bool(const Moment&)> visit) override;

  // Like ReadForSteps, with the server's rows for the groups of `kind` and for the total.
  absl::Status ReadGroups(TimeRange range, Duration step, Entity::Kind kind,
                          absl::FunctionRef<bool(const Moment&)> visit);

  // Each node numbers its own events, so only the result of the last call works as `after`.
  absl::StatusOr<uint64_t> ReadEvents(TimeRange range, uint64_t after,
                                      absl::FunctionRef<void(const Event&)> visit) override;

  absl::StatusOr<Profiles> ReadProfiles(TimeRange range, Duration start_up);

  absl::StatusOr<std::string> FetchFindings(TimeRange range, Duration start_up) {
    return client_.Findings(range, start_up);
  }

  kube::Api& api() { return *api_; }

  // Returns the cluster's time, since this machine's clock may be the wrong one.
  WallTime Now() { return client_.Now(); }

  // These are about the last query.
  const Coverage& coverage() const { return coverage_; }
  const MissingNodes& missing_nodes() const { return missing_nodes_; }

 private:
  absl::StatusOr<query::Reply> RememberHead(absl::StatusOr<query::Reply> reply);

  const std::unique_ptr<kube::Api> api_;
  QueryClient client_;
  Coverage coverage_;
  MissingNodes missing_nodes_;

  // The events that ReadEvents has given lately, by node, so that it repeats none. Each has its
  // time and its serialized message.
  std::map<std::string, std::set<std::pair<WallTime, std::string>>> given_events_;
  WallTime events_read_at_;
  std::map<std::string, WallTime> missing_since_;  // By node.
};

}  // namespace cristat::remote
