"""Makes pods of Google's public trace. docs/performance.md says where to get it.

A file vm_JOB_DAY is one pod, and its job is its workload. The trace has no requests, so each job
asks for its mean use times a random factor, which is beyond 2 or 1/2 for a third of the jobs.
"""

import collections
import dataclasses
import math
import random
import statistics
from pathlib import Path

from .simulated_nodes import Amount

NODES, NODE_SIZE = 50, Amount(16, 65536)
MEAN_SHARE = 0.7  # The pods use this much of the cluster on average, and request as much.
LARGEST_REQUEST = 0.25  # of a node
STEPS = 288  # of five minutes


@dataclasses.dataclass(eq=False)
class Task:
    job: str
    requests: Amount
    use: list[Amount]  # in each step


def scaled(series: dict[Path, list[float]], resource: str,
           node: float) -> dict[Path, tuple[float, list[float]]]:
    """Returns each file's request and use of one resource."""
    means = collections.defaultdict(list)
    for file, values in series.items():
        means[job_of(file)].append(statistics.mean(values))
    asked = {job: statistics.mean(of_job)
             * random.Random(f"{job} {resource}").lognormvariate(0, math.log(2))
             for job, of_job in means.items()}
    total = MEAN_SHARE * NODES * node
    per_use = total / sum(mean for of_job in means.values() for mean in of_job)
    per_request = total / sum(asked[job_of(file)] for file in series)
    return {file: (min(asked[job_of(file)] * per_request, LARGEST_REQUEST * node),
                   [value * per_use for value in values]) for file, values in series.items()}


def job_of(file: Path) -> str:
    return file.name.split("_")[1]


def read(folder: Path, held_out: bool) -> list[Task]:
    """Every second job is held out, as in the benchmark of advice."""
    files = sorted(folder.glob("vm_*_*"))
    jobs = set(sorted({job_of(file) for file in files})[held_out::2])
    rows = {file: [line.split() for line in file.read_text().splitlines()]
            for file in files if job_of(file) in jobs}
    if not rows or any(len(lines) != STEPS for lines in rows.values()):
        raise SystemExit(f"bench: {folder} must have files vm_JOB_DAY of {STEPS} lines")

    def column(index: int) -> dict[Path, list[float]]:
        return {file: [float(line[index]) for line in lines] for file, lines in rows.items()}

    cpu = scaled(column(0), "cpu", NODE_SIZE.cores)
    memory = scaled(column(1), "memory", NODE_SIZE.mebibytes)
    return [Task(f"job-{job_of(file)}", Amount(cpu[file][0], memory[file][0]),
                 list(map(Amount, cpu[file][1], memory[file][1]))) for file in rows]
