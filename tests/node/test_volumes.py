"""Persistent volumes are measured by statfs, and a mount that hangs harms nothing else."""
import pathlib
import time

import pytest

from support import MiB
from support.containerd import SOCKET
from support.health import assert_reported, errors
from support.mounts import hung_mount, mounted
from support.wait import SLOWDOWN, eventually, until
from support.web import by_name


def volumes(cristat, pod):
    return by_name(cristat.pod_summaries()[pod.name]["volume"])


def test_a_persistent_volume(start_cristat, new_pod):
    pod = new_pod("stateful")
    pod.run("app")
    cristat = start_cristat("--period=disk=1s", runtime=SOCKET)
    pod.volume("csi", "not-mounted-yet").joinpath("mount").mkdir()
    with mounted(pod.volume("csi", "data") / "mount", "tmpfs", "size=16m,nr_inodes=100") as folder:
        (folder / "file").write_bytes(b"x" * 5 * MiB)

        def check():
            volume = volumes(cristat, pod)["data"]
            del volume["time"]
            assert volume == {"name": "data", "capacityBytes": 16 * MiB, "usedBytes": 5 * MiB,
                              "availableBytes": 11 * MiB, "inodes": 100, "inodesUsed": 2,
                              "inodesFree": 98}
            # Counting it could get the pod evicted.
            assert cristat.pod_summaries()[pod.name]["ephemeral-storage"]["usedBytes"] < MiB

        eventually(check)
        assert "usedBytes" not in volumes(cristat, pod).get("not-mounted-yet", {})


@pytest.mark.parametrize("restart", [False, True], ids=["while-running", "at-start"])
def test_a_hung_mount_costs_only_its_own_figures(start_cristat, new_pod, tmp_path, restart):
    pod = new_pod("unlucky")
    app = pod.run("app")
    scratch = pod.volume("empty-dir", "scratch")
    # At exit, LeakSanitizer halts every thread, and would wait for ever for one that is stuck.
    cristat = start_cristat("--period=disk=1s", runtime=SOCKET,
                            env={"LSAN_OPTIONS": "detect_leaks=0"} if restart else None)
    with mounted(pod.volume("csi", "sound") / "mount", "tmpfs", "size=16m") as sound, \
            hung_mount(pod.volume("csi", "hung") / "mount", tmp_path) as stuck_calls:
        until(stuck_calls, "cristat to touch the mount")
        if restart:
            assert cristat.stop() == 0
            cristat = start_cristat("--period=disk=1s", runtime=SOCKET)  # with a log of its own

        for size in (MiB, 2 * MiB, 3 * MiB):
            for folder in (sound, scratch, pathlib.Path(app.writable_layer())):
                (folder / "file").write_bytes(b"x" * size)

            def check():
                asked = time.monotonic()
                found = volumes(cristat, pod)
                if time.monotonic() - asked > 2 * SLOWDOWN:
                    pytest.fail("the summary waited for the mount")
                assert "usedBytes" not in found.get("hung", {})
                assert found["sound"]["usedBytes"] == size
                assert found["scratch"]["usedBytes"] >= size
                assert cristat.cri.containers()[app.id].writable_layer.used_bytes.value >= size

            eventually(check)
        assert stuck_calls() == 1
        assert_reported(cristat, "filesystems", pod.uid, "does not answer")


def test_a_network_filesystem_on_or_in_an_empty_dir_is_never_touched(start_cristat, new_pod,
                                                                     tmp_path_factory):
    pod = new_pod("with-sidecar")
    app = pod.run("app")
    bucket, scratch = (pod.volume("empty-dir", name) for name in ("bucket", "scratch"))
    with hung_mount(bucket, tmp_path_factory.mktemp("on")) as calls_on, \
            hung_mount(scratch / "inner", tmp_path_factory.mktemp("in"), owner=1000) as calls_in:
        cristat = start_cristat("--period=disk=1s", runtime=SOCKET)
        for size in (MiB, 2 * MiB):
            for folder in (scratch, pathlib.Path(app.writable_layer())):
                (folder / "file").write_bytes(b"x" * size)

            def check():
                assert volumes(cristat, pod).keys() == {"scratch"}
                assert volumes(cristat, pod)["scratch"]["usedBytes"] >= size
                assert cristat.cri.containers()[app.id].writable_layer.used_bytes.value >= size

            eventually(check)
        assert (calls_on(), calls_in(), errors(cristat.scrape())) == (0, 0, 0)
