#pragma once

#include "agent/history/why/sources.h"

namespace cristat::why {

// One node's recording, which must outlive the object. Whoever can read that may see all of it.
class RecordingSources final : public Sources {
 public:
  explicit RecordingSources(Recording& recording) : recording_(recording) {}

  absl::StatusOr<std::optional<Extent>> ReadEvents(
      const Scope& scope, TimeRange range, absl::FunctionRef<void(const Event&)> visit) override;
  absl::StatusOr<std::vector<Gap>> ReadSteps(const Scope& scope, TimeRange range, Duration step,
                                             absl::FunctionRef<bool(const Moment&)> visit) override;

  bool MaySee(const Entity& /*pod*/) override { return true; }
  bool MaySeeNodes() override { return true; }
  std::map<std::string, std::string> RevisionsOf(const std::string& /*namespace_name*/,
                                                 const Workload& /*workload*/) override {
    return {};
  }
  bool is_cluster() const override { return false; }

 private:
  Recording& recording_;
};

}  // namespace cristat::why
