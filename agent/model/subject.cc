#include "agent/model/subject.h"

#include <algorithm>
#include <span>

#include "agent/model/derived.h"

namespace cristat {

std::vector<Subject> Subject::Children() const {
  std::vector<Subject> children;
  if (IsPod()) {
    for (const Container* container : pod_->running) {
      if (frame_->HasVanished(container->target)) continue;
      children.push_back({*frame_, *pod_, container, *container});
    }
  } else if (IsNode()) {
    for (const Pod& pod : frame_->inventory->pods) {
      if (!pod.shown || frame_->HasVanished(pod.sandbox->pod)) continue;
      const bool is_cgroup = frame_->is_standalone && !pod.running.empty() &&
                             !frame_->HasVanished(pod.running.front()->target);
      children.push_back({*frame_, pod, is_cgroup ? pod.running.front() : nullptr, *pod.sandbox});
    }
  }
  return children;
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
  if (container_ != nullptr) {
    const Cpu* cpu = frame_->cpu.Find(target());
    if (cpu == nullptr || !cpu->limits.request_millicores) return std::nullopt;
    return static_cast<double>(*cpu->limits.request_millicores) / 1000;
  }
  // A container without a request asks for nothing, so the sum is still whole.
  std::optional<double> sum;
  for (const Subject& child : Children()) {
    if (const auto cores = child.CpuRequestCores()) sum = sum.value_or(0) + *cores;
  }
  return sum;
}

std::optional<double> Subject::CpuLimitCores() const {
  if (IsNode() && frame_->machine && frame_->machine->cpus) {
    return static_cast<double>(*frame_->machine->cpus);
  }
  const Cpu* cpu = frame_->cpu.Find(target());
  if (cpu == nullptr || !cpu->limits.HasQuota() || cpu->limits.period_us.value_or(0) == 0)
    return std::nullopt;
  return static_cast<double>(*cpu->limits.quota_us) / static_cast<double>(*cpu->limits.period_us);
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

Count Subject::MemoryLimitBytes() const {
  const Memory* memory = frame_->memory.Find(target());
  return memory != nullptr && memory->limits.limit != kUnlimited ? memory->limits.limit
                                                                 : std::nullopt;
}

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

Count Subject::DiskLimitBytes() const {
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
  uint64_t total = 0;
  for (const NamedValue& kills : frame_->oom_kills->entries) {
    const bool is_own = IsNode() || (kills.namespace_name == pod_->sandbox->namespace_name &&
                                     kills.pod == pod_->sandbox->name &&
                                     (IsPod() || kills.container == container_->name));
    if (is_own) total += kills.value;
  }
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
  // The containers are sorted by name, with the latest attempt last.
  const auto& all = pod_->containers;
  uint64_t restarts = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i + 1 == all.size() || all[i + 1]->name != all[i]->name) restarts += all[i]->attempt;
  }
  return restarts;
}

}  // namespace cristat
