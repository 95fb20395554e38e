#include "agent/cli/frame_source.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/cli/agent_client.h"
#include "agent/cli/endpoints.h"
#include "agent/cli/sampler.h"

namespace cristat {
namespace {

absl::StatusOr<std::unique_ptr<FrameSource>> StartSampling(const NodeOptions& options,
                                                           const Plan& plan) {
  absl::StatusOr<FoundNode> node = FindNode(options);
  if (!node.ok()) return node.status();
  const auto runtime_path = ChooseRuntimePath(options.runtime_endpoint, node->host);
  if (!runtime_path.ok()) return runtime_path.status();
  if (runtime_path->empty() && !node->layout_error.ok()) return node->layout_error;
  node->runtime_path = *runtime_path;
  auto sampler = std::make_unique<Sampler>(*std::move(node), plan);
  sampler->Start();
  sampler->store().AwaitComplete(MonoNow() + 5s);
  std::this_thread::sleep_for(1300ms);  // A rate takes a second reading.
  return sampler;
}

}  // namespace

absl::StatusOr<std::unique_ptr<FrameSource>> OpenFrameSource(const std::string& agent_endpoint,
                                                             const NodeOptions& node_options,
                                                             const Plan& plan) {
  absl::StatusOr<std::unique_ptr<AgentClient>> agent = AgentClient::Find(agent_endpoint);
  if (!agent.ok()) return agent.status();
  if (*agent != nullptr) {
    const absl::Status answer = (*agent)->Fetch().status();
    if (answer.ok()) return *std::move(agent);
    const std::string cause = absl::StrCat((*agent)->endpoint(), ": ", answer.message());
    if (agent_endpoint != "auto") return absl::UnavailableError("--agent " + cause);
    Log("passing over " + cause);
  } else if (agent_endpoint == "auto") {
    const std::string forbidden = AgentClient::FindForbidden();
    if (!forbidden.empty()) Log("passing over " + forbidden + ", which this user may not use");
  }
  return StartSampling(node_options, plan);
}

}  // namespace cristat
