"""Each subsystem keeps its own period, and a timestamp says when the kernel was read."""
import collections
import statistics
import time

import pytest

from support import SECOND
from support.containerd import SOCKET
from support.cri import figures
from support.pods import Pod
from support.wait import until


@pytest.fixture(scope="module")
def app(containerd):
    with Pod(containerd.cri, "sampled") as pod:
        yield pod.run("app")


def read(cristat, app):
    pod = cristat.cri.pods()[app.pod.id].linux
    return figures(pod) | figures(pod.containers[0])


def test_each_part_moves_at_its_own_period(start_cristat, app):
    periods = {"cpu": 0.2, "memory": 0.9, "network": 0.6, "process": 1.3, "writable_layer": 1.8}
    cristat = start_cristat("--period=cpu=200ms,memory=900ms", "--period=network=600ms",
                            "--period=pids=1300ms,disk=1800ms", runtime=SOCKET)
    seen = collections.defaultdict(set)

    def watch():
        found = read(cristat, app)
        for part in periods:
            seen[part].add(found[f"{part}.timestamp"])
        return min(map(len, seen.values())) >= 4

    until(watch, "four samples of each part")
    for part, period in periods.items():
        times = sorted(seen[part])
        gap = statistics.median(b - a for a, b in zip(times, times[1:])) / SECOND
        assert gap == pytest.approx(period, rel=0.2), part


def test_a_stats_call_brings_only_the_cpu_sweep_forward(start_cristat, app):
    cristat = start_cristat("--period=cpu=1h,network=1h", runtime=SOCKET)
    first = until(lambda: (found := read(cristat, app)).get("network.timestamp") and found,
                  "the first network sample")
    asked = time.time_ns()
    until(lambda: read(cristat, app)["cpu.timestamp"] > asked, "a new CPU sample", seconds=5)
    assert read(cristat, app)["network.timestamp"] == first["network.timestamp"]


def test_a_subsystem_that_is_off_is_absent(start_cristat, app):
    cristat = start_cristat("--period=network=off,pids=off,pressure=off", runtime=SOCKET)
    asked = time.time_ns()
    until(lambda: read(cristat, app)["cpu.timestamp"] > asked, "a new CPU sample")
    assert [name for name in read(cristat, app)
            if name.startswith(("network.", "process.")) or ".psi." in name] == []


@pytest.mark.parametrize("subsystem", ["cpu", "memory"])
def test_without_cpu_or_memory_the_runtime_answers(start_cristat, app, subsystem):
    cristat = start_cristat(f"--period={subsystem}=off", runtime=SOCKET)
    stats = cristat.cri.containers()[app.id]
    assert stats.cpu.usage_core_nano_seconds.value and stats.memory.usage_bytes.value
    assert cristat.calls("handed_back") == 1
