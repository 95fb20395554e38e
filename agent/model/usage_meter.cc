#include "agent/model/usage_meter.h"

#include <algorithm>
#include <cmath>

namespace cristat {
namespace {

using enum Figure;

// A container that has ended counts as using nothing for this long, and is then left out. Kubelet
// waits 10 to 15 s before it restarts one that has failed twice, and then has to start it.
constexpr Duration kRestartTime = 25s;

// The collectors may need this long to read a container for the first time.
constexpr Duration kFirstReading = 2s;

uint64_t Milliseconds(Duration duration) {
  return std::chrono::round<std::chrono::milliseconds>(std::max(duration, Duration())).count();
}

uint64_t Whole(double value) { return static_cast<uint64_t>(std::round(std::max(value, 0.0))); }

Count InParts(Value value, double parts) { return value ? Whole(*value * parts) : Count(); }

// The window ends with the figure's latest sample. Pressure and traffic are read seldom, so a whole
// window would come long after that of CPU, and a part of one will do.
Value MeanOf(const CounterWindow<1>& integral, Duration window, MonoTime now) {
  if (integral.empty() || now - integral.last_time() > kUsageLifetime) return std::nullopt;
  const Duration span = std::min<Duration>(window, integral.last_time() - integral.first_time());
  if (span < kMinWindow) return std::nullopt;
  return integral.Rise(integral.last_time() - span, integral.last_time())[0] / InSeconds(span);
}

}  // namespace

MomentMaker::Selection UsageMeter::NeededFigures() {
  MomentMaker::Selection needed{
      .of_pods = {kCpuTime, kThrottledPeriods, kPeriods},
      .of_containers = {kCpuTime, kThrottledPeriods, kPeriods, kWorkingSet, kRestarts},
      .of_node = {kCpuTime, kWorkingSet, kCpuPressure, kMemoryPressure, kIoPressure}};
  for (const PodMetric& metric : kPodMetrics) {
    if (metric.figure != kThrottled) needed.of_pods.push_back(metric.figure);
  }
  return needed;
}

void UsageMeter::Add(const Moment& moment, Instant now) {
  now_ = now;
  for (auto& [key, pod] : pods_) {
    for (auto& [name, track] : pod.containers) track.is_measured = track.lacks_figures = false;
  }
  PodTrack* pod = nullptr;
  for (const Row& row : moment.rows) {
    const Entity& entity = *row.entity;
    if (entity.kind == Entity::Kind::kNode) {
      Read(row, node_);
      node_figures_ = row.figures;
      if (!began_at_ && row.figures[kCpuTime]) began_at_ = now.mono;
    } else if (entity.kind == Entity::Kind::kPod && !moment.is_standalone) {
      pod = &AddPod(row);
    } else if (entity.kind == Entity::Kind::kContainer && pod != nullptr) {
      AddContainer(row, pod->containers[entity.name]);
    }
  }
  UpdateLayout();
  std::erase_if(pods_,
                [&](const auto& entry) { return now.mono - entry.second.seen_at > kRestartTime; });
}

// Each reading is placed on the monotonic clock only once, so a step of the wall clock spoils at
// most that one.
void UsageMeter::Read(const Row& row, Track& track) const {
  const Figures& figures = row.figures;
  const bool has_memory = figures[kWorkingSet] && now_.wall - row.memory_time < kUsageLifetime;
  track.is_measured = has_memory && figures[kCpuTime];
  track.working_set = Whole(figures[kWorkingSet].value_or(0));
  if (!figures[kCpuTime] || std::exchange(track.read_at, row.time) == row.time) return;
  track.has_quota = figures[kThrottledPeriods] && figures[kPeriods];
  track.cpu.Add(now_.MonoTimeOf(row.time),
                {*figures[kCpuTime], figures[kThrottledPeriods].value_or(NAN),
                 figures[kPeriods].value_or(NAN)},
                kept_);
}

UsageMeter::PodTrack& UsageMeter::AddPod(const Row& row) {
  PodTrack& pod = pods_[row.entity->key];
  if (pod.entity != row.entity) {
    if (pod.entity && pod.entity->uid != row.entity->uid) pod = {};
    pod.entity = row.entity;
  }
  pod.seen_at = now_.mono;
  pod.reserved = {row.reserved_nano_cores, row.reserved_bytes};
  pod.app = row.app_usage;
  // Of the pod's own cgroup, only the throttling is served.
  if (pod.has_quota || row.figures[kPeriods]) Read(row, pod);
  for (size_t i = 0; i < kPodMetrics.size(); ++i) {
    if (kPodMetrics[i].figure != kThrottled) Integrate(row, kPodMetrics[i], pod.metrics[i]);
  }
  return pod;
}

void UsageMeter::Integrate(const Row& row, const PodMetric& metric, Integral& integral) const {
  const WallTime read_at = row.*metric.read_at;
  if (read_at == kEpoch || std::exchange(integral.read_at, read_at) == read_at) return;
  const MonoTime time = now_.MonoTimeOf(read_at);
  const Value value = row.figures[metric.figure];
  // A rate is absent at a counter's first reading. The window begins there, or goes on if the pod
  // has only got a new sandbox.
  if (!std::exchange(integral.had_value, value.has_value()) && !value) integral.window = {};
  if (metric.counter != nullptr) {
    integral.total = (row.*metric.counter).value_or(NAN);
  } else if (value && !integral.window.empty()) {
    integral.total += *value * std::max(InSeconds(time - integral.window.last_time()), 0.0);
  }
  integral.window.Add(time, {integral.total}, kept_);
}

void UsageMeter::AddContainer(const Row& row, ContainerTrack& track) const {
  const bool is_first_attempt = row.figures[kRestarts] == 0;
  if (track.id != row.entity->id) {
    const MonoTime created_at = now_.MonoTimeOf(row.entity->created_at);
    const bool is_restart = !track.cpu.empty();
    track.id = row.entity->id;
    track.seen_at = now_.mono;
    if (is_first_attempt && !is_restart) track.born_at = created_at;
    // The count of an old container says nothing about the last seconds.
    if (is_restart || now_.mono - created_at < kept_) {
      track.cpu.Restart(created_at);
      if (!is_restart) {
        track.still_since = track.born_at ? MonoTime::min() : began_at_.value_or(now_.mono);
      }
    }
  }
  Read(row, track);
  const bool is_just_seen = now_.mono - track.seen_at <= kFirstReading;
  // A new container is listed from its first reading on, so `kubectl debug` does not hide its pod.
  // The server knows from the pod's status whether the rest is whole without it.
  if (!track.is_measured && is_just_seen && is_first_attempt && !track.is_listed) return;
  track.ran_at = now_.mono;
  track.lacks_figures = !track.is_measured && (is_first_attempt || !is_just_seen);
}

// The layout keeps its address for as long as it is the same, so that a report can leave it out.
void UsageMeter::UpdateLayout() {
  bool has_changed = false;
  const auto update = [&](bool& is_listed, bool value) {
    has_changed |= std::exchange(is_listed, value) != value;
  };
  for (auto& [key, pod] : pods_) {
    update(pod.is_listed, pod.seen_at == now_.mono);
    for (auto& [name, track] : pod.containers) {
      update(track.is_listed, track.ran_at > now_.mono - kRestartTime);
    }
  }
  if (!has_changed) return;
  UsageLayout layout;
  for (const auto& [key, pod] : pods_) {
    if (!pod.is_listed) continue;
    const auto first = static_cast<uint32_t>(layout.containers.size());
    for (const auto& [name, track] : pod.containers) {
      if (track.is_listed) layout.containers.push_back(name);
    }
    layout.pods.push_back({pod.entity->namespace_name, pod.entity->name, pod.entity->uid, first,
                           static_cast<uint32_t>(layout.containers.size()) - first});
  }
  if (layout != *layout_) layout_ = std::make_shared<UsageLayout>(std::move(layout));
}

NodeUsage UsageMeter::Measure(Duration window) const {
  NodeUsage usage{.time = Floor(now_.wall, 1ms), .layout = layout_};
  if (node_.is_measured && node_.cpu.last_time() - node_.cpu.first_time() >= window) {
    const MonoTime end = node_.cpu.last_time();
    usage.age_ms = Milliseconds(now_.mono - end);
    usage.window_ms = Milliseconds(window);
    usage.node = {Whole(node_.cpu.Rise(end - window, end)[0] / InSeconds(window) * 1e9),
                  node_.working_set};
    usage.cpu_pressure = InParts(node_figures_[kCpuPressure], 1e6);
    usage.memory_pressure = InParts(node_figures_[kMemoryPressure], 1e6);
    usage.io_pressure = InParts(node_figures_[kIoPressure], 1e6);
  }
  usage.pods.reserve(layout_->pods.size());
  usage.containers.reserve(layout_->containers.size());
  for (const auto& [key, pod] : pods_) {
    if (pod.is_listed) MeasurePod(pod, window, usage);
  }
  return usage;
}

void UsageMeter::MeasurePod(const PodTrack& pod, Duration window, NodeUsage& usage) const {
  // The window ends with the oldest reading, and a new pod's begins with its first container.
  const bool any_runs = std::ranges::any_of(
      pod.containers, [](const auto& entry) { return entry.second.is_measured; });
  MonoTime end = any_runs || node_.cpu.empty() ? now_.mono : node_.cpu.last_time();
  MonoTime born_at = MonoTime::max();
  for (const auto& [name, track] : pod.containers) {
    if (any_runs ? !track.is_measured : !track.is_listed) continue;
    if (any_runs) end = std::min(end, track.cpu.last_time());
    born_at = std::min(born_at, track.born_at.value_or(MonoTime::min()));
  }
  const MonoTime since = std::clamp(born_at, end - window, end);

  // A mean of each second's throttling would hide bursts, since an idle second has no periods.
  Value throttled;
  const auto measure = [&](const Track& track) {
    const auto [cpu_seconds, throttled_periods, periods] = track.cpu.Rise(since, end);
    if (track.has_quota) {
      throttled = std::max(throttled, Value(ThrottledShare(throttled_periods, periods)));
    }
    return ResourceUsage{Whole(cpu_seconds / InSeconds(end - since) * 1e9),
                         track.is_measured ? track.working_set : 0};
  };
  bool is_whole = end - since >= kMinWindow;
  for (const auto& [name, track] : pod.containers) {
    if (!track.is_listed) continue;
    is_whole = is_whole && !track.lacks_figures && !track.cpu.empty() &&
               std::min(track.cpu.first_time(), track.still_since) <= since;
    usage.containers.push_back(is_whole ? measure(track) : ResourceUsage());
  }

  if (pod.app) usage.apps.emplace_back(usage.pods.size(), pod.app);
  PodUsage& own = usage.pods.emplace_back();
  own.reserved_millicores = InParts(pod.reserved.nano_cores, 1e-6);
  own.reserved_mebibytes = InParts(pod.reserved.working_set, 0x1p-20);
  if (!is_whole) return;
  measure(pod);
  own.age_ms = Milliseconds(now_.mono - end);
  own.window_ms = Milliseconds(end - since);
  for (size_t i = 0; i < kPodMetrics.size(); ++i) {
    const Value mean = kPodMetrics[i].figure == kThrottled
                           ? throttled
                           : MeanOf(pod.metrics[i].window, window, now_.mono);
    own.metrics[i] = InParts(mean, static_cast<double>(kPodMetrics[i].PartsPerUnit()));
  }
}

}  // namespace cristat
