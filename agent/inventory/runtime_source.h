#pragma once

#include "agent/base/log.h"
#include "agent/inventory/source.h"
#include "agent/model/host.h"
#include "agent/runtime/client.h"

namespace cristat {

// Lists the runtime's pods and containers, and asks for the details of each only when its state
// has changed.
class RuntimeSource : public Source {
 public:
  RuntimeSource(const Host& host, const runtime::Client& client) : host_(host), client_(client) {}

  absl::StatusOr<Inventory> Load(const Inventory& previous, KeyMaker& keys) override;
  Gaps gaps() const override { return gaps_; }

 private:
  const Host& host_;
  const runtime::Client& client_;
  MonoTime next_retry_;  // for details that the runtime failed to give
  Gaps gaps_;
  FaultLog layout_log_{kRecoveryTime};
};

}  // namespace cristat
