"""What a real kubelet accepts and shows, cristat accepts and shows."""
import contextlib
import http.client
import json

import pytest

from support import cgroups
from support.containerd import SOCKET
from support.health import check_report
from support.kubelet import Kubelet, container
from support.wait import eventually
from support.web import by_name

SHORT = "only_cpu_and_memory"


@pytest.fixture(scope="module")
def kubelet(containerd):
    with Kubelet(containerd) as running:
        running.wait_until_ready(running.add_pod("web", container("app")))
        yield running


def outcome(server, method, target, body=None):
    """The status, and what the reply is. A client would follow a redirect."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, 20)) as connection:
        connection.request(method, target, body,
                           {"Content-Type": "application/x-www-form-urlencoded"} if body else {})
        reply = connection.getresponse()
        text = reply.read()
    if reply.status in (301, 307):
        return outcome(server, method, reply.headers["Location"], body)
    if reply.status != 200 or not text.startswith(b"{"):
        return reply.status, None
    return 200, "full" if "fs" in json.loads(text)["node"] else "short"


@pytest.mark.parametrize("words", [
    "GET /stats/summary/", "GET http://node:10255/stats/summary", "GET //stats/./summary",
    "GET /stats/%73ummary", "GET /metrics/../metrics/resource", "GET /healthz?verbose",
    f"GET http://node/stats/summary?{SHORT}=true", f"GET /stats/summary/?{SHORT}=%74rue",
    "GET /stats/summary?only%5Fcpu_and_memory=true", f"GET /stats/summary?{SHORT}=TRUE",
    f"GET /stats/summary?{SHORT}=1", f"GET /stats/summary?{SHORT}=false&{SHORT}=true",
    f"GET /stats/summary?a=b&{SHORT}=true&", "POST /stats/summary",
    f"POST /stats/summary {SHORT}=true", "HEAD /metrics/resource"])
def test_a_request_is_read_the_same_way(kubelet, cristat, words):
    expected = outcome(kubelet, *words.split())
    assert expected[0] == 200

    def check():
        assert outcome(cristat, *words.split()) == expected

    eventually(check, seconds=3)


@pytest.mark.parametrize("name", ["daemons", "/daemons/", "//daemons"])
def test_a_cgroup_may_be_named_as_for_kubelet(kubelet, start_cristat, name):
    cgroups.make("/daemons")
    cristat = start_cristat(f"--system-cgroups={name}", runtime=SOCKET)
    assert "misc" in by_name(cristat.summary()["node"]["systemContainers"])
    assert cristat.scrape("/metrics/cadvisor").find("container_memory_usage_bytes", id="/daemons")
    cgroups.remove("/daemons")


def test_a_cgroup_that_something_else_made_in_a_pod_has_series(kubelet, start_cristat):
    pod, = cgroups.folder("/kubepods", "memory").rglob("pod*")
    extra = f"/{pod.relative_to(cgroups.folder('/', 'memory'))}/helper"
    cgroups.make(extra)
    cristat = start_cristat(runtime=SOCKET)

    def check():
        for name in "container_memory_usage_bytes", "container_cpu_user_seconds_total":
            ours, theirs = (server.scrape("/metrics/cadvisor").one(name, id=extra)
                            for server in (cristat, kubelet))
            assert ours.labels == theirs.labels

    eventually(check, seconds=30)


def test_check_finds_the_side_mode(kubelet, cristat):
    report = check_report(f"--agent={cristat.endpoint}")
    assert report["ready"] and report["mode"] == "side"
    assert report["checks"]["kubelet"]["verdict"] == "ok"
    assert SOCKET in report["checks"]["kubelet"]["detail"]
