#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/node/query/answers.h"
#include "agent/node/query/backups.h"
#include "agent/node/query/worker_pool.h"

namespace cristat::query {

// Answers an agent's queries on threads of its own: one for the present, one for short ranges,
// two for long ones and two for backups. So neither the live view nor a backup waits for a user's
// long read. Together they take a small share of a core, because sampling and queries count toward
// the same CPU limit.
class Responder {
 public:
  static constexpr size_t kThreads = 6;

  struct Sources {
    std::function<std::shared_ptr<const Frame>()> latest;
    std::function<bool()> is_stalled;
    std::string record_dir;               // Empty if the agent does not record.
    std::function<RecordingNews()> news;  // Optional.
  };
  using Callback = std::function<void(absl::StatusOr<PackedAnswer>)>;

  explicit Responder(Sources sources);

  // `query` is a serialized v1::Query. The work ends early once `cancel_token` has expired. `done`
  // is called once, on any thread, unless the object is destroyed first. `user` is empty if
  // unknown.
  void Ask(const std::string& query, std::string user, std::weak_ptr<void> cancel_token,
           Callback done);

  RecordingNews news() const { return sources_.news ? sources_.news() : RecordingNews(); }

 private:
  const Sources sources_;
  Backups backups_;
  Pacer pacer_;
  WorkerPool present_;
  WorkerPool short_ranges_;
  WorkerPool long_ranges_;
  WorkerPool backup_pool_;
};

}  // namespace cristat::query
