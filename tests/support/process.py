"""Child processes: those that end by themselves, and those that a test disturbs and stops."""
import contextlib
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile

from support.wait import SLOWDOWN, eventually, until


def run(*command, stdin=None, status=0):
    """What the command printed: to standard output, or to standard error if it is to fail."""
    result = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True,
                            timeout=180 * SLOWDOWN)
    assert result.returncode == status, f"{command}: {result.stdout}{result.stderr}"
    return result.stderr if status else result.stdout


@contextlib.contextmanager
def frozen(pid):
    """The process is stopped for the length of the block, in which it may also be killed."""
    def all_threads_are_stopped():
        for status in pathlib.Path(f"/proc/{pid}").glob("task/*/status"):
            assert "State:\tT" in status.read_text()

    os.kill(pid, signal.SIGSTOP)
    try:
        # One thread takes the signal, and the others work on until it has had a CPU.
        eventually(all_threads_are_stopped, also=[OSError])
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


class Process:
    """Runs `self.command` for the length of a `with` block, with a scratch folder and a log."""

    def __init__(self, name, **popen_options):
        self.name = name
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix=f"{name}."))
        self.command = []
        self.popen_options = popen_options
        self.child = None
        self.log_start = 0  # The byte at which the latest start's output begins.

    def is_up(self):
        raise NotImplementedError

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.log_start = log.tell()
            self.child = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log,
                                          stderr=log, **self.popen_options)
        until(lambda: not self.running() or self.is_up(), f"{self.name} to start", seconds=30)
        assert self.running(), f"{self.name} ended with status {self.child.returncode}"

    def running(self):
        return self.child is not None and self.child.poll() is None

    def send(self, signal_number):
        self.child.send_signal(signal_number)

    def stop(self, signal_number=signal.SIGTERM):
        """Returns the exit status. `start` brings the process back."""
        child, self.child = self.child, None
        child.send_signal(signal_number)
        child.send_signal(signal.SIGCONT)
        try:
            return child.wait(10 * SLOWDOWN)
        finally:
            child.kill()

    def log(self, start=0):
        return (self.folder / "log").read_bytes()[start:].decode(errors="replace")

    def close(self):
        if self.child:
            self.stop()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.close()
        finally:
            # pytest shows this only beside a failure. Go prints all its stacks after the cause.
            lines = self.log().splitlines()
            crashes = [line for line in lines[:-20] if line.startswith(("fatal error:", "panic:"))]
            print(f"--- end of the log of {self.name}", *lines[-20:], *crashes, sep="\n")
            shutil.rmtree(self.folder)
