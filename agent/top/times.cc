#include "agent/top/times.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace cristat::top {
namespace {

constexpr absl::Duration kLongest = absl::Hours(24 * 365 * 50);
constexpr absl::Duration kDay = absl::Hours(24);

std::string Format(const char* format, UnixNanos time) {
  return absl::FormatTime(format, absl::FromUnixNanos(time), absl::LocalTimeZone());
}

std::optional<absl::Time> ParseAs(std::initializer_list<const char*> formats,
                                  absl::string_view text, absl::TimeZone zone) {
  absl::Time time;
  const bool is_known = std::ranges::any_of(formats, [&](const char* format) {
    // Abseil takes "infinite-future" and "infinite-past" in any format.
    return absl::ParseTime(format, text, zone, &time, nullptr) && time != absl::InfiniteFuture() &&
           time != absl::InfinitePast();
  });
  return is_known ? std::optional(time) : std::nullopt;
}

std::optional<absl::Time> ParseTimeOfDay(absl::string_view text, absl::Time latest,
                                         absl::TimeZone zone) {
  const std::optional<absl::Time> clock = ParseAs({"%H:%M", "%H:%M:%S"}, text, absl::UTCTimeZone());
  if (!clock) return std::nullopt;
  const auto on = [&](absl::CivilDay day) {
    return absl::FromCivil(absl::CivilSecond(day) + absl::ToUnixSeconds(*clock) % 86'400, zone);
  };
  const absl::CivilDay today = absl::ToCivilDay(latest, zone);
  return on(today) <= latest ? on(today) : on(today - 1);
}

}  // namespace

absl::StatusOr<UnixNanos> ParseLength(absl::string_view text) {
  // Abseil knows no days.
  const size_t days_end = text.find('d');
  uint32_t days = 0;
  const bool has_days =
      days_end != absl::string_view::npos && absl::SimpleAtoi(text.substr(0, days_end), &days);
  if (has_days) text.remove_prefix(days_end + 1);
  absl::Duration length;
  const bool is_read = (has_days && text.empty()) || absl::ParseDuration(text, &length);
  length += days * kDay;
  if (!is_read || length < absl::ZeroDuration() || length > kLongest ||
      length % absl::Seconds(1) != absl::ZeroDuration()) {
    return absl::InvalidArgumentError("expected whole seconds, such as 30s, 10m, 1h30m or 2d");
  }
  return absl::ToInt64Nanoseconds(length);
}

absl::StatusOr<UnixNanos> ParseTime(absl::string_view text, UnixNanos now, UnixNanos latest,
                                    absl::TimeZone zone) {
  if (const auto ago = ParseLength(text == "now" ? "0s" : text); ago.ok()) {
    return std::max<UnixNanos>(now / kSecond * kSecond - *ago, 0);
  }
  std::optional<absl::Time> time = ParseTimeOfDay(text, absl::FromUnixNanos(latest), zone);
  if (!time) {
    time = ParseAs({absl::RFC3339_full, "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d",
                    "%Y-%m-%d%ET%H:%M:%S", "%Y-%m-%d%ET%H:%M"},
                   text, zone);
  }
  if (!time || *time < absl::UnixEpoch() || *time > absl::UnixEpoch() + 4 * kLongest) {
    return absl::InvalidArgumentError(
        "expected a time such as 10m, 03:12, \"2026-01-05 03:12\" or 2026-01-05T03:12:00Z");
  }
  return absl::ToUnixSeconds(*time) * kSecond;
}

std::string TimeWithZoneText(UnixNanos time) { return Format("%Y-%m-%d %H:%M:%S %Z", time); }
std::string TimeText(UnixNanos time) { return Format("%Y-%m-%d %H:%M:%S", time); }
std::string TimeOfDayText(UnixNanos time) { return Format("%H:%M:%S", time); }

std::string LengthText(UnixNanos length) { return absl::FormatDuration(absl::Nanoseconds(length)); }

std::string Describe(const Extent& extent) {
  std::string text = absl::StrCat("the recording holds ", TimeText(extent.all.since), " to ",
                                  TimeWithZoneText(extent.all.until));
  if (extent.seconds_since > extent.all.since) {
    absl::StrAppend(&text, ", to the second from ", TimeText(*extent.seconds_since));
  }
  return text;
}

}  // namespace cristat::top
