"""The chart replaces a running server of metrics.k8s.io, from a namespace of its own."""
import json
import shutil

import pytest

from support import manual
from support.control_plane import (KUBELET_PORT, NODE_IP, PACKAGING, apply, autoscaler,
                                   await_replicas, deployment, get, https, kubectl, lab_cluster,
                                   namespace, pki, top, uninstall)
from support.cristat import BINARY
from support.gaps import has_metrics, no_gap
from support.kubelet import container
from support.pipelines import MetricsServer
from support.pods import BURN
from support.process import Process, run
from support.wait import until
from support.web import free_port

API = "v1beta1.metrics.k8s.io"
HOME = "monitoring"
OURS = "app.kubernetes.io/name=cristat-apiserver"
ENFORCE = "pod-security.kubernetes.io/enforce"


class KubeletScraper(Process):
    """No package has metrics-server. Like that, cristat's server without agents scrapes kubelet."""

    def __init__(self):
        super().__init__("kubelet-scraper")
        self.port = free_port()
        self.command = [BINARY, "apiserver", "--apis=resource", f"--https={NODE_IP}:{self.port}",
                        f"--push=127.0.0.1:{free_port()}",
                        f"--kubeconfig={pki('admin.kubeconfig')}",
                        f"--tls-cert-file={pki('server.crt')}",
                        f"--tls-private-key-file={pki('server.key')}"]

    def is_up(self):
        try:
            return https(self.port, "/healthz").status == 200
        except OSError:
            return False


def chart(verb, *settings, status=0):
    return run("helm", verb, "cristat", PACKAGING / "chart", "-n", HOME, "--reuse-values"
               if verb == "upgrade" else "--set=apiserver.enabled=true", *settings, status=status)


def groups():
    return {item["spec"]["group"] for item in get("apiservices")["items"]
            if item["spec"].get("service")}


@pytest.fixture
def home():
    uninstall()
    with namespace(HOME):
        yield
        run("helm", "uninstall", "cristat", "-n", HOME, "--ignore-not-found")
        until(lambda: not groups() and not get("pods", "-n", HOME)["items"], "it to go", seconds=60)


@pytest.fixture
def former_server(home, tmp_path):
    """As in metrics-server's chart, its APIService is a Helm release's, and is not verified."""
    with (MetricsServer(f"--kubelet-port={KUBELET_PORT}") if shutil.which("metrics-server")
          else KubeletScraper()) as server:
        lab_cluster("serve", API, server.port)
        service = json.dumps({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
                              "metadata": {"name": API}, "spec": get("apiservice", API)["spec"]})
        (tmp_path / "templates").mkdir()
        for name, text in {
            "Chart.yaml": "{apiVersion: v2, name: metrics-server, version: 0.0.0}",
            "values.yaml": "apiService: {create: true}",
            "templates/api.yaml": "{{ if .Values.apiService.create }}\n" + service + "\n{{ end }}",
        }.items():
            (tmp_path / name).write_text(text)
        run("helm", "install", "metrics-server", tmp_path, "-n", "kube-system", "--take-ownership")
        try:
            yield server
        finally:
            run("helm", "uninstall", "metrics-server", "-n", "kube-system", "--ignore-not-found")


def test_pod_security_that_forbids_the_agents_stops_the_install(home):
    kubectl("label", "namespace", HOME, f"{ENFORCE}=baseline")
    try:
        assert f"kubectl label --overwrite namespace {HOME} {ENFORCE}=privileged" in chart(
            "install", status=1)
    finally:
        kubectl("label", "namespace", HOME, f"{ENFORCE}-")


def test_it_takes_over_under_a_live_autoscaler(former_server, tmp_path):
    removal = manual.commands("autoscaling.md", "Replace metrics-server")[1]
    lab_cluster("controllers", "--horizontal-pod-autoscaler-sync-period=2s")
    assert "apiserver.takeOver=true" in chart("install", status=1)
    with namespace("taken") as where:
        apply(deployment(where, "busy", container("app", BURN, resources={
            "requests": {"cpu": "10m"}, "limits": {"cpu": "30m"}})))
        until(lambda: has_metrics() and "busy" in https(
            443, f"/apis/metrics.k8s.io/v1beta1/namespaces/{where}/pods", as_admin=True).text,
            "the former server's figures", seconds=90)
        scaler = autoscaler(where, "busy", [{"type": "Resource", "resource": {
            "name": "memory", "target": {"type": "AverageValue", "averageValue": "1Gi"}}}], most=2)
        apply(scaler)
        until(lambda: get("hpa", "busy", "-n", where).get("status", {}).get("currentMetrics"),
              "the autoscaler to read them")

        with no_gap():
            chart("install", "--set=apiserver.takeOver=true,apiserver.hostNetwork=true",
                  "--set=apiserver.replicas=1,apiserver.networkPolicy.enabled=true")
            run("bash", "-c", removal.replace("metrics-server/metrics-server", str(tmp_path)))
            former_server.stop()
            scaler["spec"]["metrics"][0]["resource"]["target"]["averageValue"] = "1Ki"
            apply(scaler)
            await_replicas(where, busy=2)
        assert top("node")
        assert "Failed" not in kubectl("events", "--for=hpa/busy", "-n", where)

    spec = get("apiservice", API)["spec"]
    assert spec["caBundle"] and not spec.get("insecureSkipTLSVerify")
    until(lambda: get("resourcequota", "cristat-critical-pods", "-n", HOME)["status"]["used"]
          == {"pods": "2"}, "the quota to cover the agent and the server")
    chart("upgrade", "--set=apiserver.customMetrics=false")
    until(lambda: groups() == {"metrics.k8s.io", "cristat.io"}, "the API to go", seconds=60)


def test_replicas_that_lack_the_api_are_gone_before_it_is_taken(former_server):
    chart("install", "--set=apiserver.resourceMetrics=false", "--wait")
    until(lambda: has_metrics() and len(groups()) == 3, "both servers to answer", seconds=90)
    with no_gap():
        chart("upgrade", "--set=apiserver.resourceMetrics=true,apiserver.takeOver=true", "--wait")
        until(lambda: get("apiservice", API)["spec"]["service"]["name"] == "cristat-apiserver",
              "the takeover", seconds=90)
        assert top("node")

    # The former server takes it back, as applying its manifest does.
    chart("upgrade", "--set=apiserver.takeOver=false", "--wait")
    until(lambda: len(get("pods", "-n", HOME, "-l", OURS)["items"]) == 2, "its old pods to go",
          seconds=60)
    kubectl("patch", "apiservice", API, "--type=merge", "-p",
            json.dumps({"spec": {"service": {"name": "metrics-server"}}}))
    until(lambda: API not in kubectl("get", "apiservices", "-l", OURS), "it to lose our label")
    assert "ownerReferences" not in get("apiservice", API)["metadata"]
    kubectl("delete", "apiservice", API)
