"""The lab's cluster, driven by kubectl and Helm as an operator would."""
import collections
import contextlib
import http.client
import json
import os
import pathlib
import ssl

from support import parts
from support.containerd import LAB, RUNTIME, import_image, node_folder
from support.kubelet import NODE_NAME
from support.process import frozen, run
from support.wait import until

REPOSITORY = LAB.parents[1]
PACKAGING = REPOSITORY / "packaging"
NODE_IP, SPARE_IP = "192.0.2.2", "192.0.2.3"
CRISTAT_PORT, KUBELET_PORT = 10270, 10250
Reply = collections.namedtuple("Reply", "status text")


def kubectl(*arguments, stdin=None):
    return run("kubectl", *arguments, stdin=stdin)


def lab_cluster(*arguments):
    run(LAB / "cluster", *arguments)


def pki(name):
    return node_folder() / "pki" / name


def start(*kubelet_flags):
    """Leaves cristat's image on the node."""
    if "NODE" not in os.environ or os.uname().nodename != NODE_NAME:
        parts.lacking("needs the lab node: use `tests/run cluster`")
    parts.program("etcd", "etcd-server")
    for program in "kube-controller-manager", "kubelet", "kubectl", "helm":
        parts.program(program, "conda-forge")
    import_image(parts.package("cristat-image.tar"))
    os.environ.update(KUBECONFIG=str(pki("admin.kubeconfig")), HOME=str(node_folder()))
    lab_cluster("start", *kubelet_flags)


def paused(program):
    return frozen(int((node_folder() / f"{program}.pid").read_text()))


def process_in(item, name):
    """The lab has a process namespace of its own, in which a pod's UID is in its cgroup's path."""
    for folder in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (item["metadata"]["uid"] in (folder / "cgroup").read_text()
                    and (folder / "comm").read_text() == f"{name}\n"):
                return int(folder.name)
    raise AssertionError(f"the pod has no process {name}")


def get(*what):
    return json.loads(kubectl("get", *what, "-o", "json"))


def top(*what):
    """The millicores of each row of `kubectl top`."""
    rows = map(str.split, kubectl("top", *what, "--no-headers").splitlines())
    return {row[0]: int(row[1].rstrip("m")) for row in rows if row[1] != "<unknown>"}


def apply(*objects):
    kubectl("apply", "-f", "-",
            stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def https(port, path, token=None, as_admin=False):
    """From the node's address, verified by the cluster's authority."""
    context = ssl.create_default_context(cafile=pki("ca.crt"))
    if as_admin:
        context.load_cert_chain(pki("admin.crt"), pki("admin.key"))
    with contextlib.closing(http.client.HTTPSConnection(NODE_IP, port, context=context,
                                                        timeout=10)) as connection:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("GET", path, headers={"Accept": "application/json", **headers})
        reply = connection.getresponse()
        return Reply(reply.status, reply.read().decode())


def helm(verb, *settings):
    """Installs or upgrades the chart, with kubelet's certificate."""
    run("helm", verb, "cristat", PACKAGING / "chart", "--namespace=kube-system", "--wait",
        "--timeout=90s", f"--set=tls.source=kubelet,runtime={RUNTIME}", *settings)
    kubectl("-n", "kube-system", "rollout", "status", "daemonset/cristat", "--timeout=90s")


def uninstall():
    run("helm", "uninstall", "cristat", "--namespace=kube-system", "--ignore-not-found")
    until(lambda: not get("pods", "-n", "kube-system")["items"], "cristat's pod to go", seconds=40)
    until(lambda: not get("apiservices", "-l", "app.kubernetes.io/name=cristat-apiserver")["items"],
          "the garbage collector to remove its APIServices", seconds=60)
    # The store outlives the release, and one module's departed nodes would be gaps in the next.
    kubectl("delete", "crd", "pasts.store.cristat.io", "--ignore-not-found")


def account(name):
    """Returns its token."""
    apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    return kubectl("create", "token", name).strip()


@contextlib.contextmanager
def namespace(name):
    """Leaves no workload in it."""
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    until(lambda: get("serviceaccounts", "-n", name)["items"], "the default service account")
    try:
        yield name
    finally:
        kubectl("delete", "hpa,deployments,pods", "--all", "-n", name, "--wait=false")


def pod(where, name, *containers, **spec):
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"namespace": where, "name": name, "labels": {"app": name}},
            "spec": {"containers": containers, "terminationGracePeriodSeconds": 0, **spec}}


def deployment(where, name, *containers, replicas=1, **spec):
    template = pod(where, name, *containers, **spec)
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": template["metadata"],
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}},
                     "template": {"metadata": {"labels": {"app": name}}, "spec": template["spec"]}}}


def autoscaler(where, name, metrics, most):
    """It scales down at once, where the default waits for five minutes."""
    return {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "metadata": {"namespace": where, "name": name},
            "spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment",
                                        "name": name},
                     "maxReplicas": most, "metrics": metrics,
                     "behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}}


def await_replicas(where, **wanted):
    def counts():
        return {item["metadata"]["name"]: item["spec"]["replicas"]
                for item in get("deployments", "-n", where)["items"]}

    try:
        until(lambda: counts() == wanted, wanted, seconds=150)
    except AssertionError:
        print(counts(), kubectl("describe", "hpa", "-n", where))
        raise


def await_ready(where):
    kubectl("wait", "--for=condition=Ready", "pods", "--all", "-n", where, "--timeout=60s")


@contextlib.contextmanager
def other_node(name, labels, taints=(), status=None):
    """A Node object with no kubelet behind it."""
    kubectl("create", "-f", "-", stdin=json.dumps({
        "apiVersion": "v1", "kind": "Node", "spec": {"taints": taints}, "status": status or {},
        "metadata": {"name": name, "labels": {"kubernetes.io/os": "linux", **labels}}}))
    try:
        yield
    finally:
        kubectl("delete", "node", name)


def definition(group, version, kind, **of_version):
    """Of another project's kind, whose objects may have any field."""
    plural = kind.lower() + "s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}",
                         "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
            "spec": {"group": group, "scope": "Namespaced",
                     "names": {"kind": kind, "plural": plural},
                     "versions": [{"name": version, "served": True, "storage": True,
                                   "schema": {"openAPIV3Schema": schema}, **of_version}]}}
