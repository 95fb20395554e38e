"""Pods made straight through CRI, with the labels, cgroups and folders that kubelet would give.

A kubelet removes pods that it does not know, so these cannot be used beside one.
"""
import json
import pathlib
import shutil
import uuid

from support import cgroups
from support.containerd import IMAGE, IS_CRIO, stop_pod
from support.cri import messages
from support.wait import SLOWDOWN, until

IDLE = "exec sleep 9999"
BURN = "while :; do :; done"


def hold(mebibytes, then=IDLE, source="/dev/zero"):
    """A script that keeps that much anonymous memory while `then` runs: dd blocks on its pipe."""
    return f"dd if={source} bs={mebibytes}M count=1 | {{ head -c 1 >/dev/null; {then}; }}"


def limits(millicores=0, memory=0, swap=0):
    return {"cpu_period": 100_000, "cpu_quota": millicores * 100, "cpu_shares": 1024,
            "memory": memory, "memory_and_swap": memory + swap}


class Pod:
    def __init__(self, cri, name, namespace="lab", labels=None, host_network=False, handler="",
                 cgroup_parent=None, host_pid=False):
        """`handler` is one of those in tests/lab/containerd."""
        self.cri, self.name, self.namespace = cri, name, namespace
        self.uid = str(uuid.uuid4())
        self.cgroup = f"/kubepods/burstable/pod{self.uid}"
        if handler.endswith("-systemd"):
            self.cgroup = ("/kubepods.slice/kubepods-burstable.slice/"
                           f"kubepods-burstable-pod{self.uid.replace('-', '_')}.slice")
        self.folder = pathlib.Path("/var/lib/kubelet/pods", self.uid)
        self.log_folder = pathlib.Path("/var/log/pods", f"{namespace}_{name}_{self.uid}")
        self.identity = {"io.kubernetes.pod.name": name, "io.kubernetes.pod.namespace": namespace,
                         "io.kubernetes.pod.uid": self.uid}
        self.namespaces = {"network": "NODE" if host_network else "POD",
                           "pid": "NODE" if host_pid else "CONTAINER"}
        self.plan = {
            "metadata": {"name": name, "uid": self.uid, "namespace": namespace},
            "hostname": "" if host_network else "pod",
            "log_directory": str(self.log_folder),
            "labels": self.identity | (labels or {}),
            "annotations": {"note": "of the pod"},
            "linux": {"cgroup_parent": cgroup_parent or self.cgroup,
                      "security": {"namespaces": self.namespaces}},
        }
        self.folder.mkdir(parents=True)
        self.log_folder.mkdir(parents=True)
        self.id = cri.RunPodSandbox(plan=self.plan, handler=handler).id

    def create(self, name, script=IDLE, **options):
        return Container(self, name, script, **options)

    def run(self, name, script=IDLE, **options):
        container = self.create(name, script, **options)
        self.cri.StartContainer(id=container.id)
        return container

    def volume(self, plugin, name):
        """Makes a volume's folder where kubelet would."""
        folder = self.folder / "volumes" / f"kubernetes.io~{plugin}" / name
        folder.mkdir(parents=True)
        return folder

    def stop(self):
        stop_pod(self.cri, self.id)

    def remove(self):
        if not self.folder.exists():
            return
        self.stop()
        self.cri.RemovePodSandbox(id=self.id)
        cgroups.remove(self.cgroup)
        shutil.rmtree(self.folder)
        shutil.rmtree(self.log_folder)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()


class Container:
    def __init__(self, pod, name, script, attempt=0, labels=None, env=None, mounts=None,
                 image=IMAGE, **resources):
        """`mounts` maps paths inside to paths outside; `resources` are those of `limits`."""
        self.pod, self.cri, self.name = pod, pod.cri, name
        self.log = pod.log_folder / name / f"{attempt}.log"
        self.log.parent.mkdir(exist_ok=True)
        self.id = self.cri.CreateContainer(pod_id=pod.id, pod_plan=pod.plan, plan={
            "metadata": {"name": name, "attempt": attempt},
            "image": {"name": image, "as_written": image},
            "command": ["sh", "-c", script],
            "environment": [{"key": key, "value": value} for key, value in (env or {}).items()],
            "mounts": [{"inside": key, "outside": str(at)} for key, at in (mounts or {}).items()],
            "labels": pod.identity | {"io.kubernetes.container.name": name} | (labels or {}),
            "annotations": {"io.kubernetes.container.restartCount": str(attempt)},
            "log_path": f"{name}/{attempt}.log",
            "linux": {"limits": limits(**resources), "security": {"namespaces": pod.namespaces}},
        }).id
        self.cgroup = f"{pod.cgroup}/{'crio-' if IS_CRIO else ''}{self.id}"
        self.name_label = (f"k8s_{name}_{pod.name}_{pod.namespace}_{pod.uid}_{attempt}"
                           if IS_CRIO else self.id)

    def exec(self, script):
        outcome = self.cri.ExecSync(id=self.id, words=["sh", "-c", script], timeout=15 * SLOWDOWN)
        assert outcome.exit_code == 0, outcome.stderr
        return outcome.stdout.decode()

    def wait_for_output(self, line):
        until(lambda: f" {line}\n" in self.log.read_text(), f"{self.name} to print {line}")

    def status(self):
        return self.cri.ContainerStatus(id=self.id).status

    def wait_for_exit(self):
        until(lambda: self.status().state == messages.EXITED, f"{self.name} to end")
        return self.status().exit_code

    def pid(self):
        return json.loads(self.cri.ContainerStatus(id=self.id, verbose=True).info["info"])["pid"]

    def writable_layer(self):
        """The folder on the node that takes the container's writes."""
        mounts = pathlib.Path(f"/proc/{self.pid()}/mounts").read_text()
        return mounts.partition("upperdir=")[2].partition(",")[0]

    def stop(self):
        self.cri.StopContainer(id=self.id)

    def remove(self):
        self.cri.RemoveContainer(id=self.id)
