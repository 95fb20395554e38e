#include "agent/model/pod_volumes.h"

#include <algorithm>

namespace cristat {
namespace {

const VolumeSpec* FindVolume(const PodSpec& spec, const std::string& name, bool is_claimed) {
  const auto found = std::ranges::find(spec.volumes, name, &VolumeSpec::name);
  return found != spec.volumes.end() && found->claim.empty() != is_claimed ? &*found : nullptr;
}

// A claimed volume's directory is named after its PersistentVolume, which a Pod does not mention.
// But the runtime says where a container has that directory, and the spec says what belongs there.
const VolumeSpec* FindClaimed(const Pod& pod, const PodSpec& spec, const std::string& folder) {
  for (const auto& container : pod.containers) {
    const ContainerSpec* wanted = spec.FindContainer(container->name);
    for (const VolumeMount& mount : container->mounts) {
      if (wanted == nullptr || mount.volume != folder) continue;
      const auto same = std::ranges::find(wanted->mounts, mount.path, &VolumeMount::path);
      if (same == wanted->mounts.end()) continue;
      if (const VolumeSpec* volume = FindVolume(spec, same->volume, true)) return volume;
    }
  }
  return nullptr;
}

// Before the containers exist there are no mounts to go by, but one unmatched claim and one
// unmatched volume must belong together.
void MatchLastClaim(const PodSpec& spec, std::vector<PodVolume>& persistent) {
  std::vector<const VolumeSpec*> unmatched;
  for (const VolumeSpec& volume : spec.volumes) {
    const bool is_matched = std::ranges::count(persistent, &volume, &PodVolume::spec) > 0;
    if (!volume.claim.empty() && !is_matched) unmatched.push_back(&volume);
  }
  if (unmatched.size() == 1 && std::ranges::count(persistent, nullptr, &PodVolume::spec) == 1) {
    std::ranges::find(persistent, nullptr, &PodVolume::spec)->spec = unmatched.front();
  }
}

std::vector<PodVolume> Join(const Volumes* measured, const Pod& pod, const PodSpec* spec,
                            bool may_be_claimed) {
  std::vector<PodVolume> joined;
  if (measured == nullptr) return joined;
  for (const Volume& volume : measured->volumes) {
    PodVolume& both = joined.emplace_back(PodVolume{&volume});
    if (spec == nullptr) continue;
    if (may_be_claimed) both.spec = FindClaimed(pod, *spec, volume.name);
    if (both.spec == nullptr) both.spec = FindVolume(*spec, volume.name, false);
  }
  if (spec != nullptr && may_be_claimed) MatchLastClaim(*spec, joined);
  return joined;
}

}  // namespace

std::vector<PodVolume> VolumesOf(const Frame& frame, const Pod& pod) {
  const Target& target = pod.sandbox->pod;
  const PodSpec* spec = frame.SpecOf(*pod.sandbox);
  std::vector<PodVolume> volumes = Join(frame.local_volumes.Find(target), pod, spec, false);
  std::ranges::copy(Join(frame.persistent_volumes.Find(target), pod, spec, true),
                    std::back_inserter(volumes));
  return volumes;
}

std::vector<PodVolume> UniquelyNamedVolumesOf(const Frame& frame, const Pod& pod) {
  std::vector<PodVolume> volumes;
  for (const PodVolume& volume : VolumesOf(frame, pod)) {
    const auto has_its_name = [&](const PodVolume& other) { return other.name() == volume.name(); };
    if (std::ranges::none_of(volumes, has_its_name)) volumes.push_back(volume);
  }
  return volumes;
}

Count VolumeCapacity(const Frame& frame, const Volume& volume) {
  const bool is_shared = !volume.space || !frame.filesystems || !frame.filesystems->kubelet ||
                         frame.filesystems->kubelet->capacity == volume.space->capacity;
  return is_shared ? Count() : volume.space->capacity;
}

}  // namespace cristat
