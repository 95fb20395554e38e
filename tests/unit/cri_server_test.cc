// The server's loop and the forwarder, between a real client and a fake runtime.

#include "agent/node/serve/cri_server.h"

#include <gmock/gmock.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <gtest/gtest.h>

#include <future>

#include "agent/cri/bytes.h"
#include "agent/cri/client.h"
#include "agent/history/wire/snapshot_messages.h"
#include "proto/cri.pb.h"
#include "tests/support/made_up_node.h"
#include "tests/unit/fake_runtime.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using Reply = absl::StatusOr<std::string>;

class CriServing : public testing::Test {
 protected:
  CriServing() {
    node_.tracker.Start();
    EXPECT_TRUE(node_.current.Await(MonoNow(), 20s));
  }

  void Start() { server_.emplace(options_, *listener_, node_.current, node_.store, calls_); }

  // A runtime::Client would not do, because its calls carry this process's own mark.
  Reply Call(const std::string& method, const std::string& request = "",
             absl::string_view service = runtime::kRuntimeService) {
    grpc::CompletionQueue queue;
    grpc::ClientContext context;
    grpc::ByteBuffer reply;
    grpc::Status status;
    const auto call = grpc::GenericStub(channel_).PrepareUnaryCall(
        &context, std::string{service} + method, runtime::ToBuffer(request), &queue);
    call->StartCall();
    call->Finish(&reply, &status, this);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    if (status.ok()) return runtime::ToString(reply);
    return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  }

  int ContainersListed() {
    return runtime::Client::Decode<v1::ContainerStatsResponse>(Call("ListContainerStats"))
        .value()
        .items_size();
  }

  // Starts a call that the runtime answers only once `release_` is set.
  std::future<Reply> StartSlowCall() {
    runtime_->Set("ExecSync", [released = release_.get_future().share()](const std::string&) {
      released.wait();
      return Reply("done");
    });
    auto call = std::async(std::launch::async, [this] { return Call("ExecSync"); });
    EXPECT_TRUE(Eventually([this] { return runtime_->CallsOf("ExecSync") == 1; }));
    return call;
  }

  const Tree tree_;
  std::optional<FakeRuntime> runtime_{tree_.Path("runtime.sock")};
  MadeUpNode node_{"cpu=1h,memory=1h"};
  CallCounts calls_;
  std::atomic<int> stats_calls_ = 0;
  std::atomic<int> own_calls_ = 0;
  std::promise<void> release_;
  serve::CriServerOptions options_{.runtime_socket = tree_.Path("runtime.sock"),
                                   .describe_agent = [] { return AgentStatus{.version = "9.9"}; },
                                   .on_stats_call = [this] { ++stats_calls_; },
                                   .on_containers_changed = [this] { node_.tracker.NoteChange(); },
                                   .on_own_call = [this] { ++own_calls_; }};
  const std::unique_ptr<serve::CriListener> listener_ =
      *serve::CriListener::Open(tree_.Path("cristat.sock"));
  const std::shared_ptr<grpc::Channel> channel_ = runtime::Connect(listener_->path());
  std::optional<serve::CriServer> server_;
};

using ServerLoop = CriServing;
using Forwarder = CriServing;

TEST_F(ServerLoop, AnswersStatsWithoutTheRuntime) {
  Start();
  EXPECT_EQ(ContainersListed(), 1);
  EXPECT_EQ(runtime_->CallsOf("ListContainerStats"), 0);
  EXPECT_EQ(calls_.answered, 1);
  EXPECT_TRUE(Eventually([&] { return stats_calls_ == 1; }));
}

TEST_F(ServerLoop, HandsBackWhatItCannotAnswer) {
  runtime_->Set("ContainerStats", "the runtime's");
  Start();
  EXPECT_EQ(Call("ContainerStats", runtime::RequestFor("unknown")).value(), "the runtime's");
  EXPECT_EQ(calls_.handed_back, 1);
}

TEST_F(ServerLoop, KubeletsProbeSucceedsOnARuntimeWithoutPodStats) {
  runtime_->Set("PodSandboxStats", absl::UnimplementedError("no such method"));
  Start();
  EXPECT_TRUE(absl::IsUnknown(Call("PodSandboxStats").status()));
  EXPECT_EQ(runtime_->CallsOf("PodSandboxStats"), 0);
}

TEST_F(ServerLoop, KubeletsProbeIsLeftToARuntimeThatAnswersAllStats) {
  runtime_->Set("PodSandboxStats", absl::UnimplementedError("no such method"));
  options_.has_essentials = false;
  Start();
  EXPECT_TRUE(absl::IsUnimplemented(Call("PodSandboxStats").status()));
}

// A cristat of 0.2.0 sends empty requests. It takes a socket that gives either of two codes for a
// runtime's, and shows the message of any other.
TEST_F(ServerLoop, TellsAnOlderProgramToUpgrade) {
  Start();
  for (const char* method : {"Snapshot", "Overview"}) {
    const absl::Status status = Call(method, "", runtime::kAgentService).status();
    EXPECT_TRUE(absl::IsAborted(status)) << status;
    EXPECT_THAT(status.message(), testing::HasSubstr("upgrade this program"));
    EXPECT_EQ(runtime_->CallsOf(method), 0);
  }
}

TEST_F(ServerLoop, GivesASnapshotWithoutBringingASweepForward) {
  options_.read_only = true;
  Start();
  snapshot::v1::Request request;
  request.set_format(snapshot::kFormat);
  const auto message = runtime::Client::Decode<snapshot::v1::Snapshot>(
      Call("Snapshot", request.SerializeAsString(), runtime::kAgentService));
  const Snapshot present = snapshot::Decode(message.value()).value();
  EXPECT_EQ(present.agent.version, "9.9");
  const std::shared_ptr<const Frame> frame = node_.store.Latest();
  const Container& container = *frame->inventory->pods.at(0).running.at(0);
  const UsageReading& reading = present.readings.at(container.id);
  EXPECT_EQ(reading.cpu_usage_ns, MadeUpNode::kCpuNs);
  EXPECT_EQ(reading.working_set, MadeUpNode::kMemoryBytes);
  EXPECT_EQ(reading.cpu_time, frame->cpu.Find(container.target)->time);
  ASSERT_EQ(present.moment.rows.size(), 3);
  EXPECT_EQ(present.moment.rows[2].time, reading.cpu_time);
  EXPECT_EQ(present.moment.rows[2].figures[Figure::kCpu], 0.25);
  server_.reset();
  EXPECT_EQ(stats_calls_, 0);
}

TEST_F(ServerLoop, KeepsAChangeFromTheRuntimeWhenReadOnly) {
  options_.read_only = true;
  Start();
  EXPECT_TRUE(absl::IsPermissionDenied(Call("StopContainer").status()));
  EXPECT_EQ(runtime_->CallsOf("StopContainer"), 0);
  EXPECT_EQ(calls_.refused, 1);
}

TEST_F(ServerLoop, NoticesACallOfItsOwn) {
  Start();
  const auto reply = runtime::Client(listener_->path())
                         .Call<v1::VersionResponse>(runtime::kRuntimeService, "Version", 20s);
  EXPECT_TRUE(absl::IsFailedPrecondition(reply.status()));
  EXPECT_EQ(own_calls_, 1);
}

TEST_F(ServerLoop, LimitsEachKindOfCallByItself) {
  options_.limits.forwarded_calls = 1;
  Start();
  std::future<Reply> slow = StartSlowCall();
  EXPECT_TRUE(absl::IsResourceExhausted(Call("Version").status()));
  EXPECT_EQ(ContainersListed(), 1);
  release_.set_value();
  EXPECT_EQ(slow.get().value(), "done");
}

TEST_F(ServerLoop, LetsACallFinishWhenItStops) {
  Start();
  std::future<Reply> slow = StartSlowCall();
  const auto stopped = std::async(std::launch::async, [this] { server_.reset(); });
  EXPECT_EQ(stopped.wait_for(100ms), std::future_status::timeout);
  release_.set_value();
  EXPECT_EQ(slow.get().value(), "done");
}

TEST_F(Forwarder, PassesOnBytesAndErrorsOfKnownAndUnknownMethods) {
  Start();
  for (const char* method : {"Version", "AddedNextYear"}) {
    runtime_->Set(method, [](const std::string& request) {
      return request.empty() ? absl::AbortedError("as it was") : Reply(request + "\xff");
    });
    EXPECT_EQ(Call(method, "\xfe").value(), "\xfe\xff");
    EXPECT_EQ(Call(method).status(), absl::AbortedError("as it was"));
  }
  EXPECT_EQ(calls_.forwarded, 4);
}

TEST_F(Forwarder, MakesAStartShowInTheVeryNextList) {
  runtime_->Set("StartContainer", [this](const std::string&) {
    ++node_.pods;
    return Reply("");
  });
  Start();
  ASSERT_TRUE(Call("StartContainer").ok());
  EXPECT_EQ(ContainersListed(), 2);
}

TEST_F(Forwarder, RepeatsAFailedListOfStatsAndNothingElse) {
  options_.has_essentials = false;
  Start();
  for (const auto& [method, attempts] : {std::pair{"ListPodSandboxStats", 3},
                                         {"ContainerStats", 1},
                                         {"ListContainers", 1},
                                         {"RunPodSandbox", 1}}) {
    runtime_->Set(method, absl::NotFoundError("gone"));
    EXPECT_TRUE(absl::IsNotFound(Call(method).status()));
    EXPECT_EQ(runtime_->CallsOf(method), attempts) << method;
  }
}

TEST_F(Forwarder, StreamsAListThatTheRuntimeCannot) {
  runtime_->Set("ListContainers", "\x0a\x01x");
  Start();
  EXPECT_EQ(Call("StreamContainers").value(), "\x0a\x01x");
  EXPECT_EQ(runtime_->CallsOf("StreamContainers"), 1);
}

TEST_F(Forwarder, ReachesARuntimeAtOnceWhenItIsBack) {
  runtime_.reset();
  Start();
  const absl::Status failure = Call("Version").status();
  EXPECT_TRUE(absl::IsUnavailable(failure));
  EXPECT_THAT(std::string{failure.message()}, testing::HasSubstr(options_.runtime_socket));
  runtime_.emplace(options_.runtime_socket).Set("Version", "back");
  EXPECT_EQ(Call("Version").value(), "back");
}

TEST(CriLimits, FollowFromTheMemoryLimit) {
  EXPECT_THAT(serve::CriLimits::Within(256 * kMiB),
              testing::FieldsAre(256, 1024, 64 * kMiB, 64 * kMiB));
  EXPECT_THAT(serve::CriLimits::Within(16 * kMiB), testing::FieldsAre(64, 256, 4 * kMiB, 4 * kMiB));
  EXPECT_THAT(serve::CriLimits::Within(65'536 * kMiB),
              testing::FieldsAre(1024, 4096, 256 * kMiB, 512 * kMiB));
}

}  // namespace
}  // namespace cristat::test
