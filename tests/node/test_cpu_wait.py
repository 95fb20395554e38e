"""The wait for a CPU blames others only for what they did, with BPF and without."""
import json
import os
import time

import pytest

from support import recording, workload
from support.containerd import SOCKET
from support.cristat import Cristat, run_to_end
from support.wait import distinct_samples, eventually

FIRST, SECOND = sorted(os.sched_getaffinity(0))[:2]
OFTEN = "--period=tasks=1s"


@pytest.fixture(scope="module")
def agents(containerd, folder):
    with Cristat(OFTEN, f"--record-dir={folder}", runtime=SOCKET) as with_bpf, \
            Cristat(OFTEN, "--bpf=off", runtime=SOCKET) as with_files:
        yield with_bpf, with_files


def rates(agents, app):
    """For each agent: the cores used, the cores lost to others, and the threads that waited."""
    def read(agent):
        scrape, own = agent.scrape(), {"pod": app.pod.name, "container": app.name}
        used = agent.scrape("/metrics/cadvisor").one("container_cpu_usage_seconds_total", **own)
        waited = agent.scrape("/metrics/cadvisor").one("container_sockets", **own)
        counters = [scrape.value(f"cristat_container_cpu_{name}_seconds_total", **own)
                    for name in ("wait", "run_delay")]
        again = agent.scrape()
        assert counters[1] == again.value("cristat_container_cpu_run_delay_seconds_total", **own)
        return [(used.timestamp, used.value), *((waited.timestamp, value) for value in counters)]

    distinct_samples(lambda: agents[0].scrape("/metrics/cadvisor").one(
        "container_sockets", name=app.name_label), 3)
    before = [eventually(lambda: read(agent)) for agent in agents]
    time.sleep(5)
    return [[(value - earlier) / (now - then) for (then, earlier), (now, value)
             in zip(first, eventually(lambda: read(agent)))]
            for first, agent in zip(before, agents)]


@pytest.mark.parametrize("threads", [1, pytest.param(12, marks=pytest.mark.bpf)])
def test_a_neighbour_on_the_same_cpu_shows(agents, folder, new_pod, threads):
    app = workload.run(new_pod(f"victim-{threads}"), "app", f"spin {threads}", on_cpu=FIRST)
    workload.run(new_pod("neighbour"), "app", "spin 1", on_cpu=FIRST)
    for used, lost, waiting in rates(agents, app):
        # The two pods have equal shares, so the neighbour has used as much.
        assert 0.6 * used < lost < 1.1 - used
        assert waiting == pytest.approx(threads - used, rel=0.2)

    top = run_to_end("top", f"--agent={agents[0].endpoint}", "-o", "json", app.pod.name)
    pod, = json.loads(top.stdout)["pods"]
    assert pod["cpuWaitCores"] == pod["containers"][0]["cpuWaitCores"] > 0
    heading, *rows = run_to_end("top", f"--agent={agents[0].endpoint}").stdout.splitlines()
    column = heading.split().index("WAIT")
    assert any(row.split()[column] not in ("-", "0m") for row in rows if app.pod.name in row)
    steps = recording.lines("history", folder, "--step=1s", app.pod.name)
    assert max(pod.get("cpuWaitCores", 0) for step in steps for pod in step["pods"]) > 0.6 * used


@pytest.mark.parametrize("on_cpu", [pytest.param(None, marks=pytest.mark.bpf), FIRST])
def test_twelve_throttled_threads_have_only_their_limit_to_blame(agents, new_pod, on_cpu):
    app = workload.run(new_pod(f"throttled-{on_cpu}".lower()), "app", "spin 12", on_cpu,
                       millicores=100)
    # A busy neighbour, so that there is somebody to blame.
    workload.run(new_pod("neighbour"), "app", "spin 1", on_cpu=SECOND)
    for _, lost, waiting in rates(agents, app):
        assert lost < 0.03 and waiting > 6


def test_twelve_threads_that_compete_with_each_other_have_no_neighbour_to_blame(agents, new_pod):
    app = workload.run(new_pod("crowded"), "app", "spin 12", on_cpu=FIRST)
    workload.run(new_pod("neighbour"), "app", "spin 1", on_cpu=SECOND)
    for used, lost, waiting in rates(agents, app):
        # The rest of that CPU did go to others, such as this test.
        assert lost < 1.08 - used and waiting > 9


def test_twelve_threads_on_all_cpus_lose_no_more_than_others_use(agents, new_pod):
    app = workload.run(new_pod("everywhere"), "app", "spin 12")
    for used, lost, _ in rates(agents, app):
        assert lost < max(min(os.cpu_count(), 12) - used, 0) + 0.15


@pytest.mark.bpf
def test_with_bpf_the_wait_of_processes_that_no_sample_sees_is_counted(agents, new_pod):
    app = new_pod("brief").run(
        "app", f"exec taskset -c {FIRST} sh -c 'while :; do "
        "for i in 1 2 3 4; do /workload burn 20 & done; wait; done'",
        mounts={"/workload": workload.BINARY})
    (used, lost, waiting), (_, _, waiting_by_files) = rates(agents, app)
    assert waiting > 1.5 > waiting_by_files and lost < 1.08 - used
