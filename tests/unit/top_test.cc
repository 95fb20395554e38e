// The figures of a node, and what `cristat top` makes of it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidjson/document.h>

#include <random>

#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/commands/table/chart.h"
#include "agent/commands/table/report.h"
#include "agent/commands/top/keys.h"
#include "agent/commands/top/screen.h"
#include "agent/history/wire/snapshot_messages.h"
#include "agent/model/moment_maker.h"
#include "agent/node/sampling/take_snapshot.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ContainerFigures : public ::testing::Test {
 protected:
  Figures OfApp() {
    node_.Publish();
    node_.Sweep({MakeCpuCollector});
    return MomentMaker().Make(*node_.frame(), WallNow()).rows.at(2).figures;
  }

  Clock clock_;
  Node node_;
  Container& app_ = node_.AddContainer(node_.AddPod("web"), "app");
};

TEST_F(ContainerFigures, AnOldSampleKeepsItsTimeOnTheWayToTop) {
  OfApp();
  const WallTime read_at = WallNow();
  clock_.Advance(1min);
  snapshot::v1::Snapshot message;
  ASSERT_TRUE(
      message.ParseFromString(snapshot::Serialize(TakeSnapshot(*node_.frame(), {}, node_.store))));
  const Snapshot got = snapshot::Decode(message).value();
  EXPECT_EQ(got.moment.rows.at(1).time, read_at);
  EXPECT_EQ(got.moment.rows.at(2).time, read_at);
}

TEST_F(ContainerFigures, TheRequestIsKnownWhileTheWeightFitsTheFirstShares) {
  app_.target.cpu_shares = 256;
  for (const char* weight : {"10\n", "35\n"}) {  // by the line, and by the curve
    node_.Write(app_.target.cgroup, "cpu.weight", weight);
    EXPECT_EQ(OfApp()[Figure::kCpuRequest], 0.25) << weight;
  }
  node_.Write(app_.target.cgroup, "cpu.weight", "59\n");
  EXPECT_FALSE(OfApp()[Figure::kCpuRequest]);
}

TEST_F(ContainerFigures, TheLowestSharesAreNoRequest) {
  app_.target.cpu_shares = 2;
  node_.Write(app_.target.cgroup, "cpu.weight", "1\n");
  EXPECT_FALSE(OfApp()[Figure::kCpuRequest]);
}

TEST_F(ContainerFigures, OomKillsAndDiskAreUnknownWithoutTheirSources) {
  node_.Publish();
  node_.Put(&Frame::logs, app_.target, {{.bytes = 5}});
  node_.Sweep({MakeOomKillsCollector});
  EXPECT_FALSE(OfApp()[Figure::kOomKills]);
  EXPECT_FALSE(OfApp()[Figure::kDisk]);
  node_.Sweep({MakeMemoryCollector});
  EXPECT_TRUE(OfApp()[Figure::kOomKills]);
}

TEST_F(ContainerFigures, ThrottlingIsThatSinceTheSampleBefore) {
  node_.Write(app_.target.cgroup, "cpu.max", "50000 100000\n");
  node_.Write(app_.target.cgroup, "cpu.stat", "usage_usec 1\nnr_periods 100\nnr_throttled 100\n");
  EXPECT_FALSE(OfApp()[Figure::kThrottled]);
  node_.Write(app_.target.cgroup, "cpu.stat", "usage_usec 2\nnr_periods 108\nnr_throttled 102\n");
  const Figures figures = OfApp();
  EXPECT_EQ(figures[Figure::kThrottled], 0.25);
  EXPECT_EQ(figures[Figure::kCpuLimit], 0.5);
}

// Builds a frame whose pods have one container each.
class Pods {
 public:
  void Add(const std::string& space, const std::string& name, const Cpu& cpu = {},
           const Memory& memory = {}) {
    Sandbox& pod = node_.AddPod(name);
    pod.namespace_name = space;
    node_.AddContainer(pod, name);
    cpu_.Emplace(pod.pod.key, Sample<Cpu>{cpu});
    memory_.Emplace(pod.pod.key, Sample<Memory>{memory});
  }

  Frame Build() {
    node_.Publish();
    node_.store.Publish(&Frame::cpu, cpu_);
    node_.store.Publish(&Frame::memory, memory_);
    return *node_.frame();
  }

 private:
  Node node_;
  Samples<Cpu> cpu_;
  Samples<Memory> memory_;
};

class FixedSource : public MomentSource {
 public:
  explicit FixedSource(Snapshot snapshot) : snapshot_(std::move(snapshot)) {}
  absl::StatusOr<Snapshot> FetchPresent() override { return snapshot_; }

 private:
  Snapshot snapshot_;
};

std::string TextOf(const top::Line& line) {
  std::string text;
  for (const top::Line::Piece& piece : line.pieces()) text += piece.text;
  return text;
}

table::Item Arranged(const Frame& frame, const table::ViewOptions& view) {
  return table::Arrange(table::Select(MomentMaker().Make(frame, kEpoch), view), view);
}

std::vector<std::string> Paths(const Frame& frame, const table::ViewOptions& view) {
  std::vector<std::string> paths;
  for (const table::Item& item : Arranged(frame, view).children) paths.push_back(item.path);
  return paths;
}

TEST(Top, WhatIsUnknownSortsLastEitherWay) {
  Pods pods;
  pods.Add("a", "unknown");
  pods.Add("a", "idle", {.nano_cores = 0});
  pods.Add("a", "busy", {.nano_cores = kBillion});
  EXPECT_THAT(Paths(pods.Build(), {}), ElementsAre("a/busy", "a/idle", "a/unknown"));
  EXPECT_THAT(Paths(pods.Build(), {.reversed = true}),
              ElementsAre("a/idle", "a/busy", "a/unknown"));
}

TEST(Top, ANamespaceHasASumOnlyIfEachPodHasAValue) {
  Pods pods;
  const Memory memory{.usage = 10, .inactive_file = 0, .limits = {.limit = 40}};
  pods.Add("a", "one", {.throttled_ratio = 0.5, .limits = {1000, 1000}, .nano_cores = 1}, memory);
  pods.Add("a", "two", {}, memory);
  const Frame frame = pods.Build();
  const table::ViewOptions view{table::Fold::kNamespace};
  EXPECT_THAT(table::AsJson(Arranged(frame, view), {}, view),
              HasSubstr(R"([{"name":"a","throttledRatio":0.5,"workingSetBytes":20,)"
                        R"("memoryLimitBytes":80,"restarts":0}])"));
}

TEST(Top, SelectorsMeanWhatTheyDoForKubectl) {
  const auto matches = [](const char* selector) {
    return LabelSelector::Parse(selector).value().Matches({{"app", "web"}, {"size", "3"}});
  };
  for (const char* selector : {"", "app", "!db", "app=web", " app == web , size>2", "db!=x",
                               "app in (db, web)", "db notin (x)", "size<4"}) {
    EXPECT_TRUE(matches(selector)) << selector;
  }
  for (const char* selector : {"db", "!app", "app=", "app!=web", "app=web,db", "db in (x,)",
                               "app notin (web)", "size>3", "app<1"}) {
    EXPECT_FALSE(matches(selector)) << selector;
  }
  for (const char* selector : {"=web", "app=web,", "app in web", "app in (web", "a b", "size>x"}) {
    EXPECT_THAT(LabelSelector::Parse(selector).status().message(), HasSubstr("expected"))
        << selector;
  }
}

TEST(Top, NumbersFitTheirColumns) {
  EXPECT_EQ(BytesText(999), "999");
  EXPECT_EQ(BytesText(1000), "1.0Ki");
  EXPECT_EQ(BytesText(9.96 * kMiB), "10Mi");
  EXPECT_EQ(BytesText(0x1p64), "16Ei");
  EXPECT_EQ(CoresText(0.25), "250m");
  EXPECT_EQ(CoresText(9.9999), "10.0");
}

TEST(Top, TheSparklineCoversTheLastMinuteAndKeepsSpikes) {
  Node node;
  const Sandbox& pod = node.AddPod("p");
  node.Publish();
  top::Timeline timeline;
  for (int second = 0; second < 90; ++second) {
    const uint64_t cores = second == 0 ? 9 : second == 85 ? 2 : 0;
    const bool is_known = second < 50 || second >= 70;
    node.Put(&Frame::cpu, pod.pod, {{.nano_cores = is_known ? cores * kBillion : Count()}});
    timeline.Add(MomentMaker().Make(*node.frame(), FromUnixSeconds(1 + second)));
  }
  const std::string key = MakeEntity({Entity::Kind::kPod, "default", "p"})->key;
  EXPECT_EQ(table::Sparkline(timeline.Values(key, Figure::kCpu, 1min, 6), Figure::kCpu), "▁▁  ▁█");
}

// On cgroup v2 a kill takes the whole container, whose last row then has only the count of kills.
TEST(Top, AKilledContainerKeepsItsLimitInTheCharts) {
  Row row{MakeEntity({Entity::Kind::kContainer, "shop", "web", "app"})};
  row.figures.Set(Figure::kMemoryLimit, 4096.0);
  top::Timeline timeline;
  timeline.Add({.time = kEpoch + 1s, .end = kEpoch + 1s, .rows = {row}});
  timeline.Add({.time = kEpoch + 2s, .end = kEpoch + 2s, .rows = {{row.entity}}});
  EXPECT_EQ(timeline.Last(row.entity->key, Figure::kMemoryLimit), 4096);
}

TEST(Top, ANarrowScreenKeepsTheOomKills) {
  FixedSource source({MomentMaker().Make(Pods().Build(), kEpoch)});
  top::Player player(&source, nullptr);
  player.Tick();
  top::Screen screen(player, {}, "");
  EXPECT_THAT(TextOf(screen.Draw({80, 24})[1]),
              testing::ContainsRegex("CPU.*THROT.*MEM.*MEM/LIM.*OOM"));
  EXPECT_THAT(TextOf(screen.Draw({40, 24})[1]), HasSubstr("OOM"));
}

TEST(Top, NoNameKeyOrSizeBreaksTheScreenOrTheReports) {
  std::mt19937 random(3);
  const auto junk = [&] {
    std::string text(random() % 60, ' ');
    for (char& c : text) c = static_cast<char>(random());
    return text;
  };
  Pods pods;
  for (int i = 0; i < 20; ++i)
    pods.Add(junk(), junk() + "x", {.nano_cores = i * 7 * kBillion / 10});
  const Frame frame = pods.Build();
  FixedSource source({MomentMaker().Make(frame, kEpoch)});
  top::Player player(&source, nullptr);
  player.Tick();
  top::Screen screen(player, {}, junk());
  for (int i = 0; i < 300; ++i) {
    constexpr int kKeys[] = {
        'f',         'r',         '/',       'a',      0xFF,         top::kEscape,
        top::kEnter, top::kRight, top::kEnd, top::kUp, top::kPageUp, top::kBackspace,
        top::kDown,  '?',         't',       'e',      ',',          ' '};
    screen.Press(kKeys[random() % std::size(kKeys)]);
    const top::Size size{random() % 200, random() % 30};
    const std::vector<top::Line> lines = screen.Draw(size);
    ASSERT_EQ(lines.size(), size.height);
    for (const top::Line& drawn : lines) {
      const std::string line = TextOf(drawn);
      ASSERT_LE(std::ranges::count_if(line, [](char c) { return (c & 0xC0) != 0x80; }), size.width);
      ASSERT_TRUE(std::ranges::none_of(line, [](uint8_t c) { return c < ' ' || c == 0x7F; }));
    }
  }
  const table::Item node = Arranged(frame, {});
  EXPECT_EQ(std::ranges::count(table::AsTable(node), '\n'), 42);
  rapidjson::Document json;
  json.Parse<rapidjson::kParseValidateEncodingFlag>(table::AsJson(node, {}, {}).c_str());
  ASSERT_FALSE(json.HasParseError());
  EXPECT_EQ(json["pods"].Size(), 20);
}

TEST(Top, StalledFiguresAreCalledOld) {
  FixedSource source({.agent = {.is_stalled = true}});
  top::Player player(&source, nullptr);
  player.Tick();
  EXPECT_THAT(TextOf(top::Screen(player, {}, "").Draw({}).front()), HasSubstr("old"));
}

}  // namespace
}  // namespace cristat::test
