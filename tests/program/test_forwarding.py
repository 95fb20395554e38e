"""Calls that cristat does not answer reach the runtime, and come back, exactly as they were."""
import concurrent.futures
import queue
import random
import threading

import grpc
import pytest

from support import MiB
from support.cri import IMAGE_SERVICE, RUNTIME_SERVICE, status_of
from support.cristat import Cristat
from support.stand_in import StandIn, replying
from support.wait import until

FUTURE_CALL = RUNTIME_SERVICE + "CallOfALaterVersion"
NOT_PROTOBUF = b"\xff\xff\xff\x00 no parser would take this"
WAIT = 10


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    with StandIn(tmp_path_factory.mktemp("runtime") / "runtime.sock") as running:
        yield running


@pytest.fixture(scope="module")
def channel(runtime):
    with Cristat(runtime=runtime.socket) as cristat:
        yield cristat.cri.channel


@pytest.fixture
def answer_with(runtime):
    """A decorator that makes a function the runtime's FUTURE_CALL."""
    return lambda method: runtime.methods.update({FUTURE_CALL: method})


def echo(requests, context):
    yield from requests


def failure_of(call, *arguments, timeout=WAIT):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, timeout=timeout)
    return raised.value


def own(metadata):
    return [tuple(entry) for entry in metadata if entry[0].startswith("x-")]


@pytest.mark.parametrize("path", [
    RUNTIME_SERVICE + "RunPodSandbox", RUNTIME_SERVICE + "StartContainer",
    RUNTIME_SERVICE + "RemoveContainer", RUNTIME_SERVICE + "ExecSync",
    IMAGE_SERVICE + "PullImage", IMAGE_SERVICE + "CallOfALaterVersion", FUTURE_CALL])
@pytest.mark.parametrize("body", [b"", NOT_PROTOBUF], ids=["empty", "not-protobuf"])
def test_bytes_pass_unread(runtime, channel, path, body):
    runtime.methods[path] = lambda requests, context: iter([b"got:" + next(requests)])
    assert channel.unary_unary(path)(body, timeout=WAIT) == b"got:" + body


def test_large_messages_pass_both_ways(channel, answer_with):
    answer_with(echo)
    body = random.randbytes(15 * MiB)
    is_intact = channel.unary_unary(FUTURE_CALL)(body, timeout=WAIT) == body
    assert is_intact


def test_metadata_passes_both_ways(channel, answer_with):
    sent = [("x-text", "one"), ("x-text", "two"), ("x-raw-bin", b"\x00\xff")]
    headers = [("x-header", "h"), ("x-header-bin", b"\x01\xfe")]
    trailers = [("x-trailer", "a"), ("x-trailer", "b"), ("x-trailer-bin", b"\x02\xfd")]
    received = []

    @answer_with
    def _(requests, context):
        received.extend(own(context.invocation_metadata()))
        context.send_initial_metadata(headers)
        context.set_trailing_metadata(trailers)
        yield b""

    _, call = channel.unary_unary(FUTURE_CALL).with_call(b"", metadata=sent, timeout=WAIT)
    assert sorted(received, key=lambda entry: entry[0]) == sorted(sent, key=lambda entry: entry[0])
    assert sorted(own(call.initial_metadata())) == sorted(headers)
    assert own(call.trailing_metadata()) == trailers


def test_headers_arrive_before_the_first_message(channel, answer_with):
    seen = threading.Event()

    @answer_with
    def _(requests, context):
        context.send_initial_metadata([("x-header", "early")])
        yield b"in time" if seen.wait(WAIT / 2) else b"headers were held back"

    call = channel.unary_stream(FUTURE_CALL)(b"", timeout=WAIT)
    assert own(call.initial_metadata()) == [("x-header", "early")]
    seen.set()
    assert list(call) == [b"in time"]


@pytest.mark.parametrize("code", [c for c in grpc.StatusCode if c != grpc.StatusCode.OK], ids=str)
def test_a_failure_keeps_its_code_text_and_details(channel, answer_with, code):
    text = 'pull "é%20": 100% denied\nsecond line'
    trailers = [("grpc-status-details-bin", b"\x08\x05\x12\x02\xc3\xa9"), ("x-why", "because")]

    @answer_with
    def _(requests, context):
        context.set_trailing_metadata(trailers)
        context.abort(code, text)

    error = failure_of(channel.unary_unary(FUTURE_CALL), b"")
    assert (error.code(), error.details()) == (code, text)
    assert sorted(map(tuple, error.trailing_metadata())) == trailers


def test_a_method_that_the_runtime_lacks_gets_the_runtimes_own_refusal(runtime, channel):
    path = RUNTIME_SERVICE + "NobodyHasThis"
    with grpc.insecure_channel(f"unix://{runtime.socket}") as direct_channel:
        direct = failure_of(direct_channel.unary_unary(path), b"")
    forwarded = failure_of(channel.unary_unary(path), b"")
    assert forwarded.code() == direct.code() == grpc.StatusCode.UNIMPLEMENTED
    assert forwarded.details() == direct.details()


def test_the_deadline_is_passed_on_and_none_is_invented(channel, answer_with):
    answer_with(lambda requests, context: iter([str(context.time_remaining()).encode()]))
    call = channel.unary_unary(FUTURE_CALL)
    assert 990 < float(call(b"", timeout=1000)) < 1011  # the wire format rounds up
    assert float(call(b"")) > 1e8


@pytest.mark.parametrize("ending", ["deadline", "cancel", "hang-up"])
def test_the_runtime_learns_when_the_caller_gives_up(runtime, start_cristat, answer_with, ending):
    arrived, ended = threading.Event(), threading.Event()

    @answer_with
    def _(requests, context):
        context.add_callback(ended.set)
        arrived.set()
        ended.wait(2 * WAIT)
        yield b""

    channel = start_cristat(runtime=runtime.socket).cri.channel
    timeout = 1 if ending == "deadline" else None
    call = channel.unary_unary(FUTURE_CALL).future(b"", timeout=timeout)
    assert arrived.wait(WAIT)
    if ending == "deadline":
        assert call.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    elif ending == "cancel":
        call.cancel()
    else:
        channel.close()
    assert ended.wait(WAIT)


@pytest.mark.parametrize("count", [0, 1, 500])
def test_a_stream_of_replies(channel, answer_with, count):
    replies = [bytes([i % 256]) * i for i in range(count)]
    answer_with(lambda requests, context: iter(replies))
    assert list(channel.unary_stream(FUTURE_CALL)(b"", timeout=WAIT)) == replies


@pytest.mark.parametrize("count", [0, 1, 500])
def test_a_stream_of_requests(channel, answer_with, count):
    answer_with(lambda requests, context: iter([b",".join(requests)]))
    sent = [b"%d" % i for i in range(count)]
    assert channel.stream_unary(FUTURE_CALL)(iter(sent), timeout=WAIT) == b",".join(sent)


def test_a_conversation_is_not_held_back(channel, answer_with):
    answer_with(echo)
    outbox = queue.Queue()
    replies = channel.stream_stream(FUTURE_CALL)(iter(outbox.get, None), timeout=WAIT)
    for turn in (b"one", b"", b"three"):
        outbox.put(turn)
        assert next(replies) == turn
    outbox.put(None)
    assert list(replies) == []


def test_a_stream_that_fails_midway_delivers_what_came_before(channel, answer_with):
    @answer_with
    def _(requests, context):
        yield b"first"
        yield b"second"
        context.abort(grpc.StatusCode.DATA_LOSS, "midway")

    replies = channel.unary_stream(FUTURE_CALL)(b"", timeout=WAIT)
    assert [next(replies), next(replies)] == [b"first", b"second"]
    with pytest.raises(grpc.RpcError):
        next(replies)
    assert (replies.code(), replies.details()) == (grpc.StatusCode.DATA_LOSS, "midway")


def test_the_runtime_may_finish_while_the_caller_is_still_sending(channel, answer_with):
    answer_with(replying(b"enough"))
    outbox = queue.Queue()
    outbox.put(b"more to come")
    replies = channel.stream_stream(FUTURE_CALL)(iter(outbox.get, None), timeout=WAIT)
    assert list(replies) == [b"enough"]
    outbox.put(None)


def test_calls_run_side_by_side_and_keep_their_own_replies(channel, answer_with):
    all_arrived = threading.Barrier(40, timeout=WAIT)

    @answer_with
    def _(requests, context):
        all_arrived.wait()
        yield next(requests)

    bodies = [random.randbytes(1000) for _ in range(all_arrived.parties)]
    call = channel.unary_unary(FUTURE_CALL)
    with concurrent.futures.ThreadPoolExecutor(len(bodies)) as pool:
        assert list(pool.map(lambda body: call(body, timeout=WAIT), bodies)) == bodies


def test_a_named_runtime_is_waited_for(start_cristat, tmp_path):
    cristat = start_cristat(runtime=tmp_path / "late.sock", up_when="/healthz")
    assert status_of(cristat.cri.Version) == grpc.StatusCode.UNAVAILABLE
    assert status_of(cristat.cri.ListContainerStats) == grpc.StatusCode.UNAVAILABLE
    assert cristat.status("/readyz") == 503
    with StandIn(tmp_path / "late.sock"):
        until(lambda: cristat.status("/readyz") == 200, "cristat to find the runtime")
        assert cristat.cri.Version().runtime_name == "stand-in"
        assert cristat.cri.containers() == {}
