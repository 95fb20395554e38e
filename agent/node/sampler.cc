#include "agent/node/sampler.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/base/process.h"
#include "agent/base/text.h"
#include "agent/base/version.h"
#include "agent/node/app/collector.h"
#include "agent/node/collectors/discovery/cgroup_inventory.h"
#include "agent/node/collectors/discovery/inotify_watcher.h"
#include "agent/node/collectors/discovery/linux_locator.h"
#include "agent/node/collectors/registry.h"
#include "agent/node/find_runtime.h"
#include "agent/node/runtime/collectors.h"
#include "agent/node/runtime/inventory.h"
#include "agent/node/runtime/queries.h"
#include "agent/node/sampling/take_snapshot.h"

namespace cristat {
namespace {

int64_t DescriptorsForSampling(uint64_t limit) {
  constexpr int64_t kReservedForConnectionsAndWalks = 768;
  constexpr int64_t kMinReserved = 64;
  const auto most = static_cast<int64_t>(limit);
  return std::max({most - kReservedForConnectionsAndWalks, (most - kMinReserved) / 4, int64_t{0}});
}

// Reads only what `top` shows, and all of that each second. It leaves the pods' pages to an agent.
Plan TopPlan() {
  return *Plan::Parse(AllSubsystems(), {"network=1s,pressure=1s,io=1s,tasks=5s"},
                      {"cpu-detail,memory-detail,hugetlb,reservation,app"});
}

}  // namespace

std::span<const Subsystem> AllSubsystems() {
  static const auto* const all = [] {
    auto* list = new std::vector<Subsystem>();
    for (const LinuxSubsystem& entry : kLinuxSubsystems) list->push_back(entry.subsystem);
    list->insert(list->end(),
                 {app::kSubsystem, runtime::kUsageSubsystem, runtime::kLayerSubsystem});
    return list;
  }();
  return *all;
}

Sampler::Sampler(FoundNode node, const Plan& plan, const bpf::Readers& bpf)
    : node_(std::move(node)),
      bpf_(bpf),
      agent_{.version = kVersion,
             .descriptor_limit = RaiseDescriptorLimit(),
             .runtime_socket = std::string{absl::StripPrefix(node_.runtime_path, node_.host.root)}},
      store_({.node_name = ValidUtf8(node_.name), .is_standalone = node_.runtime_path.empty()}),
      budget_(DescriptorsForSampling(agent_.descriptor_limit)),
      runtime_(node_.runtime_path.empty() ? nullptr
                                          : std::make_unique<runtime::Client>(node_.runtime_path)),
      scheduler_(plan, store_,
                 [this](const Subsystem& subsystem, const CollectorContext& context) {
                   return MakeCollector(subsystem, context);
                 }),
      tracker_(MakeSources(), store_, [this] { scheduler_.InventoryChanged(); }) {}

Sampler::~Sampler() {
  if (runtime_) runtime_->Close();
}

std::unique_ptr<Collector> Sampler::MakeCollector(const Subsystem& subsystem,
                                                  const CollectorContext& context) {
  const absl::string_view name = subsystem.name;
  if (name == app::kSubsystem.name) return app::MakeCollector(context);
  if (name == runtime::kUsageSubsystem.name) {
    const bool can_read_memory = node_.host.layout.Find(cgroups::Controller::kMemory).has_value();
    return runtime::MakeUsageCollector(context, runtime_.get(), can_read_memory);
  }
  if (name == runtime::kLayerSubsystem.name)
    return runtime::MakeLayerCollector(context, runtime_.get());

  LinuxContext on_linux{context, node_.host, budget_, /*has_runtime=*/runtime_ != nullptr, bpf_};
  if (runtime_)
    on_linux.fetch_runtime_filesystems = [this] { return runtime::FetchFilesystems(*runtime_); };
  const auto name_of = [](const LinuxSubsystem& entry) { return entry.subsystem.name; };
  return std::ranges::find(kLinuxSubsystems, name, name_of)->make(on_linux);
}

Tracker::Sources Sampler::MakeSources() const {
  const Host& host = node_.host;
  auto groups = std::make_unique<NodeGroups>(host, node_.system_cgroups, node_.runtime_path);
  if (!runtime_) return {"listing cgroups", std::make_unique<CgroupPods>(host), std::move(groups)};
  return {"runtime at " + node_.runtime_path,
          std::make_unique<runtime::RuntimePods>(
              *runtime_, [&host] { return std::make_unique<LinuxLocator>(host); }),
          std::move(groups), std::make_unique<InotifyWatcher>(host)};
}

absl::StatusOr<Snapshot> Sampler::FetchPresent() {
  const std::shared_ptr<const Frame> frame = current_.AwaitOrLatest();
  if (frame->inventory->generation == 0) {
    return absl::UnavailableError(
        absl::StrCat("unix://", node_.runtime_path, " gives no list of containers"));
  }
  return TakeSnapshot(*frame, agent_, store_);
}

void Sampler::NoteStatsCall() {
  store_.NoteStatsCall();
  scheduler_.Expedite();
}

size_t TopSamplerThreads() { return Sampler::ThreadsFor(TopPlan()); }

absl::StatusOr<std::unique_ptr<MomentSource>> StartTopSampler(const NodeOptions& options) {
  absl::StatusOr<FoundNode> node = FindNode(options);
  if (!node.ok()) return node.status();
  const auto runtime_path = ChooseRuntimePath(options.runtime_endpoint, node->host);
  if (!runtime_path.ok()) return runtime_path.status();
  if (runtime_path->empty() && !node->layout_error.ok()) return node->layout_error;
  node->runtime_path = *runtime_path;
  auto sampler = std::make_unique<Sampler>(*std::move(node), TopPlan());
  sampler->Start();
  sampler->store().AwaitComplete(MonoNow() + 5s);
  std::this_thread::sleep_for(1300ms);  // A rate takes a second reading.
  return sampler;
}

}  // namespace cristat
