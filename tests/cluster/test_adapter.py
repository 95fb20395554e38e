"""Autoscalers on each kind of metric, by way of Prometheus and prometheus-adapter."""
import contextlib
import http.server
import json
import socket
import ssl
import threading
import time

import pytest

from support import parts
from support.control_plane import (SPARE_IP, apply, autoscaler, await_ready, await_replicas,
                                   deployment, get, kubectl, namespace, other_node, pki, pod)
from support.kubelet import container
from support.pipelines import Adapter, ClusterPrometheus, shipped
from support.pods import BURN
from support.wait import eventually

APPLICATIONS = {
    "job_name": "applications", "kubernetes_sd_configs": [{"role": "pod"}],
    "relabel_configs": [
        {"action": "keep", "source_labels": ["__address__"], "regex": ".*:8080"},
        {"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"},
        {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"}]}


@pytest.fixture(scope="module")
def adapter(request):
    parts.optional_program("prometheus-adapter")
    request.getfixturevalue("installed")
    with ClusterPrometheus(APPLICATIONS) as prometheus, Adapter(prometheus) as server:
        yield server


def serving(per_second):
    """An application that says that it takes so many requests."""
    return container(
        "app", "httpd -p 8080 -h /tmp; while :; do "
        f"echo http_requests_total $(($(date +%s) * {per_second})) >/tmp/new; "
        "mv /tmp/new /tmp/metrics; sleep 1; done",
        ports=[{"containerPort": 8080}],
        resources={"requests": {"cpu": "1m"}, "limits": {"cpu": "1"}})


def burning(millicores):
    return container("app", BURN, resources={"limits": {"cpu": f"{millicores}m"}})


@contextlib.contextmanager
def traffic(address, bytes_per_second, at_most_seconds=400):
    """To a pod of the lab, in packets of 1,000 bytes with their headers."""
    done = threading.Event()

    def send():
        started, sent = time.monotonic(), 0
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            while not done.wait(0.05) and (elapsed := time.monotonic() - started) < at_most_seconds:
                while sent < elapsed * bytes_per_second:
                    sent += sender.sendto(bytes(958), (address, 9)) + 42

    threading.Thread(target=send).start()
    try:
        yield
    finally:
        done.set()


def test_each_kind_of_metric_scales_and_the_highest_wins(adapter, serve_api):
    example = shipped("prometheus-adapter/example-hpa.yaml")
    throttling, requests, of_gateway, of_producers = example["spec"]["metrics"]
    with namespace("consumers") as where, namespace("producers") as producers:
        apply(pod(where, "gateway-0", container("app")),
              pod(producers, "busy", burning(230)), pod(producers, "idle", container("app")))
        await_ready(where)
        for name, app, metric, most in [("pods", burning(20), throttling, 2),
                                        ("application", serving(150), requests, 2),
                                        ("object", container("app"), of_gateway, 9),
                                        ("external", container("app"), of_producers, 9)]:
            apply(deployment(where, name, app), autoscaler(where, name, [metric], most))
        example["metadata"]["namespace"] = where
        example["spec"]["behavior"] = {"scaleDown": {"stabilizationWindowSeconds": 0}}
        apply(deployment(where, "web", serving(10)), example)
        serve_api(adapter, "v1beta1.custom.metrics.k8s.io", "v1beta1.external.metrics.k8s.io")

        with traffic(get("pod", "gateway-0", "-n", where)["status"]["podIP"], 250_000):
            await_replicas(where, pods=2, application=2, object=3, external=5, web=5)
            kubectl("delete", "pod", "busy", "-n", producers)
            await_replicas(where, pods=2, application=2, object=3, external=1, web=3)


class VirtualKubelet(http.server.BaseHTTPRequestHandler):
    """A stand-in, whose one pod uses a quarter of a core and 64 MiB."""

    def do_GET(self):
        now = time.time()
        labels = '{container="app",namespace="mixed",pod="virtual"}'
        self.send_response(200 if self.path == "/metrics/resource" else 404)
        self.end_headers()
        for stem, which in ("container", labels), ("node", ""):
            self.wfile.write(
                f"{stem}_cpu_usage_seconds_total{which} {now / 4} {now * 1000:.0f}\n"
                f"{stem}_memory_working_set_bytes{which} {64 << 20} {now * 1000:.0f}\n".encode())


@contextlib.contextmanager
def virtual_node():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki("server.crt"), pki("server.key"))
    with http.server.ThreadingHTTPServer((SPARE_IP, 0), VirtualKubelet) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            with other_node("virtual", {"type": "virtual-kubelet"}, status={
                    "addresses": [{"type": "InternalIP", "address": SPARE_IP}],
                    "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}}}):
                yield
        finally:
            server.shutdown()


def test_the_resource_rules_cover_nodes_with_and_without_cristat(adapter, serve_api):
    with namespace("mixed") as where, virtual_node():
        apply(pod(where, "real", burning(100)),
              pod(where, "virtual", container("app"), nodeName="virtual"))
        kubectl("patch", "pod", "virtual", "-n", where, "--subresource=status", "-p",
                json.dumps({"status": {"phase": "Running"}}))
        serve_api(adapter, "v1beta1.metrics.k8s.io")

        def top(*what):
            rows = map(str.split, kubectl("top", *what, "--no-headers").splitlines())
            return {row[0]: int(row[1].rstrip("m")) for row in rows if row[1] != "<unknown>"}

        def check():
            assert top("pod", "-n", where) == pytest.approx({"real": 100, "virtual": 250}, rel=0.1)
            nodes = top("node")
            assert nodes["virtual"] == pytest.approx(250, rel=0.1) and nodes["lab-node"] > 100

        eventually(check, seconds=60)
