#pragma once

#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "agent/model/frame.h"

namespace cristat {

// The write side of the Store: puts a collector's samples into the next frame. A collector cannot
// read frames, and gets what it needs from others in its Inputs. Thread-safe.
class Publisher {
 public:
  // For example, Publish(&Frame::cpu, samples).
  template <typename Value>
  void Publish(Table<Value> Frame::*table, Samples<Value> samples,
               std::shared_ptr<const Samples<Value>> Table<Value>::*part = &Table<Value>::main) {
    auto shared = std::make_shared<const Samples<Value>>(std::move(samples));
    Change([&](Frame& frame) { frame.*table.*part = std::move(shared); });
  }

  template <typename Value>
  void Publish(NodeSample<Value> Frame::*member, Sample<Value> sample) {
    auto shared = std::make_shared<const Sample<Value>>(std::move(sample));
    Change([&](Frame& frame) { frame.*member = std::move(shared); });
  }

 protected:
  ~Publisher() = default;

 private:
  virtual void Change(absl::FunctionRef<void(Frame&)> change) = 0;
};

}  // namespace cristat
