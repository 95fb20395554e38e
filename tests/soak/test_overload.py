"""Whether pods keep their metrics while every core is busy, memory is short and pods restart."""
import collections
import concurrent.futures
import functools
import json
import os
import pathlib
import random
import time

from support import MiB, cgroups, control_plane, parts
from support.containerd import Containerd
from support.control_plane import (CRISTAT_PORT, KUBELET_PORT, account, apply, get, helm,
                                   https, kubectl, namespace)
from support.cri import messages
from support.kubelet import container
from support.metrics import Scrape
from support.pipelines import MetricsServer
from support.pods import BURN, hold
from support.wait import until

MEMORY_FOR_PODS = 640 * MiB
FIGURES = ("container_cpu_usage_seconds_total", "container_memory_working_set_bytes")
# For a scrape to end, and for kubelet to have reported the pod as running.
SLACK_S = 3


def workload(where):
    small = {"requests": {"cpu": "50m", "memory": "8Mi"}}
    thrash = ("dd if=/dev/zero of=/tmp/file bs=1M count=300; "
              "while :; do cat /tmp/file >/dev/null; sleep 2; done")
    deployment = functools.partial(control_plane.deployment, tolerations=[{"operator": "Exists"}])
    return [
        deployment(where, "steady", container("app", BURN, resources=small),
                   container("sidecar", resources=small), replicas=6),
        deployment(where, "holder", container("app", hold(100, then=BURN), resources=small),
                   replicas=3),
        deployment(where, "thrasher", container("app", thrash, resources=small), replicas=2),
        deployment(where, "replaced", container("app", BURN, resources=small), replicas=6),
        deployment(where, "crasher", container("app", "sleep 40; dd if=/dev/zero bs=200M count=1",
                                               resources={**small, "limits": {"memory": "100Mi"}}),
                   replicas=3)]


def running(cri):
    """(pod, container) by container ID, as the runtime has it."""
    return {item.id: (item.labels["io.kubernetes.pod.name"], item.metadata.name)
            for item in cri.ListContainers().items if item.state == messages.RUNNING}


def in_endpoint(port, token):
    """The containers that metrics-server would take from it."""
    scrape = Scrape(https(port, "/metrics/resource", token).text)
    return set.intersection(*({(s.labels["pod"], s.labels["container"])
                               for s in scrape.find(name) if s.value > 0} for name in FIGURES))


def in_api(server):
    reply = https(server.port, "/apis/metrics.k8s.io/v1beta1/pods", as_admin=True)
    return {(item["metadata"]["name"], part["name"])
            for item in json.loads(reply.text).get("items", []) for part in item["containers"]}


def running_by_the_api():
    """The container of a pod that was deleted outlives it by a moment."""
    items = json.loads(https(443, "/api/v1/pods", as_admin=True).text)["items"]
    return {item["metadata"]["name"] for item in items if item["status"]["phase"] == "Running"}


def timed(ask):
    began = time.monotonic()
    try:
        return ask(), time.monotonic() - began
    except OSError:  # such as no answer within metrics-server's 10 s
        return set(), time.monotonic() - began


def test_no_running_pod_loses_its_metrics(capsys):
    if "SOAK_SECONDS" not in os.environ:
        parts.lacking("needs the lab node: use tests/soak/run")
    parts.optional_program("metrics-server")
    memory = int(pathlib.Path("/proc/meminfo").read_text().split()[1]) * 1024
    control_plane.start(f"--system-reserved=memory={memory - MEMORY_FOR_PODS}")
    token = account("reader")
    helm("install", "--set=readers[0].namespace=default,readers[0].name=reader")
    cri = Containerd().cri
    usual = "--metric-resolution=15s", "--kubelet-request-timeout=10s"
    with (MetricsServer() as quick, MetricsServer(*usual) as ours,
          MetricsServer(*usual, f"--kubelet-port={KUBELET_PORT}") as stock,
          namespace("overload") as where, concurrent.futures.ThreadPoolExecutor() as pool):
        sources = {  # with how long a pod must have run to be expected
            "cristat's /metrics/resource": (lambda: in_endpoint(CRISTAT_PORT, token), 0),
            "kubelet's /metrics/resource": (lambda: in_endpoint(KUBELET_PORT, token), 0),
            "metrics API over cristat, 10 s": (lambda: in_api(quick), 20 + SLACK_S),
            "metrics API over cristat, 15 s": (lambda: in_api(ours), 30 + SLACK_S),
            "metrics API over kubelet, 15 s": (lambda: in_api(stock), 30 + SLACK_S)}
        until(lambda: all(ask() for ask, _ in sources.values()), "the first metrics", seconds=90)
        apply(*workload(where))
        expected, missing = collections.Counter(), collections.defaultdict(list)
        slowest = collections.Counter()
        seen, changed_at, last, choice = {}, {}, {}, random.Random(1)
        began, idle_before = time.monotonic(), idle_seconds()
        for round_number in range(int(os.environ["SOAK_SECONDS"]) // 2):
            time.sleep(max(0, began + 2 * round_number - time.monotonic()))
            before, asked = running(cri), time.monotonic()
            answers = dict(zip(sources, pool.map(timed, (ask for ask, _ in sources.values()))))
            after, listed = running(cri), running_by_the_api()
            seen |= before
            # metrics-server drops a whole pod while one of its containers is new.
            changed_at |= {pod: asked for id, (pod, _) in before.items() if id not in last}
            last = before
            lasting = {names for id, names in before.items() if id in after}
            for source, (_, least_age) in sources.items():
                answer, seconds = answers[source]
                due = {(pod, name) for pod, name in lasting if not least_age
                       or (pod in listed and asked - changed_at[pod] >= least_age)}
                slowest[source] = max(slowest[source], seconds)
                expected[source] += len({pod for pod, _ in due})
                missing[source] += {f"{pod}, {asked - changed_at[pod]:.0f} s old, asked for "
                                    f"{seconds:.2f} s" for pod, _ in due - answer}
            if round_number % 4 == 3 and (victims := [p for p, _ in lasting if "replaced" in p]):
                pool.submit(kubectl, "delete", "pod", "-n", where, choice.choice(sorted(victims)))

        elapsed = time.monotonic() - began
        idle = (idle_seconds() - idle_before) / elapsed / os.cpu_count()
        own, = get("pods", "-n", "kube-system")["items"]
        with capsys.disabled():
            print(f"\nOverloaded for {elapsed:.0f} s: the cores were {idle:.1%} idle, "
                  f"{len(seen)} containers ran, and pods reached their memory limit "
                  f"{limit_hits()} times.")
            for source in sources:
                print(f"{source:32} missed {len(missing[source]):4} of {expected[source]} pods, "
                      f"and took at most {slowest[source]:.1f} s", *missing[source][:8], sep="\n  ")
    assert idle < 0.1 and limit_hits() > 0, "the node was not overloaded"
    assert own["status"]["containerStatuses"][0]["restartCount"] == 0
    assert not {source: pods for source, pods in missing.items() if pods and "cristat" in source}


def idle_seconds():
    _, _, _, _, idle, waiting, *_ = pathlib.Path("/proc/stat").read_text().split()
    return (int(idle) + int(waiting)) / os.sysconf("SC_CLK_TCK")


def limit_hits():
    folder = cgroups.folder("/kubepods", "memory")
    if cgroups.V2:
        return int((folder / "memory.events.local").read_text().split("max ")[1].split()[0])
    return sum(int(file.read_text()) for file in folder.glob("memory.*failcnt")
               if "kmem" not in file.name)
