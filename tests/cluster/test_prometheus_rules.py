"""The shipped scrape settings, rules and dashboard, in a real Prometheus, with the lean values."""
import json
import re

import pytest

from support import cgroups
from support.control_plane import (PACKAGING, apply, helm, kubectl, namespace, other_node, pod,
                                   uninstall)
from support.kubelet import container
from support.pipelines import ClusterPrometheus, shipped
from support.pods import BURN, IDLE
from support.wait import eventually, until

DASHBOARD = json.loads((PACKAGING / "grafana/cristat.json").read_text())


@pytest.fixture(scope="module")
def prometheus():
    uninstall()
    keep = shipped("chart/values-lean.yaml")["podMonitor"]["keepMetrics"]
    with namespace("busy") as where, ClusterPrometheus(keep=keep) as server:
        apply(pod(where, "capped", container(
                  "app", BURN, resources={"limits": {"cpu": "50m", "memory": "64Mi",
                                                     "ephemeral-storage": "1Gi"}})),
              pod(where, "greedy", container("app", f"dd if=/dev/zero bs=64M count=1; {IDLE}",
                                             resources={"limits": {"memory": "16Mi"}})))
        helm("install", f"--values={PACKAGING}/chart/values-lean.yaml", "--set=podLabels={app}",
             "--set=podSpecs.enabled=true")
        yield server
    uninstall()


def assert_each_gives_series(prometheus, queries):
    if not cgroups.pressure_totals("/", "cpu"):
        queries = [query for query in queries if "pressure" not in query]

    def check():
        assert [query for query in queries if not prometheus.query(query)] == []

    eventually(check, seconds=60)


def test_every_recording_rule_gives_series(prometheus):
    records, *_ = shipped("prometheus/rules.yaml")["groups"]
    assert_each_gives_series(prometheus, [rule["record"] for rule in records["rules"]])


def test_every_query_of_the_dashboard_gives_series(prometheus):
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    queries += [re.fullmatch(r"label_values\((.*), \w+\)", variable["query"])[1]
                for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"]
    assert_each_gives_series(prometheus, [
        query.replace("$node", "lab-node").replace("$namespace", "busy") for query in queries])


def test_the_records_keep_the_copied_pod_labels(prometheus):
    records, *_ = shipped("prometheus/rules.yaml")["groups"]
    assert_each_gives_series(prometheus, [
        rule["record"] + '{label_app="capped"}' for rule in records["rules"]
        if rule["record"].startswith(("container:", "pod:"))])


def test_the_lean_values_keep_what_the_agent_says_of_itself(prometheus):
    assert_each_gives_series(prometheus, [
        'cristat_build_info{version!=""}', "process_start_time_seconds > time() - 3600",
        'cristat_problem{kind="block-io"}', 'cristat_problems_total{kind="block-io"}'])


def test_a_deleted_pod_does_not_linger(prometheus):
    used = 'container_memory_working_set_bytes{pod="brief"}'
    apply(pod("busy", "brief", container("app")))
    until(lambda: prometheus.query(used), "the pod to show", seconds=40)
    kubectl("delete", "pod", "brief", "-n", "busy")
    until(lambda: not prometheus.query(used), "the pod to go", seconds=40)


def test_the_alerts_that_have_cause_and_no_others(prometheus):
    def check():
        alerts = prometheus.query('count by (alertname, pod) (ALERTS{alertname!~".*Pressure"})')
        assert set(alerts) == {("ContainerOomKilled", "greedy"), ("ContainerThrottled", "capped")}

    eventually(check, seconds=40)


def test_each_node_is_scraped_through_cristat_or_kubelet_and_never_both(prometheus):
    status = {"addresses": [{"type": "InternalIP", "address": "192.0.2.3"}],
              "daemonEndpoints": {"kubeletEndpoint": {"Port": 1}}}
    with other_node("virtual", {"type": "virtual-kubelet"}, status=status):
        until(lambda: prometheus.query('up{node="virtual"}'), "the node to be found", seconds=30)
        assert prometheus.query("count by (job, node) (up)") == {
            ("cristat", "lab-node"): 2, ("kubelet-resource", "virtual"): 1}
