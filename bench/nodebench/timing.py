"""Times calls and requests on the wire. A reply counts only if it is complete and fresh."""

import dataclasses
import http.client
import math
import re
import statistics
import subprocess
import time
from collections.abc import Sequence

from .parts import BUILD, CRISTAT_PORT, wait_until

PAUSE_S = 2
OLDEST_ALLOWED_S = 1.5

# What stands once in a page for each container of the lab's pods.
CONTAINER_MARKS = {
    "/stats/summary": rb'"name": ?"(?:app|sidecar)"',
    "/metrics/resource": rb'\ncontainer_cpu_usage_seconds_total\{container="(?:app|sidecar)"',
    "/metrics/cadvisor": rb'\ncontainer_cpu_usage_seconds_total\{container="(?:app|sidecar)"',
}


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


@dataclasses.dataclass
class Calls:
    seconds: list[float] = dataclasses.field(default_factory=list)
    sizes: list[int] = dataclasses.field(default_factory=list)
    containers: list[int] = dataclasses.field(default_factory=list)
    ages: list[float] = dataclasses.field(default_factory=list)

    def median(self) -> float:
        return statistics.median(self.seconds)

    def require(self, containers: int, oldest: float = math.inf) -> None:
        if set(self.containers) != {containers} or min(self.sizes) < 0.9 * max(self.sizes):
            raise RuntimeError(f"incomplete replies: {set(self.containers)} of {containers}")
        if max(self.ages, default=0) > oldest:
            raise RuntimeError(f"a reply held a sample {max(self.ages):.2f} s old")


def time_calls(sockets: Sequence[str], method: str, rounds: int, pause_s: float = 0,
               callers: int = 1) -> list[Calls]:
    """The calls to each socket, made in turns."""
    lines = subprocess.check_output(
        [BUILD / "cristat-wire-timer", f"--sockets={','.join(sockets)}", f"--method={method}",
         f"--rounds={rounds}", f"--pause_ms={round(pause_s * 1000)}", f"--callers={callers}"])
    results = [Calls() for _ in sockets]
    for line in lines.splitlines():
        socket, nanoseconds, size, containers, age = map(int, line.split())
        results[socket].seconds.append(nanoseconds / 1e9)
        results[socket].sizes.append(size)
        if containers >= 0:
            results[socket].containers.append(containers)
            results[socket].ages.append(age / 1e9)
    return results


class Scraper:
    """Keeps its connection, and reads into memory that it already has."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self.buffer = bytearray(128 << 20)
        self.seconds = 0.0

    def get(self, path: str, gzip: bool = False) -> bytes:
        headers = {"Accept-Encoding": "gzip"} if gzip else {}
        start = time.perf_counter()
        try:
            self.connection.request("GET", path, headers=headers)
            response = self.connection.getresponse()
        except OSError:
            self.connection.close()
            raise
        size = 0
        while count := response.readinto(memoryview(self.buffer)[size:]):
            size += count
        self.seconds = time.perf_counter() - start
        if response.status != 200:
            raise ConnectionError(f"{path} gave {response.status}")
        return bytes(memoryview(self.buffer)[:size])

    def containers(self, path: str) -> int:
        return len(re.findall(CONTAINER_MARKS[path], self.get(path)))


def await_containers(port: int, path: str, count: int) -> None:
    scraper = Scraper(port)
    wait_until(f"{count} containers on port {port}", lambda: scraper.containers(path) == count)


def sample_ages(page: bytes, now: float) -> list[float]:
    """Of each CPU and working-set sample in a page of metrics."""
    ages = []
    for name in b"container_cpu_usage_seconds_total{", b"container_memory_working_set_bytes{":
        first = page.find(b"\n" + name)
        if first >= 0:
            for line in page[first + 1:page.find(b"\n#", first)].splitlines():
                ages.append(now - int(line.rpartition(b" ")[2]) / 1000)
    return ages


def time_requests(ports: Sequence[int], path: str, rounds: int) -> list[Calls]:
    """The requests to each port, made in turns after a pause."""
    scrapers = [Scraper(port) for port in ports]
    results = [Calls() for _ in ports]
    for scraper in scrapers:
        scraper.get("/healthz")
    for _ in range(rounds):
        time.sleep(PAUSE_S)
        for scraper, calls in zip(scrapers, results):
            page = scraper.get(path)
            calls.ages += sample_ages(page, time.time())
            calls.seconds.append(scraper.seconds)
            calls.sizes.append(len(page))
            calls.containers.append(len(re.findall(CONTAINER_MARKS[path], page)))
    return results


def watch_ages(seconds: float) -> list[float]:
    """Through /metrics/cadvisor: it has each sample's own time, and brings no sweep forward."""
    scraper = Scraper(CRISTAT_PORT)
    ages = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(0.113)  # out of step with the period
        ages += sample_ages(scraper.get("/metrics/cadvisor"), time.time())
    return ages


@dataclasses.dataclass
class Sweeps:
    files: int
    bare_loop: float
    reading_all: float
    skipping_idle: float


def time_sweeps(runtime: str) -> Sweeps:
    line = subprocess.check_output([BUILD / "cristat-sweep-timer", f"--runtime={runtime}"])
    files, *nanoseconds = map(int, line.split())
    return Sweeps(files, *(n / 1e9 for n in nanoseconds))
