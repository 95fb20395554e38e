"""CRI stats are right: against a known load, against containerd, and against the kernel."""
import contextlib
import os
import socket
import threading
import time

import pytest

from support import SECOND, KiB, MiB, cgroups, disk
from support.cri import figures
from support.pods import BURN, Pod, hold
from support.wait import distinct_samples, eventually

pytestmark = pytest.mark.v2
BRIDGE = "198.18.0.1"  # the node, as its pods see it
LIMIT = 256 * MiB


@contextlib.contextmanager
def sink():
    """Gives a port on the node that swallows one connection's bytes."""
    def swallow():
        with server.accept()[0] as connection:
            while connection.recv(MiB):
                pass

    with socket.create_server((BRIDGE, 0)) as server:
        threading.Thread(target=swallow, daemon=True).start()
        yield server.getsockname()[1]


@pytest.fixture(scope="module")
def pod(containerd):
    with Pod(containerd.cri, "known-load") as made:
        yield made


@pytest.fixture(scope="module")
def idle(pod):
    return pod.run("idle")


@pytest.fixture(scope="module")
def worker(pod, idle, cristat):
    """Burns 250 m and holds 64 MiB, having written 32 MiB and sent 10 MiB."""
    with sink() as port:
        container = pod.run("worker", f"""
            dd if=/dev/zero of=/tmp/file bs=1M count=32 conv=fsync
            dd if=/dev/zero bs=1M count=10 | nc {BRIDGE} {port}
            {hold(64, then=f"echo ready; {BURN}")}""", millicores=250, memory=LIMIT)
        container.wait_for_output("ready")
    fresh(lambda: cristat.cri.PodSandboxStats(id=pod.id).stats.linux)
    return container


def fresh(read):
    """The figures of `read()`, once each of its parts has been sampled anew."""
    now = time.time_ns()

    def check():
        found = figures(read())
        times = [value for name, value in found.items() if name.endswith("timestamp")]
        assert times and min(times) > now
        return found

    return eventually(check)


def stats_of(source, container):
    return source.cri.ContainerStats(id=container.id).stats


def assert_cores(read, expected):
    """Checks the counter and the mean of the CPU figures that `read()` gives."""
    def check_mean():
        assert read().usage_nano_cores.value / SECOND == expected

    first, *_, last = distinct_samples(read, 6)
    used = last.usage_core_nano_seconds.value - first.usage_core_nano_seconds.value
    assert used / (last.timestamp - first.timestamp) == expected
    # For ten seconds the mean includes the start, whose cost depends on the machine.
    eventually(check_mean)


def test_cpu_of_the_known_load(cristat, worker):
    assert_cores(lambda: stats_of(cristat, worker).cpu, pytest.approx(0.25, rel=0.15))


def test_memory_of_the_known_load(cristat, worker):
    memory = stats_of(cristat, worker).memory
    assert 64 * MiB <= memory.rss_bytes.value < 67 * MiB
    assert 64 * MiB <= memory.working_set_bytes.value < 72 * MiB
    # With as many of the file's 32 MiB as the kernel has chosen to keep in its cache.
    assert memory.working_set_bytes.value <= memory.usage_bytes.value < 104 * MiB
    assert memory.available_bytes.value == LIMIT - memory.working_set_bytes.value


def test_disk_of_the_known_load(cristat, worker):
    layer = fresh(lambda: stats_of(cristat, worker).writable_layer)
    assert 32 * MiB <= layer["used_bytes"] < 32 * MiB + 128 * KiB


def test_network_of_the_known_load(cristat, pod, worker):
    network = cristat.cri.PodSandboxStats(id=pod.id).stats.linux.network
    assert network.default_interface.name == "eth0"
    assert 10 * MiB <= network.default_interface.tx_bytes.value < 11 * MiB
    assert 0 < network.default_interface.rx_bytes.value < MiB
    assert "lo" not in [interface.name for interface in network.interfaces]


def test_a_neighbour_is_not_charged_but_the_pod_is(cristat, pod, worker, idle):
    assert_cores(lambda: stats_of(cristat, idle).cpu, pytest.approx(0, abs=0.01))
    neighbour = stats_of(cristat, idle)
    assert neighbour.memory.working_set_bytes.value < 4 * MiB
    assert neighbour.writable_layer.used_bytes.value < 128 * KiB
    whole = cristat.cri.PodSandboxStats(id=pod.id).stats.linux
    assert 64 * MiB <= whole.memory.working_set_bytes.value < 80 * MiB
    assert {c.attributes.id for c in whole.containers} == {worker.id, idle.id}
    assert_cores(lambda: cristat.cri.PodSandboxStats(id=pod.id).stats.linux.cpu,
                 pytest.approx(0.25, rel=0.2))


def assert_between(before, ours, after, names):
    for name in names:
        # Memory is charged in per-CPU batches, so even a steady level wavers.
        slack = MiB if name.startswith("memory.") and name.endswith("_bytes") else 0
        low, high = sorted([before[name], after[name]])
        assert low - slack <= ours[name] <= high + slack, name


COMPARED = ["cpu.usage_core_nano_seconds", "memory.usage_bytes", "memory.working_set_bytes",
            "memory.rss_bytes", "memory.page_faults", "memory.major_page_faults"]


def test_container_figures_lie_between_containerds(containerd, cristat, worker, idle):
    for container, names in (worker, COMPARED + ["memory.available_bytes"]), (idle, COMPARED):
        before = figures(stats_of(containerd, container))
        ours = fresh(lambda: stats_of(cristat, container))
        after = figures(stats_of(containerd, container))
        assert_between(before, ours, after, names + ["cpu.timestamp", "memory.timestamp"])
        assert ours["writable_layer.fs_id.mountpoint"] == after["writable_layer.fs_id.mountpoint"]


def test_pod_figures_lie_between_containerds(containerd, cristat, pod, worker):
    def read(source):
        return source.cri.PodSandboxStats(id=pod.id).stats.linux

    before = figures(read(containerd))
    ours = fresh(lambda: read(cristat))
    after = figures(read(containerd))
    network = [f"network.default_interface.{name}"
               for name in ("rx_bytes", "rx_errors", "tx_bytes", "tx_errors")]
    assert_between(before, ours, after, COMPARED + network + ["process.process_count"])


CPU_AND_MEMORY = {*COMPARED, "cpu.timestamp", "cpu.usage_nano_cores", "memory.timestamp"}
PRESSURE = {"io.timestamp"} | {
    f"{resource}.psi.{line}" for resource in ("cpu", "memory", "io") for line in ("some", "full")}


def test_every_field_is_filled(cristat, pod, worker):
    pressure = PRESSURE if cgroups.pressure_totals(worker.cgroup, "cpu") else set()
    assert figures(cristat.cri.containers()[worker.id]).keys() >= CPU_AND_MEMORY | pressure | {
        "memory.available_bytes", "swap.timestamp", "swap.usage_bytes", "swap.available_bytes",
        "writable_layer.timestamp", "writable_layer.fs_id.mountpoint", "writable_layer.used_bytes",
        "writable_layer.inodes_used"}
    stats = cristat.cri.pods()[pod.id]
    assert figures(stats.linux).keys() >= CPU_AND_MEMORY | pressure | {
        "network.timestamp", "network.default_interface.name", "process.timestamp",
        "process.process_count"}
    assert not stats.HasField("windows")


def test_no_limit_means_no_figure_for_what_is_available(cristat, idle):
    assert not stats_of(cristat, idle).memory.HasField("available_bytes")


def test_pressure_lies_between_the_kernels_readings(cristat, worker):
    def kernel():
        return {f"{resource}.psi.{line}": microseconds * 1000
                for resource in ("cpu", "memory", "io")
                for line, microseconds in cgroups.pressure_totals(worker.cgroup, resource).items()}

    before = kernel()
    if not before:
        pytest.skip("this kernel keeps no PSI; `tests/run vm` has one that does")

    def check():
        ours = figures(stats_of(cristat, worker))
        assert_between(before, ours, kernel(), before)
        assert ours["cpu.psi.some"] > before["cpu.psi.some"]  # it is throttled

    eventually(check)
    assert 1 < stats_of(cristat, worker).cpu.psi.some.avg10 <= 100


def test_swap(cristat, new_pod):
    if not cgroups.V2 or len(open("/proc/swaps").readlines()) < 2:
        pytest.skip("needs cgroup v2 and swap; `tests/run vm` has both")
    # Linux 6.12 drops the zero-filled parts of a huge page instead of swapping them out.
    script = hold(64, then="echo ready; sleep 9999", source="/dev/urandom")
    container = new_pod("swapping").run("app", script, memory=32 * MiB, swap=128 * MiB)
    container.wait_for_output("ready")

    def check():
        swap = stats_of(cristat, container).swap
        kernel = (cgroups.folder(container.cgroup, "memory") / "memory.swap.current").read_text()
        assert swap.usage_bytes.value == int(kernel) > 30 * MiB
        assert swap.available_bytes.value == 128 * MiB - swap.usage_bytes.value

    eventually(check)


def test_memory_that_an_idle_container_loses_is_seen_in_the_next_sample(cristat, new_pod):
    # In tmpfs, because the kernel may drop a cached file's pages whenever it likes.
    container = new_pod("sleeping").run("app", """
        dd if=/dev/zero of=/dev/shm/file bs=1M count=32; echo ready; exec sleep 9999""")
    container.wait_for_output("ready")
    for _ in range(2):  # long enough to be known as idle
        assert fresh(lambda: stats_of(cristat, container).memory)["usage_bytes"] > 32 * MiB
    os.remove(f"/proc/{container.pid()}/root/dev/shm/file")
    assert fresh(lambda: stats_of(cristat, container).memory)["usage_bytes"] < 8 * MiB


def test_the_writable_layer_equals_du(cristat, new_pod, tmp_path):
    (tmp_path / "not-ours").write_bytes(b"x" * 4 * MiB)
    container = new_pod("disk").run("app", """
        cd /tmp; mkdir -p a/b/c
        dd if=/dev/zero of=linked bs=1M count=3; ln linked a/second; ln linked a/b/third
        truncate -s 1G sparse; ln -s /usr outward; ln -s . loop; mkfifo pipe
        for i in $(seq 50); do echo $i >a/b/c/$i; done
        rm /bin/vi; sync linked; echo ready; exec sleep 9999""", mounts={"/volume": tmp_path})
    container.wait_for_output("ready")
    layer = fresh(lambda: stats_of(cristat, container).writable_layer)
    assert layer["used_bytes"] == disk.used_bytes(container.writable_layer())
    assert layer["inodes_used"] == disk.used_inodes(container.writable_layer())
    assert 3 * MiB < layer["used_bytes"] < 4 * MiB


def test_alone_it_shows_each_cgroup_with_its_own_figures(start_cristat, worker):
    alone = start_cristat(runtime="none")
    holders = [stats for stats in alone.cri.containers().values()
               if 64 * MiB <= stats.memory.rss_bytes.value < 67 * MiB
               and worker.id in str(stats.attributes)]
    assert len(holders) == 1
