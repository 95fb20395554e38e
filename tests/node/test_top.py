"""`cristat top`, in a pipe and in a real terminal."""
import json
import signal

import pytest

from support import MiB, cgroups
from support.containerd import SOCKET
from support.cristat import BINARY, run_to_end
from support.pods import BURN, IDLE, Pod, hold
from support.terminal import Terminal
from support.wait import eventually, until
from support.web import by_name


@pytest.fixture(scope="module", autouse=True)
def pods(containerd):
    with Pod(containerd.cri, "api", namespace="shop", labels={"tier": "front"}) as api, \
            Pod(containerd.cri, "cache", namespace="shop") as cache, \
            Pod(containerd.cri, "batch", namespace="jobs") as batch:
        api.run("server", BURN, millicores=200)
        api.run("pinger", "ping -i 0.1 -s 958 198.18.0.1 >/dev/null")
        cache.run("store", "dd if=/dev/zero of=/tmp/file bs=1M count=2 conv=fsync; " +
                  hold(32, then=f"echo ready; {IDLE}"), memory=64 * MiB).wait_for_output("ready")
        batch.run("greedy", "true").wait_for_exit()
        batch.run("greedy", f"dd if=/dev/zero bs=64M count=1; echo ready; {IDLE}", attempt=1,
                  memory=16 * MiB).wait_for_output("ready")
        yield


def top(*flags):
    result = run_to_end("top", *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.v2
@pytest.mark.parametrize("source", ["agent", "itself"])
def test_the_figures(cristat, source):
    agent = cristat.endpoint if source == "agent" else "none"

    def check():
        whole = json.loads(top("-o", "json", f"--agent={agent}"))
        pods = by_name(whole["pods"])
        server = by_name(pods["api"]["containers"])["server"]
        assert server["cpuCores"] == pytest.approx(0.2, rel=0.2)
        assert (server["cpuRequestCores"], server["cpuLimitCores"]) == (1, 0.2)
        assert 0.7 < server["throttledRatio"] == pods["api"]["throttledRatio"] <= 1
        assert ("cpuPressureRatio" in server) == bool(cgroups.pressure_totals("/", "cpu"))
        assert pods["api"]["txBytesPerSecond"] == pytest.approx(10_000, rel=0.25)
        store, = pods["cache"]["containers"]
        assert 32 * MiB < store["workingSetBytes"] < 40 * MiB
        assert store["memoryLimitBytes"] == 64 * MiB
        assert 2 * MiB < store["diskBytes"] <= pods["cache"]["diskBytes"] < 3 * MiB
        assert 2 * MiB <= store["writtenBytes"] < 3 * MiB and store["writtenBytesPerSecond"] == 0
        assert store["processes"][0]["name"] == "dd"
        assert server["recentThrottledRatio"] > 0.7
        # By itself it may have sampled for less than a whole period, which a peak needs.
        assert source == "itself" or server["cpuPeakCores"] > 0.15
        assert "cpuLimitCores" not in store and "throttledRatio" not in store
        assert [it["oomKills"] for it in (pods["batch"], pods["api"], whole["node"])] == [1, 0, 1]

    eventually(check)


def test_a_pipe_gets_one_table(cristat):
    heading, *rows = map(str.split, top(f"--agent={cristat.endpoint}", "--sort=name").splitlines())
    assert [row[0] for row in rows] == [
        "lab-node", "jobs/batch", "jobs/batch/greedy", "shop/api", "shop/api/pinger",
        "shop/api/server", "shop/cache", "shop/cache/store"]
    assert {len(row) for row in rows} == {len(heading)}


def test_namespaces_and_labels_select_pods(cristat):
    def pods(*flags):
        document = json.loads(top(f"--agent={cristat.endpoint}", "-o", "json", *flags))
        return by_name(document["pods"]).keys()

    assert pods("-n", "shop") == {"api", "cache"}
    misspelt = run_to_end("top", f"--agent={cristat.endpoint}", "-n", "sho")
    assert misspelt.returncode == 1 and 'namespace "sho" was not found' in misspelt.stderr
    assert pods("-l", "tier in (front, back)") == {"api"}
    assert pods("-l", "tier!=front", "-n", "shop") == {"cache"}


def names(terminal):
    return [line[1:].split()[0] for line in terminal.lines()[3:-1] if line and line[1] != "("]


def test_keys_resizing_and_leaving(cristat, tmp_path):
    def expect(*wanted):
        until(lambda: names(terminal) == list(wanted), wanted)

    with Terminal(tmp_path, BINARY, "top", f"--agent={cristat.endpoint}",
                  width=170) as terminal:
        terminal.wait_for("pods 3  containers 4")
        terminal.wait_for("█")
        assert names(terminal)[:3] == ["shop/api", "server", "pinger"]
        assert "(outside pods)" in terminal.lines()[3]
        assert "31m" in terminal.lines("-e")[4].replace(" 31m", ""), "throttling is not red"
        terminal.press("f", "Left")
        expect("jobs/batch", "shop/api", "shop/cache")
        terminal.press("r", "/", "SHOP", "Enter")
        expect("shop/cache", "shop/api")
        terminal.press("Escape")
        expect("shop/cache", "shop/api", "jobs/batch")
        terminal.press("f")
        expect("shop/pod/cache", "shop/pod/api", "jobs/pod/batch")
        terminal.press("f")
        expect("shop", "jobs")

        terminal.run("resize-window", "-x", 180, "-y", 20)
        until(lambda: "TX/s" in terminal.lines()[1], "every column")
        assert "RESTARTS" in terminal.lines()[1] and "STATUS" not in terminal.lines()[1]
        terminal.run("resize-window", "-x", 60, "-y", 5)
        until(lambda: names(terminal) == ["shop"], "the smaller screen")
        assert "TX/s" not in terminal.lines()[1] and "MEM/LIM" in terminal.lines()[1]
        terminal.press("Down", "Down")
        expect("jobs")
        terminal.press("q")
        terminal.wait_for("ended with 0")
        terminal.wait_for(" echo ")


def test_no_color_an_agent_that_goes_and_comes_and_an_interrupt(start_cristat, tmp_path):
    cristat = start_cristat("--read-only", runtime=SOCKET)
    with Terminal(tmp_path, "env", "NO_COLOR=1", f"CRISTAT_LISTEN={cristat.endpoint}", BINARY,
                  "top") as terminal:
        terminal.wait_for(f"from {cristat.endpoint}")
        assert "\x1b" not in "".join(terminal.lines("-e"))
        cristat.stop(signal.SIGKILL)
        terminal.wait_for("no answer for")
        assert "shop/api" in names(terminal)
        cristat.start()
        terminal.wait_for("pods 3")
        # No shell could resume it. What is typed just as it is suspended is dropped.
        terminal.press("C-z")
        until(lambda: terminal.press("End") or terminal.lines()[2][0] != "›", "a key to work")
        terminal.press("C-c")
        terminal.wait_for("ended with 0")
