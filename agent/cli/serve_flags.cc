#include "agent/cli/flags.h"
#include "agent/node/agent.h"
#include "agent/node/sampler.h"

namespace cristat {

void AddServeFlags(Flags& flags, ServeOptions& o) {
  flags.Group("CRI");
  flags.Add("listen", "ENDPOINT", o.listen,
            "cristat's CRI socket; unix:///run/cristat/cristat.sock for root, else one under "
            "$XDG_RUNTIME_DIR or a private temporary folder. A socket from systemd wins");
  flags.Add("read-only", "", o.read_only,
            "refuse CRI calls that change anything or reveal secrets");

  flags.Group("HTTP");
  flags.Add(
      "http", "HOST:PORT", o.http.http,
      "serve plain HTTP without authentication on a loopback address, such as 127.0.0.1:10275");
  flags.Add("http-allow-remote", "", o.http.http_allow_remote,
            "let --http use any address, which exposes every pod's name and usage");
  flags.Add("https", "HOST:PORT", o.http.secure.https,
            "serve TLS with kubelet's access checks, such as on :10270");
  flags.Add("tls-cert-file", "FILE", o.http.secure.tls_cert_file,
            "the serving certificate and any intermediates, in PEM; self-signed if not given");
  flags.Add("tls-private-key-file", "FILE", o.http.secure.tls_private_key_file,
            "the key of --tls-cert-file, in PEM");
  flags.Add("client-ca-file", "FILE", o.http.secure.client_ca_file,
            "accept client certificates signed by these CAs, as well as tokens");
  flags.Add("kubeconfig", "FILE", o.http.secure.kubeconfig,
            "how to reach the API server; in a pod, its service account if not given");

  flags.Group("Sampling");
  flags.Add("bpf", "MODE", o.bpf,
            "auto reads the kernel through BPF where that is allowed, and off only through files");
  flags.Add("period", "SUBSYSTEM=PERIOD,...", o.periods,
            "how often to read each subsystem, from 10ms to 24h, or off; by default " +
                Plan::DescribeDefaults(AllSubsystems()));
  flags.Add(
      "disable-metrics", "GROUP,...", o.disabled_metrics,
      "switch off subsystems, or the series of peaks, reservation, reclaim, specs or storage");
  flags.Add("pod-labels", "KEY,...", o.pod_labels,
            "copy these pod labels onto series, as label_KEY");
  flags.Add(
      "pod-specs", "", o.pod_specs,
      "watch this node's Pods, for /pods, and without the server for exact requests and limits");

  flags.Group("Recording");
  flags.Add("record-dir", "FOLDER", o.record_dir,
            "record each second's figures and the events here");
  flags.Add("record-size", "SIZE", o.record_size,
            "the most disk space that the recording may take, at least 4Mi");
  flags.Add("record-keep-free", "PERCENT", o.record_keep_free,
            "shrink the recording to leave this much of its filesystem available");
  flags.Add("post-events", "", o.post_events, "post warnings as Kubernetes Events on their pods");

  flags.Group("Pushing");
  flags.Add("push-to", "NAMESPACE/SERVICE", o.push_to,
            "push usage to each cristat apiserver behind this Service");
  flags.Add("push-ca-file", "FILE", o.push_ca_file,
            "the server's CA; if not given, ca.crt in the ConfigMap named like the Service");
  flags.Add("push-token-file", "FILE", o.push_token_file,
            "this pod's token for the audience cristat-apiserver");
}

}  // namespace cristat
