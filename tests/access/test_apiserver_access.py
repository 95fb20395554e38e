"""Who may read from `cristat apiserver` and who may push to it, judged by a real kube-apiserver."""
import concurrent.futures
import contextlib
import json
import re
import resource
import select
import shutil
import socket
import ssl

import grpc
import pytest

from access_parts import LOOPBACK, Identity, wait_until
from apiserver_parts import (HOST, METRICS, PODS, RBAC, REPOSITORY, WEB, Server, add_pod,
                             messages, ready_server, report, token_of)
from support.cristat import run_to_end
from support.metrics import Scrape

AUTHENTICATION = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"


@pytest.fixture(scope="module")
def web(api):
    """The UID of a pod on the node `one`. Each node also has a pod for its agent."""
    api.account("agent")
    for node in "one", "two":
        api.create("/api/v1/nodes", {"metadata": {"name": node}})
        add_pod(api, f"agent-{node}", node)
    return add_pod(api, "web", "one")


@pytest.fixture(scope="module")
def server(api, web, tmp_path_factory):
    with ready_server(api, tmp_path_factory.mktemp("server")) as started:
        yield started


def test_an_agent_speaks_only_for_its_own_node(api, server, web):
    with server.stream(token_of(api, pod="agent-one")) as (send_own, own), \
            server.stream(token_of(api, pod="agent-two")) as (send_other, _):
        assert next(own).window_ms == 7000
        send_own(report(web, 100))
        wait_until(lambda: server.cpu_of_web() == "100m")

        def reports():
            page = Scrape(server.get("/metrics", api.admin).text)
            return page.value("cristat_apiserver_reports_total")

        before = reports()
        send_other(report(web, 999))
        wait_until(lambda: reports() > before)
        assert server.cpu_of_web() == "100m"


def test_only_the_agents_token_for_a_pod_may_push(api, server):
    api.account("stranger")
    assert server.refusal("nonsense").startswith("UNAUTHENTICATED")
    assert "audience" in server.refusal(token_of(api, pod="agent-one", audience=None))
    assert server.refusal(token_of(api, "stranger")).startswith("PERMISSION_DENIED: only system:")
    assert "names no node" in server.refusal(token_of(api))


def test_a_bad_or_oversized_push_is_refused_with_its_cause(api, server, web):
    token = token_of(api, pod="agent-one")
    for size in 2 << 20, 8 << 20:
        assert server.refusal(token, bytes(size)) == (
            f"RESOURCE_EXHAUSTED: the message has {size} bytes, and the limit is 1048576")
    assert server.refusal(token, b"\xff") == "INVALID_ARGUMENT: the message is no report"
    assert "no layout" in server.refusal(token, b"")
    assert "ten reports a second" in server.refusal(token, report(web, 1), *[b""] * 5000)


def test_an_agent_may_answer_only_what_it_was_asked(api, server, web):
    def ask():
        return server.get("/apis/cristat.io/v1/podevents?node=one", api.admin, Accept="*/*")

    def answer(query_id, **fields):
        return messages.Report(answer={"query_id": query_id, **fields}).SerializeToString()

    token = token_of(api, pod="agent-one")
    with server.stream(token) as (send, call), concurrent.futures.ThreadPoolExecutor() as pool:
        # An agent of 0.2.0 sets field 16, which is now reserved.
        send(report(web, 2) + b"\x80\x01\x01")
        wait_until(lambda: server.cpu_of_web() == "2m")
        reply = pool.submit(ask)
        asked = next(notice for notice in call if notice.query_id).query_id
        send(answer(asked, data=b"abc"))
        send(answer(asked, data=b"def", is_last=True))
        assert json.loads(reply.result().text)["missingNodes"] == [
            {"name": "one", "message": "its answer cannot be unpacked", "temporary": False}]
        send(answer(asked, data=b"more"))
        with pytest.raises(grpc.RpcError, match="not asked for"):
            list(call)


def test_what_agents_are_told_of_is_watched_with_or_without_queries(api, server, tmp_path):
    def watched(replica):
        text = replica.get("/metrics", api.admin).text
        return re.findall(r'watch_up{resource="(\w+)"}', text)

    resources = ["daemonsets", "events", "jobs", "namespaces", "nodes", "pods", "replicasets",
                 "statefulsets"]
    assert watched(server) == sorted([*resources, "horizontalpodautoscalers", "services"])
    other = Server(api, tmp_path, "--apis=resource")
    try:
        other.await_ready(lambda: other.get("/livez"))
        wait_until(lambda: watched(other) == resources)
    finally:
        other.kill()


def test_headers_beyond_the_limit_close_the_connection(server):
    assert server.refusal("x" * 30_000).startswith("UNAUTHENTICATED")
    assert server.refusal("x" * 40_000).startswith("UNAVAILABLE")


def test_idle_connections_push_out_their_own_and_not_an_agents(api, server):
    def connect_from(address):
        return stack.enter_context(
            socket.create_connection((LOOPBACK, server.push_port), 20, (address, 0)))

    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with contextlib.ExitStack() as stack:
        innocent = connect_from(LOOPBACK)
        idle = [connect_from("127.0.0.2") for _ in range(1030)]
        assert idle[0].recv(1) == b""
        assert not select.select([innocent], [], [], 0)[0]
        with server.stream(token_of(api, pod="agent-one")) as (_, call):
            assert next(call).window_ms == 7000


def test_headers_count_only_with_the_aggregators_certificate(api, server, tmp_path):
    as_admin = {"X_Remote_User": "anyone", "X_Remote_Group": "system:masters"}
    assert server.get(f"{METRICS}/pods", server.proxy, **as_admin).status == 200
    assert server.get(f"{METRICS}/pods", **as_admin).status == 401
    misnamed = Identity(tmp_path / "misnamed", "another", api.proxy_ca)
    assert server.get(f"{METRICS}/pods", misnamed, **as_admin).status == 401
    client = Identity(tmp_path / "client", "aggregator", api.ca)
    reply = server.get(f"{METRICS}/pods", client, **as_admin)
    assert json.loads(reply.text) | {"metadata": None} == {
        "kind": "Status", "apiVersion": "v1", "metadata": None, "status": "Failure", "code": 403,
        "reason": "Forbidden", "message": "Forbidden: aggregator may not list pods.metrics.k8s.io"}


def test_discovery_is_open_to_a_user_without_groups(server):
    reply = server.as_user("system:kube-aggregator", METRICS)
    assert [entry["name"] for entry in json.loads(reply.text)["resources"]] == ["nodes", "pods"]
    assert server.as_user("system:kube-aggregator", "/metrics").status == 403


def test_rbac_decides_by_namespace_and_by_metric(api, server):
    custom = "/apis/custom.metrics.k8s.io/v1beta2/namespaces/default/pods/%2A"
    api.create(f"{RBAC}/namespaces/default/roles", {"metadata": {"name": "metrics"}, "rules": [
        {"apiGroups": ["metrics.k8s.io"], "resources": ["pods"], "verbs": ["list"]},
        {"apiGroups": ["custom.metrics.k8s.io"], "resources": ["pods/cpu_cores"],
         "verbs": ["get"]}]})
    api.create(f"{RBAC}/namespaces/default/rolebindings", {
        "metadata": {"name": "metrics"}, "roleRef": {"kind": "Role", "name": "metrics"},
        "subjects": [{"kind": "Group", "name": "owners"}]})
    wait_until(lambda: api.allows("owners", "Group", verb="list", group="metrics.k8s.io",
                                  resource="pods", namespace="default"))
    statuses = {path: server.as_user("someone", path, X_Remote_Group="owners").status for path in (
        f"{METRICS}/namespaces/default/pods", f"{custom}/cpu_cores", f"{custom}/cpu_pressure_ratio",
        f"{METRICS}/namespaces/kube-system/pods", f"{METRICS}/pods", f"{METRICS}/nodes", WEB,
        f"{METRICS}/namespaces/default/../kube-system/pods")}
    assert list(statuses.values()) == [200, 200, 403, 403, 403, 403, 403, 403], statuses


def test_a_new_authority_of_the_front_proxy_is_followed(api, server, tmp_path):
    authority = Identity(tmp_path / "authority", "next-proxy-ca")
    proxy = Identity(tmp_path / "proxy", "aggregator", authority)
    assert server.get(METRICS, proxy, X_Remote_User="someone").status == 401
    bundle = api.proxy_ca.crt.read_text() + authority.crt.read_text()
    api.call("PATCH", AUTHENTICATION, {"data": {"requestheader-client-ca-file": bundle}})
    wait_until(lambda: server.get(METRICS, proxy, X_Remote_User="someone").status == 200)
    assert server.as_user("someone", METRICS).status == 200


def test_the_watch_follows_a_pod_that_goes_and_comes(api, server, web):
    with server.stream(token_of(api, pod="agent-one")) as (send, _):
        send(report(web, 200))
        wait_until(lambda: server.cpu_of_web() == "200m")
        api.call("DELETE", f"{PODS}/web?gracePeriodSeconds=0")
        wait_until(lambda: server.cpu_of_web() is None)
        send(report(add_pod(api, "web", "one"), 300))
        wait_until(lambda: server.cpu_of_web() == "300m")


def test_every_series_is_in_the_reference_and_the_alerts_name_real_ones(api, server):
    served = Scrape(server.get("/metrics", api.admin).text).types.keys()
    reference = (REPOSITORY / "docs/metrics.md").read_text()
    assert not [name for name in served if f"`{name}" not in reference]
    rules = (REPOSITORY / "packaging/prometheus/rules.yaml").read_text()
    assert sum(name in rules for name in served) == len(
        {word.split("{")[0].rstrip(")") for word in rules.replace("(", " ").split()
         if word.startswith("cristat_apiserver_")}) > 0


def test_both_ports_take_a_new_certificate(api, server, tmp_path):
    authority = Identity(tmp_path / "authority", "next-ca")
    new = Identity(tmp_path / "new", "serving", authority, host=HOST)
    shutil.copy(new.key, server.serving.key)
    shutil.copy(new.crt, server.serving.crt)
    wait_until(lambda: ssl.PEM_cert_to_DER_cert(
        ssl.get_server_certificate((LOOPBACK, server.port))) == new.der)

    def is_greeted():
        with server.stream(token_of(api, pod="agent-one"), authority) as (_, call), \
                contextlib.suppress(grpc.RpcError):
            return next(call)

    wait_until(is_greeted)


@pytest.mark.parametrize("flag", ["--window=0s", "--window=2m", "--apis=all", "--push=10271",
                                  "--agent-account=cristat", "--shutdown-delay=soon",
                                  "--kubelet-preferred-address-types=IP"])
def test_a_wrong_value_is_named(flag):
    result = run_to_end("apiserver", flag)
    assert result.returncode == 2 and flag.replace("=", " ") in result.stderr
