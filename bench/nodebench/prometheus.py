"""Prometheus as a peer, on loopback."""

import contextlib
import json
from collections.abc import Mapping

from . import parts
from .simulated_objects import Json
from .timing import Scraper


def running(port: int, config: Json) -> contextlib.AbstractContextManager[int]:
    file = parts.scratch() / f"prometheus-{port}.json"
    file.write_text(json.dumps(config))
    return parts.running("prometheus", [
        "prometheus", f"--config.file={file}", f"--storage.tsdb.path={file}.data",
        f"--web.listen-address=127.0.0.1:{port}"])


def of_pods(port: int, addresses: Mapping[str, str],
            interval_s: int) -> contextlib.AbstractContextManager[int]:
    """`addresses` are by the pods' names."""
    return running(port, {"scrape_configs": [{
        "job_name": "pods", "scrape_interval": f"{interval_s}s",
        "static_configs": [{"targets": [address], "labels": {"namespace": "default", "pod": name}}
                           for name, address in addresses.items()]}]})


def require_up(port: int, targets: int) -> None:
    reply = json.loads(Scraper(port).get("/api/v1/query?query=sum(up)"))
    if float(reply["data"]["result"][0]["value"][1]) != targets:
        raise RuntimeError("Prometheus has not scraped every target")
