"""The server's certificate and APIServices, while the chart is applied again and again."""
import base64
import json
import ssl

import pytest

from access.access_parts import Identity
from support.control_plane import PACKAGING, apply, get, kubectl, uninstall
from support.gaps import has_metrics, no_gap
from support.process import run
from support.wait import eventually, until

SERVER = "cristat-apiserver"
SECRET = f"{SERVER}-tls"
HOST = f"{SERVER}.kube-system.svc"
API = "v1beta1.metrics.k8s.io"
RELEASE = ("cristat", PACKAGING / "chart", "-n", "kube-system", "--set=apiserver.enabled=true")


def system(*arguments, stdin=None):
    return kubectl("-n", "kube-system", *arguments, stdin=stdin)


def rendered(*settings):
    return run("helm", "template", *RELEASE, *settings)


def secret_data(ca, serving):
    files = {"tls.crt": serving.crt, "tls.key": serving.key, "ca.crt": ca.crt}
    return {key: base64.b64encode(file.read_bytes()).decode() for key, file in files.items()}


def stored_certificate():
    data = get("secret", SECRET, "-n", "kube-system").get("data", {})
    return base64.b64decode(data.get("tls.crt", "")).decode()


def pods(name):
    return [item for item in get("pods", "-n", "kube-system",
                                 "-l", f"app.kubernetes.io/name={name}")["items"]
            if "deletionTimestamp" not in item["metadata"]]


def served_certificates():
    return [ssl.get_server_certificate((item["status"]["podIP"], port))
            for item in pods(SERVER) for port in (10250, 10271)]


def api_services():
    return {item["metadata"]["name"]: item for item in get("apiservices")["items"]
            if item["spec"].get("service")}


def bundles():
    """The aggregator's for each API, and the agents'."""
    maps = get("configmaps", "-n", "kube-system", f"--field-selector=metadata.name={SERVER}")
    return [*(base64.b64decode(item["spec"].get("caBundle", "")).decode()
              for item in api_services().values()),
            *(item["data"]["ca.crt"] for item in maps["items"])]


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """Gives a Secret, and settings with which the chart itself renders the CA.

    Version 0.2.0 made these same objects, the Secret included, with its default values.
    """
    folder = tmp_path_factory.mktemp("given")
    ca = Identity(folder / "ca", "ca", days=3650)
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
              "metadata": {"namespace": "kube-system", "name": SERVER},
              "data": secret_data(ca, Identity(folder / "own", "own", ca, days=3650, host=HOST))}
    uninstall()
    yield secret, (f"--set=apiserver.tls.secretName={SERVER}",
                   f"--set-file=apiserver.tls.caBundle={ca.crt}")
    system("delete", "secret", SERVER, "--ignore-not-found")


def test_helm_keeps_what_its_release_has_through_upgrades_and_a_rollback(given):
    def state():
        return {name: item["metadata"]["uid"] for name, item in api_services().items()}, bundles()

    secret, settings = given
    no_pods = "--set=nodeSelector.no=node,apiserver.nodeSelector.no=node"
    apply(secret)
    try:
        run("helm", "install", *RELEASE, no_pods, *settings)
        before = state()
        assert len(before[0]) == 5
        for command in [("upgrade", *RELEASE, no_pods), ("upgrade", *RELEASE, no_pods),
                        ("rollback", "cristat", "1", "-n", "kube-system")]:
            run("helm", *command)
            assert state() == before
    finally:
        uninstall()
    assert state() == ({}, [])


class TestWithKubectlApply:
    @pytest.fixture(scope="class", autouse=True)
    def applied(self, given):
        secret, settings = given
        apply(secret)
        system("apply", "-f", "-", stdin=rendered(*settings))
        try:
            system("rollout", "status", f"deployment/{SERVER}", "--timeout=120s")
            until(has_metrics, "metrics", seconds=60)
            yield
        finally:
            system("delete", "--ignore-not-found", "-f", "-", stdin=rendered())
            until(lambda: not bundles(), "the APIServices and the ConfigMap to go", seconds=60)
            uninstall()

    def test_the_server_goes_on_with_the_certificate_that_clients_trust(self, given):
        before = bundles()
        with no_gap():
            system("apply", "-f", "-", stdin=rendered())
            system("rollout", "status", f"deployment/{SERVER}", "--timeout=120s")
        assert stored_certificate() == base64.b64decode(given[0]["data"]["tls.crt"]).decode()
        assert bundles() == before

    def test_applying_again_changes_nothing(self):
        before = stored_certificate(), bundles()
        with no_gap():
            for way in [], ["--server-side"]:
                system("apply", *way, "-f", "-", stdin=rendered())
                assert (stored_certificate(), bundles()) == before

    def test_the_server_may_write_only_its_own_objects(self):
        def as_server(*arguments, stdin=None):
            return run("kubectl", "-n", "kube-system", *arguments, stdin=stdin, status=1)

        account = f"--as=system:serviceaccount:kube-system:{SERVER}"
        for command in [("create", "secret", "generic", SECRET), ("create", "configmap", "other"),
                        ("get", "secrets"), ("get", "secret", SERVER),
                        ("delete", "apiservice", "v1.apps", "--dry-run=server")]:
            assert "forbidden" in as_server(account, *command)
        other = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
                 "metadata": {"name": "v1beta1.external.metrics.k8s.io"}}
        assert "forbidden" in as_server(account, "apply", "--server-side", "-f", "-",
                                        stdin=json.dumps(other))

    def test_no_role_of_a_namespace_reads_the_store(self):
        until(lambda: get("pasts")["items"], "the server to store its node")
        roles = "view", "edit", "admin"
        try:
            for role in roles:  # Bound for the whole cluster, which is the most that they can give.
                kubectl("create", "clusterrolebinding", f"tenant-{role}", f"--clusterrole={role}",
                        "--user=tenant")
            eventually(lambda: system("get", "pods", "--as=tenant"))
            assert "forbidden" in run("kubectl", "get", "pasts", "--as=tenant", status=1)
        finally:
            kubectl("delete", "clusterrolebinding", "--ignore-not-found",
                    *(f"tenant-{role}" for role in roles))

    def test_a_secret_that_is_lost_or_near_its_end_gets_a_new_certificate(self, tmp_path):
        def renew(*command, stdin=None):
            system(*command, stdin=stdin)
            seen.add(until(lambda: (text := stored_certificate()) not in seen and text, "renewal"))

        ca = Identity(tmp_path / "ca", "short-ca", days=3650)
        ending = Identity(tmp_path / "ending", "ending", ca, days=300, host=HOST)
        seen = {stored_certificate(), ending.crt.read_text()}
        with no_gap():
            renew("patch", "secret", SECRET, "-p", json.dumps({"data": secret_data(ca, ending)}))
            renew("patch", "secret", SECRET, "-p", json.dumps({"data": None}))
            system("delete", "secret", SECRET)
            renew("apply", "-f", "-", stdin=rendered())
            newest = stored_certificate()
            until(lambda: served_certificates() == [newest] * 4, "both replicas to serve it")
            assert [newest in bundle for bundle in bundles()] == [True] * 6

    def test_what_is_deleted_or_emptied_comes_back_and_agents_follow(self):
        def check():
            assert [stored_certificate() in bundle for bundle in bundles()] == [True] * 6
            assert has_metrics()

        kubectl("patch", "apiservice", API, "-p", json.dumps({"spec": {"caBundle": None}}))
        kubectl("delete", "apiservice", "v1.cristat.io", "--wait=false")
        system("delete", "configmap", SERVER, "--wait=false")
        eventually(check)

        # The agent started with the first CA, which no bundle has any more.
        def names():
            return {item["metadata"]["name"] for item in pods(SERVER)}

        before = names()
        system("delete", "pod", min(before), "--wait=false")
        newer, = until(lambda: names() - before, "a new replica")
        system("wait", "--for=condition=Ready", f"pod/{newer}", "--timeout=90s")
        assert "1 nodes from their agents" in system("logs", newer)
