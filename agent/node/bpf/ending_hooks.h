#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/node/bpf/programs/records.h"
#include "cgroups/layout.h"

namespace cristat::bpf {

// Takes what programs/endings.bpf.c reports from the kernel's hooks.
class EndingHooks {
 public:
  // The record's `names` are not valid: `cgroup` is made of them. False counts the record as lost.
  using Visitor = absl::FunctionRef<bool(const EndingRecord& record, const std::string& cgroup)>;

  static absl::StatusOr<std::unique_ptr<EndingHooks>> Load(const cgroups::Layout& layout);
  virtual ~EndingHooks() = default;

  // Visits the records that have come since the last call, in order. For one thread at a time.
  virtual void Drain(Visitor visit) = 0;

  // Any thread may call these. The first says why there are no records of kChosenAsVictim, in whose
  // place come those of kDiedAsVictim.
  virtual absl::Status oom_hook_status() const = 0;
  virtual uint64_t CountLost() const = 0;
};

}  // namespace cristat::bpf
