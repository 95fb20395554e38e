"""What it costs to read pages of 500 series from a full node's pods, beside Prometheus."""

import json
import time
from collections.abc import Iterator, Mapping

from . import cluster, cost, everything, lab_app, parts, prometheus
from .cluster import run
from .report import Row

SERIES, REQUESTS = 500, 100
NAMED = 10  # The series of http_requests_total. The rest are those of other_total.
SPAN_S = 45
PROMETHEUS_PORT = 9090


def cores_of(pids: Mapping[str, int], seconds: int) -> dict[str, float]:
    before = {name: parts.cpu_seconds([pid]) for name, pid in pids.items()}
    time.sleep(seconds)
    return {name: (parts.cpu_seconds([pid]) - before[name]) / seconds for name, pid in pids.items()}


def all_are_served(pods: int, names: list[str]) -> bool:
    def count(name: str) -> int:
        rate = name.replace("_total", "_per_second")
        items = json.loads(run(
            "kubectl", "get", "--raw",
            f"/apis/custom.metrics.k8s.io/v1beta2/namespaces/default/pods/*/{rate}"))["items"]
        return sum(item["windowSeconds"] == 10 for item in items)

    return all(count(name) == pods for name in names)


def measure(pods: int) -> Iterator[Row]:
    cluster.start(needs_metrics_server=False)
    cluster.import_image()
    cluster.set_chart("apiserver.enabled=true")
    orders = {"rate": REQUESTS, "series": [NAMED, SERIES - NAMED]}
    addresses = lab_app.start(["web"], {"prometheus.io/port": "8080"}, pods, **orders)
    agent = everything.find_agent()
    pids = {"agent": agent.pid, "server": min({*parts.processes_named("cristat")} - {agent.pid})}
    time.sleep(20)
    plain, memory = cores_of(pids, SPAN_S), agent.working_set()
    server_memory = parts.resident_bytes(pids["server"])
    both = ["http_requests_total", "other_total"]
    for what, names, closes in [(f"{NAMED} series named", both[:1], False),
                                ("the same, with a connection for each read", both[:1], True),
                                (f"all {SERIES} named, with a connection for each", both, True),
                                (f"all {SERIES} named", both, False)]:
        lab_app.order("web", closes=closes, **orders)
        run("kubectl", "annotate", "pods", "--all", "--overwrite",
            f"cristat.io/metrics={','.join(names)}")
        time.sleep(20)
        with cost.saying_threads(agent.pid):
            used = cores_of(pids, SPAN_S)
        if not all_are_served(pods, names):
            raise RuntimeError("some pods have no rate")
        yield Row(f"CPU added, {what}", used["agent"] - plain["agent"], "the target", 0.015, "m", 1)
        yield Row("The agent's memory", agent.working_set(), "no annotation", memory, "MiB")
    yield Row("A server's CPU", used["server"], "no annotation", plain["server"], "m")
    yield Row("Its memory", parts.resident_bytes(pids["server"]), "no annotation", server_memory,
              "MiB")
    added_memory = agent.working_set() - memory
    run("kubectl", "annotate", "pods", "--all", "cristat.io/metrics-")
    with (prometheus.of_pods(PROMETHEUS_PORT, addresses, 2) as quick,
          prometheus.of_pods(PROMETHEUS_PORT + 1, addresses, 60) as stock):
        peers = {"all of Prometheus, every 2 s": quick, "all of Prometheus, every minute": stock}
        time.sleep(65)
        for name, cores in cores_of(peers, 60).items():
            yield Row(f"CPU added, all {SERIES} named", used["agent"] - plain["agent"], name, cores,
                      "m")
            yield Row("Memory added", added_memory, name, parts.resident_bytes(peers[name]), "MiB")
        for port in PROMETHEUS_PORT, PROMETHEUS_PORT + 1:
            prometheus.require_up(port, pods)
