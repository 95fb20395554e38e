"""What `cristat apiserver` takes in a cluster that replaces a tenth of its nodes each hour.

An hour's replacements come first, within a minute. Then it measures, at the true rate.
"""

import collections
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from . import api_server, parts, report
from .api_server import METRICS_SERVER_PORT, Client, pki
from .parts import BINARY, BUILD, say
from .report import Row
from .simulated_cluster import OWN_PORT, PUSH_PORTS
from .simulated_objects import CONTAINERS, PODS_OF_NODE, PORT, Objects

SIZES = [int(size) for size in os.environ.get("BENCH_NODES", "500 5000").split()]
SPAN_S = int(os.environ.get("BENCH_SECONDS", "60"))
PEER = os.environ.get("BENCH_PEER")  # another cristat, such as the last release
MEDIUM = 500  # the most nodes at which metrics-server runs beside it, and advice is timed
REPLACED_HOURLY = 0.1
SAMPLE_AGE_S = 0.2  # The simulated agents send samples of this age, as real ones do.
OWN, OTHER, METRICS_SERVER = "cristat", "the peer", "metrics-server"
PORTS = {OWN: OWN_PORT, OTHER: OWN_PORT + 1, METRICS_SERVER: METRICS_SERVER_PORT}


class Span:
    """Watches the servers while nodes are replaced, and asks each five times a second."""

    def __init__(self, nodes: int, pids: dict[str, int], replace: Callable[[], None],
                 replacements: float) -> None:
        clients = {name: Client(PORTS[name]) for name in pids}
        before = {name: parts.cpu_seconds([pid]) for name, pid in pids.items()}
        start, reports = time.monotonic(), clients[OWN].value("reports_total")
        lists: dict[str, list[float]] = {name: [] for name in pids}
        memory: dict[str, list[int]] = {name: [] for name in pids}
        ages, turns, namespaces = [], 5 * SPAN_S, Objects(nodes).namespaces
        replaced = 0
        for turn in range(turns):
            while replaced + 1 <= replacements * (turn + 1) / turns:
                replace()
                replaced += 1
            # Each comes after a pause, as an autoscaler's request does.
            for place, (name, client) in enumerate(clients.items()):
                time.sleep(max(0, start + (turn + place / len(pids)) / 5 - time.monotonic()))
                lists[name].append(client.time_namespace(turn * 7 % namespaces))
                memory[name].append(parts.resident_bytes(pids[name]))
            if turn % 5 == 0:
                ages.append(clients[OWN].value("oldest_push_age_seconds") + SAMPLE_AGE_S)
        elapsed = time.monotonic() - start
        share = (clients[OWN].value("reports_total") - reports) / (nodes * elapsed)
        if share < 0.97:
            say(f"the simulated agents have sent only {share:.0%} of their reports")
        self.cores = {name: (parts.cpu_seconds([pid]) - before[name]) / elapsed
                      for name, pid in pids.items()}
        self.memory = {name: statistics.mean(sizes) for name, sizes in memory.items()}
        self.list_s = {name: statistics.median(times) for name, times in lists.items()}
        self.slow_list_s = {name: statistics.quantiles(times, n=20)[-1]
                            for name, times in lists.items()}
        self.oldest_s = max(ages)


@contextlib.contextmanager
def agents(nodes: int, replicas: int) -> Iterator[Callable[[], None]]:
    """Gives a function that replaces the oldest node."""
    command: list[str | Path] = [BUILD / "cristat-simulate-agents", pki("ca.crt"), str(nodes),
                                 *(f"127.0.0.1:{port}" for port in PUSH_PORTS[:replicas])]
    cluster = Client(PORT).connection
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        def replace() -> None:
            assert process.stdin
            cluster.request("POST", "/replace", b"{}")
            cluster.getresponse().read()
            process.stdin.write(b"\n")

        yield replace


def await_servers(nodes: int, pids: dict[str, int]) -> None:
    began = time.monotonic()
    for name in pids:
        client = Client(PORTS[name])
        if name != METRICS_SERVER:
            parts.wait_until("every agent", lambda: client.value("ready") == 1
                             and client.value('nodes{source="agent"}') == nodes, seconds=300)
            say(f"{nodes} nodes: {name} is ready after {time.monotonic() - began:.0f} s")
        parts.wait_until("every pod", lambda: client.count("/pods") == nodes * PODS_OF_NODE,
                         pause_s=5)
    # The oldest nodes leave first, and would otherwise leave nothing.
    own = Client(OWN_PORT)
    with contextlib.suppress(TimeoutError):
        parts.wait_until("the backups", lambda: own.value("held_backups") == nodes, seconds=300)
    say(f"it holds {own.value('held_backups'):.0f} backups after {time.monotonic() - began:.0f} s")


def time_advice(nodes: int) -> float:
    """The best of three, since the simulated agents make up their profiles for the first."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        output = subprocess.check_output([BINARY, "recommend", "-A", "--since=7d", "-o=json",
                                          f"--kubeconfig={pki('kubeconfig')}"])
        times.append(time.perf_counter() - start)
    memory = [item["memory"] for item in json.loads(output)["containers"]]
    reasons = collections.Counter(item["reason"] for item in memory
                                  if "advisedRequestBytes" not in item)
    say(f"of {Objects(nodes).workloads * len(CONTAINERS)} containers, "
        f"{len(memory) - reasons.total()} have advice; the others say {reasons.most_common(3)}")
    return min(times)


def time_lists(path: str) -> tuple[float, float]:
    """A list that must be made, and the same again."""
    client, times = Client(OWN_PORT), []
    for _ in range(2):
        start = time.perf_counter()
        client.connection.request("GET", f"/apis/cristat.io/v1/{path}", headers={"Accept": "*/*"})
        items = json.load(client.connection.getresponse())["items"]
        times.append(time.perf_counter() - start)
    say(f"{path} has {len(items)} objects")
    return times[0], times[1]


def peak_memory(pid: int) -> int:
    return parts.keyed_value(Path(f"/proc/{pid}/status"), "VmHWM:") << 10


def measure_size(nodes: int) -> Iterator[Row]:
    at = f"at {nodes:,} nodes"
    with contextlib.ExitStack() as stack:
        stack.enter_context(api_server.simulated(nodes))
        pids = {OWN: stack.enter_context(api_server.replica(0))}
        if PEER:
            pids[OTHER] = stack.enter_context(api_server.replica(1, Path(PEER)))
        replace = stack.enter_context(agents(nodes, replicas=len(pids)))
        if nodes <= MEDIUM and shutil.which(METRICS_SERVER):
            pids[METRICS_SERVER] = stack.enter_context(api_server.metrics_server())
        await_servers(nodes, pids)
        own, hourly = Client(OWN_PORT), nodes * REPLACED_HOURLY
        writes = 'store_writes_total{outcome="success"}'
        first_writes = own.value(writes)
        rush = Span(nodes, pids, replace, hourly)
        calm = Span(nodes, pids, replace, hourly * SPAN_S / 3600)
        say(f"{own.value('held_backups'):.0f} backups take "
            f"{own.value('held_backup_bytes') / 2**20:.1f} MiB; "
            f"the store took {first_writes:.0f} writes at the start, and "
            f"{own.value(writes) - first_writes:.0f} for an hour's {hourly:.0f} replacements")
        for problem in "store", "false-claims", "clock":
            if own.value(f'problem{{kind="{problem}"}}'):
                say(f"it has a problem of the kind {problem}; its log ends:")
                print((parts.scratch() / "apiserver-0.log").read_text()[-2000:])

        for name in sorted(pids.keys() - {OWN}):
            is_peer = name == OTHER
            yield Row(f"CPU {at}", calm.cores[OWN], name, calm.cores[name], "m",
                      None if is_peer else 1)
            yield Row(f"Memory {at}", calm.memory[OWN], name, calm.memory[name], "MiB",
                      None if is_peer else 0.5)
            yield Row(f"A namespace's list {at}", calm.list_s[OWN], name, calm.list_s[name], "ms",
                      1.2 if is_peer else None)
            yield Row("Its 95th percentile", calm.slow_list_s[OWN], name, calm.slow_list_s[name],
                      "ms")
            yield Row("Its median in the rush", rush.list_s[OWN], name, rush.list_s[name], "ms")
        yield Row(f"CPU {at}", calm.cores[OWN], "the target", 1, "m", 1)
        yield Row(f"Memory {at}", calm.memory[OWN], "the target", 1 << 30, "MiB", 1)
        yield Row("The same at its peak", peak_memory(pids[OWN]), "the target", 1 << 30, "MiB", 1)
        yield Row(f"The oldest figure {at}", calm.oldest_s, "the target", 2, "s", 1)
        yield Row(f"The store {at}", own.value("store_bytes"), "its limit", 16 << 20, "MiB", 1)
        for path in ["incidents", *(["namespaces/team-0/advice"] if nodes <= MEDIUM else [])]:
            first, again = time_lists(path)
            yield Row(f"A repeated list of {path} {at}", again, "the first", first, "ms")
        if nodes <= MEDIUM:
            yield Row(f"A week's advice {at}", time_advice(nodes), "the target", 10, "s", 1)
            yield Row("The peak of memory after it", peak_memory(pids[OWN]), "the target", 1 << 30,
                      "MiB", 1)


def measure() -> None:
    api_server.make_credentials()
    for nodes in SIZES:
        report.print_table(f"{os.cpu_count()} cores", list(measure_size(nodes)))
