#include "agent/node/push/pusher.h"

#include <atomic>
#include <map>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/base/thread.h"
#include "agent/model/usage_meter.h"
#include "agent/node/push/link.h"
#include "agent/node/push/replicas.h"

namespace cristat::push {

class Pusher::Loop {
 public:
  Loop(Options options, query::Responder::Sources sources, Link::TakePods take_pods,
       std::function<void(Duration)> take_window)
      : options_(std::move(options)),
        take_pods_(std::move(take_pods)),
        take_window_(std::move(take_window)),
        latest_(sources.latest),
        responder_(std::make_unique<query::Responder>(std::move(sources))),
        thread_(StartThread("push", [this] { Run(); })) {}

  ~Loop() {
    is_stopping_ = true;
    thread_.join();
  }

 private:
  // By then, that second's sweeps of CPU and memory have ended.
  static constexpr Duration kAfterSweeps = 200ms;

  // A replica that starts or stops refuses connections for a moment, and that is no problem.
  static constexpr Duration kRoutineOutage = 20s;

  struct Replica {
    std::unique_ptr<Link> link;
    std::string cas;  // The link was made with these.
    MonoTime reached_at = MonoNow();
  };

  void Run() {
    for (MonoTime next = MonoNow() + kAfterSweeps; events_.RunUntil(next) && !is_stopping_;) {
      Tick();
      next += (MonoNow() - next) / 1s * 1s + 1s;
    }
    links_.clear();
    while (Link::AnyCalls()) events_.RunUntil(MonoNow() + 10ms);
    responder_.reset();
    queue_.Shutdown();
    events_.RunUntil();
  }

  void Tick() {
    const Instant now = Instant::Now();
    meter_.Add(moments_.Make(*latest_(), now.wall), now);
    std::string problem{FindReplicas().message()};
    std::string scrape_failure;
    std::map<Duration, std::shared_ptr<const NodeUsage>> measured;
    for (auto& [address, replica] : links_) {
      replica.link->Tick([&](Duration window) {
        meter_.Remember(window);
        auto& usage = measured[window];
        if (!usage) usage = std::make_shared<NodeUsage>(meter_.Measure(window));
        return usage;
      });
      if (const v1::Notice* notice = replica.link->notice()) {
        replica.reached_at = MonoNow();
        spread_ = std::chrono::milliseconds(notice->spread_ms());
        if (scrape_failure.empty()) scrape_failure = notice->scrape_failure();
      }
      const absl::Status status = replica.link->status();
      const bool may_be_routine = absl::IsUnavailable(status) || absl::IsCancelled(status);
      if (!status.ok() && (!may_be_routine || MonoNow() - replica.reached_at > kRoutineOutage)) {
        problem = absl::StrCat("cannot push to ", status.message());
      }
    }
    if (!measured.empty()) take_window_(measured.rbegin()->first);
    UpdateProblem(Problem::kPush, problem);
    UpdateProblem(Problem::kKubeletScrapes, scrape_failure);
  }

  absl::Status FindReplicas() {
    const std::set<std::string> addresses = replicas_.Poll();
    std::erase_if(links_, [&](const auto& entry) { return !addresses.contains(entry.first); });
    const std::string name = absl::StrCat(options_.service, ".", options_.namespace_name, ".svc");
    const net::Credential ca{.path = options_.ca_file, .text = replicas_.cas()};
    for (const std::string& address : addresses) {
      if (ca.empty()) break;
      Replica& replica = links_[address];
      // A stream that is open needs no new CA.
      if (replica.link && (replica.cas == ca.text || replica.link->notice() != nullptr)) continue;
      replica.cas = ca.text;
      replica.link =
          std::make_unique<Link>(events_, address, Credentials{name, ca, {options_.token_file}},
                                 spread_, responder_.get(), take_pods_);
    }
    if (!links_.empty()) found_at_ = MonoNow();
    if (!replicas_.status().ok() || MonoNow() - found_at_ < kRoutineOutage) {
      return replicas_.status();
    }
    const std::string service = absl::StrCat(options_.namespace_name, "/", options_.service);
    return absl::NotFoundError(
        addresses.empty() ? "the Service " + service + " has no replica with a port called push"
                          : "no replica has put its ca.crt in the ConfigMap " + service);
  }

  const Options options_;
  const Link::TakePods take_pods_;
  const std::function<void(Duration)> take_window_;
  const std::function<std::shared_ptr<const Frame>()> latest_;
  grpc::CompletionQueue queue_;
  net::EventLoop events_{queue_};
  std::unique_ptr<query::Responder> responder_;
  MomentMaker moments_{UsageMeter::NeededFigures()};
  UsageMeter meter_;
  Replicas replicas_{options_.kubeconfig, options_.namespace_name, options_.service,
                     options_.ca_file.empty()};
  MonoTime found_at_ = MonoNow();
  std::map<std::string, Replica> links_;
  // A new replica cannot say this before it is called, so that of the others holds.
  Duration spread_ = Link::kFirstSpread;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

Pusher::Pusher(Options options, query::Responder::Sources sources, Link::TakePods take_pods,
               std::function<void(Duration)> take_window)
    : loop_(std::make_unique<Loop>(std::move(options), std::move(sources), std::move(take_pods),
                                   std::move(take_window))) {}

Pusher::~Pusher() = default;

}  // namespace cristat::push
