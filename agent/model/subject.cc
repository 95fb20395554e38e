#include "agent/model/subject.h"

#include <algorithm>
#include <cmath>

namespace cristat {

Subject::Subject(const Frame& frame) : frame_(&frame) {
  static const auto* const kNothing = new Target();
  target_ = frame.inventory->groups.empty() ? kNothing : &frame.inventory->node();
}

Subject::Subject(const Frame& frame, const Pod& pod, const Container* container)
    : frame_(&frame),
      target_(container != nullptr ? &container->target : &pod.sandbox->pod),
      pod_(&pod),
      container_(container) {
  const PodSpec* spec = frame.SpecOf(*pod.sandbox);
  spec_ = spec;
  if (spec != nullptr && container != nullptr && !frame.is_standalone) {
    spec_ = spec->FindContainer(container->name);
  }
}

absl::InlinedVector<Subject, 4> Subject::Children() const {
  absl::InlinedVector<Subject, 4> children;
  if (IsPod()) {
    for (const Container* container : pod_->running) {
      if (!frame_->HasVanished(container->target)) children.emplace_back(*frame_, *pod_, container);
    }
  } else if (IsNode()) {
    for (const Pod& pod : frame_->inventory->pods) {
      // A pod without a cgroup has the sum of its containers, which vanishes while none runs.
      const Target& own = pod.sandbox->pod;
      const bool is_sum = own.cgroup.empty() && !frame_->is_standalone;
      if (!pod.shown || (frame_->HasVanished(own) && !is_sum)) continue;
      const bool is_cgroup = frame_->is_standalone && !pod.running.empty() &&
                             !frame_->HasVanished(pod.running.front()->target);
      children.emplace_back(*frame_, pod, is_cgroup ? pod.running.front() : nullptr);
    }
  }
  return children;
}

Count Subject::Request(Count Resources::*resource) const {
  if (spec_ != nullptr) return spec_->requests.*resource;
  if (container_ != nullptr) {
    const Cpu* cpu = resource == &Resources::millicores ? Find(&Frame::cpu) : nullptr;
    return cpu != nullptr ? cpu->limits.request_millicores : Count();
  }
  // A container without a request asks for nothing, so the sum is still whole.
  Count sum;
  if (IsPod() && resource != &Resources::millicores) return sum;
  for (const Subject& child : Children()) {
    // Only the request for CPU shows in the cgroups.
    if (child.spec_ == nullptr && resource != &Resources::millicores) return std::nullopt;
    if (const Count part = child.Request(resource)) sum = sum.value_or(0) + *part;
  }
  return sum;
}

// The spec has the exact value, which the kernel has rounded. Where the two differ by more, a
// resize has yet to show in the spec, and the kernel is right.
Count Subject::Limit(Count Resources::*resource) const {
  constexpr uint64_t kMinQuotaMillicores = 10;
  constexpr uint64_t kMaxPageBytes = 64 << 10;
  const uint64_t rounding =
      resource == &Resources::millicores ? kMinQuotaMillicores : kMaxPageBytes;
  const Count exact = spec_ != nullptr ? spec_->limits.*resource : Count();
  const Count in_cgroup = CgroupLimit(resource);
  if (!exact || !in_cgroup) return exact ? exact : in_cgroup;
  return std::max(*exact, *in_cgroup) - std::min(*exact, *in_cgroup) < rounding ? exact : in_cgroup;
}

Count Subject::CgroupLimit(Count Resources::*resource) const {
  if (resource == &Resources::millicores) {
    const Cpu* cpu = Find(&Frame::cpu);
    const std::optional<double> cores = cpu != nullptr ? cpu->limits.Cores() : std::nullopt;
    return cores ? Count(std::llround(*cores * 1000)) : Count();
  }
  const Memory* memory = resource == &Resources::memory ? Find(&Frame::memory) : nullptr;
  return memory != nullptr && memory->limits.limit != kUnlimited ? memory->limits.limit : Count();
}

}  // namespace cristat
