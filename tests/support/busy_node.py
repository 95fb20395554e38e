"""A kubelet with pods of every kind under a steady load, for comparing cristat with it."""
import contextlib

from support.containerd import IS_CRIO
from support.kubelet import Kubelet, container
from support.pods import BURN, hold
from support.wait import until


@contextlib.contextmanager
def busy_kubelet(containerd):
    """The kubelet talks to containerd directly, so that none of its figures is cristat's."""
    with Kubelet(containerd, "--housekeeping-interval=1s",
                 "--volume-stats-agg-period=1s") as kubelet:
        writes = "for file in /tmp/a /scratch/b /memory/c; do " \
                 "dd if=/dev/zero of=$file bs=1M count=3 conv=fsync; done"
        pods = [
            kubelet.add_pod(
                "burstable",
                container("app", f"{writes}; {hold(24, then=f'seq 2000; touch /ready; {BURN}')}",
                          resources={"limits": {"cpu": "200m", "memory": "128Mi"}},
                          volumeMounts=[{"name": name, "mountPath": f"/{name}"}
                                        for name in ("scratch", "memory")]),
                container("talker", "exec ping -q -i 0.1 -s 1000 198.18.0.1"),
                volumes=[{"name": "scratch", "emptyDir": {}},
                         {"name": "memory", "emptyDir": {"medium": "Memory"}}]),
            # CRI-O keeps a pause container only where that is needed.
            kubelet.add_pod("guaranteed", container(
                "holder", hold(8), resources={"limits": {"cpu": "500m", "memory": "64Mi"}}),
                shareProcessNamespace=IS_CRIO),
            kubelet.add_pod("on-host", container("idler"), hostNetwork=True),
        ]
        kubelet.wait_until_ready(*pods)
        until(lambda: "ready" in kubelet.exec(pods[0], "app", "ls /"), "the load to settle")
        yield kubelet
