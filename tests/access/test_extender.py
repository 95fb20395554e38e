"""The scheduler extender behind the real kube-scheduler, on nodes whose pods misstate their use."""
import collections
import contextlib
import json

import pytest

from access_parts import LOOPBACK, Identity, Program, connect, free_ports, reply_on
from apiserver_parts import PODS, Server, messages
from nodebench.simulated_nodes import Access, Amount, Nodes, scheduler_config
from support import parts
from support.process import frozen
from support.wait import until

SIZE, TINY, LARGE = Amount(8, 32768), Amount(0.01, 10), Amount(5, 20000)
WITH_AGENTS = ["a", "b", "c", "d"]
SCHEDULERS = {"plain": {}, "by-use": {}, "whole-nodes": {"nodeCacheCapable": False}}


class Stage:
    def __init__(self, api, folder, cleanup):
        self.api, self.folder = api, folder
        api.account("agent")
        self.nodes = Nodes(Access(api.port, api.ca.crt, api.admin.crt), messages,
                           [*WITH_AGENTS, "unknown"], SIZE)
        self.nodes.call("PATCH", "/api/v1/nodes/unknown", {"spec": {"unschedulable": True}})
        self.port, = free_ports(1)
        self.server = Server(api, folder, f"--extender={LOOPBACK}:{self.port}")
        cleanup.callback(self.server.kill)
        self.server.await_ready(lambda: self.server.get("/readyz"))
        cleanup.enter_context(self.nodes.agents(self.server.push_port, api.ca.crt, WITH_AGENTS))
        self.scheduler = Identity(folder / "scheduler", "system:kube-scheduler", api.ca)
        access = Access(self.port, api.ca.crt, self.scheduler.crt)
        for name, settings in SCHEDULERS.items():
            (folder / name).write_text(scheduler_config(
                name, folder / "kubeconfig", None if name == "plain" else access, **settings))
            command = ["kube-scheduler", f"--config={folder / name}", "--secure-port=0"]
            cleanup.callback(Program(command, folder / f"{name}.log").kill)

    def run(self, workload, node, requests, use, reservation=None):
        pod, = self.nodes.place([(workload, requests)], nodeName=node)
        pod.use, pod.reservation = use, reservation
        self.nodes.push()
        self.nodes.settle(pod)

    def place(self, scheduler, workload, count=1, requests=TINY):
        pods = self.nodes.place([(workload, requests)] * count, schedulerName=scheduler)
        return collections.Counter(pod.node for pod in pods)

    def call(self, body, identity, path="/prioritize", **headers):
        with contextlib.closing(connect(self.port, self.api.ca.crt, identity)) as connection:
            connection.request("POST", path, body, headers)
            return reply_on(connection)

    def scores(self, *nodes):
        """For a copy of the pod of `small`. Each call takes the place of the last."""
        small = min(name for name in self.nodes.pods if name.startswith("small"))
        pod = self.nodes.call("GET", f"{PODS}/{small}")
        pod["metadata"] |= {"name": "asked", "uid": "asked"}
        body = json.dumps({"Pod": pod, "Nodes": None, "NodeNames": nodes})
        reply = self.call(body, self.scheduler)
        assert reply.status == 200, reply.text
        return [item["Score"] for item in json.loads(reply.text)]


@pytest.fixture(scope="module")
def whole_stage(own_api, tmp_path_factory):
    parts.program("kube-scheduler", "conda-forge")
    with contextlib.ExitStack() as cleanup:
        yield Stage(own_api, tmp_path_factory.mktemp("extender"), cleanup)


@pytest.fixture
def stage(whole_stage):
    yield whole_stage
    nodes = whole_stage.nodes
    for pod in list(nodes.pods.values()):
        nodes.delete(pod)
    nodes.pressure.clear()
    nodes.push()


@pytest.mark.parametrize("scheduler", ["by-use", "whole-nodes"])
def test_it_goes_by_reservations_where_the_default_goes_by_requests(stage, scheduler):
    stage.run("idle", "a", requests=LARGE, use=TINY)
    stage.run("busy", "b", requests=TINY, use=Amount(7, 100))
    stage.run("full", "c", requests=TINY, use=Amount(0.1, 30000))
    stage.run("bursty", "d", requests=TINY, use=TINY, reservation=Amount(7, 100))
    stage.run("new", "b", requests=TINY, use=TINY)
    assert "a" not in stage.place("plain", "new")
    assert stage.place(scheduler, "new", 3) == {"a": 3}


def test_a_burst_counts_by_its_workloads_use_and_spreads(stage):
    for node in "b", "c", "d":
        stage.run("web", node, requests=TINY, use=Amount(0.5, 100))
        stage.run("base", node, requests=Amount(3, 10000), use=Amount(1.5, 100))
    placed = stage.place("by-use", "web", 36)
    cores = [placed[node] / 2 + (0 if node == "a" else 2) for node in WITH_AGENTS]
    assert max(cores) - min(cores) <= 1.5 and placed["a"] > placed["b"], placed
    assert stage.place("plain", "web", 12) == {"a": 12}


def test_a_workload_is_remembered_while_it_has_no_pod(stage):
    stage.run("nightly", "a", requests=TINY, use=Amount(4, 100))
    stage.place("by-use", "nightly")
    for pod in list(stage.nodes.pods.values()):
        stage.nodes.delete(pod)
    for node in "b", "c", "d":
        stage.run("base", node, requests=TINY, use=Amount(2, 100))
    assert stage.place("by-use", "nightly", 4) == dict.fromkeys(WITH_AGENTS, 1)


def test_pressure_is_avoided_and_a_node_without_figures_is_neutral(stage):
    stage.run("busy", "c", requests=TINY, use=Amount(4, 100))
    stage.run("busy", "d", requests=TINY, use=Amount(7, 100))
    stage.run("small", "d", requests=TINY, use=TINY)
    stage.nodes.pressure.update(a={"memory_pressure": 200_000}, b={"cpu_pressure": 900_000})
    stage.nodes.push()
    a, b, c, d, unknown, absent = stage.scores(*WITH_AGENTS, "unknown", "absent")
    assert 0 < d < c < b == 10 and a == c and d < unknown == absent < b
    assert stage.scores("unknown", "absent") == [5, 5] and stage.scores() == []
    assert stage.place("by-use", "small", 5) == {"b": 5}

    def report(status):
        stage.nodes.call("PATCH", "/api/v1/nodes/b/status", {"status": {
            "conditions": [{"type": "MemoryPressure", "status": status}]}})

    report("True")
    until(lambda: stage.scores("b", "d")[0] == 0, "kubelet's word to count")
    report("False")


def test_a_pods_own_preference_outweighs_an_emptier_node(stage):
    stage.run("web", "a", requests=TINY, use=TINY)
    for node in "b", "c", "d":
        stage.run("base", node, requests=TINY, use=Amount(4, 100))
    apart = {"weight": 1, "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname",
                                              "labelSelector": {"matchLabels": {"app": "web"}}}}
    pod, = stage.nodes.place([("web", TINY)], schedulerName="by-use", affinity={
        "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}})
    assert pod.node != "a"
    assert stage.place("by-use", "web") == {"a": 1}


def test_only_the_scheduler_may_call(stage, tmp_path):
    other_ca = Identity(tmp_path / "ca", "ca")
    stranger = Identity(tmp_path / "stranger", "system:kube-scheduler", other_ca)
    token = stage.api.account("caller")[1]
    for identity in None, stage.api.admin, stage.api.proxy, stranger:
        reply = stage.call("{}", identity, Authorization=f"Bearer {token}",
                           **{"X-Remote-User": "system:kube-scheduler"})
        assert reply == (403, "only the scheduler may call, with its client certificate\n")
    assert stage.call("{}", stage.scheduler, "/filter").status == 404
    for body in "", "{}", "[" * 100_000, '{"Pod": 1}':
        assert stage.call(body, stage.scheduler).status == 400
    assert "only the scheduler may call" in stage.server.log()


def test_scheduling_goes_on_while_cristat_is_frozen_and_then_down(stage):
    stage.run("idle", "a", requests=LARGE, use=TINY)
    for node in "b", "c", "d":
        stage.run("busy", node, requests=TINY, use=Amount(7, 100))
    with frozen(stage.server.process.pid):
        assert stage.place("by-use", "new", 5).keys() <= {"b", "c", "d"}
    assert stage.place("by-use", "new") == {"a": 1}
    stage.server.process.terminate()
    assert stage.server.process.wait(20) == 0
    assert stage.place("by-use", "new", 5).keys() <= {"b", "c", "d"}
