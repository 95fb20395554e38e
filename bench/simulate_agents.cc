// Stands in for the agents of a whole cluster. Each has a connection of its own, and pushes through
// the agent's own code. Every figure of CPU and memory changes each second. The names are those of
// nodebench/simulated_cluster.py.
//
//   cristat-simulate-agents IP:PORT CA_FILE NODES SECONDS

#include <algorithm>
#include <iostream>
#include <random>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "agent/node/push/link.h"

namespace cristat::push {
namespace {

using namespace std::chrono_literals;

constexpr int kPodsOfNode = 30;
constexpr int kPodsOfNamespace = 100;
constexpr uint64_t kSampleAgeMs = 200;

// One thread does the handshakes of all agents. If it began thousands at once, each would time out.
constexpr size_t kMaxConnecting = 16;
constexpr Duration kMaxCatchUp = 200ms;

std::shared_ptr<UsageLayout> LayoutOf(int node, int nodes) {
  const int namespaces = std::max(nodes * kPodsOfNode / kPodsOfNamespace, 1);
  auto layout = std::make_shared<UsageLayout>();
  for (int pod = node * kPodsOfNode; pod < (node + 1) * kPodsOfNode; ++pod) {
    layout->pods.push_back({absl::StrFormat("team-%d", pod % namespaces),
                            absl::StrFormat("checkout-5f456458cf-%06d", pod),
                            absl::StrFormat("%08d-0000-4000-8000-000000000000", pod)});
  }
  std::ranges::sort(layout->pods, {}, &UsageLayout::Pod::Key);
  for (UsageLayout::Pod& pod : layout->pods) {
    pod.first_container = layout->containers.size();
    pod.containers = 2;
    layout->containers.insert(layout->containers.end(), {"app", "sidecar"});
  }
  return layout;
}

std::shared_ptr<NodeUsage> MakeUsage(std::shared_ptr<const UsageLayout> layout, Duration window,
                                     std::minstd_rand& random) {
  const auto resources = [&] {
    return ResourceUsage{50'000'000 + random() % 20'000'000, (20'000 + random() % 1000) * 4096};
  };
  const uint64_t window_ms = window / 1ms;
  auto usage = std::make_shared<NodeUsage>(NodeUsage{
      .time = WallNow(), .age_ms = kSampleAgeMs, .window_ms = window_ms, .node = resources()});
  for (size_t i = 0; i < layout->pods.size(); ++i) {
    usage->pods.push_back(
        {kSampleAgeMs - random() % 5,
         window_ms,
         {random() % 100'000, random() % 50'000, 0, random() % 90'000, random() % 90'000}});
    usage->containers.insert(usage->containers.end(), {resources(), resources()});
  }
  usage->layout = std::move(layout);
  return usage;
}

void Simulate(const std::string& address, const std::string& ca_file, int nodes, Duration length) {
  grpc::CompletionQueue queue;
  net::EventLoop events(queue);
  std::vector<std::pair<std::unique_ptr<Link>, std::shared_ptr<UsageLayout>>> agents;
  std::vector<const Link*> connecting;
  std::minstd_rand random;
  const MonoTime end = MonoNow() + length;
  MonoTime due = MonoNow();
  for (size_t turn = 0; due < end; ++turn) {
    due = std::max(due + Duration(1s) / nodes, MonoNow() - kMaxCatchUp);
    // When it is late, the first call only takes the last write's result, and the second polls.
    events.RunUntil(due);
    events.RunUntil(due);
    std::erase_if(connecting, [](const Link* link) { return link->notice() != nullptr; });
    const auto tick = [&](const auto& agent) {
      agent.first->Tick([&](Duration window) { return MakeUsage(agent.second, window, random); });
    };
    if (const auto node = static_cast<int>(agents.size());
        node < nodes && connecting.size() < kMaxConnecting) {
      const Credentials credentials{"cristat-apiserver.kube-system.svc",
                                    {.path = ca_file},
                                    {.text = absl::StrFormat("node-%d", node)}};
      tick(agents.emplace_back(std::make_unique<Link>(events, address, credentials, Duration()),
                               LayoutOf(node, nodes)));
      connecting.push_back(agents.back().first.get());
    }
    if (turn % nodes < agents.size()) tick(agents[turn % nodes]);
  }
  _exit(0);
}

}  // namespace
}  // namespace cristat::push

int main(int argc, char** argv) {
  int nodes = 0;
  int seconds = 0;
  if (argc != 5 || !absl::SimpleAtoi(argv[3], &nodes) || !absl::SimpleAtoi(argv[4], &seconds) ||
      nodes < 1) {
    std::cerr << "expected IP:PORT CA_FILE NODES SECONDS\n";
    return 2;
  }
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  cristat::push::Simulate(argv[1], argv[2], nodes, std::chrono::seconds(seconds));
}
