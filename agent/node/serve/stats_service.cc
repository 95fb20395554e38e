#include "agent/node/serve/stats_service.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/base/version.h"
#include "agent/history/wire/snapshot_messages.h"
#include "agent/model/derived.h"
#include "agent/node/sampling/take_snapshot.h"
#include "agent/node/views/cri_metrics.h"

namespace cristat::serve {
namespace {

using Kind = Method::Answer;

SharedBytes Share(std::string bytes) { return std::make_shared<std::string>(std::move(bytes)); }

template <typename Encode>
SharedBytes EncodeOnce(Encode encode) {
  std::string bytes;
  encode(bytes);
  return Share(std::move(bytes));
}

SharedBytes OwnVersion() {
  v1::VersionResponse version;
  version.set_version("0.1.0");  // The version of kubelet's API, whatever the runtime.
  version.set_runtime_name("cristat");
  version.set_runtime_version(kVersion);
  version.set_runtime_api_version("v1");
  return Share(version.SerializeAsString());
}

SharedBytes OwnStatus() {
  v1::RuntimeStatusResponse status;
  // Both conditions are false: cristat alone can run no pod, and a kubelet must not think so.
  for (const char* type : {"RuntimeReady", "NetworkReady"}) {
    status.mutable_status()->add_conditions()->set_type(type);
  }
  return Share(status.SerializeAsString());
}

// Kubelet would report zeros for an unread container, and would not evict one whose layer it does
// not see grow. The runtime's values stand in from the next sweep on. One that only the runtime can
// measure, and has failed to, would just fail the runtime's list too.
bool RuntimeKnowsMore(const Frame& frame, const Container& container, Instant now) {
  const Target& target = container.target;
  if (!target.live || frame.HasVanished(target)) return false;
  const bool is_unread =
      (target.IsReadable() || frame.usage_queries.FindLast(target.key) == nullptr) &&
      frame.cpu.FindLast(target.key) == nullptr && frame.memory.FindLast(target.key) == nullptr;
  return is_unread || IsLayerOverdue(frame, container, now);
}

bool RuntimeKnowsMore(const Frame& frame, const std::vector<SelectedContainer>& containers) {
  const Instant now = Instant::Now();
  return std::ranges::any_of(containers, [&](const SelectedContainer& selected) {
    return RuntimeKnowsMore(frame, *selected.container, now);
  });
}

bool RuntimeKnowsMore(const Frame& frame, const std::vector<const Pod*>& pods) {
  const Instant now = Instant::Now();
  return std::ranges::any_of(pods, [&](const Pod* pod) {
    return std::ranges::any_of(pod->running, [&](const Container* container) {
      return RuntimeKnowsMore(frame, *container, now);
    });
  });
}

bool IsFromOlderProgram(Kind answer, const std::string& request) {
  snapshot::v1::Request asked;
  return answer == Kind::kUpgradeNeeded ||
         (answer == Kind::kSnapshot &&
          !(asked.ParseFromString(request) && asked.format() >= snapshot::kFormat));
}

absl::Status NotFound(absl::string_view what, const std::string& id) {
  constexpr size_t kMaxQuotedBytes = 128;
  return absl::NotFoundError(absl::StrCat("no single running ", what, " has the ID \"",
                                          Printable(id.substr(0, kMaxQuotedBytes)), "\""));
}

}  // namespace

StatsService::StatsService(const Store& store, Options options)
    : store_(store),
      options_(std::move(options)),
      is_standalone_(store.Latest()->is_standalone),
      descriptors_(Share(EncodeMetricDescriptors())) {}

bool StatsService::NeedsFrame(const Method& method) {
  return method.answer != Kind::kDescriptors && method.answer != Kind::kVersion &&
         method.answer != Kind::kStatus && method.answer != Kind::kEmptyList;
}

StatsService::Reply StatsService::Answer(const Method& method, const std::string& request,
                                         const Frame* frame) {
  if (method.answer == Kind::kDescriptors) return descriptors_;
  if (method.answer == Kind::kVersion) return OwnVersion();
  if (method.answer == Kind::kStatus) return OwnStatus();
  if (method.answer == Kind::kEmptyList) return Share("");
  // Given Unimplemented or FailedPrecondition, a cristat of 0.2.0 would take this agent for a
  // runtime. It shows the message of Aborted to its user.
  if (IsFromOlderProgram(method.answer, request)) {
    return absl::AbortedError(
        absl::StrCat("that agent is cristat ", kVersion,
                     ", which is newer than this program, so upgrade this program"));
  }

  // The runtime's metrics would not fit cristat's descriptors, so those are never left to it.
  if (method.answer == Kind::kMetrics || method.answer == Kind::kSnapshot || is_standalone_) {
    const std::shared_ptr<const Frame> latest = store_.Latest();
    if (latest->inventory->generation == 0) {
      return absl::UnavailableError("cristat has not yet learned which containers exist");
    }
    return AnswerFrom(frame != nullptr ? *frame : *latest, method.answer, request);
  }
  // Kubelet 1.37 asks for the pod "" as it starts, and uses cAdvisor for good if that call is
  // Unimplemented. So the runtime answers it only if it would answer all stats calls. The code is
  // the one that containerd gives.
  if (v1::IdRequest pod; method.answer == Kind::kOnePod && pod.ParseFromString(request) &&
                         pod.id().empty() && options_.has_essentials &&
                         !store_.Latest()->inventory->layout_unknown) {
    return absl::UnknownError("the pod sandbox ID is empty");
  }
  if (frame == nullptr || frame->inventory->layout_unknown || !options_.has_essentials ||
      store_.IsStalled()) {
    return std::nullopt;
  }
  return AnswerFrom(*frame, method.answer, request);
}

StatsService::Reply StatsService::AnswerFrom(const Frame& frame, Kind answer,
                                             const std::string& request) {
  const auto with = [&](auto message, auto respond) -> Reply {
    if (message.ParseFromString(request)) return respond(message);
    return RuntimeOr(absl::InvalidArgumentError("the request is not valid Protobuf"));
  };
  switch (answer) {
    case Kind::kOneContainer:
      return with(v1::IdRequest(), [&](const auto& r) { return OneContainer(frame, r); });
    case Kind::kOnePod:
      return with(v1::IdRequest(), [&](const auto& r) { return OnePod(frame, r); });
    case Kind::kContainers:
      return with(v1::ContainerStatsRequest(),
                  [&](const auto& r) { return Containers(frame, r.filter()); });
    case Kind::kPods:
      return with(v1::SandboxStatsRequest(),
                  [&](const auto& r) { return Pods(frame, r.filter()); });
    case Kind::kContainerList:
      return with(v1::ListContainersRequest(), [&](const auto& r) {
        return Share(EncodeContainerList(*frame.inventory, r.filter()));
      });
    case Kind::kSandboxList:
      return with(v1::ListSandboxesRequest(), [&](const auto& r) {
        return Share(EncodeSandboxList(*frame.inventory, r.filter()));
      });
    case Kind::kSnapshot:
      return Share(snapshot::Serialize(TakeSnapshot(frame, options_.describe_agent(), store_)));
    default:
      return metrics_.Get(frame.version, [&](std::string& out) { EncodeCriMetrics(frame, out); });
  }
}

// Leaving all but the plain case to the runtime keeps each error just as it would give it.
StatsService::Reply StatsService::OneContainer(const Frame& frame, const v1::IdRequest& request) {
  const auto selected = SelectContainers(*frame.inventory, request.id(), "", {});
  if (request.id().empty() || selected.size() != 1) {
    return RuntimeOr(NotFound("container", request.id()));
  }
  const Target& target = selected.front().container->target;
  const bool has_sample = frame.cpu.Find(target) != nullptr || frame.memory.Find(target) != nullptr;
  if (frame.HasVanished(target) || (!has_sample && !is_standalone_)) {
    return RuntimeOr(NotFound("container", request.id()));
  }
  if (!is_standalone_ && RuntimeKnowsMore(frame, selected)) return std::nullopt;
  return EncodeOnce([&](std::string& out) { encoder_.EncodeContainers(frame, selected, out); });
}

StatsService::Reply StatsService::OnePod(const Frame& frame, const v1::IdRequest& request) {
  const auto selected = SelectPods(*frame.inventory, request.id(), {});
  if (request.id().empty() || selected.size() != 1) {
    return RuntimeOr(NotFound("pod sandbox", request.id()));
  }
  if (!is_standalone_ && RuntimeKnowsMore(frame, selected)) return std::nullopt;
  return EncodeOnce([&](std::string& out) { encoder_.EncodePods(frame, selected, out); });
}

StatsService::Reply StatsService::Containers(const Frame& frame,
                                             const v1::ContainerStatsRequest::Filter& filter) {
  const auto selected =
      SelectContainers(*frame.inventory, filter.id(), filter.sandbox_id(), filter.labels());
  if (!is_standalone_ && RuntimeKnowsMore(frame, selected)) return std::nullopt;
  const auto encode = [&](std::string& out) { encoder_.EncodeContainers(frame, selected, out); };
  const bool wants_all =
      filter.id().empty() && filter.sandbox_id().empty() && filter.labels().empty();
  return wants_all ? all_containers_.Get(frame.version, encode) : EncodeOnce(encode);
}

StatsService::Reply StatsService::Pods(const Frame& frame,
                                       const v1::SandboxStatsRequest::Filter& filter) {
  const auto selected = SelectPods(*frame.inventory, filter.id(), filter.labels());
  if (!is_standalone_ && RuntimeKnowsMore(frame, selected)) return std::nullopt;
  const auto encode = [&](std::string& out) { encoder_.EncodePods(frame, selected, out); };
  const bool wants_all = filter.id().empty() && filter.labels().empty();
  return wants_all ? all_pods_.Get(frame.version, encode) : EncodeOnce(encode);
}

StatsService::Reply StatsService::RuntimeOr(absl::Status status) const {
  if (!is_standalone_) return std::nullopt;
  return status;
}

}  // namespace cristat::serve
