"""The runtime is absent, restarts, hangs or is slow, or one of its shims is stuck."""
import concurrent.futures
import contextlib
import signal
import time

import grpc
import pytest

from support import SECOND, footprint, shims
from support.containerd import IS_CRIO, RUNTIME_NAME, SOCKET
from support.cri import status_of
from support.cristat import Cristat
from support.health import age, assert_fresh, assert_reported, measured, own_answer
from support.pods import BURN
from support.process import frozen
from support.sockets import Proxy, activated
from support.wait import SLOWDOWN, eventually, until

CRICTL_DEADLINE = 2 * SLOWDOWN


@contextlib.contextmanager
def stopped(containerd, signal_number=signal.SIGTERM):
    containerd.stop(signal_number)
    try:
        yield
    finally:
        containerd.start()


def assert_whole_within_2_s(cristat, *containers):
    def check():
        assert cristat.status("/readyz") == 200
        assert cristat.cri.answers()
        assert age(cristat.scrape(), "inventory") < time.monotonic() - back_at + 1
        assert measured(own_answer(cristat, cristat.cri.containers)) == {c.id for c in containers}

    back_at = time.monotonic()
    eventually(check, seconds=2)
    assert time.monotonic() - back_at < 2 * SLOWDOWN


def test_absent_at_start(containerd, start_cristat, new_pod):
    app = new_pod("early").run("app")
    with stopped(containerd):
        cristat = start_cristat(runtime=SOCKET, up_when="/healthz")
        # An empty list would have kubelet rank every pod first for eviction.
        for call in (cristat.cri.Version, cristat.cri.containers, cristat.cri.pods):
            assert status_of(call) == grpc.StatusCode.UNAVAILABLE
        assert cristat.status("/stats/summary") == 503
        assert cristat.cri.ListMetricDescriptors().items  # kubelet asks only once
        assert_reported(cristat, "inventory", SOCKET)
    assert_whole_within_2_s(cristat, app)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_restarted(containerd, start_cristat, new_pod, ending):
    pod = new_pod("surviving")
    busy, idle = pod.run("busy", BURN, millicores=100), pod.run("idle")
    cristat = start_cristat(runtime=SOCKET)
    with stopped(containerd, ending):
        # Not DeadlineExceeded, which kubelet would count as a failed probe.
        assert status_of(cristat.cri.ExecSync, id=idle.id) == grpc.StatusCode.UNAVAILABLE
        assert status_of(cristat.cri.StopContainer, id=idle.id) == grpc.StatusCode.UNAVAILABLE
        assert_reported(cristat, "inventory", SOCKET)
        assert_fresh(cristat, busy, idle)
        assert len(cristat.pod_summaries()["surviving"]["containers"]) == 2
    assert_whole_within_2_s(cristat, busy, idle)


def test_hung(containerd, start_cristat, new_pod):
    pod = new_pod("waiting")
    busy, idle = pod.run("busy", BURN, millicores=100), pod.run("idle")
    cristat = start_cristat(runtime=SOCKET)
    assert_whole_within_2_s(cristat, busy, idle)
    with frozen(containerd.pid):
        assert measured(cristat.cri.containers()) == {busy.id, idle.id}
        assert status_of(cristat.cri.RemoveContainer, id="no-such", deadline=0.5) == \
            grpc.StatusCode.DEADLINE_EXCEEDED
        for _ in range(3):
            assert_fresh(cristat, busy, idle)
        until(lambda: age(cristat.scrape(), "inventory") > 2, "the inventory to grow old")
        assert_reported(cristat, "inventory", SOCKET)
        assert_fresh(cristat, busy, idle)
    assert_whole_within_2_s(cristat, busy, idle)


def test_slow(start_cristat, new_pod, tmp_path):
    old = new_pod("old").run("app")
    with Proxy(tmp_path / "slow.sock", SOCKET) as proxy:
        cristat = start_cristat(runtime=proxy.socket)
        proxy.delay = 0.6
        new = new_pod("new").run("app")
        assert measured(cristat.cri.containers()) == {old.id, new.id}
        assert_fresh(cristat, old)
        assert cristat.cri.Version().runtime_name == RUNTIME_NAME
        until(lambda: "new" in cristat.pod_summaries(), "the new pod to reach HTTP")
        proxy.delay = 0
        assert eventually(lambda: measured(own_answer(cristat, cristat.cri.containers)),
                          seconds=2) == {old.id, new.id}


def test_a_scrape_waits_for_a_slow_runtime_to_describe_a_new_pod(start_cristat, new_pod, tmp_path):
    with Proxy(tmp_path / "slow.sock", SOCKET) as proxy:
        cristat = start_cristat(runtime=proxy.socket)
        proxy.delay = 0.2  # of each reply, of which an inventory needs several in turn
        new_pod("new").run("app")
        assert cristat.scrape("/metrics/resource").find("container_cpu_usage_seconds_total",
                                                        pod="new")


def test_the_runtimes_errors_are_passed_on_as_they_are(containerd, cristat):
    def failure(source, method):
        with pytest.raises(grpc.RpcError) as raised:
            getattr(source.cri, method)(id="no-such")
        return raised.value.code(), raised.value.details()

    for method in ("StartContainer", "ExecSync", "ContainerStats", "PodSandboxStats"):
        assert failure(cristat, method) == failure(containerd, method)


@pytest.mark.parametrize("since", ["while-running", "before-the-start"])
@pytest.mark.skipif(IS_CRIO, reason="only containerd has shims")
def test_one_stuck_shim(containerd, start_cristat, new_pod, since):
    pods = [new_pod("stuck"), new_pod("sound")]
    containers = [pod.run("app") for pod in pods]
    cristat = start_cristat(runtime=SOCKET)

    def assert_lists_are_whole():
        asked = time.time_ns()
        listed = cristat.cri.ListContainerStats(deadline=CRICTL_DEADLINE).stats
        assert measured({c.attributes.id: c for c in listed}) >= {c.id for c in containers}
        assert all(asked - c.cpu.timestamp < 3 * SECOND * SLOWDOWN
                   for c in listed if c.HasField("cpu"))
        listed = cristat.cri.ListPodSandboxStats(deadline=CRICTL_DEADLINE).stats
        assert measured({p.attributes.id: p for p in listed}) == {pod.id for pod in pods}

    with frozen(shims.by_pod_id()[pods[0].id]):
        assert status_of(containerd.cri.ContainerStats, id=containers[0].id, deadline=0.5) == \
            grpc.StatusCode.DEADLINE_EXCEEDED
        if since == "before-the-start":
            assert cristat.stop() == 0
            cristat.start()
        threads = footprint.threads(cristat.child.pid)
        # Long enough for cristat to try the stuck shim again, if it has a reason to.
        end = time.monotonic() + (12 if since == "before-the-start" else 2)
        while time.monotonic() < end:
            newcomer = pods[1].run("newcomer")
            containers.append(newcomer)
            assert_lists_are_whole()
            containers.pop().remove()
        assert_fresh(cristat, *containers)
        assert footprint.threads(cristat.child.pid) <= threads + 2
    assert_lists_are_whole()


def test_sigterm_lets_a_call_finish_and_the_next_one_waits_on_the_inherited_socket(new_pod):
    app = new_pod("probed").run("app")
    script = "touch /tmp/begun; until [ -e /tmp/go ]; do sleep 0.05; done; echo finished"
    with activated(Cristat(runtime=SOCKET)) as cristat, \
            concurrent.futures.ThreadPoolExecutor() as pool:
        in_flight = pool.submit(cristat.cri.ExecSync, id=app.id, words=["sh", "-c", script])
        until(lambda: "begun" in app.exec("ls /tmp"), "the call to reach the container")
        cristat.send(signal.SIGTERM)
        with pytest.raises(concurrent.futures.TimeoutError):
            in_flight.result(timeout=1)
        waiting = pool.submit(cristat.cri.containers)
        app.exec("touch /tmp/go")
        assert in_flight.result().stdout == b"finished\n"
        assert cristat.child.wait(10 * SLOWDOWN) == 0
        assert not waiting.done()
        cristat.start()
        assert measured(waiting.result()) == {app.id}
