"""The lab node's runtime. With LAB_RUNTIME=crio, CRI-O takes containerd's place in every test."""
import os
import pathlib
import signal
import subprocess

from support.cri import Cri
from support.wait import until

LAB = pathlib.Path(__file__).parents[1] / "lab"
RUNTIME = os.environ.get("LAB_RUNTIME", "containerd")
IS_CRIO = RUNTIME == "crio"
RUNTIME_NAME = "cri-o" if IS_CRIO else "containerd"
SOCKET = f"/run/{RUNTIME}/{RUNTIME}.sock"
IMAGE = "lab.test/busybox:1"


def node_folder():
    return pathlib.Path(os.environ["NODE"])


def import_image(archive):
    return subprocess.check_output([LAB / "import-image", archive], text=True)


def stop_pod(cri, pod_id):
    # CRI-O gives a pod's containers the call's whole deadline to end by themselves.
    for container in cri.ListContainers().items if IS_CRIO else []:
        if container.pod_id == pod_id:
            cri.StopContainer(id=container.id)
    cri.StopPodSandbox(id=pod_id)


class Containerd:
    """The containerd that tests/lab/node has started. Containers outlive a stop."""

    endpoint = f"unix://{SOCKET}"

    def __init__(self):
        self.cri = Cri(SOCKET)
        until(self.cri.answers, "containerd to answer")

    @property
    def pid(self):
        return int((node_folder() / f"{RUNTIME}.pid").read_text())

    def send(self, signal_number):
        os.kill(self.pid, signal_number)

    def stop(self, signal_number=signal.SIGTERM):
        self.send(signal_number)
        until(lambda: not os.path.exists(f"/proc/{self.pid}"), "containerd to end")

    def start(self):
        # As an orphan, like the first one, so that the node's init reaps it.
        subprocess.run(["setsid", "--fork", LAB / RUNTIME], check=True)
        until(self._reconnects, "containerd to answer")

    def _reconnects(self):
        # An idle channel can take five seconds to notice that the server is back.
        self.cri.reconnect()
        return self.cri.answers()

    def remove_all_pods(self):
        for pod in self.cri.ListPodSandbox().items:
            stop_pod(self.cri, pod.id)
            self.cri.RemovePodSandbox(id=pod.id)
