"""The series that cAdvisor has gained since kubelet 1.34, under the loads that move them."""
import pytest

from support import MiB, cgroups
from support.pods import IDLE
from support.wait import eventually

pytestmark = pytest.mark.v2


def value(cristat, name, container):
    return cristat.scrape("/metrics/cadvisor").value(f"container_{name}", name=container.name_label)


def in_kernel(container, hierarchy, file):
    return cgroups.keyed(container.cgroup, hierarchy, file)


def test_refaults_tell_a_shortage_from_a_large_cache(cristat, new_pod):
    script = ("dd if=/dev/zero of=/tmp/file bs=1M count=24 oflag=direct; "
              f"for i in 1 2 3 4; do cat /tmp/file >/dev/null; done; echo ready; {IDLE}")
    pod = new_pod("readers")
    short = pod.run("short", script, memory=16 * MiB)
    roomy = pod.run("roomy", script, memory=64 * MiB)
    for container in short, roomy:
        container.wait_for_output("ready")
    if "workingset_refault_file" not in in_kernel(short, "memory", "memory.stat"):
        pytest.skip("this kernel counts no refaults on cgroup v1")
    keys = ["workingset_refault_file", "workingset_refault_anon"]
    keys += ["pgscan", "pgsteal"] if cgroups.V2 else []

    def check():
        stat = in_kernel(short, "memory", "memory.stat")
        assert {key: value(cristat, f"memory_{key}_total", short) for key in keys} == \
            {key: stat[key] for key in keys}
        cache = in_kernel(roomy, "memory", "memory.stat")["file" if cgroups.V2 else "total_cache"]
        assert value(cristat, "memory_cache", roomy) == cache > 20 * MiB
        assert value(cristat, "memory_workingset_refault_file_total", short) > \
            10 * (1 + value(cristat, "memory_workingset_refault_file_total", roomy))
        hits = cristat.scrape("/metrics/cadvisor").find("container_memory_events_max_total",
                                                        pod="readers")
        assert {hit.labels["container"]: hit.value > 0 for hit in hits if hit.labels["container"]} \
            == ({"short": True, "roomy": False} if cgroups.V2 else {})

    eventually(check, seconds=30)


def test_dirty_cache(cristat, new_pod):
    writer = new_pod("writer").run(
        "app", "while :; do dd if=/dev/zero of=/tmp/a bs=1M count=8 conv=notrunc; sleep 1; done")

    def check():
        assert 6 * MiB < value(cristat, "memory_file_dirty_bytes", writer) + value(
            cristat, "memory_file_writeback_bytes", writer) < 10 * MiB

    eventually(check)


def test_bursts_past_a_quota(cristat, new_pod):
    app = new_pod("bursty").run("app", "while :; do sleep 0.5; timeout 1 md5sum /dev/zero; done",
                                millicores=100)
    burst = cgroups.folder(app.cgroup, "cpu") / ("cpu.max.burst" if cgroups.V2 else
                                                 "cpu.cfs_burst_us")
    if not burst.exists():
        pytest.skip("this kernel has no CFS bursts")
    burst.write_text("10000")

    def check():
        scrape = cristat.scrape("/metrics/cadvisor")
        periods, seconds = (
            scrape.value(f"container_cpu_cfs_burst_{name}_total", name=app.name_label)
            for name in ("periods", "seconds"))
        assert 0 < periods <= in_kernel(app, "cpu", "cpu.stat")["nr_bursts"]
        assert 0.001 < seconds / periods < 0.02

    eventually(check)


@pytest.mark.skipif(not cgroups.V2, reason="cgroup v1 has neither memory.high nor io.cost")
def test_memory_high_and_io_cost(cristat, new_pod):
    app = new_pod("slowed").run("app")
    (cgroups.folder(app.cgroup, "memory") / "memory.high").write_text(str(8 * MiB))
    app.exec("dd if=/dev/zero of=/tmp/file bs=1M count=16 conv=fsync")

    def check():
        high = in_kernel(app, "memory", "memory.events")["high"]
        assert value(cristat, "memory_events_high_total", app) == high > 0
        stat = (cgroups.folder(app.cgroup, "io") / "io.stat").read_text()
        if "cost.usage=" in stat:
            microseconds = int(stat.partition("cost.usage=")[2].split()[0])
            assert value(cristat, "fs_io_cost_usage_seconds_total", app) == microseconds / 1e6 > 0
        return stat

    if "cost.usage=" not in eventually(check):
        pytest.skip("the disk has no io.cost controller")
