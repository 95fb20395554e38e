# For very large clusters: what autoscalers, the shipped rules and the dashboard use, and no more.
# docs/prometheus.md explains them, and docs/performance.md says what they save.
disableMetrics: [cpu-detail, memory-detail, hugetlb, io, pids, tasks, reservation, tcp, reclaim]
maxUnavailable: 5%
podMonitor:
  keepMetrics:
  - container_cpu_(usage_seconds|cfs_periods|cfs_throttled_periods)_total
  - container_(memory_working_set|spec_memory_limit)_bytes
  - container_pressure_.+_waiting_seconds_total
  - container_network_(receive|transmit)_bytes_total
  - cristat_container_(cpu_peak_cores|disk_usage_bytes|oom_kills_total)
  - cristat_(build_info|pod_host_network|problem|problems_total|subsystem_.+)
  - cristat_(container|pod)_(ephemeral_storage|volume)_(usage|limit)_bytes
  - machine_(cpu_cores|memory_bytes)
  - process_.+
