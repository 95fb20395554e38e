"""A real kubelet, whose only runtime endpoint is cristat, while cristat is killed and evicts."""
import contextlib
import itertools
import random
import signal
import time

import pytest

from support import cgroups, shims
from support.cluster import Api
from support.containerd import IS_CRIO, SOCKET
from support.cri import messages
from support.cristat import Cristat
from support.kubelet import STATS_FROM_CRI, container
from support.sockets import activated
from support.wait import eventually, until


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with contextlib.ExitStack() as cleanup:
        yield Api(tmp_path_factory.mktemp("api"), cleanup)


def test_twenty_kills_while_pods_come_and_go(containerd, api):
    with activated(Cristat(runtime=SOCKET)) as cristat, \
            api.kubelet(containerd, cristat.endpoint, STATS_FROM_CRI) as kubelet:
        # One probe that counted as failed would restart it.
        api.add_pod("steady", container("app", livenessProbe={
            "exec": {"command": ["sleep", "0.5"]}, "periodSeconds": 1, "timeoutSeconds": 20,
            "failureThreshold": 1}))
        first_ids = until(api.running, "the steady pod to run", seconds=40)
        became_ready = api.node_condition()["lastTransitionTime"]

        # Only a container that has run counts. A kill can cut a start short, which kubelet repeats.
        def observe():
            running = api.running()
            for name, container_id in running.items():
                assert first_ids.setdefault(name, container_id) == container_id, f"{name} restarted"
            assert api.node_is_ready()
            return running.keys() - {"steady"}

        names = (f"passing-{number}" for number in itertools.count())
        moments = random.Random(1)
        for _ in range(20):
            for name in observe():
                api.delete_pod(name)
            if len(api.pods()) < 7:
                api.add_pod(next(names), container("app"))
            time.sleep(moments.uniform(0.2, 1.2))  # so that the kills meet every kind of call
            assert cristat.stop(signal.SIGKILL) == -signal.SIGKILL
            cristat.start()

        # Each pod that was asked for gets to run, and is then deleted too.
        deadline = time.monotonic() + 60
        while api.pods().keys() != {"steady"}:
            assert time.monotonic() < deadline, api.pods().keys()
            for name in observe():
                api.delete_pod(name)
            time.sleep(0.2)
        print(f"{len(first_ids) - 1} pods came and went")
        assert len(first_ids) > 5

        def assert_only_the_steady_pod_is_left():
            # kubelet removes the records of stopped sandboxes only once a minute.
            sandbox, = (item for item in containerd.cri.ListPodSandbox().items if not item.stopped)
            app, = (item for item in containerd.cri.ListContainers().items
                    if item.state == messages.RUNNING)
            assert first_ids["steady"].endswith(app.id)
            # containerd can leave an empty shim behind; see docs/inline.md.
            assert [pod for pod, pid in shims.by_pod_id().items()
                    if shims.runs_anything(pid)] == ([] if IS_CRIO else [sandbox.id])
            assert [path.name for path in cgroups.folder("/kubepods", "memory").rglob("pod*")] == \
                [f"pod{sandbox.metadata.uid}"]
            assert kubelet.pod_summaries().keys() == cristat.pod_summaries().keys() == {"steady"}

        eventually(assert_only_the_steady_pod_is_left, also=[ValueError, FileNotFoundError])
        assert api.pods()["steady"]["status"]["containerStatuses"][0]["restartCount"] == 0
        assert api.node_condition()["lastTransitionTime"] == became_ready
        reasons = {event["reason"] for event in api.get("/api/v1/events")["items"]}
        assert "Started" in reasons and not reasons & {"Evicted", "NodeNotReady"}


@pytest.mark.parametrize("flags", [[], [STATS_FROM_CRI]],
                         ids=["stats-from-cadvisor", "stats-from-cri"])
def test_only_the_pod_over_its_storage_limit_is_evicted(containerd, cristat, api, flags):
    def add_pod(name, script):
        api.add_pod(name, container("app", f"{script}; exec sleep 9999",
                                    resources={"limits": {"ephemeral-storage": "16Mi"}}))

    def write(mebibytes):
        return f"dd if=/dev/zero of=/tmp/file bs=1M count={mebibytes} conv=fsync"

    with api.kubelet(containerd, cristat.endpoint, *flags):
        add_pod("just-under", write(15))
        add_pod("seems-large", f"{write(10)}; ln /tmp/file /tmp/link; truncate -s 1G /tmp/sparse")
        until(lambda: len(api.running()) == 2, "the neighbours to run", seconds=40)
        neighbours = api.running()
        add_pod("just-over", write(17))
        handed_back = cristat.calls("handed_back")

        # The round that evicts it has seen all three, and goes on to any other that is over.
        until(lambda: api.pods()["just-over"]["status"].get("reason"), "an eviction", seconds=40)
        status = api.pods()["just-over"]["status"]
        assert status["reason"] == "Evicted" and "ephemeral" in status["message"]
        assert cristat.calls("handed_back") == handed_back  # so the figure was cristat's
        assert api.running() == neighbours
        evicted = {event["involvedObject"]["name"] for event in api.get("/api/v1/events")["items"]
                   if event["reason"] == "Evicted"}
        assert evicted == {"just-over"}
