"""`kubectl cristat` on a cluster of two nodes, as an administrator and as a namespace's owner."""
import concurrent.futures
import csv
import glob
import json
import os
import pathlib
import re
import select
import shlex
import shutil
import subprocess
import time
import types
import uuid

import pytest

from support import parts, recording
from support.containerd import IMAGE, IS_CRIO
from support.control_plane import (NODE_IP, REPOSITORY, account, apply, autoscaler, await_ready,
                                   deployment, get, helm, https, kubectl, namespace, pki, pod,
                                   uninstall)
from support.cristat import BINARY, DYNAMIC_BINARY, Cristat, run_to_end
from support.incidents import LEAK
from support.kubelet import NODE_NAME, container
from support.pods import BURN, IDLE, Pod, hold
from support.process import frozen, run
from support.second_runtime import SecondRuntime
from support.spot_node import SpotNode
from support.terminal import Terminal
from support.wait import eventually, until

pytestmark = pytest.mark.skipif(IS_CRIO, reason="the second node needs containerd")
API = "/apis/cristat.io/v1"
POD_RESOURCES = ["podsamples", "podhistories", "podevents", "podprofiles"]
NODE_RESOURCES = ["nodesamples", "nodehistories", "nodeevents"]
USERS = ["owner", "watcher", "narrow", "nobody"]
MIB = 1 << 20


def sized(name, script, requests, limits=None, **fields):
    return container(name, script, resources={"requests": requests, "limits": limits or {}},
                     **fields)


def bind(role, user, where=None, kind="ClusterRole"):
    kubectl("create", "rolebinding" if where else "clusterrolebinding", f"{user}-{role}",
            f"--{kind.lower()}={role}", f"--serviceaccount=default:{user}",
            *(["-n", where] if where else []))


def write_kubeconfigs(folder, token):
    """Two files that work only together, with a plugin that gives the token and counts its runs."""
    folder.mkdir(exist_ok=True)
    plugin = folder / "log-in"
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
                  "status": {"token": token}}
    plugin.write_text(f"#!/bin/sh\necho >>{folder}/runs\necho 'Logging in.' >&2\n"
                      f"echo '{json.dumps(credential)}'\n")
    plugin.chmod(0o755)
    (folder / "clusters").write_text(json.dumps({
        "current-context": "shop",
        "clusters": [{"name": "lab", "cluster": {"server": f"https://{NODE_IP}:443",
                                                 "certificate-authority": str(pki("ca.crt"))}},
                     {"name": "behind", "cluster": {"server": f"https://{NODE_IP}:443/gateway",
                                                    "certificate-authority": str(pki("ca.crt"))}},
                     {"name": "down", "cluster": {"server": "https://127.0.0.1:1"}}],
        "contexts": [{"name": name, "context": {"cluster": where, "user": "me", "namespace": name}}
                     for name, where in [("shop", "lab"), ("bank", "lab"), ("down", "down"),
                                         ("behind", "behind")]]}))
    (folder / "users").write_text(json.dumps({"users": [{"name": "me", "user": {"exec": {
        "apiVersion": credential["apiVersion"], "command": str(plugin),
        "interactiveMode": "Never"}}}]}))
    return f"{folder}/clusters:{folder}/users"


def faked_clock(offset):
    """The environment in which DYNAMIC_BINARY's clock is off by an offset such as "-1d"."""
    library = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1") or \
        parts.lacking("needs libfaketime")
    parts.program(DYNAMIC_BINARY, "./dev test")
    return {"LD_PRELOAD": library[0], "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0"}


def record_kills_of_yesterday(folder):
    """On a runtime of its own, since kubelet would remove pods that the cluster does not have."""
    with SecondRuntime() as runtime:
        image = runtime.folder / "image.tar"
        run("ctr", "-n", "k8s.io", "images", "export", image, IMAGE)
        run("ctr", "-a", runtime.socket, "-n", "k8s.io", "images", "import", image)

        def add_pod(where, name, labels):
            return Pod(runtime.cri, name, where, labels, host_network=True,
                       cgroup_parent=f"/second/pod{uuid.uuid4()}")

        with Cristat("--node-name=second", f"--record-dir={folder}", "--record-keep-free=0%",
                     runtime=runtime.socket, binary=DYNAMIC_BINARY,
                     env=faked_clock("-1d")) as agent:
            # The cluster never has this namespace, and the pod has no events.
            add_pod("closed", "quiet", {}).run("app", IDLE)
            for where in "shop", "bank":
                add_pod(where, f"{where}-gone", {"app": "gone"}).run("leak", LEAK, memory=24 * MIB)
            until(lambda: agent.log().count("event oom-kill") == 2, "the kills", seconds=40)


def web_container(mebibytes):
    return sized("app", hold(mebibytes), {"cpu": "200m", "memory": "200Mi"}, {"memory": "300M"})


def add_far_pod(node):
    """A third pod of the Deployment web, with a name of the test's choice."""
    far = pod("shop", "web-abc-far", web_container(10), **node.placement)
    far["metadata"] |= {"labels": {"app": "web"}, "ownerReferences": [{
        "apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "controller": True,
        "uid": get("deployment/web", "-n", "shop")["metadata"]["uid"]}]}
    apply(far)


def utc(seconds):
    return time.strftime("%FT%TZ", time.gmtime(seconds))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "kubectl-cristat").symlink_to(BINARY)
    uninstall()
    with namespace("shop"), namespace("bank"), SpotNode("second") as second:
        kubectl("delete", "pods", "--all", "-n", "shop")
        record_kills_of_yesterday(second.recording)
        helm("install", "--set=apiserver.enabled=true")
        made = types.SimpleNamespace(
            folder=folder, second=second, tokens={name: account(name) for name in USERS},
            env={"PATH": f"{folder}:{os.environ['PATH']}", "TZ": "UTC", "TMPDIR": str(folder)})
        made.owner = {"KUBECONFIG": write_kubeconfigs(folder, made.tokens["owner"])}
        made.watcher = {"KUBECONFIG": write_kubeconfigs(folder / "watcher", made.tokens["watcher"])}
        bind("view", "owner", "shop")
        bind("view", "watcher")

        def both_answer():
            # Each request may go to either replica.
            for _ in range(4):
                assert len(document(made, "top", "nodes")["nodes"]) == 2
        eventually(both_answer, seconds=60)
        made.since = f"--since={utc(time.time())}"  # Nothing is missing from here on.
        apply(deployment("shop", "web", web_container(20), replicas=2,
                         initContainers=[sized("proxy", IDLE, {"cpu": "100m"},
                                               restartPolicy="Always")]),
              deployment("shop", "worker", sized("app", BURN, {"cpu": "50m", "memory": "200Mi"},
                                                 {"cpu": "100m"})),
              deployment("shop", "scaled", sized("app", IDLE, {"cpu": "100m", "memory": "99Mi"})),
              autoscaler("shop", "scaled", [{"type": "Resource", "resource": {
                  "name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}}}], 2),
              pod("shop", "shop-done", container("app", "sleep 3; exit 3"), restartPolicy="Never"),
              pod("bank", "vault", container("vault")))
        add_far_pod(second)
        kubectl("wait", "--for=jsonpath={.status.phase}=Failed", "pod/shop-done", "-n", "shop",
                "--timeout=60s")
        kubectl("delete", "pod/shop-done", "-n", "shop")
        await_ready("shop")

        def is_whole():
            for _ in range(4):
                assert len(document(made, "top", "-n", "shop")["pods"]) == 5
            advice = document(made, "recommend", "-n", "shop", made.since, "deploy/web")
            assert advice["containers"][0]["pods"] == 3
            assert documents(made, "events", "-n", "shop", "shop-done")
            assert all(item["historySeconds"] > 10 for item in advice["containers"])
        eventually(is_whole, seconds=90)
        yield made
    uninstall()


def plugin(lab, *arguments, env=None, status=0):
    result = subprocess.run(["kubectl", "cristat", *arguments], capture_output=True, text=True,
                            env=os.environ | lab.env | (env or {}), timeout=90)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def documents(lab, *arguments, env=None):
    return list(map(json.loads, plugin(lab, *arguments, "-o", "json", env=env).stdout.splitlines()))


def document(lab, *arguments, env=None):
    only, = documents(lab, *arguments, env=env)
    return only


def names(rows):
    return sorted(row["name"] for row in rows)


def names_less_agent(pods):
    return names(row for row in pods if row.get("workload") != "cristat")


def test_top_shows_the_cluster_at_each_level(lab):
    nodes = document(lab, "top", "--fold=node")
    assert names(nodes["nodes"]) == [NODE_NAME, "second"] and "missingNodes" not in nodes
    assert names(document(lab, "top", "-A", "--fold=namespace")["namespaces"]) == [
        "bank", "kube-system", "shop"]
    workloads = {row["name"]: row
                 for row in document(lab, "top", "-n", "shop", "--fold=workload")["workloads"]}
    assert workloads["web"]["workingSetBytes"] == pytest.approx(52 * MIB, abs=4 * MIB)
    web = document(lab, "top", "-n", "shop", "deploy/web")
    assert sorted(row["node"] for row in web["pods"]) == [NODE_NAME, NODE_NAME, "second"]
    assert web["total"]["workingSetBytes"] == sum(row["workingSetBytes"] for row in web["pods"])
    for flags in ["--node=second"], ["node/second"], ["-n", "shop", "pod/web-abc-far"]:
        assert names_less_agent(document(lab, "top", *flags)["pods"]) == ["web-abc-far"]

    def shows_the_workers_limit():
        worker, = document(lab, "top", "-A", "-l", "app=worker")["pods"]
        assert worker["cpuCores"] == pytest.approx(0.1, rel=0.2)
    eventually(shows_the_workers_limit)
    heading, total, row = plugin(lab, "top", "-n", "bank", "--fold=pod").stdout.splitlines()
    assert (heading.split()[-1], total.split()[0], row.split()[-1]) == ("NODE", "total", NODE_NAME)


def test_the_live_view_folds_opens_and_goes_back_in_time(lab):
    with Terminal(lab.folder, "env", *(f"{k}={v}" for k, v in lab.env.items()),
                  "kubectl", "cristat", "top", "-A", "--fold=pod", "--sort=name") as terminal:
        terminal.wait_for("shop/web-abc-far")
        terminal.wait_for("nodes 2")
        terminal.press("f")
        terminal.wait_for("shop/deployment/worker")
        terminal.press("f", "f")
        terminal.wait_for("fold: node")
        terminal.press("End", "Enter")
        terminal.wait_for("shop/web-abc-far/app")
        assert terminal.lines()[1].startswith("second")
        terminal.press("Escape")
        terminal.wait_for("fold: node")
        terminal.press("f", "/", "shop-gone", "Enter", "E")
        terminal.wait_for("paused " + time.strftime("%F", time.gmtime(time.time() - 86400))[:4])
        terminal.wait_for("shop/shop-gone")
        terminal.press("q")
        terminal.wait_for("ended with 0")


def test_a_viewer_finds_yesterdays_kill_of_a_deleted_pod(lab):
    events = documents(lab, "events", "--since=2d", env=lab.watcher)
    assert {event["namespace"] for event in events} == {"shop"}
    kill, = [event for event in events if event["kind"] == "oom-kill"]
    assert (kill["pod"], kill["node"]) == ("shop-gone", "second")
    assert kill["memoryLimitBytes"] == 24 * MIB
    assert time.time() - recording.unix_time(kill["time"]) == pytest.approx(86400, abs=600)

    _, heading, row, _ = plugin(lab, "history", "--since=2d", "pod/shop-gone",
                                env=lab.watcher).stdout.splitlines()
    assert dict(zip(heading.split(), row.split()))["OOM"] == "1" and row.endswith(" second")
    then = document(lab, "top", f"--at={kill['time']}", env=lab.watcher)
    assert names(then["pods"]) == ["shop-gone"]
    steps = plugin(lab, "history", "--since=2d", "-ocsv", env=lab.watcher).stdout.splitlines()
    assert {(row["namespace"], row["node"]) for row in csv.DictReader(steps)} == {
        ("shop", NODE_NAME), ("shop", "second")}


def test_the_history_is_that_of_the_nodes_own_recording(lab):
    until_then = time.strftime("--until=%FT%TZ", time.gmtime(time.time() - 10))
    flags = ["-n", "bank", "--step=1s", lab.since, until_then, "pod/vault"]
    remote = [step["pods"] for step in documents(lab, "history", *flags)]
    local = [step["pods"] for step in recording.lines("history", "/var/lib/cristat", *flags)]
    assert {row.pop("node") for row, in remote} == {NODE_NAME}
    local = [pods for pods in local if pods]
    # An answer keeps one routine list of processes a minute, and the journal still has them all.
    for row, in remote[1:] + local[1:]:
        for item in row.get("containers", []):  # Its sandbox may be there some seconds earlier.
            item.pop("processes", None)
    assert len(remote) > 3 and remote == local


def test_events_are_followed_once_each(lab):
    with subprocess.Popen(["kubectl", "cristat", "events", "-f", "-n", "bank", "-l", "app=brief"],
                          env=os.environ | lab.env, stdout=subprocess.PIPE, text=True) as follower:
        apply(pod("bank", "brief", container("brief", "sleep 1; exit 3"), restartPolicy="Never"))
        try:
            assert "bank/brief/brief: cause crash: ended with code 3" in follower.stdout.readline()
            time.sleep(3)
        finally:
            follower.kill()
        assert follower.stdout.read() == ""


def ask(lab, user, path):
    since = utc(time.time() - 2 * 86400)
    time.sleep(0.1)  # A user may make ten queries a second.
    return https(443, f"{API}/{path}{'&' if '?' in path else '?'}since={since}", lab.tokens[user])


@pytest.mark.parametrize("resource", POD_RESOURCES)
def test_view_gives_one_namespace_and_nothing_else(lab, resource):
    own = ask(lab, "owner", f"namespaces/shop/{resource}").text
    assert "shop" in own and ("shop-done" in own or resource != "podevents")
    assert "shop-gone" not in own, "it is older than the namespace"
    everything = ask(lab, "watcher", resource).text
    # Profiles are for advice, which must not rest on an earlier namespace of the name.
    assert "bank" in everything
    assert ("shop-gone" in everything) == (resource in ("podhistories", "podevents"))
    for trick in "", "/vault", "?node=second", "?namespace=bank", "?labelSelector=app!%3Dweb":
        seen = ask(lab, "owner", f"namespaces/shop/{resource}{trick}").text
        assert not [word for word in ("bank", "vault", "kube-system") if word in seen]
    for user, path in [("owner", f"namespaces/bank/{resource}"), ("owner", resource),
                       ("owner", f"namespaces/bank/{resource}/vault"),
                       ("owner", f"{resource}?fieldSelector=metadata.namespace%3Dshop"),
                       ("nobody", f"namespaces/shop/{resource}")]:
        assert ask(lab, user, path).status == 403, path
    # The aggregator reviews the path as it is sent, and the server what it means.
    assert ask(lab, "owner", f"namespaces/shop/{resource}/../../bank/{resource}").status == 403


def test_nodes_take_a_cluster_role(lab):
    kubectl("create", "role", "all", "-n", "shop", "--verb=*", "--resource=*.cristat.io")
    bind("all", "nobody", "shop", kind="Role")
    for resource in NODE_RESOURCES:
        for user in "owner", "watcher", "nobody":
            assert ask(lab, user, resource).status == 403
            assert ask(lab, user, f"{resource}/second").status == 403
        assert ask(lab, "nobody", f"namespaces/shop/{resource}").status == 404
    kubectl("delete", "rolebinding", "nobody-all", "-n", "shop")
    bind("cristat-apiserver-nodes", "narrow")
    for resource in NODE_RESOURCES:
        reply = ask(lab, "narrow", resource)
        assert reply.status == 200 and "shop" not in reply.text
    assert "second" in ask(lab, "narrow", "nodehistories").text
    assert "nodesamples" in plugin(lab, "top", "--fold=node", env=lab.owner, status=1).stderr


def test_a_role_for_one_pod_gives_no_other(lab):
    kubectl("create", "role", "one", "-n", "shop", "--verb=get,list",
            "--resource=podsamples.cristat.io", "--resource-name=web-abc-far")
    bind("one", "narrow", "shop", kind="Role")
    seen = ask(lab, "narrow", "namespaces/shop/podsamples/web-abc-far").text
    assert "web-abc-far" in seen and "worker" not in seen
    assert ask(lab, "narrow", "namespaces/shop/podsamples").status == 403
    by_field = "namespaces/shop/podsamples?fieldSelector=metadata.name%3Dweb-abc-far"
    assert ask(lab, "narrow", by_field).status == 400


def test_kubectl_reads_the_kubeconfigs_and_leaves_nothing_behind(lab):
    (lab.folder / "runs").write_text("")
    result = plugin(lab, "recommend", env=lab.owner)
    assert "shop/deployment/web" in result.stdout and "Logging in." in result.stderr
    assert (lab.folder / "runs").read_text() in ("\n", "\n\n"), "it logs in for each request"
    for flag, cause in [("--context=bank", "is forbidden"), ("--context=typo", "typo"),
                        ("--context=down", "connection refused"),
                        ("--context=behind", "/gateway/apis/cristat.io"),
                        (f"--kubeconfig={lab.folder}/none", "no such file")]:
        assert cause in plugin(lab, "top", flag, env=lab.owner, status=1).stderr
    direct = run_to_end("top", f"--kubeconfig={pki('admin.kubeconfig')}", "-n", "bank")
    assert "bank/vault" in direct.stdout
    assert not list(lab.folder.glob("cristat-*"))
    until(lambda: subprocess.run(["pgrep", "-f", "kubectl proxy"]).returncode == 1, "no proxy")


def test_the_readmes_commands_work_with_the_role_that_it_names(lab):
    commands = re.findall("^kubectl cristat (.+)", (REPOSITORY / "README.md").read_text(),
                          re.MULTILINE)
    assert len(commands) >= 3
    for command in commands:
        assert "shop/" in plugin(lab, *shlex.split(command, comments=True), env=lab.owner).stdout
    assert "at the cluster scope" in plugin(lab, "top", "-A", env=lab.owner, status=1).stderr


def test_kubectls_own_flags_choose_the_cluster_and_the_user(lab):
    server = [f"-s=https://{NODE_IP}:443", f"--certificate-authority={pki('ca.crt')}"]
    no_config = {"KUBECONFIG": "/dev/null"}
    for flags, env in [
            (["--as", "system:serviceaccount:default:owner", "--as-group=a", "--as-group="], None),
            ([*server, "--token", lab.tokens["owner"], "--request-timeout=30"], no_config),
            ([f"--token={lab.tokens['owner']}"], {"KUBECONFIG": f"{lab.folder}/clusters"})]:
        assert "shop/worker-" in plugin(lab, *flags, "-n=shop", "top", env=env).stdout
        refused = plugin(lab, "top", *flags, "-n=bank", env=env, status=1).stderr
        assert "default:owner" in refused and lab.tokens["owner"] not in refused
    wrong = plugin(lab, "top", *server, "--token=not-a-token", "-v=9", env=no_config, status=1)
    assert "refused the credentials" in wrong.stderr and "not-a-token" not in wrong.stderr
    # The context's user is not in this file, but its namespace still counts.
    assert "shop/worker-" in plugin(lab, "top", f"--token={lab.tokens['owner']}",
                                    env={"KUBECONFIG": f"{lab.folder}/clusters"}).stdout


def test_kinds_and_names_are_taken_as_kubectl_takes_them(lab):
    def shown(words, rows="pods"):
        return json.loads(plugin(lab, "top", *words.split()).stdout)[rows]

    for words in ("-n=shop -o=json deploy web", "-Ao json deployments.apps/web",
                  "pods -nshop -ojson -l=app=web"):
        assert [row["workload"] for row in shown(words)] == ["web"] * 3
    assert names(shown("nodes -n shop -ojson", "nodes")) == [NODE_NAME, "second"]
    on_second = shown("po -Aojson --field-selector spec.nodeName=second")
    assert names_less_agent(on_second) == ["web-abc-far"]
    assert names(shown("ds -Aojson", "workloads")) == ["cristat"]
    two = document(lab, "top", "-A", "pod", "vault", "web-abc-far")
    assert names(two["pods"]) == ["vault", "web-abc-far"]
    assert two["total"]["workingSetBytes"] == sum(row["workingSetBytes"] for row in two["pods"])
    assert "shop-gone" in plugin(lab, "history", "pod", "shop-gone", "--since", "1w",
                                 env=lab.watcher).stdout


@pytest.mark.parametrize("command", ["top", "history", "events", "recommend"])
def test_a_misspelt_name_or_namespace_fails(lab, command):
    for words, env, cause in [("-n shpo", None, 'namespace "shpo" was not found'),
                              ("-A deploy/wbe", None, 'deployment "wbe" was not found'),
                              ("node/secnod", None, "there is no such node"),
                              ("-n shpo", lab.owner, 'in the namespace "shpo"'),
                              ("pod vault", lab.owner, 'pod "vault" of the namespace "shop"')]:
        result = plugin(lab, command, *words.split(), env=env, status=1)
        assert cause in result.stderr and not result.stdout


def test_a_name_with_nothing_to_show_is_no_mistake(lab):
    apply(deployment("shop", "idle", container("app"), replicas=0))
    try:
        for command in "top", "events":
            for words, env in [("-n kube-public", None), ("-n closed", None),
                               ("-n closed pod quiet", None), ("deploy idle", lab.owner),
                               ("pod shop-done", lab.owner), ("-l app=none", lab.owner)]:
                result = plugin(lab, command, *words.split(), env=env)
                assert "not found" not in result.stderr
    finally:
        kubectl("delete", "deployment", "idle", "-n", "shop")
    assert "closed/quiet" in plugin(lab, "history", "-n", "closed", "--since=2d").stdout
    assert "wbe" in plugin(lab, "top", "deploy", "web", "wbe", env=lab.owner, status=1).stderr


def test_a_script_goes_to_the_same_cluster_but_has_no_token(lab):
    script = plugin(lab, "recommend", "-n=shop", lab.since, "--start-up=3s", "--min-history=5s",
                    "-o=script", f"--server=https://{NODE_IP}:443", "--token", lab.tokens["owner"],
                    env={"KUBECONFIG": f"{lab.folder}/clusters"}).stdout
    assert f"--server=https://{NODE_IP}:443" in script and lab.tokens["owner"] not in script


def test_in_a_pod_it_takes_the_pods_account_and_namespace(lab):
    programs = {"kubectl": shutil.which("kubectl"), "kubectl-cristat": BINARY}
    kubectl("create", "rolebinding", "inside", "-n", "bank", "--clusterrole=view",
            "--serviceaccount=bank:default")
    apply(pod("bank", "inside", container("app", volumeMounts=[
        {"name": name, "mountPath": f"/programs/{name}"} for name in programs] + [
        {"name": "tmp", "mountPath": "/tmp"}]), volumes=[
        {"name": name, "hostPath": {"path": path}} for name, path in programs.items()] + [
        {"name": "tmp", "emptyDir": {}}]))
    try:
        kubectl("wait", "--for=condition=Ready", "pod/inside", "-n", "bank", "--timeout=60s")
        assert "bank/vault" in kubectl("exec", "-n", "bank", "inside", "--", "sh", "-c",
                                       "PATH=/programs kubectl cristat top --request-timeout=30s")
    finally:
        kubectl("delete", "pod/inside", "rolebinding/inside", "-n", "bank")


def test_the_time_that_events_or_the_clock_shows_finds_that_second(lab):
    env = lab.watcher | {"TZ": "Australia/Adelaide"}
    printed = re.search("^(.*?)  oom-kill", plugin(lab, "events", env=env).stdout, re.MULTILINE)[1]
    kill, = [event for event in documents(lab, "events", "--since", printed, "--until", printed,
                                          env=env) if event["kind"] == "oom-kill"]
    assert document(lab, "top", "--at", printed, env=env)["time"] == kill["time"]
    _, heading, row, _ = plugin(lab, "history", "--since=2d", "--until=20h", "--sort=memory",
                                "shop-gone", env=env).stdout.splitlines()
    peak = row[heading.index("MAX-AT"):].split()[0]
    assert names(document(lab, "top", "--at", peak, env=env)["pods"]) == ["shop-gone"]
    # This second is not on any disk yet.
    now = int(time.time())
    then = document(lab, "top", "--at", time.strftime("%T UTC", time.gmtime(now)), env=env)
    assert recording.unix_time(then["time"]) == pytest.approx(now, abs=0.5)


@pytest.mark.parametrize("offset", ["-2h", "+2h"])
def test_a_wrong_clock_on_the_users_machine_changes_nothing(lab, offset):
    command = [DYNAMIC_BINARY, f"--kubeconfig={pki('admin.kubeconfig')}", "-n=shop", "-o=json"]
    env = os.environ | faked_clock(offset)

    def last_line(*words):
        result = subprocess.run(command + list(words), env=env, capture_output=True, text=True,
                                timeout=60)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout.splitlines()[-1])

    began = time.time()
    for words, ago in (["top"], 0), (["top", "--at=8s"], 8), (["history", "--since=20s"], 10):
        found = last_line(*words)
        assert began - ago - 2 <= recording.unix_time(found["time"]) <= time.time(), words
        assert len(found["pods"]) == 5
    assert last_line("events", "--since=1h", "shop-done")["pod"] == "shop-done"
    assert last_line("recommend", "--since=1h", "deploy/web")["containers"][0]["pods"] == 3
    with subprocess.Popen(command + ["events", "-f", "shop-done"], env=env, text=True,
                          stdout=subprocess.PIPE) as follower:
        try:
            assert select.select([follower.stdout], [], [], 30)[0]
            assert "shop-done" in follower.stdout.readline()
        finally:
            follower.kill()


def raw(path):
    return json.loads(kubectl("get", "--raw", f"{API}/{path}"))


def test_kubectl_alone_gets_the_same_as_json(lab):
    span = f"since={lab.since.split('=')[1]}"
    present, = raw("namespaces/shop/podsamples?fold=total")["steps"]
    assert names(present["pods"]) == names(document(lab, "top", "-n", "shop")["pods"])
    assert present["total"]["workingSetBytes"] == sum(
        row["workingSetBytes"] for row in present["pods"])
    assert names(raw("nodesamples")["steps"][0]["nodes"]) == [NODE_NAME, "second"]

    history = raw(f"namespaces/shop/podhistories?{span}&stepSeconds=5&fold=workload")
    assert history["kind"] == "PodHistory" and not {"partial", "gaps"} & set(history)
    assert recording.unix_time(history["now"]) == pytest.approx(time.time(), abs=30)
    worker, = [row for row in history["steps"][-2]["workloads"] if row["name"] == "worker"]
    assert worker["peaks"]["cpuCores"] >= worker["cpuCores"] > 0 and worker["seconds"] == 5
    assert worker["increases"]["cpuSeconds"] > 0

    assert raw(f"namespaces/shop/podevents/shop-done?{span}")["events"] == documents(
        lab, "events", "-n", "shop", lab.since, "shop-done")
    profiles = raw(f"namespaces/shop/podprofiles?{span}&workload=deployment/web"
                   "&startUpSeconds=3")["containers"]
    app, = [item for item in profiles if item["container"] == "app"]
    assert app["pods"] == 3 and 20 * MIB < app["steady"]["memory"]["peakBytes"] < 30 * MIB
    assert sum(bucket["seconds"] for bucket in app["steady"]["memory"]["histogram"]) > 10


def test_a_flood_is_refused_and_leaves_others_served(lab):
    assert "3,600 steps" in plugin(lab, "history", "--since=2d", "--step=1s", "-o", "json",
                                   status=2).stderr
    began = time.time()
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        flood = [pool.submit(https, 443, f"{API}/podhistories?stepSeconds=1", lab.tokens["watcher"])
                 for _ in range(300)]
        assert document(lab, "top", env=lab.owner)["pods"]
        assert https(443, "/apis/metrics.k8s.io/v1beta1/nodes", as_admin=True).status == 200
    assert {reply.result().status for reply in flood} == {200, 429}
    ended = time.time()
    until(lambda: recording.recorded_seconds("/var/lib/cristat")[-1] > ended, "the recording")
    assert set(range(int(began), int(ended))) <= set(recording.recorded_seconds("/var/lib/cristat"))


def test_recommend_sums_up_the_nodes(lab):
    flags = ["recommend", lab.since, "--start-up=3s"]
    assert "no advice with less than 24h" in plugin(lab, *flags, env=lab.owner).stdout
    flags.append("--min-history=5s")
    advice = {(item["workload"], item["container"]): item
              for item in document(lab, *flags, env=lab.owner)["containers"]}
    web, worker, scaled = (advice[name, "app"] for name in ("web", "worker", "scaled"))
    assert web["pods"] == 3 and web["memory"]["requestBytes"] == 200 * MIB
    assert 22 * MIB < web["memory"]["advisedRequestBytes"] < 40 * MIB
    assert web["memory"]["freesBytes"] == 3 * (200 * MIB - web["memory"]["advisedRequestBytes"])
    assert worker["cpu"]["throttledRatio"] > 0.5 and worker["cpu"]["advisedLimitCores"] == 0.15
    assert worker["memory"]["advisedRequestBytes"] == 200 * MIB
    assert scaled["cpu"]["advisedRequestCores"] == 0.1 and "HPA" in scaled["cpu"]["reason"]

    on_the_node = recording.lines("recommend", pathlib.Path("/var/lib/cristat"), *flags[1:],
                                  "-n", "shop", "deploy/worker")[0]["containers"]
    assert on_the_node[0]["cpu"]["advisedLimitCores"] >= 0.15
    assert on_the_node[0]["memory"]["requestBytes"] == 200 * MIB  # The server has told the agent.


def assert_a_silent_node_is_named(lab):
    for command in "top", "history", "events", "recommend":
        flags = [] if command == "top" else [lab.since]
        log = plugin(lab, command, *flags, env=lab.owner).stderr
        assert re.search(r"no data from second \(.+\) for shop/deployment/web, ", log), command
        assert "no data" not in plugin(lab, command, *flags, "-n", "bank").stderr

    table = plugin(lab, "top", "--fold=workload", env=lab.owner).stdout.splitlines()
    assert table[0].endswith("COVERAGE")
    assert [line.split()[0] for line in table if line.endswith(" partial")] == [
        "partial-total", "shop/deployment/web"]
    nodes = document(lab, "top", "--fold=node")
    assert names(nodes["missingNodes"]) == ["second"] and nodes["total"]["partial"]

    flags = ["recommend", lab.since, "--min-history=5s", "--start-up=3s"]
    advice = {item["workload"]: item for item in document(lab, *flags, env=lab.owner)["containers"]
              if item["container"] == "app"}
    assert advice["web"]["partial"] and advice["web"]["memory"]["advisedRequestBytes"] == 200 * MIB
    assert re.search("a gap on second .* nothing shrinks", advice["web"]["memory"]["reason"])
    assert "partial" not in advice["scaled"]
    assert advice["scaled"]["memory"]["advisedRequestBytes"] == 16 * MIB


def test_a_sum_without_one_node_is_marked_or_absent_in_every_format(lab):
    began = int(time.time()) - 5
    with frozen(lab.second.agent_pid()):
        eventually(lambda: assert_a_silent_node_is_named(lab), seconds=40)
    until(lambda: all("partial" not in document(lab, "top", "-A") for _ in range(4)), "both")
    ended = int(time.time()) + 2

    flags = ["history", f"--since={began}", f"--until={ended}", "--step=1s", "--fold=namespace"]
    until(lambda: all(recording.unix_time(raw("namespaces/shop/podevents")["recordedUntil"]) > ended
                      for _ in range(4)), "the recordings")
    steps = documents(lab, *flags, env=lab.owner)
    assert len(steps) == ended - began + 1
    far = {step["time"] for step in documents(lab, *flags[:-1], "web-abc-far", env=lab.owner)
           if step["pods"]}
    is_partial = [step["time"] not in far for step in steps]
    assert not is_partial[0] and any(is_partial) and not is_partial[-1]
    assert [step["namespaces"][0].get("partial", False) for step in steps] == is_partial
    assert [step.get("partial", False) for step in steps] == is_partial
    served = raw(f"namespaces/shop/podhistories?since={utc(began)}&until={utc(ended)}"
                 "&stepSeconds=1&fold=namespace")
    assert [step["namespaces"][0].get("partial", False) for step in served["steps"]] == is_partial
    assert {gap["node"] for gap in served["gaps"]} == {"second"}

    def printed(output):
        result = plugin(lab, *flags, "-o", output, env=lab.owner)
        assert "no data from second" in result.stderr
        return result.stdout

    assert [row["partial"] == "true"
            for row in csv.DictReader(printed("csv").splitlines())] == is_partial
    assert re.findall(r"^container_memory_working_set_bytes.* (\d+)$", printed("openmetrics"),
                      re.MULTILINE) == [str(began + i) for i, p in enumerate(is_partial) if not p]
    row = printed("table").splitlines()[-1].split()
    assert row[-1] == "partial" and [bar in "⣀⣤⣶⣿" for bar in row[-2]] == is_partial

    first = began + is_partial.index(True)
    assert "partial-total" in plugin(lab, "top", f"--at={first}", env=lab.owner).stdout
    assert "no data from second" in plugin(lab, "history", f"--since={first}", f"--until={first}",
                                           "web-abc-far", env=lab.owner, status=1).stderr
    assert "no data" not in plugin(lab, "history", f"--since={ended}", env=lab.owner).stderr
