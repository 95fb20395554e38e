"""A container controls its files and process names, and a monitoring tool its calls."""
import pathlib

import grpc
import pytest

from support import MiB, disk
from support.containerd import SOCKET
from support.cri import status_of
from support.health import assert_fresh, errors, measured, own_answer
from support.wait import eventually, until
from support.web import by_name

BAIT = 16 * MiB


@pytest.fixture
def outside(tmp_path):
    """A folder of the node's that would show in any figure that took it in."""
    (tmp_path / "bait").write_bytes(b"x" * BAIT)
    return tmp_path


def test_links_and_odd_files_count_only_for_themselves(start_cristat, new_pod, outside):
    pod = new_pod("crafty")
    volume = pod.volume("empty-dir", "scratch")
    app = pod.run("app", f"""set -e
        for folder in /tmp /scratch; do
          cd $folder
          ln -s {outside} folder; ln -s {outside}/bait file; ln -s / root; ln -s /proc/1/root host
          ln -s ../../../../../../../../..{outside} upwards; ln -s loop loop; ln -s . here
          mkfifo fifo; mknod zero c 1 5; truncate -s 1024G sparse
          dd if=/dev/zero of=linked bs=64K count=1 conv=fsync; ln linked again
          mkdir -m 0 closed "$(printf 'a\\nb\\377 %0240d' 0)" ... ' '
        done
        rm /bin/vi; ln -s {outside} /bin/vi; echo ready; exec sleep 9999""",
                  mounts={"/scratch": volume})
    app.wait_for_output("ready")
    cristat = start_cristat("--period=disk=100ms", runtime=SOCKET)

    def check():
        summary = cristat.pod_summaries()["crafty"]
        for shown, folder in ((summary["containers"][0]["rootfs"], app.writable_layer()),
                              (by_name(summary["volume"])["scratch"], volume)):
            assert shown["usedBytes"] == disk.used_bytes(folder) < MiB
            assert shown["inodesUsed"] == disk.used_inodes(folder)

    eventually(check)
    assert errors(cristat.scrape()) == 0


def test_folders_that_turn_into_links_or_move_in_mid_walk(start_cristat, new_pod, outside):
    pod = new_pod("shifty")
    deep = "/".join("d" * 40)
    # A walk that climbed back through ".." after the move would end up above the layer.
    app = pod.run("app", f"""mkdir -p /tmp/swap /tmp/{deep}/moved/{deep}; cd /tmp; echo ready
        while :; do mv swap away; ln -s {outside} swap; rm swap; mv away swap; done &
        while :; do mv {deep}/moved /moved; mv /moved {deep}/moved; done""")
    app.wait_for_output("ready")
    pathlib.Path(app.writable_layer()).with_name("bait").write_bytes(b"x" * BAIT)
    cristat = start_cristat("--period=disk=10ms", runtime=SOCKET)
    sizes = {}
    while len(sizes) < 100:
        def new_walk():
            layer = cristat.cri.ContainerStats(id=app.id).stats.writable_layer
            return layer.timestamp not in (0, *sizes) and layer

        layer = until(new_walk, "another walk")
        sizes[layer.timestamp] = layer.used_bytes.value
    assert 0 < min(sizes.values()) and max(sizes.values()) < BAIT
    assert_fresh(cristat, app)


def test_process_names(start_cristat, new_pod):
    names = [") Z 1 2 3 (", "\\n) R 0\\n", "\\377\\376%%s", "kubelet", "containerd"]
    renamed = "".join(f"(printf '{name}' >/proc/self/comm; read _ </tmp/fifo) & " for name in names)
    pod = new_pod("masked")
    app = pod.run("app", f"mkfifo /tmp/fifo; {renamed} printf ')) ((' >/proc/self/comm; wait")
    until(lambda: "containerd" in app.exec("cat /proc/[0-9]*/comm | tr -cd a-z"), "the names")
    cristat = start_cristat("--period=pids=1s,tasks=1s", runtime=SOCKET)

    def check():
        scrape = cristat.scrape("/metrics/cadvisor")
        assert scrape.value("container_processes", name=app.name_label) == len(names) + 1
        assert scrape.value("container_threads", name=app.name_label) == len(names) + 1

    eventually(check)
    assert "kubelet" not in by_name(cristat.summary()["node"].get("systemContainers"))
    assert errors(cristat.scrape()) == 0


def test_read_only_gives_the_figures_but_not_the_node(containerd, start_cristat, new_pod):
    pod = new_pod("guarded")
    app = pod.run("app", env={"PASSWORD": "hunter2"})
    assert "hunter2" in str(containerd.cri.ContainerStatus(id=app.id, verbose=True))
    cristat = start_cristat("--read-only", runtime=SOCKET)
    cri = cristat.cri

    assert measured(own_answer(cristat, cri.containers)) == {app.id}
    replies = [cri.ContainerStatus(id=app.id), cri.ListContainers(), cri.ListPodSandbox(),
               cri.ListPodSandboxStats(), cri.ListPodSandboxMetrics()]
    assert all(reply.ByteSize() and b"hunter2" not in reply.SerializeToString()
               for reply in replies)
    assert {status_of(cri.ContainerStatus, id=app.id, verbose=True),
            status_of(cri.ExecSync, id=app.id, words=["env"]),
            status_of(cri.StopContainer, id=app.id),
            status_of(cri.RemovePodSandbox, id=pod.id)} == {grpc.StatusCode.PERMISSION_DENIED}
    assert app.exec("echo alive") == "alive\n"
    assert "hunter2" not in cristat.log()
