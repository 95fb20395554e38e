"""A stats call that cristat cannot answer rightly goes to the runtime."""
import contextlib
import os
import subprocess

import pytest

from support import cgroups
from support.containerd import IS_CRIO, SOCKET
from support.health import (age, assert_fresh, complaints, errors, measured, own_answer,
                            runtimes_answer)
from support.pods import BURN
from support.process import frozen
from support.wait import eventually, until

CPU_FILE = ("cpuacct", "cpu.stat" if cgroups.V2 else "cpuacct.usage")
MEMORY_FILE = ("memory", "memory.stat")


@pytest.fixture
def view(tmp_path):
    """The node's cgroups, mounted again where a file can hang for cristat alone."""
    folder = tmp_path / "cgroups"
    folder.mkdir()
    subprocess.run(["mount", "--rbind", "--make-rprivate", cgroups.ROOT, folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def hanging(view, container, hierarchy, name):
    """Covers a cgroup's file with a FIFO, so that opening it blocks."""
    file = view / cgroups.folder(container.cgroup, hierarchy).relative_to(cgroups.ROOT) / name
    fifo = view.with_name("fifo")
    os.mkfifo(fifo)
    subprocess.run(["mount", "--bind", fifo, file], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", file], check=True)
        os.close(os.open(fifo, os.O_RDWR))  # lets go of whoever waits


def assert_all_are_handed_back(cristat, pod, *containers):
    cri = cristat.cri
    assert measured(runtimes_answer(cristat, cri.containers)) == {c.id for c in containers}
    pods = runtimes_answer(cristat, cri.pods)
    # With the cgroupfs driver, CRI-O has no figures for a pod's own cgroup.
    assert (pods.keys() if IS_CRIO else measured(pods)) == {pod.id}
    one = runtimes_answer(cristat, lambda: cri.ContainerStats(id=containers[0].id)).stats
    assert one.memory.working_set_bytes.value
    one = runtimes_answer(cristat, lambda: cri.PodSandboxStats(id=pod.id)).stats
    assert (one.linux.containers[0] if IS_CRIO else one.linux).memory.working_set_bytes.value


def assert_recovers(cristat, *containers):
    def check():
        assert measured(own_answer(cristat, cristat.cri.containers)) == {c.id for c in containers}
        assert cristat.status("/readyz") == 200

    eventually(check, seconds=5)
    assert_fresh(cristat, *containers)


def test_before_the_first_sweep(start_cristat, new_pod, view):
    pod = new_pod("unswept")
    app = pod.run("app")
    with hanging(view, app, *MEMORY_FILE):
        cristat = start_cristat(f"--cgroup-root={view}", runtime=SOCKET, up_when="/healthz")
        assert_all_are_handed_back(cristat, pod, app)
        assert cristat.status("/readyz") == 503
    assert_recovers(cristat, app)


def test_an_unknown_layout(start_cristat, new_pod, tmp_path):
    (tmp_path / "cgroup.controllers").write_text("cpu memory\n")
    pod = new_pod("lost")
    app = pod.run("app")
    app.name_label = app.id  # Only its cgroup would tell that it is CRI-O's.
    cristat = start_cristat(f"--cgroup-root={tmp_path}", runtime=SOCKET)
    assert_all_are_handed_back(cristat, pod, app)
    assert_fresh(cristat, app)
    assert_all_are_handed_back(cristat, pod, app, pod.run("later"))
    assert len(complaints(cristat, "--cgroup-root")) == 1


def test_no_cgroups_at_all(start_cristat, new_pod, tmp_path):
    pod = new_pod("bare")
    app = pod.run("app")
    cristat = start_cristat(f"--cgroup-root={tmp_path}", runtime=SOCKET)
    assert_all_are_handed_back(cristat, pod, app)
    assert len(complaints(cristat, str(tmp_path))) == 1


def test_a_stalled_collector(start_cristat, new_pod, view):
    pod = new_pod("stalled")
    busy = pod.run("busy", BURN, millicores=100)
    cristat = start_cristat(f"--cgroup-root={view}", runtime=SOCKET)

    def sample(name):
        return cristat.scrape("/metrics/cadvisor").one(name, name=busy.name_label)

    with contextlib.ExitStack() as fault:
        with frozen(cristat.child.pid):  # or it would have the file open already
            trap = pod.run("trap")
            fault.enter_context(hanging(view, trap, *CPU_FILE))
        until(lambda: cristat.status("/readyz") == 503, "cristat to notice")
        last = sample("container_cpu_usage_seconds_total")
        assert_all_are_handed_back(cristat, pod, busy, trap)

        assert sample("container_cpu_usage_seconds_total") == last  # no new time on an old figure
        assert sample("container_memory_usage_bytes").timestamp > last.timestamp + 2
        scrape = cristat.scrape()
        assert age(scrape, "cpu") > 4 > age(scrape, "memory")
        said = until(lambda: complaints(cristat, ": cpu: "), "the stall to be logged", seconds=3)
    assert_recovers(cristat, busy, trap)
    assert len(said) == 1, "the stall is not in the log once"


def test_one_unreadable_container_does_not_fail_a_list(start_cristat, new_pod, view):
    pod = new_pod("mixed")
    good, bad = pod.run("good"), pod.run("bad")
    garbage = view.with_name("garbage")
    garbage.write_text("not a number\n")
    hierarchy, name = CPU_FILE
    file = view / cgroups.folder(bad.cgroup, hierarchy).relative_to(cgroups.ROOT) / name
    subprocess.run(["mount", "--bind", garbage, file], check=True)
    cristat = start_cristat(f"--cgroup-root={view}", runtime=SOCKET)
    assert good.id in measured(cristat.cri.containers())
    assert measured(cristat.cri.pods()) == {pod.id}
    assert_fresh(cristat, good)
    until(lambda: errors(cristat.scrape(), "cpu") >= 2, "the fault to be counted twice")
    assert len(complaints(cristat, "cpu: ", bad.id)) == 1
    # kubelet would report zeros for it, while the runtime has the figures.
    assert measured(cristat.cri.containers()) == {good.id, bad.id}
