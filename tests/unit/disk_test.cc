// Walks of directories, and the space of whole filesystems.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <deque>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/node/collectors/disk/disk_walk.h"
#include "agent/node/collectors/disk/space_reader.h"
#include "agent/node/collectors/disk/volume_folders.h"
#include "agent/node/collectors/disk/walked_folder.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

// Bytes and inodes, in a form that GoogleTest can print.
using Use = std::pair<uint64_t, uint64_t>;

Use UseOf(const DiskUse& use) { return {use.bytes, use.inodes}; }

Use Du(const std::string& path) {
  return {std::stoull(OutputOf("du -sx --block-size=1 '" + path + "'")),
          std::stoull(OutputOf("du -sx --inodes '" + path + "'"))};
}

Use Finish(DiskWalk& walk, size_t entries_per_step = 1000) {
  while (!walk.Advance(entries_per_step)) continue;
  return UseOf(walk.result().value());
}

Use Walk(const std::string& path, size_t entries_per_step = 1000) {
  DiskWalk walk(path);
  return Finish(walk, entries_per_step);
}

// Incompressible bytes, which take their full size on any filesystem.
std::string Noise(size_t size) {
  std::mt19937 random(size);
  std::string noise(size, '\0');
  std::ranges::generate(noise, [&] { return static_cast<char>(random()); });
  return noise;
}

// Entries that cost little to make.
void Fill(const Tree& tree, const std::string& folder, int entries) {
  tree.Write(folder + "/file", "");
  for (int i = 0; i < entries; ++i) tree.HardLink(absl::StrCat(folder, "/", i), folder + "/file");
}

std::string Nest(int levels) {
  std::string path;
  for (int i = 0; i < levels; ++i) path += "/d";
  return path;
}

TEST(DiskWalk, CountsAFileWithThreeLinksOnce) {
  const Tree tree;
  tree.Write("a", Noise(10 * kMiB));
  tree.HardLink("b", "a");
  tree.HardLink("folder/c", "a");
  const Use use = Walk(tree.root());
  EXPECT_EQ(use, Du(tree.root()));
  EXPECT_EQ(use.first / kMiB, 10);
  EXPECT_EQ(use.second, 3);
}

TEST(DiskWalk, CountsNoHoleFollowsNoLinkAndOpensNoPipe) {
  const Tree tree;
  tree.Write("outside/large", Noise(kMiB));
  tree.Write("layer/sparse", "x");
  ASSERT_EQ(truncate(tree.Path("layer/sparse").c_str(), 1 << 30), 0);
  ASSERT_EQ(mkfifo(tree.Path("layer/pipe").c_str(), 0600), 0);
  tree.Symlink("layer/to-folder", tree.Path("outside"));
  tree.Symlink("layer/to-file", "../outside/large");
  tree.Symlink("layer/loop", ".");
  const Use use = Walk(tree.Path("layer"));
  EXPECT_EQ(use, Du(tree.Path("layer")));
  EXPECT_LT(use.first, kMiB);
  EXPECT_FALSE(DiskWalk(tree.Path("layer/to-folder")).result());
}

TEST(DiskWalk, StaysOnOneFilesystem) {
  struct stat outer {};
  struct stat inner {};
  if (stat("/dev", &outer) != 0 || stat("/dev/pts/ptmx", &inner) != 0 ||
      outer.st_dev == inner.st_dev || !DiskWalk("/dev").result()) {
    GTEST_SKIP() << "needs a filesystem mounted at /dev/pts";
  }
  DiskWalk walk("/dev");
  while (!walk.Advance(1000)) continue;
  if (walk.error() == EACCES) GTEST_SKIP() << "needs to read all of /dev";
  EXPECT_EQ(UseOf(walk.result().value()), Du("/dev"));
}

TEST(DiskWalk, DescendsTenThousandLevelsWithFewDescriptors) {
  const Tree tree;
  {
    procfs::Descriptor folder(open(tree.root().c_str(), O_RDONLY));
    for (int level = 0; level < 10'000; ++level) {
      ASSERT_EQ(mkdirat(folder.get(), "d", 0700), 0);
      if (level % 100 == 0) {
        ASSERT_EQ(mkdirat(folder.get(), "side", 0700), 0);
      }
      folder = procfs::Descriptor(openat(folder.get(), "d", O_RDONLY));
    }
  }
  const size_t before = OpenDescriptors();
  DiskWalk walk(tree.root());
  while (!walk.Advance(500)) ASSERT_LT(OpenDescriptors(), before + 32);
  EXPECT_EQ(UseOf(walk.result().value()), Du(tree.root()));
  EXPECT_EQ(OpenDescriptors(), before);
}

TEST(DiskWalk, TakesUpAWideFolderDeepDownWhereItLeftOff) {
  const Tree tree;
  for (int i = 0; i < 200; ++i) tree.Write(absl::StrCat("top", Nest(30), "/", i, "/file"), "x");
  EXPECT_EQ(Walk(tree.root()), Du(tree.root()));
}

TEST(DiskWalk, EqualsDuOnRandomTrees) {
  for (int seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    const auto any = [&](const auto& paths) { return paths[random() % paths.size()]; };
    const Tree tree;
    tree.Write("first", "x");
    std::vector<std::string> folders = {"."};
    std::vector<std::string> files = {"first"};
    for (int i = 0; i < 150; ++i) {
      const std::string path = absl::StrCat(any(folders), "/\n\xff ", i);
      const auto kind = random() % 5;
      if (kind == 0) tree.MakeFolder(folders.emplace_back(path));
      if (kind == 1) tree.MakeFolder(folders.emplace_back(path + Nest(9)));
      if (kind == 2) tree.Write(files.emplace_back(path), Noise(random() % 10'000));
      if (kind == 3) tree.HardLink(path, any(files));
      if (kind == 4) tree.Symlink(path, tree.Path(any(folders)));
    }
    EXPECT_EQ(Walk(tree.root(), 1 + random() % 20), Du(tree.root())) << "seed " << seed;
  }
}

TEST(DiskWalk, SkipsWhatWasRemovedOrReplacedAfterItWasListed) {
  const Tree tree;
  tree.Write("outside/large", Noise(4 * kMiB));
  tree.Write("layer/kept/file", Noise(kMiB));
  for (const char* name : {"tmp1", "tmp2", "tmp3"}) {
    tree.Write(absl::StrCat("layer/", name, "/file"), Noise(kMiB));
  }
  DiskWalk walk(tree.Path("layer"));
  ASSERT_FALSE(walk.Advance(1));
  for (const char* name : {"tmp1", "tmp2", "tmp3"}) tree.Remove(absl::StrCat("layer/", name));
  tree.Symlink("layer/tmp2", "../outside");
  ASSERT_EQ(mkfifo(tree.Path("layer/tmp3").c_str(), 0600), 0);
  EXPECT_EQ(Finish(walk).first / kMiB, 1);
}

TEST(DiskWalk, SurvivesFilesThatComeAndGoAllTheTime) {
  const Tree tree;
  tree.Write("kept", Noise(kMiB));
  std::atomic<int> rounds = 0;
  const std::jthread churn([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++rounds) {
      Fill(tree, "tmp", 50);
      tree.Remove("tmp");
    }
  });
  while (rounds < 50) ASSERT_EQ(Walk(tree.root()).first / kMiB, 1);
}

TEST(DiskWalk, IsNotLedOutsideByAFolderThatMovesWhileItIsInThere) {
  for (int steps = 60; steps < 140; steps += 7) {
    const Tree tree;
    for (int i = 0; i < 20; ++i) tree.Write(absl::StrCat("outside/", i, "/large"), Noise(1 << 16));
    tree.Write("layer/kept", "x");
    tree.MakeFolder("layer" + Nest(40));
    const Use whole = Du(tree.Path("layer"));
    DiskWalk walk(tree.Path("layer"));
    for (int i = 0; i < steps; ++i) walk.Advance(1);
    tree.Move("layer" + Nest(22), "outside/moved");
    const Use use = Finish(walk);
    EXPECT_LE(use.first, whole.first) << steps;
    EXPECT_LE(use.second, whole.second) << steps;
    EXPECT_GT(use.second, 20) << steps;
  }
}

TEST(DiskWalk, FailsRatherThanCountTooLittleWhenNoDescriptorIsFree) {
  const Tree tree;
  tree.Write("folder/file", "x");
  DiskWalk walk(tree.root());
  rlimit limit{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  const rlimit none{0, limit.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const bool ended = walk.Advance(1000);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  EXPECT_TRUE(ended);
  EXPECT_FALSE(walk.result());
  EXPECT_EQ(walk.error(), EMFILE);
}

bool Step(WalkedFolder& folder) {
  return folder.Advance([] { return false; }, /*max_walks=*/4);
}

TEST(WalkedFolder, ALongWalkIsNotRestartedAndIsStampedWithItsStart) {
  Clock clock;
  const Tree tree;
  Fill(tree, "large", 3000);
  WalkContext context;
  WalkedFolder folder(tree.Path("large"), context);
  const WallTime start = WallNow();
  int taken = 1;
  for (; taken < 100 && !Step(folder); ++taken) {
    clock.Advance(10s);
    folder.MarkDue();
  }
  EXPECT_GT(taken, 1);
  EXPECT_EQ(folder.last().value().time, start);
  EXPECT_EQ(UseOf(*folder.last()), Du(tree.Path("large")));
  EXPECT_FALSE(Step(folder));
  EXPECT_EQ(context.walks, 0);

  folder.MarkDue();
  EXPECT_FALSE(Step(folder));
  EXPECT_EQ(context.walks, 1);
  EXPECT_EQ(folder.last()->time, start);
}

TEST(WalkedFolder, FewLongWalksRunAtOnceAndSmallFoldersDoNotWaitForThem) {
  const Tree tree;
  Fill(tree, "large", 3000);
  Fill(tree, "small", 3);
  WalkContext context;
  std::deque<WalkedFolder> large;
  for (int i = 0; i < 12; ++i) Step(large.emplace_back(tree.Path("large"), context));
  WalkedFolder small(tree.Path("small"), context);
  EXPECT_TRUE(Step(small));
  for (int round = 0; round < 100; ++round) {
    ASSERT_LE(context.walks, 4);
    for (WalkedFolder& folder : large) Step(folder);
  }
  for (const WalkedFolder& folder : large) EXPECT_TRUE(folder.last());
}

TEST(WalkedFolder, AFailedWalkKeepsTheLastResultAndOnlyAMissingFolderIsNoFault) {
  const Tree tree;
  Fill(tree, "layer", 1);
  WalkContext context;
  WalkedFolder folder(tree.Path("layer"), context);
  ASSERT_TRUE(Step(folder));
  const WallTime time = folder.last()->time;
  tree.Remove("layer");
  folder.MarkDue();
  EXPECT_FALSE(Step(folder));
  EXPECT_EQ(context.faults.count, 0);
  tree.Write("layer", "");
  folder.MarkDue();
  EXPECT_FALSE(Step(folder));
  EXPECT_EQ(context.faults.first, tree.Path("layer: Not a directory"));
  EXPECT_EQ(folder.last()->inodes, 2);
  EXPECT_EQ(folder.last()->time, time);
}

TEST(SmallFolder, EqualsAWalkAfterEachOfManyRandomChanges) {
  const Tree tree;
  tree.MakeFolder("top");
  Clock clock(Clock::kRunning);
  SmallFolder folder;
  std::mt19937 random(13);
  for (int change = 0; change < 150; ++change) {
    const std::string parent = "top" + Nest(static_cast<int>(random() % 3));
    const std::string file = absl::StrCat(parent, "/", random() % 4);
    if (random() % 3 == 0 && procfs::Exists(tree.Path(file))) {
      tree.Remove(parent != "top" && random() % 4 == 0 ? parent : file);
    } else {
      tree.Write(file, Noise(random() % 20'000));
    }
    ASSERT_EQ(UseOf(folder.MeasureTree(tree.Path("top")).value()), Walk(tree.Path("top")))
        << "change " << change;
    // The second half trusts its listings, so the filesystem's clock must tick between changes.
    if (change == 75) clock.StepWall(1h);
    if (change >= 74) std::this_thread::sleep_for(11ms);
  }
}

TEST(SmallFolder, LeavesHardLinksAndManyEntriesToAWalk) {
  const Tree tree;
  Fill(tree, "linked", 1);
  EXPECT_FALSE(SmallFolder().MeasureTree(tree.Path("linked")));
  for (size_t i = 0; i <= SmallFolder::kMaxEntries; ++i) tree.Write(absl::StrCat("many/", i), "");
  EXPECT_FALSE(SmallFolder().MeasureTree(tree.Path("many")));
}

TEST(SpaceReader, AHungMountCostsOneCallAndOnlyItsOwnFigures) {
  // Shared, because the hung call may end after the test.
  struct Server {
    std::atomic<bool> gone = false;
    std::atomic<int> calls = 0;
  };
  const auto server = std::make_shared<Server>();
  SpaceReader reader([server](const std::string& path) {
    if (path == "nfs") {
      ++server->calls;
      Eventually([&] { return !server->gone; });
    }
    return Space{.capacity = 7};
  });
  const auto refresh = [&] {
    Faults faults;
    reader.Refresh({"a", "nfs", "b"}, faults);
    return faults;
  };
  ASSERT_TRUE(Eventually([&] { return refresh().count == 0; }));
  const WallTime last_answer = reader.Find("nfs").value().time;

  server->gone = true;
  server->calls = 0;
  for (int i = 0; i < 5; ++i) {
    const WallTime before = WallNow();
    EXPECT_GE(refresh().count, 1);
    EXPECT_TRUE(Eventually([&] {
      return reader.Find("a").value().time >= before && reader.Find("b").value().time >= before;
    }));
  }
  EXPECT_TRUE(Eventually([&] { return refresh().first == "nfs: the mount does not answer"; }));
  EXPECT_EQ(server->calls, 1);
  EXPECT_EQ(reader.Find("nfs").value().time, last_answer);

  server->gone = false;
  EXPECT_TRUE(Eventually([&] { return refresh().count == 0; }));
  EXPECT_GT(reader.Find("nfs").value().time, last_answer);
}

TEST(SpaceReader, AMountThatHangsFromTheStartHoldsUpNeitherRefreshNorTheEnd) {
  const auto hangs = std::make_shared<std::atomic<bool>>(true);
  const auto returned = std::make_shared<std::atomic<bool>>(false);
  {
    SpaceReader reader([hangs, returned](const std::string& /*path*/) {
      Eventually([&] { return !*hangs; });
      *returned = true;
      return Space();
    });
    Faults faults;
    reader.Refresh({"nfs"}, faults);
    EXPECT_EQ(faults.count, 1);
    EXPECT_FALSE(reader.Find("nfs"));
  }
  EXPECT_FALSE(*returned);
  *hangs = false;
  EXPECT_TRUE(Eventually([&] { return returned->load(); }));
}

TEST(SpaceReader, MeasuresTheSizeThatDfDoes) {
  const Tree tree;
  EXPECT_EQ(
      MeasureSpace(tree.root()).value().capacity,
      std::stoull(OutputOf("df --block-size=1 --output=size '" + tree.root() + "' | sed 1d")));
  EXPECT_FALSE(MeasureSpace(tree.Path("missing")));
}

TEST(Volumes, OnlyAPathInAPersistentOneHasATail) {
  EXPECT_EQ(PersistentVolumeTail("/pods/kubelet/pods/u1/volumes/kubernetes.io~csi/pv/mount"),
            "u1/volumes/kubernetes.io~csi/pv/mount");
  EXPECT_EQ(PersistentVolumeTail("/k/pods/u1/volumes/kubernetes.io~secret/s"), "");
  EXPECT_EQ(PersistentVolumeTail("/k/pods/u1/volume-subpaths/v/app/0"), "");
}

TEST(Volumes, AUidCannotLeadOutOfKubeletsFolder) {
  Sandbox sandbox;
  for (const char* uid : {"", "..", "a/../../.."}) {
    sandbox.uid = uid;
    EXPECT_EQ(PodFolder("/var/lib/kubelet", sandbox), "") << uid;
  }
}

class DiskCollecting : public testing::Test {
 protected:
  DiskCollecting() {
    node_.context.has_runtime = true;
    pod_.uid = "0a1b2c";  // of a static pod; the API server knows it by another
    pod_.labels = {{"io.kubernetes.pod.uid", "1111-2222"}};
    app_.writable_layer = "/snapshots/2/fs";
    tree_.Write("host/snapshots/2/fs/written", Noise(kMiB));
  }

  // On a thread of its own, because it lowers that thread's priority. Requeue the I/O class.
  int64_t Collect() {
    node_.Publish();
    int64_t priority = 0;
    std::thread([&] {
      Collector& collector = node_.CollectorOf(MakeDiskCollector);
      for (Scope scope = Scope::kAll;
           collector.Collect(node_.store.InputsForSweep(), scope).resume_after;) {
        scope = Scope::kNewTargets;
      }
      priority = syscall(SYS_ioprio_get, 1, 0);
    }).join();
    return priority >> 13;
  }

  static std::string VolumePath(const char* plugin, const char* name) {
    return absl::StrCat("/var/lib/kubelet/pods/0a1b2c/volumes/kubernetes.io~", plugin, "/", name);
  }

  Node node_;
  const Tree& tree_ = node_.tree;
  Sandbox& pod_ = node_.AddPod("web");
  Container& app_ = node_.AddContainer(pod_, "app");
};

TEST_F(DiskCollecting, WalksTheWritableLayerAloneAndNotInTheIdleClass) {
  constexpr int kIdleClass = 3;
  tree_.Write("host/snapshots/1/fs/image", Noise(kMiB));
  Fill(tree_, "host/snapshots/2/fs/many", 3000);
  EXPECT_NE(Collect(), kIdleClass);
  EXPECT_EQ(UseOf(node_.Get(&Frame::writable_layers, app_.target)),
            Du(tree_.Path("host/snapshots/2/fs")));
}

TEST_F(DiskCollecting, ALargeLayerWaitsForItsBudgetUnlessKubeletHasNoOtherCount) {
  Clock clock(Clock::kRunning);
  Fill(tree_, "host/snapshots/2/fs/many", 50'000);
  const auto is_counted_anew = [&](bool has_stats_callers) {
    clock.Advance(1h);
    if (has_stats_callers) node_.store.NoteStatsCall();
    const WallTime start = WallNow();
    Collect();
    return node_.Get(&Frame::writable_layers, app_.target).time >= start;
  };
  EXPECT_TRUE(is_counted_anew(false));
  is_counted_anew(false);  // Uses up the pod's first credit.
  EXPECT_FALSE(is_counted_anew(false));
  EXPECT_TRUE(is_counted_anew(true));
  EXPECT_TRUE(is_counted_anew(true));
}

TEST_F(DiskCollecting, SmallVolumesThatUseUpTheBudgetDoNotStarveALargeLayer) {
  Clock clock(Clock::kRunning);
  Fill(tree_, "host/snapshots/2/fs/many", 3000);
  for (int i = 0; i < 40; ++i) {
    Fill(tree_, "host" + VolumePath("empty-dir", absl::StrCat("small", i).c_str()), 400);
  }
  int counts = 0;
  WallTime last;
  for (int sweep = 0; sweep < 300 && counts < 5; ++sweep) {
    clock.Advance(1h);
    Collect();
    const WallTime time = node_.Get(&Frame::writable_layers, app_.target).time;
    counts += std::exchange(last, time) != time;
  }
  EXPECT_EQ(counts, 5);
}

TEST_F(DiskCollecting, AnEndedContainerIsMeasuredOneLastTime) {
  Collect();
  app_.target.live = false;
  for (const char* name : {"before-the-end", "afterwards"}) {
    tree_.Write(absl::StrCat("host/snapshots/2/fs/", name), "");
    Collect();
    EXPECT_EQ(node_.frame()->writable_layers.FindLast(app_.target.key)->inodes, 3);
  }
}

TEST_F(DiskCollecting, LogsIncludeRotatedOnesOnlyInAFolderOfTheContainersOwn) {
  app_.log_path = "/logs/app/1.log";
  Container& other = node_.AddContainer(pod_, "other");
  other.log_path = "/logs/other.log";
  for (const char* log : {"app/0.log", "app/1.log", "app/1.log.gz", "other.log", "foreign.log"}) {
    tree_.Write(absl::StrCat("host/logs/", log), "line\n");
  }
  Collect();
  EXPECT_EQ(node_.Get(&Frame::logs, app_.target).inodes, 3);
  EXPECT_EQ(node_.Get(&Frame::logs, other.target).inodes, 1);
}

TEST_F(DiskCollecting, LocalVolumesAreFoundByTheRuntimesUidAndPersistentOnesAreNotWalked) {
  tree_.Write("host" + VolumePath("empty-dir", "cache/file"), Noise(kMiB));
  tree_.Write("host" + VolumePath("secret", "token/file"), "x");
  tree_.Write("host" + VolumePath("nfs", "share/file"), "x");
  Collect();
  const std::vector<Volume> volumes = node_.Get(&Frame::local_volumes, pod_.pod).volumes;
  ASSERT_EQ(volumes.size(), 2);
  EXPECT_EQ(volumes[0].name, "cache");
  EXPECT_EQ(UseOf(volumes[0].use), Du(tree_.Path("host" + VolumePath("empty-dir", "cache"))));
  EXPECT_EQ(volumes[0].ephemeral, OutputOf("stat -fc %T '" + tree_.root() + "'") != "tmpfs\n");
  EXPECT_EQ(volumes[1].name, "token");
  EXPECT_FALSE(volumes[1].ephemeral);
}

TEST_F(DiskCollecting, APersistentVolumeIsMeasuredOnlyOnceItIsMounted) {
  node_.context.has_runtime = false;
  tree_.MakeFolder("host" + VolumePath("csi", "mounted/mount"));
  tree_.MakeFolder("host" + VolumePath("csi", "pending/mount"));
  tree_.Write("proc/1/mountinfo", absl::StrCat("50 1 8:16 / ", VolumePath("csi", "mounted/mount"),
                                               " rw - ext4 /dev/sdb rw\n"));
  ASSERT_TRUE(Eventually([&] { return node_.Sweep({MakeFilesystemsCollector}).count == 0; }));
  const std::vector<Volume> volumes = node_.Get(&Frame::persistent_volumes, pod_.pod).volumes;
  ASSERT_EQ(volumes.size(), 1);
  EXPECT_EQ(volumes[0].name, "mounted");
  EXPECT_EQ(volumes[0].space.value().capacity, MeasureSpace(tree_.root()).value().capacity);
}

}  // namespace
}  // namespace cristat::test
