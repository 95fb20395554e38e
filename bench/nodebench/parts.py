"""The programs under measurement, and what the kernel says they use."""

import contextlib
import importlib
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = REPOSITORY / "build"
BINARY = Path(os.environ.get("CRISTAT", REPOSITORY / "dist" / "cristat")).resolve()
LAB = REPOSITORY / "tests" / "lab"
CGROUPS = Path("/sys/fs/cgroup")
IS_V2 = (CGROUPS / "cgroup.controllers").exists()
HIERARCHIES = [CGROUPS] if IS_V2 else [
    folder for folder in CGROUPS.iterdir() if not folder.is_symlink()
    and {"cpu", "cpuacct", "memory", "blkio", "pids", "unified"} & set(folder.name.split(","))]
CONTAINERD = "/run/containerd/containerd.sock"
CRISTAT = "/run/cristat/cristat.sock"
CRISTAT_PORT = 10275
KUBELET_PORT = 10255


def scratch() -> Path:
    return Path(os.environ["NODE"])


def say(text: str) -> None:
    print(f"... {text}", flush=True)


def load_messages(name: str) -> Any:
    """Returns the module of proto/NAME.proto."""
    subprocess.run(["protoc", f"--python_out={scratch()}", f"-I{REPOSITORY}/proto",
                    f"{name}.proto"], check=True)
    sys.path.append(str(scratch()))
    return importlib.import_module(f"{name}_pb2")


def raise_descriptor_limit() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def wait_until(what: str, condition: Callable[[], bool], seconds: float = 180,
               pause_s: float = 0.2) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if condition():
                return
        time.sleep(pause_s)
    raise TimeoutError(f"gave up waiting for {what}")


@contextlib.contextmanager
def running(name: str, command: Sequence[str | Path]) -> Iterator[int]:
    """Runs a command for the length of the block, and gives its process ID."""
    with open(scratch() / f"{name}.log", "ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        yield process.pid
    finally:
        process.terminate()
        process.wait()


def start_services(pods: int) -> None:
    say(f"starting {pods} pods")
    subprocess.run([LAB / "pods", str(pods), "services"], check=True)


def processes_named(prefix: str) -> list[int]:
    """Within the lab node, which has a process namespace of its own."""
    pids = []
    for comm in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            if comm.read_text().startswith(prefix):
                pids.append(int(comm.parent.name))
    return pids


def cpu_seconds(pids: Sequence[int]) -> float:
    """From each process's CPU clock, which counts nanoseconds where /proc counts 10 ms."""
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in pids)


def keyed_value(path: Path, key: str) -> int:
    for line in path.read_text().splitlines():
        if line.split()[0] == key:
            return int(line.split()[1])
    raise KeyError(f"{path} has no {key}")


def resident_bytes(pid: int) -> int:
    return keyed_value(Path(f"/proc/{pid}/status"), "VmRSS:") * 1024


class Cristat:
    """cristat with its default periods, in a cgroup of its own, as a service or a pod is."""

    def __init__(self, pid: int, cgroup: Path) -> None:
        self.pid = pid
        self.cgroup = cgroup

    def usage(self) -> int:
        name = "memory.current" if IS_V2 else "memory.usage_in_bytes"
        return int((self.cgroup / name).read_text())

    def memory_stat(self, key: str) -> int:
        return keyed_value(self.cgroup / "memory.stat", key)

    def working_set(self) -> int:
        return self.usage() - self.memory_stat("inactive_file")

    def working_set_with_binary(self) -> int:
        """The kernel leaves a running binary's pages on the inactive list until memory is short,
        so the working set alone misses them. This errs high if some are active already."""
        split = self.memory_split()
        return self.working_set() + min(split["mapped_file"], split["inactive_file"])

    def memory_split(self) -> dict[str, int]:
        """The first three make up the working set."""
        rss = self.memory_stat("anon" if IS_V2 else "rss")
        kernel = (self.usage() - rss - self.memory_stat("file") if IS_V2 else
                  int((self.cgroup / "memory.kmem.usage_in_bytes").read_text()))
        return {"rss": rss, "active_file": self.memory_stat("active_file"), "kernel": kernel,
                "inactive_file": self.memory_stat("inactive_file"),
                "mapped_file": self.memory_stat("file_mapped" if IS_V2 else "mapped_file")}

    def drop_caches(self) -> None:
        """Frees what is charged to its cgroup, so that the next agent pays for the same again."""
        with contextlib.suppress(BlockingIOError):  # Less than all of it could be freed.
            name = "memory.reclaim" if IS_V2 else "memory.force_empty"
            (self.cgroup / name).write_text(str(self.usage()))


@contextlib.contextmanager
def cristat(runtime: str, *flags: str,
            program: Sequence[str | Path] = (BINARY,)) -> Iterator[Cristat]:
    name = f"cristat-{time.monotonic_ns()}"
    for hierarchy in HIERARCHIES:
        (hierarchy / name).mkdir()
    join = "".join(f"echo $$ >{hierarchy / name}/cgroup.procs; " for hierarchy in HIERARCHIES)
    command: list[str | Path] = [
        "sh", "-ec", join + 'exec "$0" "$@"', *program, "serve",
        f"--runtime-endpoint=unix://{runtime}", f"--http=127.0.0.1:{CRISTAT_PORT}", *flags]
    with running("cristat", command) as pid:
        agent = Cristat(pid, (CGROUPS if IS_V2 else CGROUPS / "memory") / name)
        yield agent
    agent.drop_caches()
    for hierarchy in HIERARCHIES:
        (hierarchy / name).rmdir()
