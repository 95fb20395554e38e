#pragma once

#include "absl/container/inlined_vector.h"
#include "agent/model/frame.h"

namespace cristat {

// The node, a running pod or a running container of a frame, joined to its spec and its samples.
// derive_figure.h works out its figures. The frame must outlive the subject.
class Subject {
 public:
  // The whole node.
  explicit Subject(const Frame& frame);

  // A pod, or one of its containers if that is not null.
  Subject(const Frame& frame, const Pod& pod, const Container* container);

  // The node's children are its pods, and theirs are their containers.
  absl::InlinedVector<Subject, 4> Children() const;

  bool IsNode() const { return pod_ == nullptr; }
  bool IsPod() const { return pod_ != nullptr && container_ == nullptr; }

  const Frame& frame() const { return *frame_; }
  const Target& target() const { return *target_; }
  const Pod* pod() const { return pod_; }  // Null for the node.

  // Null for the node and a pod. Without a runtime, a pod is the one cgroup that stands for its
  // container, and has it here.
  const Container* container() const { return container_; }

  // Null unless the API server has told of the subject.
  const Requirements* spec() const { return spec_; }

  // Returns the subject's latest sample in a table of the frame, or null.
  template <typename Value>
  const Sample<Value>* Find(Table<Value> Frame::*table) const {
    return (frame_->*table).Find(*target_);
  }

  // These come from the spec if that is known, and else from the cgroup. Absent if none is set.
  Count Request(Count Resources::*resource) const;
  Count Limit(Count Resources::*resource) const;

 private:
  Count CgroupLimit(Count Resources::*resource) const;

  const Frame* frame_;
  const Target* target_;
  const Pod* pod_ = nullptr;
  const Container* container_ = nullptr;
  const Requirements* spec_ = nullptr;
};

}  // namespace cristat
