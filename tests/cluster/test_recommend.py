"""Advice is applied as the guide says, and the control plane judges what comes of it.

Advice goes by a workload's name. So a few pods run once, and each test then makes the workloads of
those names anew, mostly without replicas.
"""
import copy
import json
import os
import re
import subprocess
import time
import types

import pytest
import yaml

from support import manual
from support.control_plane import (NODE_IP, account, apply, autoscaler, definition, deployment,
                                   get, helm, kubectl, namespace, pki, uninstall)
from support.cristat import BINARY
from support.kubelet import container
from support.pods import BURN, IDLE
from support.process import run
from support.wait import eventually, until

HERE = "advised"
ROOMY = {"requests": {"cpu": "200m", "memory": "200Mi"}}
NEEDED = {"requests": {"cpu": "10m", "memory": "16Mi"}}
THROTTLING = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "50m"}}
GUARANTEED = {"limits": {"cpu": "400m", "memory": "64Mi"}}
MIB = 1 << 20


def here(*arguments, stdin=None):
    return kubectl("-n", HERE, *arguments, stdin=stdin)


def thing(api_version, kind, spec, name="rule"):
    return {"apiVersion": api_version, "kind": kind, "spec": spec,
            "metadata": {"namespace": HERE, "name": name}}


def app(resources=ROOMY, name="app", **fields):
    return container(name, IDLE, resources=resources, **fields)


def sidecars():
    """They are not in the order of their names."""
    return [app(name=name, restartPolicy="Always") for name in ("zeta", "alpha")]


def idle(resources=ROOMY, replicas=0, spec=None, **fields):
    return deployment(HERE, "idle", app(resources, **fields), replicas=replicas, **spec or {})


def busy(resources=THROTTLING, replicas=0, script=IDLE, **spec):
    return deployment(HERE, "busy", container("app", script, resources=resources),
                      replicas=replicas, **spec)


def other_kinds():
    def parts(name):
        return {key: deployment(HERE, name, app())["spec"][key] for key in ("selector", "template")}

    job = parts("cronjob")["template"]
    job["spec"]["restartPolicy"] = "Never"
    return [thing("apps/v1", "StatefulSet", parts("statefulset"), "statefulset"),
            thing("apps/v1", "DaemonSet", parts("daemonset"), "daemonset"),
            thing("batch/v1", "CronJob", {"schedule": "0 0 1 1 *", "suspend": True,
                                          "jobTemplate": {"spec": {"template": job}}}, "cronjob")]


def limit_range(kind="Container", **bounds):
    return thing("v1", "LimitRange", {"limits": [{"type": kind, **bounds}]})


def hpa(name, *metrics, most=2):
    return autoscaler(HERE, name, metrics, most)


def target(resource="cpu", of=None, **goal):
    goal = goal or {"type": "Utilization", "averageUtilization": 80}
    if of:
        return {"type": "ContainerResource",
                "containerResource": {"name": resource, "container": of, "target": goal}}
    return {"type": "Resource", "resource": {"name": resource, "target": goal}}


def settle():
    """Waits until the controllers have seen and carried out every change."""
    def is_done(item):
        status = item["status"]
        if item["kind"] == "ResourceQuota":
            return status.get("hard") == item["spec"]["hard"] and "used" in status
        counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")}
        return (status.get("observedGeneration") == item["metadata"]["generation"]
                and counts == {item["spec"]["replicas"]})

    until(lambda: all(map(is_done, get("deployments,quota", "-n", HERE)["items"])), "the rollouts",
          seconds=60)


def make(*objects):
    apply(*objects)
    settle()


def clear():
    here("delete", "deploy,rs,sts,ds,cronjobs,jobs,hpa,limits,quota,pods", "--all", "--wait=false")


def write_kubeconfig(path, token):
    path.write_text(json.dumps({
        "current-context": "lab", "users": [{"name": "me", "user": {"token": token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "me"}}],
        "clusters": [{"name": "lab", "cluster": {"server": f"https://{NODE_IP}:443",
                                                 "certificate-authority": str(pki("ca.crt"))}}]}))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("advice")
    (folder / "bin").mkdir()
    uninstall()
    helm("install", "--set=apiserver.enabled=true,apiserver.replicas=1")
    with namespace(HERE):
        # This plugin asks as $ASKER, about the minutes of this module.
        plugin = folder / "bin/kubectl-cristat"
        plugin.write_text(f"""#!/bin/sh
            export KUBECONFIG={folder}/${{ASKER:-viewer}}
            exec {folder}/kubectl-cristat "$@" --min-history=5s --start-up=3s \\
              --since={time.strftime("%FT%TZ", time.gmtime())}""")
        plugin.chmod(0o755)
        (folder / "kubectl-cristat").symlink_to(BINARY)
        (folder / "admin").symlink_to(pki("admin.kubeconfig"))
        apply(idle(replicas=1, spec={"initContainers": sidecars()}),
              busy(replicas=1, script=BURN), *other_kinds())
        here("create", "job", "--from=cronjob/cronjob", f"cronjob-{int(time.time() // 60)}")
        for user in "viewer", "narrow":
            write_kubeconfig(folder / user, account(f"advice-{user}"))
        here("create", "role", "narrow", "--verb=get,list", "--resource=*.cristat.io,*.apps")
        for user, role in ("viewer", "--clusterrole=view"), ("narrow", "--role=narrow"):
            here("create", "rolebinding", user, role, f"--serviceaccount=default:advice-{user}")
        made = types.SimpleNamespace(
            folder=folder, env=os.environ | {"PATH": f"{folder}/bin:{os.environ['PATH']}"})

        def has_advice():
            found = json.loads(recommend(made, "-o", "json"))["containers"]
            assert len(found) == 7 and all(item["historySeconds"] > 10 for item in found)
            assert all(item["cpu"]["advisedRequestCores"] == 0.01
                       for item in found if item["workload"] != "busy")
        eventually(has_advice, seconds=90)
        here("delete", "deployment/busy")
        yield made
        clear()
    uninstall()


@pytest.fixture(autouse=True)
def cleared(lab):
    """The first test takes the workloads that have just run."""
    yield
    clear()


def shell(lab, script, status=0, asker="viewer"):
    result = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, timeout=90,
                            cwd=lab.folder, env=lab.env | {"ASKER": asker})
    assert result.returncode == status, result.stdout + result.stderr
    return result


def recommend(lab, *flags, asker="viewer"):
    return shell(lab, f"kubectl cristat recommend -n {HERE} {' '.join(flags)}", asker=asker).stdout


def advice(lab, workload="idle", name="app", asker="viewer"):
    report = json.loads(recommend(lab, "-o", "json", asker=asker))
    only, = [item for item in report["containers"]
             if (item["workload"], item["container"]) == (workload, name)]
    return only


def follow_the_guide(lab):
    commands, = manual.commands("recommend.md", "Apply it")
    result = shell(lab, commands.replace("-n shop", f"-n {HERE}"))
    assert not [line for line in result.stderr.splitlines() if not line.startswith("cristat")]


def spec_of(workload):
    return get(workload, "-n", HERE)["spec"]


def admitted(name="idle"):
    """The resources of a pod that the API server would make from the Deployment's template."""
    pod = thing("v1", "Pod", spec_of(f"deployment/{name}")["template"]["spec"])
    made = here("create", "--dry-run=server", "-o", "json", "-f", "-", stdin=json.dumps(pod))
    return json.loads(made)["spec"]["containers"][0]["resources"]


def with_resources(spec, resources):
    spec = copy.deepcopy(spec)
    pod = spec.get("jobTemplate", {"spec": spec})["spec"]["template"]["spec"]
    for item in pod["containers"] + pod.get("initContainers", []):
        item["resources"] = resources
    return spec


def assert_no_patch(lab, cause, workload="idle", resource="cpu", asker="viewer"):
    assert cause in advice(lab, workload, asker=asker)[resource]["noPatch"]
    assert "kubectl patch -n" not in recommend(lab, "-o", "script", asker=asker)


def test_each_kind_gets_new_resources_and_nothing_else(lab):
    workloads = "deployment/idle", "sts/statefulset", "ds/daemonset", "cronjob/cronjob"
    before = list(map(spec_of, workloads))
    follow_the_guide(lab)
    assert list(map(spec_of, workloads)) == [with_resources(spec, NEEDED) for spec in before]
    settle()
    # The Job that still runs is of the old template, which is no reason to advise that again.
    assert advice(lab, "cronjob")["cpu"]["requestCores"] == 0.01


@pytest.mark.parametrize("first, later, last", [
    ("create", "apply", "apply"), ("apply",) * 3, ("apply", "apply", "apply --server-side"),
    ("apply --server-side",) * 3, ("apply --server-side --field-manager=pipeline",) * 3],
    ids=["create", "apply", "to-server-side", "server-side", "pipeline"])
def test_advice_and_the_owners_applies_take_turns(lab, first, later, last):
    def write(command, manifest):
        here(*command.split(), "-f", "-", stdin=json.dumps(manifest))
        settle()

    write(first, idle())
    manifest = idle(env=[{"name": "MODE", "value": "fast"}],
                    readinessProbe={"exec": {"command": ["true"]}})
    manifest["spec"]["minReadySeconds"] = 2
    write(later, manifest)
    before = spec_of("deployment/idle")
    follow_the_guide(lab)
    shell(lab, "sh advice.sh")
    assert spec_of("deployment/idle") == with_resources(before, NEEDED)

    make(limit_range(min={"memory": "64Mi"}))
    follow_the_guide(lab)
    assert spec_of("deployment/idle") == with_resources(
        before, {"requests": {"cpu": "10m", "memory": "64Mi"}})
    write(last, manifest)
    assert spec_of("deployment/idle") == before


def test_helm_gets_amounts_for_its_values_and_its_next_upgrade_works(lab):
    chart = lab.folder / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: idle, version: 1.0.0}")
    (chart / "values.yaml").write_text(json.dumps({"resources": ROOMY}))
    (chart / "templates/idle.yaml").write_text(
        yaml.safe_dump(json.loads(json.dumps(idle("HERE")))).replace(
            "HERE", "{{ toJson .Values.resources }}"))
    run("helm", "install", "idle", chart, "-n", HERE)
    settle()
    follow_the_guide(lab)
    assert admitted() == ROOMY
    assert re.search("idle/app .* cpu .* no patch: Helm manages it", recommend(lab))
    run("helm", "upgrade", "idle", chart, "-n", HERE, "--set=resources.requests.cpu=300m")
    settle()
    values = recommend(lab, "-o", "yaml")
    assert yaml.safe_load(values)["managedBy"] == advice(lab)["managedBy"] == "Helm"
    run("helm", "upgrade", "idle", chart, "-n", HERE, "--values=-", stdin=values)
    assert admitted() == NEEDED
    run("helm", "uninstall", "idle", "-n", HERE)


def test_kubectl_apply_refuses_the_output_and_changes_nothing(lab):
    make(idle())
    before = get("deployments", "-n", HERE, "--show-managed-fields")
    for output in "yaml", "script":
        (lab.folder / "output").write_text(recommend(lab, "-o", output))
        assert "16Mi" in (lab.folder / "output").read_text()
        for flags in ("", "--server-side", "--validate=false --force --prune --all",
                      "--server-side --field-manager=cristat --force-conflicts"):
            shell(lab, f"kubectl apply -n {HERE} {flags} -f - <output", status=1)
    assert get("deployments", "-n", HERE, "--show-managed-fields") == before


def test_a_script_leaves_alone_what_is_no_longer_the_workload_that_it_was_made_for(lab):
    make(idle(), busy())
    (lab.folder / "advice.sh").write_text(recommend(lab, "-o", "script"))
    here("patch", "deployment/idle", "--type=json", "-p", json.dumps([
        {"op": "replace", "path": "/spec/template/spec/containers/0/name", "value": "renamed"}]))
    here("delete", "deployment/busy")
    errors = shell(lab, "sh advice.sh", status=1).stderr
    assert '"busy" not found' in errors and "image: Required value" in errors
    make(busy())
    assert "uid" in shell(lab, "sh advice.sh", status=1).stderr.lower()
    assert (admitted(), admitted("busy")) == (ROOMY, THROTTLING)


def test_a_node_alone_gives_amounts_and_no_patch(lab):
    flags = ["recommend", "--record-dir=/var/lib/cristat", "-n", HERE, "--min-history=5s"]
    assert "no patch: only kubectl cristat sees" in run(BINARY, *flags)
    assert "kubectl patch -n" not in run(BINARY, *flags, "-o", "script")
    assert not list(yaml.safe_load_all(run(BINARY, *flags, "-o", "yaml")))


def cpu(request=None, limit=None):
    return {part: {"cpu": amount} | ({"memory": "16Mi"} if part == "requests" else {})
            for part, amount in [("requests", request), ("limits", limit)] if amount}


def whole(cores):
    return {part: {"cpu": cores, "memory": "64Mi"} for part in ("requests", "limits")}


HEEDED = {
    "minimum": ([limit_range(min={"cpu": "50m", "memory": "64Mi"}), idle()],
                {"requests": {"cpu": "50m", "memory": "64Mi"}}),
    "ratio": ([limit_range(maxLimitRequestRatio={"cpu": "1.1"}), idle(cpu("1050m", "1100m"))],
              cpu("1", "1100m")),
    "defaults": ([limit_range(default={"cpu": "500m"}, defaultRequest={"cpu": "300m"}), idle({})],
                 cpu("10m", "500m")),
    "maximum": ([limit_range(max={"cpu": "60m"}), busy()],
                {"requests": {"cpu": "60m", "memory": "64Mi"}, "limits": {"cpu": "60m"}}),
    "zero-request": ([idle(cpu("0", "1"))], cpu("10m", "1")),
    "guaranteed": ([idle(GUARANTEED)], whole("100m")),
    "one-core": ([idle(whole("1"))], whole("1")),
    "four-cores": ([idle(whole("4"))], whole("2")),
    "default-hpa": ([idle(), hpa("idle")], cpu("200m")),
    "hpa-without-request": ([idle({}), hpa("idle")], {"requests": {"memory": "16Mi"}}),
    "hpa-of-another-container": ([idle(), hpa("idle", target(of="zeta"))], NEEDED),
    "hpa-by-value": ([idle(GUARANTEED), hpa("idle", target(type="AverageValue",
                                                           averageValue="300m"))], whole("400m")),
    "hpa-by-throttling": ([busy(), hpa("busy", {"type": "Pods", "pods": {
        "metric": {"name": "cpu_throttled_ratio"},
        "target": {"type": "AverageValue", "averageValue": "250m"}}})], THROTTLING),
    "downward-api": ([idle(GUARANTEED, env=[{"name": "GOMAXPROCS", "valueFrom": {
        "resourceFieldRef": {"resource": "limits.cpu"}}}])], whole("400m")),
    "huge-pages": ([idle(ROOMY | {"limits": {"hugepages-2Mi": "4Mi"}})],
                   {"requests": NEEDED["requests"] | {"hugepages-2Mi": "4Mi"},
                    "limits": {"hugepages-2Mi": "4Mi"}})}


@pytest.mark.parametrize("objects, resources", HEEDED.values(), ids=HEEDED)
def test_the_next_pod_is_admitted_with(lab, objects, resources):
    make(*objects)
    shell(lab, f"kubectl cristat recommend -n {HERE} -o script | sh")
    name, = [item["metadata"]["name"] for item in objects if item["kind"] == "Deployment"]
    assert admitted(name) == resources
    apply(*objects)  # The owner's next apply must still be accepted.


def test_a_limit_of_zero_is_none(lab):
    make(idle({"limits": {"cpu": "0"}}))
    row = advice(lab)["cpu"]
    assert not {"limitCores", "advisedLimitCores"} & row.keys() and "limit of 0" in row["noPatch"]
    follow_the_guide(lab)
    assert admitted() == cpu("0", "0")
    assert "less than or equal to cpu limit" in run(
        "kubectl", "-n", HERE, "set", "resources", "deploy/idle", "--requests=cpu=10m", status=1)


def test_the_whole_pods_resources_and_bounds_hold_back_only_their_own_resource(lab):
    make(idle({}, spec={"resources": {"limits": {"cpu": "5m"}}}))
    assert "spec.resources" in advice(lab)["cpu"]["noPatch"]
    follow_the_guide(lab)
    assert admitted() == {"requests": {"memory": "16Mi"}}
    clear()
    make(idle(), limit_range("Pod", min={"cpu": "100m"}))
    assert "at least 100m for the cpu of the whole pod" in advice(lab)["cpu"]["noPatch"]
    follow_the_guide(lab)
    assert admitted() == cpu("200m")


def test_a_pod_that_would_be_refused_anyway_is_not_restarted(lab):
    make(idle(cpu("200m", "2")), limit_range(max={"cpu": "1"}))
    assert_no_patch(lab, "LimitRange rule wants a limit of at most 1000m")
    clear()
    make(idle({}), thing("v1", "ResourceQuota", {"hard": {"limits.cpu": "9"},
                                                 "scopes": ["NotBestEffort"]}))
    assert_no_patch(lab, "wants limits.cpu to be set")


def test_a_quota_must_have_room_for_the_growth_and_for_the_extra_pod(lab):
    def quota(limit):
        make(thing("v1", "ResourceQuota", {"hard": {"limits.cpu": limit}}))
        until(lambda: get("quota", "rule", "-n", HERE)["status"]["used"] == {"limits.cpu": "50m"},
              "the quota to count one pod", seconds=40)

    make(busy(replicas=1))
    quota("74m")
    assert_no_patch(lab, "ResourceQuota rule lacks", "busy")
    quota("124m")
    assert_no_patch(lab, "lacks 1m of limits.cpu for a rollout's extra pod", "busy")
    quota("125m")
    follow_the_guide(lab)
    settle()
    assert spec_of("deployment/busy")["template"]["spec"]["containers"][0]["resources"][
        "limits"] == {"cpu": "75m"}


def test_a_pod_must_fit_on_a_node(lab):
    allocatable = get("nodes")["items"][0]["status"]["allocatable"]["cpu"]
    millicores = int(allocatable[:-1]) if allocatable.endswith("m") else int(allocatable) * 1000
    # The 10m that is advised would fit, but for cristat's own DaemonSet in another namespace.
    filler = app({"requests": {"cpu": f"{millicores - 10}m"}}, "filler")
    manifest = deployment(HERE, "idle", app({}), filler, replicas=0)
    manifest["spec"]["strategy"] = {"type": "Recreate"}
    make(manifest)
    assert "would not fit" in advice(lab, asker="admin")["cpu"]["noPatch"]
    assert "you may not list nodes" in advice(lab)["cpu"]["noPatch"]


def test_pods_that_differ_from_their_template_get_no_patch(lab):
    make(idle(replicas=1))
    name, = [item["metadata"]["name"] for item in get("pods", "-l", "app=idle", "-n", HERE)["items"]
             if "deletionTimestamp" not in item["metadata"]]
    here("patch", "pod", name, "--subresource=resize", "-p", json.dumps({"spec": {"containers": [
        {"name": "app", "resources": {"requests": {"cpu": "150m"}}}]}}))
    assert_no_patch(lab, "a resize")
    assert advice(lab)["cpu"]["requestCores"] == 0.15
    here("annotate", "pod", name, "vpaUpdates=Pod resources updated by idle")
    assert_no_patch(lab, "a VPA")
    here("annotate", "pod", name, "vpaUpdates-")
    here("set", "image", "deployment/idle", "app=absent")
    assert_no_patch(lab, "older template")
    here("rollout", "pause", "deployment/idle")
    assert_no_patch(lab, "paused")


def test_other_managers_are_known_by_their_marks(lab):
    make(idle())
    for tool, marks in [
            ("Argo CD", {"annotations": {"argocd.argoproj.io/tracking-id": "a:apps/Deployment"}}),
            ("Flux", {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}),
            ("kapp", {"labels": {"kapp.k14s.io/app": "1"}}),
            ("the addon manager", {"labels": {"addonmanager.kubernetes.io/mode": "Reconcile"}}),
            ("skaffold", {"labels": {"app.kubernetes.io/managed-by": "skaffold"}}),
            ("RoleBinding/viewer", {"ownerReferences": [{
                "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
                "name": "viewer",
                "uid": get("rolebinding/viewer", "-n", HERE)["metadata"]["uid"]}]})]:
        manifest = idle()
        manifest["metadata"] |= marks
        make(manifest)
        assert advice(lab)["cpu"]["noPatch"].startswith(f"{tool} manages it")
    clear()
    # Before version 3, Argo CD's only label is one that many manifests have anyway.
    here("create", "--field-manager=argocd-controller", "-f", "-", stdin=json.dumps(idle()))
    settle()
    assert_no_patch(lab, "Argo CD manages it")


def test_a_vpa_and_a_paused_keda_are_read_from_their_own_objects(lab):
    definitions = [definition("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler"),
                   definition("keda.sh", "v1alpha1", "ScaledObject")]
    vpa = thing("autoscaling.k8s.io/v1", "VerticalPodAutoscaler",
                {"targetRef": {"kind": "Deployment", "name": "idle"}})
    keda = thing("keda.sh/v1alpha1", "ScaledObject",
                 {"scaleTargetRef": {"name": "idle"},
                  "triggers": [{"type": "memory", "metricType": "Utilization"}]})
    make(idle(), *definitions)
    try:
        eventually(lambda: apply(vpa, keda))
        assert_no_patch(lab, "a VPA", asker="admin")
        vpa["spec"]["updatePolicy"] = {"updateMode": "Off"}
        apply(vpa)
        found = advice(lab, asker="admin")
        assert "noPatch" not in found["cpu"] and found["memory"]["advisedRequestBytes"] == 200 * MIB
    finally:
        kubectl("delete", "crd", *(item["metadata"]["name"] for item in definitions))


def test_what_the_user_may_not_list_is_named(lab):
    make(idle())
    assert_no_patch(lab, "you may not list jobs, pods, limitranges, resourcequotas", asker="narrow")


def test_a_workload_of_a_custom_kind_gets_amounts_and_no_patch(lab):
    """No name or label tells whose its pods are, so only their owner references can."""
    crd = definition("lab.test", "v1", "Canary")
    apply(crd)
    try:
        eventually(lambda: apply(thing("lab.test/v1", "Canary", {}, "bird")))
        parts = idle({"limits": {"cpu": "400m", "memory": "200Mi"}}, replicas=1,
                     env=[{"name": "JAVA_OPTS", "value": "-Xmx150m"}])["spec"]
        replica_set = thing("apps/v1", "ReplicaSet", parts, "first")
        replica_set["metadata"]["ownerReferences"] = [{
            "apiVersion": "lab.test/v1", "kind": "Canary", "name": "bird", "controller": True,
            "uid": get("canarys.lab.test/bird", "-n", HERE)["metadata"]["uid"]}]
        apply(replica_set)

        def has_amounts():
            assert advice(lab, "bird")["cpu"].get("advisedRequestCores") == 0.1
        eventually(has_amounts, seconds=60)
        found = advice(lab, "bird")
        assert (found["workloadKind"], found["pods"]) == ("Canary", 1)
        assert found["memory"]["advisedLimitBytes"] == 200 * MIB, "its heap must fit"
        assert_no_patch(lab, "the kind Canary", "bird")
        assert "canary/bird/app: cpu request 400m->100m" in recommend(lab, "canary/bird", "-o=yaml")
    finally:
        kubectl("delete", "crd", crd["metadata"]["name"])
