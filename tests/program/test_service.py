"""What matters when it runs as a service that kubelet depends on."""
import contextlib
import os
import shutil
import socket

import pytest

from support.cri import Cri
from support.cristat import Cristat, run_to_end
from support.health import assert_problem, has_problem
from support.sockets import activated
from support.stand_in import StandIn, give_containers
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
    cristat.is_up = lambda: "waiting for the runtime" in cristat.log()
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


def chosen(root, endpoint):
    with Cristat(f"--host-root={root}", runtime=endpoint) as cristat:
        return cristat.log().partition(f"in front of unix://{root}")[2].partition("\n")[0]


@pytest.mark.parametrize("endpoint", ["auto", "wait"])
@pytest.mark.parametrize("path", [
    "/run/k3s/containerd/containerd.sock", "/run/k0s/containerd.sock",
    "/var/snap/microk8s/common/run/containerd.sock"])
def test_the_runtime_with_pods_wins_over_an_idle_containerd(sockets, endpoint, path):
    root, idle, _ = sockets
    os.makedirs(os.path.dirname(f"{root}{path}"))
    with StandIn(idle), StandIn(f"{root}{path}") as busy:
        give_containers(busy, 1, 0)
        assert chosen(root, endpoint) == path


@pytest.mark.parametrize("endpoint", ["auto", "wait"])
def test_kubelets_runtime_wins_even_behind_a_link_of_the_node(sockets, endpoint):
    root, idle, _ = sockets
    (root / "var/lib/kubelet").mkdir(parents=True)
    (root / "var/lib/kubelet/config.yaml").write_text(
        "containerRuntimeEndpoint: unix:///var/run/other.sock\n")
    (root / "var/run").symlink_to("/run")
    with StandIn(idle), StandIn(root / "run/other.sock"):
        assert chosen(root, endpoint) == "/run/other.sock"
        assert chosen(root, root / "var/run/other.sock") == "/run/other.sock"


def test_it_says_when_kubelets_pods_are_in_another_runtime(sockets, start_cristat):
    root, idle, crio = sockets
    (root / "var/lib/kubelet").mkdir(parents=True)
    (root / "var/lib/kubelet/config.yaml").write_text(
        "containerRuntimeEndpoint: unix:///run/crio/crio.sock\n")
    with StandIn(idle), StandIn(crio) as busy:
        give_containers(busy, 1, 0)
        cristat = start_cristat(f"--host-root={root}", runtime=idle)
        assert assert_problem(cristat, "endpoint", "crio.sock", "pods are not those") == "fail"


def takes_new_clients(cristat):
    with contextlib.closing(Cri(cristat.socket)) as client:
        return client.answers()


@pytest.mark.parametrize("by_systemd", [False, True], ids=["its-own", "inherited"])
def test_a_socket_whose_folder_is_removed_is_made_again(tmp_path_factory, by_systemd):
    folder = tmp_path_factory.mktemp("r") / "run/cristat"
    folder.mkdir(parents=True)
    cristat = Cristat(f"--listen=unix://{folder}/cri.sock")
    cristat.socket, cristat.endpoint = folder / "cri.sock", f"unix://{folder}/cri.sock"
    with activated(cristat) if by_systemd else cristat:
        shutil.rmtree(folder.parent)
        until(lambda: takes_new_clients(cristat), "the socket to come back", seconds=5)
        assert assert_problem(cristat, "socket", "made again") == "warn"
        assert cristat.status("/readyz") == 200 and not has_problem(cristat, "socket")


def test_a_socket_that_cannot_be_made_again_fails_the_probes(start_cristat):
    cristat = start_cristat()
    (cristat.folder / "file").touch()
    (cristat.folder / "file").rename(cristat.socket)
    until(lambda: has_problem(cristat, "socket"), "the problem", seconds=5)
    assert cristat.status("/readyz") == cristat.status("/healthz") == 503
    cristat.socket.unlink()
    until(lambda: cristat.status("/readyz") == 200, "it to be ready again", seconds=5)
    assert takes_new_clients(cristat)


def test_a_taken_port_does_not_cost_kubelet_its_runtime(sockets):
    cristat = Cristat(runtime=sockets[1])
    cristat.is_up = lambda: "http: --http" in cristat.log()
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
