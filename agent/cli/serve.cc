#include "agent/cli/serve.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "agent/base/log.h"
#include "agent/base/version.h"
#include "agent/cli/endpoints.h"
#include "agent/collectors/scheduler.h"
#include "agent/cri/server.h"
#include "agent/routes/routes.h"

namespace cristat {
namespace {

// The flags, checked and looked up.
struct Settings {
  Plan plan;
  std::vector<CopiedLabel> copied_labels;
  Host host;
  std::string listen_path;
  std::string runtime_path;
};

absl::Status Blame(absl::string_view flag, absl::string_view value, const absl::Status& status) {
  return {status.code(), absl::StrCat(flag, " ", value, ": ", status.message())};
}

absl::Status LeadsBack(const ServeOptions& options) {
  return Blame("--runtime-endpoint", options.runtime_endpoint,
               absl::InvalidArgumentError("it leads back to cristat itself"));
}

// Absolute and without a last slash, so "" for the root.
absl::StatusOr<std::string> Folder(absl::string_view flag, const std::string& path) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::canonical(path, error);
  if (error) return Blame(flag, path, absl::InvalidArgumentError(error.message()));
  if (!std::filesystem::is_directory(folder, error)) {
    return Blame(flag, path, absl::InvalidArgumentError("it is not a folder"));
  }
  return folder == "/" ? "" : folder.string();
}

// Cgroups that are not understood leave the layout empty, and set `layout_error`.
absl::StatusOr<Host> FindHost(const ServeOptions& options, absl::Status& layout_error) {
  const auto cgroup_root = Folder("--cgroup-root", options.cgroup_root);
  const auto proc_root = Folder("--proc-root", options.proc_root);
  const auto host_root = Folder("--host-root", options.host_root);
  for (const auto* folder : {&cgroup_root, &proc_root, &host_root}) {
    if (!folder->ok()) return folder->status();
  }
  if (!procfs::Exists(*proc_root + "/meminfo") && !procfs::Exists(*proc_root + "/stat")) {
    return Blame("--proc-root", options.proc_root,
                 absl::InvalidArgumentError("no proc filesystem is mounted there"));
  }
  for (const auto& [flag, path] : {std::pair{"--kubelet-root", options.kubelet_root},
                                   {"--kubelet-cgroups", options.kubelet_cgroups},
                                   {"--runtime-cgroups", options.runtime_cgroups},
                                   {"--system-cgroups", options.system_cgroups}}) {
    if (!path.empty() && path.front() != '/') {
      return Blame(flag, path, absl::InvalidArgumentError("expected an absolute path"));
    }
  }
  absl::StatusOr<cgroups::Layout> layout = cgroups::Layout::Discover(*cgroup_root, *proc_root);
  if (!layout.ok()) layout_error = Blame("--cgroup-root", options.cgroup_root, layout.status());
  return Host{layout.value_or(cgroups::Layout()), *proc_root, *host_root,
              std::string{absl::StripSuffix(options.kubelet_root, "/")}};
}

absl::StatusOr<Settings> Resolve(const ServeOptions& options) {
  const auto plan = Plan::Parse(options.periods, options.disabled_metrics);
  if (!plan.ok()) return plan.status();
  const auto copied_labels = ParseCopiedLabels(options.pod_labels);
  if (!copied_labels.ok()) return copied_labels.status();
  const auto listen_path = ChooseListenPath(options.listen);
  if (!listen_path.ok()) return listen_path.status();
  absl::Status layout_error;
  const auto host = FindHost(options, layout_error);
  if (!host.ok()) return host.status();
  const auto runtime_path = ChooseRuntimePath(options.runtime_endpoint, host->root);
  if (!runtime_path.ok()) return runtime_path.status();
  if (!layout_error.ok()) {
    if (runtime_path->empty()) return layout_error;
    // Kubelet may depend on this process to reach the runtime at all.
    Log(absl::StrCat(layout_error.message(), "; the runtime's stats are used instead"));
  }
  return Settings{*plan, *copied_labels, *host, *listen_path, *runtime_path};
}

// As kubelet names the node by default.
std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return absl::AsciiStrToLower(name.data());
}

// Raises the limit on open files, and returns how many of them sampling may keep.
int64_t DescriptorsForSampling() {
  constexpr int64_t kForConnectionsAndWalks = 768;
  constexpr int64_t kBareMinimum = 64;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, 1 << 20);
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  const auto most = static_cast<int64_t>(limit.rlim_cur);
  return std::max({most - kForConnectionsAndWalks, (most - kBareMinimum) / 4, int64_t{0}});
}

// Before any thread starts. Returns the signals that mean stop.
sigset_t PrepareProcess() {
  sigset_t stop{};
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  signal(SIGPIPE, SIG_IGN);
  // Each further arena keeps free memory of its own, and the threads mostly sleep.
  mallopt(M_ARENA_MAX, 2);
  runtime::ConfigureGrpc();
  return stop;
}

void Announce(const ServeOptions& options, const Settings& settings, const std::string& socket) {
  const cgroups::Layout& layout = settings.host.layout;
  Log(absl::StrCat("version ", kVersion, ", cgroup ", layout.Mode(), ", ",
                   settings.runtime_path.empty() ? "running alone"
                                                 : "in front of unix://" + settings.runtime_path));
  if (const auto missing = layout.MissingControllers(); !missing.empty()) {
    Log(absl::StrCat("no figures for what this machine's cgroups lack: ",
                     absl::StrJoin(missing, ", ")));
  }
  std::string addresses = "unix://" + socket;
  if (!options.http.http.empty()) absl::StrAppend(&addresses, ", http://", options.http.http);
  if (!options.http.https.empty()) absl::StrAppend(&addresses, ", https://", options.http.https);
  Log("serving on " + addresses);
}

// A collector may be stuck in the kernel, and is not waited for long.
void ExitWithin(std::chrono::seconds limit) {
  signal(SIGALRM, [](int) { _exit(0); });
  alarm(limit.count());
}

}  // namespace

absl::Status Serve(ServeOptions options) {
  const sigset_t stop_signals = PrepareProcess();
  if (options.http.node_name.empty()) options.http.node_name = HostName();
  const absl::StatusOr<Settings> settings = Resolve(options);
  if (!settings.ok()) return settings.status();
  const std::string& runtime_path = settings->runtime_path;
  if (!runtime_path.empty() && IsSameSocket(settings->listen_path, runtime_path)) {
    return LeadsBack(options);
  }
  const auto listener = cri::Listener::Open(settings->listen_path);
  if (!listener.ok())
    return Blame("--listen", "unix://" + settings->listen_path, listener.status());
  if (!runtime_path.empty() && IsSameSocket((*listener)->path(), runtime_path)) {
    return LeadsBack(options);
  }

  Store store;
  CallCounts calls;
  procfs::DescriptorBudget budget(DescriptorsForSampling());
  const auto runtime =
      runtime_path.empty() ? nullptr : std::make_unique<runtime::Client>(runtime_path);
  Scheduler scheduler(settings->plan, {settings->host, store, budget, runtime.get()});
  Tracker tracker(settings->host, runtime.get(),
                  {options.kubelet_cgroups, options.runtime_cgroups, options.system_cgroups}, store,
                  [&] { scheduler.InventoryChanged(); });
  const CurrentFrame current(tracker, store);
  Routes routes(current, store, calls, runtime.get(), options.http.node_name,
                settings->copied_labels);
  const auto http = http::Server::Start(
      options.http, [&](const http::Request& request) { return routes.Handle(request); });
  if (!http.ok()) return http.status();

  std::atomic<bool> leads_back = false;
  {
    const cri::Server cri({.runtime_socket = runtime_path,
                           .has_essentials = settings->plan.HasEssentials(),
                           .read_only = options.read_only,
                           .on_stats_call = [&] { scheduler.Hurry(); },
                           .on_containers_changed = [&] { tracker.NoteChange(); },
                           .on_own_call =
                               [&] {
                                 if (!leads_back.exchange(true)) kill(getpid(), SIGTERM);
                               }},
                          **listener, current, store, calls);
    Announce(options, *settings, (*listener)->path());
    tracker.Start();
    const timespec interval{.tv_sec = 2};
    while (sigtimedwait(&stop_signals, nullptr, &interval) < 0) scheduler.LogStalls();
  }
  if (runtime) runtime->Close();
  if (leads_back) return LeadsBack(options);
  ExitWithin(std::chrono::seconds(3));
  return absl::OkStatus();
}

}  // namespace cristat
