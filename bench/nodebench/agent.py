"""The agent as the chart runs it, reading the kernel through BPF or through files only."""

import contextlib
import dataclasses
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from . import parts, timing
from .parts import BINARY, CONTAINERD, CRISTAT_PORT

BPF_READERS = {"cpu", "memory", "pids", "tasks", "tcp", "exits"}
MAX_UNRECORDED_S = 60
# The chart's HTTPS port needs one. No caller uses that port here, so no API server is asked.
KUBECONFIG = """
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
clusters: [{name: lab, cluster: {server: "https://127.0.0.1:6443"}}]
users: [{name: lab, user: {token: unused}}]
"""


@dataclasses.dataclass(frozen=True)
class Mode:
    """The targets are shares of kubelet's CPU, Netdata's CPU and kubelet's RSS."""
    name: str
    uses_bpf: bool
    max_scraped: float
    max_unscraped: float
    max_memory: float


BPF = Mode("with BPF", True, max_scraped=1 / 10, max_unscraped=1 / 3.5, max_memory=1 / 4)
FILES = Mode("files only", False, max_scraped=1 / 6, max_unscraped=1 / 2, max_memory=1 / 3)


def chosen_modes() -> list[Mode]:
    choices = {"": [BPF, FILES], "bpf": [BPF], "files": [FILES]}
    choice = os.environ.get("BENCH_MODE", "")
    if choice not in choices:
        raise SystemExit(f"bench: BENCH_MODE is '{choice}', not bpf or files")
    return choices[choice]


def require_mode(mode: Mode, port: int = CRISTAT_PORT) -> None:
    """A reader falls back to files by itself, which would put its figures in the wrong row."""
    page = timing.Scraper(port).get("/metrics").decode()
    on_bpf = set(re.findall(r'^cristat_reader_bpf\{reader="([^"]+)".*\} 1$', page, re.MULTILINE))
    if wrong := BPF_READERS - on_bpf if mode.uses_bpf else on_bpf:
        raise RuntimeError("\n".join([
            f"the run is {mode.name}, but these readers are not: {', '.join(sorted(wrong))}",
            *re.findall(r"^cristat_reader_bpf.*", page, re.MULTILINE)]))


def uncached_copy(folder: Path) -> Path:
    copy = Path(shutil.copy(BINARY, folder / "cristat"))
    with open(copy, "rb") as file:
        os.fsync(file.fileno())  # Dirty pages cannot be dropped.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return copy


@contextlib.contextmanager
def running(mode: Mode, containers: int, is_inline: bool = False) -> Iterator[parts.Cristat]:
    """Gives the agent once it reports that many containers.

    Page cache and dentries are charged to the cgroup that touches them first. So that it inherits
    neither, the agent gets a copy of the binary that is not cached, and a mount of /proc that
    shares no dentries with kubelet's, as in a pod."""
    with tempfile.TemporaryDirectory(dir=parts.scratch()) as name:
        folder = Path(name)
        (folder / "kubeconfig").write_text(KUBECONFIG)
        flags = [f"--record-dir={folder}/recording", "--record-size=512Mi",
                 "--https=127.0.0.1:10270", f"--kubeconfig={folder}/kubeconfig"]
        if not is_inline:
            flags.append("--read-only")
        if not mode.uses_bpf:
            flags.append("--bpf=off")
        program: list[str | Path] = ["unshare", "--mount-proc", "--propagation=slave",
                                     uncached_copy(folder)]
        with parts.cristat(CONTAINERD, *flags, program=program) as cristat:
            timing.await_containers(CRISTAT_PORT, "/metrics/cadvisor", containers)
            require_mode(mode)
            start = time.monotonic()
            yield cristat
            require_mode(mode)
            if time.monotonic() - start > MAX_UNRECORDED_S and not any(folder.glob("recording/*")):
                raise RuntimeError("the agent recorded nothing; is the disk nearly full?")
