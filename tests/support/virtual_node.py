"""A node that can run no agent, such as one of a virtual kubelet."""
import contextlib
import http.server
import json
import ssl
import threading
import time

from support.control_plane import SPARE_IP, apply, kubectl, other_node, pki, pod
from support.kubelet import container


class VirtualKubelet(http.server.BaseHTTPRequestHandler):
    """A stand-in, whose one pod uses a quarter of a core and 64 MiB."""

    def do_GET(self):
        now = time.time()
        labels = '{container="app",namespace="mixed",pod="virtual"}'
        page = "".join(
            f"{stem}_cpu_usage_seconds_total{which} {now / 4} {now * 1000:.0f}\n"
            f"{stem}_memory_working_set_bytes{which} {64 << 20} {now * 1000:.0f}\n"
            for stem, which in (("container", labels), ("node", "")))
        self.send_response(200 if self.path == "/metrics/resource" else 404)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page.encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def virtual_node(certificate="server", **status):
    """The cluster's authority vouches for the default certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki(f"{certificate}.crt"), pki(f"{certificate}.key"))
    with http.server.ThreadingHTTPServer((SPARE_IP, 0), VirtualKubelet) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            with other_node("virtual", {"type": "virtual-kubelet"}, status=status | {
                    "conditions": [{"type": "Ready", "status": "True"}],
                    "addresses": [{"type": "InternalIP", "address": SPARE_IP}],
                    "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}}}):
                yield
        finally:
            server.shutdown()


def add_virtual_pod():
    """The namespace `mixed` must exist."""
    apply(pod("mixed", "virtual", container("app"), nodeName="virtual"))
    kubectl("patch", "pod", "virtual", "-n", "mixed", "--subresource=status", "-p",
            json.dumps({"status": {"phase": "Running"}}))
