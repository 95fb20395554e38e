#include "agent/cluster/scheduler/extender.h"

#include "agent/base/json_writer.h"
#include "agent/base/text.h"
#include "agent/cluster/scheduler/scheduler_auth.h"
#include "agent/net/io_thread.h"

namespace cristat::cluster {
namespace {

// Without nodeCacheCapable, the scheduler sends up to 500 whole Nodes of some 10 to 30 KiB each.
constexpr size_t kMaxCallBytes = 16 << 20;
constexpr net::Limits kExtenderLimits{.header_bytes = kMaxCallBytes + (64 << 10),
                                      .connections = 64,
                                      .requests = 16,
                                      .request_body_bytes = kMaxCallBytes};

std::vector<std::string> CandidatesIn(const kube::Json& call) {
  std::vector<std::string> names = kube::Texts(kube::Member(call, "NodeNames"));
  for (const kube::Json& node : kube::Elements(kube::Member(call, "Nodes", "items"))) {
    names.push_back(kube::MetadataText(node, "name"));
  }
  return names;
}

}  // namespace

Extender::Extender(Placements& placements, ServerHealth& health)
    : placements_(placements),
      health_(health),
      server_(kExtenderLimits, {}, std::bind_front(&Extender::Handle, this)) {}

absl::Status Extender::Start(const Options& options, const kube::ApiConfig& api,
                             net::ReloadedTls serving) {
  auto for_cas = kube::ApiClient::Create(server_.io(), api);
  auto for_secret = kube::ApiClient::Create(server_.io(), api);
  if (!for_cas.ok()) return for_cas.status();
  if (!for_secret.ok()) return for_secret.status();
  absl::Status status = server_.Listen(
      options.name, options.address,
      std::make_unique<SchedulerAuth>(server_.io(), *std::move(for_cas), *std::move(for_secret),
                                      std::move(serving), options.secret));
  if (!status.ok()) return status;
  Tick();
  server_.Start();
  return absl::OkStatus();
}

void Extender::Tick() {
  placements_.Tick(MonoNow());
  net::RunAfter(server_.io(), 1s, [this] { Tick(); });
}

net::Response Extender::Handle(const net::Request& request) const {
  if (request.path != "/prioritize" || !request.is_post) {
    return net::TextResponse(404, "this extender has only the prioritizeVerb \"prioritize\"");
  }
  // The scheduler then goes by its own scores alone.
  if (!health_.is_ready) return net::TextResponse(503, "this replica has only just started");
  rapidjson::Document call;
  kube::Parse(request.body, call);
  const kube::Json& pod = kube::Member(call, "Pod");
  if (kube::MetadataText(pod, "uid").empty()) {
    return net::TextResponse(400, "expected JSON with a Pod, and with NodeNames or Nodes");
  }
  const std::vector<std::string> nodes = CandidatesIn(call);
  const std::vector<int> scores = placements_.Prioritize(pod, nodes, MonoNow());
  ++health_.prioritized_pods;
  auto body = std::make_shared<std::string>();
  {
    JsonWriter json(*body);
    json.Array("", [&] {
      for (size_t i = 0; i < nodes.size(); ++i) {
        json.Object("", [&] {
          json.Text("Host", ValidUtf8(nodes[i]));
          json.Integer("Score", scores[i]);
        });
      }
    });
  }
  return {.content_type = "application/json", .body = std::move(body)};
}

}  // namespace cristat::cluster
