"""What the recording does for a restart, and what a bad disk may do to the agent."""
import contextlib
import glob
import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from support import KiB, MiB, parts, recording
from support.containerd import SOCKET
from support.cristat import BINARY, DYNAMIC_BINARY, Cristat
from support.health import assert_fresh, assert_problem, has_problem, own_answer
from support.mounts import hung_mount, mounted
from support.pods import IDLE, hold
from support.process import Process
from support.terminal import Terminal
from support.wait import eventually, until


@pytest.mark.v2
def test_peaks_reservations_and_oom_totals_survive_a_kill(start_cristat, new_pod, tmp_path):
    cristat = start_cristat(f"--record-dir={tmp_path}", runtime=SOCKET)
    pod = new_pod("eventful")
    killed = pod.run("app", "sleep 2; exec dd if=/dev/zero bs=64M count=1", memory=16 * MiB)
    killed.wait_for_exit()
    until(lambda: cristat.scrape().value("cristat_pod_oom_kills_total"), "the first kill")
    killed.remove()
    app = pod.run("app", f"sleep 2; dd if=/dev/zero bs=128M count=1; {hold(48, 'sleep 3')}; "
                  f"timeout 3 md5sum /dev/zero; echo calm; {IDLE}", attempt=1, memory=64 * MiB)
    app.wait_for_output("calm")

    def figures():
        scrape = cristat.scrape()
        return {name: scrape.value(f"cristat_{name}", pod=pod.name) for name in (
            "container_oom_kills_total", "container_memory_peak_working_set_bytes",
            "pod_cpu_peak_cores", "pod_memory_reservation_bytes", "pod_cpu_reservation_cores")}

    calm_at = time.time()
    until(lambda: recording.recorded_seconds(tmp_path)[-1] > calm_at + 1, "the seconds since")
    before = figures()
    assert before["container_oom_kills_total"] == 2 and before["pod_cpu_peak_cores"] > 0.3
    assert before["pod_memory_reservation_bytes"] > 40 * MiB
    cristat.stop(signal.SIGKILL)
    cristat.start()

    def check():
        assert figures() == pytest.approx(before, rel=0.1)

    eventually(check, seconds=5)
    restarted_at = time.time()
    until(lambda: recording.recorded_seconds(tmp_path)[-1] > restarted_at, "new seconds")
    events = recording.lines("events", tmp_path)
    assert [event["kind"] for event in events].count("oom-kill") == 2
    assert [event["exitCode"] for event in events if event["kind"] == "exit"] == [137]
    assert recording.table(tmp_path)["lab/eventful/app"]["OOM"] == "2"


@pytest.fixture(scope="module")
def short_of_room(tmp_path_factory):
    """Three nearly full disks and the agents that record on them, each by name."""
    folder, disks, agents = tmp_path_factory.mktemp("disks"), {}, {}
    with contextlib.ExitStack() as stack:
        for name in "lasting", "brief", "hopeless":
            disk = disks[name] = stack.enter_context(mounted(folder / name, "tmpfs", "size=100m"))
            (disk / "recording").mkdir()
            for number in range(1, 21):
                (disk / f"recording/seconds-{number:012}-{number}.v1").write_bytes(bytes(MiB))
            (disk / "filler").write_bytes(bytes(70 * MiB))
            agents[name] = stack.enter_context(Cristat(
                f"--record-dir={disk}/recording",
                *(["--record-keep-free=40%"] if name == "hopeless" else [])))
            if name == "brief":
                until((disk / "recording/journal.v1").exists, "the first block")
                (disk / "filler").unlink()
        yield disks, agents


# An agent gives room back only after a minute, which passes while the tests up to the last one run.
@pytest.mark.usefixtures("short_of_room")
def test_a_hung_disk_delays_nothing(start_cristat, new_pod, tmp_path):
    app = new_pod("unmoved").run("app")
    with hung_mount(tmp_path / "disk", tmp_path) as stuck_calls:
        cristat = start_cristat(f"--record-dir={tmp_path}/disk/recording", runtime=SOCKET,
                                env={"LSAN_OPTIONS": "detect_leaks=0"})
        assert assert_problem(cristat, "recording", "does not answer") == "warn"
        assert_fresh(cristat, app)
        assert app.id in own_answer(cristat, cristat.cri.containers)
        assert stuck_calls() == 1 and cristat.stop() == 0


def test_a_full_disk_loses_nothing_if_room_comes_soon(start_cristat, new_pod, tmp_path):
    app = new_pod("unmoved").run("app")
    with mounted(tmp_path / "disk", "tmpfs", "size=64m") as disk:
        cristat = start_cristat(f"--record-dir={disk}/recording", runtime=SOCKET)
        eventually(lambda: recording.recorded_seconds(disk / "recording"))
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)
        until(lambda: has_problem(cristat, "recording"), "the problem", seconds=70)
        until(lambda: "No space left" in cristat.log(), "its cause")
        assert_fresh(cristat, app)
        (disk / "filler").unlink()
        freed_at = time.time()
        until(lambda: recording.recorded_seconds(disk / "recording")[-1] > freed_at, "new seconds")
        seconds = recording.recorded_seconds(disk / "recording")
        assert len(seconds) == seconds[-1] - seconds[0] + 1 and cristat.stop() == 0


def test_huge_labels_take_no_room_from_other_pods(start_cristat, new_pod, tmp_path):
    random_bytes = random.Random(1).randbytes
    labels = {random_bytes(10).hex(): random_bytes(30).hex() for _ in range(11_000)}
    for number in range(3):
        pod = new_pod(f"huge-{number}", namespace="noisy", labels=labels | {"app": "huge"})
    start_cristat(f"--record-dir={tmp_path}", "--record-size=8Mi", runtime=SOCKET)
    eventually(lambda: recording.recorded_seconds(tmp_path))
    pod.run("app", "sleep 1; exec dd if=/dev/zero bs=64M count=1", memory=16 * MiB).wait_for_exit()
    ended_at = time.time()
    until(lambda: recording.recorded_seconds(tmp_path)[-1] > ended_at + 4, "more blocks")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 64 * KiB
    assert len(recording.table(tmp_path, "-l", "app=huge", "--fold=pod")) == 1 + 3
    kinds = [event["kind"] for event in recording.lines("events", tmp_path, "-l", "app=huge")]
    assert kinds.count("over-share") == 3 and "exit" in kinds


def test_a_folder_that_is_removed_or_moved_is_made_again(start_cristat, tmp_path):
    folder = tmp_path / "recording"
    start_cristat(f"--record-dir={folder}")
    for take_away in shutil.rmtree, lambda path: path.rename(tmp_path / "old"), None:
        eventually(lambda: recording.recorded_seconds(folder))
        if take_away:
            take_away(folder)


def test_a_step_back_of_the_clock(start_cristat, tmp_path):
    library = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1") or \
        parts.lacking("needs libfaketime")
    parts.program(DYNAMIC_BINARY, "./dev test")
    offset, draft, folder = tmp_path / "offset", tmp_path / "draft", tmp_path / "recording"
    offset.write_text("+0\n")
    cristat = start_cristat(f"--record-dir={folder}", binary=DYNAMIC_BINARY, env={
        "LD_PRELOAD": library[0], "FAKETIME_TIMESTAMP_FILE": str(offset), "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0"})
    eventually(lambda: recording.recorded_seconds(folder))
    draft.write_text("-3600\n")
    draft.rename(offset)
    until(lambda: "clock-step" in cristat.log(), "the event")
    assert cristat.stop() == 0
    seconds = recording.recorded_seconds(folder)
    steps = sorted(after - before for before, after in zip(seconds, seconds[1:]))
    assert steps[0] == pytest.approx(-3599, abs=1) and set(steps[1:]) == {1}


def test_following_events_and_a_live_view_with_a_past(start_cristat, new_pod, tmp_path):
    folder = tmp_path / "recording"
    pod = new_pod("short")
    pod.run("busy", "md5sum /dev/zero", millicores=200)
    cristat = start_cristat(f"--record-dir={folder}", runtime=SOCKET)
    follower = Process("follower")
    follower.command = [BINARY, "events", "--follow", f"--agent={cristat.endpoint}"]
    follower.is_up = lambda: True
    until(lambda: len(recording.recorded_seconds(folder)) > 12, "a past")
    with follower:
        for attempt in range(2):
            pod.run("job", f"sleep 1; exit {7 + attempt}", attempt=attempt)
            until(lambda: f"code {7 + attempt}" in follower.log(), "the exit")
        assert follower.log().count("lab/short/job: cause unknown: ended") == 2

    with Terminal(tmp_path, BINARY, "top", f"--agent={cristat.endpoint}") as terminal:
        terminal.wait_for("lab/short")
        chart = next(line for line in terminal.lines() if "lab/short" in line).split()[-1]
        assert len(chart) >= 3 and set(chart) <= set("▃▄▅▆▇█")
        terminal.press("E")
        terminal.wait_for("ended with code 8")
        terminal.press("n")
        terminal.wait_for("cristat top  pods 1")


def test_room_is_given_back_only_if_that_helps_and_the_need_lasts(short_of_room):
    def old_files(disk):
        return [path.name for path in sorted(disk.glob("recording/seconds-*"))
                if path.stat().st_size == MiB]

    disks, agents = short_of_room
    lasting = disks["lasting"]
    until(lambda: (space := os.statvfs(lasting)).f_bavail > 0.16 * space.f_blocks, "room",
          seconds=90)
    assert len(old_files(lasting)) == 12 and old_files(lasting)[-1].endswith("-20.v1")
    event, = until(lambda: [event for event in recording.lines("events", lasting / "recording")
                            if event["kind"] == "removed"], "the event")
    assert (event["removed"], event["removedBytes"]) == ("seconds", 8 * MiB)
    assert event["message"] in agents["lasting"].log()
    # Without growing, a recording goes on in place of its oldest file.
    assert len(old_files(disks["hopeless"])) >= 19 and len(old_files(disks["brief"])) == 20
