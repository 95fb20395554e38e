#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "agent/model/frame.h"

namespace cristat {

// A volume that has been measured, joined to what the pod's spec says of it. The frame must outlive
// the object.
struct PodVolume {
  const Volume* measured;
  const VolumeSpec* spec = nullptr;  // It is null if the spec is unknown.

  // Without the spec, a claimed volume has the name of its PersistentVolume.
  const std::string& name() const { return spec != nullptr ? spec->name : measured->name; }
  absl::string_view claim() const { return spec != nullptr ? spec->claim : absl::string_view(); }
  Count size_limit() const { return spec != nullptr ? spec->size_limit : Count(); }
};

// Returns the local volumes first.
std::vector<PodVolume> VolumesOf(const Frame& frame, const Pod& pod);

// Without the spec, a PersistentVolume can have the name of another volume, and is then left out.
std::vector<PodVolume> UniquelyNamedVolumesOf(const Frame& frame, const Pod& pod);

// Returns the size of a volume that has a filesystem to itself.
Count VolumeCapacity(const Frame& frame, const Volume& volume);

}  // namespace cristat
