// Stands in for the agents of a whole cluster. Each has a connection to each replica, and pushes
// through the agent's own code. Every figure of CPU and memory changes each second. The names are
// those of nodebench/simulated_cluster.py. For each byte on standard input the oldest node leaves
// and a new one comes. The program ends with its input.
//
//   cristat-simulate-agents CA_FILE NODES IP:PORT...

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <iostream>
#include <random>
#include <set>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "agent/node/push/link.h"
#include "bench/simulated_past.h"

namespace cristat::push {
namespace {

using namespace std::chrono_literals;

constexpr int kPodsOfNode = 30;
constexpr int kPodsOfNamespace = 100;
constexpr int kPodsOfWorkload = 10;
constexpr std::array kContainers = {"app", "sidecar"};
constexpr uint64_t kSampleAgeMs = 200;
constexpr Duration kFirstNodesAge = 7 * 24h;

// One thread does the handshakes of all agents. If it began thousands at once, each would time out.
constexpr size_t kMaxConnecting = 16;
constexpr Duration kMaxCatchUp = 200ms;

// Returns the key of a pod's containers, without their name.
ProfileKey KeyOf(int pod, int nodes) {
  const int namespaces = std::max(nodes * kPodsOfNode / kPodsOfNamespace, 1);
  const int place = pod % (nodes * kPodsOfNode);
  return {.namespace_name = absl::StrFormat("team-%d", place % namespaces),
          .kind = "Deployment",
          .workload = absl::StrFormat("checkout-%d", place / namespaces / kPodsOfWorkload),
          .namespace_uid = absl::StrFormat("%08d-0000-4000-8000-000000000001", place % namespaces)};
}

std::vector<ProfileKey> KeysOf(int node, int nodes) {
  std::set<ProfileKey> keys;
  for (int pod = node * kPodsOfNode; pod < (node + 1) * kPodsOfNode; ++pod) {
    ProfileKey key = KeyOf(pod, nodes);
    for (const char* container : kContainers) {
      key.container = container;
      keys.insert(key);
    }
  }
  return {keys.begin(), keys.end()};
}

std::shared_ptr<UsageLayout> LayoutOf(int node, int nodes) {
  auto layout = std::make_shared<UsageLayout>();
  for (int pod = node * kPodsOfNode; pod < (node + 1) * kPodsOfNode; ++pod) {
    const ProfileKey key = KeyOf(pod, nodes);
    layout->pods.push_back({key.namespace_name,
                            absl::StrFormat("%s-5f456458cf-%06d", key.workload, pod),
                            absl::StrFormat("%08d-0000-4000-8000-000000000000", pod)});
  }
  std::ranges::sort(layout->pods, {}, &UsageLayout::Pod::Key);
  for (UsageLayout::Pod& pod : layout->pods) {
    pod.first_container = layout->containers.size();
    pod.containers = kContainers.size();
    layout->containers.insert(layout->containers.end(), kContainers.begin(), kContainers.end());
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

struct Agent {
  std::shared_ptr<UsageLayout> layout;
  std::vector<std::unique_ptr<Link>> links;

  bool IsConnected() const { return std::ranges::all_of(links, &Link::notice); }
};

// The agents of all nodes. One thread runs them in turn, and another answers their queries.
class Fleet {
 public:
  Fleet(std::string ca_file, int nodes, std::vector<std::string> addresses)
      : ca_file_(std::move(ca_file)), nodes_(nodes), addresses_(std::move(addresses)) {
    // On Linux this is for the calling thread alone. Real agents would take no CPU from a server.
    boost::asio::post(worker_, [] { setpriority(PRIO_PROCESS, 0, 19); });
  }

  // `replaced` counts the nodes that have left.
  [[noreturn]] void Run(const std::atomic<int>& replaced) {
    MonoTime due = MonoNow();
    for (size_t turn = 0;; ++turn) {
      due = std::max(due + Duration(1s) / nodes_, MonoNow() - kMaxCatchUp);
      // When it is late, the first call only takes the last write's result, and the second polls.
      events_.RunUntil(due);
      events_.RunUntil(due);
      std::erase_if(connecting_, [this](size_t place) { return agents_[place].IsConnected(); });
      if (next_node_ < nodes_ + replaced && connecting_.size() < kMaxConnecting) AddNode();
      Tick(agents_[turn % nodes_]);
    }
  }

 private:
  // It takes the place of the oldest node, once the cluster is full.
  void AddNode() {
    const int node = next_node_++;
    Agent& agent = agents_[node % nodes_];
    agent.links.clear();
    agent.layout = LayoutOf(node, nodes_);
    const WallTime began_at = Floor(WallNow(), 1s) - (node < nodes_ ? kFirstNodesAge : 0s);
    pasts_.push_back(std::make_shared<bench::SimulatedPast>(worker_, KeysOf(node, nodes_),
                                                            agent.layout, began_at, node));
    const Credentials credentials{"cristat-apiserver.kube-system.svc",
                                  {.path = ca_file_},
                                  {.text = absl::StrFormat("node-%d", node)}};
    for (const std::string& address : addresses_) {
      agent.links.push_back(std::make_unique<Link>(events_, address, credentials, Duration(),
                                                   pasts_.back().get(), [](const PodUpdate&) {}));
    }
    connecting_.push_back(node % nodes_);
    Tick(agent);
  }

  void Tick(const Agent& agent) {
    std::shared_ptr<NodeUsage> usage;
    for (const std::unique_ptr<Link>& link : agent.links) {
      link->Tick([&](Duration window) {
        if (!usage) usage = MakeUsage(agent.layout, window, random_);
        return usage;
      });
    }
  }

  const std::string ca_file_;
  const int nodes_;
  const std::vector<std::string> addresses_;
  grpc::CompletionQueue queue_;
  net::EventLoop events_{queue_};
  boost::asio::thread_pool worker_{1};
  std::vector<std::shared_ptr<bench::SimulatedPast>> pasts_;  // A link's last call outlives it.
  std::vector<Agent> agents_ = std::vector<Agent>(nodes_);
  std::vector<size_t> connecting_;  // Places in `agents_`.
  int next_node_ = 0;
  std::minstd_rand random_;
};

}  // namespace
}  // namespace cristat::push

// NOLINTNEXTLINE(bugprone-exception-escape): a benchmark that cannot start a thread may abort.
int main(int argc, char** argv) {
  int nodes = 0;
  if (argc < 4 || !absl::SimpleAtoi(argv[2], &nodes) || nodes < 1) {
    std::cerr << "expected CA_FILE NODES IP:PORT...\n";
    return 2;
  }
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  std::atomic<int> replaced = 0;
  const std::thread input([&replaced] {
    while (std::cin.get() != EOF) ++replaced;
    _exit(0);
  });
  cristat::push::Fleet(argv[1], nodes, {argv + 3, argv + argc}).Run(replaced);
}
