"""ListMetricDescriptors and ListPodSandboxMetrics, asked directly and by a real kubelet."""
import pytest

from support import MiB
from support.cri import messages
from support.kubelet import STATS_FROM_CRI, Kubelet, container
from support.pods import BURN, hold
from support.wait import eventually

BASE_LABELS = {"container", "id", "image", "name", "namespace", "pod"}
NEWER_THAN_KUBELET = ("container_cpu_cfs_burst_", "container_memory_workingset_refault_",
                      "container_memory_pgs", "container_memory_file_", "container_memory_events_",
                      "container_fs_io_cost_", "container_creation_time_")
# critest expects these of each container; kubelet's own endpoint has them only for the node.
ONLY_IN_CRI = {"container_fs_usage_bytes", "container_fs_limit_bytes", "container_fs_inodes_free",
               "container_fs_inodes_total"}


def descriptors_of(cristat):
    items = cristat.cri.ListMetricDescriptors().items
    assert len({item.name for item in items}) == len(items)
    return {item.name: item for item in items}


def series_of(cristat, pods):
    """By name and labels, as in `Scrape.series`, having checked what kubelet relies on."""
    descriptors, series = descriptors_of(cristat), {}
    for pod in pods:
        for metric in [*pod.metrics, *(m for entry in pod.containers for m in entry.metrics)]:
            if not metric.HasField("value"):
                pytest.fail(f"{metric.name} has no value, which would crash kubelet")
            labels = zip(descriptors[metric.name].label_keys, metric.label_values, strict=True)
            key = metric.name, frozenset(labels)
            if key in series:
                pytest.fail(f"{key} is there twice")
            series[key] = metric
    return series


def test_descriptors_need_no_runtime(cristat, start_cristat, tmp_path):
    """kubelet asks once, at its start."""
    waiting = start_cristat(runtime=tmp_path / "absent.sock", up_when="/healthz")
    descriptors = descriptors_of(waiting)
    assert descriptors == descriptors_of(cristat)
    assert "container_cpu_usage_seconds_total" in descriptors
    for descriptor in descriptors.values():
        assert descriptor.help
        assert set(descriptor.label_keys) >= BASE_LABELS


@pytest.mark.v2
def test_they_are_the_series_of_the_cadvisor_endpoint(cristat, new_pod):
    pod = new_pod("measured")
    app = pod.run("app", hold(16, then=f"echo ready; {BURN}"), millicores=200, memory=64 * MiB)
    app.wait_for_output("ready")

    def check():
        pods = cristat.cri.ListPodSandboxMetrics().pods
        scrape = cristat.scrape("/metrics/cadvisor")
        assert [c.id for entry in pods if entry.id == pod.id for c in entry.containers
                if c.id != pod.id] == [app.id]
        ours = {key: metric for key, metric in series_of(cristat, pods).items()
                if ("pod", "measured") in key[1] and metric.name not in ONLY_IN_CRI}
        assert ours.keys() == {key for key in scrape.series if ("pod", "measured") in key[1]
                               and not key[0].startswith(NEWER_THAN_KUBELET)}
        compared = set()
        for key, metric in ours.items():
            sample = scrape.series[key]
            assert messages.Metric.Kind.Name(metric.kind).lower() == scrape.types[metric.name]
            assert bool(metric.timestamp) == bool(sample.timestamp), metric.name
            if metric.timestamp / 1e9 == pytest.approx(sample.timestamp or 0, abs=0.002, rel=0):
                assert metric.value.value == pytest.approx(sample.value, abs=1), key
                compared.add(metric.name)
        assert compared >= {"container_cpu_usage_seconds_total", "container_spec_cpu_quota",
                            "container_memory_working_set_bytes"}
        streamed = [p for batch in cristat.cri.StreamPodSandboxMetrics() for p in batch.pods]
        assert series_of(cristat, streamed).keys() >= ours.keys()

    eventually(check)


def test_a_kubelet_with_the_gate_on_serves_them(containerd, cristat):
    with Kubelet(containerd, STATS_FROM_CRI, endpoint=cristat.endpoint) as kubelet:
        pod = kubelet.add_pod("web", container("app", hold(16)))
        kubelet.wait_until_ready(pod)

        def check():
            served = kubelet.scrape("/metrics/cadvisor")
            sent = series_of(cristat, cristat.cri.ListPodSandboxMetrics().pods)
            assert sent.keys() - served.series.keys() == set()
            assert served.value("container_memory_rss", pod=pod, container="app") == \
                pytest.approx(16 * MiB, rel=0.1)
            assert served.one("container_network_receive_bytes_total", pod=pod, interface="eth0")
            assert served.value("container_memory_working_set_bytes", id="/") > 16 * MiB

        eventually(check)
