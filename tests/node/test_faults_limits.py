"""cristat is short of threads, memory or inotify watches, or one of its threads hangs."""
import contextlib

import pytest

from support import KiB, MiB, cgroups, footprint, threads
from support.containerd import RUNTIME_NAME, SOCKET
from support.cri import RUNTIME_SERVICE, Cri, messages
from support.cristat import Cristat, run_to_end
from support.health import assert_problem, has_problem, measured
from support.process import run
from support.raw_calls import RudeCaller
from support.stand_in import StandIn, give_containers, replying
from support.wait import SLOWDOWN, until


def test_under_any_limit_on_threads_it_names_the_limit_or_works(tmp_path):
    def attempt(limit, command="serve"):
        with cgroups.limited("pids", "pids.max", limit) as under:
            result = run_to_end(command, under=under, env={
                "CRISTAT_LISTEN": f"unix://{tmp_path}/cri.sock", "CRISTAT_HTTP": "127.0.0.1:1"})
        line, = result.stderr.splitlines()
        assert result.returncode == 1 and "pids.max" in line and f"only {limit}:" in line
        return int(line.partition("the ")[2].split()[0])

    needed = attempt(1)
    assert {attempt(limit) for limit in range(2, needed)} == {needed}
    assert attempt(3, "check") < attempt(3, "top") < needed
    with cgroups.limited("pids", "pids.max", needed) as under, \
            Cristat(runtime=SOCKET, under=under) as cristat:
        assert cristat.cri.Version().runtime_name == RUNTIME_NAME
        assert cristat.cri.containers() == {}


@pytest.mark.v2
@pytest.mark.parametrize("method", ["ListContainerStats", "ListContainers", "StreamContainers"])
def test_a_client_that_reads_no_reply_cannot_get_it_killed(tmp_path, method):
    limit = "memory.max" if cgroups.V2 else "memory.limit_in_bytes"
    query = messages.ContainerQuery(filter={"labels": {"app": "web"}}).SerializeToString()
    with StandIn(tmp_path / "runtime.sock") as runtime, \
            cgroups.limited("memory", limit, 256 * MiB) as under:
        give_containers(runtime, 128, 8 * KiB)  # That makes 1 MiB for each reply.
        runtime.methods[RUNTIME_SERVICE + "StreamContainers"] = replying(bytes(MiB))
        with Cristat(runtime=runtime.socket, under=under) as cristat, \
                RudeCaller(cristat.socket) as caller:
            for _ in range(600):
                caller.call(RUNTIME_SERVICE + method, query)
            until(lambda: len(caller.ended()) > 400, "the refusals", seconds=60)
            assert len(cristat.cri.containers()) == len(cristat.cri.ListContainers().items) == 128
            print(f"its peak was {footprint.peak_bytes(cristat.child.pid) // MiB} MiB")
            assert footprint.peak_bytes(cristat.child.pid) < 192 * MiB
            assert has_problem(cristat, "cri-clients")


def test_without_inotify_each_list_is_whole_and_it_says_so(start_cristat, new_pod):
    # The limit is that of a user namespace of its own, and not the machine's.
    setting = "/proc/sys/user/max_inotify_watches"
    pod = new_pod("unwatched")
    cristat = start_cristat(runtime=SOCKET, under=[
        "unshare", "--map-root-user", "sh", "-c", f'echo 0 >{setting} && exec "$@"', "sh"])
    for number in range(6):
        assert pod.run(f"app-{number}").id in measured(cristat.cri.containers())
    assert footprint.inotify_watches(cristat.child.pid) == 0
    assert assert_problem(cristat, "inotify") == "warn"

    run("nsenter", "--user", "--preserve-credentials", "-t", cristat.child.pid, "sh", "-c",
        f"echo 8192 >{setting}")
    until(lambda: not has_problem(cristat, "inotify"), "it to mend itself", seconds=10)
    assert footprint.inotify_watches(cristat.child.pid) > 0


def test_a_watch_that_hangs_holds_up_no_call(start_cristat, new_pod):
    cristat = start_cristat(runtime=SOCKET)
    with threads.hanging_in(cristat.child.pid, "inventory", "inotify_add_watch") as hangs, \
            contextlib.closing(Cri(cristat.socket)) as kubelet:
        app = new_pod("late").run("app")
        until(hangs, "the watch to hang")
        for _ in range(3):
            listed, = kubelet.ListContainerStats(deadline=3 * SLOWDOWN).stats
            assert listed.attributes.id == app.id
            assert kubelet.Version(deadline=SLOWDOWN).runtime_name == RUNTIME_NAME
        kubelet.StopContainer(id=app.id, deadline=5 * SLOWDOWN)
        assert hangs()
