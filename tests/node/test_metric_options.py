"""Groups that are switched off, and pod labels that are copied onto series."""
import contextlib
import ctypes
import os
import re
import time

import pytest

from support import MiB, cgroups
from support.containerd import SOCKET
from support.pods import Pod
from support.wait import eventually, until

# A series of each group.
GROUPS = {
    "cpu": "container_cpu_usage_seconds_total",
    "cpu-detail": "container_cpu_user_seconds_total",
    "memory": "container_memory_working_set_bytes",
    "memory-detail": "container_memory_max_usage_bytes",
    "io": "container_blkio_device_usage_total",
    "network": "container_network_receive_bytes_total",
    "pids": "container_threads",
    "tasks": "container_file_descriptors",
    "pressure": "container_pressure_cpu_waiting_seconds_total",
    "disk": "cristat_container_disk_usage_bytes",
    "peaks": "cristat_container_cpu_peak_cores",
    "reservation": "cristat_pod_memory_reservation_bytes",
}
NOT_ON_EVERY_KERNEL = {"io", "pressure"}


@pytest.fixture(scope="module")
def app(containerd):
    labels = {"app.kubernetes.io/name": "shop", "team": "blue", "private": "not-asked-for"}
    with Pod(containerd.cri, "labelled", labels=labels) as pod, Pod(containerd.cri, "bare") as bare:
        bare.run("app")
        yield pod.run("app", "dd if=/dev/zero of=/tmp/f bs=4k count=1 conv=fsync; exec sleep 9999",
                      memory=64 * MiB)


def groups_shown(cristat):
    names = cristat.scrape().names | cristat.scrape("/metrics/cadvisor").names
    return {group for group, name in GROUPS.items() if name in names}


@pytest.mark.parametrize("off", ["cpu-detail,memory-detail,tasks,peaks",
                                 "io,network,pressure,disk,reservation", "pids", "cpu", "memory"])
def test_a_group_that_is_off_is_gone_and_the_others_stay(cristat, start_cristat, app, off):
    until(lambda: groups_shown(cristat) >= GROUPS.keys() - NOT_ON_EVERY_KERNEL, "every group")
    gone = set(off.split(","))
    # What is derived from a group, or read along with it, may go with it.
    dependent = {"cpu": {"cpu-detail", "peaks", "reservation"}, "pids": {"tasks"},
                 "memory": {"memory-detail", "reservation"}}.get(off, set())
    trimmed = start_cristat(f"--disable-metrics={off}", runtime=SOCKET)

    def check():
        assert groups_shown(trimmed) - dependent == groups_shown(cristat) - gone - dependent

    eventually(check)


@contextlib.contextmanager
def watching_reads(folders):
    """Gives a function that returns the names of the files read so far in `folders`."""
    libc, in_access, events = ctypes.CDLL(None), 1, bytearray()
    watch = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    for folder in folders:
        assert libc.inotify_add_watch(watch, bytes(folder), in_access) > 0

    def names():
        with contextlib.suppress(BlockingIOError):
            while True:
                events.extend(os.read(watch, MiB))
        return {name.decode() for name in re.findall(rb"[a-z]+\.[a-z_.]+", events)}

    try:
        yield names
    finally:
        os.close(watch)


def test_a_group_that_is_off_is_not_read(start_cristat, app, cristat):
    folders = {cgroups.folder(app.cgroup, name) for name in ("memory", "pids", "blkio")}
    optional = ("pids.", "blkio.", "io.stat")
    cristat.stop()
    try:
        with watching_reads(folders) as names:
            trimmed = start_cristat("--disable-metrics=io,pids,tasks", runtime=SOCKET)
            started = time.time_ns()
            until(lambda: trimmed.cri.containers()[app.id].memory.timestamp > started + 1e9,
                  "two more sweeps")
            assert "memory.stat" in names()
            assert [name for name in names() if name.startswith(optional)] == []
    finally:
        with watching_reads(folders) as names:
            cristat.start()
            until(lambda: "pids.current" in names(), "the usual reads, which prove the watch")


def test_chosen_pod_labels_are_copied(start_cristat, app):
    cristat = start_cristat("--pod-labels=app.kubernetes.io/name,team", runtime=SOCKET)
    for path in ("/metrics", "/metrics/cadvisor"):
        samples = until(lambda: [s for s in cristat.scrape(path).samples if s.labels.get("pod")],
                        "series of pods")
        copied = {(s.labels["pod"], s.labels.get("label_app_kubernetes_io_name", ""),
                   s.labels.get("label_team", "")) for s in samples}
        assert copied == {("labelled", "shop", "blue"), ("bare", "", "")}
        assert "not-asked-for" not in cristat.text(path)
    assert "label_" not in cristat.text("/metrics/resource")
