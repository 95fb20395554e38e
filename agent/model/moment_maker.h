#pragma once

#include <memory>

#include "agent/model/moment.h"
#include "agent/model/subject.h"

namespace cristat {

// Works out the figures of one frame after another. It keeps the entities from one to the next.
class MomentMaker {
 public:
  // The result holds until the next call.
  const Moment& Make(const Frame& frame, UnixNanos time);

 private:
  void AddRow(const Subject& subject, Entity::Kind kind, const Sandbox* sandbox);
  void AddVolumes(const Subject& pod);

  std::shared_ptr<const Inventory> inventory_;
  SlotMap<std::shared_ptr<const Entity>> entities_;
  Moment moment_;
};

}  // namespace cristat
