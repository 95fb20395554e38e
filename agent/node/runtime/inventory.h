#pragma once

#include <functional>
#include <memory>

#include "agent/base/log.h"
#include "agent/node/runtime/client.h"
#include "agent/node/sampling/inventory_source.h"
#include "agent/node/sampling/locator.h"

namespace cristat::runtime {

// Lists the runtime's pods and containers, and asks for the details of each only when its state
// has changed.
class RuntimePods : public PodSource {
 public:
  using MakeLocator = std::function<std::unique_ptr<Locator>()>;

  RuntimePods(const Client& client, MakeLocator make_locator)
      : client_(client), make_locator_(std::move(make_locator)) {}

  absl::StatusOr<Inventory> Load(const Inventory& previous, KeyMaker& keys) override;
  Gaps gaps() const override { return gaps_; }

 private:
  const Client& client_;
  const MakeLocator make_locator_;
  MonoTime next_retry_;  // Details that the runtime failed to give are asked for again then.
  Gaps gaps_;
  FaultLog layout_log_{kRecoveryTime};
};

}  // namespace cristat::runtime
