"""A second containerd on the lab node, for pods that kubelet would remove from its own."""
from support.containerd import node_folder
from support.cri import Cri
from support.process import Process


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
