// Times CRI calls from the request to the last byte of the reply, without decoding it. Each round
// pauses, and then calls each socket in turn. Prints a line for each call:
//   SOCKET_INDEX NANOSECONDS BYTES CONTAINERS OLDEST_SAMPLE_NS
// The last two come from decoding after the run, and are -1 for replies that were not kept.

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <iostream>
#include <thread>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/cri/bytes.h"
#include "agent/cri/client.h"
#include "proto/cri.pb.h"

ABSL_FLAG(std::vector<std::string>, sockets, {}, "paths, separated by commas");
ABSL_FLAG(std::string, method, "Version", "one that takes an empty request");
ABSL_FLAG(int, rounds, 1, "for each caller");
ABSL_FLAG(int, pause_ms, 0, "before each round");
ABSL_FLAG(int, callers, 1, "at once, each with its own connections");

namespace cristat {
namespace {

constexpr int kRepliesKeptPerCaller = 16;

struct TimedCall {
  size_t socket = 0;
  Duration took{};
  size_t bytes = 0;
  WallTime answered_at;
  std::optional<grpc::ByteBuffer> reply;
};

grpc::ByteBuffer Call(grpc::GenericStub& stub, grpc::CompletionQueue& queue,
                      const std::string& method) {
  const absl::string_view service =
      absl::StartsWith(method, "Image") ? runtime::kImageService : runtime::kRuntimeService;
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(2));
  const auto call =
      stub.PrepareUnaryCall(&context, absl::StrCat(service, method), runtime::ToBuffer(""), &queue);
  grpc::ByteBuffer reply;
  grpc::Status status;
  void* tag = nullptr;
  bool ok = false;
  call->StartCall();
  call->Finish(&reply, &status, &reply);
  queue.Next(&tag, &ok);
  if (!status.ok()) {
    std::cerr << method << ": " << status.error_message() << "\n";
    std::_Exit(1);
  }
  return reply;
}

std::vector<TimedCall> RunCaller() {
  const std::string method = absl::GetFlag(FLAGS_method);
  const int rounds = absl::GetFlag(FLAGS_rounds);
  grpc::CompletionQueue queue;
  std::vector<grpc::GenericStub> stubs;
  for (const std::string& socket : absl::GetFlag(FLAGS_sockets)) {
    Call(stubs.emplace_back(runtime::Connect(socket)), queue, "Version");  // connects
  }
  std::vector<TimedCall> calls;
  for (int round = 0; round < rounds; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(absl::GetFlag(FLAGS_pause_ms)));
    for (size_t i = 0; i < stubs.size(); ++i) {
      const MonoTime start = MonoNow();
      const grpc::ByteBuffer reply = Call(stubs[i], queue, method);
      calls.push_back({i, MonoNow() - start, reply.Length(), WallNow()});
      if (round % (rounds / kRepliesKeptPerCaller + 1) == 0) calls.back().reply = reply;
    }
  }
  return calls;
}

std::vector<v1::ContainerStats> ContainersIn(const std::string& reply) {
  std::vector<v1::ContainerStats> containers;
  const std::string method = absl::GetFlag(FLAGS_method);
  if (v1::ContainerStatsResponse list;
      method == "ListContainerStats" && list.ParseFromString(reply)) {
    containers.assign(list.items().begin(), list.items().end());
  }
  if (v1::SandboxStatsResponse list;
      method == "ListPodSandboxStats" && list.ParseFromString(reply)) {
    for (const v1::SandboxStats& pod : list.items()) {
      const auto& own = pod.linux_stats().containers();
      containers.insert(containers.end(), own.begin(), own.end());
    }
  }
  return containers;
}

void Print(const TimedCall& call) {
  int64_t complete = -1;
  Duration oldest = -1ns;
  if (call.reply) {
    complete = 0;
    for (const v1::ContainerStats& stats : ContainersIn(runtime::ToString(*call.reply))) {
      if (!stats.cpu().has_usage_ns() || !stats.memory().has_working_set()) continue;
      ++complete;
      oldest = std::max(oldest, call.answered_at - FromUnixNanos(std::min(stats.cpu().time(),
                                                                          stats.memory().time())));
    }
  }
  std::cout << call.socket << " " << call.took.count() << " " << call.bytes << " " << complete
            << " " << oldest.count() << "\n";
}

}  // namespace
}  // namespace cristat

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  cristat::runtime::ConfigureGrpc();
  std::vector<std::vector<cristat::TimedCall>> calls(absl::GetFlag(FLAGS_callers));
  {
    std::vector<std::jthread> callers;
    callers.reserve(calls.size());
    for (auto& own : calls) callers.emplace_back([&own] { own = cristat::RunCaller(); });
  }
  for (const auto& own : calls) std::ranges::for_each(own, cristat::Print);
}
