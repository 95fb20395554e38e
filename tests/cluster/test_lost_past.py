"""A node's past outlives it, and a part that is missing is named and lets nothing shrink."""
import contextlib
import json
import pathlib
import shutil

import pytest

from support import MiB, recording
from support.containerd import IS_CRIO
from support.control_plane import (apply, await_ready, deployment, get, helm, kubectl, namespace,
                                   other_node, pki, uninstall)
from support.cristat import run_to_end
from support.kubelet import NODE_NAME, container
from support.process import frozen, run
from support.spot_node import SpotNode
from support.wait import eventually, until

pytestmark = pytest.mark.skipif(IS_CRIO, reason="the second node needs containerd")
FOLDER = pathlib.Path("/var/lib/cristat")
IDLE = "exec sleep 9999"


def workload(name, script=IDLE, **spec):
    return deployment("past", name, container("app", script, resources={
        "requests": {"cpu": "20m", "memory": "200Mi"}, "limits": {"memory": "200Mi"}}), **spec)


@pytest.fixture(scope="module", autouse=True)
def shop():
    uninstall()
    shutil.rmtree(FOLDER, ignore_errors=True)
    with namespace("past"):
        helm("install", "--set=apiserver.enabled=true")
        apply(workload("elsewhere"))
        yield
    uninstall()


@pytest.fixture(scope="module")
def spot(shop):
    with SpotNode("spot-past", agent=False) as node:
        apply(workload("idle", **node.placement))
        await_ready("past")
        yield node


def ask(command, *flags):
    result = run_to_end(command, f"--kubeconfig={pki('admin.kubeconfig')}", "-n", "past", *flags)
    assert result.returncode == 0, result.stderr
    return result


def advice():
    """Returns the advice for memory by workload, and the gaps."""
    report = json.loads(ask("recommend", "--min-history=1s", "--start-up=0s", "-o", "json").stdout)
    return ({item["workload"]: item["memory"] for item in report["containers"]},
            report.get("gaps", []))


def assert_requests(**wanted):
    memory, gaps = advice()
    assert {name: memory[name]["advisedRequestBytes"] / MiB for name in wanted} == wanted, gaps


def assert_named(node, cause):
    for command in "history", "events":
        assert f"{node.name} ({cause}" in ask(command).stderr


def kills():
    events = map(json.loads, ask("events", "-o", "json").stdout.splitlines())
    return [(event["node"], event["memoryLimitBytes"])
            for event in events if event["kind"] == "oom-kill"]


def replicas():
    return get("pods", "-n", "kube-system", "-l",
               "app.kubernetes.io/name=cristat-apiserver")["items"]


@contextlib.contextmanager
def no_replica():
    kubectl("scale", "-n", "kube-system", "deploy/cristat-apiserver", "--replicas=0")
    try:
        until(lambda: not replicas(), "the replicas to end", seconds=40)
        yield
    finally:
        kubectl("scale", "-n", "kube-system", "deploy/cristat-apiserver", "--replicas=2")
    kubectl("rollout", "status", "-n", "kube-system", "deploy/cristat-apiserver", "--timeout=90s")


def test_a_node_that_does_not_record_is_named_for_its_own_pods(spot):
    eventually(lambda: assert_named(spot, "no agent is connected"), seconds=40)
    assert spot.name not in ask("history", "deploy/elsewhere").stderr
    # A container would copy the flag "ro" from the folder's own mount, so another one sets it.
    spot.run("sh", "-ec", f"mkdir -p {FOLDER} {FOLDER}-too; mount -t tmpfs tmpfs {FOLDER}; "
             f"mount --bind {FOLDER} {FOLDER}-too; mount -o remount,ro {FOLDER}-too")
    spot.start_agent()
    eventually(lambda: assert_named(spot, "its agent cannot record"), seconds=40)
    spot.run("mount", "-o", "remount,rw", f"{FOLDER}-too")
    eventually(lambda: assert_requests(idle=64, elsewhere=64), seconds=40)


def test_a_kill_outlives_its_node_and_both_replicas(spot):
    the_kill = [(spot.name, 200 * MiB)]
    # The container's first run leaves a mark, so that it is killed only once.
    web = workload("web", f"[ -e /dev/shm/ran ] || {{ touch /dev/shm/ran; sleep 2; "
                   f"dd if=/dev/zero of=/dev/null bs=300M count=1; }}; {IDLE}", **spot.placement)

    def vanish_once_the_backup_has_the_kill():
        with frozen(spot.agent_pid()):
            assert kills() == the_kill
            assert_requests(idle=200, elsewhere=64)
            spot.power_off()

    with contextlib.ExitStack() as unseen:
        # The DaemonSet makes a pod for it, which no kubelet would ever remove.
        unseen.callback(kubectl, "delete", "pods", "-n", "kube-system", "--force",
                        "--field-selector=spec.nodeName=unseen")
        unseen.enter_context(other_node("unseen", {}))
        apply(web)
        until(lambda: kills() == the_kill, "the kill", seconds=40)
        eventually(vanish_once_the_backup_has_the_kill, seconds=40)
        spot.delete()
        apply(workload("web"), workload("idle"))
        eventually(lambda: assert_requests(idle=64, elsewhere=64))
        with no_replica():
            unseen.close()

    def assert_remembered():
        assert kills() == the_kill
        memory, gaps = advice()
        assert memory["web"]["oomKills"] == 1 and memory["web"]["advisedLimitBytes"] > 200 * MiB
        assert {gap["node"] for gap in gaps if gap.get("mayHideOomKill")} == {"unseen"}
        assert memory["idle"]["advisedRequestBytes"] == 200 * MiB

    eventually(assert_remembered, seconds=40)
    assert "unseen (it left before its past was saved" in ask("events").stderr
    assert spot.name in ask("history", "deploy/idle").stderr
    assert spot.name not in ask("history", "deploy/elsewhere").stderr


def agent_pod():
    pod, = get("pods", "-n", "kube-system", "-l", "app.kubernetes.io/name=cristat",
               f"--field-selector=spec.nodeName={NODE_NAME}")["items"]
    return pod


def test_kubectl_cp_copies_the_recording_and_nothing_else(tmp_path):
    name = agent_pod()["metadata"]["name"]
    until(lambda: "past/" in recording.read("history", FOLDER), "a past")
    before = recording.recorded_seconds(FOLDER)
    kubectl("cp", f"kube-system/{name}:{FOLDER}", tmp_path / "copy")
    assert recording.recorded_seconds(tmp_path / "copy")[:len(before)] == before
    assert "holds no recording" in run("kubectl", "exec", "-n", "kube-system", name, "--",
                                       "tar", "cf", "-", "/host/etc", status=1)


def test_the_agent_records_again_after_its_folder_was_removed():
    shutil.rmtree(FOLDER)
    FOLDER.mkdir()
    eventually(lambda: recording.recorded_seconds(FOLDER), seconds=60)
    until(lambda: agent_pod()["status"]["containerStatuses"][0]["restartCount"] == 1, "a restart")
