"""However kubectl is installed, starts, asks or ends, the user hears of it and no proxy stays.

kubectl is the real one. The API server is a stand-in, which can also stall or echo a token.
"""
import contextlib
import http.server
import json
import os
import pathlib
import shutil
import signal
import subprocess
import threading

import pytest

from support import parts
from support.cristat import BINARY, run_to_end
from support.terminal import Terminal
from support.wait import SLOWDOWN, until

TOKEN = "s3cret-t0ken"
WRAPPERS = {
    "exec": 'exec "$REAL" "$@"',
    "child": '"$REAL" $*; exit $?',
    "banner": 'echo "Using 1.34"; echo "An update is out" >&2; exec "$REAL" "$@"',
    "talkative": 'seq 30000 >&2; exec "$REAL" "$@"',
    "filter": '"$REAL" "$@" | sort',
    "own-session": 'trap "" TERM; setsid -w "$REAL" "$@"; exit $?'}


class ApiServer(http.server.BaseHTTPRequestHandler):
    """A cluster without pods, in which each namespace exists."""

    def do_GET(self):
        self.server.paths.append(self.path)
        if "/stalls" in self.path:
            return self.rfile.read()
        # A Reply of query.proto with the time, and a recording of the first second of 1970.
        body = "\x08\x01\x10\x00" if "/cristat.io/" in self.path else "{}"
        echoes = "/echoes" in self.path
        self.send_response(502 if echoes else 200)
        self.end_headers()
        self.wfile.write((f"bad token {TOKEN}" if echoes else body).encode())

    def log_message(self, *_):
        pass


class Setup:
    """A PATH with a kubectl of the test's choice, and a kubeconfig for the stand-in."""

    def __init__(self, folder, server):
        self.folder, self.server = folder, server
        self.kubectl = folder / "bin/kubectl"
        self.kubectl.parent.mkdir()
        for name in "sh", "seq", "sort", "setsid", "sleep", "qemu-aarch64-static":
            if program := shutil.which(name):
                (folder / "bin" / name).symlink_to(program)
        self.env = {"PATH": str(folder / "bin"), "HOME": str(folder), "TMPDIR": str(folder),
                    "KUBECONFIG": str(folder / "config"), "KUBERNETES_SERVICE_HOST": "",
                    "REAL": parts.program("kubectl", "conda-forge")}
        self.install(WRAPPERS["child"])
        self.configure()

    def install(self, script):
        self.kubectl.write_text(f"#!/bin/sh\n{script}\n")
        self.kubectl.chmod(0o755)

    def configure(self, scheme="http", user=None):
        """kubectl looks for credentials only with https."""
        (self.folder / "config").write_text(json.dumps({
            "current-context": "a",
            "clusters": [{"name": "a", "cluster": {
                "server": f"{scheme}://127.0.0.1:{self.server.server_port}"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "me",
                                                   "namespace": "shop"}}],
            "users": [{"name": "me", "user": user}] if user else []}))

    def run(self, *arguments, status=0):
        result = run_to_end(*arguments, "--context=a", env=self.env, seconds=30)
        assert result.returncode == status, result.stderr
        assert not self.leftovers()
        return result

    @contextlib.contextmanager
    def start(self, *arguments):
        with open(self.folder / "log", "w") as log, subprocess.Popen(
                [BINARY, *arguments, "--context=a"], env=os.environ | self.env, stderr=log,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
            try:
                yield child
            finally:
                child.kill()
        until(lambda: not self.leftovers(), "the proxy and its folder to go")

    def terminal(self, *arguments):
        return Terminal(self.folder, "env", *(f"{k}={v}" for k, v in self.env.items()), BINARY,
                        *arguments, "--context=a")

    def log(self):
        return (self.folder / "log").read_text()

    def await_following(self):
        until(lambda: sum("podevents" in path for path in self.server.paths) >= 2, "the events")

    def proxies(self):
        """The program of each process that has a socket of this test among its arguments."""
        found = {}
        for process in pathlib.Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                words = (process / "cmdline").read_text(errors="replace").split("\0")
                if any(word.startswith(f"--unix-socket={self.folder}/") for word in words):
                    found[int(process.name)] = words[0]
        return found

    def leftovers(self):
        return [*self.proxies(), *self.folder.glob("cristat-*")]


@pytest.fixture
def setup(tmp_path_factory):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), ApiServer) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield Setup(tmp_path_factory.mktemp("k"), server)
        finally:
            server.shutdown()


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_works_like_kubectl_itself(setup, wrapper):
    setup.install(WRAPPERS[wrapper])
    result = setup.run("top", "-o=json")
    assert json.loads(result.stdout)["pods"] == []
    assert "/namespaces/shop/podsamples" in setup.server.paths[-1]
    assert ("Using 1.34\nAn update is out\n" in result.stderr) == (wrapper == "banner")


@pytest.mark.parametrize("script, cause", [
    ("echo 'No version is set for kubectl'; exit 126", "No version is set"),
    ("exit 0", "kubectl ended with status 0"),
    ("kill -KILL $$", "kubectl was ended by signal 9"),
    ("echo 'Error: unknown flag: --append-server-path' >&2; exit 1", "kubectl 1.23 or later"),
    # This is how it looks with a kubectl that has a /tmp of its own, as in a container.
    ('exec "$REAL" "$@" "--unix-socket=$HOME/elsewhere"', "must run as this user and see")])
def test_a_kubectl_that_does_not_serve_is_explained(setup, script, cause):
    setup.install(script)
    assert cause in setup.run("top", "-A", status=1).stderr


def test_a_failure_to_read_the_context_does_not_mean_the_default_namespace(setup):
    setup.install('[ "$1" = proxy ] && exec "$REAL" "$@"; exit 3')
    assert "ended with status 3" in setup.run("top", status=1).stderr
    assert not setup.server.paths


def test_a_kubectl_that_cannot_start_is_explained(setup):
    setup.kubectl.chmod(0o644)
    assert "not executable" in setup.run("top", status=1).stderr
    setup.install("")
    setup.kubectl.write_text("#!/no/such/shell\n")
    assert "interpreter is missing" in setup.run("top", status=1).stderr


def test_a_kubeconfig_may_be_a_pipe(setup):
    fifo = setup.folder / "fifo"
    os.mkfifo(fifo)
    text = (setup.folder / "config").read_text()
    threading.Thread(target=fifo.write_text, args=[text], daemon=True).start()
    assert "the namespace shop" in setup.run("top", f"--kubeconfig={fifo}").stderr


def test_without_a_terminal_a_missing_user_ends_the_command(setup):
    setup.configure("https")
    with setup.start("top") as child:
        assert child.wait(20 * SLOWDOWN) == 1
    assert "the context's user is missing" in setup.log()


def test_on_a_terminal_kubectl_asks_and_ctrl_c_ends_it(setup):
    setup.configure("https")
    with setup.terminal("top") as terminal:
        terminal.wait_for("Please enter Username:")
        terminal.press("alice", "Enter")
        terminal.wait_for("Please enter Password:")
        terminal.press("C-c")
        terminal.wait_for("ended with 130")
    until(lambda: not setup.leftovers(), "the proxy and its folder to go")


def test_a_credential_plugin_can_show_an_address_and_ask(setup):
    setup.configure("https", {"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Always",
        "command": "sh", "args": ["-c", """
            [ -e "$HOME/asked" ] && exit 7; : >"$HOME/asked"
            printf 'Open https://login.test, then type the code: ' >&2
            read code; echo "code $code is wrong" >&2; exit 7"""]}})
    with setup.terminal("top") as terminal:
        terminal.wait_for("Open https://login.test, then type the code:")
        terminal.press("1234", "Enter")
        terminal.wait_for("code 1234 is wrong")
        terminal.wait_for("failed with exit code 7")
        terminal.wait_for("ended with 1")


def test_a_long_wait_is_announced(setup):
    setup.install("while sleep 0.2; do :; done")
    with setup.start("top", "-A"):
        until(lambda: "waiting for kubectl to start" in setup.log(), "the notice")
    setup.install(WRAPPERS["exec"])
    with setup.start("top", "-n", "stalls"):
        until(lambda: "for the cluster to answer" in setup.log(), "the notice")


def test_the_request_timeout_ends_a_wait(setup):
    result = setup.run("top", "-n", "stalls", "--request-timeout=300ms", status=1)
    assert "did not answer in 300ms" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_proxy_outlives_a_signal(setup, number):
    setup.install(WRAPPERS["own-session"])
    with setup.start("events", "-f", "-A") as child:
        setup.await_following()
        assert len(setup.proxies()) > 1
        os.killpg(child.pid, number)
        assert child.wait(10 * SLOWDOWN) == -number


def test_a_wrapper_can_clean_up_and_what_else_it_started_runs_on(setup):
    setup.install("""[ "$1" = proxy ] && { sleep 60 & echo $! >"$HOME/browser"; }
                     "$REAL" "$@"; echo "$1" >>"$HOME/ended" """)
    setup.run("top")
    assert (setup.folder / "ended").read_text() == "config\nproxy\n"
    browser = int((setup.folder / "browser").read_text())
    assert pathlib.Path(f"/proc/{browser}/cmdline").read_text().startswith("sleep")
    os.kill(browser, signal.SIGKILL)


@pytest.mark.parametrize("command", ["events", "top"])
def test_watching_ends_when_the_reader_goes(setup, command):
    with setup.start(command, "-w", "-A") as child:
        until(lambda: len(setup.server.paths) > 2, "the requests")
        child.stdout.close()
        assert child.wait(10 * SLOWDOWN) in (0, -signal.SIGPIPE)


@pytest.mark.parametrize("wrapper, cause", [("exec", "signal 9"), ("child", "status 137")])
def test_following_ends_when_kubectl_does(setup, wrapper, cause):
    setup.install(WRAPPERS[wrapper])
    with setup.start("events", "-f", "-A") as child:
        setup.await_following()
        proxy, = [pid for pid, program in setup.proxies().items() if program == setup.env["REAL"]]
        os.kill(proxy, signal.SIGKILL)
        assert child.wait(20 * SLOWDOWN) == 1
    assert cause in setup.log()


def test_a_token_that_others_echo_is_hidden(setup):
    setup.install('set -x; exec "$REAL" "$@"')
    said = setup.run("top", "-n", "echoes", "--token", TOKEN, "-v=9", status=1).stderr
    assert "--token=REDACTED" in said and "bad token REDACTED" in said and TOKEN not in said
