"""What the agent's BPF programs cost the node's other work, against an agent that reads files.

Hooks and locks are the whole kernel's, so the two agents cannot run side by side. They take turns
in short rounds."""

import math
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from . import agent, hooks, parts, timing
from .agent import BPF, FILES
from .parts import CGROUPS, LAB, say
from .report import Row

SETTLE_S = 1
FORK_PAIRS = 100  # For a confidence interval of about 1%.
FORKS = 8000
FORKS_PER_BATCH = 200
LOCK_PAIRS = 10
LOCK_ROUND_S = 2.2  # Takes in two sweeps.
# Shorter than a sweep, yet it keeps the kernel's queue of cgroups to free from growing.
MKDIR_PAUSE_S = 0.0001
STARTS = 6
CTR = ["ctr", "--namespace=k8s.io"]

Result = TypeVar("Result")


def in_turns(containers: int, pairs: int,
             run: Callable[[], Result]) -> tuple[list[Result], list[Result]]:
    """The results with BPF and without. Each goes first in half of the pairs, to cancel drift."""
    results: dict[agent.Mode, list[Result]] = {BPF: [], FILES: []}
    for pair in range(pairs):
        for mode in (FILES, BPF) if pair % 2 else (BPF, FILES):
            with agent.running(mode, containers):
                time.sleep(SETTLE_S)
                results[mode].append(run())
    return results[BPF], results[FILES]


def paired_row(what: str, own: Sequence[float], peer: Sequence[float], most: float) -> Row:
    """The row's name has the ratio's 95% confidence interval."""
    logs = [math.log(a / b) for a, b in zip(own, peer, strict=True)]
    margin = 2 * statistics.stdev(logs) / math.sqrt(len(logs))
    mean = statistics.geometric_mean(own)
    return Row(f"{what}, ratio within {margin:.1%}", mean, FILES.name,
               statistics.geometric_mean(peer), "ms" if mean > 1e-3 else "µs", most)


def fork_seconds(container: str) -> float:
    """For one fork and exit, in the median batch, which leaves out the machine's hiccups."""
    nanoseconds = list(map(int, subprocess.check_output(
        [*CTR, "tasks", "exec", f"--exec-id=forks-{time.monotonic_ns()}", container,
         "service", "forks", str(FORKS)], stdin=subprocess.DEVNULL).split()))
    return statistics.median(statistics.fmean(nanoseconds[first:first + FORKS_PER_BATCH])
                             for first in range(0, FORKS, FORKS_PER_BATCH)) / 1e9


def fork_rows(containers: int) -> Iterator[Row]:
    say(f"{2 * FORK_PAIRS} rounds of {FORKS:,} forks")
    sidecar = subprocess.check_output(  # It has no CPU limit.
        [*CTR, "containers", "list", "--quiet", 'labels."io.kubernetes.container.name"==sidecar'],
        text=True).split()[0]
    own, peer = in_turns(containers, FORK_PAIRS, lambda: fork_seconds(sidecar))
    slowdown = paired_row("A fork and exit in a pod", own, peer, 1.02)
    yield slowdown
    # A round of its own, because timing a program slows it.
    with agent.running(BPF, containers) as cristat, hooks.timed():
        programs = hooks.find(cristat.pid)
        before = hooks.seconds(programs)
        fork_seconds(sidecar)
        spent = hooks.seconds(programs) - before
    if not spent:
        raise RuntimeError("no BPF program of the agent ran during the forks")
    yield Row("Time in the hooks for each exit", spent / FORKS, "a fork and exit", slowdown.peer,
              "µs")


def mkdir_seconds() -> list[float]:
    """For each mkdir and rmdir of a cgroup. Both take cgroup_mutex, as a cgroup iterator does.

    The lock is the same for all hierarchies. These cgroups have no memory controller, whose state
    would outlast them."""
    parent = CGROUPS / ("" if parts.IS_V2 else "pids") / "harm"
    parent.mkdir()
    child = str(parent / "child")
    seconds = []
    end = time.perf_counter() + LOCK_ROUND_S
    while (start := time.perf_counter()) < end:
        os.mkdir(child)
        os.rmdir(child)
        seconds.append(time.perf_counter() - start)
        time.sleep(MKDIR_PAUSE_S)
    parent.rmdir()
    return seconds


def start_seconds() -> float:
    """From asking containerd for a container until its first line of output."""
    command = [*CTR, "run", "--rm", "lab.test/busybox:1", f"start-{time.monotonic_ns()}", "echo"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout
        if not process.stdout.readline():
            raise RuntimeError("a container did not start")
        return time.perf_counter() - start


def lock_rows(containers: int) -> Iterator[Row]:
    def pooled(rounds: Sequence[Sequence[float]], share: float) -> float:
        return timing.percentile([seconds for times in rounds for seconds in times], share)

    def usual_worst(rounds: Sequence[Sequence[float]]) -> float:
        return statistics.median([max(times) for times in rounds])

    say(f"{2 * LOCK_PAIRS} rounds of making and removing cgroups")
    own, peer = in_turns(containers, LOCK_PAIRS, mkdir_seconds)
    what = "`mkdir` and `rmdir` of a cgroup"
    for name, share in ("99.9th percentile", 0.999), ("worst", 1):
        yield Row(f"{what}, {name}", pooled(own, share), FILES.name, pooled(peer, share), "ms")
    # A sweep delays one call in thousands, which a percentile misses, but does so in every round.
    yield Row(f"{what}, worst of the median round", usual_worst(own), FILES.name,
              usual_worst(peer), "ms")

    say(f"{4 * LOCK_PAIRS} rounds of starting {STARTS} containers")
    own, peer = in_turns(containers, 2 * LOCK_PAIRS,
                         lambda: [start_seconds() for _ in range(STARTS)])
    yield paired_row("A container's start", list(map(statistics.fmean, own)),
                     list(map(statistics.fmean, peer)), 1.05)
    yield Row("A container's start, worst", pooled(own, 1), FILES.name, pooled(peer, 1), "ms")


def measure(pods: int) -> list[Row]:
    with parts.running("kubelet", [LAB / "kubelet"]):
        parts.start_services(pods)
    # The pods go on without kubelet, whose cAdvisor would only add noise.
    return [*fork_rows(2 * pods), *lock_rows(2 * pods)]
