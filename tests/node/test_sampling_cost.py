"""What cristat does to keep its cost down hides nothing that matters, and no pod sets that cost."""
import contextlib
import os
import subprocess
import sys
import time

import pytest

from support import KiB, MiB, cgroups
from support.containerd import SOCKET
from support.wait import distinct_samples, eventually, until

LIMIT = 48 * MiB
THREADS = 3000
SOCKETS = 900


def kernels_figures(container):
    """Its usage and its working set."""
    folder = cgroups.folder(container.cgroup, "memory")
    stat = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    total = "memory.current" if cgroups.V2 else "memory.usage_in_bytes"
    usage = int((folder / total).read_text())
    return usage, usage - int(stat["inactive_file"])


@pytest.mark.v2
@pytest.mark.parametrize("bpf", ["auto", "off"])
def test_churn_of_page_cache_hides_at_most_a_mebibyte(start_cristat, new_pod, bpf):
    pod = new_pod("churning")
    volume = pod.volume("empty-dir", "scratch")
    os.mkfifo(volume / "orders")
    # An exec would cost the container so much CPU that no shortcut applied.
    app = pod.run("app", 'cd /scratch; while read order; do eval "$order"; done <>orders',
                  mounts={"/scratch": volume}, memory=LIMIT)
    cristat = start_cristat("--period=cpu=100ms,memory=100ms", f"--bpf={bpf}", runtime=SOCKET)

    def after(order):
        """The kernel's usage and working set, and cristat's working set."""
        (volume / "orders").write_text(f"{order}; : >done\n")
        until((volume / "done").exists, order)
        (volume / "done").unlink()

        def compare():
            before, asked = kernels_figures(app), time.time_ns()
            memory = until(lambda: (found := cristat.cri.ContainerStats(id=app.id).stats.memory)
                           .timestamp > asked and found, "a new sample")
            assert kernels_figures(app) == before, "the kernel's own figures are still moving"
            return *before, memory.working_set_bytes.value

        return eventually(compare)

    def write(name, size):
        return f"dd if=/dev/zero of={name} bs=64K count={size // (64 * KiB)} conv=fsync"

    # Reading a file twice moves it into the working set, and leaves the usage as it is.
    orders = [order for number, size in enumerate([512 * KiB, 896 * KiB, 8 * MiB, 256 * KiB])
              for order in (write(number, size), f"cat {number} {number} {number} >/dev/null")]
    for order in *orders, "rm 0 1 2 3":
        _, truth, shown = after(order)
        assert shown >= truth - MiB, order

    after(write("/dev/shm/held", 44 * MiB))
    for order in orders[:4]:
        usage, truth, shown = after(order)
        assert usage >= 0.9 * LIMIT and shown == truth, order


def move_into(container, process):
    for hierarchy in "cpu", "cpuacct", "memory", "pids":
        (cgroups.folder(container.cgroup, hierarchy) / "cgroup.procs").write_text(str(process.pid))


@contextlib.contextmanager
def crowding(container):
    """Puts a process with many threads and sockets into the container."""
    script = f"""if True:
        import socket, sys, threading
        threading.stack_size(64 << 10)
        sys.stdin.readline()
        sockets = [socket.socket(socket.AF_UNIX) for _ in range({SOCKETS})]
        for _ in range({THREADS - 1}):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        print(flush=True)
        while True:
            threading.Event().wait(0.05)"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        try:
            move_into(container, process)
            os.write(process.stdin.fileno(), b"\n")
            assert process.stdout.readline()
            yield
        finally:
            process.kill()


def test_without_bpf_a_pod_of_many_threads_is_counted_whole_but_less_often(start_cristat, new_pod):
    large, small = (new_pod(name).run("app") for name in ("large", "small"))
    with crowding(large):
        cristat = start_cristat("--period=cpu=200ms,pids=200ms,tasks=200ms", "--bpf=off",
                                runtime=SOCKET)
        until(lambda: cristat.scrape().find("cristat_subsystem_pods_behind", subsystem="tasks")
              and cristat.scrape().value("cristat_subsystem_pods_behind", subsystem="tasks"),
              "the pod to use up its share", seconds=60)
        times = {large.id: set(), small.id: set()}

        def has_ten_counts():
            scrape = cristat.scrape("/metrics/cadvisor")
            for name, seen in times.items():
                seen.add(scrape.one("container_sockets", name=name).timestamp)
            assert scrape.value("container_sockets", name=large.name_label) == SOCKETS
            assert sum(state.value for state in
                       scrape.find("container_tasks_state", name=large.name_label)) == THREADS + 1
            return len(times[large.id]) > 10

        until(has_ten_counts, "ten more counts", seconds=60)
    assert len(times[small.id]) > len(times[large.id])


def test_with_bpf_a_pod_of_many_threads_is_counted_in_each_sweep(start_cristat, new_pod):
    app = new_pod("large").run("app")
    with crowding(app):
        cristat = start_cristat("--period=cpu=200ms,pids=200ms,tasks=200ms", runtime=SOCKET)
        for count in distinct_samples(lambda: cristat.scrape("/metrics/cadvisor").one(
                "container_sockets", name=app.name_label), 5):
            assert count.value == SOCKETS
            assert cristat.scrape().value("cristat_subsystem_pods_behind", subsystem="tasks") == 0
        assert sum(state.value for state in cristat.scrape("/metrics/cadvisor").find(
            "container_tasks_state", name=app.name_label)) == THREADS + 1


def test_a_container_past_the_limits_of_bpf_is_counted_whole_from_files(start_cristat, new_pod):
    app = new_pod("wide").run("app")
    # Each has a table of 32,768 descriptors, of which few are open.
    script = """if True:
        import os, resource, socket, sys
        resource.setrlimit(resource.RLIMIT_NOFILE, (17000, 17000))
        os.dup2(socket.socket(socket.AF_UNIX).detach(), 16999)
        print(flush=True)
        sys.stdin.read()"""
    with contextlib.ExitStack() as started:
        for _ in range(6):
            process = started.enter_context(subprocess.Popen(
                [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            assert process.stdout.readline()
            move_into(app, process)
        cristat = start_cristat(runtime=SOCKET)
        assert eventually(lambda: cristat.scrape("/metrics/cadvisor").value(
            "container_sockets", name=app.name_label)) == 12


@pytest.mark.parametrize("bpf", ["auto", "off"])
def test_a_process_that_slept_is_looked_into_again_when_it_has_run(start_cristat, new_pod, bpf):
    # The shell keeps the container from being skipped as a whole.
    app = new_pod("waking").run("app", "exec 3<>/dev/ptmx; while :; do read -t 0.1 _ <&3; done")
    script = """if True:
        import socket, sys, threading
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        files = [open("/dev/null") for _ in range(20)]
        # As many descriptors stay open, so only the count of sockets shows the change.
        sockets = [(files.pop().close(), socket.socket(socket.AF_UNIX)) for _ in sys.stdin]"""
    cristat = start_cristat("--period=cpu=200ms,pids=200ms,tasks=200ms", f"--bpf={bpf}",
                            runtime=SOCKET)
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as process:
        move_into(app, process)
        for sockets in 1, 2, 3:
            os.write(process.stdin.fileno(), b"\n")
            times = set()

            def has_held_for_three_counts():
                scrape = cristat.scrape("/metrics/cadvisor")
                count = scrape.one("container_sockets", name=app.name_label)
                assert count.value == sockets
                assert sum(state.value for state in
                           scrape.find("container_tasks_state", name=app.name_label)) == 3
                times.add(count.timestamp)
                return len(times) >= 3

            until(has_held_for_three_counts, f"{sockets} sockets")
