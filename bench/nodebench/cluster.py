"""The lab's cluster, for the parts that need a control plane."""

import contextlib
import json
import os
import shutil
import subprocess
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


def start() -> None:
    if not shutil.which("metrics-server"):
        parts.say("skipped, because metrics-server is not on PATH")
        raise SystemExit
    os.environ.update(KUBECONFIG=str(parts.scratch() / "pki/admin.kubeconfig"),
                      HOME=str(parts.scratch()))
    run(LAB / "cluster", "start")


def install_chart() -> None:
    run("ctr", "-n", "k8s.io", "images", "import", REPOSITORY / "dist/cristat-image.tar")
    run("helm", "install", "cristat", REPOSITORY / "packaging/chart", "--namespace=kube-system",
        "--set=tls.source=kubelet", "--wait")


@contextlib.contextmanager
def metrics_server(port: int, resolution_s: int, *flags: str) -> Iterator[int]:
    with parts.running("metrics-server", [
            LAB / "metrics-server", str(METRICS_SERVER_PORT), f"--kubelet-port={port}",
            "--kubelet-preferred-address-types=InternalIP", f"--metric-resolution={resolution_s}s",
            f"--kubelet-request-timeout={min(10, resolution_s - 1)}s", *flags]) as pid:
        yield pid
