"""With the chart's defaults and the server, each pod is who the API server says that it is."""
import contextlib
import json
import subprocess

import pytest

from support.containerd import SOCKET, node_folder
from support.control_plane import (CRISTAT_PORT, NODE_IP, account, apply, await_ready, deployment,
                                   get, helm, https, kubectl, namespace, other_node, paused, pki,
                                   pod, uninstall)
from support.cristat import Cristat, run_to_end
from support.kubelet import NODE_NAME, container
from support.metrics import Scrape
from support.wait import eventually, until

WHERE = "who"
LONG_NAME = "checkout-" + "x" * 41
LONGER_NAME = "payments-" + "x" * 52  # Its pods' names have nothing left of the ReplicaSet's hash.
CANARIES = {
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "canaries.lab.test"},
    "spec": {"group": "lab.test", "scope": "Namespaced",
             "names": {"kind": "Canary", "plural": "canaries"},
             "versions": [{"name": "v1", "served": True, "storage": True,
                           "schema": {"openAPIV3Schema": {"type": "object"}}}]}}


def with_role(name, role):
    made = pod(WHERE, name, container("db", resources={"requests": {"memory": "20M"}}))
    made["metadata"]["labels"]["role"] = role
    return made


def canary_with_two_replica_sets():
    apply({"apiVersion": "lab.test/v1", "kind": "Canary",
           "metadata": {"namespace": WHERE, "name": "front"}})
    owner = {"apiVersion": "lab.test/v1", "kind": "Canary", "name": "front", "controller": True,
             "uid": get("canary", "front", "-n", WHERE)["metadata"]["uid"]}
    for name in "front-blue", "front-green":
        made = deployment(WHERE, name, container("app")) | {"kind": "ReplicaSet"}
        made["metadata"]["ownerReferences"] = [owner]
        apply(made)


@pytest.fixture(scope="module", autouse=True)
def pods():
    uninstall()
    manifest = node_folder() / "pods/fixed.json"
    with contextlib.ExitStack() as stack:
        stack.callback(uninstall)
        apply(CANARIES)
        stack.callback(kubectl, "delete", "crd", "canaries.lab.test", "--wait=false")
        stack.enter_context(namespace(WHERE))
        stack.callback(kubectl, "delete", "cronjobs,replicasets", "--all", "-n", WHERE,
                       "--wait=false")
        manifest.write_text(json.dumps(pod(WHERE, "fixed", container("app"))))
        stack.callback(manifest.unlink)
        once = pod(WHERE, "", container("app"), restartPolicy="Never")
        job = {"template": {"spec": once["spec"]}}
        apply(with_role("db-0", "primary"), with_role("db-1", "standby"),
              *(deployment(WHERE, name, container("app")) for name in (LONG_NAME, LONGER_NAME)),
              {"apiVersion": "batch/v1", "kind": "CronJob",
               "metadata": {"namespace": WHERE, "name": "backup"},
               "spec": {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": {"spec": job}}})
        kubectl("create", "job", "by-hand", "--from=cronjob/backup", "-n", WHERE)
        kubectl("wait", "--for=condition=Established", "crd/canaries.lab.test")
        canary_with_two_replica_sets()
        helm("install", "--set=apiserver.enabled=true")
        await_ready(WHERE)
        eventually(lambda: [ask("history", "-n", WHERE) for _ in range(4)], seconds=60)
        yield


def ask(command, *flags, kubeconfig=None):
    result = run_to_end(command, f"--kubeconfig={kubeconfig or pki('admin.kubeconfig')}", *flags,
                        "-o", "json", seconds=30)
    assert result.returncode == 0, result.stderr
    return list(map(json.loads, result.stdout.splitlines()))


def names(document):
    return sorted(item["name"] for item in document.get("pods", []))


def running(*flags):
    return names(ask("top", "-n", WHERE, *flags)[0])


def on_the_node():
    return Scrape(https(CRISTAT_PORT, "/metrics", as_admin=True).text)


def test_requests_are_exact_although_no_agent_may_read_a_pod():
    def check():
        assert on_the_node().value("cristat_container_memory_request_bytes", pod="db-0") == 20e6
        item, = ask("top", "-n", WHERE, "db-0")[0]["pods"]
        assert (item["memoryRequestBytes"], item["qosClass"]) == (20e6, "Burstable")

    eventually(check)
    assert subprocess.run(["kubectl", "auth", "can-i", "list", "pods", "-A",
                           "--as=system:serviceaccount:kube-system:cristat"],
                          capture_output=True, text=True).stdout == "no\n"


@pytest.mark.parametrize("name, prefixes", [
    (f"deploy/{LONG_NAME}", [LONG_NAME]), (f"deploy/{LONGER_NAME}", [LONGER_NAME[:58]]),
    ("canary/front", ["front-blue-", "front-green-"]),
    ("canaries.lab.test/front", ["front-blue-", "front-green-"]),
    ("cronjob/backup", ["by-hand-"]), (f"pod/fixed-{NODE_NAME}", ["fixed-"])])
def test_a_workload_is_found_by_its_owner_references(name, prefixes):
    def check():
        for command in "top", "history":
            found = names(ask(command, "-n", WHERE, name)[-1])
            assert len(found) == len(prefixes) and all(map(str.startswith, found, prefixes)), found

    eventually(check, also=[IndexError])


def test_the_node_follows_an_owner_that_lets_go():
    def workloads():
        return {f"{sample.labels['workload_kind']}/{sample.labels['workload']}"
                for sample in on_the_node().find("cristat_pod_info", namespace=WHERE)}

    assert {"Canary/front", "CronJob/backup", f"Pod/fixed-{NODE_NAME}"} <= workloads()
    kubectl("patch", "replicaset", "front-blue", "-n", WHERE, "--type=json", "-p",
            '[{"op": "remove", "path": "/metadata/ownerReferences"}]')
    until(lambda: {"Canary/front", "ReplicaSet/front-blue"} <= workloads(), "the new workload")


def primaries(since):
    """Who was the primary in each second, without repeats."""
    seconds = [names(step) for step in ask("history", "-n", WHERE, "-l", "role=primary",
                                           f"--since={since}", "--step=1s")]
    return [who for i, who in enumerate(seconds) if who and (i == 0 or who != seconds[i - 1])]


def test_labels_are_those_of_each_second_and_outlast_the_agent_and_the_server():
    since = ask("top", "-n", WHERE)[0]["time"]
    until(lambda: primaries(since) == [["db-0"]], "a second with the old primary")
    apply(with_role("db-0", "standby"), with_role("db-1", "primary"))
    until(lambda: running("-l", "role=primary") == ["db-1"], "the swap")
    until(lambda: primaries(since) == [["db-0"], ["db-1"]], "the swap to be recorded")

    # An agent that reaches no replica, on a copy of the recording.
    copy = node_folder() / "copied-recording"
    subprocess.run(["cp", "-r", "/var/lib/cristat", copy], check=False)  # The journal may move.
    with Cristat(f"--record-dir={copy}", "--record-keep-free=0%", runtime=SOCKET) as alone:
        def primary():
            return run_to_end("top", f"--agent={alone.endpoint}", "-l", "role=primary").stdout

        until(lambda: "db-1" in primary() and "db-0" not in primary(), "the recorded labels")


def test_a_namespace_that_is_made_again_has_none_of_the_old_tenants_pods(tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(json.dumps({
        "current-context": "lab", "users": [{"name": "me", "user": {"token": account("tenant")}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "me"}}],
        "clusters": [{"name": "lab", "cluster": {"server": f"https://{NODE_IP}:443",
                                                 "certificate-authority": str(pki("ca.crt"))}}]}))

    def seen(command, config=kubeconfig):
        return json.dumps(ask(command, "-n", "rented", kubeconfig=config))

    def let_in():
        kubectl("create", "rolebinding", "tenant", "--clusterrole=view", "-n", "rented",
                "--serviceaccount=default:tenant")

    with namespace("rented"):
        let_in()
        apply(pod("rented", "old-secret", container("app")),
              pod("rented", "old-crash", container("app", "sleep 2; exit 3"),
                  restartPolicy="Never"))
        until(lambda: "old-crash" in seen("events") and "old-secret" in seen("history"),
              "the first tenant's past", seconds=40)
        # A node that is cut off keeps its pods running, whatever becomes of their namespace.
        with paused("kubelet"):
            kubectl("delete", "pods", "--all", "--force", "-n", "rented")
            kubectl("delete", "namespace", "rented", "--timeout=30s")
            kubectl("create", "namespace", "rented")
            let_in()
            assert "old-" not in eventually(lambda: seen("top"))
            assert "old-secret" in seen("top", pki("admin.kubeconfig"))
        apply(pod("rented", "new", container("app")))
        until(lambda: '"new"' in seen("history"), "the second tenant's past", seconds=40)
        for command in "top", "history", "events", "recommend":
            assert "old-" not in seen(command), command
        assert "old-crash" in seen("events", pki("admin.kubeconfig"))


def server_log():
    return kubectl("logs", "-n", "kube-system", "-l", "app.kubernetes.io/name=cristat-apiserver",
                   "--tail=-1")


def test_a_node_cannot_claim_pods_that_it_does_not_have(tmp_path):
    assert "false-claims" not in server_log(), "the honest node was refused"
    ca, token = tmp_path / "ca.crt", tmp_path / "token"
    with contextlib.ExitStack() as stack:
        # The chart's DaemonSet leaves such a node out.
        stack.enter_context(other_node("liar", {"kubernetes.io/os": "windows"}))
        apply(pod("kube-system", "liar", container("agent"), nodeName="liar",
                  serviceAccountName="cristat"))
        stack.callback(kubectl, "delete", "pod", "liar", "-n", "kube-system", "--force")
        ca.write_text(get("configmap", "cristat-apiserver", "-n", "kube-system")["data"]["ca.crt"])
        token.write_text(kubectl("create", "token", "cristat", "-n", "kube-system",
                                 "--audience=cristat-apiserver", "--bound-object-kind=Pod",
                                 "--bound-object-name=liar"))
        # It reads the lab node's runtime, and so tells of that node's pods as its own.
        liar = stack.enter_context(Cristat(
            "--node-name=liar", "--push-to=kube-system/cristat-apiserver", f"--push-ca-file={ca}",
            f"--push-token-file={token}", f"--kubeconfig={pki('admin.kubeconfig')}",
            runtime=SOCKET))

        def check():
            assert names(ask("top", "-A", "--node=liar")[0]) == []
            assert "the node liar reports" in server_log()

        eventually(check, seconds=40)
        assert not liar.scrape().find("cristat_container_memory_request_bytes")
