#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "agent/node/sampling/current_frame.h"
#include "agent/node/sampling/scheduler.h"

namespace cristat::test {

// All that another operating system would have to supply: pods, the node, and collectors. The
// tracker and the scheduler that drive them are the real ones.
class MadeUpNode {
 public:
  static constexpr uint64_t kCpuNs = 7'000'000'000;
  static constexpr uint64_t kMemoryBytes = 123 << 20;
  static constexpr Subsystem kSubsystems[] = {
      {"cpu", std::chrono::seconds(1), nullptr, Subsystem::kEssential | Subsystem::kExpedited},
      {"memory", std::chrono::seconds(1), nullptr, Subsystem::kEssential}};

  explicit MadeUpNode(const std::string& periods = "")
      : scheduler(*Plan::Parse(kSubsystems, {periods}, {}), store, MakeCollector),
        tracker({"made-up pods", std::make_unique<Pods>(pods), std::make_unique<WholeNode>()},
                store, [this] { scheduler.InventoryChanged(); }) {}

  // The pods are called "pod-0" and so on, and each has a container "app". The count may only rise.
  std::atomic<size_t> pods = 1;
  Store store{{.node_name = "made-up"}};
  Scheduler scheduler;
  Tracker tracker;
  const CurrentFrame current{tracker, store};

 private:
  static Target Running(KeyAllocator& keys, Role role, const std::string& path) {
    Target target = keys.NewTarget(role);
    target.live = true;
    target.cgroup = path;
    return target;
  }

  class Pods : public PodSource {
   public:
    explicit Pods(const std::atomic<size_t>& count) : count_(count) {}

    absl::StatusOr<Inventory> Load(const Inventory& previous, KeyAllocator& keys) override {
      Inventory inventory{.pods = previous.pods};
      while (inventory.pods.size() < count_) {
        const std::string name = "pod-" + std::to_string(inventory.pods.size());
        Sandbox sandbox{{.id = name, .name = name},
                        Running(keys, Role::kPod, "/" + name),
                        keys.NewTarget(Role::kPause)};
        sandbox.namespace_name = "lab";
        Container app{{.id = name + "-app", .name = "app"},
                      Running(keys, Role::kContainer, "/" + name + "/app")};
        sandbox.described = app.described = true;
        inventory.pods.push_back(
            {std::make_shared<Sandbox>(sandbox), {std::make_shared<Container>(app)}});
      }
      return inventory;
    }

   private:
    const std::atomic<size_t>& count_;
  };

  class WholeNode : public GroupSource {
    void AddTo(Inventory& inventory, const Inventory& previous, KeyAllocator& keys) override {
      inventory.groups = previous.groups;
      if (inventory.groups.empty()) inventory.groups.push_back({Running(keys, Role::kNode, "/")});
    }
  };

  // Gives everything the same value.
  template <typename Value>
  class Constant : public Collector {
   public:
    Constant(Publisher& publisher, Table<Value> Frame::*table, Value value)
        : publisher_(publisher), table_(table), value_(value) {}

    Outcome Collect(const Inputs& inputs, Scope /*scope*/) override {
      Samples<Value> samples;
      inputs.inventory->liveness.ForEach([&](Key key, bool is_live) {
        if (is_live) samples.Emplace(key, Sample<Value>{value_, WallNow()});
      });
      publisher_.Publish(table_, std::move(samples));
      return {};
    }

   private:
    Publisher& publisher_;
    Table<Value> Frame::*const table_;
    const Value value_;
  };

  static std::unique_ptr<Collector> MakeCollector(const Subsystem& subsystem,
                                                  const CollectorContext& context) {
    if (absl::string_view(subsystem.name) == "cpu") {
      return std::make_unique<Constant<Cpu>>(context.publisher, &Frame::cpu,
                                             Cpu{.usage_ns = kCpuNs, .nano_cores = 250'000'000});
    }
    return std::make_unique<Constant<Memory>>(context.publisher, &Frame::memory,
                                              Memory{.usage = kMemoryBytes, .inactive_file = 0});
  }
};

}  // namespace cristat::test
