"""kubectl top and autoscalers on CPU and memory, by way of metrics-server and cristat."""
import pytest

from support import parts
from support.containerd import node_folder
from support.control_plane import (KUBELET_PORT, apply, autoscaler, await_replicas, deployment,
                                   https, kubectl, lab_cluster, namespace)
from support.kubelet import STATS_FROM_CRI, container
from support.pipelines import MetricsServer
from support.pods import hold
from support.wait import eventually

pytestmark = pytest.mark.usefixtures("needs_metrics_server", "installed")
WHILE_ON = "while [ -e /switch/on ]; do"


@pytest.fixture(scope="module")
def needs_metrics_server():
    parts.optional_program("metrics-server")


@pytest.fixture(params=["stock", "stats-from-cri"])
def kubelet(request):
    if request.param != "stock":
        lab_cluster("kubelet", STATS_FROM_CRI)
    yield request.param
    if request.param != "stock":
        lab_cluster("kubelet")


def scaled(where, switch, resource, script, target):
    app = container("app", f"while :; do [ -e /switch/on ] && {{ {script}; }}; sleep 1; done",
                    volumeMounts=[{"name": "switch", "mountPath": "/switch"}],
                    resources={"requests": {"cpu": "50m", "memory": "40Mi"},
                               "limits": {"cpu": "100m"}})
    metric = {"type": "Resource", "resource": {
        "name": resource, "target": {"type": "Utilization", "averageUtilization": target}}}
    return (deployment(where, resource, app,
                       volumes=[{"name": "switch", "hostPath": {"path": str(switch)}}]),
            autoscaler(where, resource, [metric], most=3))


def test_top_works_and_autoscalers_go_up_and_down(kubelet, serve_api):
    switch = node_folder() / kubelet
    switch.mkdir()
    with MetricsServer() as server, namespace(kubelet) as where:
        apply(*scaled(where, switch, "cpu", f"{WHILE_ON} :; done", target=80),
              *scaled(where, switch, "memory", hold(30, then=f"{WHILE_ON} sleep 1; done"),
                      target=40))
        serve_api(server, "v1beta1.metrics.k8s.io")

        def check_top():
            node, = kubectl("top", "node", "--no-headers").splitlines()
            assert node.split()[0] == "lab-node" and int(node.split()[1].rstrip("m")) > 0
            rows = kubectl("top", "pod", "--containers", "--no-headers", "-n", where).splitlines()
            assert [row.split()[1] for row in rows] == ["app", "app"]

        eventually(check_top, seconds=60)
        own = https(KUBELET_PORT, "/metrics/resource", as_admin=True).text
        assert ('container="app"' in own) == (kubelet == "stock")

        await_replicas(where, cpu=1, memory=1)
        (switch / "on").touch()
        await_replicas(where, cpu=3, memory=3)
        (switch / "on").unlink()
        await_replicas(where, cpu=1, memory=1)
