"""What matters when it runs as a service that kubelet depends on."""
import os
import socket

import pytest

from support.cristat import Cristat, run_to_end
from support.sockets import activated
from support.stand_in import StandIn
from support.wait import until


@pytest.fixture
def sockets(tmp_path_factory):
    """A node's root, and the usual paths of two runtimes in it."""
    root = tmp_path_factory.mktemp("r")
    paths = root / "run/containerd/containerd.sock", root / "run/crio/crio.sock"
    for path in paths:
        path.parent.mkdir(parents=True)
    return root, *paths


def waiting(root):
    cristat = Cristat(f"--host-root={root}", runtime="wait")
    cristat.is_up = lambda: "waiting for containerd" in cristat.log()
    return cristat


def test_it_waits_for_a_runtime_and_never_runs_alone(sockets):
    root, _, crio = sockets
    with waiting(root) as cristat, StandIn(crio):
        until(lambda: cristat.status("/readyz") == 200, "the runtime to be found")
        assert cristat.cri.Version().runtime_name == "stand-in"


def test_it_can_be_stopped_while_it_waits(sockets):
    with waiting(sockets[0]) as cristat:
        assert cristat.stop() == 0


def test_it_does_not_guess_between_two_runtimes(sockets):
    root, containerd, crio = sockets
    with StandIn(containerd), StandIn(crio):
        result = run_to_end("serve", "--runtime-endpoint=wait", f"--host-root={root}",
                            f"--listen=unix://{root}/own.sock")
    assert result.returncode == 1 and f"both {containerd} and {crio}" in result.stderr


def test_a_taken_port_does_not_cost_kubelet_its_runtime(sockets):
    cristat = Cristat(runtime=sockets[1])
    cristat.is_up = lambda: "serving HTTP: --http" in cristat.log()
    with StandIn(sockets[1]), socket.create_server(("127.0.0.1", cristat.port)) as other, \
            activated(cristat):
        assert cristat.cri.Version().runtime_name == "stand-in"
        other.close()
        until(lambda: cristat.status("/healthz") == 200, "it to take the port")


def test_stopping_leaves_a_socket_that_has_replaced_its_own(start_cristat):
    cristat = start_cristat()
    os.unlink(cristat.socket)
    with socket.create_server(str(cristat.socket), family=socket.AF_UNIX):
        cristat.stop()
        assert cristat.socket.exists()
