"""The chart's second scheduler, and the descheduler and the VPA on cristat's metrics API."""
import json
import os
import re
import shutil

import pytest
import yaml

from support import manual, parts
from support.control_plane import (PACKAGING, apply, await_ready, definition, deployment, get, helm,
                                   kubectl, namespace, other_node, pki, pod, top, uninstall)
from support.kubelet import container
from support.pods import BURN
from support.process import Process, run
from support.server_pods import await_rollout, from_replica, replicas, system
from support.virtual_node import virtual_node
from support.wait import eventually, until

ROOMY = {"cpu": "64", "memory": "256Gi", "pods": "110"}


@pytest.fixture(scope="module", autouse=True)
def server():
    uninstall()
    helm("install", "--set=apiserver.enabled=true,apiserver.replicas=1,apiserver.window=2s")
    yield
    uninstall()


class Client(Process):
    def __init__(self, name, *flags):
        super().__init__(name)
        self.command = [parts.optional_program(name), f"--kubeconfig={pki('admin.kubeconfig')}",
                        *flags]

    def is_up(self):
        return True

    def errors_about_metrics(self):
        return re.findall(r"^E\d+ .*[Mm]etric.*", self.log(), re.MULTILINE)


def burning(where, name, millicores):
    return deployment(where, name, container("app", BURN, resources={
        "requests": {"cpu": "1m"}, "limits": {"cpu": f"{millicores}m"}}))


def test_the_descheduler_evicts_by_use_with_the_guides_policy(tmp_path):
    policy = yaml.safe_load(*manual.commands("scheduling.md", "Move pods off full nodes", "yaml"))
    descheduler = Client("descheduler", f"--policy-config-file={tmp_path / 'policy'}", "-v=2",
                         "--secure-port=0", "--descheduling-interval=5s")
    # The pod requests next to nothing, and uses a fifth of the node.
    policy["profiles"][0]["pluginConfig"][0]["args"] |= {
        "thresholds": {"cpu": 5, "memory": 5}, "targetThresholds": {"cpu": 15, "memory": 99}}
    (tmp_path / "policy").write_text(json.dumps(policy))
    with namespace("descheduled") as where:
        apply(burning(where, "busy", 200 * os.cpu_count()))
        name, = until(lambda: get("pods", "-n", where)["items"] and top("pod", "-n", where), "use")
        with virtual_node(allocatable=ROOMY):
            until(lambda: "virtual" in top("node"), "the other node's figures", seconds=40)
            with descheduler:
                until(lambda: f'"Evicted pod" pod="{where}/{name}"' in descheduler.log(),
                      "the eviction", seconds=40)
                assert not descheduler.errors_about_metrics()


def test_the_vpa_recommends_what_a_pod_uses():
    recommender = Client("vpa-recommender", "--recommender-interval=2s", "--address=127.0.0.1:0",
                         "--pod-recommendation-min-memory-mb=1", "-v=3")
    definitions = [definition("autoscaling.k8s.io", "v1", f"VerticalPodAutoscaler{suffix}",
                              subresources={"status": {}}) for suffix in ("", "Checkpoint")]
    names = [item["metadata"]["name"] for item in definitions]
    apply(*definitions)
    kubectl("wait", "--for=condition=Established", "crd", *names)

    def check():
        advice, = get(names[0], "busy", "-n", where)["status"]["recommendation"][
            "containerRecommendations"]
        assert 330 < int(advice["target"]["cpu"].removesuffix("m")) < 400  # It adds 15%.
        assert 1e6 < int(advice["target"]["memory"]) < 30e6

    with namespace("sized") as where:
        apply(burning(where, "busy", 300), {
            "apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler",
            "metadata": {"namespace": where, "name": "busy"},
            "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "busy"}}})
        await_ready(where)
        with recommender:
            eventually(check, seconds=60, also=[KeyError])
            assert not recommender.errors_about_metrics()
            assert set(re.findall(r"droppedSampleCount=(\d+)", recommender.log())) == {"0"}
    kubectl("delete", "crd", *names)


def test_the_charts_scheduler_asks_the_extender_and_places_only_its_own_pods():
    command, = manual.commands("scheduling.md", "Run a second scheduler")
    run(*command.replace("packaging", str(PACKAGING)).split(),
        "--set=scheduler.replicas=1,scheduler.image.repository=lab.test/busybox",
        "--set-string=scheduler.image.tag=1")
    await_rollout("deployment/cristat-apiserver")
    replica, = replicas()
    # The lab has no DNS, no kube-proxy and no image of the scheduler.
    mounts = {"program": (shutil.which("kube-scheduler"), "/bin/kube-scheduler"),
              "lib": ("/lib", "/lib"), "lib64": ("/lib64", "/lib64")}
    spec = {
        "hostAliases": [{"ip": replica["status"]["podIP"],
                         "hostnames": ["cristat-apiserver.kube-system.svc"]}],
        "volumes": [{"name": name, "hostPath": {"path": path}}
                    for name, (path, _) in mounts.items()],
        "containers": [{"name": "scheduler", "volumeMounts": [
            {"name": name, "mountPath": path} for name, (_, path) in mounts.items()]}]}
    system("patch", "deployment/cristat-scheduler", "-p",
           json.dumps({"spec": {"template": {"spec": spec}}}))
    await_rollout("deployment/cristat-scheduler")

    # With a single node, the scheduler ranks nothing.
    short = {"allocatable": ROOMY, "conditions": [{"type": "PIDPressure", "status": "True"}]}
    chosen = yaml.safe_load(*manual.commands("scheduling.md", "Run a second scheduler", "yaml"))
    with (namespace("scheduled") as where,
          other_node("short", {"type": "virtual-kubelet"}, status=short)):
        apply(pod(where, "usual", container("app")),
              pod(where, "chosen", container("app"), **chosen,
                  tolerations=[{"operator": "Exists"}]))
        await_ready(where)
    assert "\ncristat_apiserver_prioritized_pods_total 1\n" in from_replica(replica, "/metrics")
    assert "forbidden" not in system("logs", "deployment/cristat-scheduler")
