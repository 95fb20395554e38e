#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/model/snapshot.h"
#include "agent/node/sampling/store.h"
#include "agent/node/serve/methods.h"
#include "agent/node/views/cached_reply.h"
#include "agent/node/views/cri_stats.h"

namespace cristat::serve {

// Makes the replies to the calls that cristat answers by itself, or leaves one to the runtime. Only
// the CRI server's thread may call.
class StatsService {
 public:
  // An empty optional means that the call should be forwarded to the runtime.
  using Reply = std::optional<absl::StatusOr<SharedBytes>>;

  struct Options {
    bool has_essentials = true;  // Neither CPU nor memory is switched off.
    std::function<AgentStatus()> describe_agent;
  };

  StatsService(const Store& store, Options options);

  bool Handles(const Method& method) const {
    return method.IsStats() || (is_standalone_ && method.answer != Method::Answer::kNone);
  }

  static bool NeedsFrame(const Method& method);

  // `frame` is null if there is none that is up to date.
  Reply Answer(const Method& method, const std::string& request, const Frame* frame);

 private:
  Reply AnswerFrom(const Frame& frame, Method::Answer answer, const std::string& request);
  Reply OneContainer(const Frame& frame, const v1::IdRequest& request);
  Reply OnePod(const Frame& frame, const v1::IdRequest& request);
  Reply Containers(const Frame& frame, const v1::ContainerStatsRequest::Filter& filter);
  Reply Pods(const Frame& frame, const v1::SandboxStatsRequest::Filter& filter);
  Reply RuntimeOr(absl::Status status) const;

  const Store& store_;
  const Options options_;
  const bool is_standalone_;
  const SharedBytes descriptors_;
  CriStatsEncoder encoder_;
  CachedReply all_containers_;
  CachedReply all_pods_;
  CachedReply metrics_;
};

}  // namespace cristat::serve
