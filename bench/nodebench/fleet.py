"""What each node costs metrics-server and Prometheus, and so what 5,000 of them would.

One real node's replies are served as those of many, each with pod names and IDs of its own.
"""

import contextlib
import dataclasses
import functools
import gzip
import http.server
import json
import re
import ssl
import subprocess
import threading
import time
import urllib.request
from collections.abc import Iterator

import yaml

from . import cluster, parts, prometheus
from .parts import CONTAINERD, LAB, REPOSITORY

NODES, LARGEST_CLUSTER, PODS = 50, 5000, 30
INTERVAL_S, WARM_UP_S, WINDOW_S = 15, 45, 90
PROMETHEUS_PATHS = ["/metrics/cadvisor", "/metrics"]
ADDRESSES = [f"127.0.1.{number + 1}" for number in range(NODES)]
COPIES = 1000  # added to the port of the agent that is copied


def fetch(port: int, path: str, encoding: str = "identity") -> bytes:
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}",
                                     headers={"Accept-Encoding": encoding})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return bytes(reply.read())


@functools.lru_cache(maxsize=8)
def recent(port: int, path: str, second: int) -> list[bytes]:
    """Cut where each node's own mark goes."""
    return re.split(rb'(?<=pod=")(?=\w)|(?<=name=")(?=\w)|(?<=/pod)', fetch(port, path))


class Copy(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        address, port = self.connection.getsockname()
        mark = address.rpartition(".")[2].encode()
        body = gzip.compress(mark.join(recent(port - COPIES, self.path, int(time.time()) // 3)), 1)
        self.send_response(200)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # The readers are stopped in mid-scrape.
            super().handle()

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def agent_and_copies(port: int, disabled: list[str]) -> Iterator[None]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(parts.scratch() / "pki/server.crt", parts.scratch() / "pki/server.key")
    server = http.server.ThreadingHTTPServer(("", port + COPIES), Copy)  # in the lab's namespace
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with parts.running("cristat", [
            parts.BINARY, "serve", f"--runtime-endpoint=unix://{CONTAINERD}",
            f"--listen=unix:///run/{port}.sock", f"--http=127.0.0.1:{port}",
            *(f"--disable-metrics={group}" for group in disabled)]):
        parts.wait_until("cristat", lambda: bool(fetch(port, "/readyz")))
        yield


def scraping(port: int, keep: str) -> contextlib.AbstractContextManager[int]:
    return prometheus.running(port + 2 * COPIES, {
        "global": {"scrape_interval": f"{INTERVAL_S}s", "evaluation_interval": f"{INTERVAL_S}s"},
        "rule_files": [str(REPOSITORY / "packaging/prometheus/rules.yaml")],
        "scrape_configs": [
            {"job_name": path, "metrics_path": path, "scheme": "https",
             "tls_config": {"insecure_skip_verify": True},
             "metric_relabel_configs": [
                 {"action": "keep", "source_labels": ["__name__"], "regex": keep}],
             "static_configs": [{"targets": [f"{address}:{port + COPIES}"],
                                 "labels": {"job": "cristat", "node": address, "path": path}}
                                for address in ADDRESSES]} for path in PROMETHEUS_PATHS]})


@dataclasses.dataclass
class Reader:
    name: str
    pid: int
    port: int
    paths: list[str]
    keep: str = r"\w+"

    def row(self, cores: float) -> str:
        plain = b"".join(fetch(self.port, path) for path in self.paths)
        wire = sum(len(fetch(self.port, path, "gzip")) for path in self.paths)
        series = len(re.findall(f"(?m)^(?:{self.keep})[ {{]", plain.decode()))
        memory = parts.resident_bytes(self.pid)
        times = LARGEST_CLUSTER / NODES
        return (f"| {self.name} | {series:,} | {len(plain) / 1024:,.0f} KiB "
                f"| {wire / 1024:,.0f} KiB | {cores * 1000:.0f} m | {memory / 2**20:,.0f} MiB "
                f"| {series * LARGEST_CLUSTER / 1e6:.1f} million "
                f"| {wire * LARGEST_CLUSTER / INTERVAL_S / 1e6:.1f} MB/s "
                f"| {cores * times:.1f} cores | {memory * times / 2**30:.0f} GiB |")


def require_all_scraped(ports: list[int]) -> None:
    for port in ports:
        prometheus.require_up(port + 2 * COPIES, NODES * len(PROMETHEUS_PATHS))
    nodes = json.loads(cluster.run("kubectl", "get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes"))
    if len(nodes["items"]) != NODES:
        raise RuntimeError("metrics-server has not scraped every node")


def measure() -> None:
    cluster.start()
    subprocess.run([LAB / "pods", str(PODS)], check=True)
    cluster.create([{"apiVersion": "v1", "kind": "Node",
                     "metadata": {"name": f"copy-{number}", "labels": {"copy": "true"}},
                     "status": {"addresses": [{"type": "InternalIP", "address": address}]}}
                    for number, address in enumerate(ADDRESSES)])
    lean = yaml.safe_load((REPOSITORY / "packaging/chart/values-lean.yaml").read_text())
    keep = "|".join(lean["podMonitor"]["keepMetrics"])
    full_port, lean_port = 11000, 11001
    with (agent_and_copies(full_port, []), agent_and_copies(lean_port, lean["disableMetrics"]),
          scraping(full_port, ".+") as of_full, scraping(lean_port, keep) as of_lean,
          cluster.metrics_server(full_port + COPIES, INTERVAL_S, "--kubelet-insecure-tls",
                                 "--node-selector=copy") as metrics_server):
        readers = [Reader("metrics-server", metrics_server, full_port, ["/metrics/resource"]),
                   Reader("Prometheus, all groups", of_full, full_port, PROMETHEUS_PATHS),
                   Reader("Prometheus, lean", of_lean, lean_port, PROMETHEUS_PATHS, keep)]
        cluster.run(LAB / "cluster", "serve", "v1beta1.metrics.k8s.io",
                    str(cluster.METRICS_SERVER_PORT))
        time.sleep(WARM_UP_S)
        before = [parts.cpu_seconds([reader.pid]) for reader in readers]
        time.sleep(WINDOW_S)
        cores = [(parts.cpu_seconds([reader.pid]) - then) / WINDOW_S
                 for reader, then in zip(readers, before)]
        require_all_scraped([full_port, lean_port])
        print(f"\n| | Series a node | Text | On the wire | CPU at {NODES} nodes | Memory "
              f"| Series at {LARGEST_CLUSTER:,} | Traffic | CPU | Memory |\n|---|" + "--:|" * 9)
        print(*(reader.row(used) for reader, used in zip(readers, cores)), sep="\n")
