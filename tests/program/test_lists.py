"""Lists that go to the runtime: those it cannot stream, those that fail, and slow ones."""
import concurrent.futures
import threading
import time

import grpc
import pytest

from support import KiB
from support.cri import RUNTIME_SERVICE, messages, status_of
from support.stand_in import StandIn, give_containers, replying
from support.wait import SLOWDOWN, until


@pytest.fixture
def runtime(tmp_path):
    with StandIn(tmp_path / "runtime.sock") as running:
        yield running


@pytest.mark.parametrize("stream, unary", [
    ("StreamContainers", "ListContainers"), ("StreamPodSandboxes", "ListPodSandbox"),
    ("StreamContainerStats", "ListContainerStats"),
    ("StreamPodSandboxStats", "ListPodSandboxStats")])
def test_a_list_that_the_runtime_cannot_stream_is_streamed_all_the_same(runtime, start_cristat,
                                                                        stream, unary):
    """Kubelet gives up all streams at the first that is refused."""
    cristat = start_cristat("--period=memory=off", runtime=runtime.socket)  # It hands stats back.
    query = messages.PodQuery(filter={"id": "4f"}).SerializeToString()
    items = messages.PodList(items=[{"id": f"{n}" * 100 * KiB} for n in range(10, 30)])
    whole = items.SerializeToString()
    runtime.methods[RUNTIME_SERVICE + unary] = \
        lambda requests, _: iter([whole if next(requests) == query else b""])
    call = cristat.cri.channel.unary_stream(RUNTIME_SERVICE + stream)
    replies = list(call(query))
    assert len(replies) > 2 and b"".join(replies) == whole
    assert sum(len(messages.PodList.FromString(reply).items) for reply in replies) == 20
    assert list(call(b"")) == []

    runtime.methods[RUNTIME_SERVICE + stream] = replying(b"its own")
    assert list(call(query)) == [b"its own"]


@pytest.mark.parametrize("failures, outcome", [(2, grpc.StatusCode.OK),
                                               (3, grpc.StatusCode.NOT_FOUND)])
def test_a_list_of_stats_is_asked_for_again_if_a_container_goes_meanwhile(runtime, start_cristat,
                                                                          failures, outcome):
    calls = []

    def fail_at_first(requests, context):
        calls.append(next(requests))
        if len(calls) <= failures:
            context.abort(grpc.StatusCode.NOT_FOUND, "no such container")
        yield b""

    runtime.methods[RUNTIME_SERVICE + "ListContainerStats"] = fail_at_first
    cristat = start_cristat("--period=memory=off", runtime=runtime.socket)
    assert status_of(cristat.cri.containers) == outcome and len(calls) == 3


def test_a_restored_pod_is_in_the_very_next_list(runtime, start_cristat):
    def restore(requests, context):
        give_containers(runtime, 1, 0)
        yield b""

    runtime.methods[RUNTIME_SERVICE + "RestorePod"] = restore
    cristat = start_cristat(runtime=runtime.socket)
    assert not cristat.cri.containers()
    cristat.cri.channel.unary_unary(RUNTIME_SERVICE + "RestorePod")(b"")
    assert len(cristat.cri.containers()) == 1


def test_lists_that_hang_for_one_connection_hold_up_no_other(runtime, start_cristat):
    release, arrived = threading.Event(), []

    def hang_if_asked(requests, context):
        if next(requests) == b"hang":
            arrived.append(1)
            release.wait(60)
        yield b""

    runtime.methods[RUNTIME_SERVICE + "ListContainers"] = hang_if_asked
    cristat = start_cristat(runtime=runtime.socket)
    with grpc.insecure_channel(cristat.endpoint, [("grpc.enable_http_proxy", 0)]) as other:
        calls = [other.unary_unary(RUNTIME_SERVICE + "ListContainers").future(b"hang")
                 for _ in range(40)]
        until(lambda: len(arrived) == 16, "the runtime to get as many as it may")
        cristat.cri.ListContainers(deadline=2 * SLOWDOWN)
        assert len(arrived) == 16
        release.set()
        assert [call.result(20) for call in calls] == [b""] * 40


def test_scrapes_that_wait_for_a_slow_runtime_hold_up_neither_probes_nor_each_other(runtime,
                                                                                    start_cristat):
    def slowly(requests, context):
        time.sleep(0.8)
        yield b""

    cristat = start_cristat(runtime=runtime.socket)
    runtime.methods.update({name: slowly for name in runtime.methods})
    runtime.methods[RUNTIME_SERVICE + "StopContainer"] = replying(b"")

    def seconds_for(path):
        cristat.cri.StopContainer(id="4f")  # Its list of containers may now be out of date.
        started = time.monotonic()
        assert cristat.status(path) == 200
        return time.monotonic() - started

    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        scrapes = [pool.submit(seconds_for, "/stats/summary") for _ in range(16)]
        while not all(scrape.done() for scrape in scrapes):
            assert seconds_for("/healthz") < 0.7 * SLOWDOWN
            time.sleep(0.1)
    assert 0.8 < max(scrape.result() for scrape in scrapes) < 4 + SLOWDOWN
