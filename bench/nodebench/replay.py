"""Replays a day of a trace, and counts the time that nodes spend above 90%.

The jobs arrive during the first four hours, which are not scored. Each is then rolled out anew
every four hours: its new pods are placed, and then its old ones go.
"""

import collections
import contextlib
import os
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import parts, scheduling, trace
from .simulated_nodes import Amount, Nodes, Pod
from .trace import NODE_SIZE, NODES, STEPS, Task

ROLLOUT_STEPS = 48
FULL = 0.9
DEFAULT, WEIGHTS, EXTENDER = "Default", "With only the chart's weights", "With the extender"
Placement = Mapping[Task, str]


def sample(pod: Pod, use: Amount) -> None:
    """A reservation follows a rise at once, and a fall by half in each five minutes."""
    before, pod.use = pod.reservation or use, use
    pod.reservation = Amount(max(use.cores, (use.cores + before.cores) / 2),
                             max(use.mebibytes, (use.mebibytes + before.mebibytes) / 2))


def play(nodes: Nodes, tasks: Sequence[Task], has_agents: bool) -> list[Placement]:
    """Returns where the pods are in each step. One that fits nowhere leaves the old one running."""
    pods: dict[Task, Pod] = {}
    placements: list[Placement] = []
    phases = {task.job: random.Random(task.job).randrange(ROLLOUT_STEPS) for task in tasks}
    for step in range(STEPS):
        due = [task for task in tasks if phases[task.job] == step % ROLLOUT_STEPS
               or (phases[task.job] < step and task not in pods)]
        placed = nodes.place([(task.job, task.requests) for task in due])
        for task, pod in zip(due, placed):
            if pod:
                if task in pods:
                    nodes.delete(pods[task])
                pods[task] = pod
        placements.append({task: pod.node for task, pod in pods.items()})
        if has_agents:
            for task, pod in pods.items():
                sample(pod, task.use[step])
            for pod in filter(None, placed):
                nodes.settle(pod)
            nodes.push()
    for pod in pods.values():
        nodes.delete(pod)
    return placements


def score(placements: Sequence[Placement], tasks: int) -> list[float]:
    """The nodes' time above 90% in either resource and in each, and the pods' without a node."""
    either = cpu = memory = 0
    for step in range(ROLLOUT_STEPS, STEPS):
        by_node = collections.defaultdict(list)
        for task, node in placements[step].items():
            by_node[node].append(task.use[step])
        for uses in by_node.values():
            lacks_cpu = sum(use.cores for use in uses) > FULL * NODE_SIZE.cores
            lacks_memory = sum(use.mebibytes for use in uses) > FULL * NODE_SIZE.mebibytes
            either += lacks_cpu or lacks_memory
            cpu += lacks_cpu
            memory += lacks_memory
    scored = placements[ROLLOUT_STEPS:]
    return [*(count / NODES / len(scored) for count in (either, cpu, memory)),
            1 - sum(map(len, scored)) / tasks / len(scored)]


def measure(folder: Path) -> None:
    held_out = os.environ.get("BENCH_JOBS") != "training"
    tasks = trace.read(folder, held_out)
    jobs = {task.job for task in tasks}
    nodes = scheduling.make_nodes(NODES, NODE_SIZE)
    for job in jobs:
        scheduling.add_replica_set(nodes, job)
    runs = {}
    for name in DEFAULT, WEIGHTS, EXTENDER:
        parts.say(f"replaying: {name}")
        with (scheduling.server(nodes) if name == EXTENDER else contextlib.nullcontext(),
              scheduling.scheduler(has_extender=name == EXTENDER, has_weights=name == WEIGHTS)):
            runs[name] = play(nodes, tasks, has_agents=name == EXTENDER)
    print(f"\n{len(tasks)} pods of {len(jobs)} {'held-out' if held_out else 'training'} jobs on "
          f"{NODES} nodes\n\n| Rollouts | Scheduler | Time above 90% | In CPU | In memory "
          "| Pods without a node | Ratio |\n|---|---|--:|--:|--:|--:|--:|")
    for rollouts in "Every 4 hours", "None":
        scores = {name: score(run if rollouts != "None" else [run[ROLLOUT_STEPS - 1]] * STEPS,
                              len(tasks)) for name, run in runs.items()}
        for name, shares in scores.items():
            print(f"| {rollouts} | {name} |", *(f"{share:.2%} |" for share in shares),
                  f"{shares[0] / scores[DEFAULT][0]:.2f} |")
