"""Faults of one thread of a running program, such as a disk that hangs would cause."""
import contextlib
import pathlib
import subprocess

from support import parts
from support.wait import until


def thread_id(pid, name):
    found, = (int(task.name) for task in pathlib.Path(f"/proc/{pid}/task").iterdir()
              if (task / "comm").read_text() == name + "\n")
    return found


@contextlib.contextmanager
def hanging_in(pid, name, system_calls):
    """The thread hangs in the next of those calls. Gives a function that says whether it does."""
    status = pathlib.Path(f"/proc/{pid}/task/{thread_id(pid, name)}/status")
    command = [parts.program("strace", "strace"), "-qq", "-o", "/dev/null", "-p",
               status.parent.name, f"--inject={system_calls}:delay_enter=1000s"]
    with subprocess.Popen(command) as tracer:
        try:
            until(lambda: f"TracerPid:\t{tracer.pid}\n" in status.read_text(), "strace to attach")
            yield lambda: "tracing stop" in status.read_text()
        finally:
            tracer.kill()
