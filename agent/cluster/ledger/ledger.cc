#include "agent/cluster/ledger/ledger.h"

#include <boost/asio/post.hpp>

#include "agent/cluster/ledger/find_gaps.h"
#include "agent/cluster/ledger/node_tracker.h"
#include "agent/net/io_thread.h"

namespace cristat::cluster {
namespace {

// The process has three seconds to end.
constexpr Duration kFlushTimeout = 2s;

TimeRange AskedRange(const QueryRequest& request) {
  return {FromUnixSeconds(request.query.since()), FromUnixSeconds(request.query.until())};
}

}  // namespace

struct Ledger::Snapshot {
  LiveNodes live;
};

struct Ledger::Worker {
  Worker(Ledger& ledger, Agents& agents)
      : tracker(ledger.cluster_, agents,
                {std::bind_front(&Store::Put, &ledger.store_),
                 std::bind_front(&Store::DropBackup, &ledger.store_)},
                ledger.health_) {}

  NodeTracker tracker;
  boost::asio::io_context io{1};
  std::optional<net::IoThread> thread;
};

Ledger::Ledger(const Cluster& cluster, Store& store, ServerHealth& health)
    : cluster_(cluster),
      store_(store),
      health_(health),
      index_(std::make_shared<LedgerIndex>(nullptr)),
      snapshot_(std::make_shared<Snapshot>()) {}

Ledger::~Ledger() = default;

void Ledger::Start(Agents& agents) {
  worker_ = std::make_unique<Worker>(*this, agents);
  boost::asio::post(worker_->io, [this] { Tick(); });
  worker_->thread.emplace("ledger", worker_->io);
}

void Ledger::Stop() {
  if (!worker_) return;
  worker_->thread.reset();
  worker_->tracker.Stop(*Index(), {cluster_.clock.Now(), MonoNow()});
  worker_.reset();
  store_.Flush(kFlushTimeout);
}

void Ledger::Tick() {
  const Instant now{cluster_.clock.Now(), MonoNow()};
  auto next = std::make_shared<Snapshot>(Snapshot{worker_->tracker.Tick(*Index(), now)});
  {
    const MutexLock lock(mutex_);
    snapshot_ = std::move(next);
  }
  net::RunAfter(worker_->io, 1s, [this] { Tick(); });
}

std::shared_ptr<const LedgerIndex> Ledger::Index() const {
  const MutexLock lock(mutex_);
  std::shared_ptr<const StoredLedger> stored = store_.ledger().value_or(nullptr);
  if (stored.get() != index_->stored()) index_ = std::make_shared<LedgerIndex>(std::move(stored));
  return index_;
}

std::shared_ptr<const Ledger::Snapshot> Ledger::snapshot() const {
  const MutexLock lock(mutex_);
  return snapshot_;
}

WallTime Ledger::StoredUntil(const std::string& node) const { return Index()->StoredUntil(node); }

std::set<std::string> Ledger::ReadHeld(const QueryRequest& request, const NodeOutcomes& outcomes,
                                       absl::FunctionRef<void(const Backup&)> visit) const {
  std::set<std::string> covered;
  for (const auto& [name, outcome] : outcomes) {
    if (outcome.has_answered) covered.insert(covered.end(), name);
  }
  const std::shared_ptr<const Snapshot> nodes = snapshot();
  const std::shared_ptr<const LedgerIndex> index = Index();
  for (const auto& [key, live] : nodes->live) {
    const std::string& name = live.object->name;
    if (covered.contains(name) || (!request.node.empty() && request.node != name)) continue;
    const HeldBackup held = live.held.From(index->StoredUntil(name));
    if (held.empty()) continue;
    covered.insert(name);
    if (!request.query.is_about_node() || request.labels.Matches(live.object->labels.pairs)) {
      visit(held.Unpack(name, cluster_.directory));
    }
  }
  return covered;
}

void Ledger::ReadEvents(const QueryRequest& request, const NodeOutcomes& outcomes,
                        absl::FunctionRef<void(const Event&)> visit) const {
  const TimeRange range = AskedRange(request);
  const std::set<std::string> covered = ReadHeld(request, outcomes, [&](const Backup& backup) {
    for (const Event& event : backup.events) {
      if (range.Overlaps(event.time, event.time)) visit(event);
    }
  });
  store_.ReadEvents(request.query.namespace_name(), range, covered, [&](const Event& event) {
    if (request.node.empty() || request.node == event.node) visit(event);
  });
}

void Ledger::ReadProfiles(const QueryRequest& request, const NodeOutcomes& outcomes,
                          absl::FunctionRef<void(const ProfileKey&, const Profile&)> visit) const {
  const TimeRange range = AskedRange(request);
  const auto is_in_range = [&](TimeRange span) { return range.Overlaps(span.since, span.until); };
  const std::set<std::string> covered = ReadHeld(request, outcomes, [&](const Backup& backup) {
    for (const auto& [key, profile] : backup.profiles) {
      if (std::ranges::any_of(profile.spans, is_in_range)) visit(key, profile);
    }
  });
  if (!CanReadStore(request)) return;
  store_.ReadProfiles(request.query.namespace_name(), range, covered, visit);
}

Coverage Ledger::CoverageOf(const QueryRequest& request, TimeRange range,
                            const NodeOutcomes& outcomes) const {
  const std::shared_ptr<const Snapshot> nodes = snapshot();
  const std::shared_ptr<const LedgerIndex> index = Index();
  const WallTime now = cluster_.clock.Now();
  const LedgerView view{cluster_, *index, nodes->live, Floor(now, 1s)};
  return {now, index->stored() != nullptr ? index->stored()->since : std::nullopt,
          FindGaps(view, request, range, outcomes)};
}

std::optional<WallTime> Ledger::KeptSince() const {
  const std::shared_ptr<const Snapshot> nodes = snapshot();
  std::optional<WallTime> since = Index()->kept_since();
  for (const auto& [name, live] : nodes->live) {
    for (const BackupPiece* piece : {live.held.base.get(), live.held.tail.get()}) {
      if (piece == nullptr || piece->spans.oom_kills.empty()) continue;
      const WallTime first = piece->spans.oom_kills.ranges().front().since;
      since = std::min(since.value_or(first), first);
    }
  }
  return since;
}

}  // namespace cristat::cluster
