"""CPU use under a steady round of scrapes."""

import re
import time
from collections.abc import Mapping, Sequence

from .parts import CONTAINERD, cpu_seconds, processes_named
from .timing import CONTAINER_MARKS, Scraper, time_calls

SCRAPE_INTERVAL_S = 15


def cores_under_scrapes(groups: Mapping[str, Sequence[int]], ports: Sequence[int],
                        scrapes: int) -> dict[str, float]:
    """The cores that each group of processes uses. Like Prometheus, the scrapes accept gzip."""
    scrapers = [Scraper(port) for port in ports]
    before = {name: cpu_seconds(pids) for name, pids in groups.items()}
    start = time.monotonic()
    for scrape in range(scrapes):
        for scraper in scrapers:
            for path in CONTAINER_MARKS:
                scraper.get(path, gzip=True)
        time.sleep(max(0, start + (scrape + 1) * SCRAPE_INTERVAL_S - time.monotonic()))
    elapsed = time.monotonic() - start
    return {name: (cpu_seconds(pids) - before[name]) / elapsed for name, pids in groups.items()}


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
