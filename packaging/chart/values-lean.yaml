# For very large clusters: what autoscalers, the shipped rules and the dashboard use, and no more.
# docs/scale.md says what that saves.
disableMetrics: [cpu-detail, memory-detail, hugetlb, io, pids, tasks, reservation]
maxUnavailable: 5%
