"""The program under test."""
import os
import pathlib
import shutil
import subprocess

from support.cri import Cri
from support.process import Process
from support.wait import SLOWDOWN
from support.web import WebServer, free_port

NATIVE_BINARY = str(pathlib.Path(__file__).parents[2] / "build/cristat")
BINARY = os.environ.get("CRISTAT") or NATIVE_BINARY
# The same objects with shared libraries, for LD_PRELOAD.
DYNAMIC_BINARY = str(pathlib.Path(__file__).parents[2] / "build/cristat-dynamic")
# For `under`: leaves it the capabilities that the chart and the systemd unit give.
AS_SHIPPED = ["setpriv", "--bounding-set=-all,+dac_read_search,+sys_ptrace,+bpf,+perfmon"]
KEYWORDS = ("none", "auto", "wait")


def _environment(additions):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("CRISTAT_")}
    # BPF programs are loaded only in a lab.
    return inherited | ({} if "NODE" in os.environ else {"CRISTAT_BPF": "off"}) | (additions or {})


def run_to_end(*arguments, env=None, under=(), seconds=10):
    """For command lines that must end by themselves."""
    return subprocess.run([*map(str, [*under, BINARY, *arguments])], env=_environment(env),
                          text=True, stdin=subprocess.DEVNULL, capture_output=True,
                          timeout=seconds * SLOWDOWN)


class Cristat(Process, WebServer):
    """`cristat serve` on a socket and a port of its own. `self.cri` is a client of the socket.

    runtime: the runtime's socket path, or one of KEYWORDS.
    up_when: the path whose status 200 ends `start`.
    user:    a numeric ID to run as. It takes root to change user.
    listen:  False leaves the choice of socket to cristat.
    address: where HTTP listens.
    under:   a command that ends by becoming cristat, whose command line follows it.
    """

    def __init__(self, *flags, runtime="none", up_when="/readyz", env=None, user=None, listen=True,
                 address="127.0.0.1", under=(), binary=BINARY):
        super().__init__("cristat", env=_environment(env))
        self.socket = self.folder / "cri.sock"
        self.endpoint = f"unix://{self.socket}"
        self.port = free_port()
        self.cri = Cri(self.socket)
        self.up_when = up_when
        if user is not None:
            binary = shutil.copy(binary, self.folder / "copy")  # the build may be in a private home
            os.chown(self.folder, user, user)
            self.popen_options.update(user=user, group=user, extra_groups=[], cwd=self.folder)
        self.command = [
            *under, binary, "serve", f"--http={address}:{self.port}",
            f"--runtime-endpoint={runtime if runtime in KEYWORDS else f'unix://{runtime}'}",
            *([f"--listen={self.endpoint}"] if listen else []), *flags]

    def is_up(self):
        return self.status(self.up_when) == 200

    def calls(self, outcome):
        """How many CRI calls it has answered, forwarded or handed_back."""
        return self.scrape().value("cristat_cri_calls_total", outcome=outcome)

    def close(self):
        self.cri.close()
        if self.child:
            status = self.stop()
            assert status == 0, f"cristat crashed, or did not end cleanly on SIGTERM: {status}"
