"""The lab node's cgroup files, as a second opinion."""
import contextlib
import os
import pathlib
import re

ROOT = pathlib.Path("/sys/fs/cgroup")
V2 = (ROOT / "cgroup.controllers").exists()
# The two hierarchies of v1, which most machines mount as one.
CPU, CPUACCT = ["cpu,cpuacct"] * 2 if (ROOT / "cpu,cpuacct").exists() else ["cpu", "cpuacct"]


def folder(cgroup, v1_hierarchy):
    return (ROOT if V2 else ROOT / v1_hierarchy) / cgroup.lstrip("/")


def pressure_totals(cgroup, resource):
    """{"some": microseconds, "full": microseconds}, or {} where the kernel keeps no PSI."""
    try:
        lines = (folder(cgroup, "unified") / f"{resource}.pressure").read_text().splitlines()
    except OSError:
        return {}
    return {line.split()[0]: int(line.rpartition("=")[2]) for line in lines}


def keyed(cgroup, v1_hierarchy, file):
    """The numbers of a file such as memory.stat, by key."""
    lines = (folder(cgroup, v1_hierarchy) / file).read_text().splitlines()
    return {key: int(number) for key, number in map(str.split, lines)}


def written_bytes(cgroup):
    """To all block devices."""
    file, pattern = ("io.stat", r"wbytes=(\d+)") if V2 else (
        "blkio.throttle.io_service_bytes_recursive", r"Write (\d+)")
    path = folder(cgroup, "blkio") / file
    return sum(map(int, re.findall(pattern, path.read_text()))) if path.exists() else 0


def suit_crun():
    """crun refuses a machine with controllers in both cgroup v1 and v2."""
    controllers = ROOT / "unified/cgroup.controllers"
    return not controllers.exists() or not controllers.read_text().strip()


def make(cgroup):
    """Makes a cgroup in every hierarchy, and returns its folders."""
    folders = {(hierarchy / cgroup.lstrip("/")).resolve()
               for hierarchy in ([ROOT] if V2 else ROOT.iterdir())}
    for made in folders:
        made.mkdir(parents=True, exist_ok=True)
    return folders


@contextlib.contextmanager
def limited(v1_hierarchy, file, value):
    """Gives a command that runs the rest of its arguments in a new cgroup with that setting."""
    own = folder("/limited", v1_hierarchy)
    own.mkdir()
    try:
        (own / file).write_text(str(value))
        yield ["sh", "-c", f'echo $$ >{own}/cgroup.procs && exec "$@"', "sh"]
    finally:
        own.rmdir()


def remove(cgroup):
    """Removes an empty cgroup, with its children, from every hierarchy."""
    for hierarchy in [ROOT] if V2 else ROOT.iterdir():
        for path, _, _ in os.walk(hierarchy / cgroup.lstrip("/"), topdown=False):
            with contextlib.suppress(FileNotFoundError):
                os.rmdir(path)
