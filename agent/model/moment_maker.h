#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/model/moment.h"
#include "agent/model/subject.h"

namespace cristat {

// Kills that have just been found. The pointers are into a frame's inventory.
struct OomKill {
  const Sandbox* sandbox;
  const Container* container;
  uint64_t count;
};

// Turns one frame after another into a moment. It keeps the entities from one to the next, so each
// thread has its own.
class MomentMaker {
 public:
  MomentMaker();

  // Derives only these figures, and leaves out volumes and processes, which is much cheaper.
  struct Selection {
    std::vector<Figure> of_pods;
    std::vector<Figure> of_containers;
    std::vector<Figure> of_node;
  };
  explicit MomentMaker(Selection only) : figures_(std::move(only)), is_whole_(false) {}

  // The node's row is first. Each pod is followed by its containers, and then by its volumes. The
  // result holds until the next call.
  const Moment& Make(const Frame& frame, WallTime time);

  // Counts this second's kills in the last moment that was made. A container that has died, maybe
  // before any sample, gets a row for that, and so does its pod.
  void AddOomKills(const Frame& frame, MonoTime now, const std::vector<OomKill>& kills);

 private:
  void AddRow(const Subject& subject, absl::FunctionRef<Entity()> describe);
  void AddVolumes(const Subject& pod);
  Row& VictimRow(const Frame& frame, const Sandbox& sandbox, const Container* container);

  Selection figures_;
  bool is_whole_ = true;
  std::shared_ptr<const Inventory> inventory_;
  NodeSample<PodSpecs> specs_;
  NodeSample<PodIdentities> inherited_;
  SlotMap<std::shared_ptr<const Entity>> entities_;
  Moment moment_;
};

}  // namespace cristat
