// The summary, the Prometheus pages and the log, and the cleaning of the text in them.

#include <gtest/gtest.h>
#include <iconv.h>
#include <rapidjson/document.h>
#include <rapidjson/pointer.h>

#include <algorithm>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/text.h"
#include "agent/node/views/prometheus.h"
#include "agent/node/views/summary.h"
#include "procfs/parse.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using Lines = std::vector<std::string>;

// By the C library. UTF-16 holds neither surrogates nor anything past U+10FFFF.
// This conversion is built into the C library, which lets through numbers beyond Unicode's last.
bool IsUtf8(std::string text) {
  iconv_t converter = iconv_open("WCHAR_T", "UTF-8");
  std::u32string wide(text.size(), 0);
  char* from = text.data();
  char* to = reinterpret_cast<char*>(wide.data());
  size_t left = text.size();
  size_t room = wide.size() * sizeof(char32_t);
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  return left == 0 && std::ranges::all_of(wide, [](char32_t c) { return c <= 0x10FFFF; });
}

TEST(Text, EachSequenceThatIsNoUtf8IsReplaced) {
  EXPECT_EQ(ValidUtf8("caf\u00e9 \U0001F600"), "caf\u00e9 \U0001F600");
  EXPECT_EQ(ValidUtf8("a\xc0\xafz"), "a\uFFFDz");
  EXPECT_EQ(ValidUtf8("\xed\xa0\x80"), "\uFFFD");
  EXPECT_EQ(ValidUtf8("\xe2\x82"), "\uFFFD");
  EXPECT_EQ(ValidUtf8("\xf0\x9fz\xff\xffz"), "\uFFFDz\uFFFD\uFFFDz");
}

TEST(Text, CleaningAgreesWithTheCLibraryOnRandomBytes) {
  constexpr absl::string_view kEdges =
      "a\x7f\x80\x80\x8f\x90\x9f\xa0\xbf\xbf\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff";
  std::mt19937 random(4);
  for (int round = 0; round < 20'000; ++round) {
    std::string text(1 + random() % 4, '\0');
    std::ranges::generate(text, [&] { return kEdges[random() % kEdges.size()]; });
    const std::string valid = ValidUtf8(text);
    ASSERT_TRUE(IsUtf8(valid)) << testing::PrintToString(text);
    ASSERT_EQ(valid == text, IsUtf8(text)) << testing::PrintToString(text);
  }
}

TEST(Text, AMessageCanNeitherForgeALineOfTheLogNorSteerATerminal) {
  testing::internal::CaptureStderr();
  Log("a\ncristat: b\x1b[2J\xc2\x9b\x7f\u00a0\xff");
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "cristat: a\\x0acristat: b\\x1b[2J\\x9b\\x7f\u00a0\uFFFD\n");
}

class Views : public testing::Test {
 protected:
  void Sweep() {
    clock_.Advance(1s);
    node_.Publish();
    node_.Sweep({MakeCpuCollector, MakeMemoryCollector, MakeNodeMemoryCollector, MakePidsCollector,
                 MakeBlockIoCollector, MakePressureCollector, MakeOomKillsCollector});
  }

  // What the summary has at a JSON pointer: a text, a number, an array's size, or "absent".
  std::string Summary(const char* pointer, SummaryDetail detail = SummaryDetail::kFull) {
    EncodeSummary(*node_.frame(), detail, reply_);
    rapidjson::Document document;
    document.Parse<rapidjson::kParseValidateEncodingFlag>(reply_.c_str());
    EXPECT_FALSE(document.HasParseError()) << reply_;
    const rapidjson::Value* value = rapidjson::Pointer(pointer).Get(document);
    if (value == nullptr) return "absent";
    if (value->IsString()) return {value->GetString(), value->GetStringLength()};
    if (value->IsArray()) return absl::StrCat(value->Size(), " items");
    if (value->IsObject()) return "object";
    return value->IsUint64() ? absl::StrCat(value->GetUint64()) : absl::StrCat(value->GetDouble());
  }

  // The lines that start so. It also checks that the page repeats no series.
  Lines Scrape(PrometheusEncoder& encoder, absl::string_view start) {
    const CallCounts calls;
    const Health health{.now = MonoNow(), .calls = &calls};
    encoder.Encode(*node_.frame(), &health, reply_);
    EXPECT_TRUE(IsUtf8(reply_));
    Lines lines;
    std::set<absl::string_view> seen;
    for (absl::string_view rest = reply_; !rest.empty();) {
      const absl::string_view line = procfs::TakeLine(rest);
      const size_t end = line.find(' ', absl::StrContains(line, '}') ? line.rfind('}') : 0);
      EXPECT_TRUE(seen.insert(line[0] == '#' ? line : line.substr(0, end)).second) << line;
      if (absl::StartsWith(line, start)) lines.emplace_back(line);
    }
    return lines;
  }

  static std::string Stamp() { return absl::StrCat(" ", WallNow().time_since_epoch() / 1ms); }

  Clock clock_;
  Node node_;
  Sandbox& pod_ = node_.AddPod("web");
  Container& app_ = node_.AddContainer(pod_, "app", {90 * kBillion, 200 * kMiB});
  PrometheusEncoder resource_{kResource, {}};
  PrometheusEncoder cadvisor_{kCadvisor, {}};
  PrometheusEncoder own_{kOwn, {}};
  std::string reply_;
};

constexpr const char* kApp = R"({container="app",namespace="default",pod="web"} )";

TEST_F(Views, TheSummaryHasEachFigureWithItsOwnTimeAndLeavesOutTheUnknown) {
  Sweep();
  clock_.Advance(1min);
  node_.Sweep({MakeMemoryCollector});
  EXPECT_EQ(Summary("/node/nodeName"), "node1");
  EXPECT_EQ(Summary("/pods/0/podRef/uid"), pod_.uid);
  EXPECT_EQ(Summary("/pods/0/containers/0/cpu/usageCoreNanoSeconds"), "90000000000");
  EXPECT_EQ(Summary("/pods/0/containers/0/cpu/time"), "2023-11-14T23:13:21Z");
  EXPECT_EQ(Summary("/pods/0/containers/0/memory/time"), "2023-11-14T23:14:21Z");
  EXPECT_EQ(Summary("/pods/0/containers/0/cpu/usageNanoCores"), "absent");
  EXPECT_EQ(Summary("/pods/0/containers/0/memory/availableBytes"), "absent");
  EXPECT_EQ(Summary("/pods/0/containers/0/rootfs"), "absent");
  EXPECT_EQ(Summary("/pods/0/process_stats/process_count"), "1");
  EXPECT_EQ(Summary("/pods/0/process_stats", SummaryDetail::kCpuAndMemory), "absent");
  EXPECT_EQ(Summary("/pods/0/memory/workingSetBytes", SummaryDetail::kCpuAndMemory), "209715200");
}

TEST_F(Views, EphemeralStorageAddsUpItsPartsAndIsAsOldAsTheOldest) {
  Sweep();
  node_.Put(&Frame::writable_layers, app_.target, {{{1000, 1}}, WallNow()});
  node_.Put(&Frame::logs, app_.target, {{200, 1}, WallNow() - 20s});
  node_.Put(&Frame::pod_files, pod_.pod, {{30, 1}, WallNow()});
  node_.Put(&Frame::local_volumes, pod_.pod,
            {{{{"scratch", WallNow(), {4, 1}, std::nullopt, true},
               {"in-memory", WallNow(), {50'000, 1}, std::nullopt, false}}}});
  EXPECT_EQ(Summary("/pods/0/ephemeral-storage/usedBytes"), "1234");
  EXPECT_EQ(Summary("/pods/0/ephemeral-storage/inodesUsed"), "4");
  EXPECT_EQ(Summary("/pods/0/ephemeral-storage/time"), "2023-11-14T23:13:01Z");
  EXPECT_EQ(Summary("/pods/0/volume"), "2 items");
}

TEST_F(Views, TheNodesNetworkIsItsDefaultInterfaceAndNotASum) {
  Sweep();
  node_.Put(&Frame::network, node_.root, {{{{"ens5", {300}}, {"cali1", {20}}}}, WallNow()});
  EXPECT_EQ(Summary("/node/network/name"), "ens5");
  EXPECT_EQ(Summary("/node/network/rxBytes"), "300");
  EXPECT_EQ(Summary("/node/network/interfaces"), "2 items");
}

TEST_F(Views, ARestartedContainerShowsOnceAsItsNewAttempt) {
  Sweep();
  Scrape(resource_, "");
  Container& next = node_.AddContainer(pod_, "app", {kBillion, 20 * kMiB});
  next.attempt = 1;
  next.created_at += 100s;
  // The runtime may still say for a moment that the old one runs.
  for (const bool old_one_runs : {true, false}) {
    app_.target.live = old_one_runs;
    Sweep();
    EXPECT_EQ(Summary("/pods/0/containers"), "1 items");
    EXPECT_EQ(Summary("/pods/0/containers/0/startTime"), "2023-11-14T22:15:00Z");
    EXPECT_EQ(Summary("/pods/0/containers/0/cpu/usageNanoCores"), old_one_runs ? "absent" : "0");
    EXPECT_EQ(Scrape(resource_, "container_"),
              (Lines{absl::StrCat("container_memory_working_set_bytes", kApp, 20 * kMiB, Stamp()),
                     absl::StrCat("container_cpu_usage_seconds_total", kApp, 1, Stamp()),
                     absl::StrCat("container_start_time_seconds", kApp, 1700000100)}));
    EXPECT_EQ(Scrape(own_, "cristat_container_memory_working_set_bytes").size(), 1);
    EXPECT_EQ(Scrape(cadvisor_, R"(container_memory_usage_bytes{container="app")").size(),
              old_one_runs ? 2 : 1);
  }
}

TEST_F(Views, APodMadeAgainUnderItsNameShowsOnce) {
  Sandbox& next = node_.AddPod("web");
  ++next.created_at;
  node_.AddContainer(next, "app");
  Sweep();
  EXPECT_EQ(Summary("/pods"), "1 items");
  EXPECT_EQ(Summary("/pods/0/podRef/uid"), next.uid);
  EXPECT_EQ(Scrape(resource_, "pod_cpu_usage_seconds_total").size(), 1);
  EXPECT_EQ(Scrape(own_, "cristat_pod_oom_kills_total").size(), 1);
}

TEST_F(Views, TheStartTimeIsTheRuntimesWhateverTheCgroupsTimes) {
  Sweep();
  const auto start_time = [&](PrometheusEncoder& encoder) {
    const std::string line =
        Scrape(encoder, R"(container_start_time_seconds{container="app")").at(0);
    return line.substr(line.rfind(' ') + 1);
  };
  EXPECT_EQ(start_time(cadvisor_), "1700000000");
  OutputOf("find '" + node_.tree.Path("cgroup") + "' -exec touch -d '3 hours' {} +");
  clock_.Advance(3h);
  Sweep();
  EXPECT_EQ(start_time(cadvisor_), "1700000000");
  EXPECT_EQ(start_time(resource_), "1700000000");
}

TEST_F(Views, AContainerThatHasJustGoneIsInNoView) {
  Sweep();
  node_.RemoveCgroup(app_.target.cgroup);
  Sweep();
  EXPECT_EQ(Summary("/pods/0/containers"), "0 items");
  EXPECT_EQ(Scrape(resource_, "container_"), Lines{});
}

TEST_F(Views, AnEndedContainerKeepsItsLastFiguresAndItsKill) {
  Sweep();
  Scrape(own_, "");
  node_.rest.ended.push_back({std::make_shared<Sandbox>(pod_), std::make_shared<Container>(app_)});
  node_.RemoveCgroup(app_.target.cgroup);
  app_.target.live = false;
  app_.oom_killed = true;
  Sweep();
  node_.Unlist(app_);
  Sweep();
  EXPECT_EQ(
      Scrape(own_, "cristat_container_"),
      (Lines{absl::StrCat("cristat_container_memory_peak_working_set_bytes", kApp, 200 * kMiB),
             absl::StrCat("cristat_container_oom_kills_total", kApp, 1)}));
  EXPECT_EQ(
      Scrape(own_, "cristat_ended_container_cpu"),
      Lines{absl::StrCat(R"(cristat_ended_container_cpu_usage_seconds_total{container="app",)",
                         R"(id=")", app_.id, R"(",namespace="default",pod="web"} 90)")});
}

TEST_F(Views, NoLimitIsNotShownAsAHugeOne) {
  Sweep();
  for (const char* name : {"container_spec_memory_limit_bytes", "container_threads_max"}) {
    const std::string line = Scrape(cadvisor_, absl::StrCat(name, R"({container="app")")).at(0);
    EXPECT_TRUE(absl::StartsWith(line.substr(line.rfind('}')) + " ", "} 0 ")) << line;
  }
  EXPECT_EQ(Scrape(cadvisor_, "container_spec_cpu_quota"), Lines{});
}

TEST_F(Views, APodOnTheHostsNetworkIsMarked) {
  pod_.host_network = true;
  Sweep();
  EXPECT_EQ(Scrape(own_, "cristat_pod_host_network"),
            Lines{R"(cristat_pod_host_network{namespace="default",pod="web"} 1)"});
}

TEST_F(Views, SecondsAreExact) {
  node_.Publish();
  for (const auto& [ns, seconds] : {std::pair<uint64_t, const char*>{0, "0"},
                                    {1, "0.000000001"},
                                    {10'050'000'000, "10.05"},
                                    {UINT64_MAX, "18446744073.709551615"}}) {
    node_.Put(&Frame::cpu, app_.target, {{ns}, WallNow()});
    EXPECT_EQ(Scrape(resource_, "container_cpu"),
              Lines{absl::StrCat("container_cpu_usage_seconds_total", kApp, seconds, Stamp())});
  }
}

TEST_F(Views, OneTimestampNeverHasTwoWorkingSets) {
  Sweep();
  const Lines first = Scrape(resource_, "container_memory");
  clock_.Advance(300ms);
  node_.Set(app_, {90 * kBillion, 7});
  node_.Sweep({MakeMemoryCollector});
  EXPECT_EQ(Scrape(resource_, "container_memory"), first);
  for (const Duration step : {Duration(0), Duration(-1h)}) {
    clock_.StepWall(step);
    Sweep();
    EXPECT_EQ(Scrape(resource_, "container_memory"),
              Lines{absl::StrCat("container_memory_working_set_bytes", kApp, 7, Stamp())});
  }
}

TEST_F(Views, HostileNamesComeThroughJsonAsTheyAre) {
  using std::string_literals::operator""s;
  pod_.name = app_.name = "\"},\\\n\t\0\x01\x7f</script>\u2028\U0001F600"s;
  Sweep();
  EXPECT_EQ(Summary("/pods/0/podRef/name"), pod_.name);
  EXPECT_EQ(Summary("/pods/0/containers/0/name"), app_.name);
}

TEST_F(Views, HostileNamesCannotForgeASeries) {
  pod_.name = "a\"} 1\nforged{b=\"\\";
  pod_.labels = {{"app.kubernetes.io/name", "\"\nforged 1"}};
  app_.target.cgroup = pod_.pod.cgroup + "/\xff\"\nforged 2";
  node_.MakeCgroup(app_.target.cgroup);
  Sweep();
  PrometheusEncoder labelled(kResource,
                             ParseCopiedLabels({"app.kubernetes.io/name,missing"}).value());
  EXPECT_EQ(Scrape(labelled, "pod_cpu"),
            Lines{R"(pod_cpu_usage_seconds_total{namespace="default",pod="a\"} 1\nforged{b=\"\\",)"
                  R"(label_app_kubernetes_io_name="\"\nforged 1"} 90)" +
                  Stamp()});
  for (PrometheusEncoder* encoder : {&labelled, &cadvisor_, &own_}) {
    EXPECT_EQ(Scrape(*encoder, "forged"), Lines{});
  }
}

TEST_F(Views, AnImageThatTheRuntimeTellsLateIsTakenUp) {
  app_.described = false;
  Sweep();
  Scrape(cadvisor_, "");
  app_.described = true;
  app_.image = "busybox";
  Sweep();
  EXPECT_TRUE(absl::StrContains(Scrape(cadvisor_, R"(container_last_seen{container="app")").at(0),
                                R"(image="busybox")"));
}

TEST(CopiedLabels, TwoKeysMayNotGetOneName) {
  EXPECT_EQ(ParseCopiedLabels({"a.b", " a.b"}).value().size(), 1);
  EXPECT_EQ(ParseCopiedLabels({"a.b,a/b"}).status().message(),
            "--pod-labels a/b: it and a.b would both be label_a_b");
}

}  // namespace
}  // namespace cristat::test
