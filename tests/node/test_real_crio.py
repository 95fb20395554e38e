"""What only a real CRI-O shows. Run these with LAB_RUNTIME=crio, which needs it on PATH."""
import time

import pytest

from support import MiB, cgroups, disk, threads
from support.containerd import IS_CRIO, LAB, SOCKET, node_folder
from support.health import errors, measured, own_answer
from support.images import import_variant
from support.pods import BURN, IDLE, hold
from support.wait import eventually, until

pytestmark = pytest.mark.skipif(not IS_CRIO, reason="needs LAB_RUNTIME=crio; no package has CRI-O")


def test_a_layer_that_its_mount_names_by_a_relative_path(cristat, new_pod):
    # With just so many, the mount's options fit into a page only if the writable layer's paths are
    # relative. With more, CRI-O names the others by descriptors, and makes those paths whole again.
    import_variant("lab.test/layered:1", more_layers=59)
    app = new_pod("layered").run("app", image="lab.test/layered:1")
    app.exec("dd if=/dev/zero of=/tmp/file bs=1M count=3 conv=fsync")
    assert not app.writable_layer().startswith("/")
    layer = f"/var/lib/containers/storage/overlay/{app.writable_layer()}"

    def check():
        used = cristat.scrape().value("cristat_container_disk_usage_bytes", pod="layered")
        assert used == disk.used_bytes(layer) > 3 * MiB

    eventually(check)


def test_in_side_mode_it_is_not_made_to_walk_a_layer_every_ten_seconds(start_cristat, new_pod):
    def counted_at():
        return cristat.pod_summaries()["unhurried"]["containers"][0]["rootfs"]["time"]

    new_pod("unhurried").run("app")
    cristat = start_cristat("--period=disk=1s", runtime=SOCKET)
    with threads.hanging_in(cristat.child.pid, "disk", "%file") as hangs:
        until(hangs, "the disk thread to hang")
        own = eventually(counted_at)
        until(lambda: counted_at() != own, "CRI-O's count", seconds=20)
        first = counted_at()
        time.sleep(15)
        assert counted_at() == first


@pytest.fixture
def systemd_driver(containerd):
    settings = node_folder() / "crio.d/systemd.conf"
    settings.write_text(f"""
        [crio.runtime]
        cgroup_manager = "systemd"
        [crio.runtime.runtimes.crun-systemd]
        runtime_path = "{LAB}/crun-for-crio"
        monitor_path = "/usr/bin/conmon"
        monitor_cgroup = "pod"
        """)
    containerd.stop()
    containerd.start()
    yield
    settings.unlink()
    containerd.stop()
    containerd.start()


@pytest.mark.systemd
def test_its_defaults_of_crun_and_the_systemd_driver(systemd_driver, cristat, new_pod):
    pod = new_pod("web", handler="crun-systemd")
    app = pod.run("app", hold(24, then=f"echo ready; {IDLE}"), memory=128 * MiB)
    capped = pod.run("capped", BURN, millicores=200)
    app.wait_for_output("ready")
    scope = f"{pod.cgroup}/crio-{app.id}.scope"

    def check():
        listed = own_answer(cristat, cristat.cri.containers)
        assert measured(listed) == listed.keys() == {app.id, capped.id}
        assert listed[app.id].memory.usage_bytes.value == pytest.approx(
            int((cgroups.folder(scope, "memory") / "memory.current").read_text()), rel=0.02)
        scrape = cristat.scrape("/metrics/cadvisor")
        limit = scrape.one("container_spec_memory_limit_bytes", name=app.name_label)
        assert (limit.value, limit.labels["id"]) == (128 * MiB, scope)
        assert scrape.value("container_cpu_cfs_throttled_periods_total", name=capped.name_label) > 0
        assert scrape.one("container_network_receive_bytes_total", pod="web", container="POD")

    eventually(check)
    before = errors(cristat.scrape())  # The runtime's restart has caused some.
    time.sleep(3)
    assert errors(cristat.scrape()) == before
