"""`cristat check` on a sound node, and on one with each thing wrong."""
import re
import shutil
import subprocess

import pytest

from support.containerd import SOCKET
from support.cristat import BINARY, Cristat
from support.pods import BURN, Pod


@pytest.fixture(scope="module", autouse=True)
def app(containerd):
    with Pod(containerd.cri, "web") as pod:
        yield pod.run("app", BURN, millicores=100)


def check(*flags, under=(), binary=BINARY):
    """The exit status, and each subject's verdict and text with its advice."""
    result = subprocess.run([*under, binary, "check", *flags], capture_output=True, text=True)
    found = re.findall(r"(?m)^(ok|skip|warn|FAIL) +([\w-]+) +(.*)\n( {19}.*)?", result.stdout)
    for verdict, _, _, advice in found:
        assert bool(advice) == (verdict in ("warn", "FAIL")), result.stdout
    assert result.stdout.endswith("is ready.\n") == (result.returncode == 0)
    return result.returncode, {subject: f"{verdict} {text}{advice}"
                               for verdict, subject, text, advice in found}


@pytest.mark.v2
def test_a_sound_node_with_an_agent(cristat):
    status, found = check(f"--agent={cristat.endpoint}")
    assert status == 0, found
    assert found["runtime"].startswith("ok containerd")
    assert found["driver"].startswith("ok cgroupfs, with the cgroups of 1 of 1")
    assert found["figures"].startswith("ok") and "1 of 1" in found["figures"]
    assert found["permissions"].startswith("ok")


def test_no_agent_is_no_failure_unless_one_is_named(tmp_path):
    status, found = check()
    assert (status, found["agent"]) == (0, "skip none is running")
    status, found = check(f"--agent=unix://{tmp_path}/absent")
    assert status == 1 and "No such file" in found["agent"]
    assert "is not cristat" in check(f"--agent=unix://{SOCKET}")[1]["agent"]


def test_an_agent_that_reads_the_wrong_cgroups(start_cristat, app, tmp_path):
    folder = tmp_path / app.cgroup.lstrip("/")
    folder.mkdir(parents=True)
    (tmp_path / "cgroup.controllers").write_text("cpu memory\n")
    (folder / "cpu.stat").write_text("usage_usec 5\n")
    agent = start_cristat(f"--cgroup-root={tmp_path}", runtime=SOCKET)
    status, found = check(f"--agent={agent.endpoint}")
    assert status == 1 and found["figures"].startswith("FAIL") and "5000 ns" in found["figures"]


def test_an_agent_without_memory_figures_is_not_said_to_agree(start_cristat):
    agent = start_cristat("--period=memory=off", runtime=SOCKET)
    assert check(f"--agent={agent.endpoint}")[1]["figures"].startswith("warn CPU agrees")


def test_it_takes_the_runtime_that_the_agent_has(start_cristat, tmp_path):
    (tmp_path / "other.sock").symlink_to(SOCKET)
    agent = start_cristat(runtime=tmp_path / "other.sock")
    assert "other.sock" in check(f"--agent={agent.endpoint}")[1]["runtime"]


def test_a_wrong_kubelet_root():
    assert check("--kubelet-root=/absent")[1]["permissions"].startswith("warn disk figures")


def test_a_missing_controller(tmp_path):
    (tmp_path / "cgroup.controllers").write_text("cpu io pids\n")
    status, found = check(f"--cgroup-root={tmp_path}")
    assert status == 1 and found["cgroups"].startswith("FAIL v2, without memory")
    assert found["driver"].startswith("FAIL no cgroup was found for 1 of 1")


def test_a_missing_runtime(tmp_path):
    status, found = check(f"--runtime-endpoint=unix://{tmp_path}/absent")
    assert status == 1 and found["runtime"].startswith("FAIL") and "absent" in found["runtime"]


def test_drivers_that_differ(containerd):
    with Pod(containerd.cri, "odd", cgroup_parent="kubepods-podx.slice") as pod:
        pod.run("app")
        status, found = check()
    assert status == 1 and "SystemdCgroup = true" in found["driver"]


def test_a_user_who_is_not_root():
    copy = shutil.copy(BINARY, "/run/cristat-copy")  # the build may be in a private home
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    status, found = check(under=as_nobody, binary=copy)
    assert status == 1
    assert found["permissions"].startswith("FAIL") and found["runtime"].startswith("FAIL")

    with Cristat(runtime=SOCKET, listen=False):
        assert "may be running on" in check(under=as_nobody, binary=copy)[1]["agent"]
    shutil.rmtree("/run/cristat")


@pytest.mark.parametrize("limit, verdict", [(200, "FAIL"), (1024, "warn"), (8192, "ok")])
def test_the_descriptor_limit(limit, verdict):
    status, found = check(under=["prlimit", f"--nofile={limit}"])
    assert found["descriptors"].startswith(f"{verdict} the limit is {limit}")
    assert status == (verdict == "FAIL")
