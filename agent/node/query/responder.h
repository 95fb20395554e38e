#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/node/query/answers.h"
#include "agent/node/query/backups.h"
#include "agent/node/query/worker_pool.h"

namespace cristat::query {

// What a push stream hands the server's queries to. An agent has a Responder, and the benchmark's
// simulated agents make their answers up. The stream's event loop calls it.
class Answerer {
 public:
  using Callback = std::function<void(absl::StatusOr<PackedAnswer>)>;

  virtual ~Answerer() = default;

  // `query` is a serialized v1::Query. The work ends early once `cancel_token` has expired. `done`
  // is called once, on any thread, unless the object is destroyed first. `user` is empty if
  // unknown.
  virtual void Ask(const std::string& query, std::string user, std::weak_ptr<void> cancel_token,
                   Callback done) = 0;

  virtual RecordingNews news() const = 0;
};

// Answers an agent's queries on threads of its own: one for the present, one for short ranges,
// two for long ones and two for backups. So neither the live view nor a backup waits for a user's
// long read. Together they take a small share of a core, because sampling and queries count toward
// the same CPU limit.
class Responder final : public Answerer {
 public:
  static constexpr size_t kThreads = 6;

  struct Sources {
    std::function<std::shared_ptr<const Frame>()> latest;
    std::function<bool()> is_stalled;
    std::string record_dir;               // Empty if the agent does not record.
    std::function<RecordingNews()> news;  // Optional.
  };

  explicit Responder(Sources sources);

  void Ask(const std::string& query, std::string user, std::weak_ptr<void> cancel_token,
           Callback done) override;

  RecordingNews news() const override { return sources_.news ? sources_.news() : RecordingNews(); }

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
