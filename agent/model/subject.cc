#include "agent/model/subject.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "agent/model/derived.h"

namespace cristat {
namespace {

std::optional<double> InCores(Count millicores) {
  return millicores ? std::optional(static_cast<double>(*millicores) / 1000) : std::nullopt;
}

std::optional<double> QuotaInCores(const Cpu* cpu) {
  if (cpu == nullptr || !cpu->limits.HasQuota() || cpu->limits.period_us <= 0U) return std::nullopt;
  return static_cast<double>(*cpu->limits.quota_us) / static_cast<double>(*cpu->limits.period_us);
}

}  // namespace

Subject::Subject(const Frame& frame, const Pod& pod, const Container* container)
    : frame_(&frame), pod_(&pod), container_(container), identity_(pod.sandbox.get()) {
  const PodSpec* spec = frame.SpecOf(*pod.sandbox);
  spec_ = spec;
  if (container == nullptr || frame.is_standalone) return;
  identity_ = container;
  if (spec != nullptr) spec_ = spec->FindContainer(container->name);
}

std::vector<Subject> Subject::Children() const {
  std::vector<Subject> children;
  if (IsPod()) {
    for (const Container* container : pod_->running) {
      if (!frame_->HasVanished(container->target)) children.emplace_back(*frame_, *pod_, container);
    }
  } else if (IsNode()) {
    for (const Pod& pod : frame_->inventory->pods) {
      if (!pod.shown || frame_->HasVanished(pod.sandbox->pod)) continue;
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
    const Cpu* cpu = resource == &Resources::millicores ? frame_->cpu.Find(target()) : nullptr;
    return cpu != nullptr ? cpu->limits.request_millicores : Count();
  }
  // A container without a request asks for nothing, so the sum is still whole.
  Count sum;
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
  constexpr uint64_t kMinQuota = 10;
  constexpr uint64_t kMaxPage = 64 << 10;
  const uint64_t rounding = resource == &Resources::millicores ? kMinQuota : kMaxPage;
  const Count exact = spec_ != nullptr ? spec_->limits.*resource : Count();
  const Count in_cgroup = CgroupLimit(resource);
  if (!exact || !in_cgroup) return exact ? exact : in_cgroup;
  return std::max(*exact, *in_cgroup) - std::min(*exact, *in_cgroup) < rounding ? exact : in_cgroup;
}

Count Subject::CgroupLimit(Count Resources::*resource) const {
  if (resource == &Resources::millicores) {
    const std::optional<double> cores = QuotaInCores(frame_->cpu.Find(target()));
    return cores ? Count(std::llround(*cores * 1000)) : Count();
  }
  const Memory* memory = resource == &Resources::memory ? frame_->memory.Find(target()) : nullptr;
  return memory != nullptr && memory->limits.limit != kUnlimited ? memory->limits.limit : Count();
}

const Target& Subject::target() const {
  static const auto* const kNothing = new Target();
  if (IsNode()) return frame_->inventory->groups.empty() ? *kNothing : frame_->inventory->node();
  return IsPod() ? pod_->sandbox->pod : container_->target;
}

const std::string& Subject::name() const { return IsNode() ? frame_->node_name : identity_->name; }

std::string Subject::id() const { return IsNode() ? "" : identity_->id; }

std::string Subject::namespace_name() const {
  return !IsNode() && identity_ == pod_->sandbox.get() ? pod_->sandbox->namespace_name : "";
}

std::optional<double> Subject::CpuCores() const {
  const Cpu* cpu = frame_->cpu.Find(target());
  if (cpu == nullptr || !cpu->nano_cores) return std::nullopt;
  return static_cast<double>(*cpu->nano_cores) / 1e9;
}

std::optional<double> Subject::CpuRequestCores() const {
  return InCores(Request(&Resources::millicores));
}

std::optional<double> Subject::CpuLimitCores() const {
  if (IsNode() && frame_->machine && frame_->machine->cpus) {
    return static_cast<double>(*frame_->machine->cpus);
  }
  return spec_ == nullptr ? QuotaInCores(frame_->cpu.Find(target()))
                          : InCores(Limit(&Resources::millicores));
}

std::optional<double> Subject::ThrottledRatio(std::optional<float> Cpu::*ratio) const {
  const Cpu* cpu = frame_->cpu.Find(target());
  std::optional<double> worst;
  if (cpu != nullptr && cpu->limits.HasQuota()) worst = cpu->*ratio;
  if (!IsPod()) return worst;
  for (const Subject& child : Children()) worst = std::max(worst, child.ThrottledRatio(ratio));
  return worst;
}

Count Subject::WorkingSetBytes() const {
  const Memory* memory = frame_->memory.Find(target());
  return memory != nullptr ? memory->WorkingSet() : std::nullopt;
}

Count Subject::MemoryRequestBytes() const { return Request(&Resources::memory); }

Count Subject::MemoryLimitBytes() const { return Limit(&Resources::memory); }

std::optional<double> Subject::PressureRatio(std::optional<Pressure> Pressures::*resource) const {
  const Pressures* pressures = frame_->pressure.Find(target());
  if (pressures == nullptr || !(pressures->*resource)) return std::nullopt;
  return (pressures->*resource)->some.avg10 / 100;
}

Count Subject::DiskBytes() const {
  if (IsNode()) {
    const bool is_known = frame_->filesystems && frame_->filesystems->kubelet;
    return is_known ? frame_->filesystems->kubelet->used : Count();
  }
  const auto storage =
      IsPod() ? EphemeralStorage(*frame_, *pod_) : ContainerStorage(*frame_, *container_);
  return storage ? storage->bytes : Count();
}

Count Subject::DiskRequestBytes() const { return Request(&Resources::ephemeral_storage); }

Count Subject::DiskLimitBytes() const {
  if (spec_ != nullptr) return spec_->limits.ephemeral_storage;
  const bool is_known = IsNode() && frame_->filesystems && frame_->filesystems->kubelet;
  return is_known ? frame_->filesystems->kubelet->capacity : Count();
}

const Network* Subject::OwnNetwork() const {
  return UsesHostNetwork() ? nullptr : frame_->network.Find(target());
}

std::optional<double> Subject::NetworkRate(double BytesPerSecond::*direction) const {
  const Network* network = OwnNetwork();
  if (network == nullptr || !network->rate) return std::nullopt;
  return *network->rate.*direction;
}

Count Subject::OomKills() const {
  if (!frame_->oom_kills) return std::nullopt;
  uint64_t total = OomKillTotal(*frame_, IsNode() ? nullptr : pod_->sandbox.get(), container_);
  // The totals are a sweep behind the memory samples, and an event must agree with its row.
  const std::vector<ContainerValue>& counted = frame_->oom_kills->containers;
  for (const Pod& pod : IsNode() ? std::span(frame_->inventory->pods) : std::span(pod_, 1)) {
    for (const auto& container : pod.containers) {
      const uint64_t kills = OomKillsOf(frame_->memory, *container);
      if (kills == 0 || (container_ != nullptr && container->name != container_->name)) continue;
      const auto known = std::ranges::find(counted, container->id, &ContainerValue::id);
      total += kills - std::min(kills, known == counted.end() ? 0 : known->value);
    }
  }
  // Kills are found in the memory samples, so without one a total of 0 would be a guess.
  return total > 0 || frame_->memory.Find(target()) != nullptr ? total : Count();
}

Count Subject::Restarts() const {
  if (IsNode() || frame_->is_standalone) return std::nullopt;
  if (!IsPod()) return container_->attempt;
  uint64_t restarts = 0;
  for (const auto& [name, count] : RestartsOf(*frame_, *pod_)) restarts += count;
  return restarts;
}

}  // namespace cristat
