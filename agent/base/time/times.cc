#include "agent/base/time/times.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/base/time/written_time.h"
#include "agent/base/time/zones.h"

namespace cristat {
namespace {

constexpr absl::Duration kMaxLength = absl::Hours(24 * 365 * 50);
constexpr int64_t kMaxUnixSeconds = int64_t{200} * 365 * 86'400;

// A year has 365 days, as in kubectl's column AGE.
constexpr std::pair<absl::string_view, absl::Duration> kLengthUnits[] = {
    {"ms", absl::Milliseconds(1)},
    {"s sec secs second seconds", absl::Seconds(1)},
    {"m min mins minute minutes", absl::Minutes(1)},
    {"h hr hrs hour hours", absl::Hours(1)},
    {"d day days", absl::Hours(24)},
    {"w week weeks", absl::Hours(24 * 7)},
    {"y year years", absl::Hours(24 * 365)}};

absl::Duration LengthOfUnit(const std::string& unit) {
  for (const auto& [names, length] : kLengthUnits) {
    for (const absl::string_view name : absl::StrSplit(names, ' ')) {
      // "M" is a month to Grafana and systemd.
      if (unit != "M" && absl::AsciiStrToLower(unit) == name) return length;
    }
  }
  return absl::InfiniteDuration();
}

std::string Format(const char* format, int64_t unix_seconds) {
  return absl::FormatTime(format, absl::FromUnixSeconds(unix_seconds),
                          absl::FixedTimeZone(LocalTimeAt(unix_seconds).offset_seconds));
}

// Returns the Unix seconds that the written time of day could mean on `day`: none, one or two.
absl::StatusOr<std::vector<int64_t>> TimesOn(absl::CivilDay day, const WrittenTime& written) {
  const absl::CivilSecond clock = absl::CivilSecond(day) + written.second_of_day.value_or(0);
  if (written.offset_seconds) {
    return std::vector<int64_t>{clock - absl::CivilSecond() - *written.offset_seconds};
  }
  if (written.zone) return WhenClockShows(clock, *written.zone);
  std::vector<int64_t> times = WhenLocalClockShows(clock);
  if (written.second_of_day) return times;
  // A date alone means the day's first second, also where the clock changes at midnight.
  if (times.empty()) times = WhenLocalClockShows(clock + 3600);
  times.resize(std::min<size_t>(times.size(), 1));
  return times;
}

// Returns the days that the text could mean, the latest first.
std::vector<absl::CivilDay> DaysFor(const WrittenTime& written, int64_t now, int64_t latest) {
  if (written.days_ago) return {absl::CivilDay(LocalTimeAt(now).clock) - *written.days_ago};
  // Another zone's date may be two ahead of the local one.
  const absl::CivilDay last = absl::CivilDay(LocalTimeAt(latest).clock) + 2;
  std::vector<absl::CivilDay> days;
  for (int back = 0; back < (written.year ? 1 : 12); ++back) {
    const absl::CivilDay day = written.day
                                   ? absl::CivilDay(written.year.value_or(last.year() - back),
                                                    *written.month, *written.day)
                                   : last - back;
    const bool exists = !written.day || (day.month() == written.month && day.day() == written.day);
    if (exists && (!written.weekday || static_cast<int>(absl::GetWeekday(day)) == written.weekday))
      days.push_back(day);
  }
  return days;
}

absl::StatusOr<int64_t> FindUnixSeconds(const WrittenTime& written, int64_t now, int64_t latest) {
  const bool names_one_day = written.year || written.days_ago;
  // "Jan 5 23:00" on that morning is a time to come, and not one of last year.
  if (written.day) latest = std::max(latest, now) + 86'400;
  for (const absl::CivilDay day : DaysFor(written, now, latest)) {
    absl::StatusOr<std::vector<int64_t>> times = TimesOn(day, written);
    if (!times.ok()) return times.status();
    if (times->empty() && (names_one_day || written.day)) {
      return absl::InvalidArgumentError(
          "the local clock skipped that time when it was put forward");
    }
    if (times->empty() || (!names_one_day && times->front() > latest)) continue;
    if (times->size() == 1 || times->back() > std::max(now, written.day ? now : latest))
      return times->front();
    return absl::InvalidArgumentError(
        absl::StrCat("the local clock showed that time twice, since it was put back; write ",
                     Format(absl::RFC3339_sec, times->front()), " or ",
                     Format(absl::RFC3339_sec, times->back())));
  }
  return absl::InvalidArgumentError(written.weekday ? "that date is not on that day of the week"
                                                    : "the calendar has no such day");
}

}  // namespace

absl::StatusOr<Duration> ParseDuration(absl::string_view text) {
  static const LazyRE2 kTerm = {R"(\+?(\d*\.?\d+) *([a-zA-Z]+) *)"};
  text = absl::StripAsciiWhitespace(text);
  if (text == "0") return Duration(0);
  re2::StringPiece rest(text.data(), text.size());
  absl::Duration length;
  double count = 0;
  for (std::string unit; RE2::Consume(&rest, *kTerm, &count, &unit);) {
    length += LengthOfUnit(unit) * count;
  }
  // A count such as 0.1 is inexact in binary, so round to the nearest millisecond.
  length = absl::Floor(length + absl::Microseconds(500), absl::Milliseconds(1));
  if (text.empty() || !rest.empty() || length > kMaxLength ||
      length % absl::Seconds(1) != absl::ZeroDuration()) {
    return absl::InvalidArgumentError("expected whole seconds, such as 30s, 10m, 1h30m, 2d or 1w");
  }
  return absl::ToChronoNanoseconds(length);
}

absl::StatusOr<WallTime> ParseTime(absl::string_view text, WallTime now, WallTime latest) {
  // Seconds, or with more digits their thousandths, millionths or billionths.
  static const LazyRE2 kUnixTime = {R"(@?(\d{10})(?:\.\d+|(?:\d{3}){0,3}))"};
  text = absl::StripAsciiWhitespace(text);
  const absl::string_view length = absl::StripSuffix(absl::StripPrefix(text, "now-"), " ago");
  if (const auto ago = ParseDuration(text == "now" ? "0s" : length); ago.ok()) {
    return std::max(Floor(now, 1s) - *ago, kEpoch);
  }
  absl::StatusOr<int64_t> seconds = 0;
  if (!RE2::FullMatch({text.data(), text.size()}, *kUnixTime, &*seconds)) {
    const absl::StatusOr<WrittenTime> written = ParseWrittenTime(text);
    if (!written.ok()) return written.status();
    seconds = FindUnixSeconds(*written, ToUnixSeconds(now), ToUnixSeconds(latest));
  }
  if (!seconds.ok()) return seconds.status();
  if (*seconds < 0 || *seconds > kMaxUnixSeconds) {
    return absl::InvalidArgumentError("expected a time from 1970 to 2169");
  }
  return FromUnixSeconds(*seconds);
}

WallTime EndOfDayFrom(WallTime time) {
  const int64_t day_later = ToUnixSeconds(time) + 86'400;
  const int shift =
      LocalTimeAt(day_later).offset_seconds - LocalTimeAt(ToUnixSeconds(time)).offset_seconds;
  return FromUnixSeconds(day_later - shift - 1);
}

std::string TimeWithZoneText(WallTime time) {
  return Format("%Y-%m-%d %H:%M:%S ", ToUnixSeconds(time)) +
         LocalTimeAt(ToUnixSeconds(time)).abbreviation;
}

std::string TimeText(WallTime time) {
  return Format("%Y-%m-%d ", ToUnixSeconds(time)) + TimeOfDayText(time);
}

std::string TimeOfDayText(WallTime time) {
  // The local clock shows a time twice when daylight saving ends.
  const bool is_repeated = WhenLocalClockShows(LocalTimeAt(ToUnixSeconds(time)).clock).size() > 1;
  return Format(is_repeated ? "%H:%M:%S%Ez" : "%H:%M:%S", ToUnixSeconds(time));
}

std::string UtcText(WallTime time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

std::string DurationText(Duration length) { return absl::FormatDuration(absl::FromChrono(length)); }

}  // namespace cristat
