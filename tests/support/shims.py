"""containerd's shims on the lab node."""
import contextlib
import pathlib


def by_pod_id():
    """The process ID of each running shim."""
    found = {}
    for process in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # ended meanwhile
            words = (process / "cmdline").read_bytes().decode(errors="replace").split("\0")
            if "containerd-shim" in words[0] and "-id" in words:
                found[words[words.index("-id") + 1]] = int(process.name)
    return found


def runs_anything(pid):
    for children in pathlib.Path(f"/proc/{pid}").glob("task/*/children"):
        with contextlib.suppress(OSError):  # ended meanwhile
            if children.read_text():
                return True
    return False
