// How the runtime's lists and status replies become an inventory.

#include <gtest/gtest.h>

#include "agent/node/runtime/inventory.h"
#include "proto/cri.pb.h"
#include "tests/unit/fake_runtime.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

// Finds everything where the runtime says that it is, unless it is short of something.
class TrustingLocator : public Locator {
 public:
  explicit TrustingLocator(bool is_short) : is_short_(is_short) {}

  std::string Cgroup(const std::string& /*id*/, const VerboseInfo& info) override {
    return is_short_ ? "" : info.cgroup;
  }
  std::string PodCgroup(const VerboseInfo& info, const std::string& /*pause*/) const override {
    return info.pod_cgroup;
  }
  std::string PodCgroupAbove(const std::string& cgroup, const std::string& /*uid*/) const override {
    return cgroup.substr(0, cgroup.rfind('/'));
  }
  WallTime CgroupCreationTime(const std::string& /*cgroup*/) const override { return kEpoch + 1ns; }
  std::string WritableLayer(const std::string& id, const VerboseInfo& /*info*/,
                            const std::string& /*layers*/) override {
    return is_short_ ? "" : "/layers/" + id;
  }
  bool HasPodDirectory(const std::string& root, const std::string& /*uid*/) const override {
    return root == "/real";
  }
  std::optional<Faults> TakeResourceFaults() override {
    return is_short_ ? std::optional(Faults{1, "no descriptor"}) : std::nullopt;
  }

 private:
  const bool is_short_;
};

template <typename Response>
Response WithInfo(const std::string& json) {
  Response response;
  v1::Pair& pair = *response.add_info();
  pair.set_key("info");
  pair.set_value(json);
  return response;
}

class RuntimeInventory : public testing::Test {
 protected:
  RuntimeInventory() {
    v1::Sandbox& sandbox = *sandboxes_.add_items();
    sandbox.set_id("s1");
    sandbox.mutable_metadata()->set_name("web");
    sandbox.mutable_metadata()->set_uid("u1");
    app_.set_id("c1");
    app_.set_sandbox_id("s1");
    app_.mutable_metadata()->set_name("app\xff");
    app_.set_state(v1::RUNNING);
    runtime_.Set("PodSandboxStatus", WithInfo<v1::SandboxStatusResponse>(
                                         R"({"config": {"linux": {"cgroup_parent": "/pod"}},
        "runtimeSpec": {"linux": {"cgroupsPath": "/pod/s1"}}})")
                                         .SerializeAsString());
  }

  const Inventory& Load() {
    runtime_.Set("ListPodSandbox", sandboxes_.SerializeAsString());
    runtime_.Set("ListContainers", containers_.SerializeAsString());
    runtime_.Set("ContainerStatus", status_.SerializeAsString());
    KeyAllocator keys(inventory_, serial_);
    inventory_ = pods_.Load(inventory_, keys).value();
    inventory_.Index();
    return inventory_;
  }

  std::shared_ptr<const Container> LoadApp() { return Load().pods.at(0).containers.at(0); }

  Clock clock_{Clock::kRunning};
  const Tree tree_;
  FakeRuntime runtime_{tree_.Path("runtime.sock")};
  const runtime::Client client_{tree_.Path("runtime.sock")};
  bool is_short_ = false;
  runtime::RuntimePods pods_{client_,
                             [this] { return std::make_unique<TrustingLocator>(is_short_); }};
  v1::ListSandboxesResponse sandboxes_;
  v1::ListContainersResponse containers_;
  v1::Container& app_ = *containers_.add_items();
  v1::ContainerStatusResponse status_ = WithInfo<v1::ContainerStatusResponse>(
      R"({"pid": 42, "runtimeSpec": {"linux": {"cgroupsPath": "/pod/c1"}}})");
  Inventory inventory_;
  uint64_t serial_ = 0;
};

TEST_F(RuntimeInventory, AContainerIsDescribedOnceForEachState) {
  const auto running = LoadApp();
  EXPECT_EQ(running->name, "app\uFFFD");
  EXPECT_EQ(running->target.cgroup, "/pod/c1");
  EXPECT_EQ(running->target.pid, 42);
  EXPECT_EQ(running->writable_layer, "/layers/c1");
  EXPECT_EQ(inventory_.pods[0].sandbox->pod.cgroup, "/pod");
  EXPECT_EQ(LoadApp(), running);
  EXPECT_EQ(runtime_.CallsOf("ContainerStatus"), 1);

  app_.set_state(v1::EXITED);
  status_.mutable_status()->set_reason("OOMKilled");
  const auto exited = LoadApp();
  EXPECT_EQ(exited->target.key, running->target.key);
  EXPECT_FALSE(exited->target.live);
  EXPECT_TRUE(exited->oom_killed);
  EXPECT_EQ(runtime_.CallsOf("ContainerStatus"), 2);
  EXPECT_EQ(runtime_.CallsOf("PodSandboxStatus"), 1);
}

TEST_F(RuntimeInventory, CpuTimeCountsFromCreationSinceStartingUsesSome) {
  app_.set_created_at(1000);
  status_.mutable_status()->set_started_at(3000);
  EXPECT_EQ(LoadApp()->target.counting_since, FromUnixNanos(1000));
}

TEST_F(RuntimeInventory, AShortageIsNotRememberedAsAnAnswer) {
  is_short_ = true;
  EXPECT_FALSE(LoadApp()->described);
  EXPECT_TRUE(pods_.load_errors().hit_resource_limit);
  is_short_ = false;
  clock_.Advance(2s);
  EXPECT_EQ(LoadApp()->writable_layer, "/layers/c1");
  EXPECT_FALSE(pods_.load_errors().hit_resource_limit);
}

TEST_F(RuntimeInventory, ASandboxWithoutAStatusGetsItsCgroupFromAContainer) {
  runtime_.Set("PodSandboxStatus", absl::DeadlineExceededError("the shim is stuck"));
  EXPECT_EQ(Load().pods.at(0).sandbox->pod.cgroup, "/pod");
  EXPECT_EQ(pods_.load_errors().faults.first, "pod sandbox s1: no status in time");
}

TEST_F(RuntimeInventory, AContainerWhoseSandboxIsNotListedIsKeptButNotShown) {
  sandboxes_.clear_items();
  EXPECT_EQ(LoadApp()->id, "c1");
  EXPECT_FALSE(inventory_.pods[0].shown);
}

TEST_F(RuntimeInventory, TheContainersOfAVirtualMachineAreLeftToTheRuntime) {
  sandboxes_.mutable_items(0)->set_runtime_handler("kata");
  EXPECT_TRUE(LoadApp()->NeedsRuntimeStats());
  EXPECT_FALSE(inventory_.layout_unknown);
}

TEST_F(RuntimeInventory, AMountShowsWhereKubeletsRootIs) {
  status_.mutable_status()->add_mounts()->set_host_path("/real/pods/u1/etc-hosts");
  EXPECT_EQ(Load().kubelet_root, "/real");
}

TEST_F(RuntimeInventory, AListThatFailsFailsTheWhole) {
  Load();
  runtime_.Set("ListPodSandbox", absl::UnavailableError("restarting"));
  KeyAllocator keys(inventory_, serial_);
  EXPECT_EQ(pods_.Load(inventory_, keys).status(), absl::UnavailableError("restarting"));
}

}  // namespace
}  // namespace cristat::test
