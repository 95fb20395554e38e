"""CPU use under a steady round of scrapes."""

import collections
import contextlib
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from . import hooks
from .parts import CONTAINERD, cpu_seconds, processes_named, say
from .timing import CONTAINER_MARKS, Scraper, time_calls

SCRAPE_INTERVAL_S = 15


def cores_under_scrapes(groups: Mapping[str, Sequence[int]], ports: Sequence[int],
                        scrapes: int) -> dict[str, float]:
    """The cores that each group of processes uses, its BPF hooks included. Like Prometheus, the
    scrapes accept gzip."""
    scrapers = [Scraper(port) for port in ports]
    programs = {name: [program for pid in pids for program in hooks.find(pid)]
                for name, pids in groups.items()}

    def seconds(name: str) -> float:
        return cpu_seconds(groups[name]) + hooks.seconds(programs[name])

    with hooks.timed() if any(programs.values()) else contextlib.nullcontext():
        before = {name: seconds(name) for name in groups}
        start = time.monotonic()
        for scrape in range(scrapes):
            for scraper in scrapers:
                for path in CONTAINER_MARKS:
                    scraper.get(path, gzip=True)
            time.sleep(max(0, start + (scrape + 1) * SCRAPE_INTERVAL_S - time.monotonic()))
        elapsed = time.monotonic() - start
        return {name: (seconds(name) - before[name]) / elapsed for name in groups}


def thread_seconds(pid: int) -> dict[tuple[str, str], float]:
    """By each thread's ID and name."""
    seconds = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            name = "main" if task.name == str(pid) else (task / "comm").read_text().strip()
            seconds[task.name, name] = int((task / "schedstat").read_text().split()[0]) / 1e9
    return seconds


@contextlib.contextmanager
def saying_threads(pid: int) -> Iterator[None]:
    """Says where the process's CPU went during the block."""
    programs = hooks.find(pid)
    hooks_before, before, start = hooks.seconds(programs), thread_seconds(pid), time.monotonic()
    yield
    elapsed = time.monotonic() - start
    used: dict[str, float] = collections.defaultdict(float)
    for (tid, name), seconds in thread_seconds(pid).items():
        used[name] += seconds - before.get((tid, name), 0)
    if programs:
        used["BPF hooks"] = hooks.seconds(programs) - hooks_before
    ranked = sorted(((seconds / elapsed * 1000, name) for name, seconds in used.items()),
                    reverse=True)
    say("millicores by thread: " + ", ".join(
        f"{name} {millicores:.2f}" for millicores, name in ranked if millicores >= 0.005))


def runtime_processes() -> list[int]:
    """containerd and its shims."""
    return processes_named("containerd")


def calls_to_runtime(scraper: Scraper) -> dict[str, int]:
    pattern = rb'\ncristat_runtime_calls_total\{method="(\w+)"\} (\d+)'
    return {name.decode(): int(n) for name, n in re.findall(pattern, scraper.get("/metrics"))}


def runtime_seconds_for(before: Mapping[str, int], after: Mapping[str, int]) -> float:
    """What cristat's calls cost the runtime. That is far less than the runtime's use varies by,
    so each method is priced by making it many times. Whatever else the runtime does meanwhile is
    charged too."""
    rounds = 300
    runtime = runtime_processes()
    seconds = 0.0
    for method, count in after.items():
        if made := count - before.get(method, 0):
            start = cpu_seconds(runtime)
            time_calls([CONTAINERD], method, rounds, pause_s=0.002)
            seconds += made * (cpu_seconds(runtime) - start) / rounds
    return seconds
