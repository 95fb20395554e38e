#include "agent/base/time/zones.h"

#include <algorithm>
#include <ctime>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace cristat {
namespace {

constexpr int64_t kSecondsPerDay = 86'400;

// Hours east of UTC, for the abbreviations that have one meaning in the tz database. CST, CDT, IST
// and PST have several.
constexpr std::pair<absl::string_view, double> kZoneHours[] = {
    {"UTC", 0},    {"GMT", 0},    {"Z", 0},     {"WET", 0},     {"WEST", 1},  {"BST", 1},
    {"CET", 1},    {"CEST", 2},   {"EET", 2},   {"EEST", 3},    {"MSK", 3},   {"IDT", 3},
    {"WAT", 1},    {"CAT", 2},    {"SAST", 2},  {"EAT", 3},     {"PKT", 5},   {"WIB", 7},
    {"WITA", 8},   {"WIT", 9},    {"HKT", 8},   {"JST", 9},     {"KST", 9},   {"AWST", 8},
    {"ACST", 9.5}, {"AEST", 10},  {"AEDT", 11}, {"ACDT", 10.5}, {"NZST", 12}, {"NZDT", 13},
    {"NST", -3.5}, {"NDT", -2.5}, {"AST", -4},  {"ADT", -3},    {"EST", -5},  {"EDT", -4},
    {"MST", -7},   {"MDT", -6},   {"PDT", -7},  {"AKST", -9},   {"AKDT", -8}, {"HST", -10}};

}  // namespace

LocalTime LocalTimeAt(int64_t unix_seconds) {
  const time_t time = unix_seconds;
  tm parts{};
  localtime_r(&time, &parts);
  return {absl::CivilSecond() + unix_seconds + parts.tm_gmtoff, static_cast<int>(parts.tm_gmtoff),
          std::string{absl::NullSafeStringView(parts.tm_zone)}};
}

std::vector<int64_t> WhenLocalClockShows(absl::CivilSecond clock) {
  const int64_t as_utc = clock - absl::CivilSecond();
  std::vector<int64_t> times;
  // A day before and a day after have the offsets from both sides of any change of the clock.
  for (const int64_t nearby : {as_utc - kSecondsPerDay, as_utc + kSecondsPerDay}) {
    const int64_t time = as_utc - LocalTimeAt(nearby).offset_seconds;
    if (LocalTimeAt(time).clock == clock && (times.empty() || times[0] != time)) {
      times.push_back(time);
    }
  }
  return times;
}

absl::StatusOr<std::vector<int64_t>> WhenClockShows(absl::CivilSecond clock,
                                                    const std::string& abbreviation) {
  const std::string name = absl::AsciiStrToUpper(abbreviation);
  const auto has_name = [&](int64_t time) {
    return absl::AsciiStrToUpper(LocalTimeAt(time).abbreviation) == name;
  };
  const int64_t as_utc = clock - absl::CivilSecond();
  std::vector<int64_t> times = WhenLocalClockShows(clock);
  std::erase_if(times, [&](int64_t time) { return !has_name(time); });
  if (!times.empty()) return times;
  const auto* known = std::ranges::find(kZoneHours, name, [](auto zone) { return zone.first; });
  if (known != std::end(kZoneHours)) {
    return std::vector{as_utc - static_cast<int64_t>(known->second * 3600)};
  }
  // The name may be the local zone's in another season.
  for (int days = 0; days < 365; days += 30) {
    const int64_t then = as_utc - days * kSecondsPerDay;
    if (has_name(then)) return std::vector{as_utc - LocalTimeAt(then).offset_seconds};
  }
  return absl::InvalidArgumentError(
      absl::StrCat("\"", abbreviation,
                   "\" is no English month or day, nor the name of just one time zone; write the "
                   "time as in \"2026-01-05 03:12 -06:00\""));
}

}  // namespace cristat
