"""With podSpecs.enabled the agent knows what only the API server does, as a real kubelet does."""
import contextlib
import json

import pytest

from support import MiB
from support.containerd import SOCKET, node_folder
from support.control_plane import (CRISTAT_PORT, KUBELET_PORT, account, apply, await_ready,
                                   deployment, get, helm, https, kubectl, lab_cluster, namespace,
                                   paused, pki, pod, uninstall)
from support.cristat import Cristat
from support.kubelet import NODE_NAME, container
from support.metrics import Scrape
from support.mounts import mounted
from support.pipelines import ClusterPrometheus
from support.pods import IDLE
from support.wait import eventually, until
from support.web import by_name

CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
WORKLOADS = {"web": "Deployment", "db": "StatefulSet", "logs": "DaemonSet", "load": "Job",
             "backup": "CronJob"}


def local_volume(name, storage_class):
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
        "capacity": {"storage": "1Mi"}, "accessModes": CLAIM["accessModes"],
        "storageClassName": storage_class, "local": {"path": str(node_folder() / name)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [
            {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}]}]}}}}


def stateful_pod(where):
    """Its three claims are mounted whole, in part, and only by an init container."""
    def mounts(*names, **more):
        return [{"name": name, "mountPath": f"/{name}", **more} for name in names]

    return pod(
        where, "store",
        container("app", f"dd if=/dev/zero of=/scratch/file bs=1M count=9; {IDLE}",
                  env=[{"name": "PASSWORD", "value": "hunter2"}],
                  volumeMounts=mounts("data", "scratch") + mounts("cache", subPath="part"),
                  resources={"requests": {"cpu": "1m", "memory": "20M", "ephemeral-storage": "5M"},
                             "limits": {"cpu": "250m", "memory": "100M",
                                        "ephemeral-storage": "50M"}}),
        initContainers=[container("setup", "true", volumeMounts=mounts("seed"))],
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "orders"}},
                 {"name": "seed", "persistentVolumeClaim": {"claimName": "samples"}},
                 {"name": "cache", "ephemeral": {"volumeClaimTemplate": {
                     "spec": CLAIM | {"storageClassName": "cache"}}}},
                 {"name": "scratch", "emptyDir": {"sizeLimit": "10Mi"}}])


def workloads(where):
    def of_kind(name, api="apps/v1", **spec):
        base = deployment(where, name, container("app"))
        kept = {key: base["spec"][key] for key in ("selector", "template")}
        return base | {"apiVersion": api, "kind": WORKLOADS[name], "spec": spec or kept}

    job = {"template": {"spec": pod(where, "", container("app"), restartPolicy="Never")["spec"]}}
    return [deployment(where, "web", container("app"), replicas=2), of_kind("db"), of_kind("logs"),
            of_kind("load", "batch/v1", **job),
            of_kind("backup", "batch/v1", schedule="* * * * *", concurrencyPolicy="Forbid",
                    jobTemplate={"spec": job})]


@pytest.fixture(scope="module", autouse=True)
def specs():
    uninstall()
    lab_cluster("kubelet", "--volume-stats-agg-period=2s")
    with contextlib.ExitStack() as stack:
        where = stack.enter_context(namespace("specs"))
        stack.callback(kubectl, "delete", "cronjobs,jobs,statefulsets,daemonsets", "--all", "-n",
                       where, "--wait=false")
        for size, name in enumerate(["orders", "samples", "cache"], 1):
            stack.enter_context(mounted(node_folder() / f"pv-{name}", "tmpfs", f"size={size}m"))
            apply(local_volume(f"pv-{name}", name))
        apply(*({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
                 "metadata": {"namespace": where, "name": name},
                 "spec": CLAIM | {"storageClassName": name}} for name in ("orders", "samples")),
              stateful_pod(where), *workloads(where))
        helm("install", "--set=podSpecs.enabled=true",
             "--set=readers[0].namespace=default,readers[0].name=reader")
        await_ready(where)
        yield
    uninstall()


def read(path, port=CRISTAT_PORT):
    reply = https(port, path, as_admin=True)
    assert reply.status == 200, reply.text
    return reply.text


def in_pod(*arguments):
    return kubectl("-n", "kube-system", "exec", "daemonset/cristat", "--", "cristat", *arguments)


def test_volumes_have_kubelets_names_and_claims():
    def volumes(port):
        store = by_name(json.loads(read("/stats/summary", port))["pods"])["store"]
        return {name: (volume.get("pvcRef"), volume["capacityBytes"], volume["usedBytes"])
                for name, volume in by_name(store["volume"]).items()}

    def check():
        ours = volumes(CRISTAT_PORT)
        assert ours == volumes(KUBELET_PORT)
        assert {name: ours[name][:2] for name in ("data", "seed", "cache")} == {
            "data": ({"name": "orders", "namespace": "specs"}, MiB),
            "seed": ({"name": "samples", "namespace": "specs"}, 2 * MiB),
            "cache": ({"name": "store-cache", "namespace": "specs"}, 3 * MiB)}

    eventually(check, seconds=40)
    assert Scrape(read("/metrics")).value("cristat_pod_volume_capacity_bytes", volume="data",
                                          persistentvolumeclaim="orders") == MiB


def test_pods_has_what_the_kubeletstats_receiver_reads_and_no_secret():
    def as_read(port):
        return {item["metadata"]["uid"]: (
            {part["name"]: part.get("resources") for part in item["spec"]["containers"]},
            {status["name"]: status.get("containerID")
             for kind in ("containerStatuses", "initContainerStatuses")
             for status in item["status"].get(kind, [])},
            {volume["name"]: (volume.keys(), volume.get("persistentVolumeClaim"))
             for volume in item["spec"].get("volumes", [])})
            for item in json.loads(read("/pods", port))["items"]}

    def check():
        ours = as_read(CRISTAT_PORT)
        assert ours == as_read(KUBELET_PORT)
        assert static_uid() in ours

    def static_uid():
        pods = by_name(json.loads(read("/stats/summary"))["pods"])
        return pods[f"own-{NODE_NAME}"]["podRef"]["uid"]

    manifest = node_folder() / "pods/own.json"
    manifest.write_text(json.dumps(pod("default", "own", container("app"))))
    try:
        eventually(check, seconds=40)
    finally:
        manifest.unlink()
    assert "hunter2" in read("/pods", KUBELET_PORT) and "hunter2" not in read("/pods")


@pytest.mark.parametrize("resource, status", [("pods", 200), ("proxy", 200), ("stats", 403)])
def test_pods_takes_the_permission_that_kubelets_does(resource, status):
    name = f"may-{resource}"
    token = account(name)
    kubectl("create", "clusterrole", name, "--verb=get", f"--resource=nodes/{resource}")
    kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}",
            f"--serviceaccount=default:{name}")
    until(lambda: "yes" in kubectl("auth", "can-i", "get", "nodes", f"--subresource={resource}",
                                   f"--as=system:serviceaccount:default:{name}"), "the role")
    assert [https(port, "/pods", token).status for port in (KUBELET_PORT, CRISTAT_PORT)] == \
        [status, status]
    assert https(CRISTAT_PORT, "/pods", account("reader")).status == 200


def test_requests_and_limits_are_exact_and_follow_a_resize():
    def check(cpu_request, memory_limit):
        wanted = {"cpu_request_cores": cpu_request, "cpu_limit_cores": 0.25,
                  "memory_request_bytes": 20e6, "memory_limit_bytes": memory_limit,
                  "ephemeral_storage_request_bytes": 5e6, "ephemeral_storage_limit_bytes": 50e6}
        scrape = Scrape(read("/metrics"))
        assert {name: scrape.value(f"cristat_container_{name}", pod="store")
                for name in wanted} == wanted
        store = by_name(json.loads(in_pod("top", "-o", "json"))["pods"])["store"]
        assert store["qosClass"] == "Burstable"
        assert [store["containers"][0][name] for name in (
            "cpuRequestCores", "cpuLimitCores", "memoryRequestBytes", "memoryLimitBytes",
            "diskRequestBytes", "diskLimitBytes")] == list(wanted.values())

    def resize(**resources):
        kubectl("patch", "pod", "store", "-n", "specs", "--subresource=resize", "-p",
                json.dumps({"spec": {"containers": [{"name": "app", "resources": resources}]}}))

    eventually(lambda: check(0.001, 100e6))
    resize(requests={"cpu": "123m"}, limits={"memory": "150M"})
    eventually(lambda: check(0.123, 150e6), seconds=40)
    resize(requests={"cpu": "1000"}, limits={"cpu": "1000"})
    until(lambda: "PodResizePending" in json.dumps(get("pod", "store", "-n", "specs")),
          "kubelet to turn it down")
    check(0.123, 150e6)


def test_restarts_are_known_while_the_container_is_down():
    with namespace("crashing") as where:
        apply(pod(where, "crashing", container("app", "exit 1")))

        def check():
            status, = get("pod", "crashing", "-n", where)["status"]["containerStatuses"]
            assert "running" not in status["state"] and status["restartCount"] > 0
            scrape = Scrape(read("/metrics"))
            assert scrape.value("cristat_container_restarts_total", pod="crashing",
                                container="app") == status["restartCount"]
            assert scrape.one("cristat_pod_info", pod="crashing", qos_class="BestEffort")

        eventually(check, seconds=60)


def test_workloads_with_the_watch_and_without(start_cristat):
    def kinds(scrape):
        return {sample.labels["workload"]: sample.labels["workload_kind"]
                for sample in scrape.find("cristat_pod_info", namespace="specs")}

    def check():
        assert kinds(Scrape(read("/metrics"))) == WORKLOADS | {"store": "Pod"}
        assert kinds(unwatching.scrape()) == WORKLOADS | {"": ""}
        for command in "top", "history":
            names = [line.split()[0] for line in in_pod(command, "--fold=workload", "-n", "specs",
                                                        "--sort=name").splitlines()]
            assert [name for name in names if name.startswith("specs/")] == sorted(
                f"specs/{kind.lower()}/{name}"
                for name, kind in (WORKLOADS | {"store": "Pod"}).items())

    unwatching = start_cristat(runtime=SOCKET)
    misnamed = start_cristat("--pod-specs", f"--kubeconfig={pki('admin.kubeconfig')}",
                             "--node-name=elsewhere", runtime=SOCKET)
    eventually(check, seconds=80)  # The CronJob waits for a full minute of the clock.
    web = by_name(json.loads(in_pod("top", "--fold=workload", "-o", "json"))["workloads"])["web"]
    assert (web["namespace"], web["workloadKind"], web["threads"]) == ("specs", "Deployment", 6)
    assert unwatching.status("/pods") == 404
    until(lambda: "is --node-name right?" in misnamed.log(), "the wrong name to show", seconds=40)


def test_an_alert_and_an_event_come_before_the_eviction():
    with ClusterPrometheus() as prometheus:
        until(lambda: prometheus.query(
            'ALERTS{alertname="PodNearStorageEviction",alertstate="firing",volume="scratch"}'),
            "the alert", seconds=60)
    assert "the volume scratch holds 9.0Mi of 10Mi" in in_pod("events", "-n", "specs")
    assert get("pod", "store", "-n", "specs")["status"]["phase"] == "Running"


def test_kubelets_own_credential_is_enough_and_a_dead_api_server_costs_only_the_specs():
    def problem():
        return cristat.scrape().value("cristat_problem", kind="pod-specs")

    with Cristat("--pod-specs", f"--kubeconfig={node_folder()}/late.kubeconfig",
                 f"--node-name={NODE_NAME}", runtime=SOCKET) as cristat:
        until(problem, "the missing file to be told")
        with paused("kube-apiserver"):
            (node_folder() / "late.kubeconfig").symlink_to(pki("kubelet.kubeconfig"))
            eventually(lambda: by_name(cristat.pod_summaries()["store"]["volume"])["pv-orders"])
            assert cristat.status("/pods") == 503 and cristat.status("/readyz") == 200
        until(lambda: cristat.status("/pods") == 200 and not problem(), "the list", seconds=40)
        assert "pvcRef" in by_name(cristat.pod_summaries()["store"]["volume"])["data"]
