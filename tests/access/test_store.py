"""The server's store in a real kube-apiserver, with the rights that the chart gives."""
import base64
import concurrent.futures
import contextlib
import copy
import json
import re
import select
import shutil
import socket
import subprocess
import threading

import pytest

from access_parts import LOOPBACK, Identity, wait_until
from apiserver_parts import RBAC, REPOSITORY, Server, add_pod, report, token_of
from support import parts
from support.metrics import Scrape
from support.process import run
from support.protos import compile_messages

stored = compile_messages(REPOSITORY / "proto/store.proto")
CHART = REPOSITORY / "packaging/chart"
NAME = "pasts.store.cristat.io"
DEFINITION = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{NAME}"
PASTS = "/apis/store.cristat.io/v1/pasts"
ROLE = f"{RBAC}/clusterroles/cristat-apiserver-store"
ACCOUNT = "system:serviceaccount:kube-system:cristat-apiserver"
REINSTALLED = "system:serviceaccount:other:again-cristat-apiserver"
RELEASE = ("-n", "kube-system", "--set=apiserver.enabled=true")


@pytest.fixture(scope="module")
def tool(own_api, tmp_path_factory):
    """Gives a function that runs helm or kubectl as the cluster's admin."""
    home = tmp_path_factory.mktemp("home")
    (home / "config").write_text(json.dumps({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": f"https://{LOOPBACK}:{own_api.port}",
                                                  "certificate-authority": str(own_api.ca.crt)}}],
        "users": [{"name": "test", "user": {"client-certificate": str(own_api.admin.crt),
                                            "client-key": str(own_api.admin.key)}}]}))
    return lambda name, *arguments, stdin=None: run(
        "env", f"HOME={home}", f"KUBECONFIG={home}/config", parts.program(name, "conda-forge"),
        *arguments, stdin=stdin)


@pytest.fixture(scope="module")
def api(own_api, tool, tmp_path_factory):
    """Its release has the revisions 1, with no store, and 2."""
    own_api.call("DELETE", f"{RBAC}/clusterrolebindings/cristat")  # The chart has one of that name.
    own_api.account("agent")
    own_api.create("/api/v1/nodes", {"metadata": {"name": "one"}})
    own_api.web = add_pod(own_api, "web", "one")
    earlier = shutil.copytree(CHART, tmp_path_factory.mktemp("earlier") / "chart",
                              ignore=shutil.ignore_patterns("apiserver-store.yaml"))
    tool("helm", "install", "cristat", earlier, *RELEASE)
    tool("helm", "upgrade", "cristat", CHART, *RELEASE)
    return own_api


class Replica(Server):
    """Runs as the chart's service account."""

    def __init__(self, api, folder, account=ACCOUNT):
        folder.mkdir()
        as_account = copy.copy(api)
        as_account.admin = Identity(folder / "account", account, api.ca)
        super().__init__(as_account, folder)
        self.api = api

    def has_problem(self):
        page = Scrape(self.get("/metrics", self.api.admin).text)
        return page.value("cristat_apiserver_problem", kind="store") == 1

    def await_problem(self, cause):
        wait_until(lambda: cause in self.log(), seconds=40)
        assert self.has_problem()


@contextlib.contextmanager
def replica(api, folder, **options):
    """One that an agent reports to, and that must answer an HPA for as long as the block lasts."""
    def keep_asking():
        while not is_over.wait(0.1):
            send(report(api.web, 250))
            assert server.cpu_of_web() == "250m" and server.get("/readyz").status == 200

    server, is_over = Replica(api, folder, **options), threading.Event()
    try:
        server.await_ready(lambda: server.get("/livez"))
        with server.stream(token_of(api, pod="web")) as (send, _), \
                concurrent.futures.ThreadPoolExecutor() as pool:
            wait_until(lambda: send(report(api.web, 250)) or server.get("/readyz").status == 200)
            wait_until(lambda: server.cpu_of_web() == "250m")
            asking = pool.submit(keep_asking)
            try:
                yield server
            finally:
                is_over.set()
            asking.result()
    finally:
        server.kill()
        print(server.log())


def objects(api):
    reply = api.call("GET", PASTS)
    items = json.loads(reply.text)["items"] if reply.status == 200 else []
    return {item["metadata"]["name"]: item for item in items}


def indexes(api):
    """Those that can be read, by the order of the log."""
    unpacked = [subprocess.run([parts.program("zstd", "zstd"), "-dc"], capture_output=True,
                               input=base64.b64decode(item["spec"].get("index", "")))
                for item in objects(api).values()]
    return sorted((stored.Index.FromString(one.stdout) for one in unpacked if not one.returncode),
                  key=lambda index: index.sequence)


def entries(api):
    return [node for index in indexes(api) for node in index.nodes]


def departures(api):
    return {node.name.decode() for node in entries(api) if node.HasField("until")}


def add_nodes(api, *names):
    for name in names:
        api.create("/api/v1/nodes", {"metadata": {"name": name}})


def await_entries(api, *names):
    wait_until(lambda: {node.name.decode() for node in entries(api)} >= {*names}, seconds=40)


@contextlib.contextmanager
def passing_nodes(api, *names):
    add_nodes(api, *names)
    try:
        yield
    finally:
        for name in names:
            api.call("DELETE", f"/api/v1/nodes/{name}")


def test_two_replicas_define_it_and_store_each_departure(api, tmp_path):
    names = [f"spot-{number}" for number in range(20)]
    assert api.call("GET", DEFINITION).status == 404
    with replica(api, tmp_path / "a") as survivor, contextlib.ExitStack() as other:
        other.enter_context(replica(api, tmp_path / "b"))
        with passing_nodes(api, *names):
            await_entries(api, *names)
        wait_until(lambda: departures(api))
        other.close()
        wait_until(lambda: departures(api) == {*names})
        assert not survivor.has_problem() and "store" not in survivor.log()
    records = [node.SerializeToString() for node in entries(api)]
    assert len(records) == len({*records}), "a change was written twice"


def test_the_rights_reach_no_further(api):
    crds = {"group": "apiextensions.k8s.io", "resource": "customresourcedefinitions"}
    assert api.allows(ACCOUNT, verb="patch", name=NAME, **crds)
    for attributes in [{"verb": "create", **crds}, {"verb": "patch", "name": "other", **crds},
                       {"verb": "delete", "name": NAME, **crds},
                       {"verb": "create", "resource": "secrets", "namespace": "kube-system"}]:
        assert not api.allows(ACCOUNT, **attributes)
    assert not api.allows("system:serviceaccount:kube-system:cristat", verb="list",
                          group="store.cristat.io", resource="pasts")


def test_what_could_not_be_written_is_written_later(api, tmp_path):
    rules = json.loads(api.call("GET", ROLE).text)["rules"]
    with replica(api, tmp_path / "a") as server:
        api.call("PATCH", ROLE, {"rules": [{**rules[0], "verbs": ["list", "watch"]}]})
        try:
            wait_until(lambda: not api.allows(ACCOUNT, verb="patch", group="store.cristat.io",
                                              resource="pasts"))
            with passing_nodes(api, "unwritten"):
                server.await_problem("is forbidden")
        finally:
            api.call("PATCH", ROLE, {"rules": rules})
        wait_until(lambda: "unwritten" in departures(api) and not server.has_problem(), seconds=40)


def test_a_slow_store_is_reported(api, tmp_path):
    hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    with replica(api, tmp_path / "a") as server, socket.create_server((LOOPBACK, 0)) as mute:
        # kube-apiserver waits for this hook, which never answers.
        api.create(hooks, {"metadata": {"name": "slow"}, "webhooks": [{
            "name": "slow.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "timeoutSeconds": 30,
            "clientConfig": {"url": f"https://{LOOPBACK}:{mute.getsockname()[1]}"},
            "rules": [{"apiGroups": ["store.cristat.io"], "apiVersions": ["*"],
                       "operations": ["*"], "resources": ["*"]}]}]})
        names = []

        def is_hook_called():  # It takes effect a moment after it is made.
            names.append(f"slow-{len(names)}")
            add_nodes(api, names[-1])
            return select.select([mute], [], [], 2)[0]

        try:
            wait_until(is_hook_called)
            # The hook's own TLS handshake has the same timeout as the server's request.
            wait_until(lambda: re.search("store: .*(did not answer in 10s|timeout)", server.log()))
        finally:
            api.call("DELETE", f"{hooks}/slow")
            mute.close()
        await_entries(api, *names)
        for name in names:
            api.call("DELETE", f"/api/v1/nodes/{name}")


def test_a_newer_object_is_left_alone_and_a_corrupt_one_is_replaced(api, tmp_path):
    api.create(PASTS, {"apiVersion": "store.cristat.io/v1", "kind": "Past",
                       "metadata": {"name": "log-2"}, "spec": {"version": 2}})
    before = objects(api)
    with replica(api, tmp_path / "a") as server, passing_nodes(api, "later"):
        server.await_problem("its object log-2 has version 2, which needs a newer cristat")
        assert objects(api) == before

        api.call("PATCH", f"{PASTS}/log-2", {"spec": {"version": 1, "index": "AAAA"}})
        await_entries(api, "later")
        assert [loss.is_damage for loss in indexes(api)[-1].losses] == [True]
        server.await_problem("its object log-2 is corrupt")


def test_no_tool_takes_it_away_with_the_release(api, tool, tmp_path):
    def state():
        return json.loads(api.call("GET", DEFINITION).text)["metadata"], objects(api)

    def expect(has_role):
        assert (api.call("GET", ROLE).status == 200) == has_role and state() == before

    before = state()
    # The garbage collector, Argo CD and Flux go by these.
    for metadata in [before[0], *(item["metadata"] for item in before[1].values())]:
        assert not metadata.keys() & {"ownerReferences", "labels", "annotations"}
    for revision in 1, 2:
        tool("helm", "rollback", "cristat", revision, "-n", "kube-system")
        expect(has_role=revision == 2)
    tool("helm", "uninstall", "cristat", "-n", "kube-system")
    expect(has_role=False)

    kinds = ("rbac.authorization.k8s.io/v1/ClusterRole", "store.cristat.io/v1/Past",
             "apiextensions.k8s.io/v1/CustomResourceDefinition")
    for has_store in True, False:
        tool("kubectl", "apply", "-f", "-", "--prune", "-l", "app.kubernetes.io/instance=cristat",
             *(f"--prune-allowlist={kind}" for kind in kinds),
             stdin=tool("helm", "template", "cristat", CHART, *RELEASE,
                        f"--set=apiserver.queries={str(has_store).lower()}"))
        expect(has_role=has_store)

    api.create("/api/v1/namespaces", {"metadata": {
        "name": "other", "labels": {"pod-security.kubernetes.io/enforce": "privileged"}}})
    tool("helm", "install", "again", CHART, "-n", "other", "--set=apiserver.enabled=true")
    with replica(api, tmp_path / "a", account=REINSTALLED):
        with passing_nodes(api, "again"):
            await_entries(api, "again")
        assert "spot-0" in departures(api)


def test_it_starts_anew_when_its_definition_is_deleted(api, tmp_path):
    with replica(api, tmp_path / "a", account=REINSTALLED) as server:
        with passing_nodes(api, "before"):
            await_entries(api, "before")
        api.call("DELETE", DEFINITION)
        wait_until(server.has_problem)
        wait_until(lambda: "spot-0" not in departures(api) and any(
            index.losses for index in indexes(api)), seconds=40)


def test_it_serves_with_no_right_to_the_store(api, tmp_path):
    with replica(api, tmp_path / "a") as server:  # The prune has taken this account's role.
        server.await_problem("cannot read its objects: the API server answered 403")
