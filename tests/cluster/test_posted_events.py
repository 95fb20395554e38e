"""Kubernetes Events, posted with kubelet's own credential, as the Debian package's agent would."""
import pytest

from support import MiB
from support.containerd import RUNTIME
from support.control_plane import apply, get, kubectl, namespace, pki, pod
from support.cristat import Cristat
from support.kubelet import NODE_NAME, container
from support.mounts import mounted
from support.wait import until


@pytest.fixture
def full_kubelet_root(tmp_path):
    with mounted(tmp_path / "kubelet", "tmpfs", "size=10m") as root:
        (root / "filler").write_bytes(bytes(9 * MiB))
        (root / "pods").symlink_to("/var/lib/kubelet/pods")
        yield root


def posted(where, reason):
    ours = f"--field-selector=source=cristat,reason={reason}"
    return until(lambda: get("events", "-n", where, ours)["items"], reason, seconds=40)[0]


def test_kubelets_credential_may_post_about_pods_and_the_node(full_kubelet_root):
    with Cristat("--post-events", f"--kubeconfig={pki('kubelet.kubeconfig')}",
                 f"--node-name={NODE_NAME}", f"--kubelet-root={full_kubelet_root}",
                 runtime=f"/run/{RUNTIME}/{RUNTIME}.sock") as agent, namespace("posted") as where:
        apply(pod(where, "failing", container("app", "sleep 3; exit 3"), restartPolicy="Never"))
        event = posted(where, "Exit")
        assert event["type"] == "Warning"
        assert event["message"].startswith("app: cause unknown: ended with code 3")
        assert event["message"] in kubectl("describe", "pod", "failing", "-n", where)
        assert event["message"] in kubectl("events", "--for=pod/failing", "-n", where)

        event = posted("default", "NearLimit")
        assert event["message"].startswith("kubelet's filesystem") and ";" not in event["message"]
        assert event["message"] in kubectl("describe", "node", NODE_NAME)
        assert "refused an event" not in agent.log()
