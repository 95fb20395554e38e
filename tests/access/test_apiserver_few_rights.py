"""A server that may not list namespaces and owners still serves the HPA, and recovers."""
import concurrent.futures
import copy
import threading

from access_parts import Identity, wait_until
from apiserver_parts import RBAC, add_pod, messages, ready_server, report, token_of

REPLICA_SETS = "/apis/apps/v1/namespaces/default/replicasets"


def allow(api, name, group, *resources):
    api.create(f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": [
        {"apiGroups": [group], "resources": resources, "verbs": ["list", "watch"]}]})
    api.bind(name, name, "cristat")


def give_web_a_rollout(api):
    def owned_by(kind, name, uid):
        return [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid,
                 "controller": True}]

    labels = {"app": "web"}
    made = api.create(REPLICA_SETS, {
        "metadata": {"name": "web-1", "ownerReferences": owned_by("Rollout", "front", "1")},
        "spec": {"selector": {"matchLabels": labels}, "template": {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "app", "image": "none"}]}}}})
    assert api.call("PATCH", "/api/v1/namespaces/default/pods/web", {"metadata": {
        "ownerReferences": owned_by("ReplicaSet", "web-1", made["metadata"]["uid"])}}).status == 200


def test_owners_and_namespaces_are_not_needed_and_count_once_they_are_allowed(own_api, tmp_path):
    own_api.account("agent")
    own_api.create("/api/v1/nodes", {"metadata": {"name": "one"}})
    web = add_pod(own_api, "web", "one")
    add_pod(own_api, "elsewhere", "two")
    give_web_a_rollout(own_api)
    allow(own_api, "essentials", "", "nodes", "pods", "configmaps")
    limited = copy.copy(own_api)
    limited.admin = Identity(tmp_path / "cristat", "cristat", own_api.ca)

    def keep_reporting():
        # Fields may be appended to a serialized message.
        wish = messages.Report(wants_pod_updates=True).SerializeToString()
        while not is_over.wait(0.2):
            send(report(web, 100) + wish)

    def updates():
        for notice in notices:
            if notice.pod_update:
                pod, = messages.PodUpdate.FromString(notice.pod_update).pods
                yield pod.name, pod.workload_kind, bool(pod.namespace_uid)

    is_over = threading.Event()
    with ready_server(limited, tmp_path) as server, \
            server.stream(token_of(own_api, pod="web")) as (send, notices), \
            concurrent.futures.ThreadPoolExecutor() as pool:
        server.api = own_api
        pool.submit(keep_reporting)
        try:
            wait_until(lambda: server.cpu_of_web() == "100m")
            assert next(updates()) == (b"web", b"ReplicaSet", False)
            wait_until(lambda: "the watch of replicasets" in server.log())
            allow(own_api, "owners", "*", "namespaces", "replicasets")
            assert (b"web", b"Rollout", True) in updates()
        finally:
            is_over.set()
