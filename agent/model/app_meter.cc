#include "agent/model/app_meter.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"

namespace cristat {
namespace {

// A series that has left its page is remembered for this long, in case it comes back.
constexpr Duration kAbsentSeriesLifetime = 5min;

// A restart can cost two intervals: that of the fall, and that in which the counter comes back.
constexpr int kMaxLeftOut = 3;

// New series may begin with this much, and with as much as the others have risen by.
constexpr double kSmallFirstCount = 10;

// Three falls within this time, with no restart, are no accident.
constexpr Duration kFallSpan = 1min;

double KnownOrNan(double value) { return std::abs(value) < kMaxAppValue ? value : NAN; }

Value KnownOrAbsent(double value) { return std::abs(value) < kMaxAppValue ? value : Value(); }

}  // namespace

AppMeter::AppMeter(std::string name, Duration period, size_t siblings)
    : siblings_(siblings),
      metric_{.name = std::move(name), .period = period, .failure = "it has not been read yet"} {}

void AppMeter::Fail(std::string failure) { metric_.failure = std::move(failure); }

void AppMeter::Clear() { *this = AppMeter(metric_.name, metric_.period, siblings_); }

void AppMeter::Add(AppFamily family, MonoTime time, bool has_restarted, Duration window) {
  const std::string name = metric_.name;
  awaits_count_ |= has_restarted;
  if (family.is_too_large) {
    return Fail(name + " has too many series: a pod's limit is 1,000, with 128 KiB of labels");
  }
  if (family.type == AppFamily::kDistribution) {
    Clear();
    return Fail(absl::StrCat(name, " is a histogram or a summary, so name ", name, "_count"));
  }
  if (family.type == AppFamily::kGauge && !family.series.empty()) {
    return AddGauge(std::move(family), time);
  }
  if (family.type == AppFamily::kCounter) return AddCounter(std::move(family), time, window);
  // An exporter leaves out what it fails to fetch from an overloaded server. But most clients also
  // leave out a counter with labels until it has counted something, and a gauge may just go.
  const bool is_lost = metric_.kind == AppMetric::kCounter && !awaits_count_;
  if (is_lost ||
      (metric_.kind != AppMetric::kUnknown && time - metric_.read_at < kAbsentSeriesLifetime)) {
    return Fail(absl::StrCat("its page no longer has ", name));
  }
  Clear();
  metric_.read_at = time;
  metric_.failure.clear();
}

void AppMeter::AddGauge(AppFamily family, MonoTime time) {
  if (counted_at_) Clear();
  std::ranges::sort(family.series, {}, &AppFamily::Series::labels);
  const auto repeated = std::ranges::unique(family.series, {}, &AppFamily::Series::labels);
  family.series.erase(repeated.begin(), repeated.end());
  std::vector<std::string> series;
  series.reserve(family.series.size());
  metric_.values.clear();
  for (auto& [labels, value] : family.series) {
    series.push_back(std::move(labels));
    metric_.values.push_back(KnownOrNan(value));
  }
  if (!metric_.series || *metric_.series != series) {
    metric_.series = std::make_shared<const std::vector<std::string>>(std::move(series));
  }
  metric_.kind = AppMetric::kGauge;
  metric_.read_at = time;
  metric_.failure.clear();
  metric_.latest =
      KnownOrAbsent(std::accumulate(metric_.values.begin(), metric_.values.end(), 0.0));
}

AppMeter::Course AppMeter::FollowCounters(AppFamily family, MonoTime before, MonoTime time) {
  size_t present = 0;
  size_t continued = 0;
  bool has_fallen = false;
  double continued_rise = 0;
  double first_counts = 0;
  for (auto& [labels, value] : family.series) {
    if (!(value >= 0 && value < INFINITY)) continue;
    const auto [entry, is_new] = counters_.try_emplace(std::move(labels));
    Counter& counter = entry->second;
    if (counter.seen_at == time) continue;
    has_new_series_ |= is_new;
    ++present;
    if (!is_new && counter.seen_at == before) {
      ++continued;
      has_fallen |= value < counter.value;
      continued_rise += counter.rise = value - counter.value;
    } else {
      // A series that comes back no lower has counted on, for a time that is not this interval.
      first_counts += counter.rise = counter.value == 0 || value < counter.value ? value : 0;
    }
    counter.value = value;
    counter.seen_at = time;
  }
  const size_t was_present = std::exchange(present_, present);
  if (has_fallen) return Course::kFell;
  // What first appears may be an old count that an exporter has only now fetched.
  const bool is_plausible = continued > 0 ? first_counts <= continued_rise + kSmallFirstCount
                                          : was_present == 0 && present == 0;
  return is_plausible ? Course::kWentOn : Course::kUnclear;
}

// A restart takes series away, and their rates must still fade with the window. With all of a
// pod's metrics, they may take as much room again as those on its page.
void AppMeter::ForgetAbsentCounters(MonoTime time) {
  if (counters_.size() == present_) return;
  size_t kept = 0;
  size_t kept_bytes = 0;
  absl::erase_if(counters_, [&](const auto& entry) {
    if (entry.second.seen_at == time) return false;
    const bool goes = time - entry.second.seen_at > kAbsentSeriesLifetime ||
                      ++kept > kMaxAppSeries / siblings_ ||
                      (kept_bytes += entry.first.size()) > kMaxAppLabelBytes / siblings_;
    has_new_series_ |= goes;
    return goes;
  });
}

void AppMeter::AddCounter(AppFamily family, MonoTime time, Duration window) {
  if (metric_.kind == AppMetric::kGauge) Clear();
  const std::optional<MonoTime> before = std::exchange(counted_at_, time);
  const bool has_restarted = std::exchange(awaits_count_, false);
  const Course course = FollowCounters(std::move(family), before.value_or(MonoTime()), time);
  ForgetAbsentCounters(time);
  if (course == Course::kFell && !has_restarted) {
    if (falls_[0] && time - *falls_[0] < kFallSpan) distrusted_until_ = time + kFallSpan;
    falls_ = {falls_[1], time};
  }
  const bool is_trusted = time >= distrusted_until_;
  if (before && *before < time && course == Course::kWentOn && !has_restarted && is_trusted) {
    left_out_ = 0;
    metric_.read_at = time;
    return MeasureRates(time - *before, window);
  }
  for (auto& [labels, counter] : counters_) {
    if (counter.seen_at != time && (has_restarted || course == Course::kFell)) counter.value = 0;
  }
  metric_.latest.reset();
  const bool is_erratic = ++left_out_ > kMaxLeftOut || !is_trusted;
  if (!is_erratic && metric_.kind == AppMetric::kCounter &&
      time - metric_.read_at <= kAppValueLifetime) {
    metric_.read_at = time;
    return metric_.failure.clear();
  }
  measured_ = {};
  for (auto& [labels, counter] : counters_) counter.window = {};
  Fail(is_erratic
           ? metric_.name + " keeps falling, as when several processes take turns to serve it"
           : "it has only just been read, and a rate takes two reads");
}

void AppMeter::MeasureRates(Duration interval, Duration window) {
  const MonoTime begin(measured_);
  const MonoTime end(measured_ += interval);
  metric_.window = std::min(std::max(window, interval), measured_);
  metric_.values.clear();
  double sum = 0;
  for (auto& [labels, counter] : counters_) {
    const double rise = counter.seen_at == counted_at_ ? counter.rise : 0;
    if (counter.window.empty()) counter.window.Add(begin, {counter.total}, metric_.window);
    counter.window.Add(end, {counter.total += rise}, metric_.window);
    const double in_window = counter.window.Rise(end - metric_.window, end)[0];
    metric_.values.push_back(KnownOrNan(in_window / InSeconds(metric_.window)));
    sum += rise;
  }
  if (std::exchange(has_new_series_, false)) {
    std::vector<std::string> series;
    series.reserve(counters_.size());
    for (const auto& [labels, counter] : counters_) series.push_back(labels);
    metric_.series = std::make_shared<const std::vector<std::string>>(std::move(series));
  }
  metric_.kind = AppMetric::kCounter;
  metric_.failure.clear();
  metric_.latest = KnownOrAbsent(sum / InSeconds(interval));
}

}  // namespace cristat
