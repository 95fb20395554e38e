// An application's page becomes rates and gauges on its node, and goes into the recording.

#include <gmock/gmock.h>
#include <zlib.h>

#include <numeric>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "agent/history/aggregator.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/blocks/block_moments.h"
#include "agent/model/app_meter.h"
#include "agent/model/app_target.h"
#include "agent/node/app/page_body.h"

namespace cristat {
namespace {

using absl::StrCat;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// Returns the metric's type and series, or the error.
std::string ReadPage(absl::string_view page, const std::string& name, size_t piece = 1 << 20,
                     const char* encoding = "", bool has_length = true) {
  app::PageBody body({name});
  absl::Status status = body.SetEncoding(encoding);
  for (size_t at = 0; status.ok() && at < page.size(); at += piece) {
    status = body.Add(page.substr(at, piece));
  }
  const auto families = status.ok() ? body.Finish(has_length) : status;
  if (!families.ok()) return std::string{families.status().message()};
  constexpr const char* kTypes[] = {"untyped", "gauge", "counter", "distribution"};
  std::string text = kTypes[families->front().type];
  AppSeries series;
  if (!series.Read(families->front().labels)) return "malformed labels";
  for (size_t i = 0; i < series.indexes().size(); ++i) {
    const std::string& labels = series.list()->at(series.indexes()[i]);
    absl::StrAppend(&text, " ", absl::StrReplaceAll(labels, {{"\n", ";"}}),
                    families->front().values.at(i));
  }
  return text;
}

std::string Deflated(const std::string& text) {
  std::string packed(compressBound(text.size()), '\0');
  uLongf size = packed.size();
  EXPECT_EQ(compress(reinterpret_cast<Bytef*>(packed.data()), &size,
                     reinterpret_cast<const Bytef*>(text.data()), text.size()),
            Z_OK);
  return packed.substr(0, size);
}

TEST(AppPage, EachClientsWayOfWritingACounterReadsAlikeInPiecesOfAnySize) {
  for (const std::string page : {
           "# HELP hits_total Hits.\n# TYPE hits_total counter\nhits_total{a=\"1\",b=\"2\"} 30\n",
           "# TYPE hits_total counter\nhits_total{b=\"2\",a=\"1\",} 30.0\nhits_created 1.7e9\n",
           "# TYPE hits counter\nhits_total{a=\"1\",b=\"2\"} 3e1 # {trace=\"x\"} 1 2\n# EOF\n",
           "# TYPE hits counter\nhits_total{a=\"1\",b=\"2\"} 30 1700000000.5 # {} 1\n# EOF",
           "\xEF\xBB\xBFhits_total{a=\"1\",b=\"2\",c=\"\"} +30 1700000000000\r\n\r\n",
           "up 1\n  hits_total { a = \"1\" , b = \"2\" }\t30\nhits_total_bytes 7\n{\"a.b\"} 1",
       }) {
    for (const size_t piece : {1, 7, 1000}) {
      for (const char* name : {"hits_total", "hits"}) {
        EXPECT_EQ(ReadPage(page, name, piece), "counter a=1;b=2;30") << page;
        EXPECT_EQ(ReadPage(Deflated(page), name, piece, "deflate"), "counter a=1;b=2;30") << page;
      }
    }
  }
}

TEST(AppPage, TheTypeComesFromThePageAndElseFromTheName) {
  EXPECT_EQ(ReadPage("# TYPE jobs_total gauge\njobs_total 2\n", "jobs_total"), "gauge 2");
  EXPECT_EQ(ReadPage("# TYPE hits counter\nhits 2\n", "hits"), "counter 2");
  EXPECT_EQ(ReadPage("jobs{q=\"a\\\"} 5\"} -2\njobs_total 9\n", "jobs"), "gauge q=a\\\"} 5;-2");
  EXPECT_EQ(ReadPage("jobs{q=\"\\\"}#\"} 2 # {a=\"b\"} 3\n", "jobs"), "gauge q=\\\"}#;2");
  const std::string histogram = "# TYPE wait histogram\nwait_bucket{le=\"+Inf\"} 4\nwait_count 4\n";
  EXPECT_EQ(ReadPage(histogram, "wait"), "distribution");
  EXPECT_EQ(ReadPage(histogram, "wait_count"), "counter 4");
  EXPECT_EQ(ReadPage(histogram, "other"), "untyped");
}

TEST(AppPage, ANumberIsReadWholeOrNotAtAll) {
  for (const auto& [text, number] : {std::pair{"+Inf", "inf"},
                                     {"-Inf", "-inf"},
                                     {"NaN", "nan"},
                                     {"Infinity", "inf"},
                                     {"1.5E+03", "1500"},
                                     {".5", "0.5"}}) {
    EXPECT_EQ(ReadPage(StrCat("jobs ", text, "\n"), "jobs"), StrCat("gauge ", number));
  }
  for (const char* text : {"", "+", "1,5", "12ms", "1e", "1e999", "0x10", "1 2s", "1 2 3"}) {
    EXPECT_THAT(ReadPage(StrCat("jobs ", text, "\n"), "jobs"), HasSubstr("format at line 1"));
  }
}

TEST(AppPage, APageThatIsWrongOrCutOffGivesNoValue) {
  EXPECT_THAT(ReadPage("<html>\nhits 1\n", "hits"), HasSubstr("format at line 1"));
  EXPECT_THAT(ReadPage("up 1\nhits{a=\"1\" 1\n", "hits"), HasSubstr("format at line 2"));
  EXPECT_EQ(ReadPage("hits{a=\"1} 1\n", "hits"), "malformed labels");
  EXPECT_THAT(ReadPage("hits{a=\"1\"} 1 {} 2\n", "hits"), HasSubstr("format at line 1"));
  EXPECT_THAT(ReadPage("up 1\nhits 12", "hits", 99, "", false), HasSubstr("may be cut off"));
  EXPECT_EQ(ReadPage(Deflated("hits 12\n").substr(0, 9), "hits", 99, "gzip"), "is cut off");
  EXPECT_EQ(ReadPage("hits 12\n", "hits", 99, "gzip"), "cannot be unpacked");
  EXPECT_THAT(ReadPage("hits 12\n", "hits", 99, "br"), HasSubstr("not with gzip"));
  EXPECT_THAT(ReadPage(std::string(70'000, '#'), "hits", 999), HasSubstr("over 64 KiB"));
  EXPECT_EQ(ReadPage(Deflated(std::string(5 << 20, '\n')), "hits", 99, "gzip"), "is over 4 MiB");
}

TEST(AppPage, OnlyTheMetricWithTooManySeriesIsLost) {
  AppPageParser parser({"hits_total", "jobs"});
  for (size_t i = 0; i < kMaxAppSeries; ++i) {
    ASSERT_TRUE(parser.Add(StrCat("hits_total{path=\"", i, "\"} 1\n")).ok());
  }
  ASSERT_TRUE(parser.Add("jobs 3\n").ok());
  const std::vector<AppFamily> families = parser.Finish(true).value();
  EXPECT_TRUE(families[0].is_too_large && families[0].values.empty());
  EXPECT_EQ(families[1].values.size(), 1);
}

TEST(AppTargets, AnnotationsAreTakenAsTypedOrRefusedWithTheCause) {
  EXPECT_EQ(AppTarget::Parse({"b, a_total,\nb", "8080", "stats?x=1", "HTTP"}, false).value(),
            (AppTarget{{"a_total", "b"}, 8080, "/stats?x=1"}));
  const std::pair<AppAnnotations, const char*> cases[] = {
      {{"a"}, "port is missing"},
      {{"a", "http"}, "port must be a number"},
      {{"a", "65536"}, "port must be a number"},
      {{"a", "1", "/a HTTP/1.1\r\nHost: other"}, "must be a path"},
      {{"a", "1", "", "https"}, "must be http"},
      {{"a{code=\"200\"}", "1"}, "is no metric's name"},
      {{"cpu_cores", "1"}, "is taken"},
      {{"a_total,a_per_second", "1"}, "is taken"},
      {{",", "1"}, "from 1 to 16"}};
  for (const auto& [annotations, cause] : cases) {
    EXPECT_THAT(AppTarget::Parse(annotations, false).status().ToString(), HasSubstr(cause));
  }
}

class AppRate : public testing::Test {
 protected:
  // Each count is that of one series, two seconds after the last call.
  Value Read(const std::vector<double>& counts, bool has_restarted = false) {
    AppFamily family{counts.empty() ? type_if_empty_ : AppFamily::kCounter, counts};
    for (size_t i = 0; i < counts.size(); ++i) absl::StrAppend(&family.labels, "n=\"", i, "\"\n");
    meter_.Add(family, now_ += 2s, has_restarted, 10s);
    const std::vector<double>& rates = meter_.metric().values;
    return failure().empty() ? std::accumulate(rates.begin(), rates.end(), 0.0) : Value();
  }

  const std::string& failure() const { return meter_.metric().failure; }

  AppFamily::Type type_if_empty_ = AppFamily::kUntyped;
  AppMeter meter_{"hits_total", 2s, kMaxAppMetrics};
  MonoTime now_{1h};
};

TEST_F(AppRate, IsTheMeanOverTheWindow) {
  EXPECT_EQ(Read({1e6}), Value());
  for (int i = 1; i <= 5; ++i) EXPECT_EQ(Read({1e6 + 2 * i}), 1);
  EXPECT_EQ(Read({1e6 + 10 + 42}), 5);
  EXPECT_EQ(meter_.metric().latest, 21);
  EXPECT_EQ(meter_.metric().ServedName(), "hits_per_second");
}

TEST_F(AppRate, StaysLevelThroughRestartsAndFailedReads) {
  std::mt19937 random(1);
  double count = 5000;
  bool has_restarted = false;
  int served = 0;
  for (int i = 0; i < 3000; ++i) {
    count += 14;
    if (random() % 20 == 0) {
      count = static_cast<double>(random() % 15);
      has_restarted = true;
    }
    if (random() % 5 == 0) {
      now_ += 2s;
      meter_.Fail("refused");
    } else if (const Value rate = Read({count}, std::exchange(has_restarted, false))) {
      ASSERT_NEAR(*rate, 7, 1e-6) << i;
      ++served;
    }
  }
  EXPECT_GT(served, 2300);
}

TEST_F(AppRate, ANewSeriesCountsFromZeroUnlessItBringsAnOldCount) {
  Read({100});
  EXPECT_EQ(Read({120}), 10);
  EXPECT_EQ(Read({136, 4}), 10);
  EXPECT_EQ(Read({152, 8, 1e9}), 10);
  EXPECT_EQ(Read({168, 12, 1e9}), 10);
}

TEST_F(AppRate, ACounterThatLeavesItsPageIsNotZero) {
  Read({100});
  Read({120});
  for (const AppFamily::Type type : {AppFamily::kUntyped, AppFamily::kCounter}) {
    type_if_empty_ = type;
    for (int i = 0; i < 200; ++i) Read({});
    EXPECT_EQ(failure(), "its page no longer has hits_total");
  }
  Read({}, /*has_restarted=*/true);
  EXPECT_EQ(Read({}), 0);
}

TEST_F(AppRate, ARestartThatTakesVeryManySeriesAwayMakesNoDip) {
  for (int i = 0; i < 9; ++i) Read(std::vector<double>(500, 100 + i));
  for (int i = 0; i < 9; ++i) EXPECT_EQ(Read({500.0 * i}, i == 0), 250);
}

TEST_F(AppRate, ProcessesThatTakeTurnsGiveNoRate) {
  for (int i = 0; i < 12; ++i) Read({(i % 2) * 1e6 + 2 * i});
  EXPECT_THAT(failure(), StartsWith("hits_total keeps falling"));
}

TEST(AppMeters, EachSeriesKeepsItsValueAsSeriesComeGoAndChangePlaces) {
  for (const AppFamily::Type type : {AppFamily::kGauge, AppFamily::kCounter}) {
    std::mt19937 random(1);
    AppMeter meter("jobs", 2s, 1);
    std::vector<int> numbers;
    for (int round = 0; round < 600; ++round) {
      if (round % 3 == 0) std::ranges::shuffle(numbers, random);
      if (round % 20 == 0) numbers.push_back(round + 1);
      if (round % 50 == 49) numbers.erase(numbers.begin());
      AppFamily family{type};
      for (const int number : numbers) {
        absl::StrAppend(&family.labels, "n=\"", number, "\"\n");
        family.values.push_back(type == AppFamily::kGauge ? number
                                                          : 2 * number * (round + 1 - number));
      }
      meter.Add(family, MonoTime(1h + round * 2s), false, 2s);
      if (round % 20 == 0) continue;
      const AppMetric& metric = meter.metric();
      ASSERT_EQ(metric.series->size(), metric.values.size());
      for (size_t i = 0; i < metric.values.size(); ++i) {
        const int number = std::stoi(metric.series->at(i).substr(2));
        const bool is_there = std::ranges::count(numbers, number) > 0;
        ASSERT_TRUE(is_there || type == AppFamily::kCounter);
        ASSERT_EQ(metric.values[i], is_there ? number : 0) << round;
      }
    }
    EXPECT_LE(meter.metric().values.size(), numbers.size() + 4);
  }
}

TEST(AppRecording, FiguresComeBackAndAreSummarizedWithoutTheUnknownOnes) {
  const auto pod = MakeEntity({Entity::Kind::kPod, "shop", "web", "web"});
  const std::vector<AppFigures> seconds = {
      {}, {{"a", 1.5}}, {{"a", Value()}, {"b", -2}}, {}, {{"a", 4.5}, {"b", -1e14}}};
  history::BlockBuilder builder;
  WallTime time = FromUnixSeconds(1'767'582'000);
  for (const AppFigures& figures : seconds) {
    time += 1s;
    builder.Add({.time = time, .end = time, .rows = {{.entity = pod, .app = figures}}});
  }
  const auto text_of = [](const Moment& moment) {
    std::string text;
    for (const auto& [name, value, peak] : moment.rows.at(0).app) {
      absl::StrAppend(&text, name, "=", value.value_or(NAN), peak ? StrCat("^", *peak) : "", " ");
    }
    return text;
  };
  std::vector<std::string> texts;
  history::Aggregator aggregator;
  const auto take = [&](const Moment& moment) {
    texts.push_back(text_of(moment));
    if (!moment.is_summary) aggregator.Add(moment);
    return true;
  };
  ASSERT_TRUE(history::VisitMoments(builder.Take(), {}, take).ok());
  builder.Add(aggregator.Take());
  ASSERT_TRUE(history::VisitMoments(builder.Take(), {}, take).ok());
  EXPECT_THAT(texts, ElementsAre("", "a=1.5 ", "a=nan b=-2 ", "", "a=4.5 b=-1e+14 ",
                                 "a=3^4.5 b=-5e+13^-2 "));
}

}  // namespace
}  // namespace cristat
