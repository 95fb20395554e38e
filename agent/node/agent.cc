#include "agent/node/agent.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/base/blame_flag.h"
#include "agent/base/log.h"
#include "agent/base/process.h"
#include "agent/base/units.h"
#include "agent/base/version.h"
#include "agent/cri/agent_client.h"
#include "agent/cri/resources.h"
#include "agent/node/collectors/own_usage.h"
#include "agent/node/find_runtime.h"
#include "agent/node/flight_recorder.h"
#include "agent/node/push/pusher.h"
#include "agent/node/sampler.h"
#include "agent/node/sampling/known_pods.h"
#include "agent/node/sampling/known_stops.h"
#include "agent/node/serve/cri_server.h"
#include "agent/node/serve/routes.h"
#include "agent/node/watchdog.h"
#include "cgroups/memory.h"

namespace cristat {
namespace {

// The flags, checked and looked up.
struct Settings {
  Plan plan;
  std::vector<CopiedLabel> copied_labels;
  FoundNode node;
  std::string listen_path;
  FlightRecorder::Options recorder;
  std::optional<push::Pusher::Options> pusher;
  bpf::Readers bpf;
};

absl::Status LeadsBack(const NodeOptions& options) {
  return BlameFlag("--runtime-endpoint", options.runtime_endpoint,
                   absl::InvalidArgumentError("it leads back to cristat itself"));
}

absl::StatusOr<FlightRecorder::Options> RecorderOptions(const ServeOptions& options) {
  constexpr uint64_t kMinRecordingBytes = 4 << 20;
  const Count size = ParseQuantity(options.record_size);
  if (size < kMinRecordingBytes) {
    return BlameFlag(
        "--record-size", options.record_size,
        absl::InvalidArgumentError("expected a size of at least 4Mi, such as 512Mi or 2Gi"));
  }
  absl::string_view free = options.record_keep_free;
  double percent = 0;
  if (!absl::ConsumeSuffix(&free, "%") || !absl::SimpleAtod(free, &percent) ||
      !(percent >= 0 && percent < 100)) {
    return BlameFlag("--record-keep-free", options.record_keep_free,
                     absl::InvalidArgumentError("expected a percentage below 100, such as 17%"));
  }
  // The commands for people find the folder by this path, from wherever they run.
  const std::string folder =
      options.record_dir.empty() ? "" : std::filesystem::absolute(options.record_dir).string();
  return FlightRecorder::Options{folder,
                                 {*size, percent / 100},
                                 options.post_events,
                                 options.http.secure.kubeconfig,
                                 /*has_server=*/!options.push_to.empty()};
}

absl::StatusOr<std::optional<push::Pusher::Options>> PusherOptions(const ServeOptions& options) {
  if (options.push_to.empty()) return std::nullopt;
  const std::vector<std::string> service = absl::StrSplit(options.push_to, '/', absl::SkipEmpty());
  if (service.size() != 2 || options.push_token_file.empty()) {
    return BlameFlag("--push-to", options.push_to,
                     absl::InvalidArgumentError(service.size() != 2 ? "expected NAMESPACE/SERVICE"
                                                                    : "needs --push-token-file"));
  }
  return push::Pusher::Options{service[0], service[1], options.push_ca_file,
                               options.push_token_file, options.http.secure.kubeconfig};
}

// Fails with Cancelled if a stop signal comes while it waits for the runtime.
absl::StatusOr<Settings> Resolve(const ServeOptions& options, const NodeOptions& node_options,
                                 const sigset_t& stop_signals) {
  const auto plan = Plan::Parse(AllSubsystems(), options.periods, options.disabled_metrics);
  if (!plan.ok()) return plan.status();
  if (options.bpf != "auto" && options.bpf != "off") {
    return BlameFlag("--bpf", options.bpf, absl::InvalidArgumentError("expected auto or off"));
  }
  const auto recorder = RecorderOptions(options);
  if (!recorder.ok()) return recorder.status();
  const auto pusher = PusherOptions(options);
  if (!pusher.ok()) return pusher.status();
  // The CRI server has four threads, and the HTTP server three.
  const bool has_http = !options.http.http.empty() || !options.http.secure.https.empty();
  absl::Status resources =
      CheckResources(Sampler::ThreadsFor(*plan) + (has_http ? 7 : 4) + recorder->Threads() +
                     (*pusher ? push::Pusher::kThreads : 0) + (options.pod_specs ? 1 : 0));
  if (!resources.ok()) return resources;
  const auto copied_labels = ParseCopiedLabels(options.pod_labels);
  if (!copied_labels.ok()) return copied_labels.status();
  const auto listen_path = ChooseListenPath(options.listen);
  if (!listen_path.ok()) return listen_path.status();
  absl::StatusOr<FoundNode> node = FindNode(node_options);
  if (!node.ok()) return node.status();
  // Before the search for the runtime, which starts threads.
  bpf::Readers bpf = bpf::Readers::Load(
      node->host.layout, [&](const char* name) { return plan->PeriodOf(name).has_value(); },
      /*is_enabled=*/options.bpf != "off");
  const auto pause = [&] {
    const timespec interval{.tv_nsec = 500'000'000};
    return sigtimedwait(&stop_signals, nullptr, &interval) < 0;
  };
  const auto runtime_path =
      ChooseRuntimePath(node_options.runtime_endpoint, node->host, *listen_path, pause);
  if (!runtime_path.ok()) return runtime_path.status();
  node->runtime_path = *runtime_path;
  if (!node->layout_error.ok()) {
    if (node->runtime_path.empty()) return node->layout_error;
    // Kubelet may depend on this process to reach the runtime at all.
    Log(absl::StrCat(node->layout_error.message(), "; the runtime's stats are used instead"));
  }
  return Settings{*plan,     *copied_labels, *std::move(node), *listen_path,
                  *recorder, *pusher,        std::move(bpf)};
}

void Announce(const ServeOptions& options, const FoundNode& node, const std::string& socket) {
  const cgroups::Layout& layout = node.host.layout;
  Log(absl::StrCat(
      "version ", kVersion, ", cgroup ", layout.Mode(), ", ",
      node.runtime_path.empty() ? "running alone" : "in front of unix://" + node.runtime_path));
  if (const auto missing = layout.MissingControllers(); !missing.empty()) {
    Log(absl::StrCat("no figures for what this machine's cgroups lack: ",
                     absl::StrJoin(missing, ", ")));
  }
  std::string addresses = "unix://" + socket;
  if (!options.http.http.empty()) absl::StrAppend(&addresses, ", http://", options.http.http);
  if (!options.http.secure.https.empty()) {
    absl::StrAppend(&addresses, ", https://", options.http.secure.https);
  }
  Log("serving on " + addresses);
}

}  // namespace

absl::Status Serve(ServeOptions options, const NodeOptions& node_options) {
  const sigset_t stop_signals = PrepareToServe();
  const absl::StatusOr<Settings> settings = Resolve(options, node_options, stop_signals);
  if (absl::IsCancelled(settings.status())) return absl::OkStatus();
  if (!settings.ok()) return settings.status();
  options.http.secure.node_name = settings->node.name;
  const std::optional<uint64_t> memory_limit = cgroups::OwnMemoryLimit();
  const std::string& runtime_path = settings->node.runtime_path;
  if (!runtime_path.empty() && IsSameSocket(settings->listen_path, runtime_path)) {
    return LeadsBack(node_options);
  }
  const auto listener = serve::CriListener::Open(settings->listen_path);
  if (!listener.ok()) {
    return BlameFlag("--listen", "unix://" + settings->listen_path, listener.status());
  }
  if (!runtime_path.empty() && IsSameSocket((*listener)->path(), runtime_path)) {
    return LeadsBack(node_options);
  }

  Sampler sampler(settings->node, settings->plan, settings->bpf);
  FlightRecorder recorder(settings->recorder, sampler.store());
  KnownPods known_pods(sampler.store());
  KnownStops known_stops(sampler.store());
  const auto take_pods = [&](PodUpdate update) {
    known_stops.Take(update.stops, MonoNow());
    known_pods.Take(std::move(update), MonoNow());
  };
  std::optional<push::Pusher> pusher;
  if (settings->pusher) {
    pusher.emplace(
        *settings->pusher,
        query::Responder::Sources{[&] { return sampler.store().Latest(); },
                                  [&] { return sampler.store().IsStalled(); },
                                  settings->recorder.folder, [&] { return recorder.news(); }},
        take_pods, [&](Duration window) { sampler.store().SetWindow(window); });
  }
  std::optional<kube::PodWatcher> pods;
  if (options.pod_specs) {
    const auto expects_pods = [&] {
      return sampler.store().Latest()->inventory->HasScheduledPod();
    };
    pods.emplace(kube::PodWatcher::Options{options.http.secure.kubeconfig, settings->node.name,
                                           take_pods, expects_pods});
  }
  const auto describe_agent = [&] {
    AgentStatus agent = sampler.agent();
    agent.record_dir = settings->recorder.folder;
    agent.readers = settings->bpf.States();
    return agent;
  };
  CallCounts calls;
  const auto describe_process = [&](Health& health) {
    health.calls = &calls;
    health.own = ReadOwnUsage();
    health.readers = settings->bpf.States();
    if (settings->bpf.endings()) health.lost_events = settings->bpf.endings()->CountLost();
    if (sampler.runtime()) health.own_calls = sampler.runtime()->CallsMade();
  };
  serve::Routes routes(sampler.current(), sampler.store(),
                       {describe_process, settings->copied_labels, settings->plan.hidden_groups,
                        pods ? &*pods : nullptr});
  const auto start_http = [&] {
    return serve::StartHttpServer(
        options.http, serve::HttpLimits::Within(memory_limit),
        [&](const net::Request& request) { return routes.Handle(request); });
  };
  auto http = start_http();
  // As a service it may be kubelet's only way to the runtime, and kubelet writes the certificate.
  if (!http.ok() && !(*listener)->is_inherited()) return http.status();
  Watchdog watchdog(sampler, (*listener)->path(), options.http.secure.tls_cert_file);

  // Kubelet or systemd would start the agent again, with its folders mounted anew.
  const bool is_supervised =
      (*listener)->is_inherited() || std::getenv("KUBERNETES_SERVICE_HOST") != nullptr;
  bool restarts = false;
  std::atomic<bool> leads_back = false;
  {
    const serve::CriServer cri({.runtime_socket = runtime_path,
                                .has_essentials = settings->plan.has_essentials,
                                .read_only = options.read_only,
                                .describe_agent = describe_agent,
                                .limits = serve::CriLimits::Within(memory_limit),
                                .on_stats_call = [&] { sampler.NoteStatsCall(); },
                                .on_containers_changed = [&] { sampler.NoteContainersChanged(); },
                                .on_own_call =
                                    [&] {
                                      if (!leads_back.exchange(true)) kill(getpid(), SIGTERM);
                                    }},
                               **listener, sampler.current(), sampler.store(), calls);
    Announce(options, sampler.node(), (*listener)->path());
    sampler.Start();
    const timespec interval{.tv_sec = 2};
    MonoTime trim_at = MonoNow() + 10s;
    do {
      if (!http.ok()) http = start_http();
      UpdateProblem(Problem::kHttp, http.status().message());
      sampler.LogStalls();
      routes.ReleaseIdlePages();
      // Each minute's block of the recording takes several megabytes for a moment.
      if (MonoNow() >= trim_at) {
        ReturnFreeMemory();
        trim_at = MonoNow() + 20s;
      }
      watchdog.Check();
      restarts = is_supervised && recorder.NeedsRestart();
      if (restarts) Log(settings->recorder.folder + " has been removed, so the agent starts anew");
    } while (!restarts && sigtimedwait(&stop_signals, nullptr, &interval) < 0);
  }
  // This must come before the HTTP server stops, since its requests may be waiting for the runtime.
  if (sampler.runtime()) sampler.runtime()->Close();
  if (leads_back) return LeadsBack(node_options);
  ExitSoon();
  return absl::OkStatus();
}

}  // namespace cristat
