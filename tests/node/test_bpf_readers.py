"""The BPF readers give what the kernel's files give."""
import os
import pathlib
import re
import signal
import subprocess

import pytest

from support import MiB, cgroups, parts, workload
from support.containerd import SOCKET
from support.cristat import AS_SHIPPED, Cristat
from support.health import READERS, assert_fresh, errors, readers
from support.pods import Pod, hold
from support.process import run
from support.wait import SLOWDOWN, distinct_samples, eventually, until

pytestmark = pytest.mark.bpf
# cpu-detail would read v2's cpu.stat, which BPF stands in for.
EACH_SECOND = "--period=cpu-detail=off," + ",".join(
    f"{name}=1s" for name in ("pids", "network", "tasks", "tcp", "memory-detail"))
SERIES = re.compile(r"container_(cpu_(usage|cfs)|memory_|oom|processes|threads|tasks_state|sockets|"
                    r"file_descriptors|ulimits)|cristat_pod_tcp_|cristat_container_memory_unrec")


@pytest.fixture(scope="module")
def agents(containerd):
    with Cristat(EACH_SECOND, runtime=SOCKET, under=AS_SHIPPED) as with_bpf, \
            Cristat(EACH_SECOND, "--bpf=off", runtime=SOCKET) as with_files:
        assert readers(with_bpf.scrape()) == dict.fromkeys(READERS, "")
        yield with_bpf, with_files


@pytest.fixture(scope="module")
def churning(containerd, agents):
    """One container is throttled, has had an OOM kill and has several processes. One has not."""
    with Pod(containerd.cri, "churning") as pod:
        plain = workload.run(pod, "plain", "churn")
        limited = workload.run(pod, "limited", "churn", millicores=1000, memory=40 * MiB)
        limited.exec(f"{hold(70, then='true')}; sleep 9999 >/dev/null 2>&1 &")
        # Cgroup v1 counts no hit of the limit while that of memory plus swap is the same.
        if not cgroups.V2:
            own = cgroups.folder(limited.cgroup, "memory")
            (own / "memory.memsw.limit_in_bytes").write_text("-1")
            limited.exec("truncate -s 60M /tmp/holes; cat /tmp/holes >/dev/null; rm /tmp/holes")
        quota = "cpu.max" if cgroups.V2 else "cpu.cfs_quota_us"
        (cgroups.folder(limited.cgroup, cgroups.CPU) / quota).write_text(str(2000 * SLOWDOWN))
        yield pod, plain, limited


def series_of(agent, pod):
    return {key: sample.value for path in ("/metrics/cadvisor", "/metrics")
            for key, sample in agent.scrape(path).series.items()
            if SERIES.match(sample.name) and sample.labels.get("pod") == pod.name}


def test_while_pods_churn_each_counter_lies_between_two_readings_of_its_file(agents, churning):
    agent, (_, _, app) = agents[0], churning
    # The kernel flushes a cgroup's counts once 64 pages or events are pending on each CPU.
    lazy = 64 * os.cpu_count()

    def from_files():
        cpu = cgroups.keyed(app.cgroup, cgroups.CPU, "cpu.stat")
        used = cpu["usage_usec"] / 1e6 if cgroups.V2 else int(
            (cgroups.folder(app.cgroup, cgroups.CPUACCT) / "cpuacct.usage").read_text()) / 1e9
        faults = cgroups.keyed(app.cgroup, "memory", "memory.stat")["pgfault"]
        return used, cpu["nr_periods"], cpu["nr_throttled"], faults

    first = from_files()
    for _ in range(3):
        before = from_files()
        assert_fresh(agent, app)
        scrape = agent.scrape("/metrics/cadvisor")
        served = [scrape.value(f"container_{name}_total", name=app.name_label, **labels)
                  for name, labels in (("cpu_usage_seconds", {}), ("cpu_cfs_periods", {}),
                                       ("cpu_cfs_throttled_periods", {}),
                                       ("memory_failures", {"failure_type": "pgfault",
                                                            "scope": "container"}))]
        for low, value, high, slack in zip(before, served, from_files(), (1e-6, 0, 0, lazy)):
            assert low - slack <= value <= high + slack
    assert all(now > then for now, then in zip(from_files(), first))


def test_the_files_that_bpf_stands_in_for_are_not_read(agents, churning, tmp_path):
    _, plain, _ = churning

    def files_read_by(agent):
        distinct_samples(lambda: agent.scrape("/metrics/cadvisor").one(
            "container_threads", name=plain.name_label), 3)
        subprocess.run(["timeout", str(3 * min(SLOWDOWN, 2)), parts.program("strace", "strace"),
                        "-fy", "-e", "trace=pread64,getdents64", "-o", tmp_path / "calls", "-p",
                        str(agent.child.pid)], stderr=subprocess.DEVNULL)
        calls = (tmp_path / "calls").read_text()
        return {name for name, pattern in {
            "cpu": rf"{plain.id}/(cpuacct\.usage>|cpu\.stat>)",
            "memory": rf"{plain.id}/memory\.(stat|peak|max_usage_in_bytes)>",
            "pids": rf"{plain.id}/pids\.current>",
            "tasks": rf"/proc/{plain.pid()}/(task|fd)", "tcp": "net/snmp>"}.items()
            if re.search(pattern, calls)}

    assert files_read_by(agents[1]) == {"cpu", "memory", "pids", "tasks", "tcp"}

    # A thread that has just exited sends pids to its files.
    def check():
        assert not files_read_by(agents[0])

    eventually(check, seconds=30)


def test_once_pods_rest_both_agents_serve_the_same(agents, churning):
    pod, *apps = churning
    for app in apps:
        app.exec("touch /tmp/rest")
        app.wait_for_output("resting")

    def check():
        with_bpf, with_files = (series_of(agent, pod) for agent in agents)
        assert with_bpf == with_files
        return with_bpf

    served = eventually(check, seconds=30)
    for name in ("container_memory_cache", "container_memory_rss", "container_sockets",
                 "container_memory_max_usage_bytes", "container_oom_events_total",
                 "container_cpu_cfs_throttled_seconds_total", "container_memory_failcnt",
                 "container_ulimits_soft", "cristat_pod_tcp_sent_segments_total"):
        assert any(value > 0 for (series, _), value in served.items() if series == name), name
    scrape = agents[0].scrape("/metrics/cadvisor")
    assert [[scrape.value(f"container_{name}", name=app.name_label, **labels) for app in apps]
            for name, labels in (("processes", {}), ("tasks_state", {"state": "sleeping"}),
                                 ("sockets", {}))] == [[1, 2], [6, 7], [21, 21]]
    assert [errors(agent.scrape()) for agent in agents] == [0, 0]


def test_a_removed_cgroup_leaves_nothing_to_the_one_that_takes_its_slot(agents, new_pod):
    agent, pod = agents[0], new_pod("successors")
    for name, mebibytes in ("large", 50), ("small", 5):
        app = pod.run(name, hold(mebibytes, then="echo holding; exec sleep 9999"))
        app.wait_for_output("holding")
        assert_fresh(agent, app)
        for sample in distinct_samples(lambda: agent.scrape("/metrics/cadvisor").one(
                "container_memory_rss", name=app.name_label), 3):
            assert mebibytes <= sample.value / MiB + 0.5 < mebibytes + 3
        app.stop()
        until(lambda: not agent.scrape("/metrics/cadvisor").find(
            "container_memory_rss", name=app.name_label), "its series to end")


def test_no_thread_may_load_more_and_nothing_outlives_a_kill(start_cristat):
    agent = start_cristat(runtime=SOCKET)
    process = pathlib.Path(f"/proc/{agent.child.pid}")
    for thread in (process / "task").iterdir():
        permitted = int(re.search(r"CapPrm:\t(\w+)", (thread / "status").read_text())[1], 16)
        assert permitted >> 38 & 3 == 0, "CAP_PERFMON or CAP_BPF"
    held = {kind: set() for kind in ("prog", "map", "link")}
    for descriptor in (process / "fdinfo").iterdir():
        if descriptor.exists() and "bpf" in os.path.realpath(process / "fd" / descriptor.name):
            for kind, number in re.findall(r"^(prog|map|link)_id:\t(\d+)", descriptor.read_text(),
                                           re.MULTILINE):
                held[kind].add(number)
    assert all(held.values())

    def left():
        return [(kind, number) for kind, numbers in held.items() for number in re.findall(
            r"^(\d+):", run(parts.program("bpftool", "bpftool"), kind, "show"), re.MULTILINE)
            if number in numbers]

    assert len(left()) == sum(map(len, held.values()))
    agent.stop(signal.SIGKILL)
    until(lambda: not left(), "the kernel to free them")
