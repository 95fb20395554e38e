"""containerd with crun, with the systemd cgroup driver and with gVisor."""
import os
import signal

import pytest

from support import MiB, cgroups, parts, shims
from support.cri import figures, messages
from support.health import assert_fresh, errors, measured, own_answer
from support.pods import BURN, IDLE, hold
from support.wait import eventually, until
from support.web import by_name

SYSTEMD = pytest.mark.systemd
COMPARED = {"cpu.usage_core_nano_seconds", "memory.usage_bytes", "memory.working_set_bytes",
            "memory.rss_bytes", "memory.page_faults"}


def assert_agree(ours, theirs):
    ours, theirs = figures(ours), figures(theirs)
    for name in COMPARED:
        assert ours[name] == pytest.approx(theirs[name], rel=0.02) and ours[name] > 0, \
            f"{name} of {ours} and {theirs}"


@pytest.mark.parametrize("handler", ["crun", pytest.param("runc-systemd", marks=SYSTEMD),
                                     pytest.param("crun-systemd", marks=SYSTEMD)])
def test_the_figures_are_containerds(containerd, cristat, new_pod, handler):
    if handler.startswith("crun"):
        parts.program("crun", "crun")
        if not cgroups.suit_crun():
            pytest.skip(cgroups.suit_crun.__doc__)
    pod = new_pod("web", handler=handler)
    writes = "dd if=/dev/zero of=/tmp/file bs=1M count=2 conv=fsync"
    large = pod.run("large", f"{writes}; {hold(24, then=f'echo ready; {IDLE}')}", memory=128 * MiB)
    small = pod.run("small")
    assert measured(own_answer(cristat, cristat.cri.containers)) == {large.id, small.id}
    large.wait_for_output("ready")

    def check():
        listed = own_answer(cristat, cristat.cri.containers)
        whole = own_answer(cristat, cristat.cri.pods)[pod.id].linux
        assert_agree(whole, containerd.cri.PodSandboxStats(id=pod.id).stats.linux)
        for container in (large, small):
            assert_agree(listed[container.id], containerd.cri.ContainerStats(id=container.id).stats)
        memory = listed[large.id].memory
        assert memory.available_bytes.value + memory.working_set_bytes.value == 128 * MiB
        assert listed[large.id].writable_layer.used_bytes.value > 2 * MiB
        assert whole.process.process_count.value == 4  # a shell, dd and sleep; and sleep
        assert whole.network.default_interface.name == "eth0"

    eventually(check, seconds=5)
    # Only what cristat read from a cgroup has its path, and it is the top one of the container's.
    folder = f"cri-containerd-{large.id}.scope" if "systemd" in handler else large.id
    assert cristat.scrape("/metrics/cadvisor").one(
        "container_memory_cache", name=large.name_label).labels["id"] == f"{pod.cgroup}/{folder}"
    small.stop()
    assert measured(own_answer(cristat, cristat.cri.containers)) == {large.id}
    capped = pod.run("capped", BURN, millicores=200)

    def check_quota():
        scrape = cristat.scrape("/metrics/cadvisor")
        assert scrape.value("container_spec_cpu_quota", name=capped.name_label) == 20_000
        assert scrape.value("container_cpu_cfs_throttled_periods_total", name=capped.name_label) > 0

    eventually(check_quota)
    assert errors(cristat.scrape()) == 0


@pytest.fixture
def sandboxed_pod(containerd, new_pod):
    parts.program("runsc", "runsc")
    pod = new_pod("sandboxed", handler="sandboxed")
    yield pod
    # The shim would never see the containers end; see tests/lab/runsc-as-runc.
    os.kill(shims.by_pod_id()[pod.id], signal.SIGKILL)
    until(lambda: all(item.state == messages.EXITED for item in
                      containerd.cri.ListContainers().items if item.pod_id == pod.id),
          "containerd to clear up after the shim")
    until(lambda: all(item.stopped for item in containerd.cri.ListPodSandbox().items
                      if item.id == pod.id), "the sandbox to stop")


def test_gvisor_gets_the_runtimes_figures_beside_the_others(containerd, cristat, new_pod,
                                                            sandboxed_pod):
    plain = new_pod("plain").run("app")
    guest = sandboxed_pod.run("app", hold(48))
    assert measured(cristat.cri.containers()) == {plain.id, guest.id}
    assert "gVisor" in guest.exec("dmesg")
    own_cgroup = cgroups.folder(guest.cgroup, "memory") / "cgroup.procs"
    assert not own_cgroup.exists() or not own_cgroup.read_text()

    def check():
        told = containerd.cri.ContainerStats(id=guest.id).stats
        assert told.memory.working_set_bytes.value > 48 * MiB
        whole = own_answer(cristat, cristat.cri.pods)[sandboxed_pod.id].linux
        shown = by_name(cristat.pod_summaries()["sandboxed"]["containers"])["app"]
        labels = {"pod": "sandboxed", "container": "app"}
        for working_set in (
            own_answer(cristat, cristat.cri.containers)[guest.id].memory.working_set_bytes.value,
            whole.containers[0].memory.working_set_bytes.value,
            whole.memory.working_set_bytes.value,
            shown["memory"]["workingSetBytes"],
            *(cristat.scrape(path).value("container_memory_working_set_bytes", **labels)
              for path in ("/metrics/resource", "/metrics/cadvisor")),
        ):
            assert working_set == pytest.approx(told.memory.working_set_bytes.value, rel=0.05)
        assert shown["cpu"]["usageCoreNanoSeconds"] == pytest.approx(
            told.cpu.usage_core_nano_seconds.value, rel=0.1)
        assert "usageNanoCores" in shown["cpu"] and shown["rootfs"]["usedBytes"] > 0

    eventually(check)
    assert_fresh(cristat, plain, guest)
    assert errors(cristat.scrape()) == 0
