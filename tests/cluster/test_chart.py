"""The chart and the plain manifests, with the built image, on a real cluster."""
import contextlib
import json
import pathlib
import re
import shutil

import grpc
import pytest

from support import MiB, parts
from support.containerd import IS_CRIO, RUNTIME
from support.control_plane import (CRISTAT_PORT, KUBELET_PORT, PACKAGING, account, apply,
                                   await_ready, get, helm, https, kubectl, namespace, other_node,
                                   pod, uninstall)
from support.cri import Cri, status_of
from support.health import READERS, errors, measured, readers
from support.kubelet import container
from support.metrics import Scrape
from support.process import run
from support.terminal import Terminal
from support.wait import eventually, until
from support.web import by_name

SOCKET = "/run/cristat-daemonset/cristat.sock"
READER = "--set=readers[0].namespace=default,readers[0].name=reader"
PRIVATE_FILE = "mkdir -m 700 /data/own && dd if=/dev/zero of=/data/own/file bs=1M count=3"


def containers_of(where):
    return {status["containerID"]: (status["restartCount"], status["ready"])
            for item in get("pods", "-n", where)["items"]
            for status in item["status"]["containerStatuses"]}


@pytest.fixture(scope="module")
def neighbours():
    with namespace("shop") as where:
        apply(pod(where, "web", container(
            "app", f"{PRIVATE_FILE} && exec httpd -f -p 8080", securityContext={"runAsUser": 1000},
            volumeMounts=[{"name": "data", "mountPath": "/data"}],
            resources={"requests": {"cpu": "100m"}, "limits": {"cpu": "250m", "memory": "64Mi"}}),
            volumes=[{"name": "data", "emptyDir": {}}]),
            pod(where, "on-host", container("app"), hostNetwork=True))
        await_ready(where)
        yield containers_of(where)


@pytest.fixture(scope="module")
def token(neighbours):
    """Of the release's reader."""
    reader = account("reader")
    uninstall()
    helm("install", READER)
    return reader


def read(token, path):
    reply = https(CRISTAT_PORT, path, token)
    assert reply.status == 200, reply.text
    return reply.text


def volume_bytes(token):
    web = by_name(json.loads(read(token, "/stats/summary"))["pods"])["web"]
    return by_name(web["volume"])["data"]["usedBytes"]


def sockets(token):
    return [sample.value for sample in Scrape(read(token, "/metrics/cadvisor")).find(
        "container_sockets", pod="web", container="app")]


def in_pod(*arguments):
    return kubectl("-n", "kube-system", "exec", "daemonset/cristat", "--", "cristat", *arguments)


def own_pod():
    items = get("pods", "-n", "kube-system")["items"]
    assert len(items) == 1
    return items[0]


def app_armor_profile():
    return own_pod()["spec"]["containers"][0]["securityContext"].get("appArmorProfile")


def test_it_reports_every_pod_with_network_and_disk(token):
    def check():
        summary = json.loads(read(token, "/stats/summary"))
        pods = by_name(summary["pods"])
        assert pods.keys() == {item["metadata"]["name"] for item in get("pods", "-A")["items"]}
        for entry in pods.values():
            assert entry["network"]["name"] == "eth0"
            assert entry["ephemeral-storage"]["usedBytes"] > 0
            for part in entry["containers"]:
                assert part["memory"]["workingSetBytes"] > 0 and part["rootfs"]["usedBytes"] > 0
        assert pods["web"]["network"]["txBytes"] > 0
        assert volume_bytes(token) > 3 * MiB and sockets(token) == [1]
        assert by_name(summary["node"]["systemContainers"]).keys() >= {"kubelet", "runtime", "pods"}
        assert summary["node"]["fs"]["capacityBytes"] > 0

    eventually(check)
    assert errors(Scrape(read(token, "/metrics"))) == 0


def test_nobody_else_may_read(token):
    for path in "/stats/summary", "/metrics/resource":
        assert https(CRISTAT_PORT, path, account("stranger")).status == 403
        assert https(CRISTAT_PORT, path).status == 401


def test_a_client_certificate_that_kubelet_accepts(token):
    for port in KUBELET_PORT, CRISTAT_PORT:
        for path in "/stats/summary", "/metrics/resource":
            assert https(port, path, as_admin=True).status == 200


def test_it_runs_unconfined_by_app_armor(token):
    assert app_armor_profile() == {"type": "Unconfined"}


def test_its_socket_gives_the_host_stats_and_nothing_more(token):
    with contextlib.closing(Cri(SOCKET)) as cri:
        assert len(measured(cri.containers())) == 3
        assert status_of(cri.RunPodSandbox) == grpc.StatusCode.PERMISSION_DENIED


def test_crictl_stats_from_the_host(token):
    crictl = parts.optional_program("crictl")
    table = run(crictl, "--runtime-endpoint", f"unix://{SOCKET}", "stats")
    assert sorted(line.split()[1] for line in table.splitlines()[1:] if line) == [
        "app", "app", "cristat"]


def test_top_and_check_work_in_the_pod(token):
    web = by_name(json.loads(in_pod("top", "-o", "json"))["pods"])["web"]
    assert (web["cpuRequestCores"], web["cpuLimitCores"]) == (0.1, 0.25)
    assert "agree with the runtime's for 3 of 3" in in_pod("check")


def test_the_live_view_works_in_the_pod(token, tmp_path):
    with Terminal(tmp_path, "kubectl", "-n", "kube-system", "exec", "-it", "daemonset/cristat",
                  "--", "cristat", "top") as terminal:
        terminal.wait_for("shop/web")
        terminal.wait_for("▁")


def test_an_oom_kill_outlives_an_upgrade_and_shows_in_describe(token):
    helm("upgrade", READER, "--set=events.enabled=true")
    with namespace("jobs") as where:
        apply(pod(where, "greedy", container(
            "app", "sleep 2; dd if=/dev/zero bs=64M count=1; exec sleep 9999",
            resources={"limits": {"memory": "16Mi"}})))
        line = eventually(lambda: by_name([
            {"name": line.split()[1], "text": line} for line in
            kubectl("describe", "pod", "-n", where, "greedy").partition("Events:")[2].splitlines()
            if len(line.split()) > 1])["OOMKill"]["text"], seconds=40)
        assert re.search(r"Warning .* app: dd \(PID \d+\) was killed for lack of memory", line)
        helm("upgrade", READER)
        assert "oom-kill    jobs/greedy/app" in in_pod("events", "-n", where)
        assert "jobs/greedy/app" in in_pod("history")
    assert "cristat-events" not in kubectl("get", "clusterroles")
    assert pathlib.Path("/var/lib/cristat").stat().st_mode & 0o777 == 0o700


def test_it_keeps_off_virtual_and_windows_nodes(token):
    def taint(key, value):
        return [{"key": key, "value": value, "effect": "NoSchedule"}]

    fargate, provider = "eks.amazonaws.com/compute-type", "virtual-kubelet.io/provider"
    with contextlib.ExitStack() as nodes:
        for name, labels, taints in [
            ("virtual", {"type": "virtual-kubelet"}, taint(provider, "azure")),
            ("virtual-2", {"virtualization": "virtualnode2"}, taint(provider, "")),
            ("fargate", {fargate: "fargate"}, taint(fargate, "fargate")),
            ("windows", {"kubernetes.io/os": "windows"}, taint("os", "windows")),
            ("tainted", {}, taint("dedicated", "gpu")),  # last, so the others have been considered
        ]:
            nodes.enter_context(other_node(name, labels, taints))

        def chosen():
            return {item["spec"]["affinity"]["nodeAffinity"]
                    ["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"][0]
                    ["matchFields"][0]["values"][0]: item["metadata"]["name"]
                    for item in get("pods", "-n", "kube-system")["items"]}

        until(lambda: "tainted" in chosen(), "a pod for the real node")
        pods = chosen()
        assert pods.keys() == {"lab-node", "tainted"}
    kubectl("delete", "pod", "-n", "kube-system", pods["tainted"], "--force", "--ignore-not-found")


def test_the_pod_loads_bpf_and_gives_up_the_right_to(token):
    def check(reason, in_bounding_set):
        assert readers(Scrape(read(token, "/metrics"))) == dict.fromkeys(READERS, reason)
        pid, = run("pgrep", "-f", "^[^ ]*cristat serve").split()
        for thread in pathlib.Path(f"/proc/{pid}/task").iterdir():
            status = (thread / "status").read_text()
            assert "CapPrm:\t0000000000080004" in status and "Seccomp:\t2" in status
            assert f"CapBnd:\t{in_bounding_set}" in status

    eventually(lambda: check("", "000000c000080004"))
    helm("upgrade", READER, "--set=bpf.enabled=false")
    eventually(lambda: check("--bpf is off", "0000000000080004"), also=[ValueError, OSError])
    helm("upgrade", READER)


@pytest.mark.parametrize("kept", ["SYS_PTRACE", "DAC_READ_SEARCH"])
def test_each_capability_is_needed(token, kept):
    path = "/spec/template/spec/containers/0/securityContext/capabilities/add"
    kubectl("-n", "kube-system", "patch", "daemonset/cristat", "--type=json",
            "-p", json.dumps([{"op": "replace", "path": path, "value": [kept]}]))
    kubectl("-n", "kube-system", "rollout", "status", "daemonset/cristat", "--timeout=60s")
    if kept == "SYS_PTRACE":
        until(lambda: errors(Scrape(read(token, "/metrics")), "disk"), "the walk to be refused")
        with pytest.raises((AssertionError, KeyError)):
            assert volume_bytes(token) > 3 * MiB
    else:
        assert eventually(lambda: volume_bytes(token)) > 3 * MiB
        assert sockets(token) == []


def test_an_upgrade_and_an_uninstall_disturb_no_other_pod(token, neighbours):
    helm("upgrade", READER, "--force-conflicts", "--set=podLabels={app}",
         f"--values={PACKAGING}/chart/values-lean.yaml")
    scrape = Scrape(read(token, "/metrics/cadvisor"))
    assert scrape.find("container_memory_rss", label_app="web")
    assert "container_threads" not in scrape.names
    uninstall()
    assert containers_of("shop") == neighbours
    assert "cristat" not in kubectl("get", "clusterroles,clusterrolebindings,serviceaccounts", "-A")


def test_extra_flags_and_variables_and_no_client_authority(token):
    uninstall()
    helm("install", READER, "--set=tls.clientCA=none", "--set=extraArgs={--pod-labels=app}",
         "--set=disableMetrics={io}",
         "--set=extraEnv[0].name=CRISTAT_DISABLE_METRICS,extraEnv[0].value=pids")

    def check():
        scrape = Scrape(read(token, "/metrics/cadvisor"))
        assert scrape.find("container_memory_rss", label_app="web")
        assert "container_threads" not in scrape.names

    eventually(check)
    assert https(CRISTAT_PORT, "/stats/summary", as_admin=True).status == 401


def test_it_waits_unready_for_kubelets_certificate(token):
    def status():
        return own_pod()["status"]["containerStatuses"][0]

    def events():
        return kubectl("get", "events", "-n", "kube-system", "-o=jsonpath={.items[*].message}",
                       f"--field-selector=involvedObject.uid={own_pod()['metadata']['uid']}")

    folder = pathlib.Path("/var/lib/no-certificate-yet")  # in the lab node's /var/lib
    assert not folder.exists()
    uninstall()
    try:
        run("helm", "install", "cristat", PACKAGING / "chart", "--namespace=kube-system", READER,
            f"--set=runtime={RUNTIME},tls.source=kubelet,tls.kubeletCertDir={folder}")
        until(lambda: "statuscode: 503" in events(), "the probe to be refused", seconds=60)
        assert "serverTLSBootstrap" in kubectl("logs", "-n", "kube-system", "daemonset/cristat")
        assert "running" in status()["state"] and not status()["ready"]

        shutil.copy("/var/lib/kubelet/pki/kubelet-server-current.pem", folder / "new")
        (folder / "new").rename(folder / "kubelet-server-current.pem")
        until(lambda: status()["ready"], "the pod to be ready", seconds=40)
        assert status()["restartCount"] == 0
        read(token, "/stats/summary")  # verified by the cluster's authority
    finally:
        uninstall()
        shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.skipif(IS_CRIO, reason="they name containerd's socket")
def test_the_plain_manifests(token):
    uninstall()
    kubectl("apply", "-k", PACKAGING / "manifests")
    kubectl("-n", "kube-system", "rollout", "status", "daemonset/cristat", "--timeout=60s")
    assert "shop/web/app" in in_pod("top")
    assert app_armor_profile() == {"type": "Unconfined"}  # the API server has read the annotation
    kubectl("delete", "-k", PACKAGING / "manifests", "--cascade=foreground")
