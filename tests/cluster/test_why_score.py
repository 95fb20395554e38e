"""`why` on incidents whose truth is known, and on a node that is short of something."""
import json
import os
import random
import shutil
import time

import pytest

from support import MiB
from support.control_plane import (apply, get, helm, kubectl, lab_cluster, namespace, pod,
                                   uninstall)
from support.kubelet import NODE_NAME, container
from support.pods import BURN, IDLE, hold
from support.scenes import HEALTHY, blind, held_out, own
from support.wait import eventually, until
from support.why import ask, problems, viewer, why

pytestmark = pytest.mark.why
SEED = int(os.environ.get("WHY_SEED", "1"))
# No rule may be tuned on the third set, or it stops showing how they do on new incidents.
AUTHORS = [own, blind, *([held_out] if os.environ.get("WHY_HELD_OUT") else [])]
QUICK_KUBELET = ["kubelet", "--volume-stats-agg-period=5s",
                 "--eviction-pressure-transition-period=1s"]


@pytest.fixture(scope="module", autouse=True)
def server():
    uninstall()
    lab_cluster(*QUICK_KUBELET)
    helm("install", "--set=apiserver.enabled=true,apiserver.replicas=1")


def has_started(item):
    status = item["status"]
    return status["phase"] != "Pending" or any(
        "containerID" in init for init in status.get("initContainerStatuses", []))


def clear(where):
    kubectl("delete", "pods", "--all", "-n", where, "--timeout=60s")


def play(where, scene):
    """Returns what `why` says of each judged case."""
    with namespace(where):
        apply(*({**pod(where, case.name), "spec": {"terminationGracePeriodSeconds": 1, **case.spec}}
                for case in scene.cases))
        until(lambda: all(map(has_started, get("pods", "-n", where)["items"])), "the pods", 60)
        time.sleep(scene.seconds)
        end = f"--until={int(time.time())}"
        said = {case.name: why("-n", where, f"pod/{case.name}", end)
                for case in scene.cases if case.truth}
        clear(where)
    return said


def grade(truth, diagnosis):
    """A cause without its root cause is not wrong, but a false one beside the true one is."""
    found = problems(diagnosis)
    if truth == HEALTHY:
        return "wrong" if found else "right" if diagnosis["verdict"] == "healthy" else "missed"
    cause, _, root = truth.partition("/")
    if any(named not in (cause, truth) and not (root and named.endswith(f"/{root}"))
           for named in found):
        return "wrong"
    return "right" if truth in found else "missed"


def test_it_names_the_right_cause_in_9_of_10_and_a_wrong_one_in_at_most_1_of_40():
    grades, healthy = [], 0
    for author in AUTHORS:
        name = author.__name__.rpartition(".")[2].replace("_", "-")
        for number, scene in enumerate(author.scenes(random.Random(SEED))):
            said = play(f"{name}-{number}", scene)
            for case in (case for case in scene.cases if case.truth):
                grades.append(grade(case.truth, said[case.name]))
                healthy += case.truth == HEALTHY
                print(name, case.name, case.truth, grades[-1], problems(said[case.name]),
                      json.dumps(said[case.name]) * (grades[-1] != "right"))
    assert len(grades) >= 40 and healthy == len(grades) // 4
    assert grades.count("right") >= 0.9 * len(grades)
    assert grades.count("wrong") <= len(grades) / 40


def requesting(name, script, **requests):
    return container(name, script, resources={"requests": requests})


def test_a_neighbour_is_named_only_to_whoever_may_see_it():
    with namespace("meek"), namespace("loud"):
        users = viewer("meek-only", "meek"), viewer("both", "meek", "loud")
        apply(pod("meek", "web", requesting("app", BURN, cpu="50m")),
              pod("loud", "miner", requesting("app", f"({BURN}) & ({BURN}) & {BURN}", cpu="1200m")))
        until(lambda: problems(why("-n", "meek", "web")) == ["slow/neighbour-cpu"], "a wait", 70)
        hidden, shown = (ask("why", "-n", "meek", "web", user=user).stdout for user in users)
        whole = ask("why", "-n", "meek", "web", "-o", "json", user=users[0]).stdout
        of_node = ask("why", f"node/{NODE_NAME}", "--since=1m").stdout
        clear("meek")
        clear("loud")
    assert "another pod" in " ".join(hidden.split())
    assert "loud" not in hidden + whole and "miner" not in hidden + whole
    assert "loud/miner" in shown and "node/" not in shown
    assert "meek/pod/web/app: slow (neighbour-cpu)" in of_node and "loud/miner" in of_node


def evict_for(signal, available_bytes, where, greedy):
    """A node that runs short evicts the lowest priority first, and then the greedy pod."""
    apply({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": -1,
           "metadata": {"name": "low"}})
    lab_cluster(*QUICK_KUBELET, f"--eviction-hard={signal}<{available_bytes - 500 * MiB}")
    small = requesting("app", f"head -c 5m /dev/zero >/tmp/file; {hold(10)}", cpu="10m")
    with namespace(where):
        apply(pod(where, "small", small, priorityClassName="low"),
              pod(where, "greedy", requesting("app", f"sleep 10; {greedy}", cpu="10m")))

        def both_evicted():
            said = {name: why("-n", where, name) for name in ("small", "greedy")}
            assert all(any(found.startswith("evicted") for found in problems(diagnosis))
                       for diagnosis in said.values()), said
            return {name: diagnosis["findings"][0] for name, diagnosis in said.items()}

        return eventually(both_evicted, seconds=120)


def test_an_eviction_for_the_nodes_memory_names_who_took_it():
    summary = json.loads(kubectl("get", "--raw", f"/api/v1/nodes/{NODE_NAME}/proxy/stats/summary"))
    said = evict_for("memory.available", summary["node"]["memory"]["availableBytes"], "short",
                     hold(1200))
    assert (said["small"]["rootCause"], said["small"]["neighbour"]) == \
        ("neighbour-memory", "short/greedy")
    assert "low on resource: memory" in said["small"]["evidence"][0]
    assert "rootCause" not in said["greedy"]
    assert "furthest above its request" in said["greedy"]["evidence"][1]


# This comes last, since kubelet also removes the lab's images.
def test_an_eviction_for_the_nodes_disk_names_what_filled_it():
    lab_cluster(*QUICK_KUBELET)
    until(lambda: not get("node", NODE_NAME)["spec"].get("taints"), "the pressure to end", 60)
    said = evict_for("nodefs.available", shutil.disk_usage("/var/lib/kubelet").free, "full",
                     "for n in 400 400; do dd if=/dev/zero bs=1M count=$n conv=fsync >>/tmp/dump;"
                     f" sleep 12; done; {IDLE}")
    assert (said["small"]["rootCause"], said["small"]["neighbour"]) == \
        ("neighbour-storage", "full/greedy")
    assert said["greedy"]["rootCause"] == "own-storage"
    assert any("the container app had grown to" in line for line in said["greedy"]["evidence"])
