#include "agent/node/serve/methods.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "agent/cri/client.h"
#include "proto/cri.pb.h"

namespace cristat::serve {
namespace {

using Methods = absl::flat_hash_map<absl::string_view, Method>;
using Answer = Method::Answer;
constexpr auto kUnary = Method::Shape::kUnary;
constexpr auto kStream = Method::Shape::kServerStream;
constexpr auto kReads = Method::Effect::kReads;
constexpr auto kReadsUnlessVerbose = Method::Effect::kReadsUnlessVerbose;
constexpr auto kChanges = Method::Effect::kChangesContainers;

const Methods& RuntimeMethods() {
  static const auto* const methods = new Methods{
      {"ContainerStats", {kUnary, kReads, Answer::kOneContainer}},
      {"ListContainerStats", {kUnary, kReads, Answer::kContainers, "ListContainerStats"}},
      {"StreamContainerStats", {kStream, kReads, Answer::kContainers, "ListContainerStats"}},
      {"PodSandboxStats", {kUnary, kReads, Answer::kOnePod}},
      {"ListPodSandboxStats", {kUnary, kReads, Answer::kPods, "ListPodSandboxStats"}},
      {"StreamPodSandboxStats", {kStream, kReads, Answer::kPods, "ListPodSandboxStats"}},
      {"ListMetricDescriptors", {kUnary, kReads, Answer::kDescriptors}},
      {"ListPodSandboxMetrics", {kUnary, kReads, Answer::kMetrics}},
      {"StreamPodSandboxMetrics", {kStream, kReads, Answer::kMetrics}},
      {"Version", {kUnary, kReads, Answer::kVersion}},
      {"Status", {kUnary, Method::Effect::kReadsUnlessVerboseFirst, Answer::kStatus}},
      {"RuntimeConfig", {kUnary, kReads}},
      {"ListContainers", {kUnary, kReads, Answer::kContainerList, "ListContainers"}},
      {"ListPodSandbox", {kUnary, kReads, Answer::kSandboxList, "ListPodSandbox"}},
      {"StreamContainers", {kStream, kReads, Answer::kNone, "ListContainers"}},
      {"StreamPodSandboxes", {kStream, kReads, Answer::kNone, "ListPodSandbox"}},
      {"ContainerStatus", {kUnary, kReadsUnlessVerbose}},
      {"PodSandboxStatus", {kUnary, kReadsUnlessVerbose}},
      {"RunPodSandbox", {kUnary, kChanges}},
      {"RestorePod", {kUnary, kChanges}},
      {"StopPodSandbox", {kUnary, kChanges}},
      {"RemovePodSandbox", {kUnary, kChanges}},
      {"CreateContainer", {kUnary, kChanges}},
      {"StartContainer", {kUnary, kChanges}},
      {"StopContainer", {kUnary, kChanges}},
      {"RemoveContainer", {kUnary, kChanges}},
      {"ExecSync", {kUnary}},
      // Not read-only: containerd 1.7 gives each event to one subscriber, so kubelet would lose it.
      {"GetContainerEvents", {Method::Shape::kEndlessStream}},
  };
  return *methods;
}

const Methods& ImageMethods() {
  static const auto* const methods = new Methods{
      {"ImageFsInfo", {kUnary, kReads, Answer::kEmptyList}},
      {"ListImages", {kUnary, kReads, Answer::kEmptyList, "ListImages"}},
      {"StreamImages", {kStream, kReads, Answer::kNone, "ListImages"}},
      {"ImageStatus", {kUnary, kReadsUnlessVerbose}},
  };
  return *methods;
}

template <typename Request>
bool IsTerse(const std::string& bytes) {
  Request request;
  // Only the plain encoding counts, because parsers disagree on odd ones and the runtime has
  // another.
  return request.ParseFromString(bytes) && !request.verbose() &&
         request.SerializeAsString() == bytes;
}

}  // namespace

Method FindMethod(absl::string_view path) {
  if (absl::ConsumePrefix(&path, runtime::kAgentService)) {
    return {kUnary, kReads, path == "Snapshot" ? Answer::kSnapshot : Answer::kUpgradeNeeded};
  }
  const Methods* methods = absl::ConsumePrefix(&path, runtime::kRuntimeService) ? &RuntimeMethods()
                           : absl::ConsumePrefix(&path, runtime::kImageService) ? &ImageMethods()
                                                                                : nullptr;
  if (methods == nullptr) return {};
  const auto found = methods->find(path);
  return found == methods->end() ? Method() : found->second;
}

bool IsReadOnly(const Method& method, const std::string& request) {
  switch (method.effect) {
    case Method::Effect::kReads:
      return true;
    case Method::Effect::kReadsUnlessVerbose:
      return IsTerse<v1::IdRequest>(request);
    case Method::Effect::kReadsUnlessVerboseFirst:
      return IsTerse<v1::RuntimeStatusRequest>(request);
    default:
      return false;
  }
}

}  // namespace cristat::serve
