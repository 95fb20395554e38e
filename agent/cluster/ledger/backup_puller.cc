#include "agent/cluster/ledger/backup_puller.h"

#include "absl/random/distributions.h"

namespace cristat::cluster {
namespace {

constexpr Duration kBaseInterval = 1h;
constexpr Duration kTailInterval = 1min;
constexpr Duration kMaxBackupAge = 30 * 24h;

// In the long run, a node's exits and its warnings each cause at most one pull in so long.
constexpr Duration kNewsInterval = 20s;
constexpr Duration kWarningInterval = 5s;

constexpr Duration kMinPullBackoff = 2s;

// A clock that is this close to the cluster's, or to where it was, needs no new base.
constexpr Duration kMaxClockSkew = 5s;

// Spreads the pulls of nodes that have connected at the same time.
Duration Jittered(Duration interval, absl::BitGenRef random) {
  return interval / 1000 * absl::Uniform(random, 750, 1250);
}

}  // namespace

void BackupPuller::OnReport(RecordingNews news, WallTime time) {
  news_ = news;
  if (time > trusts_news_until_) return;
  const WallTime written_until = Floor(time - kMaxWriteDelay, 1s);
  if (!lacks_warning()) held_.no_warning_until = written_until;
  if (news.backup_version == pulled_news_.backup_version) held_.no_event_until = written_until;
}

// The next report may come from another agent, whose versions mean something else.
void BackupPuller::OnSilence() {
  trusts_news_until_ = kEpoch;
  news_.backup_version = pulled_news_.backup_version = 0;
}

bool BackupPuller::NeedsBase(const Terms& terms, MonoTime now) const {
  return held_.empty() || now >= base_due_ || held_.bytes() > terms.max_held_bytes ||
         terms.since != base_terms_.since ||
         std::chrono::abs(terms.clock_offset - base_terms_.clock_offset) > kMaxClockSkew;
}

BackupPuller::Urgency BackupPuller::Due(const Terms& terms, MonoTime now) const {
  if (news_.backup_version == 0 || pull_ || now < retry_at_) return Urgency::kNone;
  if (is_hurried_ || (lacks_warning() && warning_rate_.Allows(kWarningInterval, now))) {
    return Urgency::kWarning;
  }
  if (held_.bytes() > terms.max_held_bytes) return Urgency::kOversize;
  if (news_.backup_version != pulled_news_.backup_version &&
      news_rate_.Allows(kNewsInterval, now)) {
    return Urgency::kNews;
  }
  return now >= tail_due_ || NeedsBase(terms, now) ? Urgency::kRoutine : Urgency::kNone;
}

void BackupPuller::Begin(Agents& agents, const std::shared_ptr<Node>& node, const Terms& terms,
                         Instant now) {
  if (lacks_warning() && warning_rate_.Allows(kWarningInterval, now.mono)) {
    warning_rate_.Charge(kWarningInterval, now.mono);
  } else if (news_.backup_version != pulled_news_.backup_version &&
             news_rate_.Allows(kNewsInterval, now.mono)) {
    news_rate_.Charge(kNewsInterval, now.mono);
  }
  is_hurried_ = false;
  const bool renews_base = NeedsBase(terms, now.mono);
  pull_ =
      std::make_unique<Pull>(Pull{renews_base ? terms : base_terms_, news_, now.wall, renews_base});
  const Duration offset = pull_->terms.clock_offset;
  WallTime tail_since = renews_base ? terms.since : held_.tail->range.since;
  // The base ends with a summary, and those go by the node's clock.
  const WallTime base_end = Floor(now.wall + offset - 2 * kMaxWriteDelay, kSummaryStep) - offset;
  if (renews_base && base_end > terms.since) {
    const TimeRange range{std::max(terms.since, base_end - kMaxBackupAge), base_end - 1s};
    pull_->base.emplace(agents, node, range, offset, terms.max_bytes / 3 * 2, now.mono);
    tail_since = base_end;
  }
  const TimeRange range{tail_since, std::max(tail_since, Floor(now.wall + kMaxClockSkew, 1s))};
  pull_->tail.emplace(agents, node, range, offset, terms.max_bytes / 3, now.mono);
}

absl::Status BackupPuller::Take(Pull& pull) {
  HeldBackup fresh{pull.renews_base ? nullptr : held_.base};
  absl::Status status;
  const auto finish = [&](std::optional<BackupQuery>& query, auto& held_piece) {
    if (!query) return;
    absl::StatusOr<BackupPiece> piece = query->Finish();
    status.Update(piece.status());
    if (piece.ok()) held_piece = std::make_shared<const BackupPiece>(*std::move(piece));
  };
  finish(pull.base, fresh.base);
  finish(pull.tail, fresh.tail);
  if (!status.ok()) return status;
  held_ = std::move(fresh);
  base_terms_ = pull.terms;
  pulled_news_ = pull.news;
  // An agent that cannot record has no news either.
  const bool is_recording = held_.tail->recorded.until >= pull.begun_at - 3 * kMaxWriteDelay;
  trusts_news_until_ = is_recording ? pull.begun_at + 2 * kTailInterval : kEpoch;
  return status;
}

std::optional<absl::Status> BackupPuller::Poll(bool must_end, MonoTime now,
                                               absl::BitGenRef random) {
  if (!pull_) return std::nullopt;
  const bool is_done = pull_->tail->IsDone(now) && (!pull_->base || pull_->base->IsDone(now));
  if (!is_done && !must_end) return std::nullopt;
  const std::unique_ptr<Pull> pull = std::move(pull_);
  absl::Status status = Take(*pull);
  backoff_ = status.ok() ? 0s : std::clamp(2 * backoff_, kMinPullBackoff, kTailInterval);
  retry_at_ = now + backoff_;
  if (!status.ok()) {
    // A base that keeps failing must not hold up the tails.
    if (now >= base_due_) base_due_ = now + Jittered(kSummaryStep, random);
    return status;
  }
  tail_due_ = now + Jittered(kTailInterval, random);
  if (pull->renews_base) base_due_ = now + Jittered(kBaseInterval, random);
  return status;
}

}  // namespace cristat::cluster
