"""Kubelet reaches the runtime through cristat, on a cluster that also has the chart."""
import contextlib
import time

import pytest

from support import threads
from support.containerd import SOCKET
from support.control_plane import apply, get, lab_cluster, namespace, pod
from support.cristat import Cristat
from support.health import check_report
from support.kubelet import container
from support.wait import until

WRITE = "dd if=/dev/zero of=/tmp/file bs=1M count=40"


@pytest.fixture(scope="module")
def cristat(installed):
    with Cristat(runtime=SOCKET) as running:
        lab_cluster("kubelet", f"--container-runtime-endpoint={running.endpoint}")
        yield running
        lab_cluster("kubelet")


def seconds_to_eviction(where, name, script):
    """From the start of a pod with a limit of 5Mi to kubelet's decision."""
    apply(pod(where, name, container("app", script,
                                     resources={"limits": {"ephemeral-storage": "5Mi"}})))

    def await_event(reason, seconds):
        return until(lambda: get("events", "-n", where, "--field-selector",
                                 f"involvedObject.name={name},reason={reason}")["items"],
                     f"the event {reason}", seconds)[0]["message"]

    await_event("Started", 40)
    started = time.monotonic()
    # Without cristat, containerd may take 10 s to count and kubelet 10 s more to look.
    assert "ephemeral" in await_event("Evicted", 30)
    seconds = time.monotonic() - started
    until(lambda: get("pod", name, "-n", where)["status"].get("reason") == "Evicted", "its status")
    return seconds


@pytest.mark.parametrize("case", ["usual", "direct-io", "disk-stuck", "disk-off"])
def test_a_pod_over_its_storage_limit_is_evicted(cristat, case):
    if case == "disk-off":
        cristat.stop()
        cristat.command.append("--disable-metrics=disk")
        cristat.start()
    script = f"while :; do {WRITE} oflag=direct conv=notrunc; done 2>/dev/null" \
        if case == "direct-io" else f"{WRITE}; exec sleep 9999"
    with namespace("inline") as where, contextlib.ExitStack() as faults:
        if case == "disk-stuck":
            until(faults.enter_context(threads.hanging_in(cristat.child.pid, "disk", "%file")),
                  "the disk thread to hang")
        print(f"evicted after {seconds_to_eviction(where, case, script):.1f} s")


def test_check_follows_kubelet_and_fails_when_its_agent_has_stopped(cristat):
    report = check_report()
    assert report["ready"] and report["mode"] == "inline", report
    assert cristat.endpoint in report["checks"]["agent"]["detail"]

    cristat.stop()
    try:
        report = check_report()
        assert not report["ready"] and report["mode"] == "inline"
        for subject in "kubelet", "agent":
            assert report["checks"][subject]["verdict"] == "fail"
            assert cristat.endpoint in report["checks"][subject]["detail"]
        charts = check_report("--agent=unix:///run/cristat-daemonset/cristat.sock")
        assert charts["checks"]["agent"]["verdict"] == "ok" and not charts["ready"]
    finally:
        cristat.start()
