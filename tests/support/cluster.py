"""A real kubelet that takes its pods from a real API server. It would never evict a static pod."""
import contextlib
import json

from access.access_parts import LOOPBACK, Cluster

from support import parts
from support.kubelet import NODE_NAME, Kubelet
from support.wait import until

PODS = "/api/v1/namespaces/default/pods"


class Api:
    """etcd and kube-apiserver. With no scheduler, each pod names its node."""

    def __init__(self, folder, cleanup):
        parts.program("etcd", "etcd-server")
        parts.program("kube-apiserver", "conda-forge's kubernetes-server")
        self.cluster = cluster = Cluster(folder, cleanup)
        cluster.account("default")
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "clusters": [{"name": "lab", "cluster": {
                "server": f"https://{LOOPBACK}:{cluster.port}",
                "certificate-authority": str(cluster.ca.crt)}}],
            "users": [{"name": "lab", "user": {"client-certificate": str(cluster.admin.crt),
                                               "client-key": str(cluster.admin.key)}}]}))

    def get(self, path):
        """None if there is no such thing."""
        reply = self.cluster.call("GET", path)
        assert reply.status in (200, 404), reply.text
        return json.loads(reply.text) if reply.status == 200 else None

    @contextlib.contextmanager
    def kubelet(self, containerd, endpoint, *flags):
        with Kubelet(containerd, f"--kubeconfig={self.kubeconfig}",
                     "--node-status-update-frequency=1s", *flags, endpoint=endpoint) as kubelet:
            try:
                until(self.node_is_ready, "the node to be ready", seconds=40)
                yield kubelet
            finally:
                self.cluster.call("DELETE", f"{PODS}?gracePeriodSeconds=0")
        self.cluster.call("DELETE", f"/api/v1/nodes/{NODE_NAME}")

    def node_condition(self):
        node = self.get(f"/api/v1/nodes/{NODE_NAME}") or {"status": {}}
        return {c["type"]: c for c in node["status"].get("conditions", [])}.get("Ready", {})

    def node_is_ready(self):
        return self.node_condition().get("status") == "True"

    def add_pod(self, name, *containers, **spec):
        self.cluster.create(PODS, {"metadata": {"name": name}, "spec": {
            "nodeName": NODE_NAME, "containers": containers, "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False, **spec}})

    def delete_pod(self, name):
        """The pod stays listed until kubelet has stopped it."""
        assert self.cluster.call("DELETE", f"{PODS}/{name}").status == 200

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in self.get(PODS)["items"]}

    def running(self):
        """The container ID of each one-container pod that runs and is not being deleted."""
        return {name: status["containerID"] for name, pod in self.pods().items()
                for status in pod["status"].get("containerStatuses", [])
                if "running" in status["state"] and "deletionTimestamp" not in pod["metadata"]}
