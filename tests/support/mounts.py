"""Filesystems for a test to fill, or to be stuck on."""
import contextlib
import os
import pathlib
import subprocess

from support import parts


@contextlib.contextmanager
def mounted(folder, kind, options="rw", **popen_options):
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", "--internal-only", "-t", kind, "-o", options, kind, folder],
                   check=True, **popen_options)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--no-canonicalize", "--lazy", folder], check=True)


@contextlib.contextmanager
def hung_mount(folder, scratch, owner=0):
    """A FUSE mount that nobody answers. Gives a function that counts the calls stuck on it."""
    if not os.path.exists("/dev/fuse"):
        parts.lacking("needs /dev/fuse")
    with mounted(scratch / "connections", "fusectl") as connections, \
            open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id={owner},group_id=0"
        with mounted(folder, "fuse", options, pass_fds=[device.fileno()]):
            mounts = pathlib.Path("/proc/self/mountinfo").read_text().splitlines()
            minor, = (line.split()[2].partition(":")[2] for line in mounts if str(folder) in line)
            waiting = connections / minor / "waiting"
            try:
                yield lambda: int(waiting.read_text()) - 1  # the kernel's own first request
            finally:
                device.close()  # fails every call that still waits
