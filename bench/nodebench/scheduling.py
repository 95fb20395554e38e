"""The real kube-scheduler with and without the extender, on simulated nodes."""

import contextlib
from collections.abc import Iterator

from . import cluster, parts
from .parts import BINARY, LAB
from .simulated_nodes import Access, Amount, Nodes, scheduler_config
from .simulated_objects import HASH

EXTENDER_PORT, OWN_PORT, PUSH_PORT = 10273, 4443, 10271


def access(port: int, user: str) -> Access:
    return Access(port, parts.scratch() / "pki/ca.crt", parts.scratch() / f"pki/{user}.crt")


def make_nodes(count: int, size: Amount) -> Nodes:
    cluster.run(LAB / "cluster", "api")
    cluster.run(LAB / "cluster", "user", "system:kube-scheduler")
    nodes = Nodes(access(443, "admin"), parts.load_messages("push"),
                  [f"node-{number}" for number in range(count)], size)
    nodes.call("POST", "/api/v1/namespaces/default/serviceaccounts",
               {"metadata": {"name": "agent"}})
    return nodes


def add_replica_set(nodes: Nodes, workload: str) -> None:
    """No controller acts on it. With it, the scheduler spreads the workload's pods."""
    labels = {"app": workload}
    nodes.call("POST", "/apis/apps/v1/namespaces/default/replicasets", {
        "metadata": {"name": f"{workload}-{HASH}"},
        "spec": {"selector": {"matchLabels": labels}, "template": {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "app", "image": "none"}]}}}})


def scheduler(has_extender: bool,
              has_weights: bool = False) -> contextlib.AbstractContextManager[int]:
    config = parts.scratch() / "scheduler.json"
    config.write_text(scheduler_config(
        "default-scheduler", parts.scratch() / "pki/admin.kubeconfig",
        access(EXTENDER_PORT, "system:kube-scheduler") if has_extender else None, has_weights))
    return parts.running("kube-scheduler",
                         ["kube-scheduler", f"--config={config}", "--secure-port=0"])


@contextlib.contextmanager
def server(nodes: Nodes) -> Iterator[int]:
    """With an agent on each node."""
    def is_ready() -> bool:
        with contextlib.closing(access(OWN_PORT, "admin").connect()) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200

    pki = parts.scratch() / "pki"
    with parts.running("apiserver", [
            BINARY, "apiserver", f"--https=127.0.0.1:{OWN_PORT}", f"--push=127.0.0.1:{PUSH_PORT}",
            f"--extender=127.0.0.1:{EXTENDER_PORT}", "--agent-account=default/agent",
            f"--kubeconfig={pki}/admin.kubeconfig", f"--tls-cert-file={pki}/server.crt",
            f"--tls-private-key-file={pki}/server.key"]) as pid:
        parts.wait_until("the server", is_ready)
        with nodes.agents(PUSH_PORT, pki / "ca.crt", nodes.names):
            yield pid
