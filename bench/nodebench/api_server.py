"""The servers of a simulated cluster, and what pushing to cristat's costs an agent."""

import contextlib
import json
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import cost, parts, simulated_cluster, timing
from .parts import BINARY, CONTAINERD, CRISTAT_PORT, LAB, say
from .report import Row
from .simulated_cluster import OWN_PORT, PUSH_PORTS
from .simulated_objects import PODS_OF_NAMESPACE, PORT

METRICS_SERVER_PORT = 4453
API = "/apis/metrics.k8s.io/v1beta1"


def pki(name: str = "") -> Path:
    return parts.scratch() / "simulated" / name


def make_credentials() -> None:
    """One certificate serves every server, and every client but the scheduler."""
    def issued(name: str, subject: str) -> list[str]:
        return ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", subject,
                "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE",
                "-addext", "subjectAltName=IP:127.0.0.1,DNS:cristat-apiserver.kube-system.svc"]

    pki().mkdir()
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1"]
    for more in (["-keyout", "ca.key", "-out", "ca.crt", "-subj", "/CN=ca"],
                 issued("own", "/CN=admin/O=system:masters"),
                 issued("scheduler", "/CN=system:kube-scheduler")):
        subprocess.run([*new, *more], cwd=pki(), check=True, capture_output=True)
    pki("token").write_text("node-0")
    pki("kubeconfig").write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "users": [{"name": "it", "user": {"token": "any"}}],
        "clusters": [{"name": "it", "cluster": {
            "server": f"https://127.0.0.1:{PORT}",
            "certificate-authority": str(pki("ca.crt"))}}]}))


class Client:
    def __init__(self, port: int) -> None:
        self.connection = simulated_cluster.connect(pki(), port)

    def get(self, path: str) -> bytes:
        try:
            self.connection.request("GET", path)
            return self.connection.getresponse().read()
        except OSError:
            self.connection.close()
            raise

    def count(self, path: str) -> int:
        return self.get(API + path).count(b'"window"')

    def value(self, series: str) -> float:
        found = re.search(f"\ncristat_apiserver_{series} (.*)", self.get("/metrics").decode())
        return float(found[1]) if found else 0

    def time_namespace(self, number: int) -> float:
        start = time.perf_counter()
        pods = self.count(f"/namespaces/team-{number}/pods")
        # The pods of a new node have no figures yet.
        if not PODS_OF_NAMESPACE / 2 <= pods <= PODS_OF_NAMESPACE:
            raise RuntimeError(f"a namespace's list has {pods} pods")
        return time.perf_counter() - start


@contextlib.contextmanager
def simulated(nodes: int) -> Iterator[None]:
    def listens() -> bool:
        socket.create_connection(("127.0.0.1", PORT)).close()
        return True

    with parts.running("simulated-cluster", [sys.executable, "-B", "-m", simulated_cluster.__name__,
                                             pki(), str(nodes)]):
        parts.wait_until("the simulated cluster", listens)
        yield


def replica(number: int, binary: Path = BINARY,
            flags: Sequence[str] = ()) -> contextlib.AbstractContextManager[int]:
    return parts.running(f"apiserver-{number}", [
        binary, "apiserver", f"--https=127.0.0.1:{OWN_PORT + number}",
        f"--push=127.0.0.1:{PUSH_PORTS[number]}", f"--kubeconfig={pki('kubeconfig')}",
        f"--tls-cert-file={pki('own.crt')}", f"--tls-private-key-file={pki('own.key')}",
        "--kubelet-insecure-tls", *flags])


def metrics_server() -> contextlib.AbstractContextManager[int]:
    return parts.running("metrics-server", [
        "metrics-server", f"--secure-port={METRICS_SERVER_PORT}", "--metric-resolution=15s",
        f"--tls-cert-file={pki('own.crt')}", f"--tls-private-key-file={pki('own.key')}",
        f"--client-ca-file={pki('ca.crt')}", "--authentication-skip-lookup",
        *(f"--{use}kubeconfig={pki('kubeconfig')}"
          for use in ("", "authentication-", "authorization-")),
        "--kubelet-insecure-tls", "--kubelet-use-node-status-port",
        "--kubelet-preferred-address-types=InternalIP"])


def compare_agents(order: list[str], pods: int) -> dict[str, tuple[float, int]]:
    """Runs both side by side, and returns the cores and the memory of each."""
    ports = {"plain": CRISTAT_PORT, "pushing": CRISTAT_PORT + 1}
    flags: dict[str, list[str]] = {"plain": [], "pushing": [
        f"--http=127.0.0.1:{ports['pushing']}", f"--listen=unix://{parts.scratch()}/pushing.sock",
        "--push-to=kube-system/cristat-apiserver", f"--push-ca-file={pki('ca.crt')}",
        f"--push-token-file={pki('token')}", f"--kubeconfig={pki('kubeconfig')}"]}
    with contextlib.ExitStack() as stack:
        agents = {}
        for name in order:
            agents[name] = stack.enter_context(parts.cristat(CONTAINERD, *flags[name]))
            time.sleep(0.5)
        for port in ports.values():
            timing.await_containers(port, "/metrics/resource", 2 * pods)
        time.sleep(15)
        for client in Client(OWN_PORT), Client(OWN_PORT + 1):
            parts.wait_until("the pushes", lambda: client.value("agent_streams") == 1)
        cores = cost.cores_under_scrapes({name: [agent.pid] for name, agent in agents.items()},
                                         ports=[], scrapes=4)
        used = {name: (cores[name], agent.working_set()) for name, agent in agents.items()}
    return used


def measure_agent(pods: int) -> Iterator[Row]:
    """The agent that reads a cgroup first pays more, so each is started first once."""
    make_credentials()
    with parts.running("kubelet", [LAB / "kubelet"]), simulated(1), replica(0), replica(1):
        say(f"starting {pods} pods")
        subprocess.run([LAB / "pods", str(pods), "busy"], check=True)
        runs = [compare_agents(order, pods)
                for order in (["plain", "pushing"], ["pushing", "plain"])]

    def mean(name: str, figure: int) -> float:
        return statistics.mean(used[name][figure] for used in runs)

    yield Row("The agent's CPU while it pushes", mean("pushing", 0), "not pushing",
              mean("plain", 0), "m", 1.1)
    yield Row("Its memory", mean("pushing", 1), "not pushing", mean("plain", 1), "MiB")
