"""cristat beside containerd and kubelet's cAdvisor, on a node of pods that run services."""

import contextlib
import dataclasses
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence

from . import agent, cost, netdata, parts, timing
from .agent import Mode
from .parts import CONTAINERD, CRISTAT, CRISTAT_PORT, KUBELET_PORT, LAB, say
from .report import Row

ROUNDS = 9
SCRAPES = 4
SETTLE_S = 20
# docs/inline.md explains them.
INLINE_FLAGS = [f"--container-runtime-endpoint=unix://{CRISTAT}", "--housekeeping-interval=5m",
                "--feature-gates=PodAndContainerStatsFromCRI=true"]


def cri_rows(containers: int) -> Iterator[Row]:
    for method in "ListContainerStats", "ListPodSandboxStats":
        say(method)
        own, peer = timing.time_calls([CRISTAT, CONTAINERD], method, ROUNDS, timing.PAUSE_S)
        [crowded] = timing.time_calls([CRISTAT], method, rounds=200, callers=16)
        peer.require(containers)
        for calls in own, crowded:
            calls.require(containers, timing.OLDEST_ALLOWED_S)
        yield Row(f"`{method}`", own.median(), "containerd", peer.median(), "ms")
        yield Row(f"`{method}`, 16 callers, 99th percentile",
                  timing.percentile(crowded.seconds, 0.99), "containerd, one caller",
                  peer.median(), "ms")
    for what, pause_s in ("back to back", 0), ("2 ms apart", 0.002):
        through, direct = timing.time_calls([CRISTAT, CONTAINERD], "Version", 1000, pause_s)
        yield Row(f"Time added to a forwarded call, {what}", through.median() - direct.median(),
                  "containerd's `Version`", direct.median(), "ms")


def http_rows(containers: int) -> Iterator[Row]:
    for path in timing.CONTAINER_MARKS:
        say(path)
        own, peer = timing.time_requests([CRISTAT_PORT, KUBELET_PORT], path, ROUNDS)
        own.require(containers, timing.OLDEST_ALLOWED_S)
        peer.require(containers)
        yield Row(f"`{path}`", own.median(), "kubelet", peer.median(), "ms")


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


def cores_with_calls(cristat: int, peers: Mapping[str, int],
                     ports: Sequence[int]) -> dict[str, float]:
    """What cristat's calls cost the runtime is moved from the runtime's account to cristat's."""
    own_metrics = timing.Scraper(CRISTAT_PORT)
    calls_before = cost.calls_to_runtime(own_metrics)
    groups = {"cristat": [cristat], "runtime": cost.runtime_processes(),
              **{name: [pid] for name, pid in peers.items()}}
    with cost.saying_threads(cristat):
        cores = cost.cores_under_scrapes(groups, ports, SCRAPES)
    caused = cost.runtime_seconds_for(calls_before, cost.calls_to_runtime(own_metrics))
    caused /= SCRAPES * cost.SCRAPE_INTERVAL_S
    cores["cristat"] += caused
    cores["runtime"] -= caused
    say_cores({**cores, "cristat's calls to the runtime": caused})
    return cores


def say_cores(cores: Mapping[str, float]) -> None:
    say("millicores: " + ", ".join(f"{name} {used * 1000:.2f}" for name, used in cores.items()))


def unscraped_cost(mode: Mode, containers: int, cristat: parts.Cristat) -> Row:
    say(f"CPU beside Netdata, {mode.name}")
    with netdata.running(containers, parts.scratch() / f"netdata-{cristat.pid}") as peer:
        time.sleep(SETTLE_S)
        cores = cores_with_calls(cristat.pid, {"Netdata": peer}, ports=[])
    return Row(f"CPU, not scraped, {mode.name}", cores["cristat"], "Netdata", cores["Netdata"], "m",
               mode.max_unscraped)


def scraped_cost(mode: Mode, kubelet: int, cristat: parts.Cristat) -> tuple[list[Row], float]:
    """The rows, and the cores that the node would use without cristat."""
    say(f"CPU and memory beside kubelet, {mode.name}")
    cores = cores_with_calls(cristat.pid, {"kubelet": kubelet}, [CRISTAT_PORT, KUBELET_PORT])
    rows = [Row(f"CPU, scraped every 15 s, {mode.name}", cores["cristat"], "kubelet",
                cores["kubelet"], "m", mode.max_scraped)]
    resident = parts.resident_bytes(kubelet)
    rows += [Row(f"Memory, as its cgroup's working set, {mode.name}", cristat.working_set(),
                 "kubelet's RSS", resident, "MiB", mode.max_memory),
             Row(f"Memory, with the binary's mapped pages too, {mode.name}",
                 cristat.working_set_with_binary(), "kubelet's RSS", resident, "MiB")]
    say("MiB: " + ", ".join(f"{name} {size / (1 << 20):.1f}"
                            for name, size in cristat.memory_split().items()))
    return rows, cores["kubelet"] + cores["runtime"]


def inline_rows(containers: int, stock_cores: Mapping[Mode, float]) -> Iterator[Row]:
    # cristat measures the writable layers, so containerd need not.
    os.kill(int(subprocess.check_output(["pidof", "containerd"])), signal.SIGTERM)
    parts.wait_until("containerd to stop", lambda: not parts.processes_named("containerd\n"))
    with parts.running("containerd", ["env", "STATS_COLLECT_PERIOD=3600", LAB / "containerd"]):
        for mode, stock in stock_cores.items():
            say(f"CPU inline, {mode.name}")
            with (agent.running(mode, containers, is_inline=True) as cristat,
                  parts.running("kubelet", [LAB / "kubelet", *INLINE_FLAGS]) as kubelet):
                timing.await_containers(KUBELET_PORT, "/stats/summary", containers)
                time.sleep(SETTLE_S)
                cores = cost.cores_under_scrapes(
                    {"kubelet": [kubelet], "runtime": cost.runtime_processes(),
                     "cristat": [cristat.pid]}, [CRISTAT_PORT], SCRAPES)
            say_cores(cores)
            yield Row(f"CPU of kubelet, runtime, shims and cristat, inline, {mode.name}",
                      sum(cores.values()), "the stock node", stock, "m", 1 / 2)


@contextlib.contextmanager
def stock_node(pods: int) -> Iterator[int]:
    """Gives kubelet's process ID, once it reports every container."""
    with parts.running("kubelet", [LAB / "kubelet"]) as kubelet:
        parts.start_services(pods)
        timing.await_containers(KUBELET_PORT, "/metrics/cadvisor", 2 * pods)
        yield kubelet


def cost_rows(modes: Sequence[Mode], containers: int,
              kubelet: int) -> tuple[list[Row], dict[Mode, float]]:
    """The rows, and the cores that the node would use without cristat during each mode's run."""
    rows, stock_cores = [], {}
    for mode in modes:
        with agent.running(mode, containers) as cristat:
            rows.append(unscraped_cost(mode, containers, cristat))
            scraped, stock_cores[mode] = scraped_cost(mode, kubelet, cristat)
            rows += scraped
    return rows, stock_cores


def measure_cost(pods: int) -> list[Row]:
    modes = agent.chosen_modes()
    with stock_node(pods) as kubelet:
        return cost_rows(modes, 2 * pods, kubelet)[0]


def measure_small(pods: int) -> Iterator[Row]:
    modes = agent.chosen_modes()
    with stock_node(pods):
        for mode in modes:
            with agent.running(mode, 2 * pods) as cristat:
                yield dataclasses.replace(unscraped_cost(mode, 2 * pods, cristat), most=1)


def measure(pods: int) -> list[Row]:
    containers, modes = 2 * pods, agent.chosen_modes()
    with stock_node(pods) as kubelet:
        rows, stock_cores = cost_rows(modes, containers, kubelet)
        with agent.running(modes[0], containers, is_inline=True):
            time.sleep(SETTLE_S)
            rows += [*cri_rows(containers), *http_rows(containers), *empty_reply_rows(),
                     *age_rows()]
        rows += sweep_rows(CONTAINERD)
    return [*inline_rows(containers, stock_cores), *rows]
