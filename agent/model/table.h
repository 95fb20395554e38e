#pragma once

#include <memory>

#include "agent/model/samples.h"
#include "agent/model/slot_map.h"

namespace cristat {

// The samples that one collector has published, by the key of what they measure.
template <typename Value>
using Samples = SlotMap<Sample<Value>>;

// The latest samples of one subsystem. Up to three collectors fill a part each, and a part is null
// until its collector has published. Copying a table copies only pointers.
template <typename Value>
struct Table {
  std::shared_ptr<const Samples<Value>> main;
  // The node's own cgroups go here if they are slow to read, and so have a separate collector.
  std::shared_ptr<const Samples<Value>> node;
  // The container runtime's values, for the containers that cristat cannot read itself.
  std::shared_ptr<const Samples<Value>> runtime;

  // Returns the latest sample of a target that still exists, or null. A subsystem that is switched
  // off has none, even if the runtime stands in for it.
  const Sample<Value>* Find(const Target& target) const {
    const Sample<Value>* sample = (main || node) && target.live ? FindLast(target.key) : nullptr;
    return sample != nullptr && !sample->vanished ? sample : nullptr;
  }

  // Returns the latest sample in any part, even of a target that has ended, or null.
  const Sample<Value>* FindLast(Key key) const {
    const Sample<Value>* latest = nullptr;
    for (const Samples<Value>* part : {main.get(), node.get(), runtime.get()}) {
      const Sample<Value>* sample = part != nullptr ? part->Find(key) : nullptr;
      if (sample != nullptr && (latest == nullptr || sample->time > latest->time)) latest = sample;
    }
    return latest;
  }

  // Returns whether the main collector runs, and has never managed to read the target.
  bool IsUnread(const Target& target) const { return main && main->Find(target.key) == nullptr; }
};

// A value of which the node has only one, such as its load. Null until it has been read.
template <typename Value>
using NodeSample = std::shared_ptr<const Sample<Value>>;

}  // namespace cristat
