#pragma once

#include <memory>
#include <optional>

#include "absl/random/bit_gen_ref.h"
#include "agent/base/rate_limit.h"
#include "agent/cluster/ledger/backup_query.h"

namespace cristat::cluster {

// Keeps one node's held backup fresh: says when a pull is due, and carries it out. Only the
// ledger's thread may call, and `Instant::wall` is by the cluster's clock.
class BackupPuller {
 public:
  enum class Urgency : uint8_t { kNone, kRoutine, kNews, kOversize, kWarning };

  // What a backup must fit. A change to the first two calls for a new base.
  struct Terms {
    WallTime since;  // The store has what is earlier.
    Duration clock_offset{};
    size_t max_bytes = 0;       // For a pull.
    size_t max_held_bytes = 0;  // More than that, so that a cluster can grow without new bases.
  };

  const HeldBackup& held() const { return held_; }
  bool is_pulling() const { return pull_ != nullptr; }
  bool has_failed() const { return backoff_ > 0s; }

  // Returns whether the agent has told of a warning that the held backup lacks.
  bool lacks_warning() const { return news_.warned_at != pulled_news_.warned_at; }

  // Call one of these each second. `time` is that of the agent's last report.
  void OnReport(RecordingNews news, WallTime time);
  void OnSilence();

  Urgency Due(const Terms& terms, MonoTime now) const;
  void Begin(Agents& agents, const std::shared_ptr<Node>& node, const Terms& terms, Instant now);

  // Returns nothing unless a pull has just ended. A good one has then replaced the held backup.
  // With `must_end` it does not wait for the agent.
  std::optional<absl::Status> Poll(bool must_end, MonoTime now, absl::BitGenRef random);

  // Makes the next tail due at once.
  void Hurry() { is_hurried_ = true; }

  // Frees the held backup, and gives up a pull that may build on it.
  void Release() {
    held_ = {};
    pull_.reset();
  }

 private:
  struct Pull {
    Terms terms;
    RecordingNews news;
    WallTime begun_at;
    bool renews_base = false;
    std::optional<BackupQuery> base;
    std::optional<BackupQuery> tail;
  };

  bool NeedsBase(const Terms& terms, MonoTime now) const;
  absl::Status Take(Pull& pull);

  HeldBackup held_;
  Terms base_terms_;
  std::unique_ptr<Pull> pull_;
  RecordingNews news_;
  RecordingNews pulled_news_;
  // Until this time, reports without news show that the held backup is still whole.
  WallTime trusts_news_until_;
  bool is_hurried_ = false;
  MonoTime base_due_;
  MonoTime tail_due_;
  MonoTime retry_at_;
  Duration backoff_{};
  RateLimit news_rate_{60s};
  RateLimit warning_rate_{30s};
};

}  // namespace cristat::cluster
