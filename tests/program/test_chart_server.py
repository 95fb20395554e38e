"""What the chart renders for the metrics API server."""
import base64

import pytest
import yaml

from support import manual
from test_packaging import render

GIVEN = "apiserver.tls.secretName=own,apiserver.tls.caBundle=text"
CERT_MANAGER = "apiserver.tls.certManager.enabled=true"


def server(*settings):
    return render("apiserver.enabled=true", *settings)


def deployment(*settings):
    return server(*settings)["Deployment", "cristat-apiserver"]["spec"]


def flags(*settings):
    return deployment(*settings)["template"]["spec"]["containers"][0]["args"]


def rules(objects):
    return [rule for item in objects.values() for rule in item.get("rules") or []]


@pytest.mark.parametrize("setting", ["apiserver.replicas=2", GIVEN, CERT_MANAGER])
def test_it_renders_the_same_each_time_and_names_what_the_server_may_write(setting):
    objects = server(setting)
    assert objects == server(setting)
    for rule in rules(objects):
        if {"secrets", "configmaps", "apiservices", "clusterroles"} & {*rule.get("resources", [])}:
            assert rule["resourceNames"]
            assert rule["resources"] != ["secrets"] or "create" not in rule["verbs"]


def test_each_api_has_its_switch():
    def groups(*settings):
        return {name.split(".")[1] for rule in rules(server(*settings))
                if rule.get("resources") == ["apiservices"] for name in rule["resourceNames"]}

    assert groups() == {"metrics", "custom", "cristat"}
    assert groups("apiserver.customMetrics=false,apiserver.queries=false",
                  "apiserver.externalMetrics=true") == {"metrics", "external"}


def test_a_given_authority_is_rendered_and_the_server_writes_only_its_store():
    objects = server(GIVEN)
    assert objects["ConfigMap", "cristat-apiserver"]["data"] == {"ca.crt": "text"}
    assert [base64.b64decode(item["spec"]["caBundle"]) for (kind, _), item in objects.items()
            if kind == "APIService"] == [b"text"] * 5
    assert [rule.get("resourceNames", rule["resources"]) for rule in rules(objects)
            if "patch" in rule["verbs"]] == [["pasts"], ["pasts.store.cristat.io"]]
    assert ("ClusterRole", "cristat-apiserver-metrics.k8s.io") in objects  # It may be their owner.
    assert "APIService" not in {kind for kind, _ in server(GIVEN, "apiserver.takeOver=true")}


def test_cert_manager_issues_the_certificate():
    certificate = server(CERT_MANAGER)["Certificate", "cristat-apiserver"]["spec"]
    assert certificate["dnsNames"] == ["cristat-apiserver.default.svc"]
    assert ("Issuer", certificate["issuerRef"]["name"]) in server(CERT_MANAGER)
    volume, = deployment(CERT_MANAGER)["template"]["spec"]["volumes"]
    assert volume["secret"] == {"secretName": certificate["secretName"]}
    assert "--inject-ca-from=default/cristat-apiserver" in flags(CERT_MANAGER)
    assert ("Issuer", "cristat-apiserver") not in server(
        CERT_MANAGER, "apiserver.tls.certManager.issuerRef.name=own")


def test_on_the_nodes_network_it_avoids_kubelets_port_and_can_roll_on_full_nodes():
    assert "--https=:10272" in flags("apiserver.hostNetwork=true")
    assert "--https=:4443" in flags("apiserver.hostNetwork=true,apiserver.port=4443")
    assert deployment("apiserver.hostNetwork=true")["strategy"]["rollingUpdate"]["maxUnavailable"]
    assert not deployment()["strategy"]["rollingUpdate"]["maxUnavailable"]


def test_labels_reach_every_object_and_no_selector():
    everything = "podMonitor.enabled=true,dashboard.enabled=true,prometheusRule.enabled=true"
    objects = server(everything, CERT_MANAGER, "runtime=rke2,commonLabels.team=a: b",
                     r"apiserver.podLabels.tier=api,commonLabels.app\.kubernetes\.io/name=other")
    for item in objects.values():
        assert item["metadata"]["labels"]["team"] == "a: b"
        spec = item.get("spec", {})
        assert "team" not in str([spec.get("selector"), spec.get("podSelector")])
    for key in ("DaemonSet", "cristat"), ("Deployment", "cristat-apiserver"):
        spec = objects[key]["spec"]
        labels = spec["template"]["metadata"]["labels"]
        assert labels["team"] and labels.items() >= spec["selector"]["matchLabels"].items()
    assert labels["tier"] == "api"


@pytest.mark.parametrize("setting, has_policy", [
    ("runtime=containerd", False), ("runtime=rke2", True),
    ("apiserver.networkPolicy.enabled=true", True),
    ("runtime=rke2,apiserver.networkPolicy.enabled=false", False)])
def test_the_network_policy_opens_both_ports(setting, has_policy):
    policy = server(setting).get(("NetworkPolicy", "cristat-apiserver"))
    assert bool(policy) == has_policy
    if policy:
        assert [port["port"] for port in policy["spec"]["ingress"][0]["ports"]] == [10250, 10271]


@pytest.mark.parametrize("setting, message", [
    ("apiserver.tls.caBundle=text", "needs apiserver.tls.secretName"),
    (f"{GIVEN},{CERT_MANAGER}", "only one of"),
    ("apiserver.takeOver=true,apiserver.resourceMetrics=false", "needs apiserver.resourceMetrics"),
    ("apiserver.hostNetwork=true,apiserver.port=10270", "must differ")])
def test_values_that_cannot_work_are_refused(setting, message):
    with pytest.raises(AssertionError, match=message):
        server(setting)


def test_the_second_scheduler_is_off_by_default_and_has_the_settings_of_the_guide():
    assert not [name for _, name in server() if "scheduler" in name]
    assert not [flag for flag in flags() if "extender" in flag]
    assert "--extender=:10273" in flags("apiserver.extender=true")
    objects = render("apiserver.enabled=true,scheduler.enabled=true", kubernetes="1.34.3-eks-1a2b")
    pod = objects["Deployment", "cristat-scheduler"]["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"].endswith("/kube-scheduler:v1.34.3")
    shipped = yaml.safe_load(objects["ConfigMap", "cristat-scheduler"]["data"]["config.yaml"])
    shown = yaml.safe_load(
        *manual.commands("scheduling.md", "Configure your own scheduler", "yaml"))
    assert shipped["profiles"][0]["plugins"] == shown["profiles"][0]["plugins"]
    address = {"urlPrefix": None, "tlsConfig": None}
    assert shipped["extenders"][0] | address == shown["extenders"][0] | address
