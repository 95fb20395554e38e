#pragma once

#include "agent/history/recording.h"
#include "agent/model/namespace_identity.h"

namespace cristat::history {

// A recording without what earlier namespaces of the same name have left in it. The caller selects
// that name. The default identity hides nothing. Use it on one thread, like the recording, which
// must outlive it.
class NamespaceView final : public Recording {
 public:
  NamespaceView(Recording& recording, NamespaceIdentity identity)
      : recording_(recording), identity_(std::move(identity)) {}

  absl::StatusOr<Extent> FindExtent() override { return recording_.FindExtent(); }
  absl::Status ReadMoments(TimeRange range, bool prefers_summaries,
                           absl::FunctionRef<bool(const Moment&)> visit) override;
  absl::Status ReadForSteps(TimeRange range, Duration step, bool wants_seconds,
                            absl::FunctionRef<bool(const Moment&)> visit) override;
  absl::StatusOr<uint64_t> ReadEvents(TimeRange range, uint64_t after,
                                      absl::FunctionRef<void(const Event&)> visit) override;

 private:
  // A summary that begins before the range gives way to its seconds, which keep tenants apart.
  TimeRange Clip(TimeRange range) const { return range.Within({identity_.created_at}); }

  Recording& recording_;
  const NamespaceIdentity identity_;
};

// The same for a single moment and a single event.
Moment KeepOwned(const NamespaceIdentity& identity, const Moment& moment);
bool Owns(const NamespaceIdentity& identity, const Event& event);

}  // namespace cristat::history
