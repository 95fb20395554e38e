#include "agent/model/moment_maker.h"

#include "agent/model/derive_figure.h"
#include "agent/model/derived.h"
#include "agent/model/pod_volumes.h"

namespace cristat {
namespace {

using enum Figure;

// Smaller volumes get no row. Nearly every pod has a few, for its token and its settings.
constexpr uint64_t kMinVolumeBytes = 64 << 10;

template <typename Sampled>
WallTime ReadTime(const Subject& subject, Table<Sampled> Frame::*table) {
  const Sample<Sampled>* sample = subject.Find(table);
  return sample != nullptr ? sample->time : kEpoch;
}

template <typename... Sampled>
void PrefetchTables(const Table<Sampled>&... tables) {
  ((tables.main ? tables.main->Prefetch() : void()), ...);
}

Value StallSeconds(const std::optional<Pressure>& pressure) {
  return pressure ? static_cast<double>(pressure->some.total_ns) / 1e9 : Value();
}

void AddReservation(const Subject& pod, Row& row) {
  if (const Cpu* cpu = pod.Find(&Frame::cpu)) row.reserved_nano_cores = cpu->reserved_nano_cores;
  if (const Memory* memory = pod.Find(&Frame::memory)) row.reserved_bytes = memory->reserved_bytes;
}

// A pod's counters are those of its cgroup, which a new sandbox takes over.
Entity Describe(const Frame& frame, const Sandbox& sandbox) {
  const PodSpec* spec = frame.SpecOf(sandbox);
  return {.kind = Entity::Kind::kPod,
          .namespace_name = sandbox.namespace_name,
          .pod = sandbox.name,
          .name = sandbox.name,
          .id = sandbox.id,
          .created_at =
              sandbox.cgroup_created_at != kEpoch ? sandbox.cgroup_created_at : sandbox.created_at,
          .labels = LabelsOf(frame, sandbox),
          .uses_host_network = sandbox.host_network,
          .workload = WorkloadOf(frame, sandbox),
          .qos_class = spec != nullptr ? spec->qos_class : "",
          .display_name = sandbox.display_name,
          .uid = sandbox.uid,
          .namespace_uid = NamespaceUidOf(frame, sandbox)};
}

Entity Describe(const Sandbox& sandbox, const Identity& container) {
  return {Entity::Kind::kContainer, sandbox.namespace_name, sandbox.name,
          container.name,           container.id,           container.created_at};
}

}  // namespace

MomentMaker::MomentMaker() {
  for (const FigureInfo& info : kFigures) figures_.of_pods.push_back(info.figure);
  figures_.of_containers = figures_.of_node = figures_.of_pods;
}

const Moment& MomentMaker::Make(const Frame& frame, WallTime time) {
  if (std::exchange(inventory_, frame.inventory) != frame.inventory) entities_ = {};
  if (std::exchange(specs_, frame.pod_specs) != frame.pod_specs) entities_ = {};
  if (std::exchange(inherited_, frame.inherited_pods) != frame.inherited_pods) entities_ = {};
  moment_.time = moment_.end = time;
  moment_.is_standalone = frame.is_standalone;
  PrefetchAll(moment_.rows);
  moment_.rows.clear();
  frame.inventory->PrefetchTargets();
  PrefetchTables(frame.cpu, frame.memory, frame.pids, frame.tasks, frame.pressure, frame.network,
                 frame.processes, frame.writable_layers, frame.logs);
  const Subject node(frame);
  AddRow(node, [&] { return Entity{.name = frame.node_name}; });
  for (const Subject& pod : node.Children()) {
    const Sandbox& sandbox = *pod.pod()->sandbox;
    AddRow(pod, [&] { return Describe(frame, sandbox); });
    for (const Subject& container : pod.Children()) {
      AddRow(container, [&] { return Describe(sandbox, *container.container()); });
    }
    if (is_whole_) AddVolumes(pod);
  }
  return moment_;
}

void MomentMaker::AddRow(const Subject& subject, absl::FunctionRef<Entity()> describe) {
  Row& row = moment_.rows.emplace_back();
  row.entity = entities_.FindOr(subject.target().key, [&] { return MakeEntity(describe()); });
  for (const Figure figure : subject.IsPod()    ? figures_.of_pods
                             : subject.IsNode() ? figures_.of_node
                                                : figures_.of_containers) {
    row.figures.Set(figure, Derive(figure, subject));
  }
  row.time = ReadTime(subject, &Frame::cpu);
  if (!subject.IsPod()) row.memory_time = ReadTime(subject, &Frame::memory);
  if (subject.IsPod()) row.network_time = ReadTime(subject, &Frame::network);
  if (const auto* pressure = subject.IsPod() ? subject.Find(&Frame::pressure) : nullptr) {
    row.pressure_time = pressure->time;
    row.cpu_stall_seconds = StallSeconds(pressure->cpu);
    row.memory_stall_seconds = StallSeconds(pressure->memory);
  }
  const AppSample* app = subject.IsPod() ? subject.Find(&Frame::app_metrics) : nullptr;
  if (!is_whole_) {
    if (app != nullptr) row.app_usage = app->usage;
    if (subject.IsPod()) AddReservation(subject, row);
    return;
  }
  if (app != nullptr) row.app = FiguresOf(*app->usage, MonoNow());
  const auto& samples = subject.frame().processes.main;
  const Sample<Processes>* processes = samples ? samples->Find(subject.target().key) : nullptr;
  // The row shares in the table, so that the list need not be copied.
  if (processes != nullptr && !processes->largest.empty()) row.processes = {samples, processes};
}

void MomentMaker::AddOomKills(const Frame& frame, MonoTime now, const std::vector<OomKill>& kills) {
  // The totals lag a sweep behind, so the row of a container that has died stays for a few seconds.
  constexpr Duration kUntilCounted = 5s;
  for (const EndedContainer& ended : frame.inventory->ended) {
    if (now - ended.ended_at > kUntilCounted || frame.is_standalone) continue;
    if (OomKillTotal(frame, ended.sandbox.get(), ended.container.get()) == 0) continue;
    VictimRow(frame, *ended.sandbox, nullptr);
    VictimRow(frame, *ended.sandbox, ended.container.get());
  }
  for (const OomKill& kill : kills) {
    const auto count = [&](Row& row) {
      row.figures.Add(kNewOomKills, static_cast<double>(kill.count));
      row.figures.Set(kOomKills, std::max(row.figures[kOomKills], row.figures[kNewOomKills]));
    };
    count(moment_.rows.front());
    count(VictimRow(frame, *kill.sandbox, nullptr));
    if (!frame.is_standalone) count(VictimRow(frame, *kill.sandbox, kill.container));
  }
  for (Row& row : moment_.rows) {
    if (row.figures[kOomKills]) row.figures.Add(kNewOomKills, 0);
  }
}

Row& MomentMaker::VictimRow(const Frame& frame, const Sandbox& sandbox,
                            const Container* container) {
  const auto entity =
      MakeEntity(container != nullptr ? Describe(sandbox, *container) : Describe(frame, sandbox));
  const auto found = std::ranges::find(
      moment_.rows, entity->key, [](const Row& row) -> auto& { return row.entity->key; });
  if (found != moment_.rows.end()) return *found;
  Row& row = moment_.rows.emplace_back(Row{entity});
  row.figures.Set(kOomKills, Count(OomKillTotal(frame, &sandbox, container)));
  return row;
}

void MomentMaker::AddVolumes(const Subject& pod) {
  const Frame& frame = pod.frame();
  const Sandbox& sandbox = *pod.pod()->sandbox;
  for (const PodVolume& volume : UniquelyNamedVolumesOf(frame, *pod.pod())) {
    const Volume& measured = *volume.measured;
    if (measured.use.bytes < kMinVolumeBytes) continue;
    Row& row = moment_.rows.emplace_back();
    row.entity =
        MakeEntity({Entity::Kind::kVolume, sandbox.namespace_name, sandbox.name, volume.name()});
    row.figures.Set(kDisk, Count(measured.use.bytes));
    row.figures.Set(kDiskLimit,
                    volume.size_limit() ? volume.size_limit() : VolumeCapacity(frame, measured));
  }
}

}  // namespace cristat
