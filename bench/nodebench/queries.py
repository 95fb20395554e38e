"""What `kubectl cristat` takes on a full node, and what a flood of queries does to the rest."""

import concurrent.futures
import contextlib
import datetime
import http.client
import json
import os
import ssl
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from . import parts, timing
from .parts import BINARY, CRISTAT_PORT, say
from .report import Row

FLOOD_S = 60
FLOODERS = 4


def connect() -> http.client.HTTPSConnection:
    pki = parts.scratch() / "pki"
    context = ssl.create_default_context(cafile=pki / "ca.crt")
    context.load_cert_chain(pki / "admin.crt", pki / "admin.key")
    return http.client.HTTPSConnection("192.0.2.2", context=context, timeout=70)


def seconds_for(*command: str | Path, runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0 or "no answer" in result.stderr:
            raise RuntimeError(f"{command}: {result.stderr}")
        return time.perf_counter() - start
    return statistics.median(once() for _ in range(runs))


def command_rows() -> Iterator[Row]:
    kubeconfig = f"--kubeconfig={os.environ['KUBECONFIG']}"
    yield Row("`top -A --once`", seconds_for(BINARY, "top", "-A", runs=9), "`kubectl top pods -A`",
              seconds_for("kubectl", "top", "pods", "-A", "--containers", runs=9), "ms")
    both: list[tuple[str, list[str], list[str]]] = [
        ("one namespace", ["-n", "team-0"], ["-n", "team-0"]), ("all", ["-A"], [])]
    # Advice for one namespace reads nothing from before its creation, which was minutes ago.
    for what, flags, scopes, runs in [("`history`, 15 minutes", ["history"], both, 5),
                                      ("`history`, a day", ["history", "--since=1d"], both, 3),
                                      ("`recommend`, a week", ["recommend"], both[1:], 3)]:
        for scope, remote, local in scopes:
            yield Row(f"{what}, {scope}",
                      seconds_for(BINARY, *flags, *remote, kubeconfig, runs=runs), "on the node",
                      seconds_for(BINARY, *flags, *local, runs=runs), "s")


def flood(user: int, until: float) -> Counter[int]:
    """Asks for the present or for an hour of all pods, 20 times a second at most."""
    hour_ago = datetime.datetime.now(datetime.UTC) - datetime.timedelta(minutes=58)
    path = "podsamples" if user % 2 else f"podhistories?stepSeconds=120&since={hour_ago:%FT%TZ}"
    statuses: Counter[int] = Counter()
    with contextlib.closing(connect()) as connection:
        while time.monotonic() < until:
            connection.request("GET", f"/apis/cristat.io/v1/{path}", headers={
                "Accept": "application/json",
                "Impersonate-User": f"user-{user}", "Impersonate-Group": "system:masters"})
            reply = connection.getresponse()
            reply.read()
            statuses[reply.status] += 1
            time.sleep(0.05)
    return statuses


def hpa_seconds(until: float) -> list[float]:
    times = []
    with contextlib.closing(connect()) as connection:
        while time.monotonic() < until:
            start = time.perf_counter()
            connection.request("GET", "/apis/metrics.k8s.io/v1beta1/namespaces/team-0/pods")
            body = connection.getresponse().read()
            times.append(time.perf_counter() - start)
            if not json.loads(body).get("items"):
                raise RuntimeError(f"the HPA got no figures: {body[:200]!r}")
            time.sleep(0.1)
    return times


def watch(agent: int, flooders: int) -> tuple[float, float, float, float]:
    """The HPA's median and 99th percentile, that of a sample's age, and the agent's cores."""
    until, before = time.monotonic() + FLOOD_S, parts.cpu_seconds([agent])
    ages: list[float] = []
    with concurrent.futures.ProcessPoolExecutor(flooders + 1) as pool:
        floods = [pool.submit(flood, user, until) for user in range(flooders)]
        asking = pool.submit(hpa_seconds, until)
        scraper = timing.Scraper(CRISTAT_PORT)
        while time.monotonic() < until:
            time.sleep(1.13)  # out of step with the period
            ages += timing.sample_ages(scraper.get("/metrics/cadvisor"), time.time())
        cores = (parts.cpu_seconds([agent]) - before) / FLOOD_S
        if floods:
            say(f"the flood's statuses: {[dict(each.result()) for each in floods]}")
            peak = parts.keyed_value(Path(f"/proc/{agent}/status"), "VmHWM:")
            say(f"the agent's resident memory has peaked at {peak >> 10} MiB")
    times = asking.result()
    return (statistics.median(times), timing.percentile(times, 0.99), timing.percentile(ages, 0.99),
            cores)


def flood_rows(agent: int) -> Iterator[Row]:
    say("a flood of queries")
    quiet, flooded = watch(agent, 0), watch(agent, FLOODERS)
    yield Row("An HPA's request in a flood, median", flooded[0], "without", quiet[0], "ms", 1.5)
    yield Row("The same, 99th percentile", flooded[1], "without", quiet[1], "ms")
    yield Row("Age of a sample in a flood, 99th percentile", flooded[2], "the period", 1, "s", 1.2)
    yield Row("The agent's CPU in a flood", flooded[3], "without", quiet[3], "m")
