#include "agent/base/time/written_time.h"

#include <re2/re2.h>

#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

namespace cristat {
namespace {

constexpr absl::string_view kMonths[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
constexpr absl::string_view kWeekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};

// A name may be cut short, down to three letters.
std::optional<int> IndexOfName(std::span<const absl::string_view> names, absl::string_view word) {
  for (int i = 0; i < std::ssize(names); ++i) {
    if (word.size() >= 3 && absl::StartsWith(names[i], word)) return i;
  }
  return std::nullopt;
}

// Returns 0 for an optional group that did not match.
int NumberOrZero(const std::string& digits) {
  int number = 0;
  return absl::SimpleAtoi(digits, &number) ? number : 0;
}

class TimeReader {
 public:
  explicit TimeReader(absl::string_view text) : rest_(text.data(), text.size()) {}

  absl::StatusOr<WrittenTime> Read() {
    // Browsers put a narrow space before "PM", and the zone's full name in parentheses. Go adds its
    // monotonic clock.
    static const LazyRE2 kFiller = {R"((?:[\s\p{Zs},./\[\]"']|\([^)]*\)|m=[+-][\d.]+)*)"};
    while (status_.ok() && Take(kFiller) && !rest_.empty()) {
      if (!(TakeStamp() || TakeDate() || TakeClock() || TakeOffset() || TakeNumber() || TakeWord()))
        Refuse();
    }
    const bool has_day = time_.day || time_.weekday || time_.days_ago;
    if (time_.month.has_value() != time_.day.has_value() || (time_.year && !time_.day) ||
        (time_.days_ago && time_.day) || (!has_day && !time_.second_of_day)) {
      Refuse();
    }
    // Beside an offset, the zone's name is not looked up, so it must at least look like one.
    if (time_.offset_seconds && time_.zone && !absl::ascii_isupper(time_.zone->front())) Refuse();
    if (!status_.ok()) return status_;
    return time_;
  }

 private:
  template <typename... Groups>
  bool Take(const LazyRE2& pattern, Groups*... groups) {
    return RE2::Consume(&rest_, *pattern, groups...);
  }

  // "20260105T031209", and klog's "I0105" before its clock.
  bool TakeStamp() {
    static const LazyRE2 kBasic = {R"((\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)(?:\.\d+)?)"};
    static const LazyRE2 kKlog = {R"([IWEF](\d\d)(\d\d)\b)"};
    int year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0;
    if (Take(kBasic, &year, &month, &day, &hour, &minute, &second)) {
      Set(time_.year, year);
      SetClock(hour, minute, second);
    } else if (!Take(kKlog, &month, &day)) {
      return false;
    }
    Set(time_.month, month);
    Set(time_.day, day);
    return true;
  }

  bool TakeDate() {
    static const LazyRE2 kYearFirst = {R"((\d{4})[-/.](\d\d?)[-/.](\d\d?)[Tt_]?)"};
    static const LazyRE2 kYearLast = {R"((\d\d?)([-/.])(\d\d?)[-/.](\d{4}))"};
    int year = 0, month = 0, day = 0;
    if (std::string mark; Take(kYearLast, &day, &mark, &month, &year)) {
      // With dots the day always comes first. Otherwise that depends on the country.
      if (mark != "." && day != month && day <= 12 && month <= 12) {
        Refuse("either number could be the month; write the date as in 2026-01-05");
      }
      if (mark != "." && month > 12) std::swap(day, month);
    } else if (!Take(kYearFirst, &year, &month, &day)) {
      return false;
    }
    Set(time_.year, year);
    Set(time_.month, month);
    Set(time_.day, day);
    return true;
  }

  bool TakeClock() {
    static const LazyRE2 kTwelveHours = {
        R"((?i)(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,]\d+)?)?)?[\s\p{Zs}]*([ap])\.?m\b)"};
    // A web server's log has a colon between the year and the clock.
    static const LazyRE2 kDay = {R"(:?(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?)"};
    int hour = 0;
    std::string minute, second, half;
    if (Take(kTwelveHours, &hour, &minute, &second, &half)) {
      if (hour > 12) Refuse("an hour with AM or PM is at most 12");
      hour = hour % 12 + (absl::ascii_tolower(half[0]) == 'p' ? 12 : 0);
    } else if (!Take(kDay, &hour, &minute, &second)) {
      return false;
    }
    SetClock(hour, NumberOrZero(minute), NumberOrZero(second));
    return true;
  }

  bool TakeOffset() {
    static const LazyRE2 kOffset = {R"((?:UTC|GMT)?([+-])(\d\d?)(?::?([0-5]\d))?\b)"};
    std::string sign, minutes;
    int hours = 0;
    if (!time_.second_of_day || !Take(kOffset, &sign, &hours, &minutes)) return false;
    if (hours > 23) Refuse("an offset from UTC is less than 24 hours");
    const int offset = (sign == "-" ? -60 : 60) * (hours * 60 + NumberOrZero(minutes));
    // Go writes "+0300 +03".
    if (time_.offset_seconds != offset) Set(time_.offset_seconds, offset);
    return true;
  }

  bool TakeNumber() {
    static const LazyRE2 kYear = {R"((\d{4})\b)"};
    static const LazyRE2 kDayOfMonth = {R"((\d\d?)(?:st|nd|rd|th)?\b)"};
    int number = 0;
    const bool is_year = Take(kYear, &number);
    if (!is_year && !Take(kDayOfMonth, &number)) return false;
    Set(is_year ? time_.year : time_.day, number);
    return true;
  }

  bool TakeWord() {
    static const LazyRE2 kWord = {R"((\pL+))"};
    std::string typed;
    if (!Take(kWord, &typed)) return false;
    const std::string word = absl::AsciiStrToLower(typed);
    if (const std::optional<int> month = IndexOfName(kMonths, word)) {
      Set(time_.month, *month + 1);
    } else if (const std::optional<int> weekday = IndexOfName(kWeekdays, word)) {
      Set(time_.weekday, *weekday);
    } else if (word == "today" || word == "yesterday") {
      Set(time_.days_ago, word == "today" ? 0 : 1);
    } else if (word != "at") {
      Set(time_.zone, typed);
    }
    return true;
  }

  void SetClock(int hour, int minute, int second) {
    if (hour > 23 || minute > 59 || second > 59) Refuse("a day has no such time");
    Set(time_.second_of_day, (hour * 60 + minute) * 60 + second);
  }

  template <typename Value>
  void Set(std::optional<Value>& part, Value value) {
    if (part) Refuse();
    part = std::move(value);
  }

  void Refuse(absl::string_view cause =
                  "expected a time such as 10m, 03:12, \"2026-01-05 03:12\" or "
                  "2026-01-05T03:12:00Z, with any month or day in English") {
    status_.Update(absl::InvalidArgumentError(cause));
  }

  re2::StringPiece rest_;
  WrittenTime time_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<WrittenTime> ParseWrittenTime(absl::string_view text) {
  return TimeReader(text).Read();
}

}  // namespace cristat
