"""The chart's own server of the metrics APIs, behind the real aggregator, kubectl, HPA and k9s."""
import concurrent.futures
import contextlib
import json
import re
import shutil
import time

import pytest

from support import parts, pod_stages
from support.containerd import node_folder
from support.control_plane import (PACKAGING, account, apply, autoscaler, await_ready,
                                   await_replicas, deployment, get, https, kubectl, lab_cluster,
                                   namespace, pod, process_in, top, uninstall)
from support.kubelet import container
from support.metrics import Scrape
from support.pipelines import MetricsServer
from support.pods import BURN, IDLE, hold
from support.process import frozen, run
from support.terminal import Terminal
from support.server_pods import await_rollout, from_replica, replicas, system
from support.traffic import traffic
from support.virtual_node import add_virtual_pod, virtual_node
from support.wait import eventually, until

METRICS = "/apis/metrics.k8s.io/v1beta1"
SERVER = "deployment/cristat-apiserver"


def chart(verb, *values, status=0):
    return run("helm", verb, "cristat", PACKAGING / "chart", "-n", "kube-system",
               *(f"--set=apiserver.{value}" for value in ("enabled=true", *values)), status=status)


def through_aggregator(path):
    reply = https(443, path, as_admin=True)
    assert reply.status == 200, reply.text
    return json.loads(reply.text)


def limited(name, script, millicores, request=20, **fields):
    return container(name, script, resources={"requests": {"cpu": f"{request}m", "memory": "40Mi"},
                                              "limits": {"cpu": f"{millicores}m"}}, **fields)


@pytest.fixture(scope="module", autouse=True)
def shop():
    """The server is installed by the one command that the manual gives, and one more API."""
    uninstall()
    chart("install", "externalMetrics=true")
    with namespace("shop") as where:
        apply(pod(where, "web", limited("app", hold(20, then=BURN), 100, request=100),
                  initContainers=[limited("setup", "true", 100),
                                  limited("proxy", BURN, 50, request=50, restartPolicy="Always")]))
        await_rollout(SERVER)
        eventually(lambda: top("pod", "-n", where)["web"], seconds=60)
        yield
    uninstall()


@contextlib.contextmanager
def asked_all_the_time():
    """Meanwhile the pod `web` must never be missing, or far from its steady use."""
    def ask():
        while not is_over:
            containers = through_aggregator(f"{METRICS}/namespaces/shop/pods/web")["containers"]
            assert [part["name"] for part in containers] == ["app", "proxy"]
            amount, unit = re.fullmatch(r"(\d+)([num])", containers[0]["usage"]["cpu"]).groups()
            assert 30 < int(amount) / {"n": 1e6, "u": 1e3, "m": 1}[unit] < 130
            time.sleep(0.1)

    is_over = False
    with concurrent.futures.ThreadPoolExecutor() as pool:
        asking = pool.submit(ask)
        try:
            yield
        finally:
            is_over = True
        asking.result()


def test_kubectl_top_and_get():
    def check():
        rows = kubectl("top", "pod", "-n", "shop", "--containers", "--no-headers").splitlines()
        assert len(rows) == 2
        (_, app, app_cpu, app_memory), (_, proxy, proxy_cpu, _) = map(str.split, rows)
        assert (app, proxy) == ("app", "proxy") and app_memory in ("20Mi", "21Mi")
        assert [int(app_cpu[:-1]), int(proxy_cpu[:-1])] == pytest.approx([100, 50], rel=0.1)
        assert top("node")["lab-node"] > 150
        for version in "v1beta1", "v1":
            table = kubectl("get", f"pods.{version}.metrics.k8s.io", "-n", "shop").split()
            assert table[:5] == ["NAME", "CPU", "MEMORY", "WINDOW", "web"] and table[7:] == ["10s"]

    eventually(check, seconds=60)
    assert top("pod", "-n", "shop", "-l", "app in (web,db)").keys() == {"web"}
    assert get("podmetrics", "web", "-n", "shop")["metadata"]["labels"] == {"app": "web"}
    assert "nodes" in kubectl("api-resources", "--api-group=metrics.k8s.io")


def test_kubectl_get_sorts_by_any_field():
    def check():
        rows = kubectl("get", "podmetrics", "-A", "--no-headers", "--sort-by=.containers[0].name")
        names = [row.split()[1] for row in rows.splitlines()]
        firsts = {item["metadata"]["name"]: item["containers"][0]["name"]
                  for item in get("podmetrics", "-A")["items"]}
        assert len(names) > 1 and [firsts[name] for name in names] == sorted(firsts.values())

    eventually(check)


def test_top_shows_a_pod_at_each_stage_of_its_life():
    """If metrics-server is on PATH, each pod that it shows must be shown too."""
    def shown_by(port):
        reply = https(port, f"{METRICS}/namespaces/{pod_stages.NAMESPACE}/pods", as_admin=True)
        return {item["metadata"]["name"]: {part["name"] for part in item["containers"]}
                for item in json.loads(reply.text).get("items", [])}

    def look():
        """Notes each pod that should be there and is not. Two replicas may differ an instant."""
        before = shown_by(443)
        theirs = shown_by(other.port) if other else {}
        ours = shown_by(443)
        gaps.update((theirs.keys() | lasting) - before.keys() - ours.keys())
        return ours, theirs

    def await_stage(expected, lagging=()):
        def check():
            ours, theirs = look()
            assert ours.keys() - set(lagging) == expected.keys() - set(lagging)
            # A container that has ended stays for a while, as using nothing.
            assert all(ours[name] >= set(expected[name]) for name in ours)
            assert not other or theirs.keys() >= expected.keys() - {"half-crashing", *lagging}

        eventually(check, seconds=120)
        assert top("pod", "-n", pod_stages.NAMESPACE).keys() >= expected.keys() - set(lagging)

    gaps, lasting = set(), set()
    with contextlib.ExitStack() as stack:
        other = shutil.which("metrics-server") and stack.enter_context(
            MetricsServer("--kubelet-port=10250"))
        move_on = stack.enter_context(pod_stages.pod_stages())
        await_stage(pod_stages.BEFORE)
        lasting.update(pod_stages.BEFORE.keys() & pod_stages.AFTER.keys() - {"crashing"})
        move_on()
        await_stage(pod_stages.AFTER, lagging=["crashing"])
    assert not gaps


def test_the_replicas_give_the_same_answers():
    def check():
        first, second = (from_replica(replica, f"{METRICS}/pods") for replica in pair)
        assert first == second and '"web"' in first

    pair = replicas()
    eventually(check)
    until(lambda: get("pdb", "-n", "kube-system")["items"][0]["status"]["disruptionsAllowed"] == 1,
          "the disruption budget")


def test_whoever_may_view_a_namespace_may_read_its_metrics():
    token = account("viewer")
    kubectl("create", "rolebinding", "viewer", "-n", "shop", "--clusterrole=view",
            "--serviceaccount=default:viewer")
    custom = "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/pods/*/cpu_cores"
    until(lambda: https(443, custom, token).status == 200, "the role to count")
    assert https(443, f"{METRICS}/namespaces/shop/pods", token).status == 200
    assert https(443, f"{METRICS}/namespaces/kube-system/pods", token).status == 403


def test_k9s_shows_the_figures(tmp_path):
    with Terminal(tmp_path, "env", f"HOME={tmp_path}", parts.program("k9s", "conda-forge"),
                  "--readonly", "--splashless", "-n", "shop", width=200, height=30) as terminal:
        def check():
            row = next((line for line in terminal.lines() if " web " in line), "")
            cpu = re.search(r"Running +0 +(\d+) ", row)
            assert cpu and int(cpu[1]) == pytest.approx(150, rel=0.15)

        eventually(check, seconds=40)


def test_every_kind_of_metric_scales_up_and_down():
    switch = node_folder() / "switch"
    switch.mkdir()
    while_on = "while [ -e /switch/on ]; do"

    def switched(script):
        return limited("app", f"while :; do [ -e /switch/on ] && {{ {script}; }}; sleep 1; done",
                       40, volumeMounts=[{"name": "switch", "mountPath": "/switch"}])

    def average(value):
        return {"type": "AverageValue", "averageValue": value}

    burning = switched(f"{while_on} :; done")
    volumes = [{"name": "switch", "hostPath": {"path": str(switch)}}]
    full = {"type": "Utilization", "averageUtilization": 100}
    cpu = {"type": "Resource", "resource": {"name": "cpu", "target": full}}
    of_gateway = {"type": "Object", "object": {
        "describedObject": {"apiVersion": "v1", "kind": "Pod", "name": "gateway"},
        "metric": {"name": "received_bytes_per_second"}, "target": average("100k")}}
    of_producers = {"type": "External", "external": {"target": average("25m"), "metric": {
        "name": "namespace_cpu_cores", "selector": {"matchLabels": {"namespace": "producers"}}}}}
    cases = {
        "cpu": ([burning], [cpu], 2),
        "memory": ([switched(hold(12, then=f"{while_on} sleep 1; done"))], [
            {"type": "Resource", "resource": {"name": "memory", "target": average("8Mi")}}], 2),
        "container": ([burning, limited("idle", IDLE, 40)], [{
            "type": "ContainerResource",
            "containerResource": {"name": "cpu", "container": "app", "target": full}}], 2),
        "pods": ([burning], [{"type": "Pods", "pods": {
            "metric": {"name": "cpu_throttled_ratio"}, "target": average("600m")}}], 2),
        "object": ([container("app")], [of_gateway], 9),
        "namespace": ([container("app")], [{"type": "Object", "object": of_gateway["object"] | {
            "describedObject": {"apiVersion": "v1", "kind": "Namespace", "name": "scaled"}}}], 9),
        "external": ([container("app")], [of_producers], 9),
        "several": ([limited("app", IDLE, 40)], [cpu, of_gateway, of_producers], 9)}
    lab_cluster("controllers", "--horizontal-pod-autoscaler-sync-period=2s")
    with namespace("scaled") as where, namespace("producers") as producers:
        apply(pod(where, "gateway", container("app")),
              pod(producers, "producer", burning, volumes=volumes),
              *(deployment(where, name, *containers, volumes=volumes)
                for name, (containers, _, _) in cases.items()))
        until(lambda: len(top("pod", "-n", where)) == len(cases) + 1, "metrics", seconds=60)
        await_ready(where)
        apply(*(autoscaler(where, name, metrics, most)
                for name, (_, metrics, most) in cases.items()))
        await_replicas(where, **dict.fromkeys(cases, 1))
        (switch / "on").touch()
        with traffic(get("pod", "gateway", "-n", where)["status"]["podIP"], 250_000):
            await_replicas(where, **dict.fromkeys(cases, 2) |
                           dict.fromkeys(["object", "namespace", "several"], 3))
        (switch / "on").unlink()
        await_replicas(where, **dict.fromkeys(cases, 1))


def test_a_virtual_node_is_scraped_and_a_failure_is_told():
    def check_failure():
        report = system("exec", "daemonset/cristat", "--", "cristat", "check")
        assert re.search(r"warn +kubelet-scrapes +the node virtual .*bad certificate", report)
        page = Scrape(from_replica(replicas()[0], "/metrics"))
        assert page.value("cristat_apiserver_kubelet_scrapes_total", outcome="failure") > 0
        assert page.value("cristat_apiserver_kubelet_scrape_failing", node="virtual") == 1

    with virtual_node(certificate="ca"):
        eventually(check_failure, seconds=40)

    def check():
        assert top("pod", "-n", "mixed") == pytest.approx({"virtual": 250}, rel=0.02)
        assert top("node")["virtual"] == pytest.approx(250, rel=0.02)

    with namespace("mixed"), virtual_node():
        add_virtual_pod()
        eventually(check, seconds=40)
        kubectl("delete", "pod", "virtual", "-n", "mixed", "--force")


def test_a_restart_of_a_container_makes_no_gap():
    with namespace("flaky") as where:
        apply(pod(where, "flaky", limited("app", "timeout 4 md5sum /dev/zero; exit 1", 100)))
        eventually(lambda: top("pod", "-n", where)["flaky"], seconds=60)
        deadline = time.monotonic() + 90
        while get("pod/flaky", "-n", where)["status"]["containerStatuses"][0]["restartCount"] < 2:
            assert top("pod", "-n", where)["flaky"] < 130 and time.monotonic() < deadline


def test_a_frozen_replica_costs_the_other_nothing():
    one, other = replicas()
    with frozen(process_in(one, "cristat")):
        for _ in range(8):
            time.sleep(1)
            page = Scrape(from_replica(other, "/metrics"))
            assert page.value("cristat_apiserver_oldest_push_age_seconds") < 5


def test_an_upgrade_of_the_agent_and_the_replicas_makes_no_gap():
    before = {replica["metadata"]["uid"] for replica in replicas()}
    with asked_all_the_time():
        chart("upgrade", "externalMetrics=true", "window=5s")
        system("rollout", "restart", "daemonset/cristat")
        await_rollout("daemonset/cristat")
        await_rollout(SERVER)
        until(lambda: len(get("pods", "-n", "kube-system")["items"]) == 3, "the old ones to go")
    assert not before & {replica["metadata"]["uid"] for replica in replicas()}
    until(lambda: through_aggregator(f"{METRICS}/nodes/lab-node")["window"] == "5s", "the window")


def test_kubelet_stands_in_for_an_agent_that_stays_down():
    def sources():
        return [Scrape(from_replica(replica, "/metrics")).value("cristat_apiserver_nodes",
                                                                source="kubelet")
                for replica in replicas()]

    with asked_all_the_time():
        system("patch", "daemonset/cristat", "-p",
               json.dumps({"spec": {"template": {"spec": {"nodeSelector": {"no": "node"}}}}}))
        gone_at = time.monotonic()
        until(lambda: sources() == [1, 1], "both replicas to scrape", seconds=60)
        time.sleep(max(0, gone_at + 45 - time.monotonic()))  # The agent's figures have expired.


def test_uninstalling_leaves_no_api_and_another_owner_stops_the_install():
    uninstall()
    assert not [item for item in get("apiservices")["items"] if item["spec"].get("service")]
    apply({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
           "metadata": {"name": "v1beta1.metrics.k8s.io"},
           "spec": {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100,
                    "versionPriority": 100, "insecureSkipTLSVerify": True,
                    "service": {"namespace": "kube-system", "name": "metrics-server"}}})
    try:
        refusal = chart("install", status=1)
        assert "kube-system/metrics-server" in refusal and "resourceMetrics=false" in refusal
        assert not get("daemonsets,deployments", "-n", "kube-system")["items"]
        chart("install", "resourceMetrics=false")
        eventually(lambda: get("apiservice", "v1beta2.custom.metrics.k8s.io")["spec"]["caBundle"],
                   seconds=90)
    finally:
        kubectl("delete", "apiservice", "v1beta1.metrics.k8s.io")
