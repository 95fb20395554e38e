// How pods and containers are found on the node.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "agent/node/collectors/discovery/cgroup_inventory.h"
#include "agent/node/collectors/discovery/inotify_watcher.h"
#include "agent/node/collectors/discovery/linux_locator.h"
#include "agent/node/collectors/discovery/node_groups.h"
#include "agent/node/runtime/verbose_info.h"
#include "agent/node/sampling/tracker.h"
#include "cgroups/paths.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using runtime::ParseVerboseInfo;

std::string Id(char digit = 'c') { return std::string(63, '1') + digit; }

std::string WithId(absl::string_view text) { return absl::StrReplaceAll(text, {{"ID", Id()}}); }

TEST(VerboseInfo, OfContainerd) {
  const VerboseInfo info = ParseVerboseInfo(R"({
    "pid": 42, "image": "pause:3", "runtimeType": "io.containerd.runc.v2", "runtimeOptions": null,
    "config": {"log_directory": "/logs/web", "linux": {"cgroup_parent": "/kubepods/pod1"}},
    "runtimeSpec": {"root": {"path": "rootfs"}, "linux": {"cgroupsPath": "/kubepods/pod1/s"}}})");
  EXPECT_EQ(info.pid, 42);
  EXPECT_EQ(info.image, "pause:3");
  EXPECT_EQ(info.log_folder, "/logs/web");
  EXPECT_EQ(info.pod_cgroup, "/kubepods/pod1");
  EXPECT_EQ(info.cgroup, "/kubepods/pod1/s");
  EXPECT_FALSE(info.isolated);
}

TEST(VerboseInfo, OfCrioWhateverParentAPodsAnnotationsName) {
  const VerboseInfo info = ParseVerboseInfo(R"({"pid": 42, "runtimeSpec": {
    "root": {"path": "/storage/overlay/7/merged"}, "linux": {"cgroupsPath": "a-b.slice:crio:s"},
    "annotations": {"io.kubernetes.cri-o.CgroupParent": "/init.scope",
                    "io.kubernetes.cri-o.RuntimeHandler": "crun"}}})");
  EXPECT_EQ(info.pod_cgroup, "a-b.slice");
  EXPECT_EQ(info.cgroup, "a-b.slice:crio:s");
  EXPECT_EQ(info.root_filesystem, "/storage/overlay/7/merged");
  EXPECT_FALSE(info.isolated);
}

TEST(VerboseInfo, TellsOfARuntimeThatTheHostCannotSeeInto) {
  for (
      const char* json :
      {R"({"runtimeType": "io.containerd.kata.v2"})", R"({"runtimeType": "io.containerd.new.v1"})",
       R"({"runtimeType": "io.containerd.runc.v2", "runtimeOptions": {"binary_name": "runsc"}})",
       R"({"runtimeSpec": {"annotations": {"io.kubernetes.cri-o.RuntimeHandler": "kata-qemu"}}})"}) {
    EXPECT_TRUE(ParseVerboseInfo(json).isolated) << json;
  }
}

TEST(VerboseInfo, UnderContainerdAPodsAnnotationsSayNothing) {
  const VerboseInfo info = ParseVerboseInfo(R"({"config": {}, "runtimeSpec": {"annotations": {
    "io.kubernetes.cri-o.CgroupParent": "/system.slice",
    "io.kubernetes.cri-o.RuntimeHandler": "kata"}}})");
  EXPECT_EQ(info.pod_cgroup, "");
  EXPECT_FALSE(info.isolated);
}

TEST(VerboseInfo, OfAnyOtherShapeTellsNothing) {
  for (const std::string& json : std::vector<std::string>{
           "", "[]", R"({"pid": 42)", std::string(1 << 20, '['),
           R"({"pid": -1, "runtimeSpec": {"linux": {"cgroupsPath": 7}}, "config": "text"})"}) {
    const VerboseInfo info = ParseVerboseInfo(json);
    EXPECT_EQ(info.pid, 0);
    EXPECT_EQ(info.cgroup, "");
  }
}

struct Driver {
  const char* name;
  const char* told_parent;
  const char* told;
  const char* pod;  // empty if it does not hold the container
  const char* container;
};

void PrintTo(const Driver& driver, std::ostream* out) { *out << driver.name; }

class Drivers : public testing::TestWithParam<Driver> {};

constexpr const char* kPodSlice =
    "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-poda_b.slice";

INSTANTIATE_TEST_SUITE_P(
    , Drivers,
    testing::Values(
        Driver{"Cgroupfs", "/kubepods/burstable/poda-b", "/kubepods/burstable/poda-b/ID",
               "/kubepods/burstable/poda-b", "/kubepods/burstable/poda-b/ID"},
        Driver{"CgroupfsOfCrio", "/kubepods/burstable/poda-b", "/kubepods/burstable/poda-b/crio-ID",
               "/kubepods/burstable/poda-b", "/kubepods/burstable/poda-b/crio-ID"},
        Driver{"Systemd", kPodSlice, "kubepods-burstable-poda_b.slice:cri-containerd:ID", kPodSlice,
               "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-poda_b.slice/"
               "cri-containerd-ID.scope"},
        Driver{
            "Mismatched", kPodSlice, "kubepods-burstable-poda_b.slice:cri-containerd:ID", "",
            "/system.slice/containerd.service/kubepods-burstable-poda_b.slice:cri-containerd:ID"}),
    testing::PrintToStringParamName());

TEST_P(Drivers, GiveTheSameFigures) {
  for (const Version version : {Version::kV1, Version::kV2}) {
    Node node(version);
    Sandbox& pod = node.AddPod("web");
    Container& app = node.AddContainer(pod, "app");
    const std::string cgroup = app.target.cgroup = WithId(GetParam().container);
    node.MakeCgroup(GetParam().told_parent);
    node.MakeCgroup(cgroup);
    node.Set(app, {.cpu_ns = kBillion, .memory = kMiB});
    node.tree.Write("proc/42/cgroup",
                    absl::StrCat("2:cpuacct,cpu:", cgroup, "\n0::", cgroup, "\n"));

    LinuxLocator locator(node.host);
    const VerboseInfo info{42, WithId(GetParam().told), GetParam().told_parent};
    EXPECT_EQ(app.target.cgroup = locator.Cgroup(Id(), info), cgroup);
    EXPECT_EQ(pod.pod.cgroup = locator.PodCgroup(info, cgroup), GetParam().pod);
    node.Sweep({MakeCpuCollector, MakeMemoryCollector});
    for (const Target& target : {app.target, pod.pod}) {
      EXPECT_EQ(node.Get(&Frame::cpu, target).usage_ns, kBillion);
      EXPECT_EQ(node.Get(&Frame::memory, target).WorkingSet(), kMiB);
    }
  }
}

TEST(Locator, TakesTheTopOfAContainersCgroupsAndNotTheLevelOfItsProcess) {
  Node node;
  node.MakeCgroup(WithId("/pod/crio-ID.scope/init.scope"));
  node.tree.Write("proc/42/cgroup", WithId("0::/pod/crio-ID.scope/init.scope\n"));
  EXPECT_EQ(LinuxLocator(node.host).Cgroup(Id(), {.pid = 42}), WithId("/pod/crio-ID.scope"));
}

TEST(Locator, TakesCrunsInnerCgroupOnlyWhileTheScopeHoldsNothingElse) {
  Node node;
  const std::string scope = WithId("/pod/crio-ID.scope");
  const auto found = [&] { return LinuxLocator(node.host).Cgroup(Id(), {.cgroup = scope}); };
  node.MakeCgroup(scope + "/container");
  node.Write(scope, "cgroup.procs", "");
  EXPECT_EQ(found(), scope + "/container");
  node.Write(scope, "cgroup.procs", "42\n");
  EXPECT_EQ(found(), scope);
  node.Write(scope, "cgroup.procs", "");
  node.MakeCgroup(scope + "/other");
  EXPECT_EQ(found(), scope);
}

TEST(Locator, NeverTakesTheCgroupOfAnother) {
  Node node;
  node.MakeCgroup("/other");
  node.MakeCgroup(WithId("/pod/ID"));
  for (const char* actual : {"0::/other\n", "0::/\n", "0::/../../pod/ID\n"}) {
    node.tree.Write("proc/42/cgroup", WithId(actual));
    for (const char* told : {"", "/", "/missing", "/pod/../other"}) {
      EXPECT_EQ(LinuxLocator(node.host).Cgroup(Id(), {42, told}), "") << actual << told;
    }
  }
  EXPECT_EQ(LinuxLocator(node.host).PodCgroup({.pod_cgroup = "/"}, ""), "");
  EXPECT_EQ(LinuxLocator(node.host).PodCgroup({}, "/other"), "");
}

std::string Overlay(absl::string_view mount_point, absl::string_view upper) {
  return WithId(absl::StrCat("50 1 0:50 / ", mount_point,
                             " rw - overlay overlay rw,lowerdir=/layers/1,upperdir=", upper, "\n"));
}

TEST(Locator, FindsTheUpperFolderOfContainerdAndCrio) {
  const Node node;
  node.tree.Write("proc/1/mountinfo", Overlay("/", "/node") +
                                          Overlay("/run/k8s.io/ID/rootfs", "/layers/2/fs") +
                                          Overlay("/storage/7/merged", "/storage/7/diff"));
  LinuxLocator locator(node.host);
  EXPECT_EQ(locator.WritableLayer(Id(), {.root_filesystem = "rootfs"}, ""), "/layers/2/fs");
  EXPECT_EQ(locator.WritableLayer(Id('d'), {.root_filesystem = "/storage/7/merged"}, ""),
            "/storage/7/diff");
  EXPECT_EQ(locator.WritableLayer(Id('d'), {.root_filesystem = "/"}, ""), "");
}

TEST(Locator, BelievesAContainersOwnMountsOnlyAmongTheRuntimesLayers) {
  const Node node;
  const auto found = [&](const char* upper, const char* layers) {
    node.tree.Write("proc/42/mountinfo", Overlay("/", upper));
    return LinuxLocator(node.host).WritableLayer(Id(), {.pid = 42}, layers);
  };
  EXPECT_EQ(found("/layers/2/fs", "/layers"), "/layers/2/fs");
  EXPECT_EQ(found("/overlay/7/diff", "/overlay-images"), "/overlay/7/diff");
  EXPECT_EQ(found("/etc", "/layers"), "");
  EXPECT_EQ(found("/layers/../etc", "/layers"), "");
  EXPECT_EQ(found("/etc", ""), "");
}

TEST(ContainerIdIn, FindsTheIdInEachKindOfName) {
  for (const char* name : {"ID", "crio-ID.scope", "a-podb.slice:cri-containerd:ID"}) {
    EXPECT_EQ(cgroups::ContainerIdIn(WithId(name)), Id()) << name;
  }
  EXPECT_EQ(cgroups::ContainerIdIn(Id().substr(1)), "");
  EXPECT_EQ(cgroups::ContainerIdIn("pod0123456789abcdef0123456789abcdef"), "");
}

class Watching : public testing::Test {
 protected:
  Watching() {
    app_.id = Id();
    watcher_.Maintain();
  }

  // Returns whether a change is still expected.
  bool TakeInventory() {
    const MonoTime start = MonoNow();
    node_.Publish();
    watcher_.Compare(*node_.frame()->inventory, start);
    return watcher_.ExpectsChange();
  }

  Clock clock_;
  Node node_;
  const Tree& tree_ = node_.tree;
  Container& app_ = node_.AddContainer(node_.AddPod("web"), "app");
  InotifyWatcher watcher_{node_.host};
};

TEST_F(Watching, ACgroupThatComesOrGoesIsExpectedUntilTheRuntimeSaysSo) {
  app_.target.live = false;
  EXPECT_FALSE(watcher_.TakeEvents());
  tree_.MakeFolder(WithId("cgroup/kubepods/besteffort/pod2/crio-ID.scope"));
  EXPECT_TRUE(watcher_.TakeEvents());
  EXPECT_TRUE(TakeInventory());
  app_.target.live = true;
  EXPECT_FALSE(TakeInventory());

  tree_.Remove(WithId("cgroup/kubepods/besteffort/pod2/crio-ID.scope"));
  EXPECT_TRUE(watcher_.TakeEvents());
  EXPECT_TRUE(TakeInventory());
  app_.target.live = false;
  EXPECT_FALSE(TakeInventory());
}

TEST_F(Watching, AnInventoryFromBeforeTheEventDoesNotMeetIt) {
  node_.Publish();
  const MonoTime taken_at = MonoNow();
  clock_.Advance(1ms);
  tree_.MakeFolder(WithId("cgroup/kubepods/ID"));
  watcher_.TakeEvents();
  watcher_.Compare(*node_.frame()->inventory, taken_at);
  EXPECT_TRUE(watcher_.ExpectsChange());
}

TEST_F(Watching, TheContainerOfAnotherProgramIsExpectedOnlyForAWhile) {
  tree_.MakeFolder("cgroup/docker/" + Id('d'));
  watcher_.TakeEvents();
  EXPECT_TRUE(TakeInventory());
  clock_.Advance(21s);
  EXPECT_FALSE(TakeInventory());
}

TEST_F(Watching, MonitorsMountsAndWhatAContainerMakesInsideItselfAreIgnored) {
  tree_.MakeFolder(WithId("cgroup/kubepods/ID"));
  ASSERT_TRUE(watcher_.TakeEvents());
  tree_.MakeFolder(WithId("cgroup/kubepods/ID/") + Id('d'));
  tree_.MakeFolder(WithId("cgroup/run-runc-ID.mount"));
  tree_.MakeFolder("cgroup/kubepods/crio-conmon-" + Id('e') + ".scope");
  EXPECT_FALSE(watcher_.TakeEvents());
}

TEST_F(Watching, ContainerdsRecordsTellOfARemoval) {
  const std::string records = "host/containerd/io.containerd.grpc.v1.cri/";
  tree_.MakeFolder(records + "containers/" + Id());
  tree_.MakeFolder(records + "sandboxes");
  EXPECT_FALSE(watcher_.SeesEveryChange());
  node_.rest.layer_filesystem = "/containerd/io.containerd.snapshotter.v1.overlayfs";
  ASSERT_FALSE(TakeInventory());
  EXPECT_TRUE(watcher_.SeesEveryChange());

  tree_.Remove(records + "containers/" + Id());
  watcher_.TakeEvents();
  EXPECT_TRUE(TakeInventory());
  node_.Unlist(app_);
  EXPECT_FALSE(TakeInventory());
}

TEST_F(Watching, RemovedPodsLeaveNoWatchBehind) {
  const size_t watches = InotifyWatches();
  for (int i = 0; i < 100; ++i) {
    tree_.MakeFolder(WithId("cgroup/kubepods/pod2/ID"));
    watcher_.TakeEvents();
    tree_.Remove("cgroup/kubepods/pod2");
    watcher_.TakeEvents();
  }
  EXPECT_EQ(InotifyWatches(), watches);
}

TEST(NodeGroups, FindsKubeletButNotAContainerThatTakesItsName) {
  Node node;
  node.tree.Write("proc/stat", "cpu 0 0 0 0 0 0 0\nbtime 1000\n");
  for (const auto& [pid, cgroup] : {std::pair{"10", "/kubepods/pod1/ID"}, {"20", "/kubelet"}}) {
    const std::string process = absl::StrCat("proc/", pid);
    node.MakeCgroup(WithId(cgroup));
    node.tree.Write(process + "/comm", "kubelet\n");
    node.tree.Write(process + "/cgroup", WithId(absl::StrCat("0::", cgroup, "\n")));
    node.tree.Write(process + "/stat", "0 (kubelet) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 0 200\n");
  }
  Inventory inventory;
  const Inventory none;
  uint64_t serial = 0;
  KeyAllocator keys(none, serial);
  NodeGroups(node.host, {}, node.tree.Path("runtime.sock")).AddTo(inventory, none, keys);
  std::vector<std::string> found;
  found.reserve(inventory.system_containers.size());
  for (const SystemContainer& system : inventory.system_containers) {
    found.push_back(system.name + " " + inventory.groups[system.group].target.cgroup);
  }
  ASSERT_EQ(found, (std::vector<std::string>{"kubelet /kubelet", "pods /kubepods"}));
  EXPECT_EQ(inventory.system_containers[0].started_at, FromUnixSeconds(1002));
}

TEST(Tracker, AloneItFollowsTheCgroupsThatHoldProcesses) {
  Node node;
  node.MakeCgroup("/empty", {.processes = 0});
  node.MakeCgroup("/empty/job\xff");
  Tracker tracker({"cgroups", std::make_unique<CgroupPods>(node.host),
                   std::make_unique<NodeGroups>(node.host, SystemCgroups(), "")},
                  node.store, [] {});
  tracker.Start();
  const auto refreshed = [&] {
    EXPECT_TRUE(Eventually([&] { return tracker.Refresh(MonoNow(), 20s); }));
    return node.frame()->inventory;
  };
  const auto first = refreshed();
  ASSERT_EQ(first->pods.size(), 2);
  const Container& job = *first->pods[1].containers.at(0);
  EXPECT_EQ(job.name, "/empty/job\uFFFD");
  EXPECT_EQ(refreshed(), first) << "nothing has changed";

  node.Write(job.target.cgroup, "cgroup.procs", "");
  const auto second = refreshed();
  EXPECT_EQ(second->pods.size(), 1);
  ASSERT_EQ(second->ended.size(), 1);
  EXPECT_EQ(second->ended[0].container->id, job.id);

  node.Write(job.target.cgroup, "cgroup.procs", "7\n");
  const auto third = refreshed();
  EXPECT_NE(third->pods.at(1).containers.at(0)->target.key, job.target.key);
}

}  // namespace
}  // namespace cristat::test
