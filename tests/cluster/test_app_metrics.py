"""Applications' own metrics, from a real client library to the real HPA, with no Prometheus."""
import contextlib
import csv
import http.server
import json
import os
import signal
import threading
import time
import urllib.request

import pytest
import yaml

from nodebench import lab_app
from nodebench.lab_app import order
from support import manual
from support.containerd import IS_CRIO
from support.control_plane import (NODE_IP, account, apply, autoscaler, await_ready,
                                   await_replicas, deployment, get, helm, https, kubectl,
                                   lab_cluster, namespace, pki, process_in, uninstall)
from support.cristat import BINARY
from support.kubelet import container
from support.spot_node import SpotNode
from support.terminal import Terminal
from support.wait import eventually, until
from support.why import ask, viewer

CUSTOM = "/apis/custom.metrics.k8s.io/v1beta2/namespaces"
EXTERNAL = "/apis/external.metrics.k8s.io/v1beta1/namespaces"
RATE = "http_requests_per_second"


@pytest.fixture(scope="module", autouse=True)
def server():
    uninstall()
    helm("install", "--set=apiserver.enabled=true,apiserver.externalMetrics=true",
         "--set=apiserver.window=4s")
    until(lambda: fetch(f"{EXTERNAL}/default/namespace_cpu_cores").status == 200, "the APIs",
          seconds=60)
    lab_cluster("controllers", "--horizontal-pod-autoscaler-sync-period=2s")
    yield
    uninstall()


def inside(where, item):
    return item | {"metadata": item["metadata"] | {"namespace": where}}


def app(where, name, replicas=1, annotations=lab_app.ANNOTATIONS, **orders):
    order(name, **orders)
    return inside(where, lab_app.deployment(
        name, replicas, annotations,
        readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 1}))


def bare_pod(where, name, annotations=lab_app.ANNOTATIONS, spec=(), **orders):
    order(name, **orders)
    made = lab_app.template(name, annotations)
    return {"apiVersion": "v1", "kind": "Pod", "spec": made["spec"] | dict(spec),
            "metadata": made["metadata"] | {"namespace": where, "name": name}}


def service(where, name):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": where, "name": name},
            "spec": {"selector": {"app": name}, "ports": [{"port": 8080}]}}


def pods_of(where, name):
    return get("pods", "-n", where, "-l", f"app={name}")["items"]


def metric(source, name, target, average=True, of=None, **labels):
    """An entry of an HPA's `metrics`. `of` is the kind and the name of an object."""
    spec = {"metric": {"name": name, **({"selector": {"matchLabels": labels}} if labels else {})},
            "target": {"type": "AverageValue", "averageValue": target} if average else
            {"type": "Value", "value": target}}
    if of:
        spec["describedObject"] = {"apiVersion": "v1", "kind": of[0], "name": of[1]}
    return {"type": source, source.lower(): spec}


def number(quantity):
    scale = {"m": 1e-3, "u": 1e-6}.get(quantity[-1])
    return int(quantity[:-1]) * scale if scale else int(quantity)


def fetch(path):
    return https(443, path, as_admin=True)


def values(path):
    reply = fetch(path)
    assert reply.status == 200, reply.text
    return [number(item["value"]) for item in json.loads(reply.text)["items"]]


def await_values(path, *wanted):
    def check():
        assert values(path) == pytest.approx(wanted, rel=0.05)

    eventually(check, seconds=60)


def refusal(path):
    reply = fetch(path)
    assert reply.status in (404, 503), reply.text
    return json.loads(reply.text)["message"]


@contextlib.contextmanager
def requests_to(ip, per_second):
    def send():
        start, sent = time.monotonic(), 0
        while not is_over.wait(max(0, start + (sent := sent + 1) / per_second - time.monotonic())):
            direct.open(f"http://{ip}:8080/", timeout=10).close()

    is_over = threading.Event()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        is_over.set()
        sender.join()


@pytest.fixture(scope="module")
def shop():
    with (namespace("app-shop") as where, namespace("app-other") as other,
          contextlib.ExitStack() as cleanup):
        cleanup.callback(kubectl, "delete", "statefulset", "store", "-n", where, "--wait=false")
        store = lab_app.deployment("store")
        order("store", rate=7, queues={"mail": 2.5}, format="openmetrics", closes=True)
        apply(app(where, "front", 2, rate=20, queues={"mail": 3, "pay": -1}, format="gzip"),
              service(where, "front"), inside(where, store | {"kind": "StatefulSet"}),
              app(other, "stranger", rate=1000, queues={"mail": 1000}),
              deployment(where, "plain", container("app")))
        await_values(f"{CUSTOM}/{where}/metrics/{RATE}", 47)
        yield where


def test_each_kind_of_object_has_the_sum_of_its_own_namespaces_series(shop):
    here = f"{CUSTOM}/{shop}"
    await_values(f"{here}/pods/*/{RATE}?labelSelector=app%3Dfront", 20, 20)
    await_values(f"{here}/pods/store-0/{RATE}", 7)
    await_values(f"{here}/services/front/{RATE}", 40)
    await_values(f"{here}/deployments.apps/front/{RATE}?metricLabelSelector=code%3D500", 4)
    await_values(f"{EXTERNAL}/{shop}/{RATE}?labelSelector=code%20notin%20(500)", 42.3)
    assert values(f"{here}/statefulsets.apps/store/queue_length") == [2.5]
    assert values(f"{here}/metrics/queue_length?metricLabelSelector=queue%3Dpay") == [-2]
    assert values(f"{EXTERNAL}/{shop}/queue_length?labelSelector=queue%3Dmail") == [8.5]
    assert values(f"{here}/services/front/memory_working_set_bytes")[0] > 10 << 20
    assert f"ask for its rate, {RATE}" in refusal(f"{here}/services/front/http_requests_total")
    assert "matches the metric's selector" in refusal(
        f"{EXTERNAL}/{shop}/queue_length?labelSelector=namespace%3Dapp-other")
    assert "cristat.io/metrics" in refusal(f"{here}/deployments.apps/plain/{RATE}")
    assert "does not exist" in refusal(f"{here}/services/stranger/{RATE}")


def test_a_viewer_reads_and_checks_only_its_own_namespace(shop):
    user = viewer("app-viewer", shop)
    token = account(user)
    until(lambda: https(443, f"{CUSTOM}/{shop}/metrics/{RATE}", token).status == 200, "the role")
    for path in f"{CUSTOM}/app-other/metrics/{RATE}", f"{EXTERNAL}/app-other/{RATE}":
        assert https(443, path, token).status == 403
    assert "3 of 3 pods have all that they name" in ask("check", "-n", shop, user=user).stdout
    assert "is forbidden" in ask("check", "-n", "app-other", user=user, status=1).stderr
    assert RATE not in https(443, "/apis/custom.metrics.k8s.io/v1beta2", token).text


def test_top_and_history_show_them_and_the_agents_own_pages_do_not(shop, tmp_path):
    def check():
        table = ask("top", "-n", shop, "--fold=workload").stdout
        header, *rows = map(str.split, table.splitlines())
        front, = [dict(zip(header, row)) for row in rows if row[0].endswith("/front")]
        assert float(front["HTTP_REQUESTS/s"]) == pytest.approx(40, rel=0.1)
        assert front["QUEUE_LENGTH"] == "4"
        steps = list(csv.DictReader(ask("history", "pod/store-0", "-n", shop, "--since=15s",
                                        "--step=1s", "--fold=pod", "-o=csv").stdout.splitlines()))
        figures = dict(pair.split("=") for pair in steps[-1]["appMetrics"].split())
        assert float(figures[RATE]) == pytest.approx(7, rel=0.1)
        assert figures["queue_length"] == "2.5"

    eventually(check, seconds=40)
    fitted = ask("history", "deploy/front", "-n", shop, env={"COLUMNS": "80"}).stdout
    assert "HTTP_REQUESTS/s" in fitted and max(map(len, fitted.splitlines())) <= 80, fitted
    with Terminal(tmp_path, BINARY, "top", "-n", shop, f"--kubeconfig={pki('admin.kubeconfig')}",
                  width=100, height=24) as terminal:
        until(lambda: "CPU  HTTP_REQUESTS/s" in "".join(terminal.lines()), "the column")
    for path in "/stats/summary", "/metrics", "/metrics/cadvisor", "/metrics/resource":
        page = https(10270, path, as_admin=True)
        assert page.status == 200 and "queue_length" not in page.text


def test_a_restart_of_the_container_makes_no_spike_or_dip(shop):
    def restarts():
        return get("pod", "store-0", "-n", shop)["status"]["containerStatuses"][0]["restartCount"]

    path, seen = f"{CUSTOM}/{shop}/pods/store-0/{RATE}", []
    os.kill(process_in(get("pod", "store-0", "-n", shop), "python3"), signal.SIGKILL)
    end = float("inf")
    while time.monotonic() < end:
        if end == float("inf") and restarts() == 1:
            end = time.monotonic() + 10
        with contextlib.suppress(AssertionError):  # While it is down, it has no value.
            seen += values(path)
        time.sleep(0.2)
    assert len(seen) > 15 and seen == pytest.approx([7] * len(seen), rel=0.15)


def test_an_annotation_that_is_set_later_counts_at_once(shop):
    with namespace("app-late") as where:
        apply(bare_pod(where, "late", {}, rate=5))
        await_ready(where)
        kubectl("annotate", "pod", "late", "-n", where, "prometheus.io/port= 8080",
                "prometheus.io/path=metrics", "cristat.io/metrics=\nhttp_requests ,\n")
        await_values(f"{CUSTOM}/{where}/pods/late/{RATE}", 5)
        kubectl("annotate", "pod", "late", "-n", where, "cristat.io/metrics-")
        until(lambda: fetch(f"{CUSTOM}/{where}/pods/late/{RATE}").status == 404, "the metric to go")


def test_a_pod_cannot_aim_the_agent_or_hold_it_up(shop):
    class Bystander(http.server.BaseHTTPRequestHandler):
        def handle(self):
            callers.append(self.client_address)

    callers = []
    with (namespace("app-faults") as where,
          http.server.HTTPServer((NODE_IP, 0), Bystander) as other):
        threading.Thread(target=other.serve_forever, daemon=True).start()
        port = {"prometheus.io/port": str(other.server_port)}
        url = f"http://{NODE_IP}:{other.server_port}/"
        cases = {
            "redirect": ({"redirect": url}, "status 302, and cristat follows no redirect"),
            "hung": ({"fault": "hung"}, "did not come within 10s"),
            "endless": ({"fault": "endless"}, "over 4 MiB|share of the agent's CPU"),
            "bomb": ({"fault": "bomb"}, "over 4 MiB|share of the agent's CPU"),
            "costly": ({"fault": "costly"}, "share of the agent's CPU"),
            "html": ({"fault": "html"}, "not in Prometheus's text format"),
            "wide": ({"series": [1001, 0]}, "has too many series"),
            "empty": ({}, "its page has no queue_length"),
            "host": ({"spec": {"hostNetwork": True}, "fault": "starting",
                      "annotations": lab_app.ANNOTATIONS | port}, "on the host's network"),
            "url": ({"annotations": lab_app.ANNOTATIONS | {"prometheus.io/path": url}},
                    "prometheus.io/path must be a path"),
            "forged": ({"annotations": lab_app.ANNOTATIONS | port}, "Connection refused")}
        apply(*(bare_pod(where, name, **settings) for name, (settings, _) in cases.items()))
        await_ready(where)
        kubectl("patch", "pod", "forged", "-n", where, "--subresource=status", "-p", json.dumps(
            {"status": {"podIP": NODE_IP, "podIPs": [{"ip": NODE_IP}]}}), "--type=merge")

        def check():
            assert values(f"{CUSTOM}/{shop}/services/front/{RATE}") == pytest.approx([40], rel=0.2)
            report = ask("check").stdout
            for name, (_, causes) in cases.items():
                lines = [line for line in report.splitlines() if f"{where}/{name}" in line]
                assert any(cause in line for line in lines for cause in causes.split("|")), report
            return report

        assert "hunter2" not in eventually(check, seconds=40)
        other.shutdown()
        assert not callers
        logged = kubectl("logs", "redirect", "-n", where)
        headers = {line.partition(":")[0] for line in logged.split("\n")}
        assert headers == {"Host", "User-Agent", "Accept", "Accept-Encoding", ""}


@pytest.mark.skipif(IS_CRIO, reason="the second node needs containerd")
def test_a_sum_over_two_nodes_is_whole_or_absent():
    with namespace("app-nodes") as where, SpotNode("spot-app") as node:
        path = f"{CUSTOM}/{where}/metrics/{RATE}"
        apply(bare_pod(where, "near", rate=5), bare_pod(where, "far", spec=node.placement, rate=30))
        await_values(path, 35)
        until(lambda: '"windowSeconds":4' in fetch(path).text, "the chart's window")
        node.stop_agent()
        assert "the pod far: no agent reports from its node" in eventually(lambda: refusal(path))
        node.start_agent()
        await_values(path, 35)
        node.vanish()
        await_values(path, 5)


def test_the_hpa_scales_on_each_type():
    def queue(source, name, **more):
        return metric(source, "queue_length", "10", queue=name, **more)

    cases = {  # Its metrics, and its replicas before and after.
        "pods-down": ([metric("Pods", RATE, "10")], 2, 1),
        "object-down": ([queue("Object", "falls", average=False, of=("Pod", "exporter"))], 2, 1),
        "value-down": ([queue("External", "falls", average=False)], 2, 1),
        "average-down": ([queue("External", "halves")], 2, 1),
        "pods-up": ([metric("Pods", RATE, "10"), metric("Pods", "queue_length", "10")], 1, 2),
        "external-up": ([queue("External", "stays"), queue("External", "rises")], 1, 3),
        "service-up": ([metric("Object", RATE, "10", of=("Service", "service-up"))], 1, 3)}
    with namespace("app-scaled") as where:
        apps = [app(where, "pods-down", 2, rate=10), app(where, "service-up"),
                app(where, "pods-up", rate=1, queues={"own": 1})]
        apply(*apps, service(where, "service-up"),
              bare_pod(where, "exporter",
                       queues={"falls": 10, "halves": 20, "stays": 1, "rises": 1}),
              *(deployment(where, name, container("app"), replicas=before)
                for name, (_, before, _) in cases.items()
                if name not in [item["metadata"]["name"] for item in apps]))
        await_values(f"{CUSTOM}/{where}/metrics/{RATE}", 21)
        await_ready(where)
        apply(*(autoscaler(where, name, metrics, max(before, after))
                for name, (metrics, before, after) in cases.items()))
        until(lambda: all(item["status"].get("currentMetrics")
                          for item in get("hpa", "-n", where)["items"]), "each autoscaler to look")
        await_replicas(where, **{name: before for name, (_, before, _) in cases.items()})
        order("pods-down", rate=2)
        order("pods-up", rate=1, queues={"own": 30})
        order("exporter", queues={"falls": 2, "halves": 9, "stays": 1, "rises": 28})
        with requests_to(pods_of(where, "service-up")[0]["status"]["podIP"], 26):
            await_replicas(where, **{name: after for name, (_, _, after) in cases.items()})


def test_a_hung_and_a_starting_pod_neither_scale_down_nor_stop_a_scale_up():
    cases = {"by-pods": metric("Pods", RATE, "10"),
             "by-service": metric("Object", RATE, "10", of=("Service", "by-service")),
             "by-external": metric("External", "queue_length", "10", queue="by-external")}

    def load(amount, **more):
        for name in cases:
            order(name, rate=amount, queues={name: amount}, **more)

    def load_of_sound_pods(amount):
        for name, (_, sound) in pairs.items():
            order(sound, rate=amount, queues={name: amount}, fault=None)

    with namespace("app-overload") as where:
        # An external metric is of all the namespace's pods that name it.
        named = {"by-external": {"cristat.io/metrics": "queue_length"}}
        requests = lab_app.ANNOTATIONS | {"cristat.io/metrics": "http_requests_total"}
        apply(service(where, "by-service"), *(
            app(where, name, 2, requests | named.get(name, {}), rate=10, queues={name: 10})
            for name in cases))
        await_values(f"{CUSTOM}/{where}/metrics/{RATE}", 40)
        await_ready(where)
        pairs = {name: [item["metadata"]["name"] for item in pods_of(where, name)]
                 for name in cases}
        load_of_sound_pods(10)
        load(10, fault="starting")
        for hung, _ in pairs.values():
            order(hung, fault="hung")
        kubectl("scale", "deployments", "--all", "--replicas=3", "-n", where)
        until(lambda: "has not come" in fetch(f"{CUSTOM}/{where}/services/by-service/{RATE}").text,
              "the page to be late")
        load_of_sound_pods(1)
        apply(*(autoscaler(where, name, [entry], 4) for name, entry in cases.items()))

        def check_cause():
            for name, (hung, _) in pairs.items():
                shown = kubectl("describe", "hpa", name, "-n", where)
                assert f"for the pod {hung}: its page" in shown and "may only scale up" in shown

        eventually(check_cause)
        time.sleep(6)
        for item in get("deployments", "-n", where)["items"]:
            assert item["spec"]["replicas"] == 3
        checked = ask("check", "-n", where, status=1).stdout
        assert f"{where}/by-pods: there is no {RATE}" in checked

        # Without the hung pod's share, this would be less than three replicas take.
        load_of_sound_pods(25)
        await_replicas(where, **dict.fromkeys(cases, 4))

        for hung, _ in pairs.values():
            order(hung)
        load_of_sound_pods(1)
        load(1)
        await_replicas(where, **dict.fromkeys(cases, 1))


def test_the_guides_examples_scale_and_a_counters_own_name_is_put_right():
    pods, hpa, more_metrics = map(yaml.safe_load, manual.commands(
        "autoscaling.md", "Scale on your application's metrics", "yaml"))
    annotations = pods["spec"]["template"]["metadata"]["annotations"]
    by_own_name = metric("Object", "http_requests_total", "1", of=("Service", "web"))
    with namespace("app-guide") as where:
        hpa["spec"]["maxReplicas"] = 2
        apply(app(where, "web", 1, annotations, rate=150, queues={"mail": 40}),
              service(where, "web"), inside(where, hpa),
              *(deployment(where, name, container("app")) for name in ("wrong", "mailer")),
              autoscaler(where, "wrong", [by_own_name], 2),
              autoscaler(where, "mailer", more_metrics, 2))
        await_replicas(where, web=2, wrong=1, mailer=2)
        until(lambda: f"is a counter, so ask for its rate, {RATE}"
              in kubectl("describe", "hpa", "wrong", "-n", where), "the message")
