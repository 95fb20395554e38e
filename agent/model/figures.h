#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

// A figure is one number that people ask about the node, a pod or a container. `top` shows them,
// and the recording keeps them. derive_figure.cc says how each is worked out.
namespace cristat {

using Value = std::optional<double>;

enum class Figure : uint8_t {
  kCpu,
  kCpuRequest,
  kCpuLimit,
  kThrottled,
  kWorkingSet,
  kMemoryLimit,
  kCpuPressure,
  kMemoryPressure,
  kIoPressure,
  kDisk,
  kDiskLimit,
  kReceiveRate,
  kSendRate,
  kOomKills,
  kReadRate,
  kWriteRate,
  kRecentThrottled,
  kCpuPeak,
  kWorkingSetPeak,
  kRss,
  kCache,
  kSwap,
  kThreads,
  kThreadLimit,
  kRestarts,
  kCpuTime,
  kPeriods,
  kThrottledPeriods,
  kThrottledTime,
  kReceived,
  kSent,
  kRead,
  kWritten,
  kMemoryRequest,
  kDiskRequest,
  kUnreclaimable,
  kMemoryHighWater,
  kNewOomKills,
  kCpuWait,
  kWaitingThreads,
  kCpuAllocatable,
  kMemoryAllocatable,
};

struct FigureInfo {
  // Says how a span of time gets its value from its seconds.
  enum OverTime : uint8_t {
    kMean,
    kLast,
    kHighest,
    kTotal,
    kCounter,  // The last, and the span also knows by how much it rose.
  };

  // Says how a namespace or a workload gets its value from its pods.
  enum OverPods : uint8_t {
    kSum,               // Absent if any pod's value is.
    kSumOfKnown,        // A pod without a value adds nothing.
    kSumOfSpecs,        // Like kSumOfKnown, but absent if the spec of any pod is unknown.
    kSumOfOwnNetworks,  // Like kSum, but leaves out the pods on the host's network.
    kWorst,
    kNoTotal,
  };

  Figure figure;
  const char* name;  // JSON, CSV and the recording use it, so it can never change.
  double unit;       // The recording rounds to a multiple of this.
  OverTime over_time;
  OverPods over_pods;
  bool is_integer = false;
};

inline constexpr auto kFigures = [] {
  using enum Figure;
  using enum FigureInfo::OverTime;
  using enum FigureInfo::OverPods;
  constexpr double kPage = 4096;  // No Linux has smaller pages, so nothing is lost.
  return std::to_array<FigureInfo>({
      {kCpu, "cpuCores", 1e-4, kMean, kSum},
      {kCpuRequest, "cpuRequestCores", 1e-4, kLast, kSumOfKnown},
      {kCpuLimit, "cpuLimitCores", 1e-4, kLast, kSum},
      {kThrottled, "throttledRatio", 1e-3, kMean, kWorst},
      {kWorkingSet, "workingSetBytes", kPage, kMean, kSum, true},
      {kMemoryLimit, "memoryLimitBytes", 1, kLast, kSum, true},
      {kCpuPressure, "cpuPressureRatio", 1e-4, kMean, kWorst},
      {kMemoryPressure, "memoryPressureRatio", 1e-4, kMean, kWorst},
      {kIoPressure, "ioPressureRatio", 1e-4, kMean, kWorst},
      {kDisk, "diskBytes", 512, kMean, kSum, true},
      {kDiskLimit, "diskLimitBytes", 1, kLast, kSum, true},
      {kReceiveRate, "rxBytesPerSecond", 1, kMean, kSumOfOwnNetworks},
      {kSendRate, "txBytesPerSecond", 1, kMean, kSumOfOwnNetworks},
      {kOomKills, "oomKills", 1, kCounter, kSum, true},
      {kReadRate, "readBytesPerSecond", 1, kMean, kSum},
      {kWriteRate, "writtenBytesPerSecond", 1, kMean, kSum},
      {kRecentThrottled, "recentThrottledRatio", 1e-3, kLast, kWorst},
      {kCpuPeak, "cpuPeakCores", 1e-4, kLast, kNoTotal},
      {kWorkingSetPeak, "workingSetPeakBytes", kPage, kLast, kNoTotal, true},
      {kRss, "rssBytes", kPage, kMean, kSum, true},
      {kCache, "cacheBytes", kPage, kMean, kSum, true},
      {kSwap, "swapBytes", kPage, kMean, kSum, true},
      {kThreads, "threads", 1, kMean, kSum, true},
      {kThreadLimit, "threadLimit", 1, kLast, kNoTotal, true},
      {kRestarts, "restarts", 1, kLast, kSum, true},
      {kCpuTime, "cpuSeconds", 1e-3, kCounter, kNoTotal},
      {kPeriods, "cpuPeriods", 1, kCounter, kNoTotal, true},
      {kThrottledPeriods, "throttledPeriods", 1, kCounter, kNoTotal, true},
      {kThrottledTime, "throttledSeconds", 1e-3, kCounter, kNoTotal},
      {kReceived, "rxBytes", 1, kCounter, kNoTotal, true},
      {kSent, "txBytes", 1, kCounter, kNoTotal, true},
      {kRead, "readBytes", 512, kCounter, kNoTotal, true},
      {kWritten, "writtenBytes", 512, kCounter, kNoTotal, true},
      {kMemoryRequest, "memoryRequestBytes", 1, kLast, kSumOfSpecs, true},
      {kDiskRequest, "diskRequestBytes", 1, kLast, kSumOfSpecs, true},
      {kUnreclaimable, "unreclaimableBytes", kPage, kMean, kSum, true},
      {kMemoryHighWater, "memoryHighWaterBytes", kPage, kHighest, kNoTotal, true},
      {kNewOomKills, "newOomKills", 1, kTotal, kSum, true},
      {kCpuWait, "cpuWaitCores", 1e-3, kMean, kSum},
      {kWaitingThreads, "waitingThreads", 1e-2, kMean, kSum},
      {kCpuAllocatable, "cpuAllocatableCores", 1e-4, kLast, kSum},
      {kMemoryAllocatable, "memoryAllocatableBytes", 1, kLast, kSum, true},
  });
}();

static_assert(
    [] {
      size_t index = 0;
      for (const FigureInfo& info : kFigures) {
        if (static_cast<size_t>(info.figure) != index++) return false;
      }
      return true;
    }(),
    "kFigures must be in the order of Figure.");

constexpr const FigureInfo& InfoOf(Figure figure) { return kFigures[static_cast<size_t>(figure)]; }

// Returns `count` times `unit`. A decimal unit divides instead, so that 3 of 0.1 are 0.3.
inline double TimesUnit(double count, double unit) {
  return unit < 1 ? count / std::round(1 / unit) : count * unit;
}

// Holds a value, or none, for each figure.
class Figures {
 public:
  Figures() { values_.fill(kUnknown); }

  Value operator[](Figure figure) const {
    const double value = values_[static_cast<size_t>(figure)];
    return std::isnan(value) ? Value() : value;
  }

  template <typename Number>
  void Set(Figure figure, const std::optional<Number>& value) {
    Set(figure, value ? static_cast<double>(*value) : kUnknown);
  }
  void Set(Figure figure, double value) { values_[static_cast<size_t>(figure)] = value; }

  // Returns nothing if either is unknown, or the whole is zero.
  Value Share(Figure part, Figure whole) const {
    return (*this)[part] && (*this)[whole] > 0 ? Value(*(*this)[part] / *(*this)[whole]) : Value();
  }

  // An unknown value counts as zero here, and becomes known.
  void Add(Figure figure, double value) { Set(figure, (*this)[figure].value_or(0) + value); }

 private:
  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
  std::array<double, kFigures.size()> values_;
};

}  // namespace cristat
