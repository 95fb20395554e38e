#pragma once

#include "absl/functional/function_ref.h"
#include "agent/history/profiles/profile.h"
#include "agent/history/wire/reply.h"

namespace cristat::cluster {

// The joined result of one query, as an encoder reads it, on the thread of the join. Only the
// ForEach of the query's topic gives anything, and only once. It ends early if the reply grows too
// large or the join fails, and the encoder's output is then thrown away.
class Joined {
 public:
  virtual ~Joined() = default;

  virtual const query::ReplyHead& head() const = 0;

  // The present is one moment, and a history has one for each step that has a row or a gap, in
  // order of time. A step with only gaps has 0 seconds, and no row of a pod or a node.
  virtual void ForEachMoment(absl::FunctionRef<void(const Moment&)> /*visit*/) {}

  // In order of time, each with its node.
  virtual void ForEachEvent(absl::FunctionRef<void(const Event&)> /*visit*/) {}

  // In order of their keys.
  virtual void ForEachProfile(
      absl::FunctionRef<void(const ProfileKey&, const Profile&)> /*visit*/) {}
};

}  // namespace cristat::cluster
