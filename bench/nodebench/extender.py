"""How fast the scheduler extender answers, and how long pods wait when it does not."""

import json
import os
import signal
import statistics
import time
from collections.abc import Iterator

from . import api_server, parts, report, scheduling, server_scale
from .api_server import pki
from .report import Row
from .scheduling import EXTENDER_PORT
from .simulated_nodes import Access, Amount, Nodes
from .simulated_objects import Objects
from .timing import percentile

NODES, CALLS, PODS = 500, 2000, 40
PODS_PER_SECOND = 50  # The scheduler's default limit on bindings.


def time_calls() -> list[float]:
    """No pod is ever bound, so each still counts as just placed during the later calls."""
    objects, times = Objects(NODES), []
    names = [f"node-{number}" for number in range(NODES)]
    connection = Access(EXTENDER_PORT, pki("ca.crt"), pki("scheduler.crt")).connect()
    for number in range(CALLS):
        pod = objects.pod(number * 7)
        body = json.dumps({"NodeNames": names, "Pod": {
            "metadata": pod["metadata"] | {"uid": f"new-{number}"}, "spec": pod["spec"]}}).encode()
        time.sleep(1 / PODS_PER_SECOND)
        start = time.perf_counter()
        connection.request("POST", "/prioritize", body)
        reply = connection.getresponse().read()
        times.append(time.perf_counter() - start)
        scores = [item["Score"] for item in json.loads(reply)]
        if len(scores) != NODES or max(scores) == min(scores):
            raise RuntimeError("the extender has preferred no node")
    return times


def answer_rows() -> Iterator[Row]:
    api_server.make_credentials()
    with (api_server.simulated(NODES),
          api_server.replica(0, flags=[f"--extender=127.0.0.1:{EXTENDER_PORT}"]) as pid,
          server_scale.agents(NODES, replicas=1)):
        server_scale.await_servers(NODES, {server_scale.OWN: pid})
        times = time_calls()
        parts.say(f"the server has {parts.resident_bytes(pid) / 2**20:.0f} MiB")
    yield Row(f"An answer for {NODES} nodes", statistics.median(times), "the target", 0.005, "ms",
              1)
    yield Row("Its 99th percentile", percentile(times, 0.99), "the target", 0.005, "ms", 1)


def time_placing(nodes: Nodes) -> float:
    times = []
    for _ in range(PODS):
        time.sleep(0.05)
        start = time.perf_counter()
        if nodes.place([("web", Amount(0.1, 100))]) == [None]:
            raise RuntimeError("a pod has no node")
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def waiting_rows() -> Iterator[Row]:
    nodes = scheduling.make_nodes(10, Amount(16, 65536))
    with scheduling.scheduler(has_extender=False):
        plain = time_placing(nodes)
    with scheduling.scheduler(has_extender=True):
        with scheduling.server(nodes) as pid:
            times = {"answers": time_placing(nodes)}
            os.kill(pid, signal.SIGSTOP)
            times["is frozen"] = time_placing(nodes)
            os.kill(pid, signal.SIGCONT)
        times["is down"] = time_placing(nodes)
    for state, seconds in times.items():
        yield Row(f"From a pod's creation to its node, while cristat {state}", seconds,
                  "no extender", plain, "ms")


def measure() -> None:
    report.print_table(f"{os.cpu_count()} cores", [*answer_rows(), *waiting_rows()])
