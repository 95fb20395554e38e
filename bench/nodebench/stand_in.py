"""Real cgroups, processes and overlays, listed by a stand-in for containerd: pods without the
shims and the networks that would make a thousand of them too much for the lab."""

import concurrent.futures
import ctypes
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc

from .parts import CGROUPS, HIERARCHIES, IS_V2, load_messages

SOCKET = "/run/stand-in.sock"
ROOT = Path("/var/lib/stand-in")
SNAPSHOTS = "io.containerd.snapshotter.v1.overlayfs"


def make_cgroup(cgroup: str, has_children: bool) -> None:
    for hierarchy in HIERARCHIES:
        (hierarchy / cgroup[1:]).mkdir()
    if IS_V2 and has_children:
        (CGROUPS / cgroup[1:] / "cgroup.subtree_control").write_text("+cpu +memory +io +pids")


def start_process(cgroup: str) -> int:
    make_cgroup(cgroup, has_children=False)
    pid = os.posix_spawn("/bin/busybox", ["sleep", "3600"], os.environ)
    for hierarchy in HIERARCHIES:
        (hierarchy / cgroup[1:] / "cgroup.procs").write_text(str(pid))
    return pid


def mount_layer(name: str) -> None:
    layer = ROOT / SNAPSHOTS / name
    for folder in "fs/etc", "fs/proc", "fs/sys", "fs/dev", "fs/run", "work":
        (layer / folder).mkdir(parents=True)
    rootfs = Path("/run/io.containerd.stand-in") / name / "rootfs"
    rootfs.mkdir(parents=True)
    options = f"lowerdir={ROOT}/image,upperdir={layer}/fs,workdir={layer}/work"
    if ctypes.CDLL(None).mount(b"overlay", bytes(rootfs), b"overlay", 0, options.encode()):
        raise OSError(f"cannot mount an overlay on {rootfs}")


class StandIn:
    def __init__(self) -> None:
        self.messages = load_messages("cri")
        self.containers = self.messages.ListContainersResponse()
        self.sandboxes = self.messages.ListSandboxesResponse()
        self.statuses: dict[bytes, bytes] = {}
        self.lists = {"ListContainers": b"", "ListPodSandbox": b""}
        for folder in ("image", SNAPSHOTS, "io.containerd.grpc.v1.cri/containers",
                       "io.containerd.grpc.v1.cri/sandboxes"):
            (ROOT / folder).mkdir(parents=True)
        make_cgroup("/kubepods", has_children=True)
        self.server = grpc.server(concurrent.futures.ThreadPoolExecutor(2), handlers=[self])
        self.server.add_insecure_port(f"unix://{SOCKET}")
        self.server.start()

    def grow_to(self, pods: int) -> None:
        for number in range(len(self.sandboxes.items), pods):
            cgroup = f"/kubepods/pod{number:032x}"
            make_cgroup(cgroup, has_children=True)
            sandbox = self.sandboxes.items.add()
            sandbox.metadata.uid = b"%032x" % number
            sandbox.metadata.namespace_name = b"team"
            self.start(sandbox, f"web-{number}", cgroup, self.messages.SandboxStatusResponse())
            for name in "app", "sidecar":
                container = self.containers.items.add(sandbox_id=sandbox.id,
                                                      state=self.messages.RUNNING)
                status = self.messages.ContainerStatusResponse()
                status.status.image.image = b"lab.test/busybox:1"
                self.start(container, name, cgroup, status)
                mount_layer(container.id.decode())
        self.lists = {"ListContainers": self.containers.SerializeToString(),
                      "ListPodSandbox": self.sandboxes.SerializeToString()}

    def start(self, item: Any, name: str, pod_cgroup: str, status: Any) -> None:
        item.id = b"%064x" % len(self.statuses)
        item.metadata.name = name.encode()
        item.created_at = time.time_ns()
        for number in range(6):  # about as much as kubelet gives each
            item.labels.add(key=b"io.kubernetes.label.number-%d" % number, value=item.id[:32])
        cgroup = f"{pod_cgroup}/{item.id.decode()}"
        info = {"pid": start_process(cgroup), "config": {"linux": {"cgroup_parent": pod_cgroup}},
                "runtimeSpec": {"linux": {"cgroupsPath": cgroup}}}
        status.info.add(key=b"info", value=json.dumps(info).encode())
        self.statuses[item.id] = status.SerializeToString()

    def service(self, call: Any) -> Any:
        """What gRPC calls to find a method's handler."""
        return grpc.unary_unary_rpc_method_handler(self.handler(call.method.rpartition("/")[2]))

    def handler(self, method: str) -> Callable[[bytes, Any], bytes]:
        if method.endswith("Status"):
            return lambda request, _: self.statuses[self.messages.IdRequest.FromString(request).id]
        if method == "ImageFsInfo":
            reply = self.messages.ImageFilesystemsResponse()
            reply.images.add().id.mount_point = bytes(ROOT / SNAPSHOTS)
            return lambda *_: bytes(reply.SerializeToString())
        return lambda *_: self.lists.get(method, b"")
