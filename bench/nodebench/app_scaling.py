"""How soon an autoscaler acts on a step in requests, beside Prometheus and prometheus-adapter."""

import contextlib
import dataclasses
import json
import shutil
import statistics
import time
from collections.abc import Iterator

from . import autoscaler, cluster, lab_app, parts, prometheus
from .autoscaler import STEPS
from .cluster import run
from .parts import LAB

BEFORE, TARGET, AFTER = 1, 10, 20  # requests a second
ADAPTER_PORT = 4444
CUSTOM = "v1beta1.custom.metrics.k8s.io"
RATE = "http_requests_per_second"


@dataclasses.dataclass(frozen=True)
class Chain:
    name: str
    scrape_s: int
    window_s: int

    @property
    def workloads(self) -> list[str]:
        return [f"{self.name}-{number}" for number in range(STEPS)]


# The stock intervals are the defaults of the charts of Prometheus and of the adapter.
OWN, TUNED, STOCK = Chain("cristat", 2, 10), Chain("tuned", 2, 10), Chain("stock", 60, 300)


@contextlib.contextmanager
def adapter(chain: Chain, prometheus_port: int) -> Iterator[None]:
    pki, config = parts.scratch() / "pki", parts.scratch() / "adapter.json"
    config.write_text(json.dumps({"rules": [{
        "seriesQuery": "http_requests_total", "name": {"as": RATE},
        "resources": {"template": "<<.Resource>>"},
        "metricsQuery": "sum by (<<.GroupBy>>) "
                        f"(rate(<<.Series>>{{<<.LabelMatchers>>}}[{chain.window_s}s]))"}]}))
    with parts.running("prometheus-adapter", [
            "prometheus-adapter", f"--secure-port={ADAPTER_PORT}", f"--config={config}",
            "--metrics-relist-interval=1m", f"--prometheus-url=http://127.0.0.1:{prometheus_port}",
            f"--tls-cert-file={pki}/server.crt", f"--tls-private-key-file={pki}/server.key",
            *(f"--{use}-kubeconfig={pki}/admin.kubeconfig"
              for use in ("lister", "authentication", "authorization"))]):
        run(LAB / "cluster", "serve", CUSTOM, str(ADAPTER_PORT))
        yield


def time_steps(chain: Chain) -> list[float]:
    parts.say(f"stepping the requests of {chain.name}")
    run(LAB / "cluster", "controllers")  # It remembers which version of the API it has found.
    autoscaler.add_autoscalers(chain.workloads, {"type": "Pods", "pods": {
        "metric": {"name": RATE}, "target": {"type": "AverageValue", "averageValue": str(TARGET)}}})
    times = autoscaler.time_steps(chain.workloads, lambda name: lab_app.order(name, rate=AFTER),
                                  max(chain.scrape_s, autoscaler.SPREAD_S))
    run("kubectl", "delete", "hpa,deployments", *chain.workloads)
    return times


def measure() -> None:
    if not shutil.which("prometheus-adapter"):
        return parts.say("skipped, because prometheus-adapter is not on PATH")
    cluster.start(needs_metrics_server=False)
    cluster.import_image()
    cluster.set_chart("apiserver.enabled=true")
    lab_app.start(OWN.workloads, lab_app.ANNOTATIONS, rate=BEFORE)
    with contextlib.ExitStack() as stack:
        ports = {TUNED: 9090, STOCK: 9091}
        for chain, port in ports.items():
            stack.enter_context(prometheus.of_pods(
                port, lab_app.start(chain.workloads, {}, rate=BEFORE), chain.scrape_s))
        began = time.monotonic()
        times = {OWN: time_steps(OWN)}
        cluster.set_chart()
        parts.wait_until("cristat's API to go",
                         lambda: CUSTOM not in run("kubectl", "get", "apiservices"))
        for chain, port in ports.items():
            time.sleep(max(0, began + chain.window_s - time.monotonic()))
            with adapter(chain, port):
                times[chain] = time_steps(chain)
    print("\nFrom a step in requests to the new replica count\n\n"
          "| Server | Reads every | Window | Median | Range | cristat's ratio |\n"
          "|---|--:|--:|--:|--:|--:|")
    for chain, seconds in times.items():
        median = statistics.median(seconds)
        print(f"| {chain.name} | {chain.scrape_s} s | {chain.window_s} s | {median:.1f} s "
              f"| {min(seconds):.1f} to {max(seconds):.1f} s "
              f"| {statistics.median(times[OWN]) / median:.2f} |")
