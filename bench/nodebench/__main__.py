"""Runs one part of the benchmark, inside a lab node."""

import argparse
import os
import platform
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from . import (api_server, app_cost, app_scaling, autoscaler, everything, extender, fleet, harm,
               large_pod, parts, real_node, recording, replay, report, scale, server_scale,
               stand_in)


def measure_sweep(pods: int) -> Iterable[report.Row]:
    runtime = stand_in.StandIn()
    runtime.grow_to(pods)
    return list(real_node.sweep_rows(stand_in.SOCKET))


MAX_PODS = {"small": 8, "large": 30}
ON_A_NODE: dict[str, Callable[[int], Iterable[report.Row]]] = {
    "node": real_node.measure, "cost": real_node.measure_cost, "small": real_node.measure_small,
    "harm": harm.measure, "record": recording.measure, "everything": everything.measure,
    "push": api_server.measure_agent, "large": large_pod.measure, "scale": scale.measure,
    "sweep": measure_sweep, "pages": app_cost.measure}
ON_A_CLUSTER = {"hpa": autoscaler.measure_server, "scraping": autoscaler.measure_scraping,
                "steadiness": autoscaler.measure_steadiness, "fleet": fleet.measure,
                "apiserver": server_scale.measure, "requests": app_scaling.measure,
                "extender": extender.measure}


def measure(part: str, pods: int) -> None:
    title = (f"{pods} pods; {os.cpu_count()} cores, Linux "
             f"{platform.release()}, cgroup {'v2' if parts.IS_V2 else 'v1'}")
    if part in ("node", "cost", "small", "harm"):
        version = subprocess.check_output(["containerd", "--version"], text=True).split()[2]
        title += f"; containerd {version}"
    report.print_table(title, list(ON_A_NODE[part](pods)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*ON_A_NODE, *ON_A_CLUSTER, "replay"])
    parser.add_argument("pods", type=int)
    parser.add_argument("trace", type=Path, nargs="?")
    arguments = parser.parse_args()
    part, pods = arguments.part, arguments.pods
    parts.raise_descriptor_limit()
    if part == "replay":
        replay.measure(arguments.trace)
    elif part in ON_A_CLUSTER:
        ON_A_CLUSTER[part]()
    else:
        measure(part, min(pods, MAX_PODS.get(part, pods)))


main()
