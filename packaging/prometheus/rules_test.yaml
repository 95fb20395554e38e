# promtool test rules rules_test.yaml
rule_files: [rules.yaml]
evaluation_interval: 15s
# Without an order promtool picks one at random, and an alert may see a record that is one step old.
group_eval_order: [cristat.records, cristat.alerts, cristat.apiserver]
tests:
- name: each container counts once, whatever else has its name
  interval: 15s
  input_series:
  - &up {series: 'up{job="cristat"}', values: 1x80}
  - {series: 'container_cpu_usage_seconds_total{job="cristat",node="n",namespace="a",pod="p",container="c",name="1"}', values: 0+7.5x20}
  - {series: 'container_cpu_usage_seconds_total{job="cristat",node="n",namespace="a",pod="p",container="d",name="2"}', values: 0+3.75x20}
  - {series: 'container_cpu_usage_seconds_total{job="cristat",node="n",namespace="a",pod="p"}', values: 0+11.25x20}
  - {series: 'container_cpu_usage_seconds_total{job="cristat",node="n",namespace="a",pod="p",container="POD"}', values: 0+1x20}
  - {series: 'container_cpu_usage_seconds_total{job="kubelet",instance="n:10250",node="n",namespace="a",pod="p",container="c"}', values: 0+15x20}
  promql_expr_test:
  - expr: namespace:cristat_cpu_cores:rate1m
    eval_time: 3m
    exp_samples: [{labels: 'namespace:cristat_cpu_cores:rate1m{namespace="a"}', value: 0.75}]

- name: a pod that is replaced under its name with other labels counts once, also while cristat is replaced
  interval: 15s
  input_series:
  - {series: 'up{job="cristat"}', values: 1x11 stale}
  - {series: 'container_cpu_usage_seconds_total{job="cristat",namespace="a",pod="p",container="c",label_v="1"}', values: 0+7.5x20}
  - {series: 'container_cpu_usage_seconds_total{job="cristat",namespace="a",pod="p",container="c",label_v="2"}', values: 0+3.75x20}
  promql_expr_test:
  - {expr: 'sum(namespace:cristat_cpu_cores:rate1m)', eval_time: 195s, exp_samples: [{value: 0.5}]}

- name: a restarted container neither doubles nor lingers
  interval: 15s
  input_series:
  - *up
  - {series: 'container_memory_working_set_bytes{job="cristat",pod="p",container="c",name="old"}', values: 900x4}
  - {series: 'container_memory_working_set_bytes{job="cristat",pod="p",container="c",name="new"}', values: _x5 100x20}
  - {series: 'container_spec_memory_limit_bytes{job="cristat",pod="p",container="c",name="new"}', values: _x5 400x20}
  - {series: 'container_memory_working_set_bytes{job="cristat",pod="p",container="unlimited"}', values: 7x20}
  - {series: 'container_spec_memory_limit_bytes{job="cristat",pod="p",container="unlimited"}', values: 0x20}
  promql_expr_test:
  - {expr: 'sum(container:cristat_working_set_bytes:last1m)', eval_time: 90s, exp_samples: [{value: 907}]}
  - {expr: 'sum(container:cristat_working_set_bytes:last1m)', eval_time: 135s, exp_samples: [{value: 107}]}
  - {expr: 'sum(container:cristat_memory_limit_ratio:last1m)', eval_time: 3m, exp_samples: [{value: 0.25}]}

- name: a pod on the host's network has no traffic of its own
  interval: 15s
  input_series:
  - *up
  - {series: 'container_network_receive_bytes_total{job="cristat",pod="p"}', values: 0+150x20}
  - {series: 'container_network_transmit_bytes_total{job="cristat",pod="p"}', values: 0+300x20}
  - {series: 'container_network_receive_bytes_total{job="cristat",pod="host"}', values: 0+9000x20}
  - {series: 'container_network_transmit_bytes_total{job="cristat",pod="host"}', values: 0+9000x20}
  - {series: 'cristat_pod_host_network{job="cristat",pod="p"}', values: 0x20}
  - {series: 'cristat_pod_host_network{job="cristat",pod="host"}', values: 1x20}
  promql_expr_test:
  - {expr: 'sum(pod:cristat_received_bytes:rate1m)', eval_time: 3m, exp_samples: [{value: 10}]}
  - {expr: 'sum(pod:cristat_sent_bytes:rate1m)', eval_time: 3m, exp_samples: [{value: 20}]}

- name: down, and stale
  interval: 15s
  input_series:
  - {series: 'up{job="cristat",node="n",metrics_path="/metrics"}', values: 1x3 0x20}
  - {series: 'up{job="cristat",node="n",metrics_path="/metrics/cadvisor"}', values: 1x3 0x20}
  - {series: 'up{job="cristat",node="restarted"}', values: 1x3 0x2 1x20}
  - {series: 'cristat_subsystem_age_seconds{job="cristat",node="m",subsystem="cpu"}', values: 0+15x20}
  - {series: 'cristat_subsystem_period_seconds{job="cristat",node="m",subsystem="cpu"}', values: 1x20}
  - {series: 'cristat_subsystem_age_seconds{job="cristat",node="m",subsystem="disk"}', values: 35x20}
  - {series: 'cristat_subsystem_period_seconds{job="cristat",node="m",subsystem="disk"}', values: 10x20}
  alert_rule_test:
  - {alertname: CristatDown, eval_time: 2m}
  - alertname: CristatDown
    eval_time: 4m
    exp_alerts:
    - exp_labels: {severity: critical, node: "n"}
      exp_annotations: {summary: 'cristat on n does not answer, so its pods have no metrics.'}
  - {alertname: CristatFiguresStale, eval_time: 1m}
  - alertname: CristatFiguresStale
    eval_time: 3m
    exp_alerts:
    - exp_labels: {severity: warning, node: m, subsystem: cpu}
      exp_annotations: {summary: The cpu figures of m are 3m 0s old.}

- name: down under the job kubelet, but not when kubelet is
  interval: 15s
  input_series:
  - {series: 'up{job="cristat",instance="n:10270",node="n",metrics_path="/metrics"}', values: 1x20}
  - {series: 'up{job="kubelet",instance="n:10270",node="n",metrics_path="/metrics/cadvisor"}', values: 0x20}
  - {series: 'up{job="cristat",instance="m:10270",node="m",metrics_path="/metrics"}', values: 1x20}
  - {series: 'up{job="kubelet",instance="m:10250",node="m",metrics_path="/metrics"}', values: 0x20}
  - {series: 'up{job="kubelet",instance="m:10250",node="m",metrics_path="/metrics/cadvisor"}', values: 0x20}
  alert_rule_test:
  - alertname: CristatDown
    eval_time: 3m
    exp_alerts:
    - exp_labels: {severity: critical, node: "n"}
      exp_annotations: {summary: 'cristat on n does not answer, so its pods have no metrics.'}

- name: a problem that lasts, unless it is a trait of the kernel
  interval: 1m
  input_series:
  - {series: 'cristat_problem{job="cristat",node="n",kind="lasting"}', values: 0 1x7 0x3}
  - {series: 'cristat_problem{job="cristat",node="n",kind="passing"}', values: 1x3 0 1x3 0x3}
  - {series: 'cristat_problem{job="cristat",node="n",kind="absent"}', values: 0x12}
  - {series: 'cristat_problem{job="cristat",node="n",kind="block-io"}', values: 1x12}
  alert_rule_test:
  - {alertname: CristatProblem, eval_time: 345s}
  - alertname: CristatProblem
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: warning, node: "n", kind: lasting}
      exp_annotations: {summary: 'cristat on n has the problem lasting. Its log and `cristat check` say more.'}
  - {alertname: CristatProblem, eval_time: 10m}

- name: throttling
  interval: 15s
  input_series:
  - *up
  - {series: 'container_cpu_cfs_periods_total{job="cristat",namespace="a",pod="p",container="c"}', values: 0+150x80}
  - {series: 'container_cpu_cfs_throttled_periods_total{job="cristat",namespace="a",pod="p",container="c"}', values: 0+75x80}
  - {series: 'container_cpu_cfs_periods_total{job="cristat",namespace="a",pod="p",container="mild"}', values: 0+150x80}
  - {series: 'container_cpu_cfs_throttled_periods_total{job="cristat",namespace="a",pod="p",container="mild"}', values: 0+15x80}
  - {series: 'container_cpu_cfs_periods_total{job="cristat",namespace="a",pod="idle",container="c"}', values: 5x80}
  - {series: 'container_cpu_cfs_throttled_periods_total{job="cristat",namespace="a",pod="idle",container="c"}', values: 5x80}
  promql_expr_test:
  - expr: sum by (pod) (pod:cristat_cpu_throttled_ratio:rate1m)
    eval_time: 3m
    exp_samples: [{labels: '{pod="p"}', value: 0.5}, {labels: '{pod="idle"}', value: 0}]
  alert_rule_test:
  - {alertname: ContainerThrottled, eval_time: 10m}
  - alertname: ContainerThrottled
    eval_time: 18m
    exp_alerts:
    - exp_labels: {severity: info, namespace: a, pod: p, container: c}
      exp_annotations: {summary: a/p/c reaches its CPU limit in 50% of its periods.}

- name: the first OOM kill and a later one, but not a failed scrape or a restart of cristat
  interval: 1m
  input_series:
  - {series: 'cristat_container_oom_kills_total{job="cristat",namespace="a",pod="p",container="c",label_team="blue"}', values: _x5 1x14 stale 1x18 3x12 1x10}
  - {series: 'cristat_container_oom_kills_total{job="cristat",namespace="a",pod="p",container="spared"}', values: 0x60}
  alert_rule_test:
  - {alertname: ContainerOomKilled, eval_time: 4m}
  - alertname: ContainerOomKilled
    eval_time: 6m
    exp_alerts: &killed
    - exp_labels: {severity: warning, namespace: a, pod: p, container: c, label_team: blue}
      exp_annotations: {summary: A process of a/p/c was killed for lack of memory.}
  - {alertname: ContainerOomKilled, eval_time: 18m}
  - {alertname: ContainerOomKilled, eval_time: 30m}
  - {alertname: ContainerOomKilled, eval_time: 42m, exp_alerts: *killed}
  - {alertname: ContainerOomKilled, eval_time: 55m}

- name: pressure
  interval: 15s
  input_series:
  - *up
  - {series: 'container_pressure_cpu_waiting_seconds_total{job="cristat",node="n",id="/"}', values: 0+7.5x60}
  - {series: 'container_pressure_memory_waiting_seconds_total{job="cristat",node="n",id="/"}', values: 0+7.5x60}
  - {series: 'container_pressure_io_waiting_seconds_total{job="cristat",node="n",id="/"}', values: 0+1.5x60}
  - {series: 'container_pressure_cpu_waiting_seconds_total{job="cristat",namespace="a",pod="p"}', values: 0+7.5x60}
  - {series: 'container_pressure_memory_waiting_seconds_total{job="cristat",namespace="a",pod="p"}', values: 0+3.75x60}
  - {series: 'container_pressure_memory_waiting_seconds_total{job="cristat",namespace="a",pod="p",name="1"}', values: 0+15x60}
  promql_expr_test:
  - {expr: 'sum(pod:cristat_cpu_pressure_ratio:rate1m)', eval_time: 3m, exp_samples: [{value: 0.5}]}
  alert_rule_test:
  - {alertname: NodeUnderPressure, eval_time: 8m}
  - alertname: NodeUnderPressure
    eval_time: 12m
    exp_alerts:
    - exp_labels: {severity: warning, node: "n", resource: memory}
      exp_annotations: {summary: On n some task waits for memory 50% of the time.}
  - alertname: PodUnderMemoryPressure
    eval_time: 8m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, pod: p}
      exp_annotations: {summary: a/p waits for memory 25% of the time.}

- name: the metrics API server
  interval: 1m
  input_series:
  - {series: 'up{job="cristat-apiserver",instance="a"}', values: 1x10 stale}
  - {series: 'cristat_apiserver_ready{instance="a"}', values: 1x10 stale}
  - {series: 'cristat_apiserver_ready{instance="new"}', values: 0x20}
  - {series: 'cristat_apiserver_nodes{instance="a",source="none"}', values: 2x10 stale}
  - {series: 'cristat_apiserver_nodes{instance="new",source="none"}', values: 500x20}
  - {series: 'cristat_apiserver_kubelet_scrape_failing{instance="a",node="n"}', values: 1x10 stale}
  - {series: 'cristat_apiserver_watch_up{instance="a",resource="pods"}', values: 0x10 stale}
  - {series: 'cristat_apiserver_watch_up{instance="a",resource="nodes"}', values: 1x10 stale}
  - {series: 'cristat_apiserver_problem{instance="a",kind="store"}', values: 1x10 stale}
  - {series: 'cristat_apiserver_problem{instance="a",kind="archive"}', values: 0x10 stale}
  alert_rule_test:
  - {alertname: CristatApiServerDown, eval_time: 10m}
  - alertname: CristatApiServerDown
    eval_time: 15m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {summary: 'No replica of the metrics API is ready, so autoscalers hold and namespaces cannot be deleted.'}
  - alertname: CristatNodesWithoutMetrics
    eval_time: 8m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations: {summary: '2 ready nodes give no usage, so autoscalers lack their pods.'}
  - alertname: CristatKubeletScrapeFailing
    eval_time: 8m
    exp_alerts:
    - exp_labels: {severity: warning, node: "n"}
      exp_annotations: {summary: 'n has no agent, and its kubelet cannot be scraped. `cristat check` says why.'}
  - alertname: CristatWatchFailing
    eval_time: 8m
    exp_alerts:
    - exp_labels: {severity: warning, resource: pods}
      exp_annotations: {summary: 'The metrics API cannot follow the pods of the cluster, so new ones have no metrics.'}
  - alertname: CristatApiServerProblem
    eval_time: 8m
    exp_alerts:
    - exp_labels: {severity: warning, kind: store}
      exp_annotations: {summary: 'The metrics API server has the problem store. Its log says more.'}

- name: storage that nears a limit
  interval: 15s
  input_series:
  - {series: 'cristat_pod_volume_usage_bytes{job="cristat",namespace="a",pod="full",volume="tmp"}', values: 90x20}
  - {series: 'cristat_pod_volume_limit_bytes{job="cristat",namespace="a",pod="full",volume="tmp"}', values: 100x20}
  - {series: 'cristat_pod_volume_usage_bytes{job="cristat",namespace="a",pod="full",volume="data"}', values: 99x20}
  - {series: 'cristat_pod_ephemeral_storage_usage_bytes{job="cristat",namespace="a",pod="filling"}', values: 0+5x20}
  - {series: 'cristat_pod_ephemeral_storage_limit_bytes{job="cristat",namespace="a",pod="filling"}', values: 100x20}
  - {series: 'cristat_container_ephemeral_storage_usage_bytes{job="cristat",namespace="a",pod="steady",container="c"}', values: 80x20}
  - {series: 'cristat_container_ephemeral_storage_limit_bytes{job="cristat",namespace="a",pod="steady",container="c"}', values: 100x20}
  alert_rule_test:
  - alertname: PodNearStorageEviction
    eval_time: 3m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: a, pod: full, volume: tmp}
      exp_annotations: {summary: 'a/full has filled 90% of the limit on its volume tmp. Past that it is evicted, or its writes fail.'}
    - exp_labels: {severity: warning, namespace: a, pod: filling}
      exp_annotations: {summary: 'a/filling has filled 60% of the limit on its ephemeral storage. Past that it is evicted, or its writes fail.'}
