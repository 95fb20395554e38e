# For prometheus-adapter's --config, over a Prometheus with the settings and rules of ../prometheus.
# Put it in a ConfigMap, and name that in `rules.existing` of the adapter's chart. That chart
# registers the external API only if `rules.external` is not empty, and metrics.k8s.io only if
# `rules.resource` is not empty.

# custom.metrics.k8s.io, for an HPA's Pods and Object metrics
rules:
# cpu_throttled_ratio, cpu_pressure_ratio and memory_pressure_ratio
- seriesQuery: '{__name__=~"pod:cristat_.+_ratio:rate1m"}'
  name: {matches: '^pod:cristat_(.+):rate1m$', as: '$1'}
  resources: &of_pods
    overrides:
      namespace: {resource: namespace}
      pod: {resource: pod}
  metricsQuery: max by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
# received_bytes_per_second and sent_bytes_per_second
- seriesQuery: '{__name__=~"pod:cristat_.+_bytes:rate1m"}'
  name: {matches: '^pod:cristat_(.+):rate1m$', as: '${1}_per_second'}
  resources: *of_pods
  metricsQuery: sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
# An application's own metric, which Prometheus scrapes from its pods. Put yours here.
- seriesQuery: 'http_requests_total{namespace!="", pod!=""}'
  name: {as: http_requests_per_second}
  resources: *of_pods
  metricsQuery: sum by (<<.GroupBy>>) (rate(<<.Series>>{<<.LabelMatchers>>}[1m]))

# external.metrics.k8s.io. An HPA in any namespace may read these.
externalRules:
- seriesQuery: namespace:cristat_cpu_cores:rate1m
  name: {as: namespace_cpu_cores}
  resources: {namespaced: false}
  metricsQuery: sum by (namespace) (<<.Series>>{<<.LabelMatchers>>})

# metrics.k8s.io, if its APIService names the adapter in place of metrics-server. The series are
# cristat's where it runs, and kubelet's on the other nodes. The job kubelet, which the chart can give
# to cristat, counts only where those jobs have nothing.
resourceRules:
  window: 30s
  cpu:
    containerLabel: container
    resources: &of_pods_and_nodes
      overrides:
        namespace: {resource: namespace}
        pod: {resource: pod}
        node: {resource: node}
    containerQuery: |
      max by (<<.GroupBy>>) (
        irate(container_cpu_usage_seconds_total{job=~"cristat|kubelet-resource", container!~"|POD", <<.LabelMatchers>>}[1m]))
      or max by (<<.GroupBy>>) (
        irate(container_cpu_usage_seconds_total{job="kubelet", container!~"|POD", <<.LabelMatchers>>}[1m]))
    nodeQuery: |
      max by (<<.GroupBy>>) (
        irate(container_cpu_usage_seconds_total{job="cristat", id="/", <<.LabelMatchers>>}[1m])
        or irate(node_cpu_usage_seconds_total{job="kubelet-resource", <<.LabelMatchers>>}[1m]))
      or max by (<<.GroupBy>>) (
        irate(container_cpu_usage_seconds_total{job="kubelet", id="/", <<.LabelMatchers>>}[1m]))
  memory:
    containerLabel: container
    resources: *of_pods_and_nodes
    containerQuery: |
      max by (<<.GroupBy>>) (
        last_over_time(container_memory_working_set_bytes{job=~"cristat|kubelet-resource", container!~"|POD", <<.LabelMatchers>>}[1m]))
      or max by (<<.GroupBy>>) (
        last_over_time(container_memory_working_set_bytes{job="kubelet", container!~"|POD", <<.LabelMatchers>>}[1m]))
    nodeQuery: |
      max by (<<.GroupBy>>) (
        last_over_time(container_memory_working_set_bytes{job="cristat", id="/", <<.LabelMatchers>>}[1m])
        or last_over_time(node_memory_working_set_bytes{job="kubelet-resource", <<.LabelMatchers>>}[1m]))
      or max by (<<.GroupBy>>) (
        last_over_time(container_memory_working_set_bytes{job="kubelet", id="/", <<.LabelMatchers>>}[1m]))
