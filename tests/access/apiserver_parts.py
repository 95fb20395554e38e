"""A real `cristat apiserver` on loopback, and what its agents would send it."""
import contextlib
import json
import pathlib
import queue
import time

import grpc
import pytest

from access_parts import CRISTAT, LOOPBACK, Identity, Program, connect, free_ports, reply_on
from support.protos import compile_messages

REPOSITORY = pathlib.Path(__file__).parents[2]
messages = compile_messages(REPOSITORY / "proto/push.proto")
HOST = "cristat-apiserver.kube-system.svc"
PODS = "/api/v1/namespaces/default/pods"
METRICS = "/apis/metrics.k8s.io/v1beta1"
WEB = f"{METRICS}/namespaces/default/pods/web"
RBAC = "/apis/rbac.authorization.k8s.io/v1"


class Server(Program):
    def __init__(self, api, folder, *flags):
        self.api, self.folder = api, folder
        self.port, self.push_port = free_ports(2)
        self.serving = Identity(folder / "serving", "serving", api.ca, host=HOST)
        self.proxy = api.proxy
        (folder / "kubeconfig").write_text(json.dumps({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": f"https://{LOOPBACK}:{api.port}",
                                                      "certificate-authority": str(api.ca.crt)}}],
            "users": [{"name": "test", "user": {"client-certificate": str(api.admin.crt),
                                                "client-key": str(api.admin.key)}}]}))
        super().__init__([CRISTAT, "apiserver", f"--https={LOOPBACK}:{self.port}",
                          f"--push={LOOPBACK}:{self.push_port}", "--agent-account=default/agent",
                          f"--kubeconfig={folder}/kubeconfig", "--window=7s",
                          f"--tls-cert-file={self.serving.crt}",
                          f"--tls-private-key-file={self.serving.key}", *flags], folder / "log")

    def get(self, path, identity=None, **headers):
        with contextlib.closing(connect(self.port, self.api.ca.crt, identity)) as connection:
            connection.request("GET", path, headers={
                name.replace("_", "-"): value for name, value in headers.items()})
            return reply_on(connection)

    def as_user(self, user, path, **headers):
        return self.get(path, self.proxy, X_Remote_User=user, **headers)

    def cpu_of_web(self):
        pod = json.loads(self.get(WEB, self.api.admin).text)
        return pod["containers"][0]["usage"]["cpu"] if "containers" in pod else None

    @contextlib.contextmanager
    def stream(self, token, ca=None):
        """Gives a function that sends bytes, and the call."""
        outgoing = queue.Queue()
        with grpc.secure_channel(
                f"{LOOPBACK}:{self.push_port}",
                grpc.ssl_channel_credentials((ca or self.api.ca).crt.read_bytes()),
                [("grpc.ssl_target_name_override", HOST), ("grpc.enable_http_proxy", 0),
                 ("grpc.use_local_subchannel_pool", 1)]) as channel:
            call = channel.stream_stream("/cristat.push.v1.Usage/Push",
                                         response_deserializer=messages.Notice.FromString)
            try:
                yield outgoing.put, call(iter(outgoing.get, None), timeout=60,
                                         metadata=[("authorization", f"Bearer {token}")])
            finally:
                outgoing.put(None)

    def refusal(self, token, *reports):
        with self.stream(token) as (send, call), pytest.raises(grpc.RpcError) as failure:
            for report in reports:
                send(report)
            list(call)
        return f"{failure.value.code().name}: {failure.value.details()}"


@contextlib.contextmanager
def ready_server(api, folder):
    server = Server(api, folder)
    try:
        server.await_ready(lambda: server.get("/readyz"))
        yield server
        server.process.terminate()
        assert server.process.wait(20) == 0, server.log()
    finally:
        server.kill()


def add_pod(api, name, node):
    pod = api.create(PODS, {"metadata": {"name": name}, "spec": {
        "nodeName": node, "serviceAccountName": "agent",
        "containers": [{"name": "app", "image": "none"}]}})
    running = {"status": {"phase": "Running"}}
    assert api.call("PATCH", f"{PODS}/{name}/status", running).status == 200
    return pod["metadata"]["uid"]


def token_of(api, account="agent", pod=None, audience="cristat-apiserver"):
    spec = {"audiences": [audience] if audience else []}
    if pod:
        spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod", "name": pod}
    path = f"/api/v1/namespaces/default/serviceaccounts/{account}/token"
    return api.create(path, {"spec": spec})["status"]["token"]


def report(uid, millicores):
    pod = {"namespace_name": b"default", "name": b"web", "uid": uid.encode(),
           "containers": [b"app"]}
    return messages.Report(
        time_ms=int(time.time() * 1000), layout={"pods": [pod]}, pod_ages_ms=[1],
        pod_windows_ms=[7001], container_nano_cores=[millicores * 10**6 + 1],
        container_working_sets=[4097]).SerializeToString()
