// From Kubernetes' objects to an exit's cause, in orders and states that a lab cannot be made to
// show. tests/cluster/test_causes.py makes each cause happen.

#include <gmock/gmock.h>

#include "absl/strings/substitute.h"
#include "agent/base/time/times.h"
#include "agent/cluster/cluster.h"
#include "agent/cluster/stops/stop_tracker.h"
#include "agent/history/events/exit_cause.h"
#include "agent/history/wire/pod_updates.h"
#include "agent/node/sampling/known_stops.h"

namespace cristat::test::causes {
namespace {

using testing::HasSubstr;

constexpr const char* kProbe = R"(, "livenessProbe": {"periodSeconds": 10, "failureThreshold": 3})";
constexpr const char* kProbeKill = "Container app failed liveness probe, will be restarted";

rapidjson::Document Parsed(const std::string& text) {
  rapidjson::Document document;
  kube::Parse(text, document);
  EXPECT_TRUE(document.IsObject()) << text;
  return document;
}

// One pod with the container "app", a replica of the server, and the pod's agent.
class Causes : public testing::Test {
 protected:
  Causes() {
    directory_.RemovePodsBefore(1);
    PutPod(R"({"running": {}})");
  }

  void PutPod(const std::string& state) {
    directory_.PutPod(
        Parsed(absl::Substitute(
            R"({"metadata": {"namespace": "shop", "name": "web", "resourceVersion": "$0", $1},
                "spec": {"nodeName": "a", "restartPolicy": "$2", "containers": [{"name": "app" $3}]},
                "status": {"phase": "Running" $4, "containerStatuses": [
                  {"name": "app", "restartCount": $5, "state": $6}]}})",
            ++version_, metadata_, policy_, probe_, status_, restarts_, state)),
        1);
  }

  void PutEvent(const char* reason, const char* message, const std::string& container = "app") {
    directory_.PutEvent(Parsed(absl::Substitute(
        R"({"metadata": {"namespace": "shop"}, "reason": "$0", "message": "$1",
            "involvedObject": {"name": "web", "uid": "u", "fieldPath": "spec.containers{$2}"},
            "lastTimestamp": "$3"})",
        reason, message, container, UtcText(now_))));
    Tell();
  }

  void Tell() {
    const std::string update = directory_.PodUpdateFor("a", told_);
    EXPECT_LT(update.size(), 4096);
    agent_.Take(push::DecodePodUpdate(update).value().stops, MonoNow());
  }

  void Run(Duration length) { started_at_ = std::exchange(now_, now_ + length); }

  // Returns what the agent records for the run that ends now.
  Stop End(int code, const char* reason = "Error") {
    const std::string id = absl::StrCat("id", restarts_);
    PutPod(absl::Substitute(R"({"terminated": {"containerID": "containerd://$0", "exitCode": $1,
                                               "startedAt": "$2", "finishedAt": "$3"}})",
                            id, code, UtcText(started_at_), UtcText(now_)));
    ++restarts_;
    directory_.SettleStops(MonoNow() + 1s, has_events_,
                           [](const std::string&) { return cluster::NodeState{true}; });
    Tell();
    const auto& known = store_.Latest()->pod_stops;
    const PodStops* stops = known && !known->empty() ? &known->begin()->second : nullptr;
    const history::ExitedContainer container{id, "app", Exit{code, reason, started_at_, now_},
                                             false, booted_at_};
    return FindCause(container, stops).value_or(FinalCause(container, stops));
  }

  std::string CauseAfter(Duration length, int code) {
    Run(length);
    return End(code).cause.name();
  }

  std::string metadata_ = R"("uid": "u")";
  std::string status_, probe_ = kProbe, policy_ = "Always";
  bool has_events_ = true;
  int version_ = 0, restarts_ = 0;
  WallTime now_ = Floor(WallNow(), 1s), started_at_, booted_at_;
  cluster::Cluster cluster_;
  cluster::Directory& directory_ = cluster_.directory;
  uint64_t told_ = 0;
  Store store_;
  KnownStops agent_{store_};
};

TEST_F(Causes, ACrashLoopStaysOneAfterKubeletHasStoppedPostingEvents) {
  for (int run = 0; run < 10; ++run) EXPECT_EQ(CauseAfter(1min, 1), "crash");
  // A probe's kill would look like this.
  EXPECT_EQ(CauseAfter(1min, 0), "unknown");
}

TEST_F(Causes, AProbesKillWhoseEventIsMissingIsNoCrash) {
  for (int run = 0; run < 3; ++run) {
    Run(40s);
    PutEvent("Unhealthy", "Liveness probe failed: 500");
    PutEvent("Killing", kProbeKill);
    EXPECT_EQ(End(2).evidence, "Liveness probe failed: 500");
  }
  Run(40s);
  const Stop unproven = End(2);
  EXPECT_EQ(unproven.cause, Cause::kUnknown);
  EXPECT_THAT(unproven.evidence, HasSubstr("a probe may have ended it"));
  EXPECT_EQ(CauseAfter(40s, 139), "crash");
  EXPECT_EQ(CauseAfter(5s, 2), "crash") << "too soon for the probe";
  EXPECT_EQ(CauseAfter(1h, 2), "crash") << "kubelet posts Events again";
}

TEST_F(Causes, WithoutEventsOnlyAContainerWithAProbeIsInDoubt) {
  has_events_ = false;
  EXPECT_EQ(CauseAfter(1min, 1), "unknown");
  probe_.clear();
  EXPECT_EQ(CauseAfter(1min, 1), "crash");
}

TEST_F(Causes, AnEarlierProbeFailureDoesNotExplainAStopOfThePod) {
  policy_ = "Never";
  Run(1min);
  PutEvent("Unhealthy", "Liveness probe failed: 500");
  now_ += 10s;
  PutEvent("Killing", "Stopping container app");
  EXPECT_EQ(End(0).cause, Cause::kUnknown);
}

TEST_F(Causes, AProbeThatStopsAWholePodIsNamedThoughTheAgentHeardOfTheStopFirst) {
  policy_ = "Never";
  Run(1min);
  PutEvent("Unhealthy", "Liveness probe failed: 500");
  PutEvent("Killing", "Stopping container app");
  EXPECT_EQ(End(0).cause, Cause::kLivenessProbe);
}

TEST_F(Causes, KubeletsPreemptionIsKnownBeforeThePodsStatusHasIt) {
  Run(1min);
  PutEvent("Preempting", "Preempted in order to admit critical pod");
  PutEvent("Killing", "Stopping container app");
  EXPECT_EQ(End(0).cause, Cause::kPreempted);
}

TEST_F(Causes, AnEndThatTheRuntimeHasMissedIsNoCrash) {
  Run(1min);
  EXPECT_EQ(End(255, "Unknown").cause, Cause::kUnknown);
  Run(1h);
  booted_at_ = now_ - 1min;
  EXPECT_EQ(End(255, "Unknown").cause, Cause::kNodeLost);
  EXPECT_EQ(CauseAfter(1s, 255), "crash");
}

TEST_F(Causes, AStaticPodOutlivesTheShutdownOfItsNode) {
  directory_.RemovePodsBefore(2);
  metadata_ = R"("uid": "m", "annotations": {"kubernetes.io/config.mirror": "u"})";
  status_ = R"(, "reason": "Terminated")";
  CauseAfter(1s, 0);
  status_.clear();
  EXPECT_EQ(CauseAfter(1s, 1), "crash");
}

TEST_F(Causes, ATenantsEventsCannotSwellWhatAnAgentIsSent) {
  PutEvent("Killing", kProbeKill, std::string(1 << 20, 'x'));
  EXPECT_EQ(CauseAfter(1s, 1), "crash");
}

TEST(Evictions, KubeletsWordsGiveTheResourceAndThreshold) {
  const auto details = [](const char* message) {
    const std::string pod =
        absl::StrCat(R"({"status": {"reason": "Evicted", "message": ")", message, R"("}})");
    const Stop stop = cluster::ReadPodEnds(Parsed(pod)).by_kubelet.value();
    std::string text;
    for (const auto& [name, value] : stop.details) absl::StrAppend(&text, value, " ");
    return text;
  };
  EXPECT_EQ(
      details("The node was low on resource: memory. Threshold quantity: 100Mi, available: 9"),
      "node memory 100Mi ");
  EXPECT_EQ(details("The node was low on resource: pids. "), "node pids ");
  EXPECT_EQ(
      details("Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "),
      "pod ephemeral-storage 1Gi ");
  EXPECT_EQ(details(R"(Container app exceeded its local ephemeral storage limit \"500M\". )"),
            "pod ephemeral-storage 500M ");
  EXPECT_EQ(details("The node had condition: [DiskPressure]. "), "");
}

}  // namespace
}  // namespace cristat::test::causes
