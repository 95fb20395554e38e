"""What happens to a container's memory between two samples, in events, history and advice."""
import json
import os
import pathlib

import pytest

from support import MiB, recording
from support.containerd import SOCKET
from support.pods import IDLE
from support.wait import eventually, until


def spike(mebibytes):
    return f"dd if=/dev/zero of=/dev/null bs={mebibytes}M count=1"


@pytest.fixture
def folder(start_cristat, tmp_path):
    """That of a running agent, which has begun to record."""
    start_cristat(f"--record-dir={tmp_path}", runtime=SOCKET)
    eventually(lambda: recording.recorded_seconds(tmp_path))
    return tmp_path


def events(folder, kind):
    return [event for event in recording.lines("events", folder) if event["kind"] == kind]


def await_sample(folder, name):
    until(lambda: recording.table(folder).get(name, {}).get("MEM", "-") != "-", f"a row of {name}")


@pytest.mark.v2
def test_a_sudden_kill_has_the_kernels_peak_and_names_no_bystander(folder, new_pod):
    pod = new_pod("sudden")
    survivor = pod.run("survivor", memory=64 * MiB)
    victim = new_pod("fatal").run("app", f"until [ -e /tmp/go ]; do sleep 0.2; done; "
                                  f"exec {spike(200)}", memory=64 * MiB)
    for name in "lab/sudden/survivor", "lab/fatal/app":
        await_sample(folder, name)
    survivor.exec(f"{spike(200)}; true")
    victim.exec("touch /tmp/go")
    kills = until(lambda: len(found := events(folder, "oom-kill")) == 2 and found, "both kills")
    for kill in kills:
        peak = kill.get("memoryPeakBytes") or kill["podMemoryPeakBytes"]
        assert 60 * MiB < peak < 72 * MiB and "memory peaked at 6" in kill["message"]
        assert {process["name"] for process in kill.get("processes", [])[:1]} <= {"dd"}
        assert "sh (PID" not in kill["message"] and "sleep (PID" not in kill["message"]

    killed_at = recording.unix_time(kills[-1]["time"])
    until(lambda: recording.recorded_seconds(folder)[-1] > killed_at + 4, "it to live on")
    survivor.stop()
    exits = until(lambda: len(found := events(folder, "exit")) == 2 and found, "both exits")
    end, = (end for end in exits if end["container"] == "survivor")
    assert (end["exitCode"], end["reason"], end["runtimeReason"]) == (137, "Error", "OOMKilled")


def test_kills_in_the_first_second_count_in_history(folder, new_pod):
    pod = new_pod("brief")
    seen_by_runtime = 0
    for attempt in range(3):
        # The runtime must have begun to watch the cgroup, or nobody learns of the kill.
        container = pod.run("app", f"sleep 0.2; exec {spike(200)}", attempt=attempt,
                            memory=16 * MiB)
        assert container.wait_for_exit() == 137
        seen_by_runtime += container.status().reason == "OOMKilled"
        until(lambda: len(events(folder, "exit")) > attempt, "the exit")
    kills = events(folder, "oom-kill")
    assert max(1, seen_by_runtime) <= len(kills) <= 3
    assert [kill["kills"] for kill in kills] == [1] * len(
        [end for end in events(folder, "exit") if end["reason"] == "OOMKilled"])
    for first, since in enumerate(kill["time"] for kill in kills):
        for flags, row in (([], "lab/brief/app"), ([], "lab/brief"), (["--fold=namespace"], "lab")):
            assert recording.table(folder, f"--since={since}", *flags)[row]["OOM"] == str(
                len(kills) - first)


@pytest.fixture(params=["classic", "multi-generational"] if "LAB_VM" in os.environ else ["own"])
def lru(request):
    """Only the VM's kernel is switched. Debian ships it with the multi-generational LRU."""
    switch = pathlib.Path("/sys/kernel/mm/lru_gen/enabled")
    if request.param == "classic":
        switch.write_text("n")
    yield request.param
    if request.param == "classic":
        switch.write_text("y")


@pytest.mark.v2
def test_advice_covers_a_spike_and_does_not_grow_for_cache(lru, folder, new_pod):
    # With a request of CPU at its limit, a container counts as Guaranteed.
    spiky = new_pod("spiky").run("app", memory=512 * MiB, millicores=1000)
    cached = new_pod("cached").run(
        "app", "dd if=/dev/zero of=/tmp/file bs=1M count=185 conv=fsync; "
        f"for i in 1 2 3; do cat /tmp/file >/dev/null; done; echo read; {IDLE}",
        memory=200 * MiB, millicores=1000)
    await_sample(folder, "lab/spiky/app")
    spiky.exec(spike(90))
    cached.wait_for_output("read")

    def check():
        latest, = recording.lines("top", folder, "--filter=spiky")
        assert latest["pods"][0]["containers"][0]["memoryHighWaterBytes"] > 90 * MiB
        advice = json.loads(recording.read("recommend", folder, "--min-history=1s",
                                           "--start-up=0s", "-o", "json"))
        memory = {row["workload"]: row["memory"] for row in advice["containers"]}
        # Only the classic LRU makes cache active, and so part of the working set, for being read.
        if lru != "multi-generational":
            assert memory["cached"]["peakBytes"] > 180 * MiB, "the cache is not active yet"
        return memory

    memory = eventually(check)
    assert memory["cached"]["advisedLimitBytes"] == 200 * MiB
    assert not [event for event in events(folder, "near-limit") if event["resource"] == "memory"
                and "pod" in event]
    limit = memory["spiky"]["advisedLimitBytes"]
    assert 112 * MiB < limit <= 512 * MiB
    assert limit < 130 * MiB or "throttled" in memory["spiky"]["reason"]
    follower = new_pod("follower").run("app", spike(90), memory=limit)
    assert follower.wait_for_exit() == 0
