#include "agent/cluster/agents/awaited_answers.h"

#include "agent/history/wire/query_limits.h"
#include "agent/history/wire/reports.h"

namespace cristat::cluster {

bool AwaitedAnswers::Add(const Node* node, uint64_t id, const Agents::Listener& listener) {
  constexpr size_t kMaxAwaited = 64;
  if (awaited_.size() < kMaxAwaited) {
    awaited_[id] = {listener};
    return true;
  }
  push::v1::AnswerPart refusal;
  refusal.set_is_last(true);
  refusal.set_failure("its agent has too many queries waiting");
  refusal.set_is_temporary(true);
  listener(node, std::move(refusal));
  return false;
}

absl::Status AwaitedAnswers::Take(const Node* node, push::v1::AnswerPart part) {
  const auto awaited = awaited_.find(part.query_id());
  if (awaited == awaited_.end()) return absl::InvalidArgumentError("that was not asked for");
  if (part.data().size() > push::kAnswerPartSize ||
      ++awaited->second.parts > query::kMaxAnswerBytes / push::kAnswerPartSize) {
    return absl::ResourceExhaustedError("an answer or a part of it is too large");
  }
  const bool is_last = part.is_last();
  awaited->second.listener(node, std::move(part));
  if (is_last) awaited_.erase(awaited);
  return absl::OkStatus();
}

void AwaitedAnswers::Abandon(const Node* node) {
  for (const auto& [id, awaited] : std::exchange(awaited_, {}))
    awaited.listener(node, std::nullopt);
}

}  // namespace cristat::cluster
