"""The metrics API stays up and truthful behind the real aggregator, whatever other clients do."""
import collections
import concurrent.futures
import contextlib
import datetime
import itertools
import json
import threading

import pytest
from google.protobuf import empty_pb2, unknown_fields

from access_parts import Identity, connect, reply_on, wait_until
from apiserver_parts import METRICS, RBAC, WEB, Server, add_pod, ready_server, report, token_of

HPA = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"
NAMESPACE = f"{METRICS}/namespaces/default/pods"
API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
MILLICORES = itertools.count(101)  # Each stream has a figure of its own.
EVENTS = "/apis/cristat.io/v1/namespaces/default/podevents"
SINCE_FIELD = 7  # Of a Query in proto/query.proto.
GROUPS = {"metrics.k8s.io": "v1beta1", "cristat.io": "v1"}


@pytest.fixture(scope="module")
def web(own_api):
    """The UID of a pod on the node `one`. Two users may read its namespace."""
    own_api.account("agent")
    own_api.create("/api/v1/nodes", {"metadata": {"name": "one"}})
    own_api.create(f"{RBAC}/namespaces/default/roles", {"metadata": {"name": "view"}, "rules": [
        {"apiGroups": [*GROUPS], "resources": ["*"], "verbs": ["get", "list"]}]})
    own_api.create(f"{RBAC}/namespaces/default/rolebindings", {
        "metadata": {"name": "view"}, "roleRef": {"kind": "Role", "name": "view"},
        "subjects": [{"kind": "User", "name": name} for name in ("viewer", "flooder")]})
    return add_pod(own_api, "web", "one")


def register(api, server, group, version):
    api.create(API_SERVICES, {"metadata": {"name": f"{version}.{group}"}, "spec": {
        "group": group, "version": version, "groupPriorityMinimum": 100,
        "versionPriority": 100, "insecureSkipTLSVerify": True,
        "service": {"namespace": "default", "name": "server", "port": server.port}}})
    wait_until(lambda: api.call("GET", f"/apis/{group}/{version}").status == 200)


@pytest.fixture(scope="module")
def server(own_api, web, tmp_path_factory):
    with ready_server(own_api, tmp_path_factory.mktemp("server")) as started:
        own_api.create("/api/v1/namespaces/default/services", {
            "metadata": {"name": "server"},
            "spec": {"type": "ExternalName", "externalName": "localhost"}})
        for group, version in GROUPS.items():
            register(own_api, started, group, version)
        yield started


@pytest.fixture
def agent(own_api, server, web):
    """The notices that the node's agent gets. It reports until the test ends."""
    def keep_reporting():
        while not is_over.wait(0.5):
            send(report(web, millicores))

    is_over, millicores = threading.Event(), next(MILLICORES)
    with server.stream(token_of(own_api, pod="web")) as (send, notices), \
            concurrent.futures.ThreadPoolExecutor() as pool:
        send(report(web, millicores))
        pool.submit(keep_reporting)
        try:
            wait_until(lambda: server.cpu_of_web() == f"{millicores}m")
            yield notices
        finally:
            is_over.set()


@pytest.fixture
def client(own_api, tmp_path):
    """Gives a function that connects a user to kube-apiserver."""
    with contextlib.ExitStack() as stack:
        yield lambda user: stack.enter_context(contextlib.closing(connect(
            own_api.port, own_api.ca.crt, Identity(tmp_path / "user", user, own_api.ca))))


def get(connection, path):
    connection.request("GET", path)
    return reply_on(connection)


def test_a_viewer_who_floods_the_reviews_costs_the_hpa_nothing(own_api, server, agent, client):
    """The flood goes past the aggregator, which on a busy machine may be slower than the limit."""
    names, statuses, is_over = itertools.count(), collections.Counter(), threading.Event()

    def flood():
        with contextlib.closing(connect(server.port, own_api.ca.crt, server.proxy)) as connection:
            while not is_over.is_set():
                connection.request("GET", f"{NAMESPACE}/pod-{next(names)}",
                                   headers={"X-Remote-User": "flooder"})
                statuses[reply_on(connection).status] += 1

    hpa = client(HPA)
    with concurrent.futures.ThreadPoolExecutor(32) as pool:
        try:
            floods = [pool.submit(flood) for _ in range(32)]
            wait_until(lambda: statuses[503] > 100, seconds=40)
            # Each namespace needs a review of its own.
            answers = [get(hpa, f"{METRICS}/namespaces/team-{n}/pods").status for n in range(41)]
        finally:
            is_over.set()
    for ended in floods:
        ended.result()
    assert answers == [200] * 41


def test_a_query_is_cancelled_when_its_client_goes(own_api, server, agent, client):
    viewer = client("viewer")
    viewer.request("GET", EVENTS, headers={"Accept": "*/*"})
    asked = next(notice for notice in agent if notice.query_id).query_id
    viewer.close()
    wait_until(lambda: 'queries_total{code="499"} 1' in server.get("/metrics", own_api.admin).text)
    assert next(notice for notice in agent if notice.cancels).query_id == asked
    assert asked >> 32, "the ID does not stand for a user"


def test_only_a_cluster_wide_reader_sees_an_earlier_namespace(own_api, server, agent, client):
    def since_asked_by(user):
        since = created_at - datetime.timedelta(days=1)
        client(user).request("GET", f"{EVENTS}?since={since:%FT%TZ}", headers={"Accept": "*/*"})
        asked = next(notice.query for notice in agent if notice.query)
        fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(asked))
        return next(field.data for field in fields if field.field_number == SINCE_FIELD)

    own_api.bind("auditor", "cluster-admin", "auditor")
    wait_until(lambda: own_api.allows("auditor", verb="list", resource="pods"))
    created = json.loads(own_api.call("GET", "/api/v1/namespaces/default").text)["metadata"]
    created_at = datetime.datetime.fromisoformat(created["creationTimestamp"])
    assert since_asked_by("auditor") < since_asked_by("viewer") == created_at.timestamp()


def test_the_left_over_apiservice_of_an_api_that_is_off_stays_available(own_api, server):
    group = "external.metrics.k8s.io"
    register(own_api, server, group, "v1beta1")
    reply = own_api.call("GET", f"/apis/{group}/v1beta1/namespaces/default/namespace_cpu_cores")
    assert reply.status == 404 and "is not served here" in reply.text
    assert own_api.call("DELETE", f"{API_SERVICES}/v1beta1.{group}").status == 200


def test_a_user_in_many_groups_is_served(own_api, server, agent):
    """Their review is larger than any other reply of the API server that is read whole."""
    with contextlib.closing(connect(own_api.port, own_api.ca.crt, own_api.admin)) as connection:
        connection.putrequest("GET", WEB)
        connection.putheader("Impersonate-User", "viewer")
        for number in range(3000):
            connection.putheader("Impersonate-Group", f"directory:{number:0>100}")
        connection.endheaders()
        assert reply_on(connection).status == 200


def test_after_an_outage_it_answers_503_until_it_knows(own_api, server, web, tmp_path):
    """One replica lives through the outage, and another starts during it."""
    def answer(replica):
        # A kube-apiserver that has just started may refuse what a role allows.
        reply = replica.as_user("admin", NAMESPACE, X_Remote_Group="system:masters")
        is_empty = reply.status == 200 and not json.loads(reply.text)["items"]
        return "empty" if is_empty else reply.status

    def of_a_new_namespace():
        return server.get(f"{METRICS}/namespaces/new/pods", own_api.admin).status

    token = own_api.account("early")[1]
    ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    assert own_api.call("PATCH", "/api/v1/nodes/one/status", ready).status == 200
    own_api.server.kill()
    late = Server(own_api, tmp_path)
    try:
        late.await_ready(lambda: late.get("/livez"))
        assert answer(late) == 503
        assert server.get(NAMESPACE, Authorization=f"Bearer {token}").status == 503
        wait_until(lambda: of_a_new_namespace() == 503)
        own_api.launch()
        seen = set()

        def is_ready():
            seen.add(answer(late))
            return late.get("/readyz").status == 200

        # The node is ready, but neither its agent nor its kubelet answers.
        wait_until(is_ready, seconds=120)
        assert seen == {503}
        with contextlib.closing(connect(late.port, own_api.ca.crt, late.proxy)) as connection:
            connection.request("GET", NAMESPACE, headers={"X-Remote-User": "admin",
                                                          "X-Remote-Group": "system:masters"})
            response = connection.getresponse()
            assert (response.status, response.getheader("Retry-After")) == (503, None)
        with late.stream(token_of(own_api, pod="web")) as (send, _):
            send(report(web, 100))
            wait_until(lambda: answer(late) == 200)
        wait_until(lambda: of_a_new_namespace() == 200)
    finally:
        late.kill()
