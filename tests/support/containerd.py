"""The lab node's runtime."""
import os
import pathlib
import signal
import subprocess

from support.cri import Cri
from support.wait import until

LAB = pathlib.Path(__file__).parents[1] / "lab"
SOCKET = "/run/containerd/containerd.sock"
IMAGE = "lab.test/busybox:1"


def node_folder():
    return pathlib.Path(os.environ["NODE"])


class Containerd:
    """The containerd that tests/lab/node has started. Containers outlive a stop."""

    endpoint = f"unix://{SOCKET}"

    def __init__(self):
        self.cri = Cri(SOCKET)
        until(self.cri.answers, "containerd to answer")

    @property
    def pid(self):
        return int((node_folder() / "containerd.pid").read_text())

    def send(self, signal_number):
        os.kill(self.pid, signal_number)

    def stop(self, signal_number=signal.SIGTERM):
        self.send(signal_number)
        until(lambda: not os.path.exists(f"/proc/{self.pid}"), "containerd to end")

    def start(self):
        # As an orphan, like the first one, so that the node's init reaps it.
        subprocess.run(["setsid", "--fork", LAB / "containerd"], check=True)
        until(self._reconnects, "containerd to answer")

    def _reconnects(self):
        # An idle channel can take five seconds to notice that the server is back.
        self.cri.reconnect()
        return self.cri.answers()

    def remove_all_pods(self):
        for pod in self.cri.ListPodSandbox().items:
            self.cri.StopPodSandbox(id=pod.id)
            self.cri.RemovePodSandbox(id=pod.id)
