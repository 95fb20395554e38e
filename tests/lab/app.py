"""An application with metrics, made with Prometheus's own client library.

It runs in a pod that has the node's /usr, and takes its orders from FOLDER/NAME.json, and then from
FOLDER/POD.json. It reads them anew for each page:

    rate       requests that it counts each second by itself, beside those that come to /
    since      the Unix time from which that rate holds
    queues     the value of queue_length for each queue
    series     how many series http_requests_total and other_total have
    format     "openmetrics" or "gzip", whatever the request asks for
    closes     it closes each connection after one reply
    fault      "hung", "endless", "bomb", "costly", "html" or "starting"
    redirect   a URL that it sends each request on to

    python3 app.py FOLDER NAME
"""
import gzip
import http.server
import json
import pathlib
import socket
import sys
import threading
import time
from typing import Any

import prometheus_client
from prometheus_client.openmetrics import exposition as openmetrics

REGISTRY = prometheus_client.CollectorRegistry()
LABELS = ["code", "handler", "method"]
REQUESTS = prometheus_client.Counter("http_requests", "Requests.", LABELS, registry=REGISTRY)
OTHER = prometheus_client.Counter("other", "Not for scaling.", LABELS, registry=REGISTRY)
QUEUES = prometheus_client.Gauge("queue_length", "Jobs.", ["queue"], registry=REGISTRY)


def orders() -> dict[str, Any]:
    names = sys.argv[2], socket.gethostname()
    files = [pathlib.Path(sys.argv[1], f"{name}.json") for name in names]
    return {key: value for file in files if file.exists()
            for key, value in json.loads(file.read_text()).items()}


class Load:
    """Counts at each read, as a steady load would have since the last."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.counted_at, self.rate = time.time(), orders().get("rate", 0)

    def catch_up(self, wanted: dict[str, Any]) -> None:
        with self.lock:
            now, rate = time.time(), wanted.get("rate", 0)
            changed_at = min(max(wanted.get("since", 0), self.counted_at), now)
            count = self.rate * (changed_at - self.counted_at) + rate * (now - changed_at)
            self.counted_at, self.rate = now, rate
        for counter, series in zip((REQUESTS, OTHER), wanted.get("series", (10, 0))):
            for i in range(series):
                code = "500" if i % 10 == 0 else "200"
                counter.labels(code, f"/api/v1/resource-{i}/items", "GET").inc(count / series)
        for queue, length in wanted.get("queues", {}).items():
            QUEUES.labels(queue).set(length)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    disable_nagle_algorithm = True

    def reply(self, body: bytes, status: int = 200, **headers: str) -> None:
        self.send_response(status)
        for name, value in {"Content_Length": str(len(body)), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def misbehave(self, fault: str) -> None:
        if fault == "html":
            return self.reply(b"<html>the password is hunter2</html>\n")
        if fault == "bomb":
            return self.reply(gzip.compress(b"#\n" * (32 << 20), 1), Content_Encoding="gzip")
        if fault == "costly":
            return self.reply(b"queue_length 1\n" + b"#\n" * 2_000_000)
        self.close_connection = True
        if fault == "endless":
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while orders().get("fault") == fault:
            if fault == "endless":
                self.wfile.write(b"filler 1\n" * 10_000)
            time.sleep(0.01 if fault == "endless" else 0.2)

    def do_GET(self) -> None:
        if self.path == "/":
            REQUESTS.labels("200", "/", "GET").inc()
            return self.reply(b"")
        wanted = orders()
        if wanted.get("fault"):
            return self.misbehave(wanted["fault"])
        if "redirect" in wanted:
            print(self.headers, flush=True)
            return self.reply(b"", 302, Location=wanted["redirect"])
        LOAD.catch_up(wanted)
        writer = openmetrics if wanted.get("format") == "openmetrics" else prometheus_client
        page = writer.generate_latest(REGISTRY)
        headers = {"Content_Type": writer.CONTENT_TYPE_LATEST}
        if wanted.get("format") == "gzip":
            page, headers["Content_Encoding"] = gzip.compress(page, 1), "gzip"
        if wanted.get("closes"):
            headers["Connection"] = "close"
        self.reply(page, 200, **headers)

    def log_message(self, *_: object) -> None:
        pass


while orders().get("fault") == "starting":
    time.sleep(0.2)
LOAD = Load()
http.server.ThreadingHTTPServer(("", 8080), Handler).serve_forever()
