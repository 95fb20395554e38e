"""cristat keeps up with containers that come and go, whether or not the calls pass through it."""
import os
import time

import grpc
import pytest

from support import SECOND, MiB
from support.containerd import IS_CRIO, RUNTIME_NAME, SOCKET
from support.cri import status_of
from support.pods import BURN, Pod
from support.wait import eventually, until


@pytest.mark.parametrize("route", ["direct", "through-cristat"])
def test_the_very_next_call_sees_each_change(containerd, start_cristat, route):
    # No sweep comes to the rescue within this test.
    cristat = start_cristat("--period=cpu=1m,memory=1m", runtime=SOCKET)
    # No event tells in time that CRI-O has stopped or removed something, so that awaits the poll.
    delay = 1.5 if IS_CRIO and route == "direct" else 0
    with Pod(containerd.cri if route == "direct" else cristat.cri, "changing") as pod:
        assert pod.id in cristat.cri.pods()
        for attempt in range(3):
            container = pod.create("app", attempt=attempt)
            assert not cristat.cri.containers()[container.id].HasField("cpu")

            pod.cri.StartContainer(id=container.id)
            stats = cristat.cri.containers()[container.id]
            assert stats.cpu.timestamp and stats.cpu.usage_core_nano_seconds.value
            assert stats.memory.timestamp and stats.memory.usage_bytes.value

            container.stop()
            time.sleep(delay)
            stats = cristat.cri.containers()[container.id]
            assert not stats.HasField("cpu") and not stats.HasField("memory")

            container.remove()
            time.sleep(delay)
            assert container.id not in cristat.cri.containers()
            assert status_of(cristat.cri.ContainerStats, id=container.id) == \
                (grpc.StatusCode.UNKNOWN if IS_CRIO else grpc.StatusCode.NOT_FOUND)
        pod.stop()
        time.sleep(delay)
        assert pod.id not in cristat.cri.pods()


@pytest.mark.v2
def test_a_restart_gives_no_absurd_rate(cristat, new_pod):
    pod = new_pod("restarting")
    for attempt in range(3):
        container = pod.run("app", BURN, attempt=attempt, millicores=500)
        samples = {}

        def sample():
            whole = cristat.cri.pods()[pod.id].linux
            own = cristat.cri.containers()[container.id].cpu
            shown, = cristat.pod_summaries()["restarting"]["containers"]
            for rate in (whole.cpu.usage_nano_cores.value, own.usage_nano_cores.value,
                         shown["cpu"].get("usageNanoCores", 0)):
                if rate > os.cpu_count() * SECOND:
                    pytest.fail(f"a rate of {rate / SECOND} cores")
            samples[own.timestamp] = own
            return len(samples) >= 3

        until(sample, "three CPU samples")
        counters = [cpu.usage_core_nano_seconds.value for cpu in samples.values()]
        assert counters == sorted(counters)
        assert counters[-1] <= time.time_ns() - container.status().created_at
        assert 0 < samples[max(samples)].usage_nano_cores.value < 0.7 * SECOND
        container.stop()


def test_a_limit_changed_in_place_is_followed(containerd, cristat, new_pod):
    container = new_pod("resized").run("app", memory=64 * MiB, swap=64 * MiB)

    def assert_limit(expected):
        memory = cristat.cri.ContainerStats(id=container.id).stats.memory
        assert memory.available_bytes.value + memory.working_set_bytes.value == expected

    assert_limit(64 * MiB)
    containerd.cri.UpdateContainerResources(id=container.id, limits={"memory": 96 * MiB})
    eventually(lambda: assert_limit(96 * MiB))


def test_descriptors_are_given_back(cristat, new_pod):
    def held_for(pod):
        folder = f"/proc/{cristat.child.pid}/fd"
        return [fd for fd in os.listdir(folder) if pod.uid in os.path.realpath(f"{folder}/{fd}")]

    pod = new_pod("passing")
    pod.run("app")
    until(lambda: held_for(pod), "cristat to open the pod's files")
    pod.remove()
    until(lambda: not held_for(pod), "cristat to close them")


def test_a_containers_environment_goes_nowhere(cristat, new_pod):
    container = new_pod("secretive").run("app", env={"PASSWORD": "hunter2-secret"})
    assert "hunter2" not in str(cristat.cri.containers()[container.id])
    assert "hunter2" not in cristat.text("/stats/summary") + cristat.log()


def test_containerd_is_found_without_being_named(start_cristat, new_pod):
    container = new_pod("found").run("app")
    cristat = start_cristat(runtime="auto")
    assert cristat.cri.Version().runtime_name == RUNTIME_NAME
    assert container.id in cristat.cri.containers()


def test_stats_come_back_after_containerd_restarts(containerd, cristat, new_pod):
    pod = new_pod("surviving")
    old = pod.run("old")
    containerd.stop()
    containerd.start()
    new = pod.run("new")
    until(cristat.cri.answers, "cristat to reach containerd")
    assert cristat.cri.containers().keys() == {old.id, new.id}
