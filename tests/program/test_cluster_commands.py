"""Names, flags and times on a kept recording, and the choice of a cluster or this machine."""
import pathlib
import re
import shutil
import subprocess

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


@pytest.mark.parametrize("typed, clean", [
    ("-n=lab -o=json", "-n lab -o json"),
    ("-nlab -ojson -A=false", "-n lab -o json"),
    ("--namespace= --selector= hog-lab-node", "pod/hog-lab-node"),
    ("-l=app!=web -o wide --chunk-size=10 --show-kind", "-l app!=web"),
    ("pods", ""),
    ("po hog-lab-node", "pod/hog-lab-node"),
    ("Pods.v1. -- hog-lab-node", "pod/hog-lab-node"),
    ("--field-selector metadata.name==hog-lab-node,metadata.namespace=lab", "pod/hog-lab-node"),
    ("ns lab", "-n lab"),
    ("namespaces", "--fold namespace"),
    ("--sort-by=memory", "--sort memory"),
    ("--sort-by={.metadata.name}", "--sort name")])
def test_what_kubectl_takes_gives_the_same(typed, clean):
    assert recording.read("top", V1, *typed.split()) == recording.read("top", V1, *clean.split())


def test_flags_may_come_before_the_command():
    result = run_to_end("-o", "csv", "--record-dir", V1, "--filter", "events", "history")
    assert result.stdout.startswith("time,"), result.stderr


def test_several_names_select_each():
    for names in ["pod", "hog-lab-node", "leaky-lab-node"], ["pod/hog-lab-node", "leaky-lab-node"]:
        assert set(recording.table(V1, "--fold=pod", *names)) == {
            "lab-node", "lab/hog-lab-node", "lab/leaky-lab-node"}


def test_headers_and_types_of_events_can_be_left_out():
    for command, flags, count in ("top", [], 1), ("history", [], 2), ("history", ["-ocsv"], 1):
        assert recording.read(command, V1, *flags, "--no-headers").splitlines() == recording.read(
            command, V1, *flags).splitlines()[count:]
    warnings = [event for event in recording.lines("events", V1) if event["type"] == "Warning"]
    assert warnings == recording.lines("events", V1, "--field-selector=type=Warning")
    assert [event for event in warnings if event["pod"] == "leaky-lab-node"] == recording.lines(
        "events", V1, "--field-selector=type!=Normal,involvedObject.kind=Pod,"
        "involvedObject.name=leaky-lab-node")
    assert not [event for event in recording.lines("events", V1, "--types=normal")
                if event in warnings]


def test_a_time_that_only_events_are_left_of_is_named(tmp_path):
    shutil.copy(V1 / "journal.v1", tmp_path)
    summaries, = V1.glob("summaries-*")
    shutil.copy(summaries, tmp_path / summaries.name.replace("summaries", "events"))
    kill, = [event for event in recording.lines("events", tmp_path) if event["kind"] == "oom-kill"]
    for command, flag, status in [("history", "--since", 0), ("recommend", "--since", 0),
                                  ("top", "--at", 1)]:
        result = run_to_end(command, f"--record-dir={tmp_path}", flag, kill["time"], "-o", "json",
                            env={"TZ": "UTC"})
        assert result.returncode == status
        assert "holds 2026-12-29 04:06:00 to" in result.stderr
        assert "only events from 2026-12-29 04:03:19" in result.stderr


def test_a_follower_may_wait_for_a_name_that_is_yet_to_come():
    with pytest.raises(subprocess.TimeoutExpired):
        run_to_end("events", f"--record-dir={V1}", "-f", "deploy/new", "--ignore-not-found",
                   seconds=1)


def test_a_zone_with_a_small_letter_is_no_name():
    guam = {"TZ": "Pacific/Guam"}
    time = run_to_end("events", f"--record-dir={V1}", env=guam).stdout.split()[:3]
    result = run_to_end("top", f"--record-dir={V1}", "-o", "json", "--at", *time, env=guam)
    assert time[2] == "ChST" and '"time":"2026-12-29T04:03:28Z"' in result.stdout, result.stderr


@pytest.mark.parametrize("command", ["top", "history", "events", "recommend"])
def test_a_misspelt_name_fails(command):
    for words in ["-n", "lap"], ["hog-lap"], ["deploy", "lap"]:
        result = run_to_end(command, f"--record-dir={V1}", *words)
        assert (result.returncode, result.stdout) == (1, "")
        assert f'"{words[-1]}" was not found' in result.stderr
    assert recording.read(command, V1, "hog-lap", "--ignore-not-found") == ""


@pytest.mark.parametrize("words", [
    "top --tokn=SECRET", "top --tokn SECRET", "top -token=SECRET", "check --tokn SECRET",
    "manual --token SECRET",
    "top -n --token=SECRET", "--token SECRET tpo", "--token=SECRET", "top --pasword=SECRET",
    "top --token=SECRET --agent=none", "top --token SECRET --colour"])
def test_no_mistake_shows_a_secret(words):
    result = run_to_end(*words.split())
    assert result.returncode == 2 and "SECRET" not in result.stdout + result.stderr


@pytest.mark.parametrize("zone", ["America/St_Johns", "Asia/Kathmandu", "JST-9"])
def test_the_times_that_events_and_date_print_find_their_second(zone):
    def read(*words):
        result = run_to_end(*words, f"--record-dir={V1}", env={"TZ": zone})
        assert result.returncode == 0, result.stderr
        return result.stdout

    kill, = [event for event in recording.lines("events", V1) if event["kind"] == "oom-kill"]
    printed = re.search("^(.*?)  oom-kill", read("events"), re.MULTILINE)[1]
    assert "oom-kill" in read("events", "--since", printed, "--until", printed)
    wanted = read("top", "-ojson", f"--at={kill['time']}")
    assert read("top", "-ojson", "--at", printed) == wanted
    for style in [], ["-R"], ["-Ins"], ["+%r"]:
        shown = subprocess.check_output(["/bin/date", f"--date={kill['time']}", *style],
                                        env={"TZ": zone}, text=True)
        assert read("top", "--at", *shown.split(), "-ojson") == wanted, shown


@pytest.mark.parametrize("arguments, cause", [
    (["top", "svc/web"], "svc/web: expected KIND/NAME"),
    (["history", "-A", f"--record-dir={V1}"], "cannot go with --record-dir"),
    (["events", "node/a", "--agent=none"], "cannot go with --agent"),
    (["top", "--fold=node", "-n", "shop"], "lists whole nodes"),
    (["top", "--context=a", "-n", "../kube-system"], "--namespace ../kube-system"),
    (["top", "--as=bob", "--agent=none"], "--as is for a cluster"),
    (["top", "--request-timeout=soon", "-A"], "--request-timeout soon"),
    (["top", "--show-labels"], "--show-labels is only for `kubectl get`"),
    (["top", "-Lapp"], "-L is only for `kubectl get`"),
    (["top", "--field-selector=status.phase=Failed"], "expected spec.nodeName"),
    (["top", "--sort-by=.status.startTime"], "expected one of name, cpu"),
    (["top", "nodes", "a", "b"], "one node or one namespace"),
    (["top", "--at=2026-01-05", "03:12", "CST"], "just one time zone"),
    (["top", "--at=2026-01-05", "25:00"], "in quotes"),
    (["events", "--types=Odd"], "expected Warning or Normal"),
    (["recommend", "deploy", "a", "b"], "takes one name"),
    (["-n", "shop", "histroy"], "did you mean history?"),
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
