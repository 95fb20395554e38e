"""What a process holds, as the kernel counts it."""
import contextlib
import functools
import os
import pathlib
import subprocess
import sys

from support import KiB
from support.cristat import BINARY, NATIVE_BINARY, Cristat

# Under qemu-user the process also holds the emulator and its translated code. The size of those is
# measured as what an emulated cristat takes beyond a native one, on a job with almost no data.
IS_EMULATED = "EMULATED_BINARY" in os.environ
SMALL_RECORDING = pathlib.Path(__file__).parents[1] / "recordings/v1/folder"
# A child's peak starts at its parent's, so the parent must be smaller than pytest.
PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, end="")"""


def _status(pid, key):
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    value, = (line.split()[1] for line in lines if line.startswith(f"{key}:"))
    return int(value)


def threads(pid):
    return _status(pid, "Threads")


def heap_bytes(pid):
    return _status(pid, "RssAnon") * KiB


@functools.cache
def _emulator_bytes_in_an_agent():
    if not IS_EMULATED:
        return 0
    with Cristat() as emulated, Cristat(binary=NATIVE_BINARY) as native:
        return (_status(emulated.child.pid, "VmHWM") - _status(native.child.pid, "VmHWM")) * KiB


def peak_bytes(pid):
    """Of a running agent."""
    return _status(pid, "VmHWM") * KiB - _emulator_bytes_in_an_agent()


def _run_for_peak(*command):
    printed = subprocess.check_output([sys.executable, "-S", "-c", PRINT_PEAK_KIB, *command],
                                      text=True)
    output, _, kibibytes = printed.rpartition("\n")
    return output, int(kibibytes) * KiB


@functools.cache
def _emulator_bytes_in_a_command():
    if not IS_EMULATED:
        return 0
    job = "history", f"--record-dir={SMALL_RECORDING}", "--since=2026-01-01"
    return _run_for_peak(BINARY, *job)[1] - _run_for_peak(NATIVE_BINARY, *job)[1]


def output_and_peak_bytes(*arguments):
    """Of a command of cristat's that reads a recording, and must succeed."""
    output, peak = _run_for_peak(BINARY, *arguments)
    return output, peak - _emulator_bytes_in_a_command()


def cpu_seconds(pid):
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def inotify_watches(pid):
    count = 0
    for entry in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            count += entry.read_text().count("inotify wd:")
    return count


def open_files(pid):
    return [os.path.realpath(entry) for entry in pathlib.Path(f"/proc/{pid}/fd").iterdir()]
