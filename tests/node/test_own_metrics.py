"""/metrics: what cAdvisor cannot show, and cristat's own health."""
import os
import pathlib
import time

import pytest

from support import MiB, disk
from support.cri import status_of
from support.pods import BURN, hold
from support.wait import SLOWDOWN, eventually, until


def value(cristat, name, **labels):
    return eventually(lambda: cristat.scrape().value(f"cristat_{name}", **labels))


def wait_for_value(cristat, name, condition, **labels):
    def check():
        found = cristat.scrape().value(f"cristat_{name}", **labels)
        assert condition(found), f"cristat_{name}{labels} is {found}"

    eventually(check)


def test_a_short_spike_stays_in_the_peaks_and_the_reservation(cristat, new_pod):
    app = new_pod("spiky").run("app", millicores=500)
    pod = {"namespace": "lab", "pod": "spiky"}
    owners = {"pod": pod, "container": pod | {"container": "app"}}
    assert value(cristat, "container_cpu_peak_cores", **pod) < 0.2
    assert value(cristat, "container_memory_peak_working_set_bytes", **pod) < 16 * MiB
    assert value(cristat, "pod_memory_reservation_bytes", **pod) < 32 * MiB

    app.exec(hold(64, then=f"timeout 2 sh -c '{BURN}'; true"))  # and nobody scrapes meanwhile
    ended = time.time()
    until(lambda: cristat.scrape("/metrics/resource").one(
        "container_cpu_usage_seconds_total", **pod).timestamp > ended + 2, "the calm after it")

    scrape = cristat.scrape()
    for owner, labels in owners.items():
        assert scrape.value(f"cristat_{owner}_memory_working_set_bytes", **labels) < 16 * MiB
        assert 0.4 < scrape.value(f"cristat_{owner}_cpu_peak_cores", **labels) < 0.7
        assert 64 * MiB < scrape.value(
            f"cristat_{owner}_memory_peak_working_set_bytes", **labels) < 80 * MiB
    cores = scrape.value("cristat_pod_cpu_reservation_cores", **pod)
    memory = scrape.value("cristat_pod_memory_reservation_bytes", **pod)
    assert 0.3 < cores < 1
    assert 56 * MiB < memory < 128 * MiB
    wait_for_value(cristat, "pod_cpu_reservation_cores", lambda now: now < cores, **pod)
    wait_for_value(cristat, "pod_memory_reservation_bytes", lambda now: now < memory, **pod)


GLUTTON = "dd if=/dev/zero of=/dev/null bs=128M count=1"


@pytest.mark.v2
def test_oom_kills_outlive_the_container(cristat, new_pod):
    pod = new_pod("hungry")
    pod.run("bystander")
    for attempt in range(2):
        # It lingers for a sweep, because containerd 1.6 at times misses the kill. No scrape sees
        # the container alive.
        container = pod.run("app", f"{GLUTTON}; sleep {2 + SLOWDOWN / 2}; exit 137",
                            attempt=attempt, memory=32 * MiB)
        assert container.wait_for_exit() == 137
        wait_for_value(cristat, "container_oom_kills_total", lambda kills: kills == attempt + 1,
                       pod="hungry", container="app")
        container.remove()
    assert container.id not in cristat.cri.containers()
    scrape = cristat.scrape()
    assert scrape.value("cristat_container_oom_kills_total", pod="hungry", container="app") == 2
    assert scrape.value("cristat_container_oom_kills_total", container="bystander") == 0
    assert scrape.value("cristat_pod_oom_kills_total", pod="hungry") == 2


@pytest.mark.v2
def test_the_oom_kill_of_a_child_is_counted_and_a_plain_kill_is_not(cristat, new_pod):
    pod = new_pod("parental")
    killed = pod.run("killed", memory=32 * MiB)
    assert value(cristat, "container_oom_kills_total", container="killed") == 0
    killed.stop()
    assert killed.wait_for_exit() == 137
    pod.run("parent", f"{GLUTTON}; exec sleep 9999", memory=32 * MiB)
    wait_for_value(cristat, "container_oom_kills_total", lambda n: n == 1, container="parent")
    assert value(cristat, "pod_oom_kills_total", pod="parental") == 1


def test_a_job_between_two_scrapes_is_counted(cristat, new_pod):
    pod = new_pod("batch")
    job = pod.run("job", hold(16, then=f"timeout 4 sh -c '{BURN}'; true"), millicores=500)
    job.wait_for_exit()
    pod.remove()
    labels = {"namespace": "lab", "pod": "batch", "container": "job"}
    cpu = eventually(lambda: cristat.scrape().one(
        "cristat_ended_container_cpu_usage_seconds_total", **labels))
    assert job.id in cpu.labels["id"]
    assert 1.2 < cpu.value < 2.3  # 2 s, less what came after the last sample
    memory = value(cristat, "ended_container_memory_working_set_bytes", **labels)
    assert 16 * MiB < memory < 24 * MiB
    # Elsewhere a series ends with its container, or a restart would double a pod's memory.
    assert not cristat.scrape().find("cristat_container_memory_working_set_bytes", **labels)
    for path in ("/metrics/cadvisor", "/metrics/resource"):
        assert 'container="job"' not in cristat.text(path)


@pytest.mark.v2
def test_disk_use_and_memory_net_of_cache(cristat, new_pod):
    # Reading a file again and again makes its pages active, and so part of the working set.
    app = new_pod("cached").run("app", f"""
        dd if=/dev/zero of=/tmp/file bs=1M count=32 conv=fsync
        for i in 1 2 3; do dd if=/tmp/file of=/dev/null bs=1M; done
        {hold(16, then="echo ready; sleep 9999")}""")
    app.wait_for_output("ready")

    def check():
        scrape = cristat.scrape()
        assert scrape.value("cristat_container_disk_usage_bytes", pod="cached") == \
            disk.used_bytes(app.writable_layer()) > 32 * MiB
        assert scrape.value("cristat_container_disk_inodes", pod="cached") == \
            disk.used_inodes(app.writable_layer())
        for owner in ("container", "pod"):
            net = scrape.value(f"cristat_{owner}_memory_unreclaimable_bytes", pod="cached")
            assert 16 * MiB < net < 24 * MiB
            assert net <= scrape.value(
                f"cristat_{owner}_memory_working_set_bytes", pod="cached")

    eventually(check)


def test_each_subsystem_reports_its_health(start_cristat, new_pod):
    new_pod("watched").run("app")
    cristat = start_cristat("--period=network=1h", runtime="auto")
    wait_for_value(cristat, "subsystem_age_seconds", lambda age: age > 2, subsystem="network")
    scrape = cristat.scrape()
    assert scrape.value("cristat_subsystem_age_seconds", subsystem="memory") < 1.5
    for name in ("cpu", "memory", "io", "network", "pids", "pressure", "disk"):
        assert 0 < scrape.value("cristat_subsystem_duration_seconds", subsystem=name) < 2
        assert scrape.value("cristat_subsystem_errors_total", subsystem=name) == 0


def test_calls_are_counted_by_outcome(start_cristat):
    cristat = start_cristat(runtime="auto")
    for _ in range(3):
        cristat.cri.containers()
    for _ in range(2):
        cristat.cri.Version()
    status_of(cristat.cri.ContainerStats, id="no-such")
    assert [cristat.calls(o) for o in ("answered", "forwarded", "handed_back")] == [3, 2, 1]


def test_its_own_use_is_the_kernels_figure(cristat):
    folder = pathlib.Path(f"/proc/{cristat.child.pid}")

    def check():
        scrape = cristat.scrape()
        stat = (folder / "stat").read_text().rpartition(")")[2].split()
        assert scrape.value("process_cpu_seconds_total") == pytest.approx(
            (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK"), abs=0.1)
        assert scrape.value("process_resident_memory_bytes") == pytest.approx(
            int(stat[21]) * os.sysconf("SC_PAGE_SIZE"), rel=0.2)
        assert scrape.value("process_open_fds") == pytest.approx(
            len(os.listdir(folder / "fd")), abs=5)

    eventually(check)
