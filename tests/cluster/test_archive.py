"""With apiserver.archive, the figures of a node outlive it and the replicas that fetched them."""
import contextlib
import json
import shutil
import struct
import types

import pytest

from support import MiB, recording
from support.bucket import BucketMount, SeaweedFs
from support.containerd import node_folder
from support.control_plane import (PACKAGING, REPOSITORY, apply, helm, kubectl, namespace, pki,
                                   pod, top, uninstall)
from support.cristat import run_to_end
from support.kubelet import NODE_NAME, container
from support.process import frozen, run
from support.protos import compile_messages
from support.spot_node import SpotNode
from support.wait import eventually, until

SERVER_USER = 65534
REPLICAS = ["-n", "kube-system", "-l", "app.kubernetes.io/name=cristat-apiserver"]
SETTINGS = "--set=apiserver.enabled=true,apiserver.archiveRetention=3650d"
# The node starts with this recording, so that no test waits for the end of five minutes.
OLD = REPOSITORY / "tests/recordings/v1/folder"
OLD_RANGE = ["--since=2026-12-29T04:00:00Z", "--until=2026-12-29T04:09:59Z"]
# It holds 20Mi for a while, and is then killed.
DOOMED = "head -c 20m /dev/zero >/dev/shm/held; sleep 4; tail /dev/zero; exec sleep 9999"


def ask(*arguments):
    result = run_to_end(*arguments, "-o", "json", f"--kubeconfig={pki('admin.kubeconfig')}",
                        seconds=30)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@contextlib.contextmanager
def claim(name, folder, mode):
    """Kubelet gives a local volume to the pod's fsGroup, as it does a cloud's disk."""
    size = {"storage": "1Gi"}
    apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
        "capacity": size, "accessModes": [mode], "local": {"path": str(folder)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [
            {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE_NAME]}]}]}}}})
    apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
           "metadata": {"name": name, "namespace": "kube-system"},
           "spec": {"volumeName": name, "accessModes": [mode], "resources": {"requests": size}}})
    try:
        yield {"persistentVolumeClaim": {"claimName": name}}
    finally:
        kubectl("delete", "-n", "kube-system", f"pvc/{name}", f"pv/{name}", "--wait=false")


def upgrade(volume, *flags, status=0):
    return run("helm", "upgrade", "cristat", PACKAGING / "chart", "--namespace=kube-system",
               "--reuse-values", "--set-json", f"apiserver.archive={json.dumps(volume)}", *flags,
               status=status)


def replace_replicas(volume):
    """Both at once and without notice, which is quicker than a rollout."""
    def patch(*changes):
        kubectl("patch", "-n", "kube-system", "deployment/cristat-apiserver", "--type=json",
                "--field-manager=helm", "-p", json.dumps(changes))

    patch({"op": "replace", "path": "/spec/strategy", "value": {"type": "Recreate"}},
          {"op": "replace", "path": "/spec/template/spec/volumes/1",
           "value": {"name": "archive", **volume}})
    kubectl("delete", "pods", *REPLICAS, "--grace-period=1")
    kubectl("rollout", "status", "-n", "kube-system", "deployment/cristat-apiserver",
            "--timeout=90s")


def await_archived(folder, node, killed_at):
    """Reads the indexes as docs/formats.md describes them."""
    messages = compile_messages(REPOSITORY / "proto/archive.proto")

    def has(kind, second):
        for path in folder.glob(f"*/*-{kind}.v1"):
            data = path.read_bytes()
            magic, size, _ = struct.unpack_from("<8sII", data)
            assert magic == b"cristatA"
            for part in messages.Index.FromString(data[16:16 + size]).parts:
                if part.node == node.encode() and part.since <= second <= part.until:
                    return True
        return False

    old = recording.unix_time("2026-12-29T04:04:13Z")
    wanted = [("seconds", killed_at), ("seconds", killed_at - 3), ("seconds", old),
              ("summaries", old), ("summaries", old + 60)]

    def check():
        assert [entry for entry in wanted if not has(*entry)] == []

    eventually(check, seconds=90, also=[OSError, struct.error])


@pytest.fixture(scope="module")
def story():
    """A node is archived to a disk and then to a bucket, and goes."""
    uninstall()
    disk, bucket = node_folder() / "archive-disk", node_folder() / "archive-bucket"
    disk.mkdir(0o755)
    bucket.mkdir()
    with contextlib.ExitStack() as cleanup:
        enter = cleanup.enter_context
        server = enter(SeaweedFs())
        on_disk = enter(claim("archive", disk, "ReadWriteMany"))
        cleanup.callback(uninstall)
        helm("install", SETTINGS, "--set-json", f"apiserver.archive={json.dumps(on_disk)}",
             "--wait=false")
        enter(namespace("archived"))
        with SpotNode("archived", agent=False) as node:
            shutil.copytree(OLD, node.recording, dirs_exist_ok=True)
            node.start_agent()
            apply(pod("archived", "doomed", container("app", DOOMED, resources={
                "limits": {"memory": "64Mi"}}), restartPolicy="Never", **node.placement))
            server.make_bucket("archive")
            mount = enter(BucketMount(server, "archive", bucket, SERVER_USER))
            kill, = until(lambda: [event for event in ask("events", "-n", "archived")
                                   if event["kind"] == "oom-kill"], "the kill", seconds=60)
            killed_at = int(recording.unix_time(kill["time"]))
            await_archived(disk, node.name, killed_at)
            replace_replicas({"hostPath": {"path": str(bucket)}})
            await_archived(bucket, node.name, killed_at)
            node.vanish()
        yield types.SimpleNamespace(on_disk=on_disk, mount=mount, killed_at=killed_at)


def pods_in(lines):
    return [item for line in lines for item in line["pods"]]


def assert_past_is_shown(killed_at):
    def replays_the_last_seconds():
        doomed, = pods_in(ask("top", "-n", "archived", f"--at={killed_at - 2}"))
        assert doomed["name"] == "doomed" and 20 * MiB <= doomed["workingSetBytes"] < 25 * MiB

    def figures(lines):
        return sorted((item["name"], item["workingSetPeakBytes"], item["cpuCores"])
                      for item in pods_in(lines))

    def has_the_summaries():
        assert figures(ask("history", "-A", *OLD_RANGE, "--step=5m")) == \
            figures(recording.lines("history", OLD, *OLD_RANGE, "--step=5m")) != []

    # One replica may take some seconds to find what the other has written.
    eventually(replays_the_last_seconds, seconds=40, also=[ValueError])
    eventually(has_the_summaries, seconds=40)
    assert "archive:" not in kubectl("logs", *REPLICAS, "--tail=-1")


def test_a_bucket_shows_a_node_that_is_gone(story):
    assert_past_is_shown(story.killed_at)


def test_a_hung_bucket_holds_up_neither_the_autoscaler_nor_other_queries(story):
    def is_named_as_the_cause():
        result = run_to_end("history", "-A", f"--since={story.killed_at - 60}",
                            f"--kubeconfig={pki('admin.kubeconfig')}", seconds=30)
        assert "kube-system/cristat" in result.stdout
        assert "the archive cannot be read" in result.stderr

    with frozen(story.mount.child.pid):
        eventually(is_named_as_the_cause)
        assert NODE_NAME in eventually(lambda: top("nodes"))
        until(lambda: "volume does not answer" in kubectl("logs", *REPLICAS), "its report")


def test_a_disk_shows_it_after_both_replicas_are_replaced(story):
    replace_replicas(story.on_disk)
    assert_past_is_shown(story.killed_at)


def test_two_replicas_are_refused_a_claim_for_one_node(story):
    with claim("single", node_folder(), "ReadWriteOnce") as volume:
        assert "cannot share the claim single" in upgrade(volume, "--dry-run=server", status=1)
        assert "maxUnavailable: 1, maxSurge" in upgrade(volume, "--dry-run=server",
                                                        "--set=apiserver.replicas=1")
