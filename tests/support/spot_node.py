"""More nodes for the lab's cluster, each with a real kubelet and runtime: see tests/lab/spot-node.

    with SpotNode("spot-a") as node:
        apply(pod("shop", "web", container("app"), **node.placement))
        node.await_agent()
        node.vanish()
"""
import contextlib
import hashlib
import io
import itertools
import json
import os
import pathlib
import signal
import tarfile

from support import parts
from support.containerd import LAB, node_folder
from support.control_plane import get, kubectl
from support.cristat import DYNAMIC_BINARY
from support.process import Process, run
from support.wait import until

TOLERATION = {"key": "lab.test/spot", "operator": "Exists"}
_numbers = itertools.count(10)


def _tar(files=(), links=()):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, data in dict(files).items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        for name, target in dict(links).items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return packed.getvalue()


def _image_names():
    with tarfile.open(parts.package("cristat-image.tar")) as archive:
        return json.load(archive.extractfile("manifest.json"))[0]["RepoTags"]


def wrong_clock(folder, offset_seconds):
    """Returns a library for LD_PRELOAD that makes the clock of DYNAMIC_BINARY that much fast."""
    parts.program(DYNAMIC_BINARY, "./dev test")
    library = folder / f"clock{offset_seconds:+}.so"
    run("cc", "-shared", "-fPIC", f"-DOFFSET_SECONDS={offset_seconds}", "-o", library,
        LAB / "wrong-clock.c")
    return library


def _image_with_preload(library):
    """The chart's image by name. Its programs are links to those that the agent has under /host."""
    layer = _tar({"preload.so": library.read_bytes()},
                 {"lib": "/host/lib", "lib64": "/host/lib64", "usr/lib": "/host/usr/lib",
                  "usr/bin/cristat": f"/host{os.path.realpath(DYNAMIC_BINARY)}"})
    config = {
        "architecture": run("dpkg", "--print-architecture").strip(), "os": "linux",
        "config": {"Entrypoint": ["cristat"], "Cmd": ["serve"],
                   "Env": ["PATH=/usr/bin", "LD_PRELOAD=/preload.so"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}}
    manifest = [{"Config": "config.json", "RepoTags": _image_names(), "Layers": ["layer.tar"]}]
    return _tar({"manifest.json": json.dumps(manifest).encode(), "layer.tar": layer,
                 "config.json": json.dumps(config).encode()})


class SpotNode(Process):
    """A node that is Ready inside a `with` block, and afterwards gone with its pods.

    agent:        False keeps the chart's agent from starting, until `start_agent`.
    clock_offset: the seconds by which the agent's clock is fast, or slow if negative. Kubelet and
                  the runtime keep the right time, so their timestamps seem off to that agent.
    """

    def __init__(self, name, agent=True, clock_offset=0):
        super().__init__(name)
        self.number = next(_numbers)
        self.address = f"192.0.2.{self.number}"
        self.files = node_folder() / f"spot{self.number}/folder"  # its $NODE
        self.recording = self.files / "root/var/lib/cristat"
        # Fields of a pod's spec.
        self.placement = {"nodeSelector": {"kubernetes.io/hostname": name},
                          "tolerations": [TOLERATION]}
        self.command = [LAB / "spot-node", name, str(self.number)]
        if agent:
            self.command.append(self._image(clock_offset))

    def _image(self, clock_offset):
        if not clock_offset:
            return parts.package("cristat-image.tar")
        image = self.folder / "image.tar"
        image.write_bytes(_image_with_preload(wrong_clock(self.folder, clock_offset)))
        return image

    def is_up(self):
        if not self.files.exists():
            return False
        nodes = get("nodes", f"--field-selector=metadata.name={self.name}")["items"]
        return any(condition["type"] == "Ready" and condition["status"] == "True"
                   for node in nodes for condition in node["status"]["conditions"])

    def run(self, *command):
        """Runs a command on the node, and returns what it printed."""
        unshare, = run("pgrep", "--parent", self.child.pid).split()
        init, = run("pgrep", "--parent", unshare).split()
        return run("nsenter", "--target", init, "--all", *command)

    def pods(self, *selection):
        return get("pods", "-A", f"--field-selector=spec.nodeName={self.name}", *selection)["items"]

    def agent_pods(self):
        return self.pods("-l", "app.kubernetes.io/name=cristat")

    def agent_pid(self):
        """As this test sees it. None if no agent runs."""
        # Its cgroup is below the node's, which has the name of the node's folder.
        cgroup = f"/{self.files.resolve().name}/kubepods/"
        for process in pathlib.Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cmdline").read_bytes().startswith(b"cristat\0serve") and \
                        cgroup in (process / "cgroup").read_text():
                    return int(process.name)
        return None

    def await_agent(self):
        """Until its process runs. It reaches the server a moment later."""
        return until(self.agent_pid, f"the agent of {self.name}", seconds=60)

    def agent_log(self):
        return "".join(path.read_text() for path in sorted(
            self.files.glob("root/var/log/pods/*/cristat/*.log")))

    def stop_agent(self, signal_number=signal.SIGTERM):
        """It stays down, since the node no longer has its image. The recording stays."""
        pid = self.await_agent()
        self.run("ctr", "-n", "k8s.io", "images", "remove", *_image_names())
        os.kill(pid, signal_number)
        until(lambda: not os.path.exists(f"/proc/{pid}"), "the agent to end")

    def start_agent(self, clock_offset=0):
        self.run("env", f"LAB_RUNTIME={os.environ['LAB_RUNTIME']}", LAB / "import-image",
                 self._image(clock_offset))
        # A new pod does not wait for kubelet's back-off.
        self._delete_pods(self.agent_pods())
        self.await_agent()

    @contextlib.contextmanager
    def unplugged(self):
        """Nothing gets in or out, and nobody is told. Pods and the agent go on."""
        self._drop_packets("-I")
        try:
            yield
        finally:
            self._drop_packets("-D")

    def _drop_packets(self, verb):
        for chain, side in ("INPUT", "-i"), ("FORWARD", "-i"), ("FORWARD", "-o"), ("OUTPUT", "-o"):
            run("iptables", verb, chain, side, f"spot{self.number}", "-j", "DROP")

    def power_off(self):
        """Without notice: not even a connection is closed. The Node and its Pods stay listed."""
        run("ip", "link", "set", f"spot{self.number}", "down")
        self.stop()

    def delete(self):
        """What a cloud's controller does, and the pods' garbage collector a minute later."""
        kubectl("delete", "node", self.name, "--ignore-not-found")
        self._delete_pods(self.pods())

    def vanish(self):
        self.power_off()
        self.delete()

    @staticmethod
    def _delete_pods(pods):
        for where, group in itertools.groupby(pods, lambda pod: pod["metadata"]["namespace"]):
            kubectl("delete", "pods", "-n", where, *(pod["metadata"]["name"] for pod in group),
                    "--force", "--ignore-not-found", "--wait=false")

    def close(self):
        if self.running():
            print(f"--- end of the log of the agent of {self.name}",
                  *self.agent_log().splitlines()[-20:], sep="\n")
            self.stop()
        self.delete()
