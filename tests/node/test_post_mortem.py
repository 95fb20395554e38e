"""Four pods go wrong and are deleted, and the agent is killed. The recording says who, when and
which process."""
import signal
import time
import types

import grpc
import pytest

from support import MiB, cgroups, incidents, recording
from support.containerd import SOCKET
from support.cristat import BINARY, Cristat
from support.kubelet import Kubelet
from support.terminal import Terminal
from support.wait import SLOWDOWN, eventually, until

# On cgroup v2 kubelet has the kernel kill the whole container, and not only its largest process.
EXIT_CODE, SECONDS_AFTER_KILL = (137, 0) if cgroups.V2 else (3, 3)


@pytest.fixture(scope="module")
def night(containerd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    with Kubelet(containerd) as kubelet, \
            Cristat(f"--record-dir={folder}", runtime=SOCKET) as cristat:
        began = time.time()
        pods = incidents.start(kubelet)

        def has_all_happened():
            kinds = {(event["kind"], event.get("pod"))
                     for event in recording.lines("events", folder)}
            hog = recording.table(folder)[f"lab/{pods['hog']}"]
            return hog["WRITTEN"] == hog["DISK-MAX"] == "250Mi" and kinds >= {
                ("exit", pods["leaky"]), ("throttled", pods["bursty"]),
                ("near-limit", pods["filling"])}

        until(has_all_happened, "the incidents", seconds=90)
        # The agent hears of an end before kubelet does, which lists containers once a second.
        status = until(lambda: kubelet.container_statuses(pods["leaky"])["app"]["state"].get(
            "terminated"), "kubelet to see the end")
        for pod in pods.values():
            kubelet.delete_pod(pod)
        until(lambda: all(pod.stopped for pod in containerd.cri.ListPodSandbox().items),
              "the pods to stop", seconds=60)
        # Kubelet would remove what is left of them too, but only once a minute.
        eventually(containerd.remove_all_pods, also=[grpc.RpcError])
        removed_at = time.time()
        until(lambda: recording.recorded_seconds(folder)[-1] > removed_at, "a second without them")
        cristat.stop(signal.SIGKILL)
        return types.SimpleNamespace(folder=folder, pods=pods, began=began, log=cristat.log(),
                                     leaky_ended=recording.unix_time(status["finishedAt"]))


def only_event(night, kind, pod):
    event, = (event for event in recording.lines("events", night.folder, f"--selector=app={pod}")
              if event["kind"] == kind)
    assert (event["namespace"], event["pod"]) == ("lab", night.pods[pod])
    assert event["message"] in night.log
    return event


def test_the_oom_kill(night):
    kill = only_event(night, "oom-kill", "leaky")
    assert kill["kills"] == 1
    assert recording.table(night.folder)[f"lab/{night.pods['leaky']}"]["OOM"] == "1"
    delay = recording.unix_time(kill["time"]) - (night.leaky_ended - SECONDS_AFTER_KILL)
    assert -2.5 < delay < 2.5 * SLOWDOWN
    assert (kill.get("memoryPeakBytes") or kill["podMemoryPeakBytes"]) > 62 * MiB
    assert 48 * MiB < kill["workingSetBytes"] <= kill["memoryLimitBytes"] == 64 * MiB
    assert kill["container"] == "app" and kill["processes"][0]["name"] == "awk"
    rows = [pod["containers"][0] for step in recording.lines(
        "history", night.folder, "--filter=leaky", "--step=1s", f"--until={kill['time']}")
        for pod in step["pods"] if "containers" in pod]
    # A container that has died of the kill keeps a row for it, with no memory.
    climb = [row["workingSetBytes"] for row in rows if "workingSetBytes" in row]
    assert len({size // (8 * MiB) for size in climb}) >= 5

    end = only_event(night, "exit", "leaky")
    assert end["exitCode"] == EXIT_CODE and end["cpuSeconds"] > 0
    assert end["workingSetPeakBytes"] == kill["workingSetBytes"]


def test_the_bursts_of_throttling(night):
    assert "md5sum" in only_event(night, "throttled", "bursty")["message"]
    name, row = list(recording.table(night.folder, "--sort=throttled").items())[1]
    assert name == f"lab/{night.pods['bursty']}" and row["PROCESS"] == "md5sum"
    assert int(row["THROT"].removesuffix("%")) > 50
    seconds = [pod for step in recording.lines("history", night.folder, "--filter=bursty",
                                               "--step=1s") for pod in step["pods"]]
    assert {0, 1} <= {pod.get("throttledRatio") for pod in seconds}
    event = only_event(night, "throttled", "bursty")
    later, = recording.lines("top", night.folder, "--filter=bursty", f"--at={event['time']}")
    assert later["pods"][0]["recentThrottledRatio"] > 0.5


def test_the_empty_dir_that_fills(night):
    event = only_event(night, "near-limit", "filling")
    assert (event["resource"], event["volume"]) == ("storage", "scratch")
    assert (event["diskBytes"], event["diskLimitBytes"]) == (31 * MiB, 32 * MiB)
    assert "tee" in event["message"]


def test_the_disk_hog(night):
    name, row = list(recording.table(night.folder, "--sort=write").items())[1]
    assert name == f"lab/{night.pods['hog']}"
    assert (row["WRITTEN"], row["PROCESS"]) == ("250Mi", "dd")
    writing = [step["time"] for step in recording.lines("history", night.folder, "--filter=hog",
                                                        "--step=1s")
               for pod in step["pods"] if pod.get("writtenBytesPerSecond", 0) > MiB]
    assert any(row["MAX-AT"] in second for second in writing)
    assert len(writing) <= (20 if SLOWDOWN == 1 else 40)  # I/O is sampled every 10 s


def test_no_command_line_is_stored(night):
    everything = "".join(recording.read(command, night.folder, "-o", "json", *flags)
                         for command, flags in (("events", []), ("history", ["--step=1s"])))
    assert "md5sum" in everything and "/dev/zero" not in everything


def test_the_replay(night, tmp_path):
    kill = only_event(night, "oom-kill", "leaky")["time"]
    first = recording.lines("history", night.folder, "--step=1s")[0]["time"]
    with Terminal(tmp_path, "env", "TZ=UTC", BINARY, "top", f"--record-dir={night.folder}",
                  f"--at={first}", "--filter=leaky", width=120, height=40) as terminal:
        terminal.wait_for(f"paused {first[:10]} {first[11:19]}")
        terminal.press("?")
        terminal.wait_for("go to the previous or the next event")
        terminal.press("?", "t", kill[11:19], "Enter")
        terminal.wait_for(f"paused {kill[:10]} {kill[11:19]}")
        terminal.press("Down", "Down", "Enter")
        for text in "OOM kills 1", "/64Mi", "oom-kill app: ", "PROCESS", "█":
            terminal.wait_for(text)
        assert "o" in next(line for line in terminal.lines() if line.startswith("events"))[6:]
        terminal.press("e")
        terminal.wait_for(f"ended with code {EXIT_CODE}")
        terminal.press("E", ",", " ")
        terminal.wait_for("replay ")
        terminal.press("n", " ")
        terminal.wait_for("the end of the recording")
        terminal.press("q")
        terminal.wait_for("ended with 0")
