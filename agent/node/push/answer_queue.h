#pragma once

#include <deque>
#include <string>

#include "agent/node/query/answers.h"
#include "proto/push.pb.h"

namespace cristat::push {

// The answers that wait to be sent on one stream, which it cuts into parts. They go round-robin, so
// a short one does not wait for a long one. Only the pusher's thread may call.
class AnswerQueue {
 public:
  void Add(uint64_t query_id, absl::StatusOr<query::PackedAnswer> answer);

  // Replaces what is left of that answer with a last part that says it was cancelled.
  void Cancel(uint64_t query_id);

  bool empty() const { return answers_.empty(); }
  v1::Report TakePart();

 private:
  struct Waiting {
    v1::AnswerPart last_part;
    std::string data;
    size_t sent = 0;
  };

  std::deque<Waiting> answers_;
};

}  // namespace cristat::push
