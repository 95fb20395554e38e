#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/query/answers.h"

namespace cristat::query {

// Answers an agent's queries on two threads of its own, one for the present and one for the past,
// so that the live view never waits for a long read. Each thread has a small share of a core,
// because sampling and queries count toward the same CPU limit.
class Responder {
 public:
  static constexpr size_t kThreads = 2;

  struct Sources {
    std::function<std::shared_ptr<const Frame>()> latest;
    std::function<bool()> is_stalled;
    std::string record_dir;  // It is empty if the agent does not record.
  };
  using Callback = std::function<void(absl::StatusOr<PackedAnswer>)>;

  explicit Responder(Sources sources);
  ~Responder();

  // `query` is a serialized v1::Query. `done` is called once, on any thread, unless the object is
  // destroyed first.
  void Ask(const std::string& query, Callback done);

 private:
  class Worker;

  const Sources sources_;
  std::unique_ptr<Worker> present_;
  std::unique_ptr<Worker> past_;
};

}  // namespace cristat::query
