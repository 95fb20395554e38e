// The archive pulls from real recordings into a real folder, by a clock that the test moves.

#include "agent/cluster/archive/archive.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "agent/base/problems.h"
#include "agent/cluster/archive/admission.h"
#include "agent/cluster/archive/puller.h"
#include "agent/cluster/archive/query_reader.h"
#include "agent/history/wire/packing.h"
#include "agent/history/wire/span_messages.h"
#include "agent/node/push/answer_queue.h"
#include "tests/unit/made_up_past.h"
#include "tests/unit/source_dir.h"
#include "tests/unit/test_node.h"

namespace cristat::test::archives {
namespace {

namespace archive = cluster::archive;
namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr TimeRange Seconds(int64_t first, int64_t end) {
  return {kMidnight + first * 1s, kMidnight + (end - 1) * 1s};
}

Event Warning(int64_t second) { return MadeUpPod().OomKill(second, kMebibyte); }

std::string ArchiveProblem() {
  const ProblemState state = AllProblems()[static_cast<size_t>(Problem::kArchive)];
  ClearProblem(Problem::kArchive);
  return state.is_present ? state.detail : "";
}

// Answers at once from each node's folder.
class FolderAgents final : public cluster::Agents {
 public:
  void Ask(std::vector<std::shared_ptr<cluster::Node>> nodes, uint64_t /*id*/, std::string text,
           Listener listener) override {
    query::v1::Query query;
    ASSERT_TRUE(query.ParseFromString(text));
    ++queries;
    const cluster::Node* node = nodes.front().get();
    push::AnswerQueue parts;
    parts.Add(1, query::AnswerFromRecording(query, folders.at(node->object()->name), nullptr));
    while (!parts.empty()) listener(node, parts.TakePart().answer());
  }
  void Cancel(std::vector<std::shared_ptr<cluster::Node>> /*nodes*/, uint64_t /*id*/) override {}

  std::map<std::string, std::string> folders;
  std::atomic<int> queries = 0;
};

// What an answer has of one node.
struct Past {
  Spans covered;
  int summaries = 0;
  uint64_t seconds = 0;                             // In all moments.
  std::map<std::string, double> peak_working_sets;  // By pod.
};

Past PastOf(const std::string& packed) {
  const query::v1::Answer answer = query::Unpack(packed).value();
  Past past{query::DecodeSpans(answer.recorded_spans())};
  for (const auto& block : answer.blocks()) {
    EXPECT_TRUE(history::VisitMoments(block, {}, [&](const Moment& moment) {
                  past.summaries += moment.is_summary;
                  past.seconds += moment.seconds;
                  for (const Row& row : moment.rows) {
                    if (row.entity->kind > Entity::Kind::kPod) continue;
                    double& peak = past.peak_working_sets[row.entity->name];
                    peak = std::max(peak, row.Peak(Figure::kWorkingSet).value_or(0));
                  }
                  return true;
                }).ok());
  }
  return past;
}

query::v1::Query HistoryQuery(TimeRange range, Duration step) {
  query::v1::Query query;
  query.set_topic(query::v1::Query::HISTORY);
  query.set_since(ToUnixSeconds(range.since));
  query.set_until(ToUnixSeconds(range.until));
  query.set_step_seconds(step / 1s);
  query.set_timeout_ms(50'000);
  return query;
}

class Archiving : public testing::Test {
 protected:
  struct Replica {
    Replica(Archiving& test, cluster::ArchiveLimits limits)
        : writer(test.folder_, limits, catalog),
          puller(test.cluster_, test.agents_, limits.retention, catalog, writer, [] {}) {}

    archive::Catalog catalog;
    archive::FileWriter writer;
    archive::Puller puller;
  };

  Archiving() {
    EXPECT_NE(mkdtemp(folder_.data()), nullptr);
    ArchiveProblem();
  }
  ~Archiving() override { fs::remove_all(folder_); }

  Replica& AddReplica(cluster::ArchiveLimits limits = {}) {
    return replicas_.emplace_back(*this, limits);
  }

  void AddNode(const std::string& name, const std::string& recording) {
    cluster_.PutNode({.name = name}, 1);
    agents_.folders[name] = recording;
    cluster_.NodeNamed(name)->TakePush(std::make_shared<NodeUsage>(), now_.mono + 1000h);
  }

  void Warn(const std::string& node, int64_t second) {
    cluster_.NodeNamed(node)->SetNews({.warned_at = kMidnight + second * 1s});
  }

  void RunUntil(int64_t second) {
    for (; now_.wall < kMidnight + second * 1s; now_ = {now_.wall + 1s, now_.mono + 1s}) {
      for (Replica& replica : replicas_) replica.writer.Step(now_, /*trusts_clock=*/true);
      for (Replica& replica : replicas_) replica.puller.Step(now_);
    }
  }

  void SkipTo(int64_t second) {
    const Duration skipped = kMidnight + second * 1s - now_.wall;
    now_ = {now_.wall + skipped, now_.mono + skipped};
  }

  std::map<std::string, Past> Read(const query::v1::Query& query,
                                   const archive::SpansByNode& known = {}) {
    archive::Catalog& catalog = replicas_.back().catalog;
    const TimeRange range{FromUnixSeconds(query.since()), FromUnixSeconds(query.until())};
    archive::Volume volume(folder_);
    const archive::Answers answers =
        archive::ReadAnswers(
            {query, "", known, catalog.FindFiles(range, "", known), MonoTime::max()}, volume,
            catalog)
            .value();
    shortfall_ = answers.shortfall;
    std::map<std::string, Past> pasts;
    for (const auto& [node, packed] : answers.nodes) pasts[node] = PastOf(packed);
    return pasts;
  }

  Past ReadA(TimeRange range, Duration step, const Spans& known = {}) {
    return Read(HistoryQuery(range, step), {{"a", known}})["a"];
  }

  // Sorted by name.
  std::vector<std::string> Files(const std::string& ending = ".v1") const {
    std::vector<std::string> paths;
    for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
      if (entry.path().string().ends_with(ending)) paths.push_back(entry.path());
    }
    std::ranges::sort(paths);
    return paths;
  }

  // As a replica that has just started, and has no agents.
  void ReplaceReplicasAndNodes() {
    for (const auto& [name, recording] : agents_.folders) cluster_.RemoveNode(name);
    replicas_.clear();
    AddReplica().writer.Step(now_, /*trusts_clock=*/false);
  }

  std::string folder_ = testing::TempDir() + "archive-XXXXXX";
  FolderAgents agents_;
  cluster::Cluster cluster_;
  std::list<Replica> replicas_;
  Instant now_{kMidnight, MonoNow()};
  std::string shortfall_;
};

TEST_F(Archiving, KeepsEachSummaryOfAllNodesInOneFileAndSaysWhatWasNotRecorded) {
  const MadeUpRecording whole({{}}, 900);
  const MadeUpRecording holed({{.suffix = "2"}}, 900, {}, {400, 430});
  AddNode("a", whole.folder);
  AddNode("../b \n", holed.folder);
  AddReplica();
  RunUntil(960);
  EXPECT_EQ(Files().size(), 3);
  ReplaceReplicasAndNodes();

  auto pasts = Read(HistoryQuery(Seconds(0, 1200), 5min));
  EXPECT_EQ(pasts["a"].covered, Spans(Seconds(0, 900)));
  EXPECT_EQ(pasts["a"].summaries, 3);
  EXPECT_EQ(pasts["a"].peak_working_sets["web-1"], 100 * kMebibyte);
  EXPECT_EQ(pasts["../b \n"].seconds, 870);
  EXPECT_THAT(pasts["../b \n"].covered.ranges(), ElementsAre(Seconds(0, 400), Seconds(430, 900)));

  query::v1::Query query = HistoryQuery(Seconds(0, 900), 5min);
  query.set_namespace_name("other");
  pasts = Read(query);
  EXPECT_EQ(pasts["a"].covered, Spans(Seconds(0, 900)));
  EXPECT_THAT(pasts["a"].peak_working_sets, IsEmpty());
  query.clear_namespace_name();
  query.set_is_about_node(true);
  EXPECT_THAT(Read(query)["a"].peak_working_sets, ElementsAre(testing::Key("host")));
  EXPECT_EQ(ArchiveProblem(), "");
}

TEST_F(Archiving, HasTheMinutesBeforeAWarningThoughTheNodeGoesAtOnce) {
  const MadeUpRecording recording({{}}, 701, {Warning(700)});
  AddNode("a", recording.folder);
  AddReplica();
  RunUntil(701);
  Warn("a", 700);
  RunUntil(704);
  cluster_.RemoveNode("a");
  replicas_.front().writer.Finish(now_);
  ReplaceReplicasAndNodes();

  const Past seconds = ReadA(Seconds(0, 900), 1s);
  EXPECT_EQ(seconds.covered, Spans(Seconds(0, 701)));
  EXPECT_EQ(seconds.summaries, 1);
  for (const Duration step : {1s, 60s, 300s, 900s}) {
    EXPECT_EQ(ReadA(Seconds(0, 900), step).seconds, 701) << step / 1s;
    EXPECT_EQ(ReadA(Seconds(450, 650), step).seconds, 200) << step / 1s;
  }
}

TEST_F(Archiving, GivesNoSecondThatTheAgentHasGiven) {
  const MadeUpRecording recording({{}}, 900, {Warning(800)});
  AddNode("a", recording.folder);
  AddReplica();
  RunUntil(990);
  EXPECT_THAT(
      replicas_.back().catalog.FindFiles(Seconds(0, 900), "", {{"a", Spans(Seconds(0, 900))}}),
      IsEmpty());
  // Only the last step has seconds, so the one before is left out as a whole.
  Spans known(Seconds(500, 700));
  const Past past = ReadA(Seconds(0, 900), 5min, known);
  EXPECT_THAT(past.covered.ranges(), ElementsAre(Seconds(0, 300), Seconds(700, 900)));
  EXPECT_EQ(past.seconds, 500);
}

TEST_F(Archiving, CatchesUpOnSummariesAndWarningsAndPassesOverDaysWithoutAnAgent) {
  constexpr int64_t kLater = 5 * 86'400;
  const MadeUpRecording recording({{}}, kLater + 300, {Warning(200)}, {600, kLater});
  AddNode("a", recording.folder);
  SkipTo(kLater + 320);
  AddReplica();
  RunUntil(kLater + 350);
  EXPECT_LT(agents_.queries, 8);
  EXPECT_EQ(ReadA(Seconds(0, kLater + 300), 5min).seconds, 900);
  EXPECT_EQ(ReadA(Seconds(0, 600), 1s).summaries, 1);

  // The next replica learns from the files that nothing is left to do, but for where it all begins.
  const auto files = Files();
  replicas_.clear();
  AddReplica();
  RunUntil(kLater + 500);
  EXPECT_EQ(Files(), files);
}

TEST_F(Archiving, ACrashLoopCostsAFewQueriesAndAFileAMinute) {
  const MadeUpRecording recording({{}}, 900);
  AddNode("a", recording.folder);
  AddReplica();
  for (int64_t second = 1; second < 900; ++second) {
    RunUntil(second + 1);
    Warn("a", second);
  }
  RunUntil(1020);
  EXPECT_LE(agents_.queries, 15 * 8 + 10);
  EXPECT_LE(Files("seconds.v1").size(), 17 + 5);
  EXPECT_EQ(ReadA(Seconds(0, 900), 1s).seconds, 900);
}

TEST_F(Archiving, TwoReplicasWriteOnceAndEitherGoesOnAlone) {
  const MadeUpRecording recording({{}}, 1500, {Warning(700)});
  AddNode("a", recording.folder);
  AddReplica();
  AddReplica();
  RunUntil(701);
  Warn("a", 700);
  RunUntil(1100);
  EXPECT_EQ(Files("summaries.v1").size(), 3);
  std::set<std::string> writers;
  for (const std::string& path : Files()) writers.insert(path.substr(path.find("Z-"), 10));
  EXPECT_EQ(writers.size(), 1);
  replicas_.pop_front();
  RunUntil(1560);
  EXPECT_EQ(ReadA(Seconds(0, 1500), 5min).seconds, 1500);
}

TEST_F(Archiving, DuplicateFilesCountOnceAndForeignOnesAreLeftAlone) {
  const MadeUpRecording recording({{}}, 600, {Warning(500)});
  AddNode("a", recording.folder);
  AddReplica();
  RunUntil(700);
  for (std::string path : Files()) {
    const std::string original = path;
    fs::copy(original, path.replace(path.find("Z-") + 2, 8, "0000cafe"));
    fs::copy(original, original + ".bak");
  }
  ReplaceReplicasAndNodes();
  for (const Duration step : {1s, 300s}) EXPECT_EQ(ReadA(Seconds(0, 600), step).seconds, 600);
  const auto foreign = Files(".bak");
  SkipTo(31 * 86'400);
  RunUntil(31 * 86'400 + 1);
  EXPECT_THAT(Files(), IsEmpty());
  EXPECT_EQ(Files(".bak"), foreign);
  EXPECT_EQ(ArchiveProblem(), "");
}

TEST_F(Archiving, AHalfWrittenFileIsReportedAndMadeGood) {
  const MadeUpRecording recording({{}}, 300);
  AddNode("a", recording.folder);
  AddNode("b", recording.folder);
  AddReplica();
  RunUntil(400);
  const std::string path = Files().at(0);
  const uint64_t size = fs::file_size(path);
  const std::string whole = folder_ + "/whole";
  fs::copy(path, whole);
  for (const auto& [left, is_padded, nodes] : std::vector<std::tuple<uint64_t, bool, size_t>>{
           {0, false, 0}, {20, false, 0}, {size - 10, false, 1}, {size - 10, true, 1}}) {
    for (const std::string& other : Files()) fs::remove(other);
    fs::copy(whole, path);
    fs::resize_file(path, left);
    if (is_padded) fs::resize_file(path, size);
    ReplaceReplicasAndNodes();
    EXPECT_THAT(ArchiveProblem(), HasSubstr(path));
    EXPECT_EQ(Read(HistoryQuery(Seconds(0, 300), 5min)).size(), nodes) << left;

    AddNode("a", recording.folder);
    AddNode("b", recording.folder);
    RunUntil((now_.wall - kMidnight) / 1s + 60);
    auto pasts = Read(HistoryQuery(Seconds(0, 300), 5min));
    EXPECT_EQ(pasts["a"].seconds + pasts["b"].seconds, 600) << left;
  }
}

TEST_F(Archiving, ACorruptBlockIsMissingUntilItIsFetchedAgain) {
  const MadeUpRecording recording({{}}, 600);
  AddNode("a", recording.folder);
  AddReplica();
  RunUntil(700);
  std::fstream(Files().at(0)).seekp(-10, std::ios::end) << "corrupt";
  EXPECT_EQ(ReadA(Seconds(0, 600), 5min).covered, Spans(Seconds(300, 600)));
  EXPECT_EQ(shortfall_, "a file of the archive cannot be read");
  EXPECT_THAT(ArchiveProblem(), HasSubstr("checksum is wrong"));
  RunUntil(720);
  EXPECT_EQ(ReadA(Seconds(0, 600), 5min).seconds, 600);
  EXPECT_EQ(shortfall_, "");
}

TEST_F(Archiving, AMissingOrEmptiedVolumeIsReportedAndThenFilled) {
  const MadeUpRecording recording({{}}, 600, {Warning(200)});
  AddNode("a", recording.folder);
  fs::remove(folder_);
  AddReplica();
  RunUntil(201);
  Warn("a", 200);
  RunUntil(620);
  EXPECT_THAT(ArchiveProblem(), HasSubstr(folder_ + ": No such file"));
  for (const int64_t until : {680, 800}) {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
    RunUntil(until);
    const Past past = ReadA(Seconds(0, 600), 1s);
    EXPECT_EQ(past.seconds, 600);
    EXPECT_EQ(past.summaries, 1);
  }
}

TEST_F(Archiving, AFileThatDoesNotFitIsReportedAndWrittenLater) {
  const MadeUpRecording recording({{}}, 300);
  AddNode("a", recording.folder);
  AddReplica();
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit tight{100, limit.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  RunUntil(400);
  setrlimit(RLIMIT_FSIZE, &limit);
  signal(SIGXFSZ, handler);
  EXPECT_THAT(ArchiveProblem(), HasSubstr("File too large"));
  EXPECT_THAT(Files(), IsEmpty());
  EXPECT_EQ(ReadA(Seconds(0, 300), 5min).covered, Spans());

  cluster_.RemoveNode("a");
  RunUntil(420);
  EXPECT_EQ(ReadA(Seconds(0, 300), 5min).seconds, 300);
}

TEST_F(Archiving, HidesAnEarlierNamespaceOfTheSameName) {
  const MadeUpRecording recording({{.end = 100}, {.suffix = "2", .first = 400}}, 600);
  AddNode("a", recording.folder);
  AddReplica();
  RunUntil(700);
  query::v1::Query query = HistoryQuery(Seconds(0, 600), 5min);
  query.set_namespace_name("shop");
  EXPECT_EQ(Read(query)["a"].peak_working_sets.size(), 2);
  query.set_namespace_uid("new");
  query.set_namespace_created_at(ToUnixSeconds(kMidnight + 50s));
  EXPECT_THAT(Read(query)["a"].peak_working_sets, ElementsAre(testing::Key("web-2")));
}

TEST(ArchiveAdmission, StoresNoPodThatTheApiServerDeniesAndNoOtherTime) {
  cluster::Cluster cluster;
  cluster.directory.PutNamespace("shop", {"shop", WallNow() - 100h}, 1);
  cluster.directory.RemovePodsBefore(1, MonoNow() - 3h);
  cluster.directory.NotePodsCaughtUp();
  const WallTime time = Floor(WallNow() - 10min, 1s);
  Moment moment{time, time};
  moment.rows.push_back({MakeEntity({.name = "host"})});
  MadeUpPod{.first = (time - kMidnight) / 1s}.AddRows((time - kMidnight) / 1s, moment);
  history::BlockBuilder builder;
  builder.Add(moment);
  query::v1::Answer answer;
  *answer.add_blocks() = builder.Take();
  query::Packer packer;
  ASSERT_TRUE(packer.Add(answer).ok());
  const std::string packed = packer.Finish().value();
  const auto admit = [&](archive::Kind kind, WallTime asked, const cluster::Directory& directory) {
    return archive::AdmitPart({"a", kind, {asked, asked}}, packed, directory);
  };

  const archive::Part whole = admit(archive::kSeconds, time, cluster::Cluster().directory)->part;
  const archive::Part refused = admit(archive::kSeconds, time, cluster.directory)->part;
  EXPECT_THAT(whole.namespaces, ElementsAre(archive::NamespaceHash("shop")));
  EXPECT_THAT(refused.namespaces, IsEmpty());
  EXPECT_LT(refused.bytes.size(), whole.bytes.size());
  EXPECT_TRUE(absl::IsDataLoss(admit(archive::kSeconds, time + 1s, cluster.directory).status()));
  EXPECT_TRUE(absl::IsDataLoss(admit(archive::kSummaries, time, cluster.directory).status()));
  ClearProblem(Problem::kFalseClaims);
}

TEST_F(Archiving, TheOldestGoFirstAndAreNotFetchedAgain) {
  const MadeUpRecording recording({{}}, 1500);
  AddNode("a", recording.folder);
  AddReplica({.max_bytes = 3 * 4096});
  RunUntil(1700);
  EXPECT_EQ(ReadA(Seconds(0, 1500), 5min).covered, Spans(Seconds(600, 1500)));
  EXPECT_EQ(replicas_.back().catalog.OldestTime(), kMidnight + 600s);
  EXPECT_THAT(Files(), ElementsAre(HasSubstr("-3-"), HasSubstr("-4-"), HasSubstr("-5-")));
}

TEST(ArchiveCatalog, SecondsNeverPushSummariesOutOfTheirHalf) {
  archive::Catalog catalog;
  for (uint32_t i = 0; i < 8; ++i) {
    const archive::Part part{"a", i < 2 ? archive::kSummaries : archive::kSeconds,
                             Seconds(i * 300, i * 300 + 300)};
    catalog.AddFile({kMidnight, 1, i, part.kind}, 4096, {&part});
  }
  const auto serials = [&](uint64_t files) {
    std::vector<uint32_t> chosen;
    for (const auto& name : catalog.ChooseToRemove(kEpoch, files * 4096)) {
      chosen.push_back(name.serial);
    }
    return chosen;
  };
  EXPECT_THAT(serials(8), IsEmpty());
  EXPECT_THAT(serials(6), ElementsAre(2, 3));
  EXPECT_THAT(serials(2), ElementsAre(2, 3, 4, 5, 6, 0));
}

// tests/archives/v1 was made from tests/recordings/v1. It must open for good, so never make it
// anew.
TEST_F(Archiving, TheKeptSampleOpens) {
  constexpr WallTime kKill = FromUnixSeconds(1'798'517'053);
  fs::copy(InSourceDir("tests/archives/v1"), folder_, fs::copy_options::recursive);
  ReplaceReplicasAndNodes();
  Past past = Read(HistoryQuery({kKill - 1h, kKill + 1h}, 5min))["lab-node"];
  EXPECT_EQ(past.covered, Spans({kKill - 54s, kKill + 114s}));
  EXPECT_EQ(past.summaries, 2);
  EXPECT_EQ(past.peak_working_sets["leaky-lab-node"], 64'499'712);
  past = Read(HistoryQuery({kKill - 3s, kKill - 3s}, 1s))["lab-node"];
  EXPECT_EQ(past.summaries, 0);
  EXPECT_EQ(past.peak_working_sets["leaky-lab-node"], 62'410'752);
  EXPECT_EQ(ArchiveProblem(), "");
}

// With its real threads and clock. To open a FIFO is to hang as on a dead mount.
TEST_F(Archiving, AHungVolumeFailsQueriesAndHoldsUpNoStop) {
  const MadeUpRecording recording({{}}, 300);
  AddNode("a", recording.folder);
  AddReplica();
  RunUntil(400);
  cluster::ServerHealth health;
  std::optional<cluster::Archive> threaded(std::in_place, folder_, cluster_, health);
  threaded->Start(agents_);
  const auto ask = [&](TimeRange range) {
    std::promise<absl::StatusOr<archive::Answers>> answers;
    threaded->Ask(HistoryQuery(range, 5min), "", {},
                  [&](auto given) { answers.set_value(std::move(given)); });
    return answers.get_future().get();
  };
  ASSERT_TRUE(Eventually([&] { return ask(Seconds(0, 300)).value().shortfall.empty(); }));
  EXPECT_EQ(ask(Seconds(0, 300))->nodes.size(), 1);
  EXPECT_EQ(threaded->ArchivedSince(), kMidnight);

  const std::string path = Files().at(0);
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_EQ(ask(Seconds(0, 300)).status().message(), "the archive's volume does not answer");
  EXPECT_THAT(ArchiveProblem(), HasSubstr("does not answer"));
  EXPECT_TRUE(ask(Seconds(600, 900)).ok());
  threaded.reset();
  // The thread that was left behind now goes on without its Archive.
  const Descriptor other_end(open(path.c_str(), O_WRONLY));
  // ArchiveProblem would clear a report that came just after it had looked.
  EXPECT_TRUE(Eventually([&] {
    return AllProblems()[static_cast<size_t>(Problem::kArchive)].detail.starts_with(path);
  }));
}

}  // namespace
}  // namespace cristat::test::archives
