"""What one very large pod adds to cristat's cost, and to the age of other pods' samples."""

import contextlib
import datetime
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from . import cost, parts, timing
from .parts import CONTAINERD, CRISTAT_PORT, LAB, say
from .report import Row

THREADS = 10_000
SOCKETS = 60_000
CGROUPS = 5_000
FILES = 200_000
PROCESSES = 4
HOARDER = f"""
import socket, sys, threading
threading.stack_size(64 << 10)
sys.stdin.readline()
sockets = [socket.socket(socket.AF_UNIX) for _ in range({SOCKETS // PROCESSES})]
for _ in range({THREADS // PROCESSES}):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print(flush=True)
while True:
    threading.Event().wait(0.3)
"""


def find_container() -> tuple[str, Path]:
    """Returns the cgroup and the writable layer of the first pod's sidecar, which has no limits."""
    page = timing.Scraper(CRISTAT_PORT).get("/metrics/cadvisor").decode()
    cgroup = re.findall(r'container="sidecar",id="([^"]+)"[^}]*pod="web-0-', page)[0]
    pid = (parts.HIERARCHIES[0] / cgroup[1:] / "cgroup.procs").read_text().split()[0]
    mounts = Path(f"/proc/{pid}/mountinfo").read_text()
    return cgroup[1:], Path(re.findall(r"upperdir=([^,]+)", mounts)[0])


@contextlib.contextmanager
def enlarged(cgroup: str, layer: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(PROCESSES):
            process = stack.enter_context(subprocess.Popen(
                [sys.executable, "-c", HOARDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            for hierarchy in parts.HIERARCHIES:
                (hierarchy / cgroup / "cgroup.procs").write_text(str(process.pid))
            assert process.stdin and process.stdout
            os.write(process.stdin.fileno(), b"\n")
            if not process.stdout.readline():
                raise RuntimeError("the threads or sockets could not be made")
        for number in range(CGROUPS):
            for hierarchy in parts.HIERARCHIES:
                (hierarchy / cgroup / f"child-{number}").mkdir()
        (layer / "hoard").mkdir()
        for number in range(FILES):
            os.mknod(layer / "hoard" / str(number))
        yield


def oldest_of_the_others(seconds: float) -> float:
    """Returns the greatest age of any sample of the other pods, among series and layers."""
    scraper = timing.Scraper(CRISTAT_PORT)
    oldest = 0.0
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(0.7)
        now = time.time()
        stamps = re.findall(rb'pod="web-[1-9][^}]*} \S+ (\d+)', scraper.get("/metrics/cadvisor"))
        oldest = max(oldest, now - min(map(int, stamps)) / 1000)
        for pod in json.loads(scraper.get("/stats/summary"))["pods"]:
            if not pod["podRef"]["name"].startswith("web-0-"):
                counted_at = datetime.datetime.fromisoformat(pod["ephemeral-storage"]["time"])
                oldest = max(oldest, now - counted_at.timestamp())
    return oldest


def measure(pods: int) -> list[Row]:
    with parts.running("kubelet", [LAB / "kubelet"]):
        subprocess.run([LAB / "pods", str(pods), "busy"], check=True)
    # Kubelet's own cAdvisor would take both cores for that many cgroups.
    with parts.cristat(CONTAINERD) as cristat:
        def cores() -> float:
            time.sleep(20)
            with cost.saying_threads(cristat.pid):
                used = cost.cores_under_scrapes({"cristat": [cristat.pid]}, [], scrapes=4)
            return used["cristat"]

        timing.await_containers(CRISTAT_PORT, "/metrics/cadvisor", 2 * pods)
        before = cores()
        say(f"{THREADS:,} threads, {SOCKETS:,} sockets, {CGROUPS:,} cgroups and {FILES:,} files")
        with enlarged(*find_container()):
            after = cores()
            say(f"cristat took {before * 1000:.1f} m before, and {after * 1000:.1f} m after")
            return [Row("CPU that one very large pod adds", after - before, "its allowance", 0.005,
                        "m", 1),
                    Row("Oldest sample of any other pod", oldest_of_the_others(35),
                        "the longest period", 15, "s", 1.1)]
