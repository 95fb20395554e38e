"""Nodes without a kubelet in a real API server, whose agents push whatever use they are told of.

A real kube-scheduler places pods on them. The tests use this too.
"""

import collections
import contextlib
import dataclasses
import http.client
import json
import queue
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import grpc
import yaml

from .simulated_objects import HASH, Json, utc

PODS = "/api/v1/namespaces/default/pods"
CHART_FILES = Path(__file__).resolve().parents[2] / "packaging/chart/files"


@dataclasses.dataclass(frozen=True)
class Access:
    """How to reach a server on loopback. The key is beside the certificate."""
    port: int
    ca: Path
    certificate: Path

    def connect(self) -> http.client.HTTPSConnection:
        context = ssl.create_default_context(cafile=self.ca)
        context.load_cert_chain(self.certificate, self.certificate.with_suffix(".key"))
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=30)


def scheduler_config(name: str, kubeconfig: Path, extender: Access | None,
                     has_weights: bool = False, **settings: object) -> str:
    """With the chart's settings. `has_weights` gives its plugins' weights without an extender."""
    def shipped(file: str) -> Json:
        return dict(yaml.safe_load((CHART_FILES / file).read_text()))

    config: Json = {
        "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig)},
        "leaderElection": {"leaderElect": False}, "profiles": [{"schedulerName": name}]}
    if extender or has_weights:
        config["profiles"][0]["plugins"] = shipped("scheduler-plugins.yaml")
    if extender:
        config["extenders"] = [shipped("extender.yaml") | settings | {
            "urlPrefix": f"https://127.0.0.1:{extender.port}",
            "tlsConfig": {"caFile": str(extender.ca), "certFile": str(extender.certificate),
                          "keyFile": str(extender.certificate.with_suffix(".key"))}}]
    return json.dumps(config)


@dataclasses.dataclass(frozen=True)
class Amount:
    cores: float
    mebibytes: float

    def quantities(self) -> dict[str, str]:
        return {"cpu": f"{round(self.cores * 1000)}m", "memory": f"{round(self.mebibytes)}Mi"}


@dataclasses.dataclass
class Pod:
    name: str
    uid: str
    node: str
    use: Amount | None = None  # None until it has been sampled.
    reservation: Amount | None = None  # Its use, unless this is set.


class Nodes:
    """`messages` is the module of proto/push.proto. The server must take default/agent's pushes."""

    def __init__(self, api: Access, messages: Any, names: Sequence[str], size: Amount) -> None:
        self.connection, self.messages, self.names = api.connect(), messages, list(names)
        self.pods: dict[str, Pod] = {}
        self.pressure: dict[str, dict[str, int]] = {}  # A report's fields, by node.
        self.outgoing: dict[str, queue.Queue[bytes | None]] = {}
        self.pushing = threading.Lock()
        self.pushed_at = 0.0
        self.created = 0
        room = size.quantities() | {"pods": "250"}
        for name in names:
            self.call("POST", "/api/v1/nodes", {
                "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
                "status": {"capacity": room, "allocatable": room}})
            self.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}})

    def call(self, method: str, path: str, body: object = None) -> Any:
        kind = "merge-patch+json" if method == "PATCH" else "json"
        self.connection.request(method, path, json.dumps(body) if body else None,
                                {"Content-Type": f"application/{kind}"})
        reply = self.connection.getresponse()
        text = reply.read()
        if reply.status not in (200, 201):
            raise RuntimeError(f"{method} {path}: {text.decode()}")
        return json.loads(text)

    def token_of(self, node: str) -> str:
        """Its pod has ended, so that the scheduler counts nothing for it."""
        name = f"agent-{node}"
        self.call("POST", PODS, {"metadata": {"name": name}, "spec": {
            "nodeName": node, "serviceAccountName": "agent",
            "containers": [{"name": "app", "image": "none"}]}})
        self.call("PATCH", f"{PODS}/{name}/status", {"status": {"phase": "Succeeded"}})
        reply = self.call("POST", "/api/v1/namespaces/default/serviceaccounts/agent/token", {
            "spec": {"audiences": ["cristat-apiserver"],
                     "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": name}}})
        return str(reply["status"]["token"])

    @contextlib.contextmanager
    def agents(self, port: int, ca: Path, nodes: Sequence[str]) -> Iterator[None]:
        """They push when they are told to, and otherwise every few seconds."""
        def keep_fresh() -> None:
            while not is_over.wait(1):
                if time.monotonic() - self.pushed_at > 2:
                    self.push()

        is_over, calls = threading.Event(), []
        with contextlib.ExitStack() as stack:
            for node in nodes:
                channel = stack.enter_context(grpc.secure_channel(
                    f"127.0.0.1:{port}", grpc.ssl_channel_credentials(ca.read_bytes()),
                    [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]))
                self.outgoing[node] = queue.Queue()
                stack.callback(self.outgoing[node].put, None)
                calls.append(channel.stream_stream("/cristat.push.v1.Usage/Push")(
                    iter(self.outgoing[node].get, None),
                    metadata=[("authorization", f"Bearer {self.token_of(node)}")]))
                next(calls[-1])
            self.push()
            threading.Thread(target=keep_fresh, daemon=True).start()
            stack.callback(is_over.set)
            yield

    def report(self, node: str, pods: list[tuple[Pod, Amount]]) -> bytes:
        """With a layout, each cell is its figure plus one."""
        reserved = [pod.reservation or use for pod, use in pods]
        return bytes(self.messages.Report(
            time_ms=int(time.time() * 1000), age_ms=0, window_ms=10_000,
            nano_cores=round(sum(use.cores for _, use in pods) * 1e9),
            working_set=round(sum(use.mebibytes for _, use in pods)) << 20,
            layout={"pods": [{"namespace_name": b"default", "name": pod.name.encode(),
                              "uid": pod.uid.encode(), "containers": [b"app"]}
                             for pod, _ in pods]},
            pod_reserved_millicores=[round(amount.cores * 1000) + 1 for amount in reserved],
            pod_reserved_mebibytes=[round(amount.mebibytes) + 1 for amount in reserved],
            **self.pressure.get(node, {})).SerializeToString())

    def push(self) -> None:
        """Returns once the server has had time to read it. It takes ten reports a second."""
        with self.pushing:
            sampled = collections.defaultdict(list)
            for _, pod in sorted(self.pods.copy().items()):
                if pod.use:
                    sampled[pod.node].append((pod, pod.use))
            for node, outgoing in self.outgoing.items():
                outgoing.put(self.report(node, sampled[node]))
            self.pushed_at = time.monotonic()
            time.sleep(0.11)

    def create(self, workload: str, requests: Amount, batch: str, **spec: object) -> None:
        self.created += 1
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{workload}-{HASH}",
                 "uid": workload, "controller": True}
        self.call("POST", PODS, {
            "metadata": {"name": f"{owner['name']}-{self.created:05}", "ownerReferences": [owner],
                         "labels": {"batch": batch, "app": workload, "pod-template-hash": HASH}},
            "spec": {"serviceAccountName": "agent", "automountServiceAccountToken": False,
                     "containers": [{"name": "app", "image": "none",
                                     "resources": {"requests": requests.quantities()}}], **spec}})

    def place(self, wanted: Sequence[tuple[str, Amount]], **spec: object) -> list[Pod | None]:
        """Creates a pod for each workload and its requests. None is one that fits nowhere."""
        def is_decided(item: Json) -> bool:
            return "nodeName" in item["spec"] or bool(item["status"].get("conditions"))

        batch, deadline = str(self.created), time.monotonic() + 120
        for workload, requests in wanted:
            self.create(workload, requests, batch, **spec)
        # The version lets the API server answer from its cache.
        path = f"{PODS}?labelSelector=batch%3D{batch}&resourceVersion=0"
        while sum(map(is_decided, items := self.call("GET", path)["items"])) < len(wanted):
            if time.monotonic() > deadline:
                raise TimeoutError("the scheduler has not placed the pods")
            time.sleep(0.002 + len(wanted) / 1000)
        placed: list[Pod | None] = []
        for item in sorted(items, key=lambda item: int(item["metadata"]["name"].split("-")[-1])):
            metadata = item["metadata"]
            pod = Pod(metadata["name"], metadata["uid"], item["spec"].get("nodeName", ""))
            self.pods[pod.name] = pod
            if not pod.node:
                self.delete(pod)
            placed.append(pod if pod.node else None)
        return placed

    def settle(self, pod: Pod) -> None:
        """Says that it has been ready for five minutes."""
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": utc(time.time() - 300)}
        self.call("PATCH", f"{PODS}/{pod.name}/status",
                  {"status": {"phase": "Running", "conditions": [ready]}})

    def delete(self, pod: Pod) -> None:
        self.call("DELETE", f"{PODS}/{pod.name}?gracePeriodSeconds=0")
        del self.pods[pod.name]
