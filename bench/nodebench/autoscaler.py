"""How soon an autoscaler acts on a step in load, and whether it falls for bursts."""

import os
import secrets
import statistics
import subprocess
import threading
import time
from collections.abc import Callable

from . import availability, cluster, parts
from .cluster import CRISTAT_TLS_PORT, KUBELET_TLS_PORT, Chain, container, deployment, run
from .simulated_objects import Json

STEPS = 20
# The stock chain's times are so widely spread that a median of twenty is often 2 s off.
ROUNDS = 3
SPREAD_S = 30  # a multiple of every period, so that the steps fall at random phases of each
TARGET_MILLICORES = 20
# It polls a pipe, so that it is never quite idle, and then spins against its limit.
STEPPING = "exec 3<>/step; until read -t 0.5 -u 3 _; do :; done; while :; do :; done"

BURSTERS, BURST_SPAN_S = 8, 120
BURSTING = "while :; do sleep $((9 + RANDOM % 21)); timeout 1 md5sum /dev/zero; done"

STOCK, OWN, QUICK = Chain(KUBELET_TLS_PORT, 15, 15), Chain(None, 10, 15), Chain(None, 3, 1)
SCRAPING = [STOCK, Chain(CRISTAT_TLS_PORT, 15, 15), Chain(KUBELET_TLS_PORT, 10, 1),
            Chain(CRISTAT_TLS_PORT, 10, 1)]
TARGETS = {OWN: 1 / 2, QUICK: 1 / 6}


def autoscaler(name: str, metric: Json) -> object:
    return {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name}, "spec": {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
                "maxReplicas": 2, "metrics": [metric]}}


def add_autoscalers(names: list[str], metric: Json) -> None:
    # An autoscaler keeps the phase at which it was made.
    for name in cluster.at_random_phases(names, 15):
        cluster.create([autoscaler(name, metric)])
    figure = "-o=jsonpath={.items[*].status.currentMetrics[0].*.current.averageValue}"
    parts.wait_until("the autoscalers' first figures",
                     lambda: len(run("kubectl", "get", "hpa", figure).split()) == len(names))


def scale_on_cpu(names: list[str], chain: Chain) -> None:
    time.sleep(chain.span_s)  # so that no window holds a pod's start
    add_autoscalers(names, {"type": "Resource", "resource": {"name": "cpu", "target": {
        "type": "AverageValue", "averageValue": f"{TARGET_MILLICORES}m"}}})


def time_steps(names: list[str], step: Callable[[str], object], spread_s: int) -> list[float]:
    scaled_at: dict[str, float] = {}
    stepped_at = {}
    with subprocess.Popen(
            ["kubectl", "get", "deployments", "--watch",
             '-o=jsonpath={.metadata.name} {.spec.replicas}{"\\n"}'],
            stdout=subprocess.PIPE, text=True) as watch:
        def note_changes() -> None:
            for name, replicas in map(str.split, watch.stdout or []):
                if replicas != "1":
                    scaled_at.setdefault(name, time.monotonic())

        threading.Thread(target=note_changes, daemon=True).start()
        try:
            for name in cluster.at_random_phases(names, spread_s):
                if name in scaled_at:
                    raise RuntimeError(f"{name} was scaled before its load rose")
                step(name)
                stepped_at[name] = time.monotonic()
            parts.wait_until("every autoscaler to act", lambda: len(scaled_at) == STEPS, 400)
        finally:
            watch.terminate()
    return [scaled_at[name] - stepped_at[name] for name in names]


def measure_steps(chain: Chain) -> list[float]:
    """After its step, each pod uses twice the target."""
    names = [f"step-{secrets.token_hex(4)}" for _ in range(STEPS)]
    for name in names:
        os.mkfifo(parts.scratch() / name)
    app = container("app", STEPPING, 2 * TARGET_MILLICORES,
                    volumeMounts=[{"name": "step", "mountPath": "/step"}])
    with cluster.workloads([deployment(name, app, volumes=[
            {"name": "step", "hostPath": {"path": str(parts.scratch() / name)}}])
            for name in names], STEPS):
        scale_on_cpu(names, chain)
        return time_steps(names, lambda name: (parts.scratch() / name).write_text("go\n"), SPREAD_S)


def measure_bursts(chain: Chain) -> list[int]:
    """Counts those that were scaled up, of the ones that idle and that use half the target."""
    half = TARGET_MILLICORES // 2
    kinds = {"idle": [container("app", BURSTING, 5 * TARGET_MILLICORES)],
             "half": [container("app", BURSTING, 5 * TARGET_MILLICORES - half),
                      container("steady", "while :; do :; done", half)]}
    names = [f"{kind}-{number}" for kind in kinds for number in range(BURSTERS)]
    with cluster.workloads([deployment(name, *kinds[name.partition("-")[0]]) for name in names],
                           len(names)):
        scale_on_cpu(names, chain)
        time.sleep(BURST_SPAN_S)
        scaled = run("kubectl", "get", "deployments",
                     "-o=jsonpath={.items[?(@.spec.replicas>1)].metadata.name}")
        return [scaled.count(kind) for kind in kinds]


def print_times(title: str, times: dict[Chain, list[float]], targets: dict[Chain, float]) -> None:
    print(f"\n{title}\n\n| Server | HPA syncs every | Median | Range | Ratio | Target |\n"
          "|---|--:|--:|--:|--:|---|")
    for chain, seconds in times.items():
        median = statistics.median(seconds)
        ratio = median / statistics.median(times[STOCK])
        target = targets.get(chain)
        verdict = "" if target is None else f"{target:.2f}{'' if ratio <= target else ', MISSED'}"
        print(f"| {chain} | {median:.1f} s | {min(seconds):.1f} to {max(seconds):.1f} s "
              f"| {ratio:.2f} | {verdict} |")


def compare_steps(chains: list[Chain], rounds: int) -> None:
    cluster.start()
    cluster.import_image()
    steps = {}
    for chain in chains:
        with cluster.serving(chain):
            steps[chain] = [seconds for _ in range(rounds) for seconds in measure_steps(chain)]
        parts.say(f"the median step took {statistics.median(steps[chain]):.1f} s")
    print_times("From a step in load to the new replica count", steps, TARGETS)


def measure_server() -> None:
    compare_steps([STOCK, OWN, QUICK], ROUNDS)


def measure_scraping() -> None:
    compare_steps(SCRAPING, rounds=1)


def measure_steadiness() -> None:
    cluster.start()
    cluster.import_image()
    bursts, starts, gaps = {}, {}, {}
    for chain in STOCK, OWN, QUICK:
        with cluster.serving(chain):
            bursts[chain] = measure_bursts(chain)
            if chain is not QUICK:
                starts[chain] = availability.time_starts(STEPS, SPREAD_S)
                gaps[chain] = availability.count_gaps(has_replicas=chain is OWN)
    print_times("From a container's start to `kubectl top`", starts, {OWN: 1 / 5})
    print(f"\nScaled up for bursts, of {BURSTERS} each\n\n| Server | HPA syncs every "
          "| Idle in between | At half the target |\n|---|--:|--:|--:|")
    for chain, (idle, half) in bursts.items():
        print(f"| {chain} | {idle} | {half} |")
    print("\n| Server | HPA syncs every | While | Pods missing |\n|---|--:|---|--:|")
    for chain, counts in gaps.items():
        for case, (missing, expected) in counts.items():
            print(f"| {chain} | {case} | {missing:,} of {expected:,} |")
