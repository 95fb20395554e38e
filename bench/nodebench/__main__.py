"""Runs one part of the benchmark, inside a lab node."""

import argparse
import os
import platform
import subprocess

from . import autoscaler, fleet, parts, real_node, report, scale, stand_in


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["node", "scale", "sweep", "hpa", "fleet"])
    parser.add_argument("pods", type=int)
    arguments = parser.parse_args()
    parts.raise_descriptor_limit()
    if arguments.part in ("hpa", "fleet"):
        (autoscaler.measure if arguments.part == "hpa" else fleet.measure)()
        return
    title = (f"{arguments.pods} pods of 2 containers; {os.cpu_count()} cores, Linux "
             f"{platform.release()}, cgroup {'v2' if parts.IS_V2 else 'v1'}")
    if arguments.part == "node":
        rows = real_node.measure(arguments.pods)
        report.draw_chart(rows, parts.BUILD / "benchmark.svg")
        version = subprocess.check_output(["containerd", "--version"], text=True).split()[2]
        title += f"; containerd {version}"
    elif arguments.part == "scale":
        rows = scale.measure(arguments.pods)
    else:
        runtime = stand_in.StandIn()
        runtime.grow_to(arguments.pods)
        rows = list(real_node.sweep_rows(stand_in.SOCKET))
    report.print_table(title, rows)


main()
