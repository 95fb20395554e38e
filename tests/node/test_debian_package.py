"""The .deb under systemd: installed, put in front of kubelet's runtime, upgraded and removed."""
import contextlib
import os
import pathlib

import pytest

from support import MiB, parts
from support.cri import Cri, messages
from support.health import READERS, errors, readers
from support.kubelet import STATS_FROM_CRI, Kubelet, container
from support.process import run
from support.wait import eventually, until
from support.web import WebServer, by_name

pytestmark = pytest.mark.systemd
SOCKET = "/run/cristat/cristat.sock"


class Service(WebServer):
    port = 10275

    def pid(self):
        return int(run("systemctl", "show", "--value", "-p", "MainPID", "cristat.service"))

    def calls(self, outcome):
        return self.scrape().value("cristat_cri_calls_total", outcome=outcome)


@pytest.fixture
def package():
    if "LAB_SLOWDOWN" not in os.environ:
        parts.lacking("it installs a package, so needs the lab's VM: use `tests/run systemd`")
    # The node's /var/lib is empty, and the machine that its files come from may forbid services.
    for folder in "updates", "info":
        pathlib.Path("/var/lib/dpkg", folder).mkdir(parents=True)
    pathlib.Path("/var/lib/dpkg/status").touch()
    pathlib.Path("/usr/sbin/policy-rc.d").unlink(missing_ok=True)
    return parts.package("cristat_*_amd64.deb")


def restart(kubelet, *flags):
    kubelet.stop()
    kubelet.command[1:] = flags
    kubelet.start()


def test_kubelet_goes_inline_and_back_and_no_pod_restarts(containerd, package):
    def containers():
        return {(item.id, item.state) for item in containerd.cri.ListContainers().items}

    service = Service()
    with Kubelet(containerd) as kubelet:
        name = kubelet.add_pod("web", container(
            "app", "mkdir -m 700 /tmp/own; dd if=/dev/zero of=/tmp/own/file bs=1M count=2; "
            "exec httpd -f -p 8080", securityContext={"runAsUser": 1000},
            volumeMounts=[{"name": "tmp", "mountPath": "/tmp"}],
            resources={"requests": {"cpu": "150m"}}), volumes=[{"name": "tmp", "emptyDir": {}}])
        kubelet.wait_until_ready(name)
        at_first = containers()
        assert [state for _, state in at_first] == [messages.RUNNING]

        run("dpkg", "--install", package)
        for state in "active", "enabled":
            assert run("systemctl", f"is-{state}", "cristat.socket", "cristat") == f"{state}\n" * 2
        with open("/etc/default/cristat", "a") as settings:
            settings.write(f"CRISTAT_HTTP=127.0.0.1:{service.port}\n")
        run("systemctl", "restart", "cristat")
        until(lambda: service.status("/readyz") == 200, "the service")
        assert service.calls("forwarded") == 0, "the package has changed kubelet"
        status = pathlib.Path(f"/proc/{service.pid()}/status").read_text()
        assert "CapEff:\t0000000000080004" in status and "Seccomp:\t2" in status
        assert readers(service.scrape()) == dict.fromkeys(READERS, "")

        def check_figures():
            assert by_name(service.pod_summaries()[name]["volume"])["tmp"]["usedBytes"] > 2 * MiB
            scrape = service.scrape("/metrics/cadvisor")
            assert scrape.value("container_sockets", container="app") == 1

        eventually(check_figures)
        assert errors(service.scrape()) == 0
        assert "agree with the runtime's for 1 of 1" in run("cristat", "check")
        assert '"cpuRequestCores":0.15,' in run("cristat", "top", "-o", "json")

        eventually(lambda: run("cristat", "history", "--filter=web"))
        # The unit mounts the folder, so only a new process can reach its successor.
        before_removal = service.pid()
        run("rm", "-r", "/var/lib/cristat")
        until(lambda: service.pid() not in (0, before_removal), "the agent to start anew")
        eventually(lambda: run("cristat", "history", "--filter=web"))
        assert os.stat("/var/lib/cristat").st_mode & 0o777 == 0o700

        restart(kubelet, f"--container-runtime-endpoint=unix://{SOCKET}", STATS_FROM_CRI)
        until(lambda: name in kubelet.pod_summaries(), "kubelet to report the pod")
        assert service.calls("forwarded") > 0 and service.calls("answered") > 0
        before_upgrade, socket_inode = service.pid(), os.stat(SOCKET).st_ino
        run("dpkg", "--install", package)
        with contextlib.closing(Cri(SOCKET)) as cri:
            assert cri.Version().runtime_name == "containerd"  # it waits, and does not fail
        assert service.pid() != before_upgrade and os.stat(SOCKET).st_ino == socket_inode
        assert "Point kubelet back" in run("dpkg", "--remove", "cristat", status=1)
        until(lambda: name in kubelet.pod_summaries(), "kubelet to report the pod")

        restart(kubelet)
        run("dpkg", "--purge", "cristat")
        assert service.status("/healthz") is None and not os.path.exists("/var/lib/cristat")
        assert not list(pathlib.Path("/etc").glob("systemd/system/*/cristat*"))
        kubelet.wait_until_ready(name)
        assert containers() == at_first
