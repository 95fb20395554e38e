"""The time from a step in load to the autoscaler's new replica count, for each chain."""

import dataclasses
import os
import random
import statistics
import subprocess
import threading
import time

from . import cluster, parts
from .cluster import CRISTAT_TLS_PORT, KUBELET_TLS_PORT, run
from .parts import LAB

STEPS = 20
SPREAD_S = 30  # a multiple of every period, so that the steps fall at random phases of each
# It polls a pipe, so that it is never quite idle, and then spins against its limit.
SCRIPT = "exec 3<>/step; until read -t 0.5 -u 3 _; do :; done; while :; do :; done"


@dataclasses.dataclass
class Chain:
    source: str
    port: int
    resolution_s: int
    sync_s: int


CHAINS = [Chain("kubelet", KUBELET_TLS_PORT, 15, 15), Chain("cristat", CRISTAT_TLS_PORT, 15, 15),
          Chain("kubelet", KUBELET_TLS_PORT, 10, 1), Chain("cristat", CRISTAT_TLS_PORT, 10, 1)]


def deployment(name: str) -> object:
    labels = {"app": name}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {
            "terminationGracePeriodSeconds": 0,
            "volumes": [{"name": "step", "hostPath": {"path": str(parts.scratch() / name)}}],
            "containers": [{"name": "app", "image": "lab.test/busybox:1",
                            "command": ["sh", "-c", SCRIPT],
                            "volumeMounts": [{"name": "step", "mountPath": "/step"}],
                            "resources": {"requests": {"cpu": "20m"},
                                          "limits": {"cpu": "40m"}}}]}}}}


def autoscaler(name: str) -> object:
    """After the step the pod uses twice the target."""
    target = {"type": "Utilization", "averageUtilization": 100}
    return {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name}, "spec": {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
                "maxReplicas": 2,
                "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]}}


def at_random_phases(names: list[str], seconds: float) -> list[tuple[float, str]]:
    """One in each equal part of the time, so that few samples still cover every phase."""
    now = time.monotonic()
    return [(now + (i + random.random()) * seconds / len(names), name)
            for i, name in enumerate(random.sample(names, len(names)))]


def sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))


def all_autoscalers_have_figures() -> bool:
    figure = "{.items[*].status.currentMetrics[0].resource.current.averageUtilization}"
    return len(run("kubectl", "get", "hpa", f"-o=jsonpath={figure}").split()) == STEPS


def time_steps(names: list[str]) -> list[float]:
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
            for moment, name in at_random_phases(names, SPREAD_S):
                sleep_until(moment)
                if name in scaled_at:
                    raise RuntimeError(f"{name} was scaled before its load rose")
                (parts.scratch() / name).write_text("go\n")
                stepped_at[name] = time.monotonic()
            parts.wait_until("every autoscaler to act", lambda: len(scaled_at) == STEPS)
        finally:
            watch.terminate()
    return [scaled_at[name] - stepped_at[name] for name in names]


def measure_chain(number: int, chain: Chain) -> list[float]:
    parts.say(f"{chain.source}, scraped each {chain.resolution_s} s, synced each {chain.sync_s} s")
    names = [f"chain-{number}-{step}" for step in range(STEPS)]
    for name in names:
        os.mkfifo(parts.scratch() / name)
    with cluster.metrics_server(chain.port, chain.resolution_s):
        run(LAB / "cluster", "serve", "v1beta1.metrics.k8s.io", str(cluster.METRICS_SERVER_PORT))
        run(LAB / "cluster", "controllers",
            f"--horizontal-pod-autoscaler-sync-period={chain.sync_s}s")
        cluster.create([deployment(name) for name in names])
        run("kubectl", "wait", "deployments", "--all", "--for=condition=Available", "--timeout=2m")
        parts.wait_until("metrics", lambda: len(subprocess.getoutput(
            "kubectl top pod --no-headers 2>/dev/null").splitlines()) == STEPS)
        time.sleep(chain.resolution_s)  # so that no window holds a pod's start
        # An autoscaler keeps the phase at which it was made.
        for moment, name in at_random_phases(names, 15):
            sleep_until(moment)
            cluster.create([autoscaler(name)])
        parts.wait_until("the autoscalers' first figures", all_autoscalers_have_figures)
        seconds = time_steps(names)
        run("kubectl", "delete", "hpa,deployments", "--all")
        parts.wait_until("the pods to go", lambda: not run("kubectl", "get", "pods", "-o=name"))
    return seconds


def measure() -> None:
    cluster.start()
    cluster.install_chart()
    results = [measure_chain(number, chain) for number, chain in enumerate(CHAINS)]
    stock = statistics.median(results[0])
    print("\n| Source | Scraped every | HPA syncs every | Median | Range | To the first row |\n"
          "|---|--:|--:|--:|--:|--:|")
    for chain, seconds in zip(CHAINS, results):
        median = statistics.median(seconds)
        verdict = "" if chain is not CHAINS[-1] or median <= stock / 2 else ", MISSED 0.50"
        print(f"| {chain.source} | {chain.resolution_s} s | {chain.sync_s} s | {median:.1f} s "
              f"| {min(seconds):.0f} to {max(seconds):.0f} s | {median / stock:.2f}{verdict} |")
