"""A stand-in for CRI-O on the lab node, which Debian does not package.

The cgroups, overlays, network namespaces and processes are real, and are named and described as
CRI-O 1.34 does it. Only the daemon is missing.
With LAB_RUNTIME=crio, the other tests use a real one.
"""
import contextlib
import json
import os
import pathlib
import secrets
import shutil
import signal
import subprocess
import time
import uuid

import grpc

from support import cgroups
from support.containerd import IMAGE, node_folder
from support.cri import IMAGE_SERVICE, RUNTIME_SERVICE, messages
from support.stand_in import StandIn, replying
from support.wait import until

SOCKET = pathlib.Path("/run/crio/crio.sock")
STORAGE = pathlib.Path("/var/lib/containers/storage")
V1_HIERARCHIES = ("cpu", "cpuacct", "memory", "pids", "blkio")


def _folders(cgroup):
    return {cgroups.folder(cgroup, name).resolve() for name in V1_HIERARCHIES}


def _make_cgroup(cgroup):
    for folder in _folders(cgroup):
        folder.mkdir(parents=True, exist_ok=True)
        for above in reversed(folder.parents):
            if cgroups.V2 and above.is_relative_to(cgroups.ROOT):
                (above / "cgroup.subtree_control").write_text("+cpu +memory +pids")


def _info(**document):
    return {"info": json.dumps(document)}


class Pod:
    def __init__(self, crio, name, handler, keeps_pause):
        self.crio, self.name, self.id = crio, name, secrets.token_hex(32)
        uid = str(uuid.uuid4())
        self.cgroup = self.parent = f"/kubepods/burstable/pod{uid}"
        if crio.driver == "systemd":
            self.parent = f"kubepods-burstable-pod{uid.replace('-', '_')}.slice"
            self.cgroup = f"/kubepods.slice/kubepods-burstable.slice/{self.parent}"
        self.labels = {"io.kubernetes.pod.name": name, "io.kubernetes.pod.namespace": "lab",
                       "io.kubernetes.pod.uid": uid}
        self.entry = {"id": self.id, "metadata": {"name": name, "uid": uid, "namespace": "lab"},
                      "created_at": time.time_ns(), "labels": self.labels}

        self.netns = f"/var/run/netns/{uid}"
        subprocess.run(["ip", "netns", "add", uid], check=True)
        crio.cleanup.callback(subprocess.run, ["ip", "netns", "delete", uid], check=True)
        for command in ("link add eth0 type veth peer name veth0", "link set veth0 up",
                        "address add 198.51.100.2/24 dev eth0", "link set eth0 up",
                        "neighbour add 198.51.100.1 lladdr 02:00:00:00:00:01 dev eth0"):
            subprocess.run(["ip", "-netns", uid, *command.split()], check=True)

        # A dropped pause container leaves a cgroup that never holds a process, and no PID.
        # It is no scope under either driver.
        pause = {}
        if keeps_pause:
            process = self.spawn(self.cgroup_of(self.id), "sleep", "9999")
            pause = {"image": "lab.test/pause:1", "pid": process.pid}
        else:
            _make_cgroup(f"{self.cgroup}/crio-{self.id}")
        self.info = _info(**pause, runtimeSpec=self.spec(self.id, "/nowhere", {
            "io.kubernetes.cri-o.CgroupParent": self.parent,
            "io.kubernetes.cri-o.RuntimeHandler": handler}))

    def cgroup_of(self, name):
        return f"{self.cgroup}/crio-{name}" + (".scope" if self.crio.driver == "systemd" else "")

    def spec(self, container_id, root, annotations):
        path = (f"{self.parent}:crio:{container_id}" if self.crio.driver == "systemd"
                else self.cgroup_of(container_id))
        return {"root": {"path": root}, "annotations": annotations, "linux": {
            "cgroupsPath": path, "namespaces": [{"type": "network", "path": self.netns}]}}

    def spawn(self, cgroup, *command, in_pod=True):
        _make_cgroup(cgroup)
        join = "".join(f"echo $$ >{folder}/cgroup.procs; " for folder in _folders(cgroup))
        enter = f"nsenter --net={self.netns}" if in_pod else ""
        process = subprocess.Popen(
            ["sh", "-ec", f'{join} exec {enter} sh -c \'echo; exec "$@"\' sh "$@"', "sh", *command],
            stdout=subprocess.PIPE, start_new_session=True)
        process.stdout.readline()
        self.crio.cleanup.callback(_end, process)
        return process

    def run(self, name, script, guest_usage=None, has_cgroup=True, has_many_layers=False):
        """With `guest_usage` it runs as if in a VM: the host has no process, only those figures."""
        container = Container(self, name, script, guest_usage, has_cgroup, has_many_layers)
        self.crio.containers[container.id] = container
        return container


def _end(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


class Container:
    def __init__(self, pod, name, script, guest_usage, has_cgroup, has_many_layers):
        self.id, self.guest_usage, self.process = secrets.token_hex(32), guest_usage, None
        self.cgroup = pod.cgroup_of(self.id)
        self.name_label = f"k8s_{name}_{pod.name}_lab_{pod.entry['metadata']['uid']}_0"
        if guest_usage:  # Kubelet has no series of such a container to be like.
            self.name_label = self.id
        self.entry = {"id": self.id, "pod_id": pod.id, "metadata": {"name": name},
                      "state": "RUNNING", "created_at": time.time_ns(),
                      "labels": pod.labels | {"io.kubernetes.container.name": name}}

        layer = STORAGE / "overlay" / secrets.token_hex(32)  # not the container's ID
        self.writable_layer, merged = layer / "diff", layer / "merged"
        for folder in (self.writable_layer / "dev", layer / "work", merged):
            folder.mkdir(parents=True)
        # If the layers' paths would overflow the mount's options, they are made relative.
        named = layer.name if has_many_layers else layer
        subprocess.run(["mount", "-t", "overlay", "overlay", merged, "-o",
                        f"lowerdir={node_folder()}/image/layer,upperdir={named}/diff,"
                        f"workdir={named}/work"], check=True, cwd=layer.parent)
        pod.crio.cleanup.callback(subprocess.run, ["umount", "--lazy", merged], check=True)
        subprocess.run(["mount", "--bind", "/dev", merged / "dev"], check=True)

        if guest_usage is None:
            if pod.crio.driver == "systemd":
                pod.spawn(pod.cgroup_of(f"conmon-{self.id}"), "sleep", "9999", in_pod=False)
            # crun, CRI-O's default, goes one level deeper under systemd.
            leaf = self.cgroup + ("/container" if pod.crio.driver == "systemd" else "")
            self.process = pod.spawn(leaf, "chroot", merged, "/bin/sh", "-c", script)
        elif has_cgroup:
            _make_cgroup(self.cgroup)
        self.info = _info(sandboxID=pod.id, pid=self.process.pid if self.process else 0,
                          runtimeSpec=pod.spec(self.id, str(merged), {}))

    def wait_for_output(self, line):
        assert self.process.stdout.readline().decode() == line + "\n"

    def stop(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.entry["state"] = "EXITED"
        # With the cgroupfs driver, the cgroup stays until the container is removed.
        if self.cgroup.endswith(".scope"):
            until(lambda: _is_gone(self.cgroup), "the container's processes to end")


def _is_gone(cgroup):
    with contextlib.suppress(OSError):
        cgroups.remove(cgroup)
        return True


class Crio(StandIn):
    """`driver` is "cgroupfs" or "systemd". It has stats only for containers in VMs."""

    def __init__(self, driver):
        super().__init__(SOCKET)
        self.driver, self.pods, self.containers = driver, {}, {}
        self.cleanup = contextlib.ExitStack()
        version = messages.VersionInfo(runtime_name="cri-o", runtime_version="1.34.11")
        self.methods[RUNTIME_SERVICE + "Version"] = replying(version.SerializeToString())
        for path, answer in {
            RUNTIME_SERVICE + "ListPodSandbox":
                lambda _: messages.PodList(items=[p.entry for p in list(self.pods.values())]),
            RUNTIME_SERVICE + "ListContainers": lambda _: messages.ContainerList(
                items=[c.entry for c in list(self.containers.values())]),
            RUNTIME_SERVICE + "PodSandboxStatus":
                lambda asked: messages.PodInspection(info=self.pods[asked.id].info),
            RUNTIME_SERVICE + "ContainerStatus": self._container_status,
            RUNTIME_SERVICE + "ContainerStats": self._container_stats,
            IMAGE_SERVICE + "ImageFsInfo": self._filesystems,
        }.items():
            self.methods[path] = _unary(answer)

    def add_pod(self, name, handler="", keeps_pause=False):
        pod = Pod(self, name, handler, keeps_pause)
        self.pods[pod.id] = pod
        return pod

    def _container_status(self, asked):
        container = self.containers[asked.id]
        return messages.Inspection(
            status={"state": container.entry["state"], "image": {"name": IMAGE}},
            info=container.info if asked.verbose else {})

    def _container_stats(self, asked):
        cpu, memory = self.containers[asked.id].guest_usage
        now = time.time_ns()
        return messages.OneContainerUsage(stats={
            "attributes": {"id": asked.id},
            "cpu": {"timestamp": now, "usage_core_nano_seconds": {"value": cpu}},
            "memory": {"timestamp": now, "working_set_bytes": {"value": memory},
                       "usage_bytes": {"value": memory}}})

    def _filesystems(self, _):
        images = {"timestamp": time.time_ns(), "used_bytes": {"value": 4096},
                  "fs_id": {"mountpoint": f"{STORAGE}/overlay-images"}}
        return messages.Filesystems(of_images=[images], of_containers=[images])

    def __enter__(self):
        SOCKET.parent.mkdir(exist_ok=True)
        for folder in STORAGE / "overlay-images", pathlib.Path("/var/lib/kubelet/pods"):
            folder.mkdir(parents=True, exist_ok=True)
        return super().__enter__()

    def __exit__(self, *_):
        super().__exit__()
        self.cleanup.close()
        for pod in self.pods.values():
            until(lambda: _is_gone(pod.cgroup), "the pod's processes to end")
        shutil.rmtree(STORAGE)
        shutil.rmtree(SOCKET.parent)


def _unary(answer):
    def method(requests, context):
        try:
            yield answer(messages.Inspect.FromString(next(requests))).SerializeToString()
        except (KeyError, TypeError):
            context.abort(grpc.StatusCode.UNKNOWN, "the stand-in has no such thing")

    return method
