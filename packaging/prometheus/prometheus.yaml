# For a Prometheus in the cluster, whose service account may list and watch nodes and get
# nodes/metrics. It verifies each node by the cluster's authority, so install cristat with
# --set tls.source=kubelet. Each container is scraped once: do not add kubelet's /metrics/cadvisor.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yaml]

scrape_configs:
- job_name: cristat-cadvisor
  metrics_path: /metrics/cadvisor
  # Or else a dead container's series linger for 5 minutes. With Prometheus 2.48 or later, rates are
  # more exact with `track_timestamps_staleness: true` in place of this line.
  honor_timestamps: false
  scheme: https
  kubernetes_sd_configs: &nodes
  - role: node
  authorization: &token
    credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token
  tls_config: &authority
    ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
  relabel_configs: &to_cristat
  - action: drop
    source_labels: &kind_of_node
    - __meta_kubernetes_node_label_kubernetes_io_os
    - __meta_kubernetes_node_label_type
    - __meta_kubernetes_node_label_virtualization
    - __meta_kubernetes_node_label_eks_amazonaws_com_compute_type
    regex: &without_cristat windows;.*|.*;virtual-kubelet;.*;.*|.*;virtualnode2;.*|.*;fargate
  - {source_labels: [__address__], regex: '(.+):\d+', replacement: '$1:10270', target_label: __address__}
  - &node {source_labels: [__meta_kubernetes_node_name], target_label: node}
  - {source_labels: [__metrics_path__], target_label: metrics_path}
  - {replacement: cristat, target_label: job}

- job_name: cristat-own
  metrics_path: /metrics
  scheme: https
  kubernetes_sd_configs: *nodes
  authorization: *token
  tls_config: *authority
  relabel_configs: *to_cristat

# The nodes that the chart keeps off, for prometheus-adapter's resource rules.
- job_name: kubelet-resource
  metrics_path: /metrics/resource
  scheme: https
  kubernetes_sd_configs: *nodes
  authorization: *token
  tls_config: *authority
  relabel_configs:
  - {action: keep, source_labels: *kind_of_node, regex: *without_cristat}
  - *node
