"""A full node with all of the chart turned on, and a week in its recording."""

import dataclasses
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from . import cluster, parts, queries, real_node, timing
from .agent import BPF, require_mode
from .parts import BINARY, BUILD, CGROUPS, CRISTAT_PORT, say
from .report import Row

RECORDING = Path("/var/lib/cristat")
NAMESPACES = 7  # The lab spreads its pods over these.
SUMMARY_S = 300
WEEK_MINUTES = 7 * 24 * 60
CHART = ["apiserver.enabled=true", "podSpecs.enabled=true", "events.enabled=true",
         f"extraArgs={{--http=127.0.0.1:{CRISTAT_PORT}}}"]


def answers() -> bool:
    return all(subprocess.run([BINARY, "top", "-A"], capture_output=True).returncode == 0
               for _ in range(4))


def record_a_week(pods: int) -> None:
    """Repeats five real minutes, and has the agent go on from there."""
    for number in range(NAMESPACES):
        cluster.run("kubectl", "create", "namespace", f"team-{number}")
    parts.start_services(pods)
    say("recording a summary of them")
    timing.await_containers(CRISTAT_PORT, "/metrics/resource", 2 * pods)
    time.sleep(2 * SUMMARY_S - time.time() % SUMMARY_S + 10)
    cluster.set_chart(*CHART, "record.enabled=false")
    short = shutil.move(RECORDING, parts.scratch() / "short")
    subprocess.run([BUILD / "cristat-fill-recording", short, RECORDING, str(WEEK_MINUTES)],
                   check=True)
    cluster.set_chart(*CHART)
    parts.wait_until("the agent to answer", answers)


def find_agent() -> parts.Cristat:
    [pid] = [pid for pid in parts.processes_named("cristat")
             if b"\0serve" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    lines = (line.split(":/") for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    cgroups = {hierarchy.partition(":")[2]: path for hierarchy, path in lines}
    controller = "" if parts.IS_V2 else "memory"
    return parts.Cristat(pid, CGROUPS / controller / cgroups[controller])


def measure(pods: int) -> Iterator[Row]:
    cluster.start(needs_metrics_server=False)
    cluster.import_image()
    cluster.set_chart(*CHART)
    require_mode(BPF)
    record_a_week(pods)
    agent, [kubelet] = find_agent(), parts.processes_named("kubelet")
    rows = [real_node.unscraped_cost(BPF, 2 * pods, agent),
            *real_node.scraped_cost(BPF, kubelet, agent)[0]]
    require_mode(BPF)
    # Their targets are for the agent with its defaults.
    yield from (dataclasses.replace(row, most=None) for row in rows)
    yield from queries.command_rows()
    yield from queries.flood_rows(agent.pid)
