#include "agent/cluster/metrics/scraper.h"

#include "absl/strings/str_cat.h"

namespace cristat::cluster {
namespace {

constexpr Duration kInterval = 15s;
constexpr Duration kTimeout = 10s;
constexpr size_t kMaxAtOnce = 128;
constexpr size_t kMaxReplyBytes = 4 << 20;

// Kubelet renews its samples every 10 to 20 s. The first rates must be there before the last
// figures of a lost agent expire, so at first it is asked more often.
constexpr Duration kHurriedInterval = 5s;
constexpr Duration kHurriedTime = 30s;

// Some virtual kubelets renew their samples only each minute. Beyond this, one is stuck.
constexpr Duration kMaxStandstill = 150s;

}  // namespace

absl::Status Scraper::Cover(const std::shared_ptr<Node>& node,
                            const std::shared_ptr<const NodeObject>& object, MonoTime now) {
  if (object->kubelet.host.empty()) {
    return absl::NotFoundError("it has no address of --kubelet-preferred-address-types");
  }
  const auto [entry, is_new] = targets_.try_emplace(object->name);
  Target& target = entry->second;
  if (is_new) target.fast_until = now + kHurriedTime;
  target.node = node;
  target.object = object;
  target.needed_at = now;
  if (!target.is_pending && now >= target.due_at) {
    target.due_at = now + (now < target.fast_until ? kHurriedInterval : kInterval) - 500ms;
    target.is_pending = true;
    Queue& queue = target.status.ok() && object->is_ready ? healthy_ : failing_;
    queue.waiting.push_back(&target);
    StartScrapes(queue);
  }
  return target.status;
}

void Scraper::StartScrapes(Queue& queue) {
  for (; !queue.waiting.empty() && queue.under_way < kMaxAtOnce; queue.waiting.pop_front()) {
    Target& target = *queue.waiting.front();
    const net::HttpsUrl& kubelet = target.object->kubelet;
    ++queue.under_way;
    client_.Send({.peer = "the kubelet at " + kubelet.authority,
                  .server = kubelet,
                  .tls_server_name = kubelet.host,
                  .path = target.object->metrics_path,
                  .headers = {{"Accept", "text/plain"}},
                  .timeout = kTimeout,
                  .max_reply_bytes = kMaxReplyBytes},
                 [this, &queue, &target](const auto& reply) {
                   target.status = Take(reply, target);
                   target.is_pending = false;
                   ++(target.status.ok() ? health_.scrapes : health_.failed_scrapes);
                   --queue.under_way;
                   StartScrapes(queue);
                 });
  }
}

absl::Status Scraper::Take(const absl::StatusOr<net::HttpsReply>& reply, Target& target) {
  if (!reply.ok()) return reply.status();
  if (reply->status != 200) {
    return absl::UnavailableError(absl::StrCat("its kubelet answered ", reply->status));
  }
  absl::StatusOr<NodeUsage> usage = target.usage.Add(reply->body, WallNow());
  if (!usage.ok()) return usage.status();
  const MonoTime now = MonoNow();
  if (std::exchange(target.newest_sample, usage->time) != usage->time) target.renewed_at = now;
  if (now - target.renewed_at > kMaxStandstill) {
    return absl::UnavailableError("its kubelet has no new samples");
  }
  target.node->TakeScrape(std::make_shared<NodeUsage>(*std::move(usage)), now);
  return absl::OkStatus();
}

void Scraper::Tidy(MonoTime now) {
  std::erase_if(targets_, [now](const auto& entry) {
    return !entry.second.is_pending && now - entry.second.needed_at > kHurriedInterval;
  });
}

}  // namespace cristat::cluster
