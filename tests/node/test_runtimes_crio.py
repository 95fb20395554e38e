"""CRI-O, by a stand-in that has real cgroups, overlays and network namespaces."""
import os
import threading
import time

import pytest

from support import SECOND, MiB, cgroups, crio, disk
from support.cri import RUNTIME_SERVICE
from support.health import assert_fresh, assert_reported, errors, measured, own_answer
from support.pods import hold
from support.stand_in import replying
from support.wait import eventually, until
from support.web import by_name

BRISK = "--period=network=500ms,pids=500ms,disk=500ms"
PING = "ping -q -c 3 -i 0.01 -W 1 -w 1 -s 1000 198.51.100.1 >/dev/null"


@pytest.fixture(params=["cgroupfs", "systemd"])
def runtime(request):
    with crio.Crio(request.param) as running:
        yield running


def memory_usage(cgroup):
    name = "memory.current" if cgroups.V2 else "memory.usage_in_bytes"
    return int((cgroups.folder(cgroup, "memory") / name).read_text())


@pytest.mark.parametrize("keeps_pause", [False, True], ids=["pause-dropped", "pause-kept"])
def test_the_figures_are_the_kernels(runtime, start_cristat, keeps_pause):
    pod = runtime.add_pod("web", keeps_pause=keeps_pause)
    large = pod.run("large", "dd if=/dev/zero of=/tmp/file bs=1M count=3 conv=fsync; "
                    + hold(24, then=f"{PING}; echo ready; exec sleep 9999"))
    small = pod.run("small", "echo ready; exec sleep 9999", has_many_layers=True)
    for container in (large, small):
        container.wait_for_output("ready")
    cristat = start_cristat(BRISK, runtime=crio.SOCKET)

    def check():
        whole = own_answer(cristat, cristat.cri.pods)[pod.id].linux
        listed = own_answer(cristat, cristat.cri.containers)
        assert measured(listed) == listed.keys() == {large.id, small.id}  # and no conmon
        assert {c.attributes.id for c in whole.containers} == listed.keys()
        assert 24 * MiB < listed[large.id].memory.rss_bytes.value < 28 * MiB
        assert listed[small.id].memory.rss_bytes.value < 2 * MiB
        assert whole.memory.usage_bytes.value == pytest.approx(memory_usage(pod.cgroup), rel=0.02)
        assert whole.process.process_count.value == 4  # a shell, dd and sleep; and sleep
        assert whole.network.default_interface.name == "eth0"
        assert 3000 < whole.network.default_interface.tx_bytes.value < 10_000
        for container in (large, small):
            layer = listed[container.id].writable_layer
            assert layer.used_bytes.value == disk.used_bytes(container.writable_layer)
            # CRI-O's own choice vanishes with the container, and then fails kubelet's summary.
            assert layer.fs_id.mountpoint == f"{crio.STORAGE}/overlay-images"

    eventually(check, seconds=5)
    assert by_name(cristat.pod_summaries()["web"]["containers"]).keys() == {"large", "small"}
    assert errors(cristat.scrape()) == 0

    series = cristat.scrape("/metrics/cadvisor")
    assert series.value("container_fs_usage_bytes", container="large", name=large.name_label) == \
        disk.used_bytes(large.writable_layer)
    assert series.one("container_network_transmit_bytes_total", container="POD",
                      interface="eth0", name=large.name_label.replace("large", "POD"))


def test_the_very_next_call_sees_each_change(runtime, start_cristat):
    cristat = start_cristat("--period=cpu=1m,memory=1m", runtime=crio.SOCKET)
    assert cristat.cri.containers() == {}
    pod = runtime.add_pod("changing")
    app = pod.run("app", "exec sleep 9999")
    assert measured(own_answer(cristat, cristat.cri.containers)) == {app.id}
    assert own_answer(cristat, cristat.cri.pods).keys() == {pod.id}
    app.stop()
    if runtime.driver == "cgroupfs":  # Only the poll can tell.
        time.sleep(1.5)
    assert measured(own_answer(cristat, cristat.cri.containers)) == set()


def test_the_network_is_counted_on_when_the_first_container_ends(runtime, start_cristat):
    pod = runtime.add_pod("pauseless")
    first = pod.run("first", "exec sleep 9999")
    cristat = start_cristat(BRISK, runtime=crio.SOCKET)

    def sent():
        return cristat.cri.pods()[pod.id].linux.network.default_interface.tx_bytes.value

    until(lambda: cristat.cri.pods()[pod.id].linux.HasField("network"), "the network")
    first.stop()
    before = sent()
    pod.run("second", f"{PING}; exec sleep 9999")
    until(lambda: sent() > before + 3000, "the second container's traffic")


@pytest.mark.parametrize("handler, has_cgroup", [("kata", True), ("", False)],
                         ids=["named-with-empty-cgroup", "default-without-cgroup"])
def test_a_container_in_a_vm_gets_crios_figures(runtime, start_cristat, handler, has_cgroup):
    plain = runtime.add_pod("plain").run("app", "exec sleep 9999")
    guest = runtime.add_pod("in-a-vm", handler, keeps_pause=True).run(
        "app", "", guest_usage=(7 * SECOND, 80 * MiB), has_cgroup=has_cgroup)
    cristat = start_cristat(runtime=crio.SOCKET)
    listed = own_answer(cristat, cristat.cri.containers)
    assert measured(listed) == {plain.id, guest.id}
    assert listed[guest.id].cpu.usage_core_nano_seconds.value == 7 * SECOND
    assert listed[guest.id].memory.working_set_bytes.value == 80 * MiB
    assert cristat.pod_summaries()["in-a-vm"]["containers"][0]["memory"]["workingSetBytes"] == \
        80 * MiB
    assert_fresh(cristat, plain, guest)


def delay(runtime, method, wait):
    """Has the runtime call `wait` before each answer of `method`."""
    answer = runtime.methods[RUNTIME_SERVICE + method]

    def slowly(*call):
        wait()
        yield from answer(*call)

    runtime.methods[RUNTIME_SERVICE + method] = slowly


@pytest.mark.parametrize("runtime", ["systemd"], indirect=True)
def test_a_new_container_in_a_vm_is_never_listed_without_figures(runtime, start_cristat):
    runtime.methods[RUNTIME_SERVICE + "ListContainerStats"] = replying(b"")
    delay(runtime, "ContainerStats", lambda: time.sleep(0.6))
    cristat = start_cristat(runtime=crio.SOCKET)
    guest = runtime.add_pod("in-a-vm", "kata", keeps_pause=True).run(
        "app", "", guest_usage=(7 * SECOND, 80 * MiB))
    assert measured(until(cristat.cri.containers, "its own answer")) == {guest.id}


@pytest.mark.parametrize("runtime", ["systemd"], indirect=True)
def test_a_vm_that_gives_no_stats_is_reported_and_fails_no_list(runtime, start_cristat):
    plain = runtime.add_pod("plain").run("app", "exec sleep 9999")
    guest = runtime.add_pod("in-a-vm", "kata", keeps_pause=True).run("app", "", guest_usage=())
    cristat = start_cristat("--period=disk=off", runtime=crio.SOCKET)
    assert_reported(cristat, "runtime-usage", guest.id)
    assert measured(own_answer(cristat, cristat.cri.containers)) == {plain.id}


@pytest.mark.parametrize("runtime", ["systemd"], indirect=True)
def test_a_hang_between_the_lists_and_a_status(runtime, start_cristat):
    pod = runtime.add_pod("unlucky")
    cristat = start_cristat(runtime=crio.SOCKET)
    has_hung, is_back = threading.Event(), threading.Event()
    delay(runtime, "ContainerStatus", lambda: has_hung.set() or is_back.wait(30))
    delay(runtime, "ListContainers", lambda: has_hung.is_set() and is_back.wait(30))
    app = pod.run("app", "exec sleep 9999")
    until(lambda: errors(cristat.scrape(), "inventory"), "the status call to time out")
    is_back.set()
    until(lambda: cristat.scrape("/metrics/cadvisor").find("container_cpu_usage_seconds_total",
                                                           name=app.name_label),
          "its figures", seconds=2)


@pytest.mark.parametrize("runtime", ["systemd"], indirect=True)
def test_it_is_found_without_being_named(runtime, start_cristat, tmp_path):
    (tmp_path / "run").mkdir()
    os.symlink(crio.SOCKET.parent, tmp_path / "run/crio")  # a node without containerd
    cristat = start_cristat(f"--host-root={tmp_path}", runtime="auto")
    assert cristat.cri.Version().runtime_name == "cri-o"
