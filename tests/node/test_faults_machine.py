"""The machine misbehaves: the other figures stay fresh, and the fault is counted and logged."""
import contextlib
import errno
import glob
import http.client
import pathlib
import resource
import statistics
import subprocess
import time

import pytest

from support import SECOND, MiB, cgroups, footprint, large_layers, parts
from support.containerd import RUNTIME_NAME, SOCKET
from support.cristat import DYNAMIC_BINARY, Cristat
from support.health import (assert_fresh, assert_reported, complaints, errors, measured,
                            own_answer)
from support.metrics import Scrape
from support.pods import BURN
from support.wait import SLOWDOWN, distinct_samples, until
from support.web import unix_seconds


def cpu_samples(cristat, container, count):
    return distinct_samples(lambda: cristat.cri.containers()[container.id].cpu, count)


def move_processes(source, target):
    for pid in (source / "cgroup.procs").read_text().split():
        (target / "cgroup.procs").write_text(pid)


@contextlib.contextmanager
def without_cgroup(container):
    """Removes a running container's cgroup, and afterwards makes a new one of the same name."""
    folders = {cgroups.folder(container.cgroup, name).resolve() for name in ("cpuacct", "memory")}
    for folder in folders:
        folder.with_name("aside").mkdir(exist_ok=True)
        move_processes(folder, folder.with_name("aside"))
        folder.rmdir()
    try:
        yield
    finally:
        for folder in folders:
            folder.mkdir()
            move_processes(folder.with_name("aside"), folder)


@pytest.mark.parametrize("gap", ["at-once", "after-some-sweeps"])
@pytest.mark.parametrize("bpf", ["auto", "off"])
def test_a_cgroup_that_vanishes_and_is_reused(start_cristat, new_pod, gap, bpf):
    pod = new_pod("reused")
    # It keeps allocating, so that the new cgroup is charged for some memory.
    app = pod.run("app", "exec awk 'BEGIN { for (;;) if (++i % 1000 == 0) kept[i] = i }'")
    neighbour = pod.run("neighbour")
    cristat = start_cristat("--period=cpu=100ms,memory=100ms", f"--bpf={bpf}", runtime=SOCKET)
    until(lambda: cristat.cri.containers()[app.id].cpu.usage_core_nano_seconds.value > SECOND,
          "a second of CPU in the old cgroup")

    with without_cgroup(app):
        if gap == "after-some-sweeps":
            cpu_samples(cristat, neighbour, 5)
            assert_fresh(cristat, neighbour)
            assert measured(cristat.cri.pods()) == {pod.id}
            gone = cristat.cri.containers().get(app.id)
            assert gone is None or 0 < gone.memory.timestamp < time.time_ns() - SECOND / 5
        reused_at = time.time_ns()

    assert_fresh(cristat, app, neighbour)
    for cpu in cpu_samples(cristat, app, 5):
        assert cpu.usage_core_nano_seconds.value < cpu.timestamp - reused_at + SECOND / 10
        assert cpu.usage_nano_cores.value < 1.5 * SECOND
    assert_reported(cristat, "cpu", "cpu: ", app.id)


def sampling_seconds(pid):
    """Not of the whole process: libfaketime leaves the kernel's clock alone, so a wait that gRPC
    hands to the kernel as a wall-clock time ends at once, as it would not after a real step."""
    threads = [task for task in pathlib.Path(f"/proc/{pid}/task").iterdir()
               if (task / "comm").read_text() in ("cpu\n", "memory\n")]
    assert len(threads) == 2
    return sum(int((task / "schedstat").read_text().split()[0]) for task in threads) / SECOND


@pytest.mark.parametrize("step", [86400, -3600], ids=["a-day-ahead", "an-hour-back"])
def test_a_step_of_the_clock(start_cristat, new_pod, tmp_path, step):
    library = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1") or \
        parts.lacking("needs libfaketime")
    parts.program(DYNAMIC_BINARY, "./dev test")
    pod = new_pod("timeless")
    busy, idle = pod.run("busy", BURN, millicores=250), pod.run("idle")
    offset, draft = tmp_path / "offset", tmp_path / "draft"
    offset.write_text("+0\n")
    cristat = start_cristat(runtime=SOCKET, binary=DYNAMIC_BINARY, env={
        "LD_PRELOAD": library[0], "FAKETIME_TIMESTAMP_FILE": str(offset), "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0"})
    cpu_samples(cristat, busy, 3)

    draft.write_text(f"{step:+}\n")
    draft.rename(offset)
    since, used = time.monotonic(), sampling_seconds(cristat.child.pid)
    rates = [cpu.usage_nano_cores.value / SECOND for cpu in cpu_samples(cristat, busy, 5)]
    assert 0 < min(rates) and max(rates) < 0.5
    assert statistics.median(rates) == pytest.approx(0.25, rel=0.3)
    assert time.monotonic() - since > 1, "it is catching up on sweeps"
    assert sampling_seconds(cristat.child.pid) - used < (time.monotonic() - since) / 2
    assert_fresh(cristat, busy, idle, clock=lambda: time.time() + step)
    assert cristat.cri.Version().runtime_name == RUNTIME_NAME
    assert pod.run("later").id in measured(own_answer(cristat, cristat.cri.containers))
    assert_reported(cristat, None, "clock")


@pytest.fixture
def small_disk(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(folder):
    with pytest.raises(OSError) as raised:
        (folder / "filler").write_bytes(b"x" * 2 * MiB)
    assert raised.value.errno == errno.ENOSPC


def test_a_full_disk_under_kubelet(start_cristat, new_pod, small_disk):
    app = new_pod("cramped").run("app")
    (small_disk / "pods").mkdir()
    cristat = start_cristat(f"--kubelet-root={small_disk}", "--period=disk=1s", runtime=SOCKET)
    until(lambda: cristat.summary()["node"].get("fs", {}).get("availableBytes") == MiB, "the disk")
    fill(small_disk)
    until(lambda: cristat.summary()["node"]["fs"]["availableBytes"] == 0, "the disk to show full")
    assert_fresh(cristat, app)
    assert_reported(cristat, "filesystems", str(small_disk))


def test_a_full_disk_under_its_own_socket_and_log(new_pod, small_disk):
    app = new_pod("cramped").run("app")
    fill(small_disk)
    cristat = Cristat(runtime=SOCKET)
    cristat.folder.rmdir()
    cristat.folder.symlink_to(small_disk)
    try:
        cristat.start()
        assert measured(own_answer(cristat, cristat.cri.containers)) == {app.id}
        assert cristat.cri.Version().runtime_name == RUNTIME_NAME
        assert_fresh(cristat, app)
        assert cristat.log() == ""  # or the disk was not full
    finally:
        cristat.close()
        cristat.folder.unlink()


class KeptConnection:
    """A scraper that connected before the descriptors ran out."""

    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20 * SLOWDOWN)
        self.scrape()

    def scrape(self, path="/metrics"):
        self.connection.request("GET", path)
        return Scrape(self.connection.getresponse().read().decode())


@contextlib.contextmanager
def no_free_descriptor(pid):
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (8, usual[1]))  # the first eight are never closed
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)


def test_no_free_descriptor(start_cristat, new_pod):
    pod = new_pod("starved")
    busy, idle = pod.run("busy", BURN, millicores=100), pod.run("idle")
    cristat = start_cristat("--period=disk=1s", runtime=SOCKET)
    pid = cristat.child.pid
    scraper = KeptConnection(cristat.port)
    assert cristat.cri.answers()

    with no_free_descriptor(pid), contextlib.closing(scraper.connection), \
            contextlib.closing(http.client.HTTPConnection("127.0.0.1", cristat.port, 20)) as late:
        late.request("GET", "/healthz")
        since, used = time.monotonic(), footprint.cpu_seconds(pid)
        until(lambda: errors(scraper.scrape(), "disk") >= 4, "the fault to be counted")
        assert footprint.cpu_seconds(pid) - used < (time.monotonic() - since) / 2, "it spins"
        assert len(complaints(cristat, "disk: ", "Too many open files")) == 1
        assert_fresh(scraper, busy, idle)
        assert cristat.cri.Version().runtime_name == RUNTIME_NAME
        assert cristat.cri.containers()[idle.id].writable_layer.used_bytes.value > 0
        newcomer = pod.run("newcomer")
        listed_meanwhile = measured(cristat.cri.containers())

    everything = {busy.id, idle.id, newcomer.id}
    until(lambda: measured(cristat.cri.containers()) == everything, "the newcomer's figures", 3)
    assert_fresh(cristat, busy, idle, newcomer)
    pathlib.Path(newcomer.writable_layer(), "file").write_bytes(b"x" * MiB)
    until(lambda: cristat.cri.containers()[newcomer.id].writable_layer.used_bytes.value > MiB,
          "the newcomer's layer")
    assert listed_meanwhile == everything


@contextlib.contextmanager
def no_free_process_id(pid):
    """As on a node with a fork bomb."""
    folder = cgroups.folder("/no-more-threads", "pids")
    folder.mkdir()
    (folder / "cgroup.procs").write_text(str(pid))
    (folder / "pids.max").write_text("1")
    try:
        yield
    finally:
        (folder / "pids.max").write_text("max")
        move_processes(folder, cgroups.folder("/init" if cgroups.V2 else "/", "pids"))
        folder.rmdir()


def test_no_free_process_id(start_cristat, new_pod):
    app = new_pod("crowded").run("app")
    cristat = start_cristat("--period=disk=1s", runtime=SOCKET)
    until(lambda: "fs" in cristat.summary()["node"], "the node's disk")
    with no_free_process_id(cristat.child.pid):
        since = time.time()
        newcomer = new_pod("newcomer").run("app")
        assert measured(own_answer(cristat, cristat.cri.containers)) == {app.id, newcomer.id}
        until(lambda: unix_seconds(cristat.summary()["node"]["fs"]["time"]) > since + 1,
              "a new figure for the disk")
        assert_fresh(cristat, app, newcomer)
        assert cristat.cri.Version().runtime_name == RUNTIME_NAME
        assert cristat.stop() == 0


@pytest.mark.parametrize("grow, size", [(large_layers.many_levels, 20_000),
                                        (large_layers.many_files, 100_000)],
                         ids=["deep", "wide"])
def test_a_large_writable_layer(start_cristat, new_pod, grow, size):
    large, neighbour = new_pod("hoarder").run("app"), new_pod("neighbour").run("app")
    cristat = start_cristat("--period=disk=1s", runtime=SOCKET)
    with grow(large, size):
        large_layers.assert_measured_without_harm(cristat, large, neighbour)
        assert_reported(cristat, "disk", large.writable_layer())
