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

void AppMeter::Add(const AppFamily& family, MonoTime time, bool has_restarted, Duration window) {
  const std::string name = metric_.name;
  const bool is_gauge = family.type == AppFamily::kGauge && !family.values.empty();
  // A counter whose series have all gone may still be declared.
  const bool is_counter =
      family.type == AppFamily::kCounter &&
      (!family.values.empty() || present_ == 0 || awaits_count_ || has_restarted);
  if (is_gauge ? counted_at_.has_value() : is_counter && metric_.kind == AppMetric::kGauge) Clear();
  awaits_count_ |= has_restarted;
  if (family.is_too_large) {
    return Fail(name + " has too many series: a pod's limit is 1,000, with 128 KiB of labels");
  }
  if (family.type == AppFamily::kDistribution) {
    Clear();
    return Fail(absl::StrCat(name, " is a histogram or a summary, so name ", name, "_count"));
  }
  if (is_gauge || is_counter) {
    if (!series_.Read(family.labels)) return Fail("a series of " + name + " has malformed labels");
    return is_gauge ? AddGauge(family.values, time) : AddCounter(family.values, time, window);
  }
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

void AppMeter::AddGauge(const std::vector<double>& values, MonoTime time) {
  metric_.values.resize(series_.list()->size());
  std::vector<bool> is_absent(metric_.values.size(), true);
  for (size_t line = 0; line < values.size(); ++line) {
    const uint32_t index = series_.indexes()[line];
    if (is_absent[index]) metric_.values[index] = KnownOrNan(values[line]);
    is_absent[index] = false;
  }
  if (std::ranges::count(is_absent, true) > 0) series_.Remove(is_absent, metric_.values);
  metric_.series = series_.list();
  metric_.kind = AppMetric::kGauge;
  metric_.read_at = time;
  metric_.failure.clear();
  metric_.latest =
      KnownOrAbsent(std::accumulate(metric_.values.begin(), metric_.values.end(), 0.0));
}

AppMeter::Course AppMeter::FollowCounters(const std::vector<double>& values,
                                          std::optional<MonoTime> before, MonoTime time) {
  size_t present = 0;
  size_t continued = 0;
  bool has_fallen = false;
  double continued_rise = 0;
  double first_counts = 0;
  counters_.resize(series_.list()->size());
  for (size_t line = 0; line < values.size(); ++line) {
    const double value = values[line];
    Counter& counter = counters_[series_.indexes()[line]];
    if (!(value >= 0 && value < INFINITY) || counter.seen_at == time) continue;
    ++present;
    if (counter.seen_at == before) {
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
  bool loses_rise = false;
  std::vector<bool> goes(counters_.size());
  for (size_t i = 0; i < goes.size(); ++i) {
    if (counters_[i].seen_at == time) continue;
    goes[i] = time - counters_[i].seen_at > kAbsentSeriesLifetime ||
              ++kept > kMaxAppSeries / siblings_ ||
              (kept_bytes += (*series_.list())[i].size()) > kMaxAppLabelBytes / siblings_;
    loses_rise |= goes[i] && counters_[i].window.Rise(MonoTime(), MonoTime(measured_))[0] > 0;
  }
  if (std::ranges::count(goes, true) > 0) series_.Remove(goes, counters_);
  if (loses_rise) ClearWindows();
}

void AppMeter::ClearWindows() {
  measured_ = {};
  for (Counter& counter : counters_) counter.window = {};
}

void AppMeter::AddCounter(const std::vector<double>& values, MonoTime time, Duration window) {
  const std::optional<MonoTime> before = std::exchange(counted_at_, time);
  const bool has_restarted = std::exchange(awaits_count_, false);
  const Course course = FollowCounters(values, before, time);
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
  for (Counter& counter : counters_) {
    if (counter.seen_at != time && (has_restarted || course == Course::kFell)) counter.value = 0;
  }
  metric_.latest.reset();
  const bool is_erratic = ++left_out_ > kMaxLeftOut || !is_trusted;
  if (!is_erratic && metric_.kind == AppMetric::kCounter &&
      time - metric_.read_at <= kAppValueLifetime) {
    metric_.read_at = time;
    return metric_.failure.clear();
  }
  ClearWindows();
  Fail(is_erratic
           ? metric_.name + " keeps falling, as when several processes take turns to serve it"
           : "it has only just been read, and a rate takes two reads");
}

void AppMeter::MeasureRates(Duration interval, Duration window) {
  const MonoTime begin(measured_);
  const MonoTime end(measured_ += interval);
  metric_.window = std::min(std::max(window, interval), measured_);
  metric_.values.clear();
  for (const Counter& counter : counters_) counter.window.Prefetch();
  double sum = 0;
  for (Counter& counter : counters_) {
    const double rise = counter.seen_at == counted_at_ ? counter.rise : 0;
    if (counter.window.empty()) counter.window.Add(begin, {counter.total}, metric_.window);
    counter.window.Add(end, {counter.total += rise}, metric_.window);
    const double in_window = counter.window.Rise(end - metric_.window, end)[0];
    metric_.values.push_back(KnownOrNan(in_window / InSeconds(metric_.window)));
    sum += rise;
  }
  metric_.series = series_.list();
  metric_.kind = AppMetric::kCounter;
  metric_.failure.clear();
  metric_.latest = KnownOrAbsent(sum / InSeconds(interval));
}

}  // namespace cristat
