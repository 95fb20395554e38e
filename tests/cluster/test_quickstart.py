"""Runs commands of docs/install.md, docs/autoscaling.md and docs/history.md as they are printed.

The lab has no network and no image of metrics-server, so these parts differ from a real cluster:

- `./dev package` is not run, because the suite needs its output before it starts.
- The image is not pushed to a registry.
- `sudo` runs its command directly, because the lab is root already.
- The plugin goes into a folder of the test's own, which is on PATH.
- The lab's BusyBox image is given the name that the example's Deployment asks for.
- `helm repo add` does nothing, and an empty chart replaces metrics-server's. Helm still reads the
  printed values, and the flags in them go to a server that the test starts outside the cluster.
- That server is metrics-server if it is on PATH, and otherwise a stand-in.
"""
import json
import re
import shutil

import pytest

from support import manual
from support.containerd import IMAGE
from support.control_plane import PACKAGING, REPOSITORY, get, kubectl, pki, top, uninstall
from support.cristat import BINARY
from support.kubelet import NODE_NAME
from support.metrics_server_stand_in import StandIn
from support.pipelines import MetricsServer
from support.process import run
from support.wait import eventually, until

PRELUDE = """
set -euo pipefail
cd "$1"
own_folder=$2
PATH=$2:$PATH
sudo() { "${@/#\\/usr\\/local\\/bin/$own_folder}"; }
helm() {
  if [[ $1 == repo ]]; then return; fi
  command helm "${@/#metrics-server\\/metrics-server/$own_folder}"
}
"""


def row(output, start):
    """Returns the cells of the last line that starts with the pattern."""
    lines = re.findall(f"^{start}.*", output, re.MULTILINE)
    assert lines, output
    return lines[-1].split()


def number(cell):
    return int(re.match(r"\d+", cell)[0])


def recorded_seconds(workload):
    """Returns how many of the workload's seconds have reached the disk."""
    steps = run(BINARY, "history", "-n", "default", "--kubeconfig", pki("admin.kubeconfig"),
                workload, "--fold=workload", "--step=1s", "-o", "csv")
    return steps.count(",workload,default,")


@pytest.fixture
def bare_cluster():
    """The cluster has no cristat before or after. A later module installs it again."""
    uninstall()
    yield
    kubectl("delete", "hpa/busy", "deployment/busy", "--ignore-not-found")
    run("helm", "uninstall", "metrics-server", "--namespace=kube-system", "--ignore-not-found")
    uninstall()
    until(lambda: not get("pods")["items"], "the example's pods to go", seconds=40)


def test_the_quickstart_works_as_printed(bare_cluster, tmp_path):
    load_image, install, _push = manual.commands("install.md", "Install the Helm chart")
    install_plugin, = manual.commands("install.md", "Install the kubectl plugin")
    scale, look_and_delete = manual.commands("autoscaling.md", "Scale on CPU")
    remove, = manual.commands("install.md", "Uninstall")
    image, = re.findall(r"image: (\S+)", scale)
    run("ctr", "-n", "k8s.io", "images", "tag", "--force", IMAGE, f"docker.io/library/{image}")

    def follow(script):
        output = run("bash", "-c", PRELUDE + script, "manual", REPOSITORY, tmp_path)
        print(script, output, sep="\n")
        return output

    assert "localhost/cristat" in follow(load_image.removeprefix("./dev package\n"))

    output = follow(install)
    assert "side mode" in output and "This node is ready." in output
    assert number(row(output, r"kube-system +cristat-\w{5} ")[3]) > 0  # Its memory, in MiB.
    assert number(row(output, NODE_NAME)[1]) > 0  # Its CPU, in millicores.

    assert "Deployment/busy" in follow(scale)
    assert get("deployment", "busy")["status"]["readyReplicas"] == 2
    current, = get("hpa", "busy")["status"]["currentMetrics"]
    assert current["resource"]["current"]["averageUtilization"] > 80

    on_one_node, = manual.commands("history.md", "Work on one node")
    pod = get("pods", "--selector=app=busy")["items"][0]["metadata"]["name"]
    output = follow('cd "$own_folder"\n' + on_one_node.replace("-n shop web-0", pod))
    assert f"default/{pod}/loop" in output
    assert (tmp_path / "recording/journal.v1").exists()

    follow(install_plugin)
    until(lambda: recorded_seconds("deploy/busy") >= 10, "more history than the manual asks for")
    output = follow(look_and_delete)
    assert re.search(r"^default/deployment/busy/loop .* 100m->150m ", output, re.MULTILINE)
    throttled = row(output, "NAME +CPU").index("THROT")
    assert any(number(line.split()[throttled]) > 0 for line in output.splitlines()
               if re.match(r"default/busy-\S+/loop ", line) and line.split()[throttled] != "-")

    follow(remove)
    assert not get("daemonsets,deployments,hpa", "-A")["items"]
    assert not run("helm", "list", "--all-namespaces", "--short").strip()


def test_metrics_server_can_be_kept_as_printed(bare_cluster, serve_api, tmp_path):
    script, = manual.commands("autoscaling.md", "Keep metrics-server")
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: metrics-server, version: 0.0.0}")
    run("helm", "install", "cristat", PACKAGING / "chart", "--namespace=kube-system", "--wait")
    run("bash", "-c", PRELUDE + script, "autoscaling", REPOSITORY, tmp_path)
    values = json.loads(run("helm", "get", "values", "metrics-server", "--namespace=kube-system",
                            "--output=json"))
    flags = values["defaultArgs"] + values["args"]
    with MetricsServer(*flags) if shutil.which("metrics-server") else StandIn(flags) as server:
        serve_api(server, "v1beta1.metrics.k8s.io")
        assert eventually(lambda: top("node")[NODE_NAME], seconds=60) > 0
        assert eventually(lambda: top("pod", "-n", "kube-system").popitem(), seconds=60)[1] > 0
