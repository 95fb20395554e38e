"""`recommend` on a kept recording, and the choice between a cluster and this machine."""
import pathlib
import shutil

import pytest
import yaml

from support import recording
from support.cristat import run_to_end

V1 = pathlib.Path(__file__).parents[1] / "recordings/v1/folder"
MIB = 1 << 20


@pytest.fixture(autouse=True)
def no_kubectl(tmp_path_factory, monkeypatch):
    """No mistake here can then reach a real cluster. What stays is for the emulated binary."""
    folder = tmp_path_factory.mktemp("bin")
    if program := shutil.which("qemu-aarch64-static"):
        (folder / pathlib.Path(program).name).symlink_to(program)
    monkeypatch.setenv("PATH", str(folder))


def test_advice_on_the_kept_recording():
    assert "no advice with less than 24h" in recording.read("recommend", V1)
    report, = recording.lines("recommend", V1, "--min-history=1m", "--start-up=10s")
    advice = {item["workload"]: item for item in report["containers"]}
    assert advice["bursty-lab-node"]["cpu"]["advisedLimitCores"] == 0.15
    assert "advisedRequestBytes" not in advice["leaky-lab-node"]["memory"]  # It ran for 49 s.
    report, = recording.lines("recommend", V1, "--min-history=10s", "leaky-lab-node")
    leaky, = report["containers"]
    assert leaky["memory"]["oomKills"] == 1 and leaky["memory"]["advisedLimitBytes"] == 80 * MIB
    patches = recording.read("recommend", V1, "--min-history=10s", "-o", "yaml")
    assert "# lab/pod/hog-lab-node/app: " in patches and not list(yaml.safe_load_all(patches))


def test_a_name_selects_on_a_node_too():
    assert {event["pod"] for event in recording.lines("events", V1, "pod/leaky-lab-node")} == {
        "leaky-lab-node"}
    result = run_to_end("history", "hog-lab-node", env={"CRISTAT_RECORD_DIR": str(V1)})
    assert "lab/hog-lab-node" in result.stdout and "leaky" not in result.stdout


@pytest.mark.parametrize("arguments, cause", [
    (["top", "svc/web"], "svc/web: expected KIND/NAME"),
    (["history", "-A", f"--record-dir={V1}"], "cannot go with --record-dir"),
    (["events", "node/a", "--agent=none"], "cannot go with --agent"),
    (["top", "--fold=node", "-n", "shop"], "lists whole nodes"),
    (["top", "--context=a", "-n", "../kube-system"], "--namespace ../kube-system"),
    (["recommend", "--min-history=long"], "--min-history long"),
    (["recommend", "--start-up=1ms"], "--start-up 1ms")], ids=lambda value: value[1])
def test_a_wrong_choice_is_named(arguments, cause):
    result = run_to_end(*arguments)
    assert result.returncode == 2 and cause in result.stderr


@pytest.mark.parametrize("command", ["top", "history", "events", "recommend"])
def test_a_cluster_takes_kubectl(command, tmp_path):
    result = run_to_end(command, "-A", env={"TMPDIR": str(tmp_path)})
    assert result.returncode == 1 and "kubectl: it is not on the PATH" in result.stderr
    assert not list(tmp_path.iterdir())
