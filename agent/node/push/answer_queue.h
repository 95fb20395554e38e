#pragma once

#include <deque>
#include <string>

#include "agent/node/query/answers.h"
#include "proto/push.pb.h"

namespace cristat::push {

// Holds the answers that wait for one stream, and cuts them into parts. They take turns, so a short
// one does not wait for a long one.
class AnswerQueue {
 public:
  void Add(uint64_t query_id, absl::StatusOr<query::PackedAnswer> answer);

  // Drops the data of that answer that has yet to be sent.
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
