// The overview of a node, and what `cristat top` makes of it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidjson/document.h>

#include <random>

#include "agent/top/keys.h"
#include "agent/top/report.h"
#include "agent/top/screen.h"
#include "agent/views/overview.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Overview : public ::testing::Test {
 protected:
  v1::Figures OfApp() {
    node_.Publish();
    node_.Sweep({MakeCpuCollector});
    return MakeOverview(*node_.frame(), {}, false).node().children(0).children(0).figures();
  }

  Clock clock_;
  Node node_;
  Container& app_ = node_.AddContainer(node_.AddPod("web"), "app");
};

TEST_F(Overview, TheRequestIsKnownWhileTheWeightFitsTheFirstShares) {
  app_.cpu_shares = 256;
  for (const char* weight : {"10\n", "35\n"}) {  // by the line, and by the curve
    node_.Write(app_.target.cgroup, "cpu.weight", weight);
    EXPECT_EQ(OfApp().cpu_request_cores(), 0.25) << weight;
  }
  node_.Write(app_.target.cgroup, "cpu.weight", "59\n");
  EXPECT_FALSE(OfApp().has_cpu_request_cores());
}

TEST_F(Overview, TheLowestSharesAreNoRequest) {
  app_.cpu_shares = 2;
  node_.Write(app_.target.cgroup, "cpu.weight", "1\n");
  EXPECT_FALSE(OfApp().has_cpu_request_cores());
}

TEST_F(Overview, OomKillsAndDiskAreUnknownWithoutTheirSources) {
  node_.Publish();
  Table<Logs> logs;
  logs.Emplace(app_.target.key, Sample<Logs>{{{.bytes = 5}}});
  node_.store.Publish(std::move(logs));
  node_.Sweep({MakeOomKillsCollector});
  EXPECT_FALSE(OfApp().has_oom_kills());
  EXPECT_FALSE(OfApp().has_disk_bytes());
  node_.Sweep({MakeMemoryCollector});
  EXPECT_TRUE(OfApp().has_oom_kills());
}

TEST_F(Overview, ThrottlingIsThatSinceTheSampleBefore) {
  node_.Write(app_.target.cgroup, "cpu.max", "50000 100000\n");
  node_.Write(app_.target.cgroup, "cpu.stat", "usage_usec 1\nnr_periods 100\nnr_throttled 100\n");
  EXPECT_FALSE(OfApp().has_throttled_ratio());
  node_.Write(app_.target.cgroup, "cpu.stat", "usage_usec 2\nnr_periods 108\nnr_throttled 102\n");
  const v1::Figures figures = OfApp();
  EXPECT_EQ(figures.throttled_ratio(), 0.25);
  EXPECT_EQ(figures.cpu_limit_cores(), 0.5);
}

v1::Figures& AddPod(v1::Overview& overview, const std::string& space, const std::string& name) {
  v1::Overview::Entry& pod = *overview.mutable_node()->add_children();
  pod.set_namespace_name(space);
  pod.set_name(name);
  pod.add_children()->set_name(name);
  return *pod.mutable_figures();
}

std::vector<std::string> Paths(const v1::Overview& overview, const top::Choice& choice) {
  std::vector<std::string> paths;
  for (const top::Item& item : top::Arrange(overview, choice).children) paths.push_back(item.path);
  return paths;
}

TEST(Top, WhatIsUnknownSortsLastEitherWay) {
  v1::Overview overview;
  AddPod(overview, "a", "unknown");
  AddPod(overview, "a", "idle").set_cpu_cores(0);
  AddPod(overview, "a", "busy").set_cpu_cores(1);
  EXPECT_THAT(Paths(overview, {}), ElementsAre("a/busy", "a/idle", "a/unknown"));
  EXPECT_THAT(Paths(overview, {.reversed = true}), ElementsAre("a/idle", "a/busy", "a/unknown"));
}

TEST(Top, ANamespaceHasALimitOnlyIfEachPodHas) {
  v1::Overview overview;
  for (const char* name : {"one", "two"}) {
    v1::Figures& figures = AddPod(overview, "a", name);
    figures.set_working_set_bytes(10);
    figures.set_memory_limit_bytes(40);
    figures.set_throttled_ratio(name[0] == 'o' ? 0.5 : 0.25);
    if (name[0] == 'o') figures.set_cpu_limit_cores(1);
  }
  const v1::Figures sum = top::Arrange(overview, {top::Fold::kNamespace}).children.at(0).figures;
  EXPECT_EQ(sum.working_set_bytes(), 20);
  EXPECT_EQ(sum.memory_limit_bytes(), 80);
  EXPECT_EQ(sum.throttled_ratio(), 0.5);
  EXPECT_FALSE(sum.has_cpu_limit_cores());
  EXPECT_FALSE(sum.has_cpu_cores());
}

TEST(Top, NumbersFitTheirColumns) {
  EXPECT_EQ(top::BytesText(999), "999");
  EXPECT_EQ(top::BytesText(1000), "1.0Ki");
  EXPECT_EQ(top::BytesText(9.96 * kMiB), "10Mi");
  EXPECT_EQ(top::BytesText(0x1p64), "16Ei");
  EXPECT_EQ(top::CoresText(0.25), "250m");
  EXPECT_EQ(top::CoresText(9.9999), "10.0");
}

TEST(Top, TheSparklineCoversTheLastMinuteAndKeepsSpikes) {
  top::History history;
  for (int second = 0; second < 90; ++second) {
    v1::Overview overview;
    v1::Figures& figures = AddPod(overview, "a", "p");
    if (second < 50 || second >= 70) figures.set_cpu_cores(second == 0 ? 9 : second == 85 ? 2 : 0);
    history.Add(overview, MonoTime() + 1s * second);
  }
  EXPECT_EQ(history.Sparkline("a/p", 6), "▁▁  ▁█");
}

TEST(Top, KeysComeOutOfTheirSequences) {
  EXPECT_THAT(top::ParseKeys("q\x1b[A\x1bOD\x1b[6~\x1b[1;5C\r\x1b"),
              ElementsAre('q', top::kUp, top::kLeft, top::kPageDown, top::kEnter, top::kEscape));
}

TEST(Top, NoNameKeyOrSizeBreaksTheScreenOrTheReports) {
  std::mt19937 random(3);
  const auto junk = [&] {
    std::string text(random() % 60, ' ');
    for (char& c : text) c = static_cast<char>(random());
    return text;
  };
  v1::Overview overview;
  for (int i = 0; i < 20; ++i) AddPod(overview, junk(), junk()).set_cpu_cores(i * 0.7);
  top::Screen screen({}, junk(), /*colour=*/false);
  screen.Update(overview, MonoNow());
  for (int i = 0; i < 300; ++i) {
    constexpr int kKeys[] = {'f',       'r',          '/',          'a',
                             0xFF,      top::kEscape, top::kEnter,  top::kRight,
                             top::kEnd, top::kUp,     top::kPageUp, top::kBackspace};
    screen.Press(kKeys[random() % std::size(kKeys)]);
    const top::Size size{random() % 200, random() % 30};
    const std::vector<std::string> lines = screen.Draw(size);
    ASSERT_EQ(lines.size(), size.height);
    for (const std::string& line : lines) {
      ASSERT_LE(std::ranges::count_if(line, [](char c) { return (c & 0xC0) != 0x80; }), size.width);
      ASSERT_TRUE(std::ranges::none_of(line, [](uint8_t c) { return c < ' ' || c == 0x7F; }));
    }
  }
  const top::Item node = top::Arrange(overview, {});
  EXPECT_EQ(std::ranges::count(top::AsTable(node), '\n'), 42);
  rapidjson::Document json;
  json.Parse<rapidjson::kParseValidateEncodingFlag>(top::AsJson(node, false).c_str());
  ASSERT_FALSE(json.HasParseError());
  EXPECT_EQ(json["pods"].Size(), 20);
}

TEST(Top, StalledFiguresAreCalledOld) {
  v1::Overview overview;
  overview.set_stalled(true);
  top::Screen screen({}, "", false);
  screen.Update(overview, MonoNow());
  EXPECT_THAT(screen.Draw({}).front(), HasSubstr("old"));
}

}  // namespace
}  // namespace cristat::test
