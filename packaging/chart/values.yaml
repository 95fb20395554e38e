# The comment above each value is also its row in docs/reference.md, so run `./dev docs` after a change.

image:
  # Change it if you push the image to a registry.
  repository: localhost/cristat
  # The chart's appVersion if empty.
  tag: ""
  # As in a pod spec.
  pullPolicy: IfNotPresent
# As in a pod spec.
imagePullSecrets: []
# Labels for every object and pod of the chart.
commonLabels: {}

# `containerd`, `crio`, `k3s`, `rke2`, `k0s` or `microk8s`. Sets the defaults of the next two values.
runtime: containerd
# The runtime's socket on the node.
runtimeSocket: ""
# Kubelet's `--root-dir`.
kubeletRoot: ""

# The agent's HTTPS port, on every address of the node.
port: 10270

tls:
  # The agent's certificate: `selfSigned`, `kubelet` or `secret`.
  source: selfSigned
  # A kubernetes.io/tls Secret that covers every node's address. The PodMonitor needs its `ca.crt`.
  secretName: ""
  # Kubelet's `--cert-dir`, or `pki` in `kubeletRoot` if empty.
  kubeletCertDir: ""
  # The CA for client certificates: `cluster`, `none` for tokens only, or a path on the node without
  # absolute symlinks. On k3s and RKE2 with `source: kubelet`, `cluster` means their client CA.
  clientCA: cluster

# Service accounts that may scrape the agents, each as `{namespace: NAMESPACE, name: NAME}`.
readers: []

bpf:
  # Read the kernel through BPF where it allows that. If false, the pod gets no capability for it.
  enabled: true

# The flag `--period`, such as `[cpu=500ms, disk=30s]`.
periods: []
# The flag `--disable-metrics`.
disableMetrics: []
# The keys of pod labels to copy onto series.
podLabels: []

# The recording. Its folder stays on the node after an uninstall.
record:
  enabled: true
  path: /var/lib/cristat
  size: 512Mi

events:
  # Post warnings as Kubernetes Events. The agents may then create Events in every namespace.
  enabled: false

podSpecs:
  # Watch each node's Pods, for /pods, and without the server for exact requests, limits and volume
  # claims. Root on any node can then read every pod's spec, including its env.
  enabled: false

apiserver:
  # Run cristat's server, for `kubectl top`, autoscalers and `kubectl cristat`.
  enabled: false
  # Serve metrics.k8s.io. Turn it off to keep metrics-server.
  resourceMetrics: true
  # Replace a running metrics-server with no gap.
  takeOver: false
  # Serve custom.metrics.k8s.io. Turn it off to keep prometheus-adapter.
  customMetrics: true
  # Serve external.metrics.k8s.io, which KEDA needs for itself.
  externalMetrics: false
  # Serve cristat.io, which shows a namespace's past to whoever may view the namespace.
  queries: true
  # A volume, such as `{persistentVolumeClaim: {claimName: cristat-archive}}`, that keeps the figures of
  # departed nodes. All replicas mount it, so a claim must be ReadWriteMany unless `replicas` is 1.
  archive: {}
  # How long the archive keeps them.
  archiveRetention: 30d
  # The most that the archive may take. It never takes over 80% of its volume.
  archiveSize: 50Gi
  # The objects of advice.cristat.io give none on a container with less history than this.
  adviceMinHistory: 1d
  # The time over which rates are averaged, from 1s to 60s.
  window: 10s
  # Each replica hears from every node, so more replicas do not share the load.
  replicas: 2
  # The port for the control plane. Managed ones can reach 10250 without a new firewall rule.
  port: 10250
  # The port for the agents.
  pushPort: 10271
  # Serve the scheduler extender, for a kube-scheduler of your own. `scheduler.enabled` turns it on too.
  extender: false
  # The port for the scheduler.
  extenderPort: 10273
  # For a control plane that cannot reach pods. Each replica then needs its own node, and port 10250
  # becomes 10272.
  hostNetwork: false
  networkPolicy:
    # Allow its ports and all egress where the namespace denies traffic. Null means on for `rke2`.
    enabled: null
    # The allowed peers, which must cover the control plane and the nodes. Empty means anyone.
    from: []
  kubelets:
    # A ConfigMap whose `ca.crt` verifies kubelets, in place of the cluster's CA.
    caConfigMap: ""
    # Do not verify kubelets.
    insecureTls: false
    # Which address of a node without an agent to scrape.
    addressTypes: [InternalIP, ExternalIP, Hostname]
  tls:
    # Your own kubernetes.io/tls Secret, for RELEASE-apiserver.NAMESPACE.svc.
    secretName: ""
    # That Secret's CA in PEM, or its `ca.crt` if empty. If set, the chart renders the APIServices;
    # keep an old CA listed until the pods serve the new certificate.
    caBundle: ""
    # Have cert-manager issue the certificate. The issuer must set `ca.crt`, and is self-signed if empty.
    certManager:
      enabled: false
      issuerRef: {}
  # Enough for 500 nodes. For each further 1,000, add 30m and 128Mi.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  # As in a pod spec.
  priorityClassName: system-cluster-critical
  # As in a pod spec.
  tolerations: []
  # As in a pod spec.
  nodeSelector: {}
  # As in a pod spec.
  topologySpreadConstraints: []
  # Added to the pods.
  podAnnotations: {}
  # Added to the pods.
  podLabels: {}

scheduler:
  # Run a second kube-scheduler, which places pods by what the nodes really use. Needs `apiserver.enabled`.
  enabled: false
  # Pods choose it by this `schedulerName`.
  name: cristat
  image:
    # Kubernetes' own image.
    repository: registry.k8s.io/kube-scheduler
    # The cluster's version if empty, so give `helm template` your `--kube-version`.
    tag: ""
  # One leads, and the others wait.
  replicas: 2
  # As in a pod spec.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  # As in a pod spec.
  priorityClassName: system-cluster-critical
  # As in a pod spec.
  tolerations: []
  # As in a pod spec.
  nodeSelector: {}

# More flags for `cristat serve`. `top` and `check` in the pod do not see them.
extraArgs: []
# More environment variables, which replace the chart's own of the same name.
extraEnv: []

# Enough for 110 busy pods with everything on. Above 500 pods on a node, raise the memory limit.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {cpu: 500m, memory: 256Mi}

confinement:
  # As in a pod spec.
  seccompProfile: {type: RuntimeDefault}
  # SELinux's usual container type cannot read the node's files.
  seLinuxOptions: {type: spc_t}
  # If empty, Unconfined while `tasks` is on, because the runtime's profile denies and logs each look at
  # a host process. Before Kubernetes 1.30 this is an annotation, so give `helm template` your
  # `--kube-version`.
  appArmorProfile: {}

# As in a pod spec.
priorityClassName: system-node-critical
# As in a pod spec.
tolerations: [{operator: Exists}]
# Windows, Fargate and virtual nodes are always left out.
nodeSelector: {}
# Added to the pods.
podAnnotations: {}
# How many nodes an upgrade replaces at once, as a number or a percentage.
maxUnavailable: 1

podMonitor:
  # Create a PodMonitor for the Prometheus Operator.
  enabled: false
  # The scrape interval. The rules need 20s or less.
  interval: 15s
  # kube-prometheus-stack selects `{release: NAME}`.
  labels: {}
  # The job of /metrics/cadvisor: `cristat`, or `kubelet` for kube-prometheus's dashboards.
  job: cristat
  # End a dead container's series at the next scrape. Needs Prometheus 2.48 and operator 0.70.
  trackTimestampsStaleness: true
  # False does the same with any version, but dates each sample by its scrape.
  honorTimestamps: true
  # Patterns of the series to store, or all if empty.
  keepMetrics: []
  # Applied after the chart's own. The rules need `job`, `instance` and `node`.
  relabelings: []
  # Applied after the chart's own. The rules need `job`, `instance` and `node`.
  metricRelabelings: []
  # A Secret with a reader's `token`. If empty, the chart makes one.
  tokenSecretName: ""
  # Follows from `tls.source` if empty.
  tlsConfig: {}

prometheusRule:
  # Create the recording rules and alerts for the Prometheus Operator.
  enabled: false
  # kube-prometheus-stack selects `{release: NAME}`.
  labels: {}

# A ConfigMap for Grafana's sidecar, in the release's namespace by default. Needs the rules.
dashboard:
  enabled: false
  namespace: ""
  labels: {grafana_dashboard: "1"}
