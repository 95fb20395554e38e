#include "agent/cluster/ledger/ledger.h"

#include <boost/asio/post.hpp>

#include "agent/cluster/ledger/node_tracker.h"
#include "agent/net/io_thread.h"

namespace cristat::cluster {
namespace {

// The process has three seconds to end.
constexpr Duration kFlushTimeout = 2s;

}  // namespace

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
      live_(std::make_shared<LiveNodes>()) {}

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
  auto next = std::make_shared<LiveNodes>(worker_->tracker.Tick(*Index(), now));
  {
    const MutexLock lock(mutex_);
    live_ = std::move(next);
  }
  net::RunAfter(worker_->io, 1s, [this] { Tick(); });
}

std::shared_ptr<const LedgerIndex> Ledger::Index() const {
  const MutexLock lock(mutex_);
  std::shared_ptr<const StoredLedger> stored = store_.ledger().value_or(nullptr);
  if (stored.get() != index_->stored()) index_ = std::make_shared<LedgerIndex>(std::move(stored));
  return index_;
}

// The live nodes come first, since one that is no longer among them is in the store by then.
LedgerSnapshot Ledger::Snapshot() const {
  std::shared_ptr<const LiveNodes> live;
  {
    const MutexLock lock(mutex_);
    live = live_;
  }
  return {cluster_, std::move(live), Index()};
}

}  // namespace cristat::cluster
