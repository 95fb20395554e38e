#include "agent/node/push/answer_queue.h"

#include "agent/base/fair_share.h"
#include "agent/history/wire/query_id.h"
#include "agent/history/wire/query_limits.h"
#include "agent/history/wire/reports.h"

namespace cristat::push {

void AnswerQueue::Add(uint64_t query_id, absl::StatusOr<query::PackedAnswer> answer) {
  const std::string user = UserOfQuery(query_id);
  size_t held = 0;
  size_t free = 2 * query::kMaxAnswerBytes;
  for (const Waiting& other : answers_) {
    if (UserOfQuery(other.last_part.query_id()) == user) held += other.data.size();
    free -= other.data.size();
  }
  if (answer.ok() && !FitsFairShare(user, held, answer->data.size(), free)) {
    answer = absl::ResourceExhaustedError("its agent has too many answers waiting to be sent");
  }
  Waiting& waiting = answers_.emplace_back();
  v1::AnswerPart& last = waiting.last_part;
  last.set_query_id(query_id);
  last.set_is_last(true);
  last.set_failure(std::string{answer.status().message()});
  last.set_is_too_large(absl::IsOutOfRange(answer.status()));
  last.set_is_temporary(!answer.ok() && !absl::IsFailedPrecondition(answer.status()));
  if (!answer.ok()) return;
  waiting.data = std::move(answer->data);
  if (!answer->extent) return;
  last.set_recorded_since(ToUnixSeconds(answer->extent->all.since));
  last.set_figures_since(ToUnixSeconds(answer->extent->figures_since));
  last.set_recorded_until(ToUnixSeconds(answer->extent->newest));
}

void AnswerQueue::Cancel(uint64_t query_id) {
  const auto is_meant = [&](const Waiting& w) { return w.last_part.query_id() == query_id; };
  if (std::erase_if(answers_, is_meant) > 0)
    Add(query_id, absl::CancelledError("it was cancelled"));
}

v1::Report AnswerQueue::TakePart() {
  Waiting waiting = std::move(answers_.front());
  answers_.pop_front();
  v1::Report report;
  v1::AnswerPart& part = *report.mutable_answer();
  const bool is_last = waiting.data.size() - waiting.sent <= kAnswerPartSize;
  if (is_last) part = waiting.last_part;
  part.set_query_id(waiting.last_part.query_id());
  part.set_data(waiting.data.substr(waiting.sent, kAnswerPartSize));
  waiting.sent += kAnswerPartSize;
  if (!is_last) answers_.push_back(std::move(waiting));
  return report;
}

}  // namespace cristat::push
