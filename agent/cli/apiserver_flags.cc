#include "agent/cli/flags.h"
#include "agent/cluster/apiserver.h"

namespace cristat {

void AddApiServerFlags(Flags& flags, ApiServerOptions& o) {
  flags.Group("The APIs");
  flags.Add("apis", "NAME,...", o.apis,
            "the APIs to serve: resource, custom or external metrics, and the queries of kubectl "
            "cristat");
  flags.Add(
      "advice-min-history", "LENGTH", o.advice_min_history,
      "the objects of advice.cristat.io give none on a container with less history than this");
  flags.Add("window", "LENGTH", o.window,
            "CPU and other rates are means over this time, from 1s to 60s");
  flags.Add("https", "HOST:PORT", o.https, "the address of the APIs, /metrics and the probes");
  flags.Add("tls-cert-file", "FILE", o.tls_cert_file,
            "the certificate of all ports, for SERVICE.NAMESPACE.svc");
  flags.Add("tls-private-key-file", "FILE", o.tls_private_key_file,
            "the key of --tls-cert-file, in PEM");
  flags.Add("kubeconfig", "FILE", o.kubeconfig,
            "how to reach the API server; in a pod, its service account if not given");
  flags.Add("shutdown-delay", "LENGTH", o.shutdown_delay,
            "go on serving for this long after SIGTERM");

  flags.Group("Registering");
  flags.Add("register-service", "NAMESPACE/NAME", o.register_service,
            "maintain APIServices for this Service, and a ConfigMap of its name with the CA; the "
            "ClusterRoles NAME and NAME-GROUP must exist, and own them");
  flags.Add("tls-secret", "NAME", o.tls_secret,
            "make and renew the certificate in this Secret, which must exist");
  flags.Add("tls-ca-file", "FILE", o.tls_ca_file,
            "the CA of --tls-cert-file, which --register-service publishes");
  flags.Add("inject-ca-from", "NAMESPACE/NAME", o.inject_ca_from,
            "annotate new APIServices with this Certificate of cert-manager");
  flags.Add("take-over", "", o.take_over,
            "take metrics.k8s.io from its present server, once this one can answer for every node");
  flags.Add("pod-name", "NAME", o.pod_name,
            "this replica's pod; --take-over then waits for the end of its Deployment's rollout");

  flags.Group("Agents");
  flags.Add("push", "HOST:PORT", o.push,
            "the address for agents; its port in the Service must be named push");
  flags.Add("agent-account", "NAMESPACE/NAME", o.agent_account,
            "the service account that may push");

  flags.Group("The scheduler");
  flags.Add("extender", "HOST:PORT", o.extender,
            "serve a scheduler extender here, to the client certificate of system:kube-scheduler");
  flags.Add("extender-secret", "NAMESPACE/NAME", o.extender_secret,
            "also accept a client certificate that it makes in this Secret, which must exist");

  flags.Group("The archive");
  flags.Add("archive", "FOLDER", o.archive,
            "keep the nodes' summaries, and the seconds around each warning, in this folder, which "
            "must exist and which the replicas share");
  flags.Add("archive-retention", "LENGTH", o.archive_retention,
            "how long the archive keeps them, from 1h to 3650d");
  flags.Add("archive-size", "SIZE", o.archive_size,
            "the most that the archive may take, at least 64Mi; it never takes over 80% of its "
            "filesystem");

  flags.Group("Nodes without an agent");
  flags.Add("kubelet-certificate-authority", "FILE", o.kubelet_certificate_authority,
            "verify kubelets by this CA instead of the cluster's");
  flags.Add("kubelet-insecure-tls", "", o.kubelet_insecure_tls, "do not verify kubelets");
  flags.Add("kubelet-preferred-address-types", "TYPE,...", o.kubelet_preferred_address_types,
            "which of a node's addresses to use");
}

}  // namespace cristat
