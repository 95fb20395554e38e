"""Stands in for the API server and the kubelets of a cluster that two cores could not run.

It serves cristat and metrics-server the same nodes and pods, keeps the objects of cristat's store,
and passes cristat.io on to cristat's server. A token is the name of its node. A POST to /replace
deletes the oldest node and its pods, and makes new ones.

    python3 -m nodebench.simulated_cluster PKI_FOLDER NODES
"""

import collections
import contextlib
import gzip
import http.client
import http.server
import json
import ssl
import sys
import threading
import time
import urllib.parse
from pathlib import Path

from .simulated_objects import PODS_OF_NODE, PORT, Json, Objects, resource_page, utc

OWN_PORT = 4443
PUSH_PORTS = [10271, 10272]
PARTIAL = {"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata"}


def connect(pki: Path, port: int) -> http.client.HTTPSConnection:
    context = ssl.create_default_context(cafile=pki / "ca.crt")
    context.load_cert_chain(pki / "own.crt", pki / "own.key")
    return http.client.HTTPSConnection("127.0.0.1", port, context=context)


def merged(old: object, patch: object) -> object:
    """By the rules of a JSON merge patch."""
    if not isinstance(old, dict) or not isinstance(patch, dict):
        return patch
    whole = old | {key: merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in whole.items() if value is not None}


class State:
    """A resource's version is one more than the number of its changes. `changed` guards all."""

    def __init__(self, nodes: int) -> None:
        self.objects = Objects(nodes)
        self.stored: dict[str, Json] = {}
        self.changes: dict[str, list[tuple[str, Json]]] = collections.defaultdict(list)
        self.changed = threading.Condition()

    def version(self, resource: str) -> str:
        return str(len(self.changes[resource]) + 1)

    def announce(self, resource: str, change: str, item: Json) -> None:
        self.changes[resource].append((change, item))
        item["metadata"]["resourceVersion"] = self.version(resource)
        self.changed.notify_all()

    def replace_node(self) -> None:
        oldest = self.objects.live_nodes.start
        self.objects.joined_at.append(utc(time.time()))
        for change, node in ("DELETED", oldest), ("ADDED", oldest + self.objects.nodes):
            self.announce("nodes", change, self.objects.node(node))
            for pod in range(node * PODS_OF_NODE, (node + 1) * PODS_OF_NODE):
                self.announce("pods", change, self.objects.pod(pod))

    def store(self, name: str, patch: Json) -> bool:
        """Returns whether it had the right version, which is none for a new object."""
        old = self.stored.get(name, {"metadata": {}})
        if patch["metadata"].get("resourceVersion") != old["metadata"].get("resourceVersion"):
            return False
        new = merged(old, patch)
        assert isinstance(new, dict)
        self.announce("pasts", "MODIFIED" if name in self.stored else "ADDED", new)
        self.stored[name] = new
        return True


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    pki = Path()
    state: State

    def reply(self, body: bytes, content_type: str = "application/json", status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if content_type == "text/plain" and "gzip" in self.headers.get("Accept-Encoding", ""):
            body = gzip.compress(body, 1)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def wants_metadata(self) -> bool:
        return "PartialObjectMetadata" in self.headers.get("Accept", "")

    def shaped(self, item: Json) -> Json:
        return PARTIAL | {"metadata": item["metadata"]} if self.wants_metadata() else item

    def listed(self, resource: str, query: dict[str, str]) -> Json:
        objects = self.state.objects
        with self.state.changed:
            version, numbers = self.state.version(resource), objects.numbers(resource)
            fixed = {
                "pasts": list(self.state.stored.values()),
                "configmaps": [{"data": {"client-ca-file": (self.pki / "ca.crt").read_text()}}],
                "endpointslices": [{"metadata": objects.metadata(str(port)),
                                    "ports": [{"name": "push", "port": port}],
                                    "endpoints": [{"addresses": ["127.0.0.1"]}]}
                                   for port in PUSH_PORTS]}.get(resource)
        first = int(query.get("continue", 0))
        end = first + int(query.get("limit", sys.maxsize))
        items = [self.shaped(objects.make(resource, number)) for number in numbers[first:end]]
        kind = {"apiVersion": "v1", "kind": f"{resource[:-1].title()}List"}
        if self.wants_metadata():
            kind = PARTIAL | {"kind": "PartialObjectMetadataList"}
        more = end < len(numbers if fixed is None else fixed)
        return kind | {"metadata": {"resourceVersion": version, "continue": str(end) * more},
                       "items": items if fixed is None else fixed[first:end]}

    def watch(self, resource: str, query: dict[str, str]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        sent = int(query.get("resourceVersion", 1)) - 1
        end = time.monotonic() + int(query.get("timeoutSeconds", 3600))
        while time.monotonic() < end:
            with self.state.changed:
                changes = self.state.changes[resource]
                self.state.changed.wait_for(lambda: len(changes) > sent, end - time.monotonic())
                news, sent = changes[sent:], len(changes)
            for change, item in news:
                line = json.dumps({"type": change, "object": self.shaped(item)}).encode() + b"\n"
                self.wfile.write(b"%x\r\n%b\r\n" % (len(line), line))
        self.wfile.write(b"0\r\n\r\n")

    def pass_on(self) -> None:
        with contextlib.closing(connect(self.pki, OWN_PORT)) as server:
            server.request("GET", self.path, headers={"Accept": self.headers.get("Accept", "*/*")})
            reply = server.getresponse()
            self.reply(reply.read(), reply.headers["Content-Type"], reply.status)

    def do_GET(self) -> None:
        url = urllib.parse.urlsplit(self.path)
        resource, query = url.path.rpartition("/")[2], dict(urllib.parse.parse_qsl(url.query))
        if url.path.startswith("/apis/cristat.io/"):
            self.pass_on()
        elif "watch" in query:
            self.watch(resource, query)
        elif resource == "resource":
            *_, high, low = map(int, self.connection.getsockname()[0].split("."))
            self.reply(resource_page(high * 250 + low, self.state.objects), "text/plain")
        else:
            self.reply(json.dumps(self.listed(resource, query)).encode())

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path, status = urllib.parse.urlsplit(self.path).path, 200
        with self.state.changed:
            if path == "/replace":
                self.state.replace_node()
            elif "/pasts" in path:
                name = body["metadata"].get("name") or path.rpartition("/")[2]
                status = 200 if self.state.store(name, body) else 409
                body = {}
            else:
                user = {"username": "system:serviceaccount:kube-system:cristat", "extra": {
                    "authentication.kubernetes.io/node-name": [body["spec"]["token"]]}}
                body = {"kind": "TokenReview", "status": {
                    "authenticated": True, "audiences": body["spec"]["audiences"], "user": user}}
        self.reply(json.dumps(body).encode(), status=status)

    do_PATCH = do_POST

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # Its clients are stopped at any moment.
            super().handle()

    def log_message(self, *_: object) -> None:
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 1024


def main() -> None:
    Handler.pki, Handler.state = Path(sys.argv[1]), State(int(sys.argv[2]))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(Handler.pki / "own.crt", Handler.pki / "own.key")
    server = Server(("", PORT), Handler)  # in the lab's namespace
    server.socket = context.wrap_socket(server.socket, server_side=True,
                                        do_handshake_on_connect=False)
    server.serve_forever()


if __name__ == "__main__":
    main()
