"""Runs one part of the benchmark, inside a lab node."""

import argparse
import os
import platform
import subprocess
from pathlib import Path

from . import (api_server, autoscaler, everything, fleet, large_pod, parts, real_node, recording,
               report, scale, server_scale, stand_in)

USUAL_PODS = 30
ON_A_CLUSTER = {"hpa": autoscaler.measure_server, "scraping": autoscaler.measure_scraping,
                "steadiness": autoscaler.measure_steadiness, "fleet": fleet.measure,
                "apiserver": server_scale.measure}


def saved_at(part: str) -> Path:
    return parts.BUILD / f"benchmark-{part}.json"


def measure(part: str, pods: int) -> None:
    title = (f"{pods} pods of 2 containers; {os.cpu_count()} cores, Linux "
             f"{platform.release()}, cgroup {'v2' if parts.IS_V2 else 'v1'}")
    if part in ("node", "idle", "usual"):
        rows = real_node.measure(pods, is_busy=part != "idle")
        report.save(rows, saved_at(part))
        version = subprocess.check_output(["containerd", "--version"], text=True).split()[2]
        title += f"; containerd {version}; the pods are {'idle' if part == 'idle' else 'busy'}"
    elif part == "record":
        rows = recording.measure(pods)
    elif part == "everything":
        rows = list(everything.measure(pods))
    elif part == "push":
        rows = list(api_server.measure_agent(pods))
    elif part == "large":
        rows = large_pod.measure(pods)
    elif part == "scale":
        rows = scale.measure(pods)
    else:
        runtime = stand_in.StandIn()
        runtime.grow_to(pods)
        rows = list(real_node.sweep_rows(stand_in.SOCKET))
    report.print_table(title, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["node", "idle", "usual", "columns", "record", "large",
                                         "scale", "sweep", "push", "everything", *ON_A_CLUSTER])
    parser.add_argument("pods", type=int)
    arguments = parser.parse_args()
    part, pods = arguments.part, arguments.pods
    usual = min(pods, USUAL_PODS)
    parts.raise_descriptor_limit()
    if part in ON_A_CLUSTER:
        ON_A_CLUSTER[part]()
    elif part == "columns":
        report.print_columns({f"{pods} busy pods": report.load(saved_at("node")),
                              f"{pods} idle pods": report.load(saved_at("idle")),
                              f"{usual} busy pods": report.load(saved_at("usual"))})
    else:
        measure(part, usual if part in ("usual", "large") else pods)


main()
