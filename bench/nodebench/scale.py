"""How cristat's cost grows with the number of containers."""

import time

from . import cost, parts, stand_in, timing
from .parts import CRISTAT_PORT, say
from .real_node import SETTLE_S
from .report import Row

SCRAPES = 2


def cost_at(runtime: stand_in.StandIn, pods: int) -> tuple[float, int]:
    say(f"{pods} pods of a stand-in runtime")
    runtime.grow_to(pods)
    with parts.cristat(stand_in.SOCKET) as cristat:
        timing.await_containers(CRISTAT_PORT, "/metrics/cadvisor", 2 * pods)
        time.sleep(SETTLE_S)
        cores = cost.cores_under_scrapes({"cristat": [cristat.pid]}, [CRISTAT_PORT], SCRAPES)
        return cores["cristat"], cristat.working_set()


def measure(pods: int) -> list[Row]:
    runtime = stand_in.StandIn()
    few_cores, few_bytes = cost_at(runtime, pods)
    many_cores, many_bytes = cost_at(runtime, 10 * pods)
    peer = f"itself at {pods} pods"
    return [Row(f"CPU at {10 * pods:,} pods", many_cores, peer, few_cores, "m", 12),
            Row(f"Memory at {10 * pods:,} pods", many_bytes, peer, few_bytes, "MiB", 12)]
