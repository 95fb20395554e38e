#include "agent/node/views/summary.h"

#include "agent/base/json_writer.h"
#include "agent/model/derived.h"
#include "agent/model/pod_volumes.h"

namespace cristat {
namespace {

template <typename T>
const T* PointerTo(const std::optional<T>& value) {
  return value ? &*value : nullptr;
}

class SummaryWriter {
 public:
  SummaryWriter(const Frame& frame, SummaryDetail detail, std::string& reply)
      : frame_(frame),
        full_(detail == SummaryDetail::kFull),
        filesystems_(frame.filesystems.get()),
        json_(reply) {
    if (filesystems_ == nullptr) return;
    kubelet_space_ = PointerTo(filesystems_->kubelet);
    layer_space_ = PointerTo(filesystems_->containers.space);
  }

  void Write() {
    json_.Object("", [&] {
      json_.Object("node", [&] { WriteNode(); });
      json_.Array("pods", [&] {
        for (const Pod& pod : frame_.inventory->pods) {
          if (pod.shown) json_.Object("", [&] { WritePod(pod); });
        }
      });
    });
  }

 private:
  void WriteNode() {
    const Inventory& inventory = *frame_.inventory;
    json_.Text("nodeName", frame_.node_name);
    if (!inventory.system_containers.empty()) {
      json_.Array("systemContainers", [&] {
        for (const SystemContainer& system : inventory.system_containers) {
          json_.Object("", [&] {
            json_.Text("name", system.name);
            json_.Time("startTime", system.started_at);
            WriteUsage(inventory.groups[system.group].target);
          });
        }
      });
    }
    const Sample<Machine>* machine = frame_.machine.get();
    if (!full_) {  // Kubelet's two forms give different start times.
      json_.Time("startTime", inventory.groups.front().created_at);
    } else if (machine != nullptr && machine->boot_time_s) {
      json_.Time("startTime", FromUnixSeconds(static_cast<int64_t>(*machine->boot_time_s)));
    }
    WriteUsage(inventory.node());
    if (!full_) return;

    WriteNetwork(frame_.network.FindLast(inventory.node().key));
    if (kubelet_space_ != nullptr) {
      WriteFilesystem("fs", kubelet_space_->time, kubelet_space_->Use(), kubelet_space_);
    }
    if (filesystems_ != nullptr && filesystems_->images.space) {
      json_.Object("runtime", [&] {
        WriteRuntimeFilesystem("imageFs", filesystems_->images);
        WriteRuntimeFilesystem("containerFs", filesystems_->containers);
      });
    }
    if (const Sample<NodeLoad>* load = frame_.load.get()) {
      json_.Object("rlimit", [&] {
        json_.Time("time", load->time);
        json_.Integer("maxpid", load->task_limit);
        json_.Integer("curproc", load->tasks);
      });
    }
  }

  void WritePod(const Pod& pod) {
    const Sandbox& sandbox = *pod.sandbox;
    json_.Object("podRef", [&] {
      json_.Text("name", sandbox.name);
      json_.Text("namespace", sandbox.namespace_name);
      json_.Text("uid", sandbox.uid);
    });
    json_.Time("startTime", sandbox.created_at);
    json_.Array("containers", [&] {
      for (const Container* container : pod.running) {
        if (!IsMeasured(frame_, pod, *container)) continue;
        json_.Object("", [&] { WriteContainer(*container); });
      }
    });
    WriteUsage(sandbox.pod);
    if (!full_) return;

    WriteNetwork(frame_.network.Find(sandbox.pod));
    WriteVolumes(pod);
    if (const auto storage = EphemeralStorage(frame_, pod)) {
      WriteFilesystem("ephemeral-storage", storage->time, *storage, kubelet_space_);
    }
    if (const auto processes = CountProcesses(frame_, pod)) {
      json_.Object("process_stats", [&] { json_.Integer("process_count", processes->count); });
    }
  }

  void WriteContainer(const Container& container) {
    json_.Text("name", container.name);
    json_.Time("startTime", container.created_at);
    WriteUsage(container.target);
    if (!full_) return;
    if (const Sample<WritableLayer>* layer = frame_.writable_layers.Find(container.target)) {
      WriteFilesystem("rootfs", layer->time, *layer, layer_space_);
    }
    if (const Sample<DiskUse>* logs = frame_.logs.Find(container.target)) {
      WriteFilesystem("logs", logs->time, *logs, kubelet_space_);
    }
  }

  void WriteUsage(const Target& target) {
    const Sample<Pressures>* pressures = frame_.pressure.Find(target);
    if (const Sample<Cpu>* cpu = frame_.cpu.Find(target)) {
      json_.Object("cpu", [&] {
        json_.Time("time", cpu->time);
        json_.Integer("usageNanoCores", cpu->mean_nano_cores);
        json_.Integer("usageCoreNanoSeconds", cpu->usage_ns);
        if (pressures != nullptr) WritePressure(pressures->cpu);
      });
    }
    const Sample<Memory>* memory = frame_.memory.Find(target);
    if (memory != nullptr) {
      json_.Object("memory", [&] {
        json_.Time("time", memory->time);
        json_.Integer("availableBytes", memory->Available());
        json_.Integer("usageBytes", memory->usage);
        json_.Integer("workingSetBytes", memory->WorkingSet());
        json_.Integer("rssBytes", memory->rss);
        json_.Integer("pageFaults", memory->own_page_faults);
        json_.Integer("majorPageFaults", memory->own_major_page_faults);
        if (pressures != nullptr) WritePressure(pressures->memory);
      });
    }
    if (full_ && pressures != nullptr && pressures->io) {
      json_.Object("io", [&] {
        json_.Time("time", pressures->time);
        WritePressure(pressures->io);
      });
    }
    if (memory != nullptr && memory->swap) {
      json_.Object("swap", [&] {
        json_.Time("time", memory->time);
        json_.Integer("swapAvailableBytes", memory->SwapAvailable());
        json_.Integer("swapUsageBytes", memory->swap);
      });
    }
  }

  void WritePressure(const std::optional<Pressure>& pressure) {
    if (!pressure) return;
    json_.Object("psi", [&] {
      if (pressure->full) json_.Object("full", [&] { WriteStall(*pressure->full); });
      json_.Object("some", [&] { WriteStall(pressure->some); });
    });
  }

  void WriteStall(const Stall& stall) {
    // Kubelet gives microseconds, though its schema says nanoseconds.
    json_.Integer("total", stall.total_ns / 1000);
    json_.Decimal("avg10", stall.avg10);
    json_.Decimal("avg60", stall.avg60);
    json_.Decimal("avg300", stall.avg300);
  }

  void WriteNetwork(const Sample<Network>* network) {
    if (network == nullptr) return;
    json_.Object("network", [&] {
      json_.Time("time", network->time);
      WriteInterface(network->interfaces.front());
      json_.Array("interfaces", [&] {
        for (const Interface& interface : network->interfaces) {
          json_.Object("", [&] { WriteInterface(interface); });
        }
      });
    });
  }

  void WriteInterface(const Interface& interface) {
    json_.Text("name", interface.name);
    json_.Integer("rxBytes", interface.received.bytes);
    json_.Integer("rxErrors", interface.received.errors);
    json_.Integer("txBytes", interface.sent.bytes);
    json_.Integer("txErrors", interface.sent.errors);
  }

  void WriteVolumes(const Pod& pod) {
    const std::vector<PodVolume> volumes = VolumesOf(frame_, pod);
    if (volumes.empty()) return;
    json_.Array("volume", [&] {
      for (const PodVolume& volume : volumes) {
        json_.Object("", [&] { WriteVolume(volume, *pod.sandbox); });
      }
    });
  }

  void WriteVolume(const PodVolume& volume, const Sandbox& sandbox) {
    const Volume& measured = *volume.measured;
    WriteFilesystemMembers(measured.time, &measured.use, PointerTo(measured.space));
    json_.Text("name", volume.name());
    if (volume.claim().empty()) return;
    json_.Object("pvcRef", [&] {
      json_.Text("name", volume.claim());
      json_.Text("namespace", sandbox.namespace_name);
    });
  }

  void WriteRuntimeFilesystem(absl::string_view key, const RuntimeFilesystem& filesystem) {
    if (!filesystem.space) return;
    json_.Object(key, [&] {
      WriteFilesystemMembers(filesystem.use ? filesystem.use->time : filesystem.space->time,
                             PointerTo(filesystem.use), &*filesystem.space);
    });
  }

  void WriteFilesystem(absl::string_view key, WallTime time, const DiskUse& use,
                       const Space* space) {
    json_.Object(key, [&] { WriteFilesystemMembers(time, &use, space); });
  }

  void WriteFilesystemMembers(WallTime time, const DiskUse* use, const Space* space) {
    json_.Time("time", time);
    if (space != nullptr) {
      json_.Integer("availableBytes", space->available);
      json_.Integer("capacityBytes", space->capacity);
      json_.Integer("inodesFree", space->inodes_free);
      json_.Integer("inodes", space->inodes);
    }
    if (use != nullptr) {
      json_.Integer("usedBytes", use->bytes);
      json_.Integer("inodesUsed", use->inodes);
    }
  }

  const Frame& frame_;
  const bool full_;
  const Filesystems* const filesystems_;
  const Sample<Space>* kubelet_space_ = nullptr;
  const Sample<Space>* layer_space_ = nullptr;
  JsonWriter json_;
};

}  // namespace

void EncodeSummary(const Frame& frame, SummaryDetail detail, std::string& reply) {
  SummaryWriter(frame, detail, reply).Write();
}

}  // namespace cristat
