#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "agent/model/moment.h"
#include "agent/model/subject.h"

namespace cristat {

// Works out the figures of one frame after another. It keeps the entities from one to the next.
class MomentMaker {
 public:
  // The result holds until the next call.
  const Moment& Make(const Frame& frame, UnixNanos time);

  // A container may die before its kill is counted. This gives it, and its pod if need be, a row
  // with the count in the last moment that was made, for a few seconds.
  void AddOomVictims(const Frame& frame, MonoTime now);

 private:
  void AddRow(const Subject& subject, absl::FunctionRef<Entity()> describe);
  void AddVolumes(const Subject& pod);

  std::shared_ptr<const Inventory> inventory_;
  NodeSample<PodSpecs> specs_;
  SlotMap<std::shared_ptr<const Entity>> entities_;
  Moment moment_;
};

}  // namespace cristat
