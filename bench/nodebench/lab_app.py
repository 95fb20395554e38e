"""Pods that run tests/lab/app.py. The tests use this too."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from . import cluster, parts
from .simulated_objects import Json

ANNOTATIONS = {"cristat.io/metrics": "http_requests_total,queue_length",
               "prometheus.io/port": "8080"}


def orders_folder() -> Path:
    folder = parts.scratch() / "orders"
    folder.mkdir(exist_ok=True)
    return folder


def order(name: str, **orders: object) -> None:
    """Replaces the orders of a workload or of one pod."""
    draft = orders_folder() / "draft"
    draft.write_text(json.dumps({"since": time.time(), **orders} if "rate" in orders else orders))
    draft.rename(orders_folder() / f"{name}.json")


def template(name: str, annotations: dict[str, str] = ANNOTATIONS, **fields: object) -> Json:
    """`fields` are the container's."""
    mounts = {"usr": "/usr", "lib": "/lib", "orders": str(orders_folder()), "lab": str(parts.LAB)}
    if Path("/lib64").exists():
        mounts["lib64"] = "/lib64"
    return {"metadata": {"labels": {"app": name}, "annotations": annotations}, "spec": {
        "terminationGracePeriodSeconds": 0,
        "volumes": [{"name": key, "hostPath": {"path": path}} for key, path in mounts.items()],
        "containers": [{
            "name": "app", "image": "lab.test/busybox:1",
            "command": ["/usr/bin/python3", "/lab/app.py", "/orders", name],
            "volumeMounts": [{"name": key, "mountPath": f"/{key}", "readOnly": True}
                             for key in mounts], **fields}]}}


def deployment(name: str, replicas: int = 1, annotations: dict[str, str] = ANNOTATIONS,
               **fields: object) -> Json:
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}},
                     "template": template(name, annotations, **fields)}}


def start(names: Sequence[str], annotations: dict[str, str], replicas: int = 1,
          **orders: object) -> dict[str, str]:
    """Returns the address of each pod's page, by its name, once they all run."""
    def addresses() -> dict[str, str]:
        pods = json.loads(cluster.run("kubectl", "get", "pods", "-o=json",
                                      f"-l=app in ({','.join(names)})"))["items"]
        return {pod["metadata"]["name"]: f"{pod['status']['podIP']}:8080" for pod in pods
                if pod["status"]["phase"] == "Running"}

    for name in names:
        order(name, **orders)
    # Otherwise the client library doubles each counter's series.
    env = [{"name": "PROMETHEUS_DISABLE_CREATED_SERIES", "value": "true"}]
    cluster.create([deployment(name, replicas, annotations, env=env) for name in names])
    parts.wait_until("the pods", lambda: len(addresses()) == len(names) * replicas, 600, pause_s=3)
    return addresses()
