"""What the recording of a node of services takes: in bytes, in CPU and memory, and to open."""

import contextlib
import datetime
import json
import statistics
import subprocess
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from . import agent, cost, netdata, parts, timing
from .parts import BINARY, BUILD, CONTAINERD, CRISTAT_PORT, LAB, say
from .report import Row

SPAN_S = 600
MOST_BYTES = 12
FULL_DAYS = 40
OPENINGS = 15


def size_of(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def history(folder: Path, *flags: str) -> list[int]:
    """The time of each step."""
    lines = subprocess.check_output([BINARY, "history", f"--record-dir={folder}", "-o", "json",
                                     "--filter=nothing", *flags], stderr=subprocess.DEVNULL)
    return [int(datetime.datetime.fromisoformat(json.loads(line)["time"]).timestamp())
            for line in lines.splitlines()]


def cost_rows(containers: int, folder: Path) -> Iterator[Row]:
    """Two agents run side by side, and are scraped alike. The span takes in two summaries."""
    other_port = CRISTAT_PORT + 1
    with (parts.cristat(CONTAINERD) as plain,
          parts.cristat(CONTAINERD, f"--record-dir={folder}", f"--http=127.0.0.1:{other_port}",
                        f"--listen=unix://{parts.scratch()}/recording.sock") as recording):
        for port in CRISTAT_PORT, other_port:
            timing.await_containers(port, "/metrics/resource", containers)
            agent.require_mode(agent.BPF, port)
        time.sleep(20)
        agents = {"plain": plain, "recording": recording}
        cores, memory = [], []
        for turn in range(SPAN_S // cost.SCRAPE_INTERVAL_S):
            ports = [CRISTAT_PORT, other_port][::-1 if turn % 2 else 1]
            cores.append(cost.cores_under_scrapes(
                {name: [each.pid] for name, each in agents.items()}, ports, scrapes=1))
            memory.append({name: each.working_set() for name, each in agents.items()})
    own, peer = (statistics.mean(turn[name] for turn in cores) for name in ("recording", "plain"))
    yield Row("CPU while recording", own, "not recording", peer, "m", 1.2)
    own, peer = (statistics.mean(turn[name] for turn in memory) for name in ("recording", "plain"))
    yield Row("Memory while recording", own, "not recording", peer, "MiB", 1.2)


@contextlib.contextmanager
def peers(containers: int, rates: dict[str, float]) -> Iterator[None]:
    """Puts the bytes that each peer has stored for a second into `rates`, after it has stopped."""
    folder, log = parts.scratch() / "netdata-history", parts.scratch() / "atop.raw"
    # With that variable empty, atop leaves the kernel's process accounting alone.
    with parts.running("atop", ["env", "ATOPACCT=", "atop", "-w", log, "1"]):
        began = time.monotonic()
        with netdata.running(containers, folder, netdata.SAME_FIGURES):
            yield
            seconds = time.monotonic() - began
        rates["atop"] = size_of([log]) / (time.monotonic() - began)
    rates["Netdata"] = size_of(folder.glob("dbengine/*.ndf")) / seconds


def seconds_to_open(folder: Path, moment: int) -> float:
    at = datetime.datetime.fromtimestamp(moment, datetime.UTC).isoformat()
    start = time.perf_counter()
    subprocess.run([BINARY, "top", f"--record-dir={folder}", f"--at={at}", "-o", "json"],
                   stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def opening_row(folder: Path) -> Row:
    say("opening a full recording")
    short, full = parts.scratch() / "one-minute", parts.scratch() / "full"
    for made, minutes in (short, 1), (full, FULL_DAYS * 24 * 60):
        subprocess.run([BUILD / "cristat-fill-recording", folder, made, str(minutes)], check=True)
    first_of = {kind: min(int(file.stem.split("-")[2]) for file in full.glob(f"{kind}-*"))
                for kind in ("seconds", "summaries")}
    end = history(full, "--step=1s")[-1]
    say(f"{size_of(full.iterdir()) >> 20} MiB hold {(end - first_of['seconds']) / 3600:.0f} hours "
        f"of seconds and {(end - first_of['summaries']) / 86400:.1f} days of summaries")
    moments = [first + (end - first) * part // 7
               for first in first_of.values() for part in range(8)]
    middle = history(short, "--step=1s")[30]
    turns = [[seconds_to_open(short, middle), *(seconds_to_open(full, at) for at in moments)]
             for _ in range(OPENINGS)]
    peer, *own = (float(statistics.median(times)) for times in zip(*turns))
    return Row("Opening the slowest of 16 moments of a full recording", max(own),
               "a one-minute recording", peer, "ms", 2)


def measure(pods: int) -> list[Row]:
    containers, folder = 2 * pods, parts.scratch() / "recording"
    rates: dict[str, float] = {}
    with parts.running("kubelet", [LAB / "kubelet"]):
        parts.start_services(pods)
        say(f"recording for {SPAN_S // 60} minutes")
        with peers(containers, rates):
            rows = list(cost_rows(containers, folder))
        # The journal's seconds are stored in a larger form until their minute is over.
        journal = (folder / "journal.v1").rename(parts.scratch() / "journal")
        seconds = len(history(folder, "--step=1s", "--since=1h"))
        say(f"{seconds} s are stored, and the journal has {size_of([journal]) >> 10} KiB more")
        own = size_of(folder.iterdir()) / seconds / containers
        what = "Bytes for each container and second"
        rows.append(Row(what, own, "the target", MOST_BYTES, "B", 1))
        rows += [Row(what, own, name, rate / containers, "B", 1) for name, rate in rates.items()]
        return [*rows, opening_row(folder)]
