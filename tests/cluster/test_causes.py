"""Each cause of an exit, made to happen, and what the commands and plain kubectl then say."""
import json
import os
import re
import shutil
import signal
import subprocess

import pytest
import yaml

from support import MiB
from support.containerd import IS_CRIO, node_folder
from support.control_plane import (account, apply, deployment, get, helm, kubectl, lab_cluster,
                                   namespace, pod, uninstall)
from support.cristat import run_to_end
from support.kubelet import NODE_NAME, container
from support.pods import hold
from support.process import frozen, run
from support.spot_node import SpotNode
from support.wait import eventually, until
from support.why import POLITE, WAIT, ask, probe, problems, viewer, why

pytestmark = pytest.mark.skipif(IS_CRIO, reason="the second node needs containerd")
HERE = "causes"
API = "/apis/cristat.io/v1"
SLOT = {"limits": {"lab.test/slot": "1"}}
NEVER = {"restartPolicy": "Never"}
GENTLY = {"terminationGracePeriodSeconds": 5}

# By workload and container: the cause, whether it is a warning, and a part of the evidence.
EXITS = {
    "oom/app": ("oom-kill", True, ""),
    "crash/app": ("crash", True, ""),
    "job/app": ("completed", False, ""),
    "job/sidecar": ("completed", False, "the other containers"),
    "filler/app": ("evicted", True, 'EmptyDir volume "scratch"'),
    "hung/app": ("liveness-probe", True, "Liveness probe failed: no pulse"),
    "relapsing/app": ("liveness-probe", True, "Liveness probe failed: no pulse"),
    "stuck/app": ("startup-probe", True, "Startup probe failed: not yet"),
    "web/app": ("rollout", False, "revision 2 replaces revision 1"),
    "recreated/app": ("rollout", False, "revision 2 replaces revision 1"),
    "db/app": ("rollout", False, "replaces revision db-"),
    "daemon/app": ("rollout", False, "revision 2 replaces revision 1"),
    "shrunk/app": ("scale-down", False, "its Deployment was scaled to 1"),
    "queue/app": ("scale-down", False, "its StatefulSet was scaled to 0"),
    "meek/app": ("preempted", True, "higher priority"),
    "moved/app": ("drained", False, "cordoned"),
    "picked/app": ("deleted", False, "its pod was deleted"),
    "forced/app": ("deleted", False, "its pod was deleted"),
    "ousted/app": ("evicted", False, "Eviction API"),
    "lost/app": ("node-lost", True, "fell silent"),
    "shot/app": ("unknown", True, "Kubernetes has not said"),
}


def app(script=WAIT, **fields):
    """It ends with code 0 when it is stopped, so only Kubernetes knows why."""
    return container("app", POLITE + script, **fields)


def controller(kind, name):
    made = deployment(HERE, name, app(), nodeName=NODE_NAME, **GENTLY) | {"kind": kind}
    if kind == "DaemonSet":
        del made["spec"]["replicas"], made["spec"]["template"]["spec"]["nodeName"]
    return made


def web(mebibytes):
    return deployment(HERE, "web", app(f"({hold(mebibytes)}) & wait", resources={
        "requests": {"cpu": "70m", "memory": "200Mi"}}), **GENTLY)


def exits(*flags):
    lines = ask("events", "-n", HERE, "--kind=exit", "-o", "json", *flags).stdout.splitlines()
    return [json.loads(line) for line in lines]


def assert_causes():
    found = {}
    for event in exits():
        found.setdefault(f"{event['workload']}/{event['container']}", event)
    assert {name: (event["cause"], event["type"] == "Warning") for name, event in found.items()} \
        == {name: wanted[:2] for name, wanted in EXITS.items()}
    for name, (_, _, evidence) in EXITS.items():
        assert evidence in found[name].get("evidence", ""), found[name]
    return found


def await_recorded(*names):
    until(lambda: all(f"{HERE}/{name}" in ask("history", "-n", HERE).stdout for name in names),
          "the pods to be recorded", seconds=60)


def start_all(spot):
    recreated = deployment(HERE, "recreated", app(), **GENTLY)
    recreated["spec"]["strategy"] = {"type": "Recreate"}
    # The agent measures the volume every 10 s.
    fill = "for n in 4 5; do head -c ${n}m /dev/zero >>/scratch/dump; sleep 18; done"
    apply(recreated,
          pod(HERE, "oom", container("app", "sleep 2; exec dd if=/dev/zero of=/dev/null bs=99M",
                                     resources={"limits": {"memory": "40Mi"}}), **NEVER),
          deployment(HERE, "crash", app("sleep 1; exit 3")),
          pod(HERE, "job", container("app", "sleep 3"), **NEVER, **GENTLY, initContainers=[
              container("sidecar", f"trap 'exit 1' TERM; {WAIT}", restartPolicy="Always")]),
          pod(HERE, "filler", app(f"({fill}) & {WAIT}", volumeMounts=[
              {"name": "scratch", "mountPath": "/scratch"}]), **GENTLY,
              volumes=[{"name": "scratch", "emptyDir": {"sizeLimit": "5Mi"}}]),
          pod(HERE, "hung", app(livenessProbe=probe("echo no pulse; false")), **NEVER, **GENTLY),
          pod(HERE, "relapsing", app(livenessProbe=probe("echo no pulse; false")), **GENTLY),
          pod(HERE, "stuck", app(startupProbe=probe("echo not yet; false")), **NEVER, **GENTLY),
          web(20), controller("StatefulSet", "db"), controller("StatefulSet", "queue"),
          controller("DaemonSet", "daemon"),
          deployment(HERE, "shrunk", app(), replicas=2, **GENTLY),
          deployment(HERE, "picked", app(), replicas=2, **GENTLY),
          pod(HERE, "meek", app(resources=SLOT), **GENTLY),
          pod(HERE, "forced", app()), pod(HERE, "ousted", app(), **GENTLY),
          pod(HERE, "shot", container("app", "exec sleep 7777"), **NEVER),
          pod(HERE, "moved", app(), **GENTLY, **spot.placement),
          pod(HERE, "lost", app(), **spot.placement))
    until(lambda: all(item["status"]["phase"] != "Pending"
                      for item in get("pods", "-n", HERE)["items"]), "the pods", seconds=90)
    await_recorded("moved", "lost", "shot", "web-", "db-0")


def stop_all(spot):
    apply({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 100,
           "metadata": {"name": "bold"}})
    apply(pod(HERE, "bold", app(resources=SLOT), priorityClassName="bold"))
    kubectl("set", "env", "-n", HERE, "sts/db", "ds/daemon", "deploy/recreated", "RELEASE=2")
    kubectl("scale", "-n", HERE, "deploy/shrunk", "--replicas=1")
    kubectl("scale", "-n", HERE, "sts/queue", "--replicas=0")
    picked = get("pods", "-n", HERE, "-l", "app=picked")["items"][0]["metadata"]["name"]
    kubectl("delete", "pod", "-n", HERE, picked, "--wait=false")
    kubectl("delete", "pod", "-n", HERE, "forced", "--force")
    kubectl("create", "--raw", f"/api/v1/namespaces/{HERE}/pods/ousted/eviction", "-f", "-",
            stdin=json.dumps({"apiVersion": "policy/v1", "kind": "Eviction",
                              "metadata": {"name": "ousted"}}))
    os.kill(int(until(lambda: subprocess.getoutput("pgrep -xf 'sleep 7777'"), "it")),
            signal.SIGKILL)
    kubectl("drain", spot.name, "--force", "--pod-selector=app=moved")

    def backup_has_the_drain():
        with frozen(spot.agent_pid()):
            assert [event["pod"] for event in exits("--cause=drained")] == ["moved"]
            spot.power_off()

    until(lambda: exits("--cause=drained"), "the drained pod's exit")
    eventually(backup_has_the_drain, seconds=60)
    spot.delete()
    apply(web(80))


@pytest.fixture(scope="module", autouse=True)
def happened():
    uninstall()
    shutil.rmtree("/var/lib/cristat", ignore_errors=True)
    lab_cluster("kubelet", "--volume-stats-agg-period=5s")
    kubectl("patch", "node", NODE_NAME, "--subresource=status", "--type=merge", "-p",
            json.dumps({"status": {"capacity": SLOT["limits"]}}))
    helm("install", "--set=apiserver.enabled=true,apiserver.adviceMinHistory=1s")
    with namespace(HERE), namespace("others"):
        apply(pod("others", "failing", container("app", "exit 1"), **NEVER))
        with SpotNode("spot-causes") as spot:
            start_all(spot)
            stop_all(spot)
        yield
        kubectl("delete", "statefulsets,daemonsets", "--all", "-n", HERE, "--wait=false")
    kubectl("delete", "clusterrolebindings", "causes-sre", "causes-sre-view", "--ignore-not-found")
    uninstall()
    lab_cluster("kubelet")


@pytest.fixture(scope="module")
def owner():
    return viewer("causes-owner", HERE)


def test_each_exit_has_its_cause_and_evidence():
    found = eventually(assert_causes, seconds=60)
    assert {key: found["filler/app"][key] for key in ("resource", "threshold", "volume")} == \
        {"resource": "ephemeral-storage", "threshold": "5Mi", "volume": "scratch"}
    assert (found["web/app"]["revision"], found["web/app"]["newRevision"]) == ("1", "2")
    assert found["hung/app"]["exitCode"] == 0 and found["job/sidecar"]["exitCode"] == 1
    assert "cause liveness-probe (Liveness probe failed: no pulse): ended with code 0" in \
        ask("events", "-n", HERE, "hung").stdout


def test_events_are_chosen_by_kind_cause_and_type():
    assert {event["pod"] for event in exits("--cause=Evicted,startup_probe")} == \
        {"filler", "ousted", "stuck"}
    assert {event["pod"] for event in exits("--cause=evicted", "--warnings")} == {"filler"}
    kills = ask("events", "-n", HERE, "--kind=oom-kill").stdout.splitlines()
    assert len(kills) == 1 and "killed for lack of memory" in kills[0]
    assert "expected any of oom-kill, crash" in ask("events", "--cause=boredom", status=2).stderr


def test_why_makes_one_finding_of_a_crash_loop(owner):
    def assert_grouped():
        finding, = why("-n", HERE, "deploy/crash", user=owner)["findings"]
        assert finding["cause"] == "crash" and finding["count"] >= 3
        return finding

    command = eventually(assert_grouped, seconds=60)["command"]
    text = ask("why", "-n", HERE, "deploy/crash", user=owner)
    assert command in text.stdout and "code 3" in text.stdout and not text.stderr
    assert command.startswith(f"kubectl logs -n {HERE} crash-")


def test_why_tells_what_filled_the_disk_and_what_was_lost(owner):
    text = " ".join(ask("why", "-n", HERE, "filler", user=owner).stdout.split())
    assert "evicted (own-storage)" in text
    assert re.search(r"The volume scratch had grown to [49]\.0Mi", text), text
    assert problems(why("-n", HERE, "lost", user=owner)) == ["node-lost"]
    assert "node-lost" in problems(why("node/spot-causes"))


def test_why_says_when_nothing_was_wrong_or_is_known(owner):
    assert "Nothing was wrong" in ask("why", "-n", HERE, "deploy/shrunk", user=owner).stdout
    assert "is not covered" in ask("why", "-n", HERE, "deploy/shrunk", "--at=3d").stdout
    assert "was not found" in ask("why", "-n", HERE, "deploy/shrink", status=1).stderr


def test_a_heavier_revision_is_set_beside_the_one_before(owner):
    flags = ["-n", HERE, "deploy/web", "--start-up=4s"]

    def heavier():
        return [finding["summary"] for finding in why(*flags, user=owner)["findings"]
                if finding["cause"] == "heavier-revision"]

    assert until(heavier, "the revision", 40) == \
        ["Revision 2 uses clearly more than revision 1 did."]
    old, new = json.loads(ask("history", *flags, "--fold=revision", "-o", "json",
                              user=owner).stdout)["revisions"]
    for revision, number, mebibytes in (old, "1", 20), (new, "2", 80):
        assert (revision["revision"], revision["pods"]) == (number, 1)
        assert 0 <= revision["steady"]["workingSetBytes"] / MiB - mebibytes < 4
    assert new["startUp"]["cpuPeakCores"] > new["steady"]["cpuPeakCores"]
    assert re.search(r"\nMEM +2\dMi +8\dMi \(\+\d+%\)\n",
                     ask("history", *flags, "--fold=revision", user=owner).stdout)


def table(*command):
    heading, *rows = map(str.split, ask(*command).stdout.splitlines())
    return {row[0]: dict(zip(heading, row)) for row in rows}


def test_top_has_each_pods_status_and_each_nodes_room():
    def assert_backing_off():
        row, = (row for name, row in table("top", "-n", HERE, "deploy/crash", "--fold=pod").items()
                if name != "total")
        assert row["STATUS"] == "CrashLoopBackOff" and int(row["RESTARTS"]) >= 2

    eventually(assert_backing_off, seconds=40)
    node, = json.loads(ask("top", "--fold=node", "-o", "json").stdout)["nodes"]
    described = kubectl("describe", "node", NODE_NAME).partition("Allocated resources")[2]
    allocatable = get("node", NODE_NAME)["status"]["allocatable"]
    assert node["cpuAllocatableCores"] == int(allocatable["cpu"])
    assert node["memoryAllocatableBytes"] == int(allocatable["memory"].removesuffix("Ki")) << 10
    assert re.search(rf"memory +{node['memoryRequestBytes'] // MiB}Mi ", described)
    row = table("top", "--fold=node")[NODE_NAME]
    assert re.search(rf"cpu +{row['CPU-REQ']} ", described)
    assert (row["CPU-USED"], row["MEM-USED"]) == (row["CPU"], row["MEM"])


def test_history_and_recommend_fit_80_columns():
    for command in ["history"], ["recommend", "--min-history=1s"]:
        narrow, wide = (ask(*command, "-A", *more, env={"COLUMNS": "80"}).stdout
                        for more in ([], ["-o", "wide"]))
        assert max(map(len, narrow.splitlines())) <= 80 < max(map(len, wide.splitlines()))
        assert "kube-system/" in narrow and "-o wide" in " ".join(narrow.split())


def names(*flags):
    return [line.split()[0] for line in kubectl("get", *flags, "--no-headers").splitlines()
            if not line.startswith("Warning")]


def test_incidents_are_ordinary_objects():
    warnings = {name.partition("/")[0]: cause for name, (cause, warns, _) in EXITS.items() if warns}
    listed = get("incidents.cristat.io", "-n", HERE)["items"]
    assert warnings.items() <= {(item["status"]["workload"], item["status"]["cause"])
                                for item in listed}
    assert {item["status"]["type"] for item in listed} == {"Warning"}
    assert names("incidents", "-n", HERE, "-l", "app=hung") == ["pod.hung.app.liveness-probe"]
    assert names("incidents", "-n", HERE, "--sort-by=.status.count")[-1] in \
        ("deployment.crash.app.crash", "pod.relapsing.app.liveness-probe")
    assert {HERE, "others"} <= set(names("incidents", "-A"))
    one = yaml.safe_load(kubectl("get", "incident/pod.oom.app.oom-kill", "-n", HERE, "-oyaml"))
    assert (one["kind"], one["status"]["count"], one["status"]["pod"]) == ("Incident", 1, "oom")
    assert "NotFound" in run("kubectl", "get", "incident", "-n", HERE, "none", status=1)


def test_advice_objects_say_what_recommend_does():
    report = json.loads(ask("recommend", "-n", HERE, "deploy/web", "--min-history=1s",
                            "-o", "json").stdout)
    item, = get("advice.cristat.io", "-n", HERE, "-l", "app=web")["items"]
    assert item["metadata"]["name"] == "deployment.web.app"
    for resource, unit in ("cpu", "Cores"), ("memory", "Bytes"):
        for amount in "request", "advisedRequest":
            assert item["status"][resource][amount + unit] == pytest.approx(
                report["containers"][0][resource][amount + unit], rel=0.2)
    assert re.search(r"NAME +CPU REQUEST +MEMORY REQUEST.*\ndeployment.web.app +70m",
                     kubectl("get", "advice", "-n", HERE, "deployment.web.app"))
    assert names("advice", "-A", "--sort-by=.status.memory.peakBytes")[-1] == HERE


def test_only_get_and_list_are_advertised_and_a_list_asks_no_node():
    resources = json.loads(kubectl("get", "--raw", API))["resources"]
    assert {item["name"]: item["verbs"] for item in resources if item["verbs"] != ["get"]} == \
        {"incidents": ["get", "list"], "advice": ["get", "list"]}
    agent, = run("pgrep", "-f", "^cristat serve").split()
    with frozen(int(agent)):
        # A query would wait 4 s for the agent.
        assert "pod.oom.app.oom-kill" in names("incidents", "-n", HERE, "--request-timeout=3s")


def test_each_route_needs_its_right(owner):
    account("causes-nobody")
    kubectl("create", "clusterrolebinding", "causes-sre", "--clusterrole=cristat-apiserver-nodes",
            "--serviceaccount=default:causes-sre")

    def may(user, path):
        result = subprocess.run(["kubectl", "get", "--raw", f"{API}/{path}", "--as",
                                 f"system:serviceaccount:default:{user}"], capture_output=True)
        assert result.returncode == 0 or b"Forbidden" in result.stderr, result.stderr
        return result.returncode == 0

    for resource in "incidents", "advice", "podfindings":
        assert may(owner, f"namespaces/{HERE}/{resource}")
        assert not may(owner, f"namespaces/others/{resource}") and not may(owner, resource)
        assert not may("causes-nobody", f"namespaces/{HERE}/{resource}")
    assert may("causes-sre", "nodechecks") and not may(owner, "nodechecks")
    of_node = f"nodefindings/{NODE_NAME}"
    assert not may(owner, of_node) and not may("causes-sre", of_node)
    kubectl("create", "clusterrolebinding", "causes-sre-view", "--clusterrole=view",
            "--serviceaccount=default:causes-sre")
    until(lambda: may("causes-sre", of_node), "the cached refusal to end")


def fields_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(fields_in, value.values()))
    return set()


def test_kubectl_explains_every_resource():
    for group in "cristat.io/v1", "metrics.k8s.io/v1beta1":
        for resource in json.loads(kubectl("get", "--raw", f"/apis/{group}"))["resources"]:
            text = eventually(
                lambda: kubectl("explain", resource["name"], f"--api-version={group}"), seconds=70)
            assert resource["kind"] in text and "<empty>" not in text
    for resource in "incidents", "advice":
        explained = set(kubectl("explain", resource, "--recursive").split())
        for item in get(resource, "-n", HERE)["items"]:
            assert fields_in(item["status"]) <= explained
    assert "How often" in eventually(lambda: kubectl(
        "explain", "incidents.status.count", "--output=plaintext-openapiv2"), seconds=70)
    assert "MetricValueList" in kubectl(
        "get", "--raw", "/openapi/v3/apis/custom.metrics.k8s.io/v1beta2")
    log = (node_folder() / "kube-apiserver.log").read_text()
    assert not re.search(r"OpenAPI.*(cristat|metrics\.k8s)\.io.*(404|does not exist)", log, re.I)


def verdicts(status):
    report = json.loads(ask("check", "-o", "json", status=status).stdout)
    assert report["ready"] == (status == 0)
    return {check["subject"]: (check["verdict"], check["detail"]) for check in report["checks"]}


def test_check_looks_at_the_whole_install(owner):
    found = verdicts(0)
    assert {subject: verdict for subject, (verdict, _) in found.items()} == {
        "apiservices": "ok", "server": "ok", "certificate": "ok", "agents": "ok",
        "recordings": "ok", "clocks": "ok", "coverage": "warn", "app-metrics": "skip"}
    assert "spot-causes" in found["coverage"][1]
    assert "cristat-apiserver-nodes" in ask("check", user=owner, status=1).stderr
    with SpotNode("spot-late", agent=False) as late:
        verdict, detail = verdicts(1)["agents"]
        assert verdict == "fail" and "spot-late (no agent is connected)" in detail
        late.start_agent(clock_offset=600)
        until(lambda: "spot-late (10m fast)" in eventually(lambda: verdicts(0))["clocks"][1], "it")


def test_the_causes_outlive_the_events_the_pods_and_the_server():
    kubectl("delete", "events", "--all", "-n", HERE)
    kubectl("delete", "pods", "-n", HERE, "filler", "hung", "stuck", "relapsing", "oom", "job",
            "shot")
    kubectl("scale", "-n", "kube-system", "deploy/cristat-apiserver", "--replicas=0")
    until(lambda: "are not available" in verdicts(1)["apiservices"][1], "the replicas to end", 60)
    # The node's own recording has them too.
    alone = run_to_end("why", "--record-dir=/var/lib/cristat", "-n", HERE, "hung")
    assert f"{HERE}/pod/hung/app: liveness-probe" in alone.stdout, alone.stderr
    kubectl("scale", "-n", "kube-system", "deploy/cristat-apiserver", "--replicas=2")
    eventually(assert_causes, seconds=60)
