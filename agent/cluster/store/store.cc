#include "agent/cluster/store/store.h"

#include "agent/cluster/store/connection.h"
#include "agent/net/io_thread.h"

namespace cristat::cluster {

struct Store::Parts {
  WallTime Now() const { return clock != nullptr ? clock->Now() : WallNow(); }

  const ClusterClock* clock = nullptr;
  store::Replica replica;
  boost::asio::io_context io{1};
  std::optional<store::Connection> connection;
  std::optional<net::IoThread> thread;
};

Store::Store() : parts_(std::make_unique<Parts>()) {}

Store::~Store() = default;

absl::Status Store::Start(const kube::ApiConfig& config, const Cluster& cluster,
                          ServerHealth& health) {
  auto api = kube::ApiClient::Create(parts_->io, config, /*max_idle=*/1);
  if (!api.ok()) return api.status();
  parts_->clock = &cluster.clock;
  parts_->replica.AwaitLoad();
  parts_->connection.emplace(parts_->io, *std::move(api), parts_->replica, cluster.clock, health);
  parts_->thread.emplace("store", parts_->io);
  return absl::OkStatus();
}

void Store::Put(NodeEntry entry, std::optional<Backup> backup) {
  parts_->replica.Put(std::move(entry), std::move(backup), parts_->Now());
}

void Store::DropBackup(const std::string& node_uid) { parts_->replica.DropBackup(node_uid); }

void Store::Flush(Duration timeout) {
  if (parts_->thread) parts_->replica.Flush(timeout);
}

absl::StatusOr<std::shared_ptr<const StoredLedger>> Store::ledger() const {
  return parts_->replica.Ledger(parts_->Now());
}

}  // namespace cristat::cluster
