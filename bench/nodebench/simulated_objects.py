"""The objects of a simulated cluster, each made from its number when it is asked for.

The live nodes are a window of numbers that slides as nodes are replaced. A new node's pods belong
to the workloads of the node whose place it takes.
"""

import time
from typing import Any

PORT = 6443
PODS_OF_NODE, PODS_OF_NAMESPACE, PODS_OF_WORKLOAD = 30, 100, 10
REPLICA_SETS_OF_WORKLOAD = 5  # A Deployment keeps those of its earlier rollouts.
CONTAINERS = ["app", "sidecar"]
HASH = "5f456458cf"
FIRST_NODES_AGE_S = 7 * 86400
RESOURCES = {"requests": {"cpu": "250m", "memory": "512Mi"}, "limits": {"memory": "1Gi"}}
SETTINGS = [{"name": f"SETTING_{i}", "value": "x" * 40} for i in range(20)]
TOKEN_MOUNT = {"name": "kube-api-access",
               "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
SPEC = {"containers": [{"name": name, "image": f"registry.example/{name}:1.2.3", "env": SETTINGS,
                        "resources": RESOURCES, "volumeMounts": [TOKEN_MOUNT]}
                       for name in CONTAINERS],
        "volumes": [{"name": TOKEN_MOUNT["name"], "projected": {}}]}
Json = dict[str, Any]


def utc(second: float) -> str:
    return time.strftime("%FT%TZ", time.gmtime(second))


def uid(kind: int, number: int) -> str:
    return f"{number:08}-0000-4000-8000-{kind:012}"


def owned_by(kind: str, owner: Json) -> list[Json]:
    return [{"apiVersion": "apps/v1", "kind": kind, "name": owner["metadata"]["name"],
             "uid": owner["metadata"]["uid"], "controller": True}]


class Objects:
    def __init__(self, nodes: int) -> None:
        self.nodes = nodes
        self.namespaces = max(nodes * PODS_OF_NODE // PODS_OF_NAMESPACE, 1)
        self.workloads = -(-nodes * PODS_OF_NODE // self.namespaces // PODS_OF_WORKLOAD) \
            * self.namespaces
        self.long_ago = utc(time.time() - FIRST_NODES_AGE_S)
        self.joined_at = [self.long_ago] * nodes  # By the node's number.

    @property
    def live_nodes(self) -> range:
        return range(len(self.joined_at) - self.nodes, len(self.joined_at))

    def numbers(self, resource: str) -> range:
        live = self.live_nodes
        return {"nodes": live, "pods": range(live.start * PODS_OF_NODE, live.stop * PODS_OF_NODE),
                "namespaces": range(self.namespaces), "deployments": range(self.workloads),
                "replicasets": range(self.workloads * REPLICA_SETS_OF_WORKLOAD)
                }.get(resource, range(0))

    def make(self, resource: str, number: int) -> Json:
        return {"nodes": self.node, "pods": self.pod, "namespaces": self.namespace,
                "deployments": self.deployment, "replicasets": self.replica_set}[resource](number)

    def metadata(self, name: str, **more: object) -> Json:
        return {"name": name, "resourceVersion": "1", "creationTimestamp": self.long_ago, **more}

    def namespace(self, number: int) -> Json:
        return {"metadata": self.metadata(f"team-{number}", uid=uid(1, number))}

    def node(self, number: int) -> Json:
        name, since = f"node-{number}", self.joined_at[number]
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux",
                  "kubernetes.io/arch": "amd64",
                  "topology.kubernetes.io/zone": f"zone-{number % 3}"}
        return {
            "apiVersion": "v1", "kind": "Node",
            "metadata": self.metadata(name, uid=uid(2, number), labels=labels,
                                      creationTimestamp=since),
            "status": {"conditions": [{"type": "Ready", "status": "True",
                                       "lastTransitionTime": since}],
                       "allocatable": {"cpu": "16", "memory": "64Gi"},
                       "daemonEndpoints": {"kubeletEndpoint": {"Port": PORT}},
                       "addresses": [{"type": "InternalIP",
                                      "address": f"127.1.{number // 250}.{number % 250}"}]}}

    def deployment(self, number: int) -> Json:
        name, team = f"checkout-{number // self.namespaces}", number % self.namespaces
        labels = {"app": name, "team": str(team)}
        return {"metadata": self.metadata(name, namespace=f"team-{team}", uid=uid(3, number),
                                          labels=labels),
                "spec": {"replicas": PODS_OF_WORKLOAD, "selector": {"matchLabels": labels},
                         "template": {"metadata": {"labels": labels}, "spec": SPEC}}}

    def replica_set(self, number: int) -> Json:
        revision, workload = divmod(number, self.workloads)
        owner = self.deployment(workload)
        suffix = f"{HASH[:-1]}{revision}" if revision else HASH
        return {"metadata": owner["metadata"] | {
                    "name": f"{owner['metadata']['name']}-{suffix}", "uid": uid(4, number),
                    "labels": owner["metadata"]["labels"] | {"pod-template-hash": suffix},
                    "ownerReferences": owned_by("Deployment", owner)},
                "spec": owner["spec"] | {"replicas": 0 if revision else PODS_OF_WORKLOAD}}

    def pod(self, number: int) -> Json:
        """With its settings it has about 5 KiB, as a real one does."""
        rank, team = divmod(number % (self.nodes * PODS_OF_NODE), self.namespaces)
        owner = self.replica_set(rank // PODS_OF_WORKLOAD * self.namespaces + team)
        since = self.joined_at[number // PODS_OF_NODE]
        return {
            "apiVersion": "v1", "kind": "Pod",
            "metadata": owner["metadata"] | {
                "name": f"{owner['metadata']['name']}-{number:06}", "uid": uid(0, number),
                "creationTimestamp": since, "ownerReferences": owned_by("ReplicaSet", owner)},
            "spec": SPEC | {"nodeName": f"node-{number // PODS_OF_NODE}"},
            "status": {"phase": "Running", "qosClass": "Burstable", "startTime": since,
                       "conditions": [{"type": "Ready", "status": "True",
                                       "lastTransitionTime": since}],
                       "containerStatuses": [
                           {"name": name, "ready": True, "restartCount": 0, "resources": RESOURCES,
                            "containerID": f"containerd://{number:063}{index}",
                            "state": {"running": {"startedAt": since}}}
                           for index, name in enumerate(CONTAINERS)]}}


def resource_page(number: int, objects: Objects) -> bytes:
    """It has the families of kubelet 1.34's /metrics/resource."""
    now = time.time()
    pods = ['namespace="{namespace}",pod="{name}"'.format(**objects.pod(i)["metadata"])
            for i in range(number * PODS_OF_NODE, (number + 1) * PODS_OF_NODE)]
    subjects = {"node": [""], "pod": [f"{{{labels}}}" for labels in pods], "container": [
        f'{{container="{name}",{labels}}}' for labels in pods for name in CONTAINERS]}
    values = {"cpu_usage_seconds_total": now % 1e6 / 16, "memory_working_set_bytes": 81920000,
              "swap_usage_bytes": 0}
    lines = [f"{stem}_{family}{labels} {value} {now * 1000:.0f}\n"
             for stem, all_labels in subjects.items() for family, value in values.items()
             for labels in all_labels]
    lines += [f"container_{family}{labels} {value}\n" for labels in subjects["container"]
              for family, value in (("start_time_seconds", 1767225600), ("swap_limit_bytes", 0))]
    return "".join(lines).encode()
