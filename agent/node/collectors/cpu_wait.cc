#include "agent/node/collectors/cpu_wait.h"

#include <algorithm>
#include <numeric>

namespace cristat {

Duration CpuWaitMeter::Add(std::span<const procfs::ThreadTimes> threads, Count ended_wait_ns) {
  uint64_t rise = 0;
  rises_.clear();
  auto earlier = threads_.begin();
  for (const procfs::ThreadTimes& thread : threads) {
    while (earlier != threads_.end() && earlier->id < thread.id) {
      counted_of_ended_ns_ += earlier++->wait_ns;
    }
    procfs::ThreadTimes change = thread;
    // Counters that have fallen are those of a new thread with the same ID.
    if (earlier != threads_.end() && earlier->id == thread.id && earlier->run_ns <= thread.run_ns &&
        earlier->wait_ns <= thread.wait_ns) {
      change.run_ns -= earlier->run_ns;
      change.wait_ns -= earlier++->wait_ns;
    }
    rise += change.wait_ns;
    if (change.run_ns + change.wait_ns > 0) rises_.push_back(change);
  }
  while (earlier != threads_.end()) counted_of_ended_ns_ += earlier++->wait_ns;
  threads_.assign(threads.begin(), threads.end());
  rise += TakeEnded(ended_wait_ns);
  run_delay_ns_ += rise;
  return Duration(rise);
}

uint64_t CpuWaitMeter::TakeEnded(Count ended_wait_ns) {
  const Count rise = Remainder(ended_wait_ns, std::exchange(ended_wait_ns_, ended_wait_ns));
  const uint64_t counted = std::min(counted_of_ended_ns_, rise.value_or(kUnlimited));
  counted_of_ended_ns_ -= counted;
  return Remainder(rise, counted).value_or(0);
}

void CpuWaitMeter::Attribute(const Surroundings& surroundings) {
  const auto ns = [](Duration duration) { return static_cast<double>(duration.count()); };
  double ran = 0;
  double unthrottled_wait = 0;
  std::vector<double> runnable;
  size_t cpus = std::numeric_limits<size_t>::max();
  for (const procfs::ThreadTimes& rise : std::exchange(rises_, {})) {
    // A thread that has come from another cgroup brings its earlier wait.
    const double wait = std::min(static_cast<double>(rise.wait_ns), ns(surroundings.elapsed));
    ran += static_cast<double>(rise.run_ns);
    runnable.push_back(static_cast<double>(rise.run_ns) + wait);
    unthrottled_wait += std::max(wait - ns(surroundings.throttled), 0.0);
    cpus = std::min<size_t>(cpus, std::max(rise.allowed_cpus, 1U));
  }
  if (unthrottled_wait == 0) return;
  const double threads_per_cpu =
      std::max(static_cast<double>(runnable.size()) / static_cast<double>(cpus), 1.0);
  // Left to themselves, the busiest threads would each have a CPU, and only the others would wait.
  std::ranges::sort(runnable, std::greater());
  const auto first_without_cpu =
      runnable.begin() + static_cast<ptrdiff_t>(std::min(cpus, runnable.size()));
  const double without_cpu = std::accumulate(first_without_cpu, runnable.end(), 0.0);
  // Those of the pod's other containers and those that have exited are not listed, so all of their
  // time may have kept these waiting.
  const double unlisted_ran = std::max(ns(surroundings.used) - ran, 0.0);
  const double for_each_other =
      std::min((threads_per_cpu - 1) * ran, without_cpu) + threads_per_cpu * unlisted_ran;
  const double queue_length = std::accumulate(runnable.begin(), runnable.end(), 0.0) /
                              (static_cast<double>(cpus) * ns(surroundings.elapsed));
  const double lost = (unthrottled_wait - for_each_other) / std::max(queue_length, 1.0);
  wait_ns_ += static_cast<uint64_t>(std::clamp(lost, 0.0, ns(surroundings.used_by_others)));
}

}  // namespace cristat
