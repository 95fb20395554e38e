"""What a process holds, as the kernel counts it."""
import contextlib
import os
import pathlib

from support import KiB, MiB

# Under qemu-user the process also holds the emulator and its translated code, of over 50 MiB.
EMULATOR_BYTES = 48 * MiB if "EMULATED_BINARY" in os.environ else 0


def _status(pid, key):
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    value, = (line.split()[1] for line in lines if line.startswith(f"{key}:"))
    return int(value)


def threads(pid):
    return _status(pid, "Threads")


def heap_bytes(pid):
    return _status(pid, "RssAnon") * KiB


def peak_bytes(pid):
    return _status(pid, "VmHWM") * KiB - EMULATOR_BYTES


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
