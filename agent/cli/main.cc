#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "agent/base/log.h"
#include "agent/base/version.h"
#include "agent/cli/serve.h"
#include "agent/collectors/registry.h"
#include "agent/views/metric.h"

namespace cristat {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

void AddServeFlags(CLI::App& serve, ServeOptions& o) {
  std::string group;
  const auto add = [&](const std::string& name, const char* type, auto& value,
                       const std::string& help) {
    CLI::Option* option = nullptr;
    if constexpr (std::is_same_v<decltype(value), bool&>) {
      option = serve.add_flag("--" + name, value, help);
    } else {
      option = serve.add_option("--" + name, value, help)->type_name(type)->allow_extra_args(false);
    }
    if constexpr (std::is_same_v<decltype(value), std::string&>) {
      option->default_str(value)->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    }
    option->group(group)->envname("CRISTAT_" +
                                  absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}})));
  };
  group = "CRI";
  add("listen", "ENDPOINT", o.listen,
      "cristat's socket; for root unix:///run/cristat/cristat.sock, else one of the user's own");
  add("runtime-endpoint", "ENDPOINT", o.runtime_endpoint,
      "the runtime's socket, auto to look for one, or none to report this machine's cgroups");
  add("read-only", "", o.read_only, "refuse calls that change anything or reveal secrets");

  group = "HTTP";
  add("http", "HOST:PORT", o.http.http, "serve plain HTTP, such as on 127.0.0.1:10275");
  add("http-allow-remote", "", o.http.http_allow_remote,
      "let --http listen off loopback, open to anyone who can reach it");
  add("https", "HOST:PORT", o.http.https,
      "serve TLS with kubelet's access checks, such as on :10270");
  add("tls-cert-file", "FILE", o.http.tls_cert_file,
      "serving certificate; self-signed if not given");
  add("tls-private-key-file", "FILE", o.http.tls_private_key_file, "its key");
  add("client-ca-file", "FILE", o.http.client_ca_file,
      "accept client certificates signed by these");
  add("kubeconfig", "FILE", o.http.kubeconfig,
      "how to reach the API server; in a pod, its service account if not given");

  group = "Sampling";
  add("period", "SUBSYSTEM=PERIOD,...", o.periods,
      "how often to read each, or off; by default " + Plan::DescribeDefaults());
  add("disable-metrics", "GROUP,...", o.disabled_metrics,
      "switch off subsystems, peaks or reservation");
  add("pod-labels", "KEY,...", o.pod_labels, "copy these pod labels onto series, as label_KEY");

  group = "The node";
  add("node-name", "NAME", o.http.node_name, "the host name if not given");
  add("cgroup-root", "FOLDER", o.cgroup_root, "where the node's cgroups are mounted");
  add("proc-root", "FOLDER", o.proc_root, "where the node's /proc is mounted");
  add("host-root", "FOLDER", o.host_root, "where the node's / is mounted");
  add("kubelet-root", "FOLDER", o.kubelet_root, "kubelet's --root-dir");
  add("kubelet-cgroups", "CGROUP", o.kubelet_cgroups,
      "kubelet's; that of its process if not given");
  add("runtime-cgroups", "CGROUP", o.runtime_cgroups,
      "the runtime's; that of its process if not given");
  add("system-cgroups", "CGROUP", o.system_cgroups, "report this one as the system container misc");
}

int Main(int argc, char** argv) {
  CLI::App app("Container stats for kubelet, crictl, metrics-server and Prometheus.", "cristat");
  app.set_version_flag("--version", absl::StrCat("cristat ", kVersion));
  app.require_subcommand(0, 1);
  ServeOptions options;
  CLI::App* serve = app.add_subcommand("serve", "Run the agent");
  AddServeFlags(*serve, options);
  CLI::App* metrics = app.add_subcommand("metrics", "Print the reference of all metrics");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    Log(absl::StrCat(error.what(), " (see --help)"));
    return kUsageError;
  }

  if (metrics->parsed()) {
    std::cout << MetricReference() << std::flush;
    return std::cout ? 0 : kFailure;
  }
  if (!serve->parsed()) {
    Log("expected a command, such as serve (see --help)");
    return kUsageError;
  }
  const absl::Status status = Serve(std::move(options));
  if (status.ok()) return 0;
  Log(status.message());
  return absl::IsInvalidArgument(status) ? kUsageError : kFailure;
}

}  // namespace
}  // namespace cristat

int main(int argc, char** argv) {
  try {
    return cristat::Main(argc, argv);
  } catch (const std::exception& error) {  // such as a thread that the system refuses to start
    cristat::Log(error.what());
    return cristat::kFailure;
  }
}
