"""/stats/summary, against files and folders of known size."""
import os
import pathlib
import socket
import time

import pytest

from support import SECOND, KiB, MiB
from support.containerd import SOCKET
from support.cristat import Cristat, run_to_end
from support.disk import used_bytes
from support.pods import Pod
from support.wait import eventually
from support.web import by_name, free_port, unix_seconds

FILESYSTEM = {"time", "availableBytes", "capacityBytes", "usedBytes", "inodesFree", "inodes",
              "inodesUsed"}


@pytest.fixture(scope="module")
def app(containerd):
    """Has written 1 MiB to its own layer and 2 MiB to a volume, and a long log."""
    with Pod(containerd.cri, "writer", namespace="team") as pod:
        script = """dd if=/dev/zero of=/tmp/file bs=1M count=1
                    dd if=/dev/zero of=/scratch/file bs=1M count=2
                    seq 5000; echo ready; exec sleep 9999"""
        container = pod.run("app", script, mounts={"/scratch": pod.volume("empty-dir", "scratch")})
        container.wait_for_output("ready")
        (pod.folder / "etc-hosts").write_text("127.0.0.1 localhost\n")
        yield container


def test_names_and_times(cristat, app):
    pod = eventually(lambda: cristat.pod_summaries()["writer"])
    assert pod["podRef"] == {"name": "writer", "namespace": "team", "uid": app.pod.uid}
    container = eventually(lambda: by_name(cristat.pod_summaries()["writer"]["containers"])["app"])
    assert unix_seconds(container["startTime"]) == app.status().created_at // SECOND
    assert unix_seconds(pod["startTime"]) <= unix_seconds(container["startTime"])
    assert unix_seconds(container["cpu"]["time"]) == pytest.approx(time.time(), abs=10)
    assert cristat.get("/stats/summary").headers["Content-Type"].startswith("application/json")


def test_ephemeral_storage_adds_up_layer_logs_volume_and_hosts_file(cristat, app):
    def check():
        pod = cristat.pod_summaries()["writer"]
        container = by_name(pod["containers"])["app"]
        volume = by_name(pod["volume"])["scratch"]
        for part in (container["rootfs"], container["logs"], volume, pod["ephemeral-storage"]):
            assert part.keys() >= FILESYSTEM
        assert container["rootfs"]["usedBytes"] == used_bytes(app.writable_layer()) > MiB
        assert container["logs"]["usedBytes"] == pytest.approx(used_bytes(app.log), abs=4 * KiB)
        assert volume["usedBytes"] == used_bytes(next(app.pod.folder.glob("volumes/*/scratch")))
        assert volume["inodesUsed"] == 2
        parts = sum(part["usedBytes"] for part in (container["rootfs"], container["logs"], volume))
        assert pod["ephemeral-storage"]["usedBytes"] == pytest.approx(
            parts + used_bytes(app.pod.folder / "etc-hosts"), abs=4 * KiB)

    eventually(check)


def test_the_node(cristat):
    def check():
        node = cristat.summary()["node"]
        disk = os.statvfs("/var/lib")
        assert node["nodeName"] == "lab-node"
        assert node.keys() >= {"startTime", "cpu", "memory", "swap", "network", "rlimit"}
        for filesystem in (node["fs"], node["runtime"]["imageFs"], node["runtime"]["containerFs"]):
            assert filesystem.keys() >= FILESYSTEM
            assert filesystem["capacityBytes"] == disk.f_blocks * disk.f_frsize
        assert node["rlimit"]["maxpid"] == min(
            int(pathlib.Path("/proc/sys/kernel", name).read_text())
            for name in ("pid_max", "threads-max"))
        assert node["network"]["name"] == "eth0"

    eventually(check)


def test_only_cpu_and_memory(cristat, app):
    def check():
        summary = cristat.summary("?only_cpu_and_memory=true")
        pod = by_name(summary["pods"])["writer"]
        assert summary["node"].keys() - {"swap", "systemContainers"} == {
            "nodeName", "startTime", "cpu", "memory"}
        assert pod.keys() - {"swap"} == {"podRef", "startTime", "containers", "cpu", "memory"}
        assert by_name(pod["containers"])["app"].keys() - {"swap"} == {
            "name", "startTime", "cpu", "memory"}
        assert "rlimit" in cristat.summary("?only_cpu_and_memory=false")["node"]

    eventually(check)


def test_a_host_network_pod_shows_only_the_hosts_default_interface(cristat, app, new_pod):
    new_pod("on-host", host_network=True).run("app")

    def check():
        summary = cristat.summary()
        network = by_name(summary["pods"])["on-host"]["network"]
        assert "cni0" in by_name(summary["node"]["network"]["interfaces"])
        assert list(by_name(network["interfaces"])) == ["eth0"]
        assert (network["name"], network["txBytes"]) == \
            ("eth0", summary["node"]["network"]["txBytes"])

    eventually(check)


def test_only_running_containers_are_shown(cristat, new_pod):
    pod = new_pod("mixed")
    pod.run("job", "true").wait_for_exit()
    pod.create("waiting")
    pod.run("app")

    def check():
        assert list(by_name(cristat.pod_summaries()["mixed"]["containers"])) == ["app"]

    eventually(check)


def test_plain_http_leaves_loopback_only_when_told_to(tmp_path):
    port = free_port()
    flag = f"--http=192.0.2.2:{port}"  # the lab node's own address
    refused = run_to_end("serve", f"--listen=unix://{tmp_path}/s", "--runtime-endpoint=none", flag)
    assert refused.returncode == 2
    assert "--http-allow-remote" in refused.stderr

    with Cristat("--http-allow-remote", runtime=SOCKET, address="0.0.0.0") as allowed:
        socket.create_connection(("192.0.2.2", allowed.port)).close()
