// What procfs/ and cgroups/ make of the kernel's files.

#include <gtest/gtest.h>
#include <libcgroup.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cgroups/block_io.h"
#include "cgroups/cpu.h"
#include "cgroups/hugetlb.h"
#include "cgroups/layout.h"
#include "cgroups/memory.h"
#include "cgroups/paths.h"
#include "cgroups/pids.h"
#include "cgroups/pressure.h"
#include "procfs/mounts.h"
#include "procfs/network.h"
#include "procfs/process.h"
#include "procfs/system.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using cgroups::Controller;
using cgroups::Layout;
using procfs::DeviceNumber;
using procfs::FileReader;
using procfs::KeptFile;

TEST(Numbers, CountsAreWholeOrUnknown) {
  EXPECT_EQ(procfs::ParseCount(" 42\n"), 42);
  EXPECT_EQ(procfs::ParseCount("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(procfs::ParseCount("-8192"), 0);
  for (const char* text : {"", "\n", "-", "18446744073709551616", "12kB", "1 2", "0x10", "max"}) {
    EXPECT_FALSE(procfs::ParseCount(text)) << text;
  }
}

TEST(Numbers, EverySpellingOfNoLimitIsUnlimited) {
  for (const char* text : {"max\n", "-1\n", "9223372036854771712\n", "18446744073709551615\n"}) {
    EXPECT_EQ(procfs::ParseLimit(text), kUnlimited) << text;
  }
  EXPECT_EQ(procfs::ParseLimit("0\n"), 0);
  EXPECT_FALSE(procfs::ParseLimit(""));
}

TEST(ProcFiles, InterfaceNamesMayTouchTheirFiguresAndHoldColons) {
  std::vector<procfs::Interface> rows;
  procfs::ParseInterfaces(
      "Inter-|   Receive  |  Transmit\n"
      " face |bytes    packets errs drop|bytes\n"
      "  eth0:12345678901 20 1 2 0 0 0 0 700 8 3 4 0 0 0 0\n"
      "bond0:1: 5 1 0 0 0 0 0 0 6 1 0 0 0 0 0 0\n"
      "   cut: 5 1 0\n",
      [&](const procfs::Interface& row) { rows.push_back(row); });
  EXPECT_EQ(rows, (std::vector<procfs::Interface>{{"eth0", {12345678901, 20, 1, 2}, {700, 8, 3, 4}},
                                                  {"bond0:1", {5, 1, 0, 0}, {6, 1, 0, 0}}}));
}

TEST(ProcFiles, TheDefaultRouteWithTheLowestMetricWins) {
  EXPECT_EQ(procfs::ParseDefaultRoute("Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\n"
                                      "tun0\t00000000\t0100080A\t0003\t0\t0\t0\t00000080\n"
                                      "*\t00000000\t00000000\t0201\t0\t0\t1\t00000000\n"
                                      "wlan0\t00000000\t0101A8C0\t0003\t0\t0\t600\t00000000\n"
                                      "ens5\t00000000\t0100000A\t0003\t0\t0\t100\t00000000\n"),
            "ens5");
  const auto route = [](const char* prefix, const char* metric, const char* name) {
    const std::string any(32, '0');
    return absl::StrCat(any, " ", prefix, " ", any, " 00 ", any, " ", metric,
                        " 00000001 00000000 00000003 ", name, "\n");
  };
  EXPECT_EQ(procfs::ParseDefaultIpv6Route(route("40", "00000001", "cali1") +
                                          route("00", "00000400", "wlan0") +
                                          route("00", "000000ff", "ens5")),
            "ens5");
  EXPECT_FALSE(procfs::ParseDefaultIpv6Route(route("00", "ffffffff", "lo")));
}

TEST(ProcFiles, AProcessNameCannotPassForTheFieldsAfterIt) {
  const auto stat = procfs::ParseProcessStat(
      "42 (a) R 7 (b) S 1 42 42 0 -1 4194560 90 0 0 0 30 12 5 5 20 0 3 0 250 1000 77 0\n");
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->name, "a) R 7 (b");
  EXPECT_EQ(stat->state, 'S');
  EXPECT_EQ(stat->parent, 1);
  EXPECT_EQ(stat->cpu_ns, 420'000'000);
  EXPECT_EQ(stat->threads, 3);
  EXPECT_EQ(stat->started_ns, 2'500'000'000);
  EXPECT_EQ(stat->resident_pages, 77);
  EXPECT_FALSE(procfs::ParseProcessStat("42 )a( S 1"));
}

TEST(ProcFiles, ThisProcessIsReadAsTheSystemCallsDescribeIt) {
  FileReader reader;
  const auto stat = reader.Parse("/proc/self", "stat", procfs::ParseProcessStat);
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->parent, getppid());
  EXPECT_EQ(reader.Parse("/proc/self", "limits", procfs::ParseOpenFilesLimit),
            sysconf(_SC_OPEN_MAX));
}

TEST(ProcFiles, MountsMayHaveEscapesOptionalFieldsAndNoSource) {
  const std::vector<procfs::Mount> mounts = procfs::ParseMounts(
      "50 1 8:1 / /mnt/a\\040b rw shared:2 master:1 - ext4 /dev/sda1 rw\n"
      "this is no mount\n"
      "51 1 0:40 / /mnt/t rw - tmpfs  rw\n"
      "52 1 0:41 /sub /c rw - overlay overlay rw,lowerdir=/l,upperdir=/a\\054b\n");
  ASSERT_EQ(mounts.size(), 3);
  EXPECT_EQ(mounts[0].mount_point, "/mnt/a b");
  EXPECT_EQ(mounts[0].device, (DeviceNumber{8, 1}));
  EXPECT_EQ(mounts[0].source, "/dev/sda1");
  EXPECT_EQ(mounts[1].type, "tmpfs");
  EXPECT_EQ(mounts[1].source, "");
  EXPECT_EQ(mounts[1].Option("rw"), "");
  EXPECT_EQ(mounts[2].root, "/sub");
  EXPECT_EQ(mounts[2].Option("upperdir"), "/a,b");
  EXPECT_FALSE(mounts[2].Option("dir"));
}

TEST(ProcFiles, APathIsWithinAFolderOnlyByWholeNames) {
  EXPECT_TRUE(procfs::IsWithin("/a/b", "/a"));
  EXPECT_TRUE(procfs::IsWithin("/a", "/a/"));
  EXPECT_TRUE(procfs::IsWithin("/a", "/"));
  EXPECT_FALSE(procfs::IsWithin("/ab", "/a"));
}

TEST(ProcFiles, MachineFiguresAreInBaseUnits) {
  const auto stat = procfs::ParseKernelStat("cpu  1 2 4 8 16 32 64 9\ncpu0 1\ncpu1 1\nbtime 17\n");
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->user_ns, 30'000'000);
  EXPECT_EQ(stat->system_ns, kBillion);
  EXPECT_EQ(stat->cpus, 2);
  EXPECT_EQ(stat->boot_time_s, 17);

  const auto memory = procfs::ParseMemoryInfo(
      "MemTotal: 8 kB\nBuffers: 1 kB\nCached: 2 kB\nSwapCached: 9 kB\nSwapTotal: 4 kB\n"
      "SwapFree: 3 kB\n");
  ASSERT_TRUE(memory);
  EXPECT_EQ(memory->total, 8192);
  EXPECT_EQ(memory->cache, 3072);
  EXPECT_EQ(memory->swap_used, 1024);
  EXPECT_FALSE(memory->anonymous);

  EXPECT_EQ(procfs::ParseLoad("0.20 0.18 0.12 1/80 11206\n").value().tasks, 80);
  const auto disks = procfs::ParseDisks(" 259 0 nvme0n1 1 2 3 4 5 6 7 8 9 10 11 12\n 8 1 cut 1\n");
  ASSERT_EQ(disks.size(), 1);
  EXPECT_EQ(disks[0].writes.sectors, 7);
  EXPECT_EQ(disks[0].weighted_ms, 11);
}

TEST(ProcFiles, CoresAndSocketsAreCountedOnAnyArchitecture) {
  const Tree tree;
  procfs::FileReader reader;
  tree.MakeFolder("cpu4");  // Offline.
  EXPECT_FALSE(procfs::ReadCpuTopology(reader, tree.root()).cores);
  for (const auto& [cpu, siblings, socket] : {std::tuple("cpu0", "0-1\n", "0\n"),
                                              {"cpu1", "0-1\n", "0\n"},
                                              {"cpu2", "2\n", "0\n"},
                                              {"cpu3", "3\n", "1\n"}}) {
    tree.Write(std::string(cpu) + "/topology/thread_siblings_list", siblings);
    tree.Write(std::string(cpu) + "/topology/physical_package_id", socket);
  }
  const procfs::CpuTopology topology = procfs::ReadCpuTopology(reader, tree.root());
  EXPECT_EQ(topology.cores, 3);
  EXPECT_EQ(topology.sockets, 2);
}

TEST(ProcFiles, PressureMayLackItsFullLine) {
  EXPECT_EQ(procfs::ParsePressure("some avg10=0.97 avg60=0.81 avg300=0.21 total=860994\n"),
            (procfs::Pressure{{860'994'000, 0.97, 0.81, 0.21}}));
  EXPECT_FALSE(procfs::ParsePressure("some avg10=nan avg60=0.81 avg300=0.21 total=1\n"));
}

TEST(FileReader, ReadsFilesOfAnySizeWhole) {
  const Tree tree;
  FileReader reader;
  for (const size_t size : {8191, 8192, 8193, 100'000, 0}) {
    const std::string text(size, 'x');
    tree.Write("file", text);
    KeptFile file("file");
    EXPECT_EQ(reader.Read(tree.root(), file), text);
    EXPECT_EQ(reader.Read(tree.root(), "file"), text);
  }
}

TEST(FileReader, KeepsFilesOpenAsFarAsTheBudgetReaches) {
  const Tree tree;
  tree.Write("file", "text");
  procfs::DescriptorBudget budget(1);
  FileReader reader(&budget);
  KeptFile second("file");
  {
    KeptFile first("file");
    EXPECT_EQ(reader.Read(tree.root(), first), "text");
    EXPECT_EQ(reader.Read(tree.root(), second), "text");
    EXPECT_TRUE(first.is_open());
    EXPECT_FALSE(second.is_open());
  }
  EXPECT_EQ(reader.Read(tree.root(), second), "text");
  EXPECT_TRUE(second.is_open());
}

TEST(FileReader, ALaterFileOfTheSameNameCountsAsGone) {
  const Tree tree;
  tree.Write("file", "first");
  FileReader reader;
  KeptFile file("file");
  ASSERT_EQ(reader.Read(tree.root(), file), "first");
  tree.Move("file", "old");
  tree.Write("file", "second");
  EXPECT_FALSE(reader.Read(tree.root(), file));
  EXPECT_TRUE(reader.gone());
  EXPECT_EQ(reader.fault_count(), 0);
}

TEST(FileReader, DirectoriesLeaveHalfOfTheBudgetToFiles) {
  const Tree tree;
  tree.Write("file", "text");
  procfs::DescriptorBudget budget(4);
  FileReader reader(&budget);
  const size_t before = OpenDescriptors();
  std::array<procfs::KeptDirectory, 4> directories;
  for (procfs::KeptDirectory& directory : directories) {
    directory.path = tree.root();
    EXPECT_EQ(reader.Read(directory, "file"), "text");
  }
  EXPECT_EQ(OpenDescriptors() - before, 2);
}

TEST(FileReader, AFileThatWasMissingIsFoundOnceItAppears) {
  const Tree tree;
  FileReader reader;
  KeptFile file("file", KeptFile::kOftenMissing);
  ASSERT_FALSE(reader.Read(tree.root(), file));
  tree.Write("file", "text");
  for (int i = 0; i < 100; ++i) reader.Read(tree.root(), file);
  EXPECT_EQ(reader.Read(tree.root(), file), "text");
}

TEST(FileReader, AFaultNamesItsFileAndCause) {
  const Tree tree;
  tree.MakeFolder("folder");
  FileReader reader;
  EXPECT_FALSE(reader.Read(tree.root(), "missing"));
  EXPECT_FALSE(reader.Read(tree.root(), "folder"));
  EXPECT_FALSE(reader.gone());
  const procfs::Faults faults = reader.TakeFaults();
  EXPECT_EQ(faults.count, 1);
  EXPECT_EQ(faults.first, tree.Path("folder: Is a directory"));
}

// One cgroup, "/c".
template <Version kVersion>
class CgroupFiles : public testing::Test {
 protected:
  CgroupFiles() { node_.MakeCgroup("/c"); }

  void Write(const std::string& file, const std::string& text) { node_.Write("/c", file, text); }

  template <typename Reader>
  Reader Open() {
    return Reader(node_.host.layout, "/c");
  }

  cgroups::MemoryUsage ReadMemory() {
    auto memory = Open<cgroups::MemoryReader>();
    return memory.ReadUsage(reader_, memory.ReadTotal(reader_)).value();
  }

  Node node_{kVersion};
  FileReader reader_;
};
using V1Files = CgroupFiles<Version::kV1>;
using V2Files = CgroupFiles<Version::kV2>;

TEST_F(V1Files, OddValuesAndKeysCostNoOtherFigure) {
  Write("memory.stat",
        "total_cache -8192\ntotal_pgfault 99999999999999999999\ntotal_rss 7\ntotal_rss_huge 9\n");
  const cgroups::MemoryUsage memory = ReadMemory();
  EXPECT_EQ(memory.cache, 0);
  EXPECT_FALSE(memory.page_faults);
  EXPECT_EQ(memory.rss, 7);

  Write("cpuacct.stat", "user 40\nsystem 10\nnr_migrations 7\n");
  EXPECT_EQ(Open<cgroups::CpuReader>().ReadModes(reader_),
            (cgroups::CpuModes{400'000'000, 100'000'000}));
}

TEST_F(V1Files, CpuNeedsOnlyItsUsageFile) {
  Write("cpuacct.usage", "123\n");
  EXPECT_EQ(Open<cgroups::CpuReader>().ReadUsage(reader_, true), cgroups::CpuUsage{123});
  EXPECT_EQ(reader_.fault_count(), 0);
}

TEST_F(V1Files, ThrottlingAndCpuLimits) {
  Write("cpu.stat", "nr_periods 10\nnr_throttled 4\nthrottled_time 900\n");
  Write("cpu.cfs_quota_us", "25000\n");
  Write("cpu.shares", "256\n");
  auto cpu = Open<cgroups::CpuReader>();
  EXPECT_EQ(cpu.ReadUsage(reader_, true), (cgroups::CpuUsage{0, 10, 4, 900}));
  EXPECT_EQ(cpu.ReadLimits(reader_), (cgroups::CpuLimits{25000, 100000, 256}));
}

TEST_F(V2Files, ThrottlingAndCpuLimits) {
  Write("cpu.stat",
        "usage_usec 5\nuser_usec 3\nsystem_usec 2\nnr_periods 10\nnr_throttled 4\n"
        "throttled_usec 9\n");
  Write("cpu.max", "25000 100000\n");
  Write("cpu.weight", "10000\n");
  auto cpu = Open<cgroups::CpuReader>();
  EXPECT_EQ(cpu.ReadUsage(reader_, true), (cgroups::CpuUsage{5000, 10, 4, 9000}));
  EXPECT_EQ(cpu.ReadModes(reader_), (cgroups::CpuModes{3000, 2000}));
  EXPECT_EQ(cpu.ReadLimits(reader_), (cgroups::CpuLimits{25000, 100000, 262144, 10000}));
}

TEST_F(V1Files, SwapDoesNotIncludeMemory) {
  Write("memory.usage_in_bytes", "1000\n");
  Write("memory.memsw.usage_in_bytes", "1000\n");
  Write("memory.stat", "total_rss 1000\ntotal_swap 0\n");
  EXPECT_EQ(ReadMemory().swap, 0);
}

TEST_F(V2Files, SwapIsAbsentWithoutItsFileAndHasNoMemoryTakenOff) {
  Write("memory.current", "1000\n");
  EXPECT_FALSE(ReadMemory().swap);
  Write("memory.swap.current", "0\n");
  EXPECT_EQ(ReadMemory().swap, 0);
  Write("memory.swap.current", "300\n");
  EXPECT_EQ(ReadMemory().swap, 300);
}

TEST_F(V2Files, AContainerThatIsKilledAsAWholeCountsOnce) {
  const auto kills = [&](const char* is_group, const char* all, const char* own) {
    Write("memory.oom.group", is_group);
    Write("memory.events", all);
    Write("memory.events.local", own);
    return Open<cgroups::MemoryReader>().ReadOomKills(reader_);
  };
  EXPECT_EQ(kills("1\n", "oom_kill 3\n", "oom_kill 3\noom_group_kill 1\n"), 1);
  EXPECT_EQ(kills("1\n", "oom_kill 6\n", "oom_kill 6\noom_group_kill 2\n"), 2);
  EXPECT_EQ(kills("1\n", "oom_kill 3\n", "oom_kill 3\n"), 1);  // Before Linux 5.17.
  EXPECT_EQ(kills("0\n", "oom_kill 3\n", "oom_kill 3\noom_group_kill 0\n"), 3);
  EXPECT_EQ(kills("1\n", "oom_kill 3\n", "oom_kill 0\noom_group_kill 0\n"), 3);  // In a child.
}

TEST_F(V1Files, OomKillsAreNotTheSwitchOfTheKiller) {
  Write("memory.oom_control", "oom_kill_disable 1\nunder_oom 0\noom_kill 3\n");
  EXPECT_EQ(Open<cgroups::MemoryReader>().ReadOomKills(reader_), 3);
}

TEST_F(V2Files, MaxIsALimitInOneFileAndAKeyInAnother) {
  Write("hugetlb.2MB.current", "4194304\n");
  Write("hugetlb.2MB.rsvd.current", "1\n");
  Write("hugetlb.2MB.max", "max\n");
  Write("hugetlb.2MB.events", "max 0\n");
  const cgroups::Hugetlb pages = Open<cgroups::HugetlbReader>().Read(reader_).value();
  ASSERT_EQ(pages.size(), 1);
  EXPECT_EQ(pages[0], (cgroups::HugePages{"2MB", 4 * kMiB, kUnlimited, 0}));
  EXPECT_EQ(Open<cgroups::PidsReader>().ReadLimit(reader_), kUnlimited);
  EXPECT_EQ(Open<cgroups::MemoryReader>().ReadLimits(reader_).limit, kUnlimited);
}

TEST_F(V1Files, BlockIoSkipsRowsWithoutADeviceAndAddsNoTotals) {
  node_.tree.Remove(node_.PathOf("/c", "blkio.throttle.io_service_bytes_recursive"));
  Write("blkio.throttle.io_service_bytes",
        "(unknown) Read 512\n259:0 Read 4096\n259:0 Total 4096\nTotal 4608\n");
  Write("blkio.throttle.io_serviced", "259:0 Read 1\n259:0 Total 1\nTotal 1\n");
  Write("blkio.io_service_bytes_recursive", "8:0 Read 0\n8:0 Total 0\nTotal 0\n");
  const cgroups::BlockIo io = Open<cgroups::BlockIoReader>().Read(reader_).value();
  ASSERT_EQ(io.size(), 1);
  EXPECT_EQ(io[0], (cgroups::DeviceIo{
                       .device = {259, 0}, .read_bytes = 4096, .reads = 1, .total_bytes = 4096}));
}

TEST_F(V2Files, BlockIoSkipsDevicesWithoutFigures) {
  for (const char* text :
       {"252:0 \n8:0 rbytes=4096 wbytes=0\n", "252:0 8:0 rbytes=4096 wbytes=0 depth=max\n"}) {
    Write("io.stat", text);
    const cgroups::BlockIo io = Open<cgroups::BlockIoReader>().Read(reader_).value();
    ASSERT_EQ(io.size(), 1) << text;
    EXPECT_EQ(io[0], (cgroups::DeviceIo{.device = {8, 0}, .read_bytes = 4096, .written_bytes = 0}));
  }
}

TEST_F(V2Files, ThousandsOfNestedCgroupsAreAllVisited) {
  for (int i = 0; i < 3000; ++i) node_.Write(absl::StrCat("/c/", i), "cgroup.procs", "7\n");
  int processes = 0;
  auto cgroup = Open<cgroups::PidsReader>();
  const auto visit = [&] {
    return cgroup.VisitProcesses(reader_, true, [&](uint64_t pid) { processes += pid == 7; });
  };
  auto visited = visit();
  EXPECT_LT(processes, 100) << "one call takes too long";
  while (visited == cgroups::PidsReader::Visited::kUnfinished) visited = visit();
  EXPECT_EQ(visited, cgroups::PidsReader::Visited::kAll);
  EXPECT_EQ(processes, 3000);
}

TEST(CgroupNames, AreExpandedAsTheirDriverDoes) {
  for (const auto& [name, path] : std::vector<std::pair<const char*, const char*>>{
           {"/kubepods/poda-b/c1/", "/kubepods/poda-b/c1"},
           {"/", "/"},
           {"-.slice", "/"},
           {"a-b_c.slice", "/a.slice/a-b_c.slice"},
           {"a-b.slice:crio:c1", "/a.slice/a-b.slice/crio-c1.scope"},
           {":docker:c1", "/system.slice/docker-c1.scope"},
           {"relative/c1", ""},
           {"", ""}}) {
    EXPECT_EQ(cgroups::ExpandCgroupName(name), path) << name;
  }
}

class Layouts : public testing::Test {
 protected:
  void Mount(const std::string& folder, const char* type, const char* options,
             const char* root = "/") {
    tree_.MakeFolder("cgroup" + folder);
    absl::StrAppend(&table_, "40 1 0:33 ", root, " ", tree_.Path("cgroup" + folder), " rw - ", type,
                    " cgroup rw,", options, "\n");
    tree_.Write("proc/self/mountinfo", table_);
  }

  Layout Discover() { return Layout::Discover(tree_.Path("cgroup"), tree_.Path("proc")).value(); }

  const Tree tree_;
  std::string table_;
  FileReader reader_;
};

TEST_F(Layouts, HybridMountsAreFoundByTheMountTableAndNotByName) {
  Mount("/unified", "cgroup2", "nsdelegate");
  Mount("/cpu,cpuacct", "cgroup", "cpuacct,cpu");
  Mount("/ram", "cgroup", "memory");
  Mount("/pids", "cgroup", "name=pids");
  tree_.Write("cgroup/unified/cgroup.controllers", "\n");
  tree_.Write("cgroup/unified/c/cpu.pressure", "some avg10=0 avg60=0 avg300=0 total=5\n");
  const Layout layout = Discover();
  EXPECT_EQ(layout.Mode(), "hybrid");
  EXPECT_EQ(layout.Locate(Controller::kCpu, "/c").path, tree_.Path("cgroup/cpu,cpuacct/c"));
  EXPECT_EQ(layout.Locate(Controller::kCpuacct, "/c").path, tree_.Path("cgroup/cpu,cpuacct/c"));
  EXPECT_EQ(layout.Locate(Controller::kMemory, "/c").path, tree_.Path("cgroup/ram/c"));
  EXPECT_FALSE(layout.Find(Controller::kPids));
  EXPECT_EQ(cgroups::PressureReader(layout, "/c").Read(reader_).value().cpu.value().some.total_ns,
            5000);
  EXPECT_EQ(layout.CgroupOfProcess("4:cpuset:/x\n2:cpuacct,cpu:/a:b\n0::/y\n"), "/a:b");
}

TEST_F(Layouts, CpuUsageNeedsNoControllerOnV2) {
  tree_.Write("cgroup/cgroup.controllers", "memory pids\n");
  tree_.Write("cgroup/c/cpu.stat", "usage_usec 500\n");
  const Layout layout = Discover();
  EXPECT_EQ(layout.Mode(), "v2");
  EXPECT_EQ(layout.MissingControllers(),
            (std::vector<absl::string_view>{"cpu", "blkio", "hugetlb"}));
  cgroups::CpuReader cpu(layout, "/c");
  EXPECT_EQ(cpu.ReadUsage(reader_, true), cgroups::CpuUsage{500'000});
  EXPECT_EQ(cpu.ReadLimits(reader_), cgroups::CpuLimits{});
}

TEST_F(Layouts, OnANestedNodeTheRootOfTheMountIsTakenOff) {
  Mount("/memory", "cgroup", "memory", "/docker/n1");
  const Layout layout = Discover();
  EXPECT_EQ(layout.CgroupOfProcess("4:memory:/docker/n1/kubepods/podA/c1\n"), "/kubepods/podA/c1");
  EXPECT_EQ(layout.CgroupOfProcess("4:memory:/docker/n1\n"), "/");
  EXPECT_FALSE(layout.CgroupOfProcess("4:memory:/docker/n12/kubepods/podA/c1\n"));
}

TEST_F(Layouts, APathThatLeavesTheCgroupNamespaceIsNeverTakenForAnother) {
  tree_.Write("cgroup/cgroup.controllers", "memory\n");
  tree_.MakeFolder("cgroup/podA/c1");
  const Layout layout = Discover();
  EXPECT_FALSE(layout.CgroupOfProcess("0::/../../podA/c1\n"));
  EXPECT_FALSE(layout.Exists("/../cgroup/podA"));
  EXPECT_FALSE(layout.Exists("/podA/.."));
}

TEST_F(Layouts, TheHostsMountLeadsOutOfTheCgroupNamespace) {
  Mount("", "cgroup2", "nsdelegate", "/../..");
  tree_.Write("cgroup/cgroup.controllers", "memory\n");
  const Layout layout = Discover();
  EXPECT_EQ(layout.CgroupOfProcess("0::/../../podA/c1\n"), "/podA/c1");
  EXPECT_FALSE(layout.CgroupOfProcess("0::/../sibling\n"));
}

TEST_F(Layouts, AFolderWithoutCgroupsIsRefused) {
  tree_.MakeFolder("cgroup/other");
  EXPECT_EQ(Layout::Discover(tree_.Path("cgroup"), tree_.Path("proc")).status().message(),
            "no cgroup hierarchy is mounted there");
}

// Tests on this machine's own cgroups and /proc, which they only read.
class ThisMachine : public testing::Test {
 protected:
  void SetUp() override {
    if (!layout_.ok()) GTEST_SKIP() << "needs cgroups: " << layout_.status().message();
  }

  const std::string root_{cgroups::kDefaultRoot};
  const absl::StatusOr<Layout> layout_ = Layout::Discover(root_, "/proc");
  FileReader reader_;
};

TEST_F(ThisMachine, AMountOfOnlyTheOwnCgroupNamespaceIsRefusedWithTheReason) {
  const Tree proc;
  proc.Write("1/cgroup", "0::/../../init.scope\n");
  const std::string error{Layout::Discover(root_, proc.root()).status().message()};
  EXPECT_NE(error.find("cgroup namespace"), std::string::npos) << error;
}

// Nothing if libcgroup cannot read it.
Count LibcgroupStat(const char* controller, const std::string& cgroup, absl::string_view key) {
  void* iterator = nullptr;
  cgroup_stat stat{};
  Count value;
  for (int error = cgroup_read_stats_begin(controller, cgroup.c_str(), &iterator, &stat);
       error == 0; error = cgroup_read_stats_next(&iterator, &stat)) {
    if (stat.name == key) value = std::strtoull(stat.value, nullptr, 10);
  }
  if (iterator != nullptr) cgroup_read_stats_end(&iterator);
  return value;
}

TEST_F(ThisMachine, CpuTimeLiesBetweenTwoReadingsOfLibcgroup) {
  const bool v1 = layout_->Locate(Controller::kCpuacct, "/").v1();
  const auto theirs = [v1] {
    return v1 ? procfs::Multiply(LibcgroupStat("cpuacct", "/", "user"), 10'000'000)
              : procfs::Multiply(LibcgroupStat("cpu", "/", "user_usec"), 1000);
  };
  const Count before = theirs();
  if (!before) GTEST_SKIP() << "libcgroup finds no CPU accounting here";
  const Count ours = cgroups::CpuReader(*layout_, "/").ReadModes(reader_).value().user_ns;
  EXPECT_GE(ours, before);
  EXPECT_LE(ours, theirs());
}

TEST_F(ThisMachine, PageFaultsLieBetweenTwoReadingsOfLibcgroup) {
  const bool v1 = layout_->Locate(Controller::kMemory, "/").v1();
  const auto theirs = [v1] {
    return LibcgroupStat("memory", "/", v1 ? "total_pgfault" : "pgfault");
  };
  const Count before = theirs();
  if (!before) GTEST_SKIP() << "libcgroup finds no memory controller here";
  cgroups::MemoryReader root(*layout_, "/");
  const Count ours = root.ReadUsage(reader_, root.ReadTotal(reader_)).value().page_faults;
  EXPECT_GE(ours, before);
  EXPECT_LE(ours, theirs());
}

}  // namespace
}  // namespace cristat::test
