"""Storage figures, which kubelet evicts by, are never stale in silence and never partial."""
import contextlib
import os
import pathlib
import shutil
import subprocess
import time

import pytest

from support import SECOND, MiB, disk, threads
from support.containerd import IS_CRIO, SOCKET
from support.health import assert_problem, check_report, own_answer
from support.kubelet import Kubelet, container
from support.process import run
from support.wait import eventually, until
from support.web import by_name


def layer_bytes(cristat, app):
    """As the two CRI lists and the summary have it."""
    summary = by_name(cristat.pod_summaries()[app.pod.name]["containers"])[app.name]
    return (cristat.cri.containers()[app.id].writable_layer.used_bytes.value,
            cristat.cri.pods()[app.pod.id].linux.containers[0].writable_layer.used_bytes.value,
            summary.get("rootfs", {}).get("usedBytes", 0))


@pytest.mark.parametrize("fault", ["--disable-metrics=disk", "--period=disk=1h", "stuck"])
def test_the_runtimes_figure_stands_in_for_a_layer(containerd, start_cristat, new_pod, fault):
    app = new_pod("writer").run("app")
    cristat = start_cristat("--period=disk=1s" if fault == "stuck" else fault, runtime=SOCKET)
    with contextlib.ExitStack() as faults:
        cristat.cri.containers()  # Kubelet asks all the time.
        if fault == "stuck":
            until(faults.enter_context(threads.hanging_in(cristat.child.pid, "disk", "%file")),
                  "the disk thread to hang")
        app.exec("dd if=/dev/zero of=/tmp/file bs=1M count=40")
        until(lambda: containerd.cri.containers()[app.id].writable_layer.used_bytes.value > MiB,
              "containerd to count it")
        # Its own figure may be as old as containerd's can be, but no older.
        views = 2 if "disable" in fault else 3  # That flag takes it out of the summary.
        until(lambda: min(layer_bytes(cristat, app)[:views]) >= 40 * MiB, "the 40 MiB", seconds=15)
        assert own_answer(cristat, cristat.cri.containers)
        if fault == "stuck":
            eventually(lambda: check_report(f"--agent={cristat.endpoint}")["checks"]["sampling"])


def test_a_pod_that_writes_hard_cannot_starve_the_walk(cristat):
    """The idle class gets no I/O for as long as any other process wants some."""
    assert "idle" not in run("ionice", "-p", threads.thread_id(cristat.child.pid, "disk"))


def test_a_layer_is_found_after_a_shortage_of_descriptors(start_cristat, new_pod):
    pod = new_pod("starved")
    cristat = start_cristat("--period=disk=1s", runtime=SOCKET)
    assert cristat.cri.answers()
    run("prlimit", "--pid", cristat.child.pid, "--nofile=8:")
    app = pod.run("app")
    time.sleep(2)
    run("prlimit", "--pid", cristat.child.pid, "--nofile=1024:")
    # containerd counts every 10 s, so it cannot have given all three.
    for size in MiB, 2 * MiB, 3 * MiB:
        pathlib.Path(app.writable_layer(), "file").write_bytes(b"x" * size)
        until(lambda: min(layer_bytes(cristat, app)) >= size, "a new figure", seconds=4)


@pytest.mark.parametrize("where", ["layer", "empty-dir"])
def test_ephemeral_storage_is_absent_until_it_is_whole(start_cristat, new_pod, where):
    pod = new_pod("hoarder")
    app = pod.run("app")
    scratch = pod.volume("empty-dir", "scratch")
    hoard = (scratch if where == "empty-dir" else pathlib.Path(app.writable_layer())) / "hoard"
    hoard.mkdir()
    for number in range(60_000):
        os.mknod(hoard / str(number))
    (hoard / "large").write_bytes(b"x" * 20 * MiB)
    started = time.time_ns()
    cristat = start_cristat(runtime=SOCKET, up_when="/stats/summary")
    absences = 0
    while "usedBytes" not in (total := cristat.pod_summaries()[pod.name].get("ephemeral-storage",
                                                                             {})):
        absences += 1
        assert time.time_ns() < started + 60 * SECOND
    print(f"it was absent {absences} times")
    # containerd may stand in with its own count, from before the files were made.
    is_the_runtimes = cristat.cri.containers()[app.id].writable_layer.timestamp < started
    assert total["usedBytes"] >= disk.used_bytes(hoard) or where == "layer" and is_the_runtimes
    shutil.rmtree(hoard)


def as_in_a_pod(host):
    """A command under which the node's folders can be reached only through `host`."""
    host.mkdir()
    return ["unshare", "--mount", "--propagation=slave", "sh", "-c",
            f"mount --rbind / {host} && "
            'mount -t tmpfs none /var/lib && mount -t tmpfs none /var/log && exec "$@"', "sh"]


@contextlib.contextmanager
def link(path, target):
    shutil.rmtree(path, ignore_errors=True)
    os.makedirs(target)
    os.symlink(target, path)
    try:
        yield
    finally:
        os.unlink(path)


@pytest.mark.parametrize("layout", ["links", "other-folders"])
@pytest.mark.skipif(IS_CRIO, reason="kubelet takes a minute to count there; see test_parity.py")
def test_the_totals_equal_kubelets_however_its_folders_lie(containerd, start_cristat, tmp_path,
                                                           layout):
    root = f"/var/lib/kubelet-{layout}"
    with contextlib.ExitStack() as node:
        if layout == "links":
            node.enter_context(link("/var/log/pods", "/var/lib/disk-2/logs"))
            node.enter_context(link(root, "/var/lib/disk-2/kubelet"))
        else:
            (tmp_path / "logs.conf").write_text(
                "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
                "podLogsDir: /var/log/elsewhere\n")
        kubelet = node.enter_context(Kubelet(containerd, f"--root-dir={root}",
                                             f"--config-dir={tmp_path}",
                                             "--volume-stats-agg-period=1s"))
        pod = kubelet.add_pod("writer", container(
            "app", "for file in /tmp/a /scratch/b; do dd if=/dev/zero of=$file bs=1M count=3; done;"
                   "seq 100000; exec sleep 9999",
            volumeMounts=[{"name": "scratch", "mountPath": "/scratch"}]),
            volumes=[{"name": "scratch", "emptyDir": {}}])
        kubelet.wait_until_ready(pod)
        # Without the flag it learns the folder from the containers' mounts.
        cristat = start_cristat(f"--host-root={tmp_path}/host", "--period=disk=1s",
                                *([f"--kubelet-root={root}"] if layout == "links" else []),
                                runtime="auto", under=as_in_a_pod(tmp_path / "host"))

        def figures(server):
            stats = server.pod_summaries()[pod]
            app, = stats["containers"]
            return [part["usedBytes"] for part in (
                stats["ephemeral-storage"], app["logs"], app["rootfs"], *stats["volume"])]

        def check():
            assert min(figures(kubelet)) >= 3 * MiB and figures(cristat) == figures(kubelet)

        eventually(check, seconds=40)
        assert cristat.summary()["node"]["fs"]["capacityBytes"] == \
            kubelet.summary()["node"]["fs"]["capacityBytes"]
        assert cristat.stop() == 0


def test_a_kubelet_root_without_the_pods_is_corrected_and_named(start_cristat, new_pod, tmp_path):
    pod = new_pod("misplaced")
    scratch = pod.volume("empty-dir", "scratch")
    subprocess.run(["fallocate", "-l", "3M", scratch / "file"], check=True)
    pod.run("app", mounts={"/scratch": scratch})
    cristat = start_cristat(f"--kubelet-root={tmp_path}", runtime=SOCKET)
    assert_problem(cristat, "kubelet-root", str(tmp_path), "/var/lib/kubelet is used")
    assert cristat.pod_summaries()[pod.name]["ephemeral-storage"]["usedBytes"] > 3 * MiB
