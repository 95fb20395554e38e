#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "agent/base/mutex.h"
#include "agent/query/answers.h"

namespace cristat::query {

// Answers an agent's queries on threads of its own: one for the present, one for short ranges and
// one for long ones. So the live view never waits for a long read. Together they take a small share
// of a core, because sampling and queries count toward the same CPU limit.
class Responder {
 public:
  static constexpr size_t kThreads = 3;

  struct Sources {
    std::function<std::shared_ptr<const Frame>()> latest;
    std::function<bool()> is_stalled;
    std::string record_dir;  // It is empty if the agent does not record.
  };
  using Callback = std::function<void(absl::StatusOr<PackedAnswer>)>;

  explicit Responder(Sources sources);
  ~Responder();

  // `query` is a serialized v1::Query. The work ends early once `interest` has expired. `done` is
  // called once, on any thread, unless the object is destroyed first.
  void Ask(const std::string& query, std::weak_ptr<void> interest, Callback done);

 private:
  class Worker;

  // Returns when a thread that has just used so much CPU time may go on.
  MonoTime TakeTurn(Duration used, MonoTime now);

  const Sources sources_;
  Mutex mutex_;
  MonoTime next_turn_ ABSL_GUARDED_BY(mutex_);
  std::array<std::unique_ptr<Worker>, kThreads> workers_;
};

}  // namespace cristat::query
