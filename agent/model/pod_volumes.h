#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "agent/model/frame.h"

namespace cristat {

// A measured volume, joined to its entry in the pod's spec. Points into the frame.
struct PodVolume {
  const Volume* measured;
  const VolumeSpec* spec = nullptr;  // Null if the spec is unknown.

  // Without the spec, a claimed volume has the name of its PersistentVolume.
  const std::string& name() const { return spec != nullptr ? spec->name : measured->name; }
  absl::string_view claim() const { return spec != nullptr ? spec->claim : absl::string_view(); }
  Count size_limit() const { return spec != nullptr ? spec->size_limit : Count(); }
};

// Returns the pod's local volumes, and then its persistent ones.
std::vector<PodVolume> VolumesOf(const Frame& frame, const Pod& pod);

// Like VolumesOf, but drops repeated names, which would repeat a series. Without the spec, a
// PersistentVolume can have the name of another volume.
std::vector<PodVolume> UniquelyNamedVolumesOf(const Frame& frame, const Pod& pod);

// Returns the size in bytes of a volume that has a filesystem to itself, and otherwise nullopt.
Count VolumeCapacity(const Frame& frame, const Volume& volume);

}  // namespace cristat
