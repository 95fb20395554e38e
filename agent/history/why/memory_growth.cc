#include "agent/history/why/memory_growth.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/base/units.h"
#include "agent/history/why/incident.h"

namespace cristat::why {
namespace {

constexpr size_t kStretches = 5;

std::optional<Growth> GrowthOver(Points points) {
  std::array<double, kStretches> floors{};
  std::array<WallTime, kStretches> times;
  for (size_t i = 0; i < kStretches; ++i) {
    const size_t first = i * points.size() / kStretches;
    const Points stretch = points.subspan(first, (i + 1) * points.size() / kStretches - first);
    floors[i] = std::ranges::min(stretch, {}, &Point::memory).memory;
    times[i] = stretch.front().time;
  }
  // The first stretch may have the jump of the start-up, which says nothing of what follows.
  const double rise = floors.back() - floors[1];
  const double mean_step = rise / (kStretches - 2);
  if (!(rise > 0) || floors[1] < floors[0]) return std::nullopt;
  for (size_t i = 2; i < kStretches; ++i) {
    // A cache that fills up slows down, and a single jump has flat stretches around it.
    if (floors[i] - floors[i - 1] < mean_step * (i + 1 == kStretches ? 0.55 : 0.25)) {
      return std::nullopt;
    }
  }
  const double rate = rise / InSeconds(times.back() - times[1]);
  const double expected = floors.back() + rate * InSeconds(points.back().time - times.back());
  // It has levelled off, or fallen, within the last stretch.
  if (points.back().memory < floors.back() + (expected - floors.back()) * 0.3) return std::nullopt;
  return Growth{{times[1], points.back().end},
                floors[1],
                std::min<double>(expected, points.back().memory),
                rate};
}

}  // namespace

std::string Growth::Describe() const {
  const bool is_slow = bytes_per_second * 60 < (1 << 20);
  return absl::StrCat("Its memory rose steadily from ", BytesText(from_bytes), " to ",
                      BytesText(to_bytes), " in ", RoughLength(span.until - span.since), ", by ",
                      BytesText(bytes_per_second * (is_slow ? 3600 : 60)),
                      is_slow ? " an hour." : " a minute.");
}

std::optional<Growth> FindGrowth(Points run, Duration min_length) {
  std::vector<Point> known;
  std::ranges::copy_if(run, std::back_inserter(known), [](const Point& p) { return p.memory > 0; });
  if (known.empty()) return std::nullopt;
  const Duration life = known.back().end - std::min(known.front().time, known.back().created_at);
  min_length = std::max(min_length, std::min<Duration>(life / 4, 10min));
  for (size_t count = known.size(); count >= 2 * kStretches; count = count * 3 / 4) {
    const Points window = Points(known).last(count);
    if (window.back().end - window.front().time < min_length) break;
    const std::optional<Growth> growth = GrowthOver(window);
    // If it has been as high before, this is one tooth of a saw.
    const double before = MaxOf(Points(known).first(known.size() - count), &Point::memory);
    if (growth && !(before > (growth->from_bytes + growth->to_bytes) / 2)) return growth;
  }
  return std::nullopt;
}

}  // namespace cristat::why
