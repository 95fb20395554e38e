# For series with a `node` label, scraped every 20 s or more often. Those of /metrics have
# job="cristat", and those of /metrics/cadvisor that or job="kubelet".
#
# A sample with a timestamp of its own can linger for five minutes after its container has gone, so
# each rule looks back one minute only. After a restart, `max` keeps old and new from adding up.
# `without` keeps the copied pod labels, whose names are not known here.
# On CRI-O, a pod's pause container is named POD.
groups:
- name: cristat.records
  rules:
  # It tells cristat's series of the job kubelet from kubelet's own, and bridges an upgrade.
  - record: instance:cristat_up:last1m
    expr: max by (instance) (last_over_time(up{job="cristat"}[1m]))

  - record: container:cristat_cpu_cores:rate1m
    expr: |
      max without (job, instance, metrics_path, id, image, name, cpu) (
        rate(container_cpu_usage_seconds_total{job=~"cristat|kubelet", container!~"|POD"}[1m])
        and on (instance) instance:cristat_up:last1m)
  - record: container:cristat_working_set_bytes:last1m
    expr: |
      max without (job, instance, metrics_path, id, image, name) (
        last_over_time(container_memory_working_set_bytes{job=~"cristat|kubelet", container!~"|POD"}[1m])
        and on (instance) instance:cristat_up:last1m)
  - record: container:cristat_memory_limit_ratio:last1m
    expr: |
      max without (job, instance, metrics_path, id, image, name) (
        last_over_time(container_memory_working_set_bytes{job=~"cristat|kubelet", container!~"|POD"}[1m])
        / (last_over_time(container_spec_memory_limit_bytes{job=~"cristat|kubelet"}[1m]) > 0)
        and on (instance) instance:cristat_up:last1m)
  # 0 and not NaN for one that has a quota and has not run.
  - record: container:cristat_cpu_throttled_ratio:rate1m
    expr: |
      max without (job, instance, metrics_path, id, image, name) (
        rate(container_cpu_cfs_throttled_periods_total{job=~"cristat|kubelet", container!~"|POD"}[1m])
        / clamp_min(rate(container_cpu_cfs_periods_total{job=~"cristat|kubelet"}[1m]), 1e-9)
        and on (instance) instance:cristat_up:last1m)
  - record: pod:cristat_cpu_throttled_ratio:rate1m
    expr: max without (container) (container:cristat_cpu_throttled_ratio:rate1m)
  # A pod that is replaced under its name, with other labels, counts once.
  - record: namespace:cristat_cpu_cores:rate1m
    expr: |
      sum by (namespace) (
        max by (node, namespace, pod, container) (container:cristat_cpu_cores:rate1m))

  # The row of a pod's own cgroup has a pod and no name.
  - record: pod:cristat_cpu_pressure_ratio:rate1m
    expr: |
      max without (job, instance, metrics_path, id) (
        rate(container_pressure_cpu_waiting_seconds_total{job=~"cristat|kubelet", pod!="", name=""}[1m])
        and on (instance) instance:cristat_up:last1m)
  - record: pod:cristat_memory_pressure_ratio:rate1m
    expr: |
      max without (job, instance, metrics_path, id) (
        rate(container_pressure_memory_waiting_seconds_total{job=~"cristat|kubelet", pod!="", name=""}[1m])
        and on (instance) instance:cristat_up:last1m)
  - record: node:cristat_pressure_ratio:rate1m
    labels: {resource: cpu}
    expr: |
      max by (node) (
        rate(container_pressure_cpu_waiting_seconds_total{job=~"cristat|kubelet", id="/"}[1m])
        and on (instance) instance:cristat_up:last1m)
  - record: node:cristat_pressure_ratio:rate1m
    labels: {resource: memory}
    expr: |
      max by (node) (
        rate(container_pressure_memory_waiting_seconds_total{job=~"cristat|kubelet", id="/"}[1m])
        and on (instance) instance:cristat_up:last1m)
  - record: node:cristat_pressure_ratio:rate1m
    labels: {resource: io}
    expr: |
      max by (node) (
        rate(container_pressure_io_waiting_seconds_total{job=~"cristat|kubelet", id="/"}[1m])
        and on (instance) instance:cristat_up:last1m)

  # A pod on the host's network would show the whole node's traffic.
  - record: pod:cristat_received_bytes:rate1m
    expr: |
      sum without (job, instance, metrics_path, id, image, name, container, interface) (
        rate(container_network_receive_bytes_total{job=~"cristat|kubelet", pod!=""}[1m])
        and on (instance) instance:cristat_up:last1m)
      unless on (node, namespace, pod) cristat_pod_host_network == 1
  - record: pod:cristat_sent_bytes:rate1m
    expr: |
      sum without (job, instance, metrics_path, id, image, name, container, interface) (
        rate(container_network_transmit_bytes_total{job=~"cristat|kubelet", pod!=""}[1m])
        and on (instance) instance:cristat_up:last1m)
      unless on (node, namespace, pod) cristat_pod_host_network == 1

  # It has a series for each limit by which kubelet evicts: a pod's, a container's and an emptyDir's.
  - record: storage:cristat_limit_ratio
    expr: |
      max without (job, instance, metrics_path) (
        cristat_pod_ephemeral_storage_usage_bytes{job="cristat"} / cristat_pod_ephemeral_storage_limit_bytes
        or cristat_container_ephemeral_storage_usage_bytes{job="cristat"} / cristat_container_ephemeral_storage_limit_bytes
        or cristat_pod_volume_usage_bytes{job="cristat"} / cristat_pod_volume_limit_bytes)

- name: cristat.alerts
  rules:
  - alert: CristatDown
    expr: |
      min by (node) (
        up{job="cristat"}
        or (up{job="kubelet", metrics_path="/metrics/cadvisor"} and on (instance) up{job="cristat"})) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: 'cristat on {{ $labels.node }} does not answer, so its pods have no metrics.'
  - alert: CristatFiguresStale
    expr: |
      max by (node, subsystem) (
        cristat_subsystem_age_seconds{job="cristat"} > 3 * cristat_subsystem_period_seconds + 10)
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: 'The {{ $labels.subsystem }} figures of {{ $labels.node }} are {{ $value | humanizeDuration }} old.'
  # Some kernels never count block I/O, and nobody can act on that. Every agent repeats what the
  # API server says of its scrapes, and that has an alert of its own.
  - alert: CristatProblem
    expr: max by (node, kind) (cristat_problem{job="cristat", kind!~"block-io|kubelet-scrapes"}) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'cristat on {{ $labels.node }} has the problem {{ $labels.kind }}. Its log and `cristat check` say more.'
  - alert: ContainerThrottled
    expr: container:cristat_cpu_throttled_ratio:rate1m > 0.25
    for: 15m
    labels: {severity: info}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} reaches its CPU limit in {{ $value | humanizePercentage }} of its periods.'
  # `increase` would miss a kill before the first scrape, and take a restart of cristat for one.
  - alert: ContainerOomKilled
    expr: |
      max without (job, instance, metrics_path) (
        cristat_container_oom_kills_total{job="cristat"} > min_over_time(cristat_container_oom_kills_total[10m])
        or (cristat_container_oom_kills_total{job="cristat"} > 0
            unless last_over_time(cristat_container_oom_kills_total[10m] offset 10m)))
    labels: {severity: warning}
    annotations:
      summary: 'A process of {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} was killed for lack of memory.'
  - alert: PodUnderMemoryPressure
    expr: pod:cristat_memory_pressure_ratio:rate1m > 0.1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.pod }} waits for memory {{ $value | humanizePercentage }} of the time.'
  # Kubelet evicts within seconds of a limit being passed, so there is no `for`, and a steep rise
  # counts from half of the limit on. The limits need the server or --pod-specs.
  - alert: PodNearStorageEviction
    expr: |
      storage:cristat_limit_ratio > 0.85
      or (storage:cristat_limit_ratio > 0.5 and predict_linear(storage:cristat_limit_ratio[2m], 300) > 1)
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.pod }} has filled {{ $value | humanizePercentage }} of the limit on {{ if $labels.volume }}its volume {{ $labels.volume }}{{ else if $labels.container }}the storage of its container {{ $labels.container }}{{ else }}its ephemeral storage{{ end }}. Past that it is evicted, or its writes fail.'
  # Some waiting for a CPU is normal on a node that is well used.
  - alert: NodeUnderPressure
    expr: |
      node:cristat_pressure_ratio:rate1m{resource="cpu"} > 0.8
      or node:cristat_pressure_ratio:rate1m{resource!="cpu"} > 0.25
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: 'On {{ $labels.node }} some task waits for {{ $labels.resource }} {{ $value | humanizePercentage }} of the time.'

# For `cristat apiserver`, whose series have job="cristat-apiserver". Without it, none of these fires.
- name: cristat.apiserver
  rules:
  - alert: CristatApiServerDown
    expr: |
      max(max_over_time(up{job="cristat-apiserver"}[1h])) unless max(cristat_apiserver_ready) == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: 'No replica of the metrics API is ready, so autoscalers hold and namespaces cannot be deleted.'
  - alert: CristatNodesWithoutMetrics
    expr: max(cristat_apiserver_nodes{source="none"} and on (instance) cristat_apiserver_ready == 1) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value }} ready nodes give no usage, so autoscalers lack their pods.'
  - alert: CristatKubeletScrapeFailing
    expr: max by (node) (cristat_apiserver_kubelet_scrape_failing) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.node }} has no agent, and its kubelet cannot be scraped. `cristat check` says why.'
  - alert: CristatWatchFailing
    expr: min by (resource) (cristat_apiserver_watch_up) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'The metrics API cannot follow the {{ $labels.resource }} of the cluster, so new ones have no metrics.'
  - alert: CristatApiServerProblem
    expr: max by (kind) (cristat_apiserver_problem) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: 'The metrics API server has the problem {{ $labels.kind }}. Its log says more.'
