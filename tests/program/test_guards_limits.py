"""Past each limit the refusal is quick and clear, memory stays bounded, and kubelet gets by."""
import contextlib
import pathlib
import subprocess
import sys
import threading

import grpc
import pytest

from support import KiB, MiB, footprint
from support.cri import RUNTIME_SERVICE, Cri, messages, status_of
from support.health import assert_problem
from support.process import run
from support.raw_calls import RudeCaller, framed
from support.stand_in import StandIn, give_containers
from support.wait import SLOWDOWN, until

OK, EXHAUSTED = grpc.StatusCode.OK, grpc.StatusCode.RESOURCE_EXHAUSTED
VERSION, EXEC, STATS = (RUNTIME_SERVICE + name
                        for name in ("Version", "ExecSync", "ListContainerStats"))
FILTERED = messages.ContainerQuery(filter={"labels": {"app": "web"}}).SerializeToString()
WAIT = 10 * SLOWDOWN
ASK_VERSION = f"""import grpc, sys
print(grpc.insecure_channel("unix://" + sys.argv[1], [("grpc.enable_http_proxy", 0)])
      .unary_unary({VERSION!r})(b"", timeout={WAIT}))"""


@pytest.fixture
def runtime(tmp_path, monkeypatch):
    """It has no limits of its own, so that each refusal is cristat's."""
    monkeypatch.setattr("support.stand_in.MESSAGE_LIMITS", [
        ("grpc.max_receive_message_length", -1), ("grpc.max_metadata_size", 16 * MiB)])
    with StandIn(tmp_path / "runtime.sock") as running:
        yield running


@contextlib.contextmanager
def unlimited_channel(cristat):
    with grpc.insecure_channel(cristat.endpoint, options=[
            ("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


@contextlib.contextmanager
def kubelets_call_survives(runtime, cristat):
    """A forwarded call that is in flight throughout, and a new one at the end."""
    arrived, finish = threading.Event(), threading.Event()

    def slowly(requests, context):
        arrived.set()
        finish.wait(6 * WAIT)
        yield b"pod"

    runtime.methods[RUNTIME_SERVICE + "RunPodSandbox"] = slowly
    call = cristat.cri.channel.unary_unary(RUNTIME_SERVICE + "RunPodSandbox").future(b"")
    assert arrived.wait(WAIT)
    try:
        yield
        assert cristat.cri.Version(deadline=2 * SLOWDOWN).runtime_name == "stand-in"
    finally:
        finish.set()
    assert call.result(WAIT) == b"pod"


@pytest.mark.parametrize("flags, limit", [([], 32 * MiB), (["--read-only"], MiB)],
                         ids=["usual", "read-only"])
def test_the_size_of_a_request(runtime, start_cristat, flags, limit):
    cristat = start_cristat(*flags, runtime=runtime.socket)
    runtime.methods[VERSION] = lambda requests, _: iter([b"%d" % len(next(requests))])
    with unlimited_channel(cristat) as channel:
        call = channel.unary_unary(VERSION)
        assert call(bytes(limit), timeout=WAIT) == b"%d" % limit
        refused = call.future(bytes(limit + 1), timeout=WAIT)
        assert refused.code() == EXHAUSTED and str(limit) in refused.details()
        assert call(b"", timeout=WAIT) == b"0"


def test_the_size_of_a_reply(runtime, start_cristat):
    runtime.methods[EXEC] = lambda requests, _: iter([bytes(int(next(requests)))])
    with unlimited_channel(start_cristat(runtime=runtime.socket)) as channel:
        call = channel.unary_unary(EXEC)
        assert len(call(b"%d" % (32 * MiB), timeout=WAIT)) == 32 * MiB
        refused = call.future(b"%d" % (32 * MiB + 1), timeout=WAIT)
        assert refused.code() == EXHAUSTED and str(32 * MiB) in refused.details()


def test_the_size_of_metadata(runtime, start_cristat):
    cristat = start_cristat(runtime=runtime.socket)
    call = cristat.cri.channel.unary_unary(VERSION)
    assert call.future(b"", metadata=[("x-note", "x" * (MiB - 4 * KiB))], timeout=WAIT).code() == OK
    with kubelets_call_survives(runtime, cristat), unlimited_channel(cristat) as channel:
        refused = channel.unary_unary(VERSION).future(b"", metadata=[("x-note", "x" * MiB)],
                                                      timeout=WAIT)
        assert refused.code() == EXHAUSTED


def test_the_number_of_connections(runtime, start_cristat):
    cristat = start_cristat(runtime=runtime.socket)

    def is_served(caller):
        if not caller.is_greeted:
            caller.exchange(wait=2 * SLOWDOWN)
        assert caller.is_greeted or not caller.is_open, "it is left waiting"
        return caller.is_open

    with kubelets_call_survives(runtime, cristat), contextlib.ExitStack() as connections:
        callers = [connections.enter_context(RudeCaller(cristat.socket)) for _ in range(300)]
        assert [is_served(caller) for caller in callers] == [True] * 255 + [False] * 45
        assert_problem(cristat, "cri-clients", "connections", "256")
        assert "stand-in" in run(sys.executable, "-c", ASK_VERSION, cristat.socket), "locked out"
        assert footprint.peak_bytes(cristat.child.pid) < 96 * MiB
    with contextlib.closing(Cri(cristat.socket)) as later:
        until(later.answers, "room for a new connection", seconds=2)


def fill_up(caller, start_one, limit):
    """Starts calls that never end, until 10 are refused."""
    for _ in range(limit + 10):
        start_one()
    until(lambda: len(caller.ended()) >= 10, "the refusals")
    assert caller.ended() == [EXHAUSTED] * 10


def test_the_number_of_stats_calls(runtime, start_cristat):
    cristat = start_cristat(runtime=runtime.socket)
    with kubelets_call_survives(runtime, cristat), RudeCaller(cristat.socket) as caller:
        fill_up(caller, lambda: caller.call(STATS), 1024)
        assert status_of(cristat.cri.containers) == OK, "one connection locks out another"
        assert cristat.calls("refused") == 10
        assert_problem(cristat, "cri-clients", "1024 stats calls")
        assert footprint.peak_bytes(cristat.child.pid) < 96 * MiB


def test_the_number_of_forwarded_calls(runtime, start_cristat):
    cristat = start_cristat(runtime=runtime.socket)
    with RudeCaller(cristat.socket) as caller:
        fill_up(caller, lambda: caller.begin(EXEC), 4096)
        assert status_of(cristat.cri.Version) == OK, "one connection locks out another"
        assert status_of(cristat.cri.containers) == OK
        assert cristat.calls("refused") == 10
        assert footprint.peak_bytes(cristat.child.pid) < 192 * MiB


@pytest.mark.parametrize("method, limit", [(STATS, 1024), (EXEC, 4096)], ids=["stats", "forwarded"])
def test_the_room_that_is_kept_for_other_connections_has_an_end(runtime, start_cristat, method,
                                                                limit):
    cristat = start_cristat(runtime=runtime.socket)
    with RudeCaller(cristat.socket) as first, RudeCaller(cristat.socket) as second:
        for caller, room in (first, limit), (second, limit // 4):
            start = caller.call if method == STATS else caller.begin
            fill_up(caller, lambda: start(method), room)
        ask = cristat.cri.containers if method == STATS else cristat.cri.Version
        assert status_of(ask) == EXHAUSTED
    until(lambda: status_of(ask) == OK, "room for a call", seconds=2)


@pytest.mark.parametrize("order", ["one-by-one", "all-begun-first"])
def test_replies_that_nobody_reads(runtime, start_cristat, order):
    give_containers(runtime, 32, 128 * KiB)  # 4 MiB for each reply
    cristat = start_cristat(runtime=runtime.socket)
    at_rest = footprint.peak_bytes(cristat.child.pid)
    with kubelets_call_survives(runtime, cristat), RudeCaller(cristat.socket) as caller:
        if order == "one-by-one":
            for _ in range(160):
                caller.call(STATS, FILTERED)
                caller.exchange(wait=WAIT if len(caller.replying) < 60 else 0.01)
        else:
            streams = [caller.begin(STATS) for _ in range(160)]
            assert cristat.cri.answers()
            for stream in streams:
                caller.send(stream, framed(FILTERED))
        until(lambda: caller.ended() and len(caller.statuses.keys() | caller.replying) == 160,
              "each call's turn")
        assert len(caller.replying) >= 60 and EXHAUSTED in caller.ended()
        assert status_of(cristat.cri.containers) == OK
        assert_problem(cristat, "cri-clients", "nobody reads")
        assert set(caller.ended()) == {EXHAUSTED, grpc.StatusCode.CANCELLED}
        assert footprint.peak_bytes(cristat.child.pid) < at_rest + (256 + 80) * MiB


def test_large_stats_requests_that_never_end(runtime, start_cristat):
    cristat = start_cristat(runtime=runtime.socket)
    all_but_the_end = framed(bytes(30 * MiB))[:-1]
    with kubelets_call_survives(runtime, cristat), contextlib.ExitStack() as connections:
        for _ in range(32):
            caller = connections.enter_context(RudeCaller(cristat.socket))
            if not caller.send(caller.begin(STATS), all_but_the_end, end=False):
                break
        assert footprint.peak_bytes(cristat.child.pid) < (512 + 96) * MiB


def test_no_load_starves_forwarded_calls(runtime, start_cristat):
    give_containers(runtime, 250, KiB)
    cristat = start_cristat(runtime=runtime.socket)
    load = [sys.executable, "-m", "support.load", cristat.socket, str(cristat.port)]
    with kubelets_call_survives(runtime, cristat), subprocess.Popen(
            load, cwd=pathlib.Path(__file__).parents[1], stdin=subprocess.PIPE) as loader:
        try:
            def stats_calls():
                reply = cristat.get("/metrics")
                return reply.status == 200 and sum(
                    float(line.split()[-1]) for line in reply.body.decode().splitlines()
                    if line.startswith('cristat_cri_calls_total{outcome="answered"'))

            until(lambda: stats_calls() > 100, "the load to begin")
            for _ in range(200):
                assert cristat.cri.Version(deadline=2 * SLOWDOWN).runtime_name == "stand-in"
            assert loader.poll() is None
            assert footprint.peak_bytes(cristat.child.pid) < (256 + 128) * MiB
        finally:
            loader.kill()
