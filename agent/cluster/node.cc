#include "agent/cluster/node.h"

#include <algorithm>

namespace cristat::cluster {
namespace {

using std::chrono::milliseconds;

// An agent reports each second, and a busy node may be late with a few.
constexpr Duration kFreshPush = 5s;

// Kubernetes may tell of a container this long before its agent does. One that ends within a second
// the agent may never see.
constexpr Duration kStartGrace = 5s;

// The age goes by the server's own clock and the source's own account, so the two need not agree.
// Some virtual kubelets renew their figures only each minute, so theirs count from the last scrape.
std::optional<Reading> Begin(const std::shared_ptr<const NodeUsage>& usage, Count age_ms,
                             Count window_ms, Duration since_receipt) {
  constexpr uint64_t kDayMs = 86'400'000;
  if (!age_ms || !window_ms || *age_ms > kDayMs || *window_ms > kDayMs) return std::nullopt;
  const Duration age = milliseconds(*age_ms);
  // The next agent needs a whole window, so with a long one these figures must last longer.
  const Duration extra =
      std::clamp<Duration>(milliseconds(*window_ms), kDefaultWindow, kMaxWindow) - kDefaultWindow;
  if (since_receipt + (usage->is_scraped ? Duration() : age - extra) > kUsageLifetime) {
    return std::nullopt;
  }
  return Reading{usage, usage->time - age, milliseconds(*window_ms)};
}

std::optional<Reading> ReadPod(const std::shared_ptr<const NodeUsage>& usage, const PodQuery& query,
                               Duration since_receipt) {
  const UsageLayout& layout = *usage->layout;
  const UsageLayout::Pod* pod = layout.Find(query.namespace_name, query.name);
  if (pod == nullptr) return std::nullopt;
  if (!usage->is_scraped && pod->uid != query.uid) return std::nullopt;
  const PodUsage& figures = usage->pods[pod - layout.pods.data()];
  if (query.needed && !figures.metrics[PodMetricIndex(*query.needed)]) return std::nullopt;
  std::optional<Reading> reading = Begin(usage, figures.age_ms, figures.window_ms, since_receipt);
  if (!reading) return std::nullopt;
  reading->pod = &figures;
  reading->containers.reserve(pod->containers);
  const auto add_containers = [&](bool wants_finished_init) {
    for (size_t i = pod->first_container; i < pod->first_container + pod->containers; ++i) {
      const std::string& name = layout.containers[i];
      const auto [nano_cores, working_set] = usage->containers[i];
      if ((std::ranges::count(query.traits.finished_init, name) > 0) != wants_finished_init)
        continue;
      if (!nano_cores || !working_set) return false;
      reading->containers.push_back({&name, *nano_cores, *working_set});
      reading->nano_cores += *nano_cores;
      reading->working_set += *working_set;
    }
    return true;
  };
  // An HPA would add a finished init container's use to the pod's, but not its request.
  if (!add_containers(/*wants_finished_init=*/false)) return std::nullopt;
  // Figures from before a container's start are whole without it.
  bool predates_start = false;
  for (const std::string& name : query.traits.running) {
    if (std::ranges::any_of(reading->containers, [&](const auto& c) { return *c.name == name; }))
      continue;
    const auto start = std::ranges::find(query.late_starts, name, &LateStart::container);
    predates_start = start != query.late_starts.end() && start->time > reading->time - kStartGrace;
    if (!predates_start) return std::nullopt;
  }
  if (predates_start && reading->containers.empty() &&
      !add_containers(/*wants_finished_init=*/true)) {
    return std::nullopt;
  }
  return reading->containers.empty() ? std::nullopt : std::move(reading);
}

}  // namespace

std::shared_ptr<const NodeObject> Node::object() const {
  const MutexLock lock(mutex_);
  return object_;
}

void Node::SetObject(std::shared_ptr<const NodeObject> object) {
  const MutexLock lock(mutex_);
  object_ = std::move(object);
}

void Node::TakePush(std::shared_ptr<const NodeUsage> usage, MonoTime now) {
  const MutexLock lock(mutex_);
  Received& last = sources_[kAgent];
  if (!usage->IsWarm() && last.usage && last.usage->IsWarm()) sources_[kEarlierAgent] = last;
  const ClockBase base = BaseOf({usage->time, now});
  clock_bases_ = clock_bases_ ? std::array{base, (*clock_bases_)[0], (*clock_bases_)[1]}
                              : std::array{base, base, base};
  last = {std::move(usage), now};
}

// A report that was delayed makes the clock seem slow, and never fast.
std::optional<ClockBase> Node::clock_base() const {
  const MutexLock lock(mutex_);
  return clock_bases_ ? std::optional(std::ranges::max(*clock_bases_)) : std::nullopt;
}

void Node::TakeScrape(std::shared_ptr<const NodeUsage> usage, MonoTime now) {
  const MutexLock lock(mutex_);
  sources_[kKubelet] = {std::move(usage), now};
}

void Node::ForgetExpired(MonoTime now) {
  apps.ForgetExpired(now);
  const MutexLock lock(mutex_);
  for (Received& source : sources_) {
    if (now - source.at > kUsageLifetime + kMaxWindow) source.usage = nullptr;
  }
}

RecordingNews Node::news() const {
  const MutexLock lock(mutex_);
  return news_;
}

void Node::SetNews(RecordingNews news) {
  const MutexLock lock(mutex_);
  news_ = news;
}

std::optional<MonoTime> Node::pushed_at() const {
  const MutexLock lock(mutex_);
  return sources_[kAgent].usage ? std::optional(sources_[kAgent].at) : std::nullopt;
}

bool Node::ReportsPodIn(absl::string_view namespace_name) const {
  const MutexLock lock(mutex_);
  if (!sources_[kAgent].usage) return false;
  const std::vector<UsageLayout::Pod>& pods = sources_[kAgent].usage->layout->pods;
  const auto first = std::ranges::lower_bound(pods, std::pair(namespace_name, absl::string_view()),
                                              {}, &UsageLayout::Pod::Key);
  return first != pods.end() && (namespace_name.empty() || first->namespace_name == namespace_name);
}

bool Node::IsCoveredByAgent(MonoTime now) const {
  const MutexLock lock(mutex_);
  const auto& [usage, at] = sources_[kAgent];
  if (!usage) return false;
  const std::optional<Reading> reading = Begin(usage, usage->age_ms, usage->window_ms, now - at);
  // The agent's period may be longer than a second, so its samples may be older than its report.
  return reading && now - at < kFreshPush &&
         Duration(usage->time - reading->time) < kUsageLifetime / 2;
}

template <typename ReadOne>
std::optional<Reading> Node::Newest(ReadOne read) const {
  const MutexLock lock(mutex_);
  std::optional<Reading> newest;
  for (const Received& source : sources_) {
    if (!source.usage) continue;
    std::optional<Reading> reading = read(source);
    if (reading && (!newest || reading->time > newest->time)) newest = std::move(reading);
  }
  return newest;
}

std::optional<Reading> Node::Read(MonoTime now) const {
  return Newest([&](const Received& source) -> std::optional<Reading> {
    const NodeUsage& usage = *source.usage;
    auto reading = Begin(source.usage, usage.age_ms, usage.window_ms, now - source.at);
    if (!reading || !usage.node.nano_cores || !usage.node.working_set) return std::nullopt;
    reading->nano_cores = *usage.node.nano_cores;
    reading->working_set = *usage.node.working_set;
    return reading;
  });
}

std::optional<Reading> Node::Read(const PodQuery& query, MonoTime now) const {
  return Newest(
      [&](const Received& source) { return ReadPod(source.usage, query, now - source.at); });
}

}  // namespace cristat::cluster
