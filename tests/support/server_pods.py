"""The pods of the chart's server."""
from support.control_plane import get, kubectl, pki
from support.process import run


def system(*arguments):
    return kubectl("-n", "kube-system", *arguments)


def await_rollout(what):
    system("rollout", "status", what, "--timeout=120s")


def replicas():
    return [item for item in get("pods", "-n", "kube-system",
                                 "-l", "app.kubernetes.io/name=cristat-apiserver")["items"]
            if "deletionTimestamp" not in item["metadata"]]


def from_replica(replica, path):
    return run("curl", "--silent", "--fail", "--insecure", "--noproxy", "*", "--cert",
               pki("admin.crt"), "--key", pki("admin.key"),
               f"https://{replica['status']['podIP']}:10250{path}")
