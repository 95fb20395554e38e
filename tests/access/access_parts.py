"""Certificates, a real API server and a real cristat, all on loopback, for the access tests."""

import contextlib
import datetime
import http.client
import ipaddress
import json
import os
import socket
import ssl
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from support.process import frozen

CRISTAT = os.environ.get("CRISTAT", str(Path(__file__).resolve().parents[2] / "build/cristat"))
NODE = "access-node"
LOOPBACK = "127.0.0.1"


def wait_until(condition: Callable[[], object], seconds: float = 20) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        ports = [server.getsockname()[1] for server in servers]
    return ports


class Identity:
    """A key and its certificate, in STEM.key and STEM.crt. With no issuer it is a root CA."""

    def __init__(self, stem: Path, name: str, issuer: "Identity | None" = None, *,
                 groups: Sequence[str] = (), days: int = 1, authority: bool = False,
                 usage: x509.ObjectIdentifier | None = None, host: str = "") -> None:
        self.private = ec.generate_private_key(ec.SECP256R1())
        self.subject: x509.Name = x509.Name(
            [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
            + ([x509.NameAttribute(NameOID.COMMON_NAME, name)] if name else []))
        signer = issuer or self
        now = datetime.datetime.now(datetime.timezone.utc)
        builder = x509.CertificateBuilder(
            signer.subject, self.subject, self.private.public_key(), x509.random_serial_number())
        builder = builder.not_valid_before(now - datetime.timedelta(days=2))
        builder = builder.not_valid_after(now + datetime.timedelta(days=days))
        builder = builder.add_extension(x509.BasicConstraints(authority or not issuer, None), True)
        names = [x509.IPAddress(ipaddress.ip_address(LOOPBACK)), *[x509.DNSName(host)] * bool(host)]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), False)
        if usage:
            builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), False)
        certificate = builder.sign(signer.private, hashes.SHA256())
        self.der = certificate.public_bytes(serialization.Encoding.DER)
        pem = certificate.public_bytes(serialization.Encoding.PEM)
        self.chain: bytes = pem + issuer.chain if issuer else b""  # up to the root, without it
        self.crt, self.key = Path(f"{stem}.crt"), Path(f"{stem}.key")
        self.crt.write_bytes(self.chain or pem)
        self.key.write_bytes(self.private.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption()))


class Reply(NamedTuple):
    status: int
    text: str


def connect(port: int, ca: Path, identity: Identity | None = None) -> http.client.HTTPSConnection:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ca)
    if identity:
        context.load_cert_chain(identity.crt, identity.key)
    return http.client.HTTPSConnection(LOOPBACK, port, context=context, timeout=30)


def reply_on(connection: http.client.HTTPSConnection) -> Reply:
    response = connection.getresponse()
    return Reply(response.status, response.read().decode())


class Program:
    """A child process whose output goes to a file."""

    def __init__(self, command: Sequence[object], log: Path) -> None:
        self.log_file = log
        # Were the tests run in a pod, its cluster must stay out of them.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("KUBERNETES_")}
        with log.open("wb") as output:
            self.process = subprocess.Popen([str(word) for word in command], env=environment,
                                            stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def log(self) -> str:
        return self.log_file.read_text()

    def await_ready(self, ask: Callable[[], Reply]) -> None:
        def ready() -> bool:
            assert self.process.poll() is None, self.log()[-2000:]
            try:
                return ask().status == 200
            except ConnectionError:
                return False
        wait_until(ready, 90)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Cluster:
    """etcd and kube-apiserver with RBAC, and nothing else."""

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.ca = Identity(folder / "ca", "cluster-ca")
        self.admin = Identity(folder / "admin", "admin", self.ca, groups=["system:masters"])
        self.proxy_ca = Identity(folder / "proxy-ca", "proxy-ca")
        serving = Identity(folder / "api", "api", self.ca)
        self.port, client_port, peer_port = free_ports(3)
        store, peer = f"http://{LOOPBACK}:{client_port}", f"http://{LOOPBACK}:{peer_port}"
        etcd = Program(["etcd", "--data-dir", folder / "etcd", "--listen-client-urls", store,
                        "--advertise-client-urls", store, "--listen-peer-urls", peer,
                        "--initial-advertise-peer-urls", peer,
                        "--initial-cluster", f"default={peer}"], folder / "etcd.log")
        cleanup.callback(etcd.kill)
        self.proxy = Identity(folder / "proxy", "aggregator", self.proxy_ca)
        self.log_file = folder / "api.log"
        self.command = [
            "kube-apiserver", "--etcd-servers", store, "--bind-address", LOOPBACK,
            "--advertise-address", LOOPBACK, "--endpoint-reconciler-type", "none",
            "--secure-port", self.port, "--tls-cert-file", serving.crt,
            "--tls-private-key-file", serving.key, "--client-ca-file", self.ca.crt,
            "--authorization-mode", "RBAC", "--service-cluster-ip-range", "198.19.0.0/24",
            "--requestheader-client-ca-file", self.proxy_ca.crt,
            "--proxy-client-cert-file", self.proxy.crt, "--proxy-client-key-file", self.proxy.key,
            "--requestheader-allowed-names", "aggregator",
            "--requestheader-username-headers", "X-Remote-User",
            "--requestheader-group-headers", "X-Remote-Group",
            "--requestheader-extra-headers-prefix", "X-Remote-Extra-",
            "--service-account-issuer", "tests", "--service-account-key-file", serving.crt,
            "--service-account-signing-key-file", serving.key]
        self.launch()
        cleanup.callback(lambda: self.server.kill())
        self.await_ready()

    def launch(self) -> None:
        """Starts kube-apiserver, at first or after it was killed."""
        self.server = Program(self.command, self.log_file)

    def await_ready(self) -> None:
        self.server.await_ready(lambda: self.call("GET", "/readyz"))
        self.server.await_ready(lambda: self.call("GET", "/api/v1/namespaces/default"))

    def call(self, method: str, path: str, body: object = None) -> Reply:
        with contextlib.closing(connect(self.port, self.ca.crt, self.admin)) as connection:
            kind = "merge-patch+json" if method == "PATCH" else "json"
            connection.request(method, path, json.dumps(body) if body else None,
                               {"Content-Type": f"application/{kind}"})
            return reply_on(connection)

    def create(self, path: str, body: object) -> Any:
        reply = self.call("POST", path, body)
        assert reply.status == 201, reply.text
        return json.loads(reply.text)

    def account(self, name: str) -> tuple[str, str]:
        """Makes a service account, and returns its user name and a token."""
        accounts = "/api/v1/namespaces/default/serviceaccounts"
        self.create(accounts, {"metadata": {"name": name}})
        token = self.create(f"{accounts}/{name}/token", {"spec": {}})["status"]["token"]
        return f"system:serviceaccount:default:{name}", token

    def bind(self, name: str, role: str, subject: str, kind: str = "User") -> None:
        self.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
            "metadata": {"name": name}, "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": kind, "name": subject}]})

    def allows(self, subject: str, kind: str = "User", **attributes: str) -> bool:
        spec: dict[str, object] = {"user": subject} if kind == "User" else {"groups": [subject]}
        spec["resourceAttributes"] = attributes
        review = self.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return bool(review["status"]["allowed"])

    def let_review(self, name: str, user: str) -> None:
        """Gives a user what cristat itself needs."""
        self.bind(name, "system:auth-delegator", user)
        wait_until(lambda: self.allows(user, verb="create", group="authentication.k8s.io",
                                       resource="tokenreviews"))

    @contextlib.contextmanager
    def granted(self, subject: str, subresource: str, kind: str = "User",
                node: str = NODE) -> Iterator[None]:
        """Lets a subject get one subresource of one node, for the length of the block."""
        name = f"grant-{time.monotonic_ns()}"
        rbac = "/apis/rbac.authorization.k8s.io/v1"
        self.create(f"{rbac}/clusterroles", {"metadata": {"name": name}, "rules": [{
            "apiGroups": [""], "resources": [f"nodes/{subresource}"], "resourceNames": [node],
            "verbs": ["get"]}]})
        self.bind(name, name, subject, kind)
        attributes = {"verb": "get", "resource": "nodes", "subresource": subresource, "name": node}
        wait_until(lambda: self.allows(subject, kind, **attributes))
        try:
            yield
        finally:
            self.call("DELETE", f"{rbac}/clusterrolebindings/{name}")
        wait_until(lambda: not self.allows(subject, kind, **attributes))

    def token_reviews(self) -> int:
        """How many the API server has answered, by its own count."""
        return sum(int(line.split()[-1]) for line in self.call("GET", "/metrics").text.splitlines()
                   if line.startswith("apiserver_request_total{") and '"tokenreviews"' in line)

    def frozen(self) -> contextlib.AbstractContextManager[None]:
        return frozen(self.server.process.pid)


class Agent(Program):
    """`cristat serve --https`, whose certificate is trusted through the file `ca`."""

    def __init__(self, folder: Path, ca: Path, flags: Sequence[object]) -> None:
        self.ca = ca
        self.port, = free_ports(1)
        super().__init__([CRISTAT, "serve", "--runtime-endpoint", "none",
                          "--listen", f"unix://{folder}/{self.port}.sock",
                          "--https", f"{LOOPBACK}:{self.port}", "--node-name", NODE, *flags],
                         folder / f"{self.port}.log")

    def send(self, path: str = "/metrics", token: str = "",
             identity: Identity | None = None) -> http.client.HTTPSConnection:
        connection = connect(self.port, self.ca, identity)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("GET", path, headers=headers)
        return connection

    def get(self, path: str = "/metrics", token: str = "",
            identity: Identity | None = None) -> Reply:
        with contextlib.closing(self.send(path, token, identity)) as connection:
            return reply_on(connection)

    def certificate(self) -> bytes:
        """What it presents, unverified, as DER."""
        return ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate((LOOPBACK, self.port)))

    def stop(self) -> None:
        self.process.terminate()
        try:
            assert self.process.wait(20) == 0, self.log()
        finally:
            self.kill()
