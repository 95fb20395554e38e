#include "agent/node/views/cri_stats.h"

#include "agent/model/derived.h"
#include "agent/node/views/wire_writer.h"

namespace cristat {
namespace {

// Fills in the fields that a list's items and a stats reply's attributes share.
template <typename Message>
void SetIdentity(const Identity& identity, Message& message) {
  const auto copy = [](const Labels& from, auto* to) {
    for (const auto& [key, value] : from) {
      v1::Pair* pair = to->Add();
      pair->set_key(key);
      pair->set_value(value);
    }
  };
  message.set_id(identity.id);
  message.mutable_metadata()->set_name(identity.name);
  message.mutable_metadata()->set_attempt(identity.attempt);
  copy(identity.labels, message.mutable_labels());
  copy(identity.annotations, message.mutable_annotations());
}

template <typename Message>
void SetSandboxIdentity(const Sandbox& sandbox, Message& message) {
  SetIdentity(sandbox, message);
  message.mutable_metadata()->set_uid(sandbox.uid);
  message.mutable_metadata()->set_namespace_name(sandbox.namespace_name);
}

void WriteStall(int field, const Stall& stall, WireWriter& out) {
  out.Message(field, [&] {
    out.Integer(v1::Stall::kTotalNsFieldNumber, stall.total_ns);
    out.Double(v1::Stall::kAvg10FieldNumber, stall.avg10);
    out.Double(v1::Stall::kAvg60FieldNumber, stall.avg60);
    out.Double(v1::Stall::kAvg300FieldNumber, stall.avg300);
  });
}

void WritePressure(int field, const std::optional<Pressure>& pressure, WireWriter& out) {
  if (!pressure) return;
  out.Message(field, [&] {
    if (pressure->full) WriteStall(v1::Pressure::kFullFieldNumber, *pressure->full, out);
    WriteStall(v1::Pressure::kSomeFieldNumber, pressure->some, out);
  });
}

// `Stats` is the message that holds the fields: a container's or a pod's.
template <typename Stats>
void WriteUsage(const Frame& frame, const Target& target, WireWriter& out) {
  const Sample<Pressures>* pressures = frame.pressure.Find(target);
  if (const Sample<Cpu>* cpu = frame.cpu.Find(target)) {
    using Usage = v1::CpuUsage;
    out.Message(Stats::kCpuFieldNumber, [&] {
      out.Integer(Usage::kTimeFieldNumber, ToUnixNanos(cpu->time));
      out.Number(Usage::kUsageNsFieldNumber, cpu->usage_ns);
      out.Number(Usage::kNanoCoresFieldNumber, cpu->mean_nano_cores);
      if (pressures != nullptr) WritePressure(Usage::kPressureFieldNumber, pressures->cpu, out);
    });
  }
  if (const Sample<Memory>* memory = frame.memory.Find(target)) {
    using Usage = v1::MemoryUsage;
    out.Message(Stats::kMemoryFieldNumber, [&] {
      out.Integer(Usage::kTimeFieldNumber, ToUnixNanos(memory->time));
      out.Number(Usage::kWorkingSetFieldNumber, memory->WorkingSet());
      out.Number(Usage::kAvailableFieldNumber, memory->Available());
      out.Number(Usage::kUsageFieldNumber, memory->usage);
      out.Number(Usage::kRssFieldNumber, memory->rss);
      out.Number(Usage::kPageFaultsFieldNumber, memory->page_faults);
      out.Number(Usage::kMajorPageFaultsFieldNumber, memory->major_page_faults);
      if (pressures != nullptr) WritePressure(Usage::kPressureFieldNumber, pressures->memory, out);
    });
  }
  if (pressures != nullptr && pressures->io) {
    out.Message(Stats::kIoFieldNumber, [&] {
      out.Integer(v1::IoUsage::kTimeFieldNumber, ToUnixNanos(pressures->time));
      WritePressure(v1::IoUsage::kPressureFieldNumber, pressures->io, out);
    });
  }
}

void WriteSwap(const Sample<Memory>* memory, WireWriter& out) {
  if (memory == nullptr || !memory->swap) return;
  out.Message(v1::ContainerStats::kSwapFieldNumber, [&] {
    out.Integer(v1::SwapUsage::kTimeFieldNumber, ToUnixNanos(memory->time));
    out.Number(v1::SwapUsage::kAvailableFieldNumber, memory->SwapAvailable());
    out.Number(v1::SwapUsage::kUsageFieldNumber, memory->swap);
  });
}

void WriteLayer(const Sample<WritableLayer>* layer, const std::string& mount_point,
                WireWriter& out) {
  if (layer == nullptr) return;
  using Usage = v1::FilesystemUsage;
  out.Message(v1::ContainerStats::kWritableLayerFieldNumber, [&] {
    out.Integer(Usage::kTimeFieldNumber, ToUnixNanos(layer->time));
    if (!mount_point.empty()) {  // An empty one would fail kubelet's whole summary.
      out.Message(Usage::kIdFieldNumber,
                  [&] { out.Bytes(Usage::Id::kMountPointFieldNumber, mount_point); });
    }
    out.Number(Usage::kUsedBytesFieldNumber, layer->bytes);
    out.Number(Usage::kUsedInodesFieldNumber, layer->inodes);
  });
}

void WriteInterface(int field, const Interface& interface, WireWriter& out) {
  using Usage = v1::InterfaceUsage;
  out.Message(field, [&] {
    out.Bytes(Usage::kNameFieldNumber, interface.name);
    out.Number(Usage::kReceivedBytesFieldNumber, interface.received.bytes);
    out.Number(Usage::kReceiveErrorsFieldNumber, interface.received.errors);
    out.Number(Usage::kSentBytesFieldNumber, interface.sent.bytes);
    out.Number(Usage::kSendErrorsFieldNumber, interface.sent.errors);
  });
}

void WriteNetwork(const Sample<Network>* network, WireWriter& out) {
  if (network == nullptr) return;
  using Usage = v1::NetworkUsage;
  out.Message(v1::LinuxSandboxStats::kNetworkFieldNumber, [&] {
    out.Integer(Usage::kTimeFieldNumber, ToUnixNanos(network->time));
    // Kubelet panics without a default interface.
    WriteInterface(Usage::kDefaultInterfaceFieldNumber, network->interfaces.front(), out);
    for (const Interface& interface : network->interfaces) {
      WriteInterface(Usage::kInterfacesFieldNumber, interface, out);
    }
  });
}

}  // namespace

std::string EncodeContainerList(const Inventory& inventory,
                                const v1::ListContainersRequest::Filter& filter) {
  if (filter.has_state() && filter.state().state() != v1::RUNNING) return "";
  v1::ListContainersResponse response;
  for (const auto [pod, container] :
       SelectContainers(inventory, filter.id(), filter.sandbox_id(), filter.labels())) {
    v1::Container& item = *response.add_items();
    SetIdentity(*container, item);
    item.set_sandbox_id(pod->sandbox->id);
    item.mutable_image();  // crictl expects an image.
    item.set_state(v1::RUNNING);
    item.set_created_at(ToUnixNanos(container->created_at));
  }
  return response.SerializeAsString();
}

std::string EncodeSandboxList(const Inventory& inventory,
                              const v1::ListSandboxesRequest::Filter& filter) {
  if (filter.state().state() != v1::READY) return "";
  v1::ListSandboxesResponse response;
  for (const Pod* pod : SelectPods(inventory, filter.id(), filter.labels())) {
    v1::Sandbox& item = *response.add_items();
    SetSandboxIdentity(*pod->sandbox, item);
    item.set_created_at(ToUnixNanos(pod->sandbox->created_at));
  }
  return response.SerializeAsString();
}

void CriStatsEncoder::EncodeContainers(const Frame& frame,
                                       const std::vector<SelectedContainer>& containers,
                                       std::string& reply) {
  attributes_.Forget(*frame.inventory);
  WireWriter out(reply);
  for (const SelectedContainer& selected : containers) {
    WriteContainer(frame, *selected.container, v1::ContainerStatsResponse::kItemsFieldNumber, out);
  }
}

void CriStatsEncoder::EncodePods(const Frame& frame, const std::vector<const Pod*>& pods,
                                 std::string& reply) {
  attributes_.Forget(*frame.inventory);
  WireWriter out(reply);
  for (const Pod* pod : pods) {
    out.Message(v1::SandboxStatsResponse::kItemsFieldNumber, [&] { WritePod(frame, *pod, out); });
  }
}

void CriStatsEncoder::WriteContainer(const Frame& frame, const Container& container, int field,
                                     WireWriter& out) {
  const Target& target = container.target;
  // Its cgroup is gone, but kubelet still takes it to be running, and would report zeros.
  if (frame.HasVanished(target)) return;
  out.Message(field, [&] {
    out.Bytes(v1::ContainerStats::kAttributesFieldNumber, attributes_.Get(target.key, [&] {
      v1::ContainerAttributes attributes;
      SetIdentity(container, attributes);
      return attributes.SerializeAsString();
    }));
    WriteUsage<v1::ContainerStats>(frame, target, out);
    WriteSwap(frame.memory.Find(target), out);
    WriteLayer(frame.writable_layers.FindLast(target.key), frame.inventory->layer_filesystem, out);
  });
}

void CriStatsEncoder::WritePod(const Frame& frame, const Pod& pod, WireWriter& out) {
  using Stats = v1::LinuxSandboxStats;
  const Sandbox& sandbox = *pod.sandbox;
  out.Bytes(v1::SandboxStats::kAttributesFieldNumber, attributes_.Get(sandbox.pod.key, [&] {
    v1::SandboxAttributes attributes;
    SetSandboxIdentity(sandbox, attributes);
    return attributes.SerializeAsString();
  }));
  out.Message(v1::SandboxStats::kLinuxStatsFieldNumber, [&] {
    WriteUsage<Stats>(frame, sandbox.pod, out);
    // As with containerd, the node's traffic is not given as a pod's.
    if (!sandbox.host_network) WriteNetwork(frame.network.Find(sandbox.pod), out);
    if (const auto processes = CountProcesses(frame, pod)) {
      out.Message(Stats::kProcessFieldNumber, [&] {
        out.Integer(v1::ProcessUsage::kTimeFieldNumber, ToUnixNanos(processes->time));
        out.Number(v1::ProcessUsage::kCountFieldNumber, processes->count);
      });
    }
    for (const auto& container : pod.containers) {
      WriteContainer(frame, *container, Stats::kContainersFieldNumber, out);
    }
  });
}

}  // namespace cristat
