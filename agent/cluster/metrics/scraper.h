#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "agent/cluster/health.h"
#include "agent/cluster/metrics/kubelet_usage.h"
#include "agent/cluster/node.h"
#include "agent/kube/api_client.h"

namespace cristat::cluster {

// Scrapes the kubelets of nodes that have no agent. Only the client's I/O thread may call.
class Scraper {
 public:
  Scraper(kube::ApiClient client, ServerHealth& health)
      : client_(std::move(client)), health_(health) {}

  // Call it each second for each such node, which is then scraped when that is due. Returns the
  // result of its last scrape.
  absl::Status Cover(const std::shared_ptr<Node>& node,
                     const std::shared_ptr<const NodeObject>& object, MonoTime now);

  // Forgets the nodes for which Cover has not been called lately.
  void Tidy(MonoTime now);

 private:
  struct Target {
    std::shared_ptr<Node> node;
    std::shared_ptr<const NodeObject> object;
    KubeletUsage usage;
    MonoTime needed_at;
    MonoTime due_at;
    MonoTime fast_until;
    WallTime newest_sample;
    MonoTime renewed_at;
    bool is_pending = false;  // Waiting in a queue, or being scraped.
    absl::Status status;
  };

  // Nodes that are down take long to fail, so they have a queue of their own.
  struct Queue {
    std::deque<Target*> waiting;
    size_t under_way = 0;
  };

  void StartScrapes(Queue& queue);
  static absl::Status Take(const absl::StatusOr<net::HttpsReply>& reply, Target& target);

  kube::ApiClient client_;
  ServerHealth& health_;
  std::map<std::string, Target> targets_;
  Queue healthy_;
  Queue failing_;
};

}  // namespace cristat::cluster
