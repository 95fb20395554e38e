#pragma once

#include <functional>
#include <memory>

#include "agent/base/log.h"
#include "agent/cri/client.h"
#include "agent/node/sampling/inventory_source.h"
#include "agent/node/sampling/locator.h"

namespace cristat::runtime {

// The PodSource that asks the runtime over the CRI. Lists the pods and containers, and asks for the
// status of each only when its state has changed. Called on the Tracker's thread.
class RuntimePods : public PodSource {
 public:
  using MakeLocator = std::function<std::unique_ptr<Locator>()>;

  RuntimePods(const Client& client, MakeLocator make_locator)
      : client_(client), make_locator_(std::move(make_locator)) {}

  absl::StatusOr<Inventory> Load(const Inventory& previous, KeyAllocator& keys) override;
  LoadErrors load_errors() const override { return load_errors_; }

 private:
  const Client& client_;
  const MakeLocator make_locator_;
  MonoTime next_retry_;  // When to ask again for statuses that the runtime failed to give.
  LoadErrors load_errors_;
  FaultLog layout_log_{kRecoveryTime};
};

}  // namespace cristat::runtime
