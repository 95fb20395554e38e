image:
  # As named in dist/cristat-image.tar. Change it if you push that to a registry.
  repository: localhost/cristat
  tag: ""  # the chart's appVersion if empty
  pullPolicy: IfNotPresent
imagePullSecrets: []

runtime: containerd  # containerd, k3s or crio
runtimeSocket: ""  # its path on the node, if that is not the usual one
kubeletRoot: /var/lib/kubelet  # its real path, without links

# Of HTTPS, on every address of the node.
port: 10270

tls:
  # selfSigned: clients must skip verification.
  # kubelet:    kubelet's own serving certificate, which needs its serverTLSBootstrap except on k3s.
  # secret:     the kubernetes.io/tls Secret named below, which must cover every node's address.
  source: selfSigned
  secretName: ""

# Service accounts that may read the figures, each as {namespace: NAMESPACE, name: NAME}.
# Whoever may already read kubelet's need not be listed.
readers: []

periods: []  # such as [cpu=500ms, disk=30s]
disableMetrics: []  # see values-lean.yaml
podLabels: []  # the keys of pod labels to copy onto series

# docs/install.md says how these follow from the benchmark.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {cpu: 500m, memory: 256Mi}

# Of the container's securityContext. SELinux's usual type may read nothing of the node.
confinement:
  seccompProfile: {type: RuntimeDefault}
  seLinuxOptions: {type: spc_t}

priorityClassName: system-node-critical
tolerations: [{operator: Exists}]
nodeSelector: {}  # Windows and virtual nodes are left out in any case
podAnnotations: {}
maxUnavailable: 1  # in an upgrade; a number of nodes, or such as 10%

# For the Prometheus Operator.
podMonitor:
  enabled: false
  interval: 15s
  labels: {}  # kube-prometheus-stack selects {release: NAME}
  keepMetrics: []  # patterns of the names that Prometheus stores; all if empty
  # Holds the `token` of a reader. If empty, the chart makes a reader with a lasting token.
  tokenSecretName: ""
  tlsConfig: {}  # if empty, it follows from tls.source
