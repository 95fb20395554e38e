#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/model/frame.h"

namespace cristat {

// The node, a running pod or a running container, with the values that a person asks about. Each is
// absent if it is unknown, and a limit also if none is set. The frame must outlive the subject.
class Subject {
 public:
  // Makes the subject for the whole node.
  explicit Subject(const Frame& frame) : frame_(&frame) {}

  // Makes the subject for a pod, or for one of its containers if that is not null.
  Subject(const Frame& frame, const Pod& pod, const Container* container);

  // The node's children are its pods, and theirs are their containers.
  std::vector<Subject> Children() const;

  const Frame& frame() const { return *frame_; }
  const Target& target() const;
  const std::string& name() const;
  std::string id() const;
  std::string namespace_name() const;                     // Only a pod has one.
  const Identity* identity() const { return identity_; }  // These two are null for the node.
  const Pod* pod() const { return pod_; }

  // A pod on the host's network has no traffic of its own, as opposed to an unknown amount.
  bool UsesHostNetwork() const { return IsPod() && pod_->sandbox->host_network; }

  // These come from the spec if that is known, and else from the cgroup.
  Count Request(Count Resources::*resource) const;
  Count Limit(Count Resources::*resource) const;

  std::optional<double> CpuCores() const;
  std::optional<double> CpuRequestCores() const;
  std::optional<double> CpuLimitCores() const;
  // A pod has the worst of its own and its containers'.
  std::optional<double> ThrottledRatio(std::optional<float> Cpu::*ratio) const;
  Count WorkingSetBytes() const;
  Count MemoryRequestBytes() const;
  Count MemoryLimitBytes() const;

  // Returns the share of the last 10 s in which some task waited for the resource.
  std::optional<double> PressureRatio(std::optional<Pressure> Pressures::*resource) const;

  // These are a container's layer and logs, a pod's ephemeral storage, and kubelet's filesystem.
  Count DiskBytes() const;
  Count DiskRequestBytes() const;
  Count DiskLimitBytes() const;

  const Network* OwnNetwork() const;  // It may be null.
  std::optional<double> NetworkRate(double BytesPerSecond::*direction) const;
  Count OomKills() const;
  Count Restarts() const;  // A pod has the sum of its containers', running or not.

 private:
  Count CgroupLimit(Count Resources::*resource) const;

  bool IsNode() const { return pod_ == nullptr; }
  bool IsPod() const { return pod_ != nullptr && container_ == nullptr; }

  const Frame* frame_;
  const Pod* pod_ = nullptr;
  const Container* container_ = nullptr;
  // In a standalone frame, a subject has a pod's identity and the values of its only container.
  const Identity* identity_ = nullptr;
  const Requirements* spec_ = nullptr;  // It is null unless the API server has told of the subject.
};

}  // namespace cristat
