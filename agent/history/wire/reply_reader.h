#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/history/profiles/profile.h"
#include "agent/history/wire/reply.h"

namespace cristat::query {

// What the server replied to one query, unpacked only as it is read. Pods and nodes have routes of
// their own, so it may be made of two replies.
class Reply {
 public:
  // Takes the body of a reply, that about the pods first. The error says so if the server is of
  // another version.
  absl::Status Add(const std::string& body);

  void Add(Reply other);

  // With two replies the gaps are those of the pods.
  const ReplyHead& head() const { return head_; }
  MissingNodes missing_nodes() const;

  // Returns whether it has any row, event or profile.
  bool HasAny() const;

  // Calls `visit` until that returns false.
  absl::Status ForEachMoment(absl::FunctionRef<bool(const Moment&)> visit) const;

  absl::StatusOr<Moment> Present() const;
  absl::StatusOr<std::vector<Event>> Events() const;  // In order of time.
  absl::StatusOr<Profiles> ReadProfiles() const;

 private:
  absl::Status ForEachPiece(absl::FunctionRef<void(const v1::Answer&)> visit) const;
  void Describe(Moment& moment) const;

  ReplyHead head_;
  std::vector<std::string> packed_;  // Of each reply.
};

}  // namespace cristat::query
