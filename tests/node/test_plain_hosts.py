"""Without Kubernetes, real Docker and Podman containers and systemd units go by their names."""
import contextlib
import json
import subprocess

import pytest

from support import cgroups, parts
from support.containerd import IMAGE, node_folder
from support.cristat import run_to_end
from support.process import Process, run
from support.wait import eventually

SYSTEMD = pytest.mark.systemd
DRIVERS = ["cgroupfs", pytest.param("systemd", marks=SYSTEMD)]


class Docker(Process):
    def __init__(self, driver):
        super().__init__("dockerd")
        self.client = [parts.program("docker", "docker.io"), f"--host=unix://{self.folder}/socket"]
        self.command = [parts.program("dockerd", "docker.io"), *self.client[1:], "--bridge=none",
                        "--iptables=false", "--ip-forward=false", "--oom-score-adjust=0",
                        f"--exec-opt=native.cgroupdriver={driver}"]

    def is_up(self):
        return subprocess.run([*self.client, "version"], capture_output=True).returncode == 0


@contextlib.contextmanager
def running(client, name):
    """Gives the container's ID."""
    run(*client, "load", "-i", node_folder() / "image.tar")
    try:
        yield run(*client, "run", "--detach", f"--name={name}", "--network=none",
                  "--security-opt=apparmor=unconfined", "--ulimit=nofile=1024",
                  "--ulimit=nproc=1024", "--stop-signal=KILL", IMAGE).strip()
    finally:
        run(*client, "rm", "--force", name)


def assert_named(cristat, kind, name, in_path):
    def top(*flags):
        return run_to_end("top", f"--agent={cristat.endpoint}", *flags).stdout

    def check():
        assert name in [line.split()[0] for line in top("--once").splitlines()]
        row, = (row for row in json.loads(top("-o", "json", f"--filter={in_path}"))["pods"]
                if row.get("displayName") == name)
        assert row["name"].startswith("/") and row["workingSetBytes"] > 0
        assert cristat.scrape().one("cristat_pod_info", workload=name,
                                    workload_kind=kind).labels["pod"] == row["name"]

    eventually(check, also=[ValueError])


@pytest.mark.parametrize("driver", DRIVERS)
def test_docker(start_cristat, driver):
    with Docker(driver) as docker, running(docker.client, "shop-web") as container:
        cristat = start_cristat()
        assert_named(cristat, "Docker", "shop-web", container)
        assert cristat.scrape("/metrics/cadvisor").one("container_memory_rss", image=IMAGE)
    cgroups.remove("/docker")


@pytest.mark.parametrize("driver", DRIVERS)
def test_podman(start_cristat, driver):
    podman = [parts.program("podman", "podman"), f"--cgroup-manager={driver}", "--runtime=runc",
              "--events-backend=none",
              "--storage-opt=overlay.skip_mount_home=true"]  # It may leave that mount behind.
    with running(podman, "shop-db") as container:
        assert_named(start_cristat(), "Podman", "shop-db", container)


@SYSTEMD
def test_a_unit(start_cristat):
    assert_named(start_cristat(), "Unit", "dbus.service", "system.slice")
