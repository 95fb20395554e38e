"""Runs the shell blocks of docs/quickstart.md as they are printed.

The lab has no network and no image of metrics-server, so these parts differ from a real cluster:

- Step 1, `./dev package`, is not run, because the suite needs its output before it starts.
- `sudo` runs its command directly, because the lab is root already.
- `helm repo add` does nothing, and an empty chart replaces metrics-server's. Helm still reads the
  printed values, and the flags in them go to a server that the test starts outside the cluster.
- That server is metrics-server if it is on PATH. No package has it, so in CI it is `StandIn`.
- The lab's BusyBox image is given the name that the example's Deployment asks for.
"""
import contextlib
import http.server
import json
import re
import shutil
import ssl
import threading
import time
import urllib.parse
import urllib.request

import pytest

from support.containerd import IMAGE
from support.control_plane import NODE_IP, REPOSITORY, account, get, kubectl, pki, uninstall
from support.kubelet import NODE_NAME
from support.metrics import Scrape
from support.pipelines import MetricsServer
from support.process import run
from support.wait import until

GROUP_VERSION = "metrics.k8s.io/v1beta1"
PRELUDE = """
set -euo pipefail
cd "$1"
empty_chart=$2
sudo() { "$@"; }
helm() {
  if [[ $1 == repo ]]; then return; fi
  command helm "${@/#metrics-server\\/metrics-server/$empty_chart}"
}
"""


class StandIn(http.server.ThreadingHTTPServer):
    """Serves as much of the metrics API as kubectl top and an HPA use.

    It scrapes the node as metrics-server would with the same flags and RBAC permissions, so a wrong
    port or a certificate that cannot be verified fails here too.
    """

    def __init__(self, flags):
        super().__init__((NODE_IP, 0), MetricsApi)
        self.port = self.server_port
        serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        serving.load_cert_chain(pki("server.crt"), pki("server.key"))
        self.socket = serving.wrap_socket(self.socket, server_side=True)

        settings = dict(flag.partition("=")[::2] for flag in flags)
        assert "--kubelet-use-node-status-port" not in settings
        self.url = f"https://{NODE_IP}:{settings['--kubelet-port']}/metrics/resource"
        self.scraping = ssl.create_default_context(cafile=pki("ca.crt"))
        if "--kubelet-insecure-tls" in settings:
            self.scraping.check_hostname = False
            self.scraping.verify_mode = ssl.CERT_NONE
        self.token = account("stand-in")

    def __enter__(self):
        kubectl("create", "clusterrole", "stand-in", "--verb=get", "--resource=nodes/metrics")
        kubectl("create", "clusterrolebinding", "stand-in", "--clusterrole=stand-in",
                "--serviceaccount=default:stand-in")
        threading.Thread(target=self.serve_forever).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        kubectl("delete", "clusterrolebinding,clusterrole,serviceaccount", "stand-in")

    def scrape(self):
        request = urllib.request.Request(self.url,
                                         headers={"Authorization": f"Bearer {self.token}"})
        with urllib.request.urlopen(request, context=self.scraping, timeout=10) as reply:
            return Scrape(reply.read().decode())

    def items(self, namespace, selector):
        """Returns the metrics of the selected pods, or of the node if there is no namespace."""
        before = self.scrape()
        time.sleep(3)
        after = self.scrape()

        def usage(stem, **labels):
            first, last = (scrape.one(f"{stem}_cpu_usage_seconds_total", **labels)
                           for scrape in (before, after))
            cores = (last.value - first.value) / (last.timestamp - first.timestamp)
            memory = after.value(f"{stem}_memory_working_set_bytes", **labels)
            return {"cpu": f"{cores * 1e9:.0f}n", "memory": f"{memory:.0f}"}

        when = {"timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "window": "3s"}
        if not namespace:
            return [{"metadata": {"name": NODE_NAME}, "usage": usage("node"), **when}]
        items = []
        for pod in get("pods", "-n", namespace, f"--selector={selector}")["items"]:
            name = pod["metadata"]["name"]
            with contextlib.suppress(AssertionError):  # A new pod is not in both scrapes yet.
                containers = [
                    {"name": part["name"], "usage": usage("container", namespace=namespace,
                                                          pod=name, container=part["name"])}
                    for part in pod["spec"]["containers"]]
                items.append({"metadata": {"namespace": namespace, "name": name},
                              "containers": containers, **when})
        return items


class MetricsApi(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        found = re.fullmatch(f"/apis/{GROUP_VERSION}(/nodes|/namespaces/([^/]+)/pods)?", url.path)
        if not found:
            return self.send_error(404)
        if found[1]:
            selector = dict(urllib.parse.parse_qsl(url.query)).get("labelSelector", "")
            document = {"apiVersion": GROUP_VERSION, "items": self.server.items(found[2], selector),
                        "kind": "PodMetricsList" if found[2] else "NodeMetricsList"}
        else:
            document = {"apiVersion": "v1", "kind": "APIResourceList",
                        "groupVersion": GROUP_VERSION, "resources": [
                            {"name": name, "kind": kind, "namespaced": name == "pods",
                             "verbs": ["get", "list"]}
                            for name, kind in [("nodes", "NodeMetrics"), ("pods", "PodMetrics")]]}
        body = json.dumps(document).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def printed_steps():
    """Returns the shell commands under each numbered heading, by its number."""
    page = (REPOSITORY / "docs/quickstart.md").read_text()
    steps = {}
    for section in page.split("\n## "):
        if script := "".join(re.findall(r"^```sh\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)):
            steps[int(section.partition(".")[0])] = script
    return steps


def row(output, start):
    """Returns the cells of the last line that starts with the pattern."""
    lines = re.findall(f"^{start}.*", output, re.MULTILINE)
    assert lines, output
    return lines[-1].split()


def number(cell):
    return int(re.match(r"\d+", cell)[0])


@pytest.fixture
def bare_cluster():
    """The cluster has no cristat before or after. A later module installs it again."""
    uninstall()
    yield
    kubectl("delete", "hpa/busy", "deployment/busy", "--ignore-not-found")
    run("helm", "uninstall", "metrics-server", "--namespace=kube-system", "--ignore-not-found")
    uninstall()
    until(lambda: not get("pods")["items"], "the example's pods to go", seconds=40)


def test_the_quickstart_works_as_printed(bare_cluster, serve_api, tmp_path):
    steps = printed_steps()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: metrics-server, version: 0.0.0}")
    image, = re.findall(r"image: (\S+)", steps[6])
    run("ctr", "-n", "k8s.io", "images", "tag", "--force", IMAGE, f"docker.io/library/{image}")

    def follow(step):
        output = run("bash", "-c", PRELUDE + steps.pop(step), "quickstart", REPOSITORY, tmp_path)
        print(f"--- step {step}", output, sep="\n")
        return output

    assert steps.pop(1) == "./dev package\n"
    assert "localhost/cristat" in follow(2)

    output = follow(3)
    assert "side mode" in output and "This node is ready." in output
    assert row(output, r"kube-system/cristat-\w+/cristat ")

    follow(4)
    values = json.loads(run("helm", "get", "values", "metrics-server", "--namespace=kube-system",
                            "--output=json"))
    flags = values["defaultArgs"] + values["args"]
    with MetricsServer(*flags) if shutil.which("metrics-server") else StandIn(flags) as server:
        serve_api(server, "v1beta1.metrics.k8s.io")

        output = follow(5)
        assert number(row(output, r"cristat-\w+ ")[2]) > 0  # Its memory, in MiB.
        assert number(row(output, NODE_NAME)[1]) > 0  # Its CPU, in millicores.

        assert "Deployment/busy" in follow(6)
        assert get("deployment", "busy")["status"]["readyReplicas"] == 2
        current, = get("hpa", "busy")["status"]["currentMetrics"]
        assert current["resource"]["current"]["averageUtilization"] > 80

        output = follow(7)
        throttled = row(output, "NAME").index("THROT")
        assert any(number(line.split()[throttled]) > 0 for line in output.splitlines()
                   if re.match(r"default/busy-\S+/loop ", line) and line.split()[throttled] != "-")

        follow(8)
    assert not steps, "the page has a step that this test does not run"
    assert not get("daemonsets,deployments,hpa", "-A")["items"]
    assert not run("helm", "list", "--all-namespaces", "--short").strip()
