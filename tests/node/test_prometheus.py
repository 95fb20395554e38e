"""A real Prometheus takes cristat's output, and its queries give what they give with kubelet."""
import gzip

import pytest

from support.busy_node import busy_kubelet
from support.metrics import Scrape
from support.pods import BURN, Pod
from support.prometheus import Prometheus, promtool_complaints
from support.wait import eventually, until

PATHS = ["/metrics", "/metrics/resource", "/metrics/cadvisor"]


def test_promtool_reads_each_endpoint_and_finds_no_fault_in_cristats_own(cristat, new_pod):
    pod = new_pod("linted")
    pod.run("app", BURN, millicores=100)
    job = pod.run("job")
    until(lambda: cristat.scrape().find("cristat_container_cpu_peak_cores", container="job"), "job")
    job.stop()
    until(lambda: "cristat_ended_container_cpu_usage_seconds_total" in cristat.scrape().names,
          "every kind of series")
    # Only /metrics is free to choose its names: the others keep kubelet's.
    complaints = {path: promtool_complaints(cristat.text(path)) for path in PATHS}
    assert complaints["/metrics"] == []


@pytest.mark.parametrize("path", PATHS)
def test_gzip_only_when_asked_for(cristat, path):
    plain, packed = cristat.get(path), cristat.get(path, {"Accept-Encoding": "gzip"})
    assert plain.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert "Content-Encoding" not in plain.headers
    assert packed.headers["Content-Encoding"] == "gzip"
    assert Scrape(gzip.decompress(packed.body).decode()).names >= Scrape(plain.body.decode()).names


def test_metrics_server_finds_what_it_needs(cristat, new_pod):
    """It keeps one timestamp for a container's CPU and memory, and drops a pod with a zero."""
    new_pod("measured").run("app", BURN, millicores=100)

    def check():
        scrape = cristat.scrape("/metrics/resource")
        for owner in ("container", "node"):
            cpu = scrape.one(f"{owner}_cpu_usage_seconds_total")
            memory = scrape.one(f"{owner}_memory_working_set_bytes")
            assert cpu.value > 0 and memory.value > 0
            yield cpu.timestamp, memory.timestamp

    assert all(cpu == memory for cpu, memory in eventually(lambda: list(check())))


def test_no_sample_is_refused_while_pods_come_and_go(containerd, cristat):
    # Scrapes outpace sweeps, so most see a timestamp again, and it must have the same value.
    with Prometheus({path: (cristat, path) for path in PATHS}, interval="500ms") as prometheus:
        until(lambda: len(prometheus.query("up")) == len(PATHS), "the first scrapes")
        for round_number in range(3):
            with Pod(containerd.cri, "same-name") as pod:
                for attempt in range(2):
                    container = pod.run("app", BURN, attempt=attempt, millicores=200)
                    series = f'container_cpu_usage_seconds_total{{name="{container.id}"}}'
                    until(lambda: prometheus.query(f"changes({series}[1m]) > 0"), "two samples")
                    container.stop()
        # A scrape that waits for the runtime to describe a new pod may outlast the interval.
        assert min(prometheus.query("avg_over_time(up[5m])").values()) > 0.8
        failed = prometheus.query("min_over_time((scrape_duration_seconds and up == 0)[5m:100ms])")
        assert all(seconds > 0.45 for seconds in failed.values()), "a scrape failed before its time"
        own = prometheus.scrape()
        for fault in ("duplicate_timestamp", "out_of_order", "out_of_bounds"):
            assert own.value(f"prometheus_target_scrapes_sample_{fault}_total") == 0, fault
        assert prometheus.query('resets(container_cpu_usage_seconds_total{id!=""}[5m]) > 0') == {}


# Each with the least difference that matters in its unit.
DASHBOARD = {
    'sum by (pod, container) (rate(container_cpu_usage_seconds_total{JOB, image!=""}[12s]))': 0.01,
    'sum by (pod) (rate(container_cpu_cfs_throttled_periods_total{JOB, container="app"}[12s]))'
    ' / sum by (pod) (rate(container_cpu_cfs_periods_total{JOB, container="app"}[12s]))': 0.05,
    'sum by (pod, container) (container_memory_working_set_bytes{JOB, container!=""})': 5e5,
    'sum by (namespace) (container_memory_rss{JOB, image!=""})': 5e5,
    'sum by (pod) (rate(container_network_transmit_bytes_total{JOB, pod=~"burst.*"}[12s]))': 100,
    'sum by (pod) (rate(container_network_receive_packets_total{JOB, pod=~"burst.*"}[12s]))': 1,
    'sum by (device) (container_fs_writes_bytes_total{JOB, device=~"/dev.*", container!=""}'
    ' or container_fs_usage_bytes{JOB, device=~"/dev.*", id="/"})': 1e6,
    'sum by (device) (container_fs_usage_bytes{JOB, device=~"/dev.*", id="/"}'
    ' / container_fs_limit_bytes{JOB})': 0.001,
}


def test_dashboard_queries_agree_with_kubelets(containerd, cristat):
    with busy_kubelet(containerd) as kubelet, Prometheus(
            {"kubelet": (kubelet, "/metrics/cadvisor"), "cristat": (cristat, "/metrics/cadvisor")},
            interval="1s") as prometheus:
        until(lambda: len(prometheus.query("count_over_time(up[1m]) > 12")) == 2,
              "a full window of samples", seconds=40)

        def check():
            for query, least in DASHBOARD.items():
                theirs, ours = (prometheus.query(query.replace("JOB", f'job="{job}"'))
                                for job in ("kubelet", "cristat"))
                assert any(theirs.values()), query
                # kubelet samples an idle container too seldom to give it a rate.
                idle = {key: 0 for key in ours if "rate(" in query}
                assert ours == pytest.approx(idle | theirs, rel=0.1, abs=least), query

        eventually(check)
