#include "agent/base/time/times.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <random>

#include "absl/strings/str_cat.h"

namespace cristat::top {
namespace {

class Times : public testing::Test {
 protected:
  void TearDown() override { SetZone(original_ ? original_->c_str() : nullptr); }

  static void SetZone(const char* zone) {
    zone == nullptr ? unsetenv("TZ") : setenv("TZ", zone, 1);
    tzset();
  }

  static WallTime Utc(const std::string& text) {
    absl::Time time;
    EXPECT_TRUE(absl::ParseTime("%Y-%m-%d %H:%M:%S", text, &time, nullptr)) << text;
    return absl::ToChronoTime(time);
  }

  // Returns the time in UTC, or the error's message.
  static std::string Read(absl::string_view text, WallTime now, WallTime latest = {}) {
    const absl::StatusOr<WallTime> time = ParseTime(text, now, latest == kEpoch ? now : latest);
    return time.ok() ? InUtc(*time) : std::string{time.status().message()};
  }

  static std::string InUtc(WallTime time) {
    return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromChrono(time), absl::UTCTimeZone());
  }

  // This is how date(1) writes a time.
  static std::string Strftime(const char* format, WallTime time) {
    const time_t seconds = ToUnixSeconds(time);
    tm parts{};
    std::array<char, 100> text{};
    return {text.data(), strftime(text.data(), text.size(), format, localtime_r(&seconds, &parts))};
  }

 private:
  const std::optional<std::string> original_ =
      getenv("TZ") == nullptr ? std::nullopt : std::optional<std::string>(getenv("TZ"));
};

TEST_F(Times, LengthsAreReadAsPeopleWriteThem) {
  for (const auto& [text, seconds] :
       std::initializer_list<std::pair<const char*, int64_t>>{{"0", 0},
                                                              {"90s", 90},
                                                              {"1w", 604'800},
                                                              {"1d12h", 129'600},
                                                              {"1.5h", 5400},
                                                              {"1.5d", 129'600},
                                                              {"0.1h", 360},
                                                              {"1.1h", 3960},
                                                              {"2w3d", 17 * 86'400},
                                                              {"1y30d", 395 * 86'400},
                                                              {"1h 30m", 5400},
                                                              {"10 minutes", 600},
                                                              {"1H", 3600},
                                                              {"2000ms", 2}}) {
    EXPECT_EQ(ParseDuration(text).value_or(-1s), seconds * 1s) << text;
  }
  for (const char* text : {"", "10", "-5m", "1M", "1mo", "0mo", "1.5s", "1h30", "51y", "inf", "d"})
    EXPECT_FALSE(ParseDuration(text).ok()) << text;
}

TEST_F(Times, EachWayToWriteOneSecondFindsIt) {
  SetZone("Europe/Berlin");
  const WallTime now = Utc("2026-01-15 15:12:09");
  for (const char* text : {"1h",
                           "1 hour ago",
                           "now-1h",
                           "15:12:09",
                           " 15:12:09\n",
                           "3:12:09 pm",
                           "3:12:09 p.m.",
                           "3:12:09\u202fPM",
                           "14:12:09Z",
                           "14:12:09 UTC",
                           "09:12:09 EST",
                           "16:12:09 CEST",
                           "today 15:12:09",
                           "Thursday 15:12:09",
                           "2026-01-15T14:12:09.999999999Z",
                           "2026-01-15T15:12:09,5+01:00",
                           "2026-01-15 19:57:09 +0545",
                           "2026-01-15 17:12:09 UTC+3",
                           "2026-01-15 17:12:09.123 +0300 +03 m=+0.001",
                           "2026-01-15 15:12:09 +0100 CET",
                           "20260115T141209Z",
                           "2026/01/15 15:12:09",
                           "15.01.2026, 15:12:09",
                           "1/15/2026, 3:12:09 PM",
                           "15/01/2026 15:12:09",
                           "[15/Jan/2026:14:12:09 +0000]",
                           "I0115 15:12:09.123456",
                           "January 15th, 2026 at 3:12:09 PM",
                           "\"2026-01-15T14:12:09Z\"",
                           "1768486329",
                           "Thu Jan 15 2026 15:12:09 GMT+0100 (Central European Standard Time)",
                           "@1768486329.5",
                           "1768486329123",
                           "1768486329123456789"}) {
    EXPECT_EQ(Read(text, now), "2026-01-15 14:12:09") << text;
  }
  EXPECT_EQ(Read("now", now), "2026-01-15 15:12:09");
  EXPECT_EQ(Read("16:12:10", now), "2026-01-14 15:12:10");
  EXPECT_EQ(Read("yesterday 12am", now), "2026-01-13 23:00:00");
  EXPECT_EQ(Read("12 pm", now), "2026-01-15 11:00:00");
  EXPECT_EQ(Read("Dec 31 23:00", now), "2025-12-31 22:00:00");
  EXPECT_EQ(Read("2026-01-05", now), "2026-01-04 23:00:00");
}

TEST_F(Times, WhatNamesNoOneSecondGetsItsCause) {
  SetZone("Europe/Berlin");
  for (const auto& [text, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"", "expected a time"},
           {"10", "expected a time"},
           {"-5m", "expected a time"},
           {"03:12 web-1", "expected a time"},
           {"inf", "expected a time"},
           {"infinite-future", "expected a time"},
           {"Do 31. Dez 20:41:49 CET 2026", "in English"},
           {"25:00", "no such time"},
           {"15:00 PM", "at most 12"},
           {"2026-02-30 03:12", "no such day"},
           {"Mon Jan 15 2026", "day of the week"},
           {"01/02/2026 03:12", "could be the month"},
           {"2026-01-15 03:12 CST", "just one time zone"},
           {"1969-12-31", "from 1970"},
           {"2026-03-29 02:30", "skipped"},
           {"2026-10-25 02:30", "2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"},
           {"02:30", "twice"}}) {
    EXPECT_THAT(Read(text, Utc("2026-10-25 12:00:00")), testing::HasSubstr(cause)) << text;
  }
}

TEST_F(Times, AChangeOfTheClockMovesNoOtherTime) {
  SetZone("Europe/Berlin");
  EXPECT_EQ(Read("02:30", Utc("2026-10-25 00:45:00")), "2026-10-25 00:30:00");
  EXPECT_EQ(Read("02:30", Utc("2026-03-29 12:00:00")), "2026-03-28 01:30:00");
  const WallTime now = Utc("2026-12-01 00:00:00");
  EXPECT_EQ(Read("12:30", now, EndOfDayFrom(Utc("2026-03-28 11:00:00"))), "2026-03-28 11:30:00");
  EXPECT_EQ(Read("11:30", now, EndOfDayFrom(Utc("2026-10-24 10:00:00"))), "2026-10-25 10:30:00");
  SetZone("America/Santiago");
  EXPECT_EQ(Read("2026-09-06", now), "2026-09-06 04:00:00");
}

TEST_F(Times, WhatAClockOrCristatShowsFindsThatSecondInAnyZone) {
  constexpr Duration kHour = 1h;
  std::mt19937_64 random(20);
  int repeated = 0;
  for (const char* zone : {"UTC",
                           "Europe/Berlin",
                           "Europe/London",
                           "Europe/Dublin",
                           "Europe/Moscow",
                           "America/New_York",
                           "America/Chicago",
                           "America/Los_Angeles",
                           "America/St_Johns",
                           "America/Havana",
                           "America/Santiago",
                           "America/Sao_Paulo",
                           "Africa/Casablanca",
                           "Asia/Jerusalem",
                           "Asia/Kolkata",
                           "Asia/Kathmandu",
                           "Asia/Shanghai",
                           "Asia/Manila",
                           "Australia/Adelaide",
                           "Australia/Lord_Howe",
                           "Pacific/Chatham",
                           "Pacific/Guam",
                           "Pacific/Kiritimati",
                           "Pacific/Pago_Pago",
                           "Antarctica/Troll",
                           "JST-9",
                           "CET-1CEST,M3.5.0,M10.5.0/3"}) {
    SetZone(zone);
    std::vector<WallTime> times;
    for (WallTime hour = Utc("2025-01-01 00:00:00"), end = hour + 365 * 24 * kHour; hour < end;
         hour += kHour) {
      const bool is_near_change =
          Strftime("%z", hour - 2 * kHour) != Strftime("%z", hour + 2 * kHour);
      if (is_near_change || random() % 1000 == 0)
        times.push_back(hour + std::chrono::seconds(random() % 3600));
    }
    for (const WallTime time : times) {
      SCOPED_TRACE(absl::StrCat(zone, " at ", InUtc(time)));
      SetZone(zone);
      const WallTime now = time + static_cast<int64_t>(random() % (20 * 3600)) * 1s;
      std::vector<std::string> with_zone = {TimeWithZoneText(time)};
      for (const char* format : {"%a %b %e %T %Z %Y", "%a %b %e %r %Z %Y", "%a %d %b %Y %r %Z",
                                 "%a, %d %b %Y %T %z", "%a %F %T %Z", "%FT%T%z", "%T %Z", "%s"}) {
        with_zone.push_back(Strftime(format, time));
      }
      for (const std::string& text : with_zone) EXPECT_EQ(Read(text, now), InUtc(time)) << text;
      for (const std::string& text : {TimeText(time), TimeOfDayText(time)})
        EXPECT_EQ(Read(text, now), InUtc(time)) << text;
      for (const char* format : {"%F %T", "%b %d %T", "%c", "%T", "%r"}) {
        const std::string read = Read(Strftime(format, time), now);
        if (read == InUtc(time)) continue;
        EXPECT_THAT(read, testing::HasSubstr("twice")) << format;
        EXPECT_NE(TimeOfDayText(time), Strftime("%T", time));
        ++repeated;
      }
      // The chart's pod has UTC, whatever zone the text comes from.
      SetZone("UTC");
      for (const std::string& text : with_zone) {
        EXPECT_THAT(Read(text, now),
                    testing::AnyOf(InUtc(time), testing::HasSubstr("just one time zone")));
      }
    }
  }
  EXPECT_GT(repeated, 50) << "the zones' files are missing: install tzdata";
}

}  // namespace
}  // namespace cristat::top
