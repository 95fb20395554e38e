#include "agent/model/usage_meter.h"

#include <algorithm>
#include <cmath>

namespace cristat {
namespace {

// A container that has ended counts as using nothing for this long, and is then left out. Kubelet
// waits 10 to 15 s before it restarts one that has failed twice, and then has to start it.
constexpr Duration kRestartTime = 25s;

// The collectors may need this long to read a container for the first time.
constexpr Duration kFirstReading = 2s;

uint64_t Milliseconds(Duration duration) {
  return std::chrono::round<std::chrono::milliseconds>(std::max(duration, Duration())).count();
}

uint64_t Whole(double value) { return static_cast<uint64_t>(std::round(std::max(value, 0.0))); }

// Returns the rises per second in the window that ends with the history. These counters are read
// seldom, so a whole window would come long after that of CPU, and a part of one will do.
std::optional<std::array<double, 2>> Rates(const CounterHistory<2>& history, Duration window,
                                           MonoTime now) {
  if (history.empty() || now - history.end() > kUsageLifetime) return std::nullopt;
  const Duration span = std::min<Duration>(window, history.end() - history.begin());
  if (span < kMinWindow) return std::nullopt;
  const auto [first, second] = history.Rise(history.end() - span, history.end()).value();
  return {{first / InSeconds(span), second / InSeconds(span)}};
}

}  // namespace

void UsageMeter::Add(const Frame& frame, Instant now) {
  now_ = now;
  if (frame.inventory->groups.empty()) return;
  if (!began_at_) began_at_ = now.mono;
  const bool is_new = std::exchange(inventory_, frame.inventory) != frame.inventory;
  if (is_new && !frame.is_standalone) TakeInventory();
  Read(frame, inventory_->node(), node_);
  size_t listed = 0;
  for (auto& [key, pod] : pods_) {
    if (!pod.is_shown) continue;
    AddPod(frame, pod);
    for (auto& [name, track] : pod.containers) {
      AddContainer(frame, track);
      listed += IsListed(track) ? 1 : 0;
    }
  }
  if (is_new || listed != layout_->containers.size()) MakeLayout();
}

void UsageMeter::TakeInventory() {
  for (auto& [key, pod] : pods_) {
    if (std::exchange(pod.is_shown, false)) pod.shown_at = now_.mono;
    for (auto& [name, track] : pod.containers) track.running = nullptr;
  }
  for (const Pod& listed : inventory_->pods) {
    if (!listed.shown) continue;
    const Sandbox& sandbox = *listed.sandbox;
    PodTrack& pod = pods_[{sandbox.namespace_name, sandbox.name}];
    if (pod.sandbox && pod.sandbox->uid != sandbox.uid) pod = {};
    // A new sandbox has a new network, and the pod keeps its cgroup.
    if (!pod.network.empty() && pod.sandbox->id != sandbox.id) {
      pod.network.Restart(now_.MonoTimeOf(sandbox.created_at));
    }
    pod.sandbox = listed.sandbox;
    pod.is_shown = true;
    for (const Container* container : listed.running) {
      pod.containers[container->name].running = container;
    }
  }
  std::erase_if(pods_, [&](const auto& entry) {
    return !entry.second.is_shown && now_.mono - entry.second.shown_at > kRestartTime;
  });
}

// Each reading is placed on the monotonic clock only once, so a step of the wall clock spoils at
// most that one.
void UsageMeter::Read(const Frame& frame, const Target& target, Track& track) {
  const Sample<Cpu>* cpu = frame.cpu.Find(target);
  const Sample<Memory>* memory = frame.memory.Find(target);
  const bool has_memory = memory != nullptr && Duration(now_.wall - memory->time) < kUsageLifetime;
  track.working_set = has_memory ? memory->WorkingSet() : Count();
  track.is_measured = cpu != nullptr;
  if (cpu == nullptr || std::exchange(track.read_at, cpu->time) == cpu->time) return;
  track.has_quota = cpu->limits.HasQuota() && cpu->periods && cpu->throttled_periods;
  track.cpu.Add(now_.MonoTimeOf(cpu->time),
                {cpu->usage_ns, cpu->periods.value_or(0), cpu->throttled_periods.value_or(0)},
                kept_);
}

void UsageMeter::AddContainer(const Frame& frame, Track& track) {
  const Container* container = track.running;
  track.is_measured = track.is_unknown = false;
  if (container == nullptr || frame.HasVanished(container->target)) return;
  const MonoTime created_at = now_.MonoTimeOf(container->created_at);
  const bool is_restart = !track.cpu.empty();
  if (std::exchange(track.key, container->target.key) != container->target.key) {
    track.seen_at = now_.mono;
    if (container->attempt == 0 && !is_restart) track.born_at = created_at;
    // The count of an old container says nothing about the last seconds.
    if (is_restart || now_.mono - created_at < kept_) {
      track.cpu.Restart(created_at);
      if (!is_restart) track.still_since = track.born_at ? MonoTime::min() : *began_at_;
    }
  }
  Read(frame, container->target, track);
  track.is_measured = track.is_measured && track.working_set;
  const bool is_just_seen = now_.mono - track.seen_at <= kFirstReading;
  // A new container is listed from its first reading on, so `kubectl debug` does not hide its pod.
  // The server knows from the pod's status whether the rest is whole without it.
  if (!track.is_measured && is_just_seen && container->attempt == 0 && !IsListed(track)) return;
  track.ran_at = now_.mono;
  track.is_unknown = !track.is_measured && (container->attempt == 0 || !is_just_seen);
}

void UsageMeter::AddPod(const Frame& frame, PodTrack& pod) {
  const Sandbox& sandbox = *pod.sandbox;
  const auto add = [&](WallTime time, std::array<uint64_t, 2> values, WallTime& read_at,
                       CounterHistory<2>& history) {
    if (std::exchange(read_at, time) != time) history.Add(now_.MonoTimeOf(time), values, kept_);
  };
  const Sample<Pressures>* pressure = frame.pressure.Find(sandbox.pod);
  if (pressure != nullptr && pressure->cpu && pressure->memory) {
    add(pressure->time, {pressure->cpu->some.total_ns, pressure->memory->some.total_ns},
        pod.pressure_read_at, pod.pressure);
  }
  const Sample<Network>* network = frame.network.Find(sandbox.pod);
  if (network == nullptr || sandbox.host_network || network->time == pod.network_read_at) return;
  std::array<uint64_t, 2> bytes{};
  for (const Interface& interface : network->interfaces) {
    bytes = {bytes[0] + interface.received.bytes, bytes[1] + interface.sent.bytes};
  }
  add(network->time, bytes, pod.network_read_at, pod.network);
}

bool UsageMeter::IsListed(const Track& track) const {
  return track.ran_at > now_.mono - kRestartTime;
}

void UsageMeter::MakeLayout() {
  UsageLayout layout;
  for (const auto& [key, pod] : pods_) {
    if (!pod.is_shown) continue;
    const auto first = static_cast<uint32_t>(layout.containers.size());
    for (const auto& [name, track] : pod.containers) {
      if (IsListed(track)) layout.containers.push_back(name);
    }
    layout.pods.push_back({key.first, key.second, pod.sandbox->uid, first,
                           static_cast<uint32_t>(layout.containers.size()) - first});
  }
  if (layout != *layout_) layout_ = std::make_shared<UsageLayout>(std::move(layout));
}

NodeUsage UsageMeter::Measure(Duration window) const {
  NodeUsage usage{.time = Floor(now_.wall, 1ms), .layout = layout_};
  if (node_.is_measured && node_.working_set) {
    const MonoTime end = node_.cpu.end();
    if (const auto rises = node_.cpu.Rise(end - window, end)) {
      usage.age_ms = Milliseconds(now_.mono - end);
      usage.window_ms = Milliseconds(window);
      usage.node = {Whole((*rises)[0] / InSeconds(window)), node_.working_set};
    }
  }
  usage.pods.reserve(layout_->pods.size());
  usage.containers.reserve(layout_->containers.size());
  for (const auto& [key, pod] : pods_) {
    if (pod.is_shown) MeasurePod(pod, window, usage);
  }
  return usage;
}

void UsageMeter::MeasurePod(const PodTrack& pod, Duration window, NodeUsage& usage) const {
  PodUsage& own = usage.pods.emplace_back();
  if (const auto rates = Rates(pod.pressure, window, now_.mono)) {
    own.cpu_pressure_ratio = Whole(std::min((*rates)[0], 1e9) / 1e3);
    own.memory_pressure_ratio = Whole(std::min((*rates)[1], 1e9) / 1e3);
  }
  if (const auto rates = Rates(pod.network, window, now_.mono)) {
    own.receive_rate = Whole((*rates)[0]);
    own.send_rate = Whole((*rates)[1]);
  }

  // The window ends with the oldest reading, and a new pod's begins with its first container.
  const bool any_runs = std::ranges::any_of(
      pod.containers, [](const auto& entry) { return entry.second.is_measured; });
  MonoTime end = any_runs || node_.cpu.empty() ? now_.mono : node_.cpu.end();
  MonoTime born_at = MonoTime::max();
  for (const auto& [name, track] : pod.containers) {
    if (any_runs ? !track.is_measured : !IsListed(track)) continue;
    if (any_runs) end = std::min(end, track.cpu.end());
    born_at = std::min(born_at, track.born_at.value_or(MonoTime::min()));
  }
  const MonoTime since = std::clamp(born_at, end - window, end);
  bool is_whole = end - since >= kMinWindow;
  for (const auto& [name, track] : pod.containers) {
    if (!IsListed(track)) continue;
    ResourceUsage& container = usage.containers.emplace_back();
    const auto rises = track.cpu.Rise(since, end, track.still_since);
    is_whole = is_whole && rises && !track.is_unknown;
    if (!is_whole) continue;
    const auto [cpu_ns, periods, throttled] = *rises;
    container = {Whole(cpu_ns / InSeconds(end - since)), track.is_measured ? track.working_set : 0};
    if (!track.has_quota) continue;
    const double ratio = periods > 0 ? std::min(throttled / periods, 1.0) : 0;
    own.throttled_ratio = std::max(own.throttled_ratio, Count(Whole(ratio * 1e6)));
  }
  if (!is_whole) return;
  own.age_ms = Milliseconds(now_.mono - end);
  own.window_ms = Milliseconds(end - since);
}

}  // namespace cristat
