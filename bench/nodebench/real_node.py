"""cristat beside containerd and kubelet's cAdvisor, on a node of real pods."""

import contextlib
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence

from . import cost, netdata, parts, timing
from .parts import CONTAINERD, CRISTAT, CRISTAT_PORT, KUBELET_PORT, LAB, say
from .report import Row

ROUNDS = 9
SCRAPES = 4
SETTLE_S = 20
# docs/inline.md explains them.
INLINE_FLAGS = [f"--container-runtime-endpoint=unix://{CRISTAT}", "--housekeeping-interval=5m",
                "--feature-gates=PodAndContainerStatsFromCRI=true"]


def cri_rows(containers: int) -> Iterator[Row]:
    for method, times in ("ListContainerStats", 500), ("ListPodSandboxStats", 200):
        say(method)
        own, peer = timing.time_calls([CRISTAT, CONTAINERD], method, ROUNDS, timing.PAUSE_S)
        [crowded] = timing.time_calls([CRISTAT], method, rounds=200, callers=16)
        peer.require(containers)
        for calls in own, crowded:
            calls.require(containers, timing.OLDEST_ALLOWED_S)
        yield Row(f"`{method}`", own.median(), "containerd", peer.median(), "ms", 1 / times)
        yield Row(f"`{method}`, 16 callers, 99th percentile",
                  timing.percentile(crowded.seconds, 0.99), "containerd, one caller",
                  peer.median(), "ms", 1 / 30)
    for what, pause_s in ("back to back", 0), ("2 ms apart", 0.002):
        through, direct = timing.time_calls([CRISTAT, CONTAINERD], "Version", 1000, pause_s)
        yield Row(f"Time added to a forwarded call, {what}", through.median() - direct.median(),
                  "containerd's `Version`", direct.median(), "ms", 1)


def http_rows(containers: int) -> Iterator[Row]:
    targets = {"/stats/summary": 250, "/metrics/resource": 400, "/metrics/cadvisor": 100}
    for path, times in targets.items():
        say(path)
        own, peer = timing.time_requests([CRISTAT_PORT, KUBELET_PORT], path, ROUNDS)
        own.require(containers, timing.OLDEST_ALLOWED_S)
        peer.require(containers)
        yield Row(f"`{path}`", own.median(), "kubelet", peer.median(), "ms", 1 / times)


def empty_reply_rows() -> Iterator[Row]:
    """What the client, the socket and waking up take when there is next to nothing to send."""
    say("empty replies")
    own, peer = (timing.time_calls([socket], "Version", ROUNDS, timing.PAUSE_S)[0]
                 for socket in (CRISTAT, CONTAINERD))
    yield Row("`Version`, which is nearly empty", own.median(), "containerd", peer.median(), "ms")
    scrapers = [timing.Scraper(port) for port in (CRISTAT_PORT, KUBELET_PORT)]
    seconds: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for scraper, times in zip(scrapers, seconds):
            time.sleep(timing.PAUSE_S)
            scraper.get("/healthz")
            times.append(scraper.seconds)
    yield Row("`/healthz`, which is nearly empty", statistics.median(seconds[0]), "kubelet",
              statistics.median(seconds[1]), "ms")


def age_rows() -> Iterator[Row]:
    say("the age of samples")
    for what, spinners in ("cores free", 0), ("every core busy", os.cpu_count() or 1):
        with contextlib.ExitStack() as stack:
            for _ in range(spinners):
                stack.enter_context(
                    parts.running("spin", ["timeout", "60", "sh", "-c", "while :; do :; done"]))
            age = timing.percentile(timing.watch_ages(12), 0.99)
        yield Row(f"Age of a sample, 99th percentile, {what}", age, "the period", 1, "s", 1.2)


def sweep_rows(runtime: str) -> Iterator[Row]:
    say("the sweep")
    sweeps = timing.time_sweeps(runtime)
    say(f"it keeps {sweeps.files:,} files open")
    yield Row("CPU and memory sweep, reading all", sweeps.reading_all, "`pread` of the same files",
              sweeps.bare_loop, "ms", 1.3)
    yield Row("CPU and memory sweep, as it runs", sweeps.skipping_idle, "the same",
              sweeps.bare_loop, "ms")


def cores_with_calls(groups: Mapping[str, Sequence[int]], ports: Sequence[int]) -> dict[str, float]:
    """What cristat's calls cost the runtime is moved from the runtime's account to cristat's."""
    own_metrics = timing.Scraper(CRISTAT_PORT)
    calls_before = cost.calls_to_runtime(own_metrics)
    groups = {**groups, "runtime": cost.runtime_processes()}
    cores = cost.cores_under_scrapes(groups, ports, SCRAPES)
    caused = cost.runtime_seconds_for(calls_before, cost.calls_to_runtime(own_metrics))
    caused /= SCRAPES * cost.SCRAPE_INTERVAL_S
    cores["cristat"] += caused
    cores["runtime"] -= caused
    return cores


def unscraped_cost(containers: int, cristat: parts.Cristat) -> Row:
    say("CPU beside Netdata")
    with netdata.running(containers, parts.scratch() / "netdata") as peer:
        time.sleep(SETTLE_S)
        cores = cores_with_calls({"netdata": [peer], "cristat": [cristat.pid]}, ports=[])
    return Row("CPU, not scraped", cores["cristat"], "Netdata", cores["netdata"], "m", 1 / 2.5)


def scraped_cost(kubelet: int, cristat: parts.Cristat) -> tuple[list[Row], float]:
    """The rows, and the cores that the node would use without cristat."""
    say("CPU and memory beside kubelet")
    cores = cores_with_calls({"kubelet": [kubelet], "cristat": [cristat.pid]},
                             [CRISTAT_PORT, KUBELET_PORT])
    rows = [Row("CPU, scraped every 15 s", cores["cristat"], "kubelet", cores["kubelet"], "m",
                1 / 10),
            Row("Memory, as its cgroup's working set", cristat.working_set(), "kubelet's RSS",
                parts.resident_bytes(kubelet), "MiB", 1 / 5)]
    return rows, cores["kubelet"] + cores["runtime"]


def inline_cost(containers: int, stock_cores: float) -> Row:
    say("CPU inline")
    # cristat measures the writable layers, so containerd need not.
    os.kill(int(subprocess.check_output(["pidof", "containerd"])), signal.SIGTERM)
    parts.wait_until("containerd to stop", lambda: not parts.processes_named("containerd\n"))
    with (parts.running("containerd", ["env", "STATS_COLLECT_PERIOD=3600", LAB / "containerd"]),
          parts.cristat(CONTAINERD) as cristat):
        timing.await_containers(CRISTAT_PORT, "/stats/summary", containers)
        with parts.running("kubelet", [LAB / "kubelet", *INLINE_FLAGS]) as kubelet:
            timing.await_containers(KUBELET_PORT, "/stats/summary", containers)
            time.sleep(SETTLE_S)
            cores = cost.cores_under_scrapes(
                {"kubelet": [kubelet], "runtime": cost.runtime_processes(),
                 "cristat": [cristat.pid]}, [CRISTAT_PORT], SCRAPES)
    say(", ".join(f"{name} {used * 1000:.1f} m" for name, used in cores.items()))
    return Row("CPU of kubelet, runtime, shims and cristat, inline", sum(cores.values()),
               "the stock node", stock_cores, "m", 1 / 2)


def measure(pods: int, is_busy: bool) -> list[Row]:
    containers = 2 * pods
    with parts.running("kubelet", [LAB / "kubelet"]) as kubelet:
        say(f"starting {pods} pods")
        subprocess.run([LAB / "pods", str(pods), "busy" if is_busy else "idle"], check=True)
        with parts.cristat(CONTAINERD) as cristat:
            for port in CRISTAT_PORT, KUBELET_PORT:
                timing.await_containers(port, "/metrics/cadvisor", containers)
            unscraped = unscraped_cost(containers, cristat)
            scraped, stock_cores = scraped_cost(kubelet, cristat)
            rows = [*cri_rows(containers), *http_rows(containers), *empty_reply_rows(), *age_rows()]
        rows += sweep_rows(CONTAINERD)
    return [inline_cost(containers, stock_cores), unscraped, *scraped, *rows]
