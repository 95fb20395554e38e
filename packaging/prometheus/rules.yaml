# For series with job="cristat" and a `node` label, scraped every 20 s or more often.
#
# A sample with a timestamp of its own lingers for five minutes after its container has gone, so each
# rule looks back one minute only. After a restart, `max` keeps old and new from adding up.
groups:
- name: cristat.records
  rules:
  - record: container:cristat_cpu_cores:rate1m
    expr: |
      max by (node, namespace, pod, container) (
        rate(container_cpu_usage_seconds_total{job="cristat", container!=""}[1m]))
  - record: container:cristat_working_set_bytes:last1m
    expr: |
      max by (node, namespace, pod, container) (
        last_over_time(container_memory_working_set_bytes{job="cristat", container!=""}[1m]))
  - record: container:cristat_memory_limit_ratio:last1m
    expr: |
      max by (node, namespace, pod, container) (
        last_over_time(container_memory_working_set_bytes{job="cristat", container!=""}[1m])
        / (last_over_time(container_spec_memory_limit_bytes{job="cristat"}[1m]) > 0))
  # 0 and not NaN for one that has a quota and has not run.
  - record: container:cristat_cpu_throttled_ratio:rate1m
    expr: |
      max by (node, namespace, pod, container) (
        rate(container_cpu_cfs_throttled_periods_total{job="cristat", container!=""}[1m])
        / clamp_min(rate(container_cpu_cfs_periods_total{job="cristat"}[1m]), 1e-9))
  - record: pod:cristat_cpu_throttled_ratio:rate1m
    expr: max without (container) (container:cristat_cpu_throttled_ratio:rate1m)
  - record: namespace:cristat_cpu_cores:rate1m
    expr: sum by (namespace) (container:cristat_cpu_cores:rate1m)

  # The row of a pod's own cgroup has a pod and no name.
  - record: pod:cristat_cpu_pressure_ratio:rate1m
    expr: |
      max by (node, namespace, pod) (
        rate(container_pressure_cpu_waiting_seconds_total{job="cristat", pod!="", name=""}[1m]))
  - record: pod:cristat_memory_pressure_ratio:rate1m
    expr: |
      max by (node, namespace, pod) (
        rate(container_pressure_memory_waiting_seconds_total{job="cristat", pod!="", name=""}[1m]))
  - record: node:cristat_pressure_ratio:rate1m
    labels: {resource: cpu}
    expr: max by (node) (rate(container_pressure_cpu_waiting_seconds_total{job="cristat", id="/"}[1m]))
  - record: node:cristat_pressure_ratio:rate1m
    labels: {resource: memory}
    expr: max by (node) (rate(container_pressure_memory_waiting_seconds_total{job="cristat", id="/"}[1m]))
  - record: node:cristat_pressure_ratio:rate1m
    labels: {resource: io}
    expr: max by (node) (rate(container_pressure_io_waiting_seconds_total{job="cristat", id="/"}[1m]))

  # A pod on the host's network would show the whole node's traffic.
  - record: pod:cristat_received_bytes:rate1m
    expr: |
      sum by (node, namespace, pod) (
        rate(container_network_receive_bytes_total{job="cristat", pod!=""}[1m]))
      unless on (node, namespace, pod) cristat_pod_host_network == 1
  - record: pod:cristat_sent_bytes:rate1m
    expr: |
      sum by (node, namespace, pod) (
        rate(container_network_transmit_bytes_total{job="cristat", pod!=""}[1m]))
      unless on (node, namespace, pod) cristat_pod_host_network == 1

- name: cristat.alerts
  rules:
  - alert: CristatDown
    expr: min by (node) (up{job="cristat"}) == 0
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
  - alert: ContainerThrottled
    expr: container:cristat_cpu_throttled_ratio:rate1m > 0.25
    for: 15m
    labels: {severity: info}
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} reaches its CPU limit in {{ $value | humanizePercentage }} of its periods.'
  # `increase` would miss a kill before the first scrape, and take a restart of cristat for one.
  - alert: ContainerOomKilled
    expr: |
      max by (node, namespace, pod, container) (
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
  # Some waiting for a CPU is normal on a node that is well used.
  - alert: NodeUnderPressure
    expr: |
      node:cristat_pressure_ratio:rate1m{resource="cpu"} > 0.8
      or node:cristat_pressure_ratio:rate1m{resource!="cpu"} > 0.25
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: 'On {{ $labels.node }} some task waits for {{ $labels.resource }} {{ $value | humanizePercentage }} of the time.'
