// How the commands and the server's JSON show that a part of an answer is missing.

#include <gmock/gmock.h>

#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/cluster/queries/json_reply.h"
#include "agent/commands/history/history.h"
#include "agent/commands/recommend/formats.h"
#include "agent/commands/table/report.h"
#include "agent/commands/top/keys.h"
#include "agent/commands/top/screen.h"
#include "agent/history/aggregator.h"
#include "agent/history/gap_text.h"
#include "agent/history/group_totals.h"
#include "tests/unit/made_up_profile.h"

namespace cristat::test::shown_gaps {
namespace {

using advising::Oversized;
using advising::Web;
using query::v1::Query;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Gap WebIsMissing(TimeRange span) {
  return {span, "b", "its agent was down", "shop", {"Deployment", "web"}, "web-b"};
}

// The namespace shop has 11 MiB on the node a and 149 MiB on b, which lacks the seconds 2 and 3.
Moment SecondOfShop(int second) {
  const WallTime time = kMidnight + second * 1s;
  Moment moment{.time = time, .end = time, .is_cluster = true};
  const auto add = [&](const char* where, const char* name, const char* node, double mebibytes) {
    Entity pod{Entity::Kind::kPod, where, absl::StrCat(name, "-", node)};
    pod.name = pod.pod;
    pod.workload = {"Deployment", name};
    pod.node = node;
    Row& row = moment.rows.emplace_back(Row{MakeEntity(pod)});
    row.figures.Set(Figure::kWorkingSet, mebibytes * kMebibyte);
    row.figures.Set(Figure::kCpu, 0.5);
  };
  add("bank", "vault", "a", 7);
  add("shop", "web", "a", 11);
  if (second == 2 || second == 3) {
    moment.gaps = {WebIsMissing({kMidnight + 2s, kMidnight + 3s})};
  } else {
    add("shop", "web", "b", 149);
  }
  return moment;
}

// Gives its moments as a cluster does, with the rows of the namespaces.
class Shop final : public Recording, public MomentSource {
 public:
  absl::StatusOr<Snapshot> FetchPresent() override { return Snapshot{SecondOfShop(2)}; }
  absl::StatusOr<Extent> FindExtent() override { return absl::NotFoundError(""); }
  absl::StatusOr<uint64_t> ReadEvents(TimeRange, uint64_t,
                                      absl::FunctionRef<void(const Event&)>) override {
    return 0;
  }
  absl::Status ReadMoments(TimeRange, bool, absl::FunctionRef<bool(const Moment&)> visit) override {
    for (int second = 0; second < 5; ++second) visit(SecondOfShop(second));
    return absl::OkStatus();
  }
};

std::string HistoryAs(decltype(history::PrintHistoryCsv) print) {
  Shop shop;
  std::ostringstream out;
  const table::ViewOptions view{table::Fold::kNamespace,
                                table::FindColumn(table::HistoryColumns(), "memory")};
  EXPECT_EQ(print(shop, {{kMidnight, kMidnight + 4s}, 1s, view}, out), absl::OkStatus());
  return out.str();
}

std::vector<std::string> LinesWith(const std::string& text, absl::string_view part) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  std::erase_if(lines, [&](const std::string& line) { return !absl::StrContains(line, part); });
  return lines;
}

TEST(ShownGaps, HistoryMarksEachPartialStepAndNoOther) {
  const auto whole = Not(HasSubstr("partial"));
  const auto partial = ContainsRegex(R"("name":"shop",[^}]*"partial":true.*"node":"b")");
  const std::string json = HistoryAs(history::PrintHistoryJson);
  EXPECT_THAT(LinesWith(json, "shop"), ElementsAre(whole, whole, partial, partial, whole));
  EXPECT_THAT(json, Not(ContainsRegex(R"("name":"bank",[^}]*"partial")")));

  const std::string csv = HistoryAs(history::PrintHistoryCsv);
  const auto yes = testing::EndsWith(",true,");
  const auto no = testing::EndsWith(",false,");
  EXPECT_THAT(csv, HasSubstr(",workloadKind,workload,node,partial,appMetrics\n"));
  EXPECT_THAT(LinesWith(csv, "shop"), ElementsAre(no, no, yes, yes, no));
  EXPECT_THAT(LinesWith(csv, "bank"), testing::Each(no));

  const std::string metrics = HistoryAs(history::PrintOpenMetrics);
  const auto all = HasSubstr(" 167772160 ");
  EXPECT_THAT(LinesWith(metrics, R"(working_set_bytes{node="",namespace="shop")"),
              ElementsAre(all, all, all));
  EXPECT_EQ(LinesWith(metrics, R"(working_set_bytes{node="",namespace="bank")").size(), 5);

  const std::string table = HistoryAs(history::PrintHistoryTable);
  EXPECT_THAT(table, HasSubstr("COVERAGE\n"));
  EXPECT_THAT(LinesWith(table, "shop"), ElementsAre(ContainsRegex("██⣀⣀█.* partial$")));
  EXPECT_THAT(LinesWith(table, "bank"), ElementsAre(whole));
}

TEST(ShownGaps, TopHasItsLastColumnOnlyWhileARowIsPartial) {
  const auto table_at = [](int second) {
    const table::ViewOptions view{table::Fold::kNamespace};
    return table::AsTable(table::Arrange(table::Select(SecondOfShop(second), view), view));
  };
  EXPECT_THAT(table_at(0), ContainsRegex("STATUS\ntotal "));
  EXPECT_THAT(table_at(2), ContainsRegex("STATUS  COVERAGE\npartial-total "));
  EXPECT_THAT(LinesWith(table_at(2), "  partial"),
              ElementsAre(HasSubstr("partial-total"), HasSubstr("shop")));
}

TEST(ShownGaps, TheLiveViewMarksFiguresAndNamesTheCause) {
  Shop shop;
  top::Player player(&shop, nullptr, [] { return kMidnight; });
  player.Tick();
  EXPECT_EQ(player.moment().time, kMidnight);
  top::Screen screen(player, {table::Fold::kNamespace}, "");
  const auto draw = [&] {
    std::string text;
    for (const top::Line& line : screen.Draw({120, 24})) {
      for (const top::Line::Piece& piece : line.pieces()) text += piece.text;
      text += '\n';
    }
    return text;
  };
  EXPECT_THAT(draw(), HasSubstr("* no data from b (its agent was down)"));
  EXPECT_THAT(LinesWith(draw(), "shop"), ElementsAre(ContainsRegex(R"(\*11Mi.*⣿)")));
  EXPECT_THAT(LinesWith(draw(), "bank"), ElementsAre(Not(HasSubstr("*"))));
  screen.Press(top::kEnd);
  draw();
  screen.Press(top::kEnter);
  EXPECT_THAT(draw(), HasSubstr("shop  partial"));
}

TEST(ShownGaps, ManyGapsMakeFewLines) {
  EXPECT_THAT(history::DescribeGaps({}), testing::IsEmpty());
  std::vector<Gap> gaps;
  for (int i = 100; i < 600; ++i) {
    gaps.push_back(WebIsMissing({kMidnight + i * 1min, kMidnight + i * 1min + 5s}));
    gaps.back().node = absl::StrCat("n", i);
  }
  EXPECT_THAT(history::DescribeGaps(gaps),
              ElementsAre(testing::StartsWith(
                  "no data from n100, n101, n102 and 497 more (its agent was down) for "
                  "shop/deployment/web, 50m in 500 gaps from ")));
  for (Gap& gap : gaps) gap.cause = gap.node;
  const std::vector<std::string> lines = history::DescribeGaps(gaps);
  ASSERT_EQ(lines.size(), 5);
  EXPECT_THAT(lines.front(), HasSubstr("n599"));
  EXPECT_THAT(lines.back(), HasSubstr("496 other causes"));
}

TEST(ShownGaps, OnlyAGapThatMayHideAKillOfTheWorkloadKeepsItFromShrinking) {
  const auto advise = [](const Gap& gap) {
    advice::Report report{.gaps = {gap}};
    advice::Advise({{Web(), Oversized()}}, nullptr, report);
    return report;
  };
  const auto shrinks = [&](const Gap& gap) {
    return advise(gap).containers.at(0).memory.advised.value().request < 512 * kMebibyte;
  };
  Gap gap = WebIsMissing({kMidnight, kMidnight + 1min});
  EXPECT_TRUE(shrinks(gap));
  EXPECT_THAT(recommend::AsTable(advise(gap)), ContainsRegex("its past is partial.*COVERAGE"));
  EXPECT_THAT(recommend::AsJson(advise(gap)), HasSubstr(R"("container":"app","partial":true)"));
  for (const std::string& text :
       {recommend::AsYaml(advise(gap)), recommend::AsScript(advise(gap))}) {
    EXPECT_THAT(text, HasSubstr("# Partial: no data from b (its agent was down)"));
  }
  gap.may_hide_oom_kill = true;
  EXPECT_FALSE(shrinks(gap));
  EXPECT_THAT(advise(gap).containers.at(0).memory.reason,
              ContainsRegex(R"(a gap on b \(its agent was down\) up to .* nothing shrinks)"));
  gap.workload.kind = "StatefulSet";
  EXPECT_TRUE(shrinks(gap));
  EXPECT_FALSE(advise(gap).containers.at(0).is_partial);
  gap.workload = {};
  EXPECT_FALSE(shrinks(gap));
  gap.namespace_name = "bank";
  EXPECT_TRUE(shrinks(gap));
  gap.namespace_name.clear();
  EXPECT_FALSE(shrinks(gap));
}

class JoinedShop final : public cluster::Joined {
 public:
  const query::ReplyHead& head() const override { return head_; }

  void ForEachMoment(absl::FunctionRef<void(const Moment&)> visit) override {
    history::Aggregator step;
    for (int second = 0; second < 4; ++second) {
      Moment moment = SecondOfShop(second);
      moment.rows.push_back({MakeEntity({Entity::Kind::kContainer, "bank", "vault-a", "app"})});
      step.Add(history::WithGroups(moment));
      if (second % 2 == 1) visit(step.Take());
    }
  }

  void ForEachProfile(absl::FunctionRef<void(const ProfileKey&, const Profile&)> visit) override {
    Profile profile = Oversized();
    profile.steady.memory_seconds.counts[UINT32_MAX] = 1;
    profile.settings.cpu_limit = INFINITY;
    visit(Web(), profile);
  }

 private:
  query::ReplyHead head_{{.now = kMidnight, .gaps = SecondOfShop(2).gaps}};
};

std::string ReplyTo(Query::Topic topic, Query::Fold fold) {
  cluster::QueryRequest request;
  request.query.set_topic(topic);
  request.query.set_fold(fold);
  JoinedShop joined;
  std::string body;
  cluster::WriteJsonReply(request, joined, body);
  EXPECT_FALSE(rapidjson::Document().Parse(body.c_str()).HasParseError()) << body;
  return body;
}

TEST(ShownGaps, TheServersJsonMarksStepsRowsAndProfiles) {
  rapidjson::Document reply;
  reply.Parse(ReplyTo(Query::HISTORY, Query::NAMESPACE).c_str());
  EXPECT_STREQ(reply["gaps"][0]["node"].GetString(), "b");
  EXPECT_FALSE(reply.HasMember("recordedSince"));
  const auto& whole = reply["steps"][0];
  const auto& partial = reply["steps"][1];
  EXPECT_FALSE(whole.HasMember("partial") || whole.HasMember("pods") ||
               whole["namespaces"][1].HasMember("partial"));
  EXPECT_EQ(whole["namespaces"][1]["peaks"]["workingSetBytes"].GetDouble(), 160 * kMebibyte);
  EXPECT_TRUE(partial.HasMember("partial") && partial["namespaces"][1].HasMember("partial"));
  EXPECT_FALSE(partial["namespaces"][0].HasMember("partial"));

  reply.Parse(ReplyTo(Query::HISTORY, Query::NO_FOLD).c_str());
  EXPECT_STREQ(reply["steps"][0]["pods"][0]["containers"][0]["name"].GetString(), "app");
  EXPECT_FALSE(reply["steps"][0]["pods"][1].HasMember("containers"));

  reply.Parse(ReplyTo(Query::PROFILES, Query::NO_FOLD).c_str());
  const auto& web = reply["containers"][0];
  EXPECT_TRUE(web.HasMember("partial"));
  EXPECT_FALSE(web.HasMember("startUp") || web.HasMember("cpuLimitCores"));
  EXPECT_NEAR(web["steady"]["cpu"]["p95Cores"].GetDouble(), 0.2, 0.01);
  EXPECT_NEAR(web["steady"]["cpu"]["histogram"][0]["belowCores"].GetDouble(), 0.205, 0.005);
}

}  // namespace
}  // namespace cristat::test::shown_gaps
