"""What happens between two samples: who was killed, whose memory was short, and what a job used."""
import contextlib
import os
import re
import time

import pytest

from support import MiB, cgroups, recording, workload
from support.containerd import SOCKET
from support.cristat import AS_SHIPPED, Cristat
from support.process import frozen
from support.threads import hanging_in
from support.wait import until

pytestmark = pytest.mark.bpf
# Prints the PID, as the node sees it, of a process that then takes too much.
GREEDY = "sh -c 'echo pid $$; exec dd if=/dev/zero of=/dev/null bs=%dM count=1'"


@pytest.fixture(scope="module")
def agent(containerd, folder):
    with Cristat(f"--record-dir={folder}", runtime=SOCKET, under=AS_SHIPPED) as running:
        until(lambda: list(folder.iterdir()), "the recording to begin")
        yield running


@pytest.fixture
def events(agent, folder):
    """Gives a function that waits for that many events of a container, and returns them."""
    def wait(app, kind, count=1):
        def found():
            own = [event for event in recording.lines("events", folder)
                   if (event["kind"], event.get("pod"), event.get("container"))
                   == (kind, app.pod.name, app.name)]
            return len(own) >= count and own

        own = until(found, f"{count} of {kind}", seconds=30)
        assert len(own) == count and all(event["message"] in agent.log() for event in own)
        return own

    return wait


@contextlib.contextmanager
def limit_on(cgroup, limit):
    files = ("memory.max", "memory.swap.max") if cgroups.V2 else (
        "memory.limit_in_bytes", "memory.memsw.limit_in_bytes")
    paths = [cgroups.folder(cgroup, "memory") / name for name in files]
    for path, value in zip(paths, (limit, 0 if cgroups.V2 else limit)):
        path.write_text(str(value))
    try:
        yield
    finally:
        for path in reversed(paths):
            path.write_text("max" if cgroups.V2 else "-1")


def test_each_short_lived_victim_is_named(new_pod, events):
    app = new_pod("five", host_pid=True).run("app", memory=48 * MiB)
    pids = []
    for count in range(1, 6):
        pids.append(int(app.exec(GREEDY % 64 + "; true").split()[1]))
        kills = events(app, "oom-kill", count)
    for kill, pid in zip(kills, pids):
        assert re.match(rf"dd \(PID {pid}\) was killed for lack of memory at the container's "
                        r"limit; dd held 4\dMi; the container's memory peaked at 48Mi of 48Mi$",
                        kill["message"])
        assert (kill["victim"], kill["victimPid"], kill["shortage"]) == ("dd", pid, "container")
        assert 40 * MiB < kill["victimBytes"] == kill["processes"][0]["rssBytes"] < 50 * MiB


@pytest.mark.parametrize("shortage", ["pod", "node"])
def test_a_limit_above_the_container_is_told_from_its_own(new_pod, events, shortage):
    pod = new_pod(f"short-{shortage}")
    app = pod.run("app", memory=200 * MiB)
    # An earlier kill at its own limit must not colour the later one.
    app.exec(GREEDY % 220 + "; true")
    assert events(app, "oom-kill")[0]["shortage"] == "container"
    with limit_on(pod.cgroup if shortage == "pod" else "/kubepods", 64 * MiB):
        app.exec(GREEDY % 100 + "; true")
        kill = events(app, "oom-kill", 2)[1]
    assert (kill["victim"], kill["shortage"]) == ("dd", shortage)


@pytest.mark.vm
def test_a_kill_for_the_whole_machine_says_node(agent, new_pod, events):
    available = int(re.search(r"MemTotal: +(\d+)", open("/proc/meminfo").read())[1]) // 1024
    os.system("swapoff -a")
    try:
        app = new_pod("whole-machine").run(
            "app", f"(echo 1000 >/proc/self/oom_score_adj; exec tail -c {available}m /dev/zero); "
                   "exec sleep 9999")
        kill, = events(app, "oom-kill")
    finally:
        os.system("swapon /dev/vdb")
    assert (kill["victim"], kill["shortage"]) == ("tail", "node")
    scrape = agent.scrape("/metrics/cadvisor")
    assert scrape.value("container_oom_events_total", pod="whole-machine", container="app") == 1
    assert scrape.value("container_oom_events_total", id="/") == 0


def test_the_victim_is_named_though_the_reader_of_the_hooks_stalls(agent, new_pod, events):
    """That happens by chance on a node that is out of memory."""
    app = new_pod("stalled").run("app", memory=32 * MiB)
    with hanging_in(agent.child.pid, "oom-kills", "futex") as hangs:
        until(hangs, "the thread to hang")
        app.exec(GREEDY % 64 + "; true")
        time.sleep(4)
    kill, = events(app, "oom-kill")
    assert kill["victim"] == "dd"


def test_a_container_that_dies_at_once_has_its_victim_and_its_peak(new_pod, events):
    app = new_pod("at-once").run("app", "exec dd if=/dev/zero of=/dev/null bs=64M count=1",
                                 memory=32 * MiB)
    kill, = events(app, "oom-kill")
    assert (kill["victim"], kill["shortage"], kill["kills"]) == ("dd", "container", 1)
    end, = events(app, "exit")
    assert end["signal"] == "SIGKILL"
    assert kill["memoryPeakBytes"] == end["memoryPeakBytes"] == pytest.approx(32 * MiB, abs=MiB)


@pytest.mark.skipif(not cgroups.V2, reason="only cgroup v2 kills a container as a whole")
def test_of_a_container_killed_as_a_whole_the_chosen_one_is_named(new_pod, events):
    app = new_pod("as-a-whole").run(
        "app", f"sleep 999 & sleep 999 & until [ -e /tmp/go ]; do sleep 0.1; done; {GREEDY % 64}",
        memory=32 * MiB)
    (cgroups.folder(app.cgroup, "memory") / "memory.oom.group").write_text("1")
    open(f"/proc/{app.pid()}/root/tmp/go", "w").close()
    events(app, "exit")
    kill, = events(app, "oom-kill")
    assert (kill["kills"], [process["name"] for process in kill["processes"]]) == (1, ["dd"])


def test_a_short_job_has_all_its_cpu_time(new_pod, events):
    pod = new_pod("job")

    def used_by_pod():
        if cgroups.V2:
            return cgroups.keyed(pod.cgroup, "", "cpu.stat")["usage_usec"] / 1e6
        usage = cgroups.folder(pod.cgroup, cgroups.CPUACCT) / "cpuacct.usage"
        return int(usage.read_text()) / 1e9

    until(lambda: used_by_pod() == used_by_pod(), "the pause container to settle")
    before = used_by_pod()
    end, = events(workload.run(pod, "app", "burn 640"), "exit")
    assert 0.64 <= end["cpuSeconds"] == pytest.approx(used_by_pod() - before, abs=0.02)
    assert "at least" not in end["message"] and "signal" not in end


@pytest.mark.parametrize("script, code, name", [
    ("exit 137", 137, None), ("sleep 99 & kill -9 $!; wait; exit 137", 137, None),
    ("kill -SEGV $$", 139, "SIGSEGV")])
def test_a_signal_is_told_from_an_exit_code(new_pod, events, script, code, name):
    # Process 1 of a namespace cannot signal itself.
    app = new_pod(f"signal-{len(script)}", host_pid=True).run("app", script)
    end, = events(app, "exit")
    assert (end["exitCode"], end.get("signal")) == (code, name)


def test_a_flood_of_removed_cgroups_is_counted_and_leaves_room_for_a_victim(agent, new_pod, events):
    app = new_pod("flooded").run("app", memory=32 * MiB)
    until(lambda: agent.scrape().find("cristat_container_memory_working_set_bytes", pod="flooded"),
          "a sample")
    assert agent.scrape().value("cristat_bpf_lost_events_total") == 0
    flood = cgroups.folder("/" + "x" * 250, "memory")
    with frozen(agent.child.pid):
        for _ in range(1000):
            flood.mkdir()
            flood.rmdir()
        app.exec(GREEDY % 64 + "; true")
    assert events(app, "oom-kill")[0]["victim"] == "dd"
    assert 200 < agent.scrape().value("cristat_bpf_lost_events_total") < 1000
