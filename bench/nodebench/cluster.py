"""The lab's cluster, for the parts that need a control plane."""

import contextlib
import dataclasses
import json
import os
import random
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import parts
from .parts import LAB, REPOSITORY

KUBELET_TLS_PORT = 10250
CRISTAT_TLS_PORT = 10270
METRICS_SERVER_PORT = 4443


def run(*command: str | Path, stdin: str | None = None) -> str:
    return subprocess.run(command, input=stdin, text=True, stdout=subprocess.PIPE,
                          check=True).stdout


def create(objects: Sequence[object]) -> None:
    run("kubectl", "create", "-f", "-",
        stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def start(needs_metrics_server: bool = True) -> None:
    if needs_metrics_server and not shutil.which("metrics-server"):
        parts.say("skipped, because metrics-server is not on PATH")
        raise SystemExit
    os.environ.update(KUBECONFIG=str(parts.scratch() / "pki/admin.kubeconfig"),
                      HOME=str(parts.scratch()))
    run(LAB / "cluster", "start")


def import_image() -> None:
    run("ctr", "-n", "k8s.io", "images", "import", REPOSITORY / "dist/cristat-image.tar")


def set_chart(*values: str) -> None:
    run("helm", "upgrade", "--install", "cristat", REPOSITORY / "packaging/chart", "--wait",
        "--namespace=kube-system", *(f"--set={value}" for value in ("tls.source=kubelet", *values)))
    run("kubectl", "rollout", "status", "--namespace=kube-system", "daemonset/cristat")


@contextlib.contextmanager
def metrics_server(port: int, resolution_s: int, *flags: str) -> Iterator[int]:
    with parts.running("metrics-server", [
            LAB / "metrics-server", str(METRICS_SERVER_PORT), f"--kubelet-port={port}",
            "--kubelet-preferred-address-types=InternalIP", f"--metric-resolution={resolution_s}s",
            f"--kubelet-request-timeout={min(10, resolution_s - 1)}s", *flags]) as pid:
        yield pid


@dataclasses.dataclass(frozen=True)
class Chain:
    """A way from a node's samples to the HPA. Without a port, it is `cristat apiserver`."""
    port: int | None
    span_s: int  # This is the time between scrapes, or the window.
    sync_s: int

    def __str__(self) -> str:
        source = "kubelet" if self.port == KUBELET_TLS_PORT else "cristat"
        server = (f"metrics-server, scraping {source} every {self.span_s} s" if self.port else
                  f"`cristat apiserver`, with a window of {self.span_s} s")
        return f"{server} | {self.sync_s} s"


@contextlib.contextmanager
def serving(chain: Chain) -> Iterator[None]:
    parts.say(str(chain))
    with contextlib.ExitStack() as stack:
        if chain.port:
            set_chart()
            stack.enter_context(metrics_server(chain.port, chain.span_s))
            run(LAB / "cluster", "serve", "v1beta1.metrics.k8s.io", str(METRICS_SERVER_PORT))
            stack.callback(run, "kubectl", "delete", "apiservice", "v1beta1.metrics.k8s.io")
        else:
            set_chart("apiserver.enabled=true", f"apiserver.window={chain.span_s}s")
        parts.wait_until("metrics", lambda: bool(pods_in_top("kube-system")))
        run(LAB / "cluster", "controllers",
            f"--horizontal-pod-autoscaler-sync-period={chain.sync_s}s")
        yield


def pods_in_top(namespace: str = "default") -> set[str]:
    table = subprocess.run(["kubectl", "top", "pods", "--no-headers", f"--namespace={namespace}"],
                           text=True, capture_output=True).stdout
    return {row.split()[0] for row in table.splitlines()}


def container(name: str, script: str, millicores: int = 0, **more: object) -> object:
    limits = {"cpu": f"{millicores}m"} if millicores else {}
    return dict(name=name, image="lab.test/busybox:1", command=["sh", "-c", script],
                resources={"requests": {"cpu": "5m"}, "limits": limits}, **more)


def deployment(name: str, *containers: object, replicas: int = 1, **spec: object) -> object:
    labels = {"app": name}
    template = {"metadata": {"labels": labels},
                "spec": {"terminationGracePeriodSeconds": 0, "containers": containers, **spec}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "replicas": replicas, "selector": {"matchLabels": labels}, "template": template}}


@contextlib.contextmanager
def workloads(deployments: Sequence[object], pods: int) -> Iterator[None]:
    """Waits until so many pods have metrics, and leaves none."""
    create(deployments)
    parts.wait_until("the pods' metrics", lambda: len(pods_in_top()) == pods)
    yield
    remove_workloads()


def remove_workloads() -> None:
    run("kubectl", "delete", "hpa,deployments", "--all")
    parts.wait_until("the pods to go", lambda: not run("kubectl", "get", "pods", "-o=name"))


def at_random_phases(names: Sequence[str], seconds: float) -> Iterator[str]:
    """One in each equal part of the time, so that few samples still cover every phase."""
    start = time.monotonic()
    for i, name in enumerate(random.sample(names, len(names))):
        time.sleep(max(0, start + (i + random.random()) * seconds / len(names) - time.monotonic()))
        yield name
