"""A second node for the lab's cluster. It has a real containerd and agent, but no kubelet."""
import contextlib
import glob
import uuid

from support import parts
from support.containerd import IMAGE, node_folder
from support.control_plane import apply, get, kubectl, other_node, pki, pod
from support.cri import Cri
from support.cristat import DYNAMIC_BINARY, Cristat
from support.kubelet import container
from support.pods import Pod
from support.process import Process, run


class SecondRuntime(Process):
    def __init__(self):
        super().__init__("containerd")
        self.socket = self.folder / "containerd.sock"
        self.cri = Cri(self.socket)
        self.command = ["containerd", f"--config={node_folder()}/containerd.toml",
                        f"--root={node_folder()}/second-root", f"--state={node_folder()}/second",
                        f"--address={self.socket}"]

    def is_up(self):
        self.cri.reconnect()
        return self.cri.answers()

    def close(self):
        for item in self.cri.ListPodSandbox().items:
            self.cri.StopPodSandbox(id=item.id)
            self.cri.RemovePodSandbox(id=item.id)
        self.stop()


class SecondNode:
    name = "second"

    def __init__(self, cleanup):
        self.runtime = cleanup.enter_context(SecondRuntime())
        folder = self.runtime.folder
        run("ctr", "-n", "k8s.io", "images", "export", folder / "image.tar", IMAGE)
        run("ctr", "-a", self.runtime.socket, "-n", "k8s.io", "images", "import",
            folder / "image.tar")
        self.flags = [f"--node-name={self.name}", f"--record-dir={folder}/recording",
                      "--record-keep-free=0%"]
        # The chart's DaemonSet leaves such a node out.
        cleanup.enter_context(other_node(self.name, {"kubernetes.io/os": "windows"}))
        apply(pod("kube-system", "second-agent", container("agent"), nodeName=self.name,
                  serviceAccountName="cristat"))
        cleanup.callback(kubectl, "delete", "pod", "second-agent", "-n", "kube-system", "--force")

    def add_pod(self, namespace, name, labels):
        """Its cgroup is outside of kubelet's, which would remove a pod that it does not know."""
        return Pod(self.runtime.cri, name, namespace, labels, host_network=True,
                   cgroup_parent=f"/second/pod{uuid.uuid4()}")

    def agent_of_yesterday(self):
        library = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1") or \
            parts.lacking("needs libfaketime")
        parts.program(DYNAMIC_BINARY, "./dev test")
        return Cristat(*self.flags, runtime=self.runtime.socket, binary=DYNAMIC_BINARY, env={
            "LD_PRELOAD": library[0], "FAKETIME": "-1d", "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0"})

    def agent(self):
        ca, token = self.runtime.folder / "ca.crt", self.runtime.folder / "token"
        ca.write_text(get("configmap", "cristat-apiserver", "-n", "kube-system")["data"]["ca.crt"])
        token.write_text(kubectl("create", "token", "cristat", "-n", "kube-system",
                                 "--audience=cristat-apiserver", "--bound-object-kind=Pod",
                                 "--bound-object-name=second-agent"))
        return Cristat(*self.flags, "--push-to=kube-system/cristat-apiserver",
                       f"--push-ca-file={ca}", f"--push-token-file={token}",
                       f"--kubeconfig={pki('admin.kubeconfig')}", runtime=self.runtime.socket)


@contextlib.contextmanager
def second_node():
    with contextlib.ExitStack() as cleanup:
        yield SecondNode(cleanup)
