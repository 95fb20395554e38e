"""Who may use the socket, what --read-only lets by, what reaches the log, and circles."""
import contextlib
import ctypes
import json
import os
import socket
import stat
import struct
import time

import grpc
import pytest

from support.cri import IMAGE_SERVICE, RUNTIME_SERVICE, messages, status_of
from support.cristat import Cristat, run_to_end
from support.health import assert_problem
from support.raw_calls import RudeCaller
from support.sockets import Proxy
from support.stand_in import StandIn, replying
from support.wait import SLOWDOWN, until

WAIT = 10 * SLOWDOWN
SECRET = "hunter2"
IN_ATTRIB, IN_MOVED_TO, IN_CREATE = 0x4, 0x80, 0x100


@contextlib.contextmanager
def watching(folder):
    """Gives a function that returns the kinds of inotify event seen so far for one name."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0) as watch:
        assert libc.inotify_add_watch(
            watch.fileno(), bytes(folder), IN_ATTRIB | IN_MOVED_TO | IN_CREATE) > 0

        def events(name):
            data = watch.read()
            while data:
                _, kind, _, size = struct.unpack_from("iIII", data)
                if data[16:16 + size].rstrip(b"\0").decode() == name:
                    yield kind
                data = data[16 + size:]

        yield lambda name: list(events(name))


def test_the_socket_is_its_owners_alone_from_the_first_moment():
    cristat = Cristat()
    cristat.popen_options["umask"] = 0
    with watching(cristat.folder) as events, cristat:
        assert stat.S_IMODE(cristat.socket.stat().st_mode) == 0o600
        assert events(cristat.socket.name) == [IN_CREATE]  # so it never had another mode


def test_a_folder_made_for_the_socket_is_private_too(tmp_path):
    cristat = Cristat(f"--listen=unix://{tmp_path}/new/cri.sock", listen=False)
    cristat.popen_options["umask"] = 0
    with cristat:
        for path in (tmp_path / "new", *(tmp_path / "new").iterdir()):
            assert path.stat().st_mode & 0o077 == 0, path


class Recorder(StandIn):
    """Answers any call, and notes the requests of those that the test has marked."""

    def __init__(self, socket):
        super().__init__(socket)
        self.received = []

    def service(self, handler_call_details):
        if ("x-test", "yes") not in handler_call_details.invocation_metadata:
            return super().service(handler_call_details)

        def note(requests, context):
            self.received.extend(requests)
            yield b""

        return grpc.stream_stream_rpc_method_handler(note)


@pytest.fixture(scope="module")
def send_read_only(tmp_path_factory):
    """Gives a function that makes a call, and returns its status and what the runtime got."""
    with Recorder(tmp_path_factory.mktemp("runtime") / "runtime.sock") as runtime, \
            Cristat("--read-only", runtime=runtime.socket) as cristat:
        def send(path, *requests):
            runtime.received.clear()
            call = cristat.cri.channel.stream_unary(path).future(
                iter(requests), metadata=[("x-test", "yes")], timeout=WAIT)
            return call.code(), list(runtime.received)

        yield send


ID, VERBOSE, TERSE = b"\x0a\x02id", b"\x10\x01", b"\x10\x00"
REFUSED = (grpc.StatusCode.PERMISSION_DENIED, [])


@pytest.mark.parametrize("path", [
    *(RUNTIME_SERVICE + name for name in """
        RunPodSandbox StopPodSandbox RemovePodSandbox CreateContainer StartContainer StopContainer
        RemoveContainer UpdateContainerResources UpdatePodSandboxResources ReopenContainerLog
        ExecSync Exec Attach PortForward UpdateRuntimeConfig CheckpointContainer CheckpointPod
        RestorePod GetContainerEvents ListSomethingOfALaterVersion Version/../ExecSync""".split()),
    IMAGE_SERVICE + "PullImage", IMAGE_SERVICE + "RemoveImage", IMAGE_SERVICE + "Version",
    "/runtime.v1alpha2.RuntimeService/ExecSync",
    "/containerd.services.containers.v1.Containers/Get"])
def test_read_only_refuses(send_read_only, path):
    assert send_read_only(path, ID) == REFUSED


@pytest.mark.parametrize("path", [
    *(RUNTIME_SERVICE + name for name in """Version RuntimeConfig ListPodSandbox ListContainers
        StreamContainers StreamPodSandboxes ContainerStatus PodSandboxStatus""".split()),
    IMAGE_SERVICE + "ListImages", IMAGE_SERVICE + "ImageStatus", IMAGE_SERVICE + "ImageFsInfo"])
def test_read_only_lets_through(send_read_only, path):
    assert send_read_only(path, ID) == (grpc.StatusCode.OK, [ID])


@pytest.mark.parametrize("path", [
    RUNTIME_SERVICE + "ContainerStatus", RUNTIME_SERVICE + "PodSandboxStatus",
    IMAGE_SERVICE + "ImageStatus"])
@pytest.mark.parametrize("request_", [
    ID + VERBOSE, VERBOSE + ID, ID + TERSE + VERBOSE, ID + b"\x10\x02", ID + b"\x90\x00\x81\x00",
    ID + b"\x10\x80\x80\x80\x80\x10", ID + b"\x90\x80\x80\x80\x80\x00\x01", ID + VERBOSE + b"\xff",
    ID + VERBOSE + b"\x90\x80\x80\x80\x10\x00"],  # some parsers cut this tag to that of `verbose`
    ids=["plain", "first", "repeated", "two", "padded", "bit-32", "long-tag", "malformed",
         "undone-by-a-wide-tag"])
def test_read_only_refuses_verbose_however_it_is_written(send_read_only, path, request_):
    assert send_read_only(path, request_) == REFUSED


def test_read_only_passes_on_no_second_request(send_read_only):
    _, received = send_read_only(RUNTIME_SERVICE + "ContainerStatus", ID, ID + VERBOSE)
    assert received in ([], [ID])


def test_read_only_refuses_the_runtimes_configuration(send_read_only):
    assert send_read_only(RUNTIME_SERVICE + "Status", b"") == (grpc.StatusCode.OK, [b""])
    assert send_read_only(RUNTIME_SERVICE + "Status", b"\x08\x01") == REFUSED


@pytest.mark.parametrize("cut", [None, -2], ids=["sound", "malformed"])
def test_no_variable_or_token_reaches_the_log(start_cristat, tmp_path, cut):
    info = json.dumps({"pid": 0, "runtimeSpec": {"process": {"env": [f"PASSWORD={SECRET}"]}}})
    replies = {
        "ListPodSandbox": messages.PodList(items=[{"id": "pod", "metadata": {"name": "web"}}]),
        "ListContainers": messages.ContainerList(items=[
            {"id": "app", "pod_id": "pod", "metadata": {"name": "app"}, "state": "RUNNING"}]),
        "PodSandboxStatus": messages.PodInspection(info={"info": info[:cut]}),
        "ContainerStatus": messages.Inspection(info={"info": info[:cut]})}
    with StandIn(tmp_path / "runtime.sock") as runtime:
        for name, reply in replies.items():
            runtime.methods[RUNTIME_SERVICE + name] = replying(reply.SerializeToString())
        runtime.methods[RUNTIME_SERVICE + "CreateContainer"] = \
            lambda _, context: context.abort(grpc.StatusCode.UNKNOWN, f"bad variable {SECRET}")
        cristat = start_cristat(runtime=runtime.socket, env={
            "OWN_PASSWORD": SECRET, "GRPC_TRACE": "all", "GRPC_VERBOSITY": "debug"})

        plan = {"environment": [{"key": "PASSWORD", "value": SECRET}]}
        assert status_of(cristat.cri.CreateContainer, plan=plan) == grpc.StatusCode.UNKNOWN
        assert SECRET in str(cristat.cri.ContainerStatus(id="app", verbose=True))
        for header in [("authorization", f"Bearer {SECRET}"), ("authorization", f"{SECRET}\x01é"),
                       ("grpc-timeout", SECRET), ("x-token-bin", f"{SECRET}!"),
                       (f"X {SECRET}", "")]:
            with RudeCaller(cristat.socket) as caller:
                caller.call(RUNTIME_SERVICE + "Version", SECRET.encode(), [header])
                until(lambda: caller.ended() or caller.replying or not caller.is_open, "an answer")
        token = {"Authorization": f"Bearer {SECRET}"}
        assert cristat.get(f"/nothing?token={SECRET}", token).status == 404
        for path in ("/metrics", "/metrics/cadvisor", "/stats/summary"):
            assert SECRET.encode() not in cristat.get(path, token).body
        assert cristat.stop() == 0
    assert "serving on" in cristat.log() and SECRET not in cristat.log()


def assert_finds_the_circle(listen, runtime):
    result = run_to_end("serve", f"--listen=unix://{listen}",
                        f"--runtime-endpoint=unix://{runtime}")
    assert result.returncode == 2, result.stderr
    last_line = result.stderr.splitlines()[-1]
    assert "leads back" in last_line and str(runtime) in last_line
    assert not listen.exists()


@pytest.mark.parametrize("runtime", ["own/cri.sock", "own/../own//cri.sock", "link.sock",
                                     "linked-folder/cri.sock"])
def test_a_path_that_leads_back_is_refused(tmp_path, runtime):
    (tmp_path / "own").mkdir()
    (tmp_path / "link.sock").symlink_to("own/cri.sock")
    (tmp_path / "linked-folder").symlink_to("own")
    assert_finds_the_circle(tmp_path / "own/cri.sock", f"{tmp_path}/{runtime}")


def test_a_proxy_that_leads_back_is_refused(tmp_path):
    with Proxy(tmp_path / "proxy.sock", tmp_path / "cri.sock") as proxy:
        assert_finds_the_circle(tmp_path / "cri.sock", proxy.socket)


def test_another_cristat_that_leads_back_is_refused(tmp_path):
    other = Cristat(runtime=tmp_path / "cri.sock", up_when="/healthz")
    with other:
        try:
            # Either may be the first to get its own call back.
            ours = Cristat(f"--listen=unix://{tmp_path}/cri.sock", listen=False,
                           runtime=other.socket)
            ours.is_up = lambda: True
            with ours:
                until(lambda: not ours.running() or not other.running(), "one of them to end")
                assert "leads back" in ours.log() + other.log()
                ours.stop()
        finally:
            other.stop()


def test_a_link_made_later_that_leads_back_is_refused(start_cristat, tmp_path):
    cristat = start_cristat(runtime=tmp_path / "late.sock", up_when="/healthz")
    (tmp_path / "late.sock").symlink_to(cristat.socket)
    until(lambda: not cristat.running(), "cristat to end")
    assert cristat.stop() == 2 and "leads back" in cristat.log().splitlines()[-1]


def test_clients_that_do_not_read_make_way_for_one_that_does(start_cristat):
    cristat = start_cristat()
    with contextlib.ExitStack() as connections:
        for _ in range(80):
            client = connections.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
            client.connect(("127.0.0.1", cristat.port))
            client.sendall(b"GET /metrics/cadvisor HTTP/1.1\r\nHost: x\r\n\r\n" * 500)
        until(lambda: "http-clients" in cristat.log(), "them to fill the server")
        until(lambda: cristat.status("/metrics/resource") == 200, "a scrape", seconds=3)
        time.sleep(1)  # By now each has filled its buffers.
        assert {cristat.status("/metrics/resource") for _ in range(20)} == {200}
        assert assert_problem(cristat, "http-clients") == "warn"
