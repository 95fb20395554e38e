"""Each pod's TCP figures are its own, and cost the same however many sockets it has."""
import contextlib
import ctypes
import concurrent.futures
import os
import socket
import subprocess

import pytest

from support.containerd import SOCKET
from support.wait import eventually

CLONE_NEWNET = 0x40000000


@contextlib.contextmanager
def sockets_in(container):
    """Gives a function that opens a socket in the container's network."""
    def enter():
        with open(f"/proc/{container.pid()}/ns/net") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0

    with concurrent.futures.ThreadPoolExecutor(1, initializer=enter) as inside, \
            contextlib.ExitStack() as opened:
        yield lambda family=socket.AF_INET: opened.enter_context(
            inside.submit(socket.socket, family).result())


def figures(cristat, pod):
    prefix = "cristat_pod_tcp_"
    return {sample.labels.get("state", sample.name.removeprefix(prefix)): sample.value
            for sample in cristat.scrape().samples
            if sample.name.startswith(prefix) and sample.labels["pod"] == pod}


@pytest.mark.parametrize("bpf", [pytest.param("auto", marks=pytest.mark.bpf), "off"])
def test_states_retransmits_and_overflows(start_cristat, new_pod, bpf):
    app = new_pod("server").run("app")
    new_pod("quiet").run("app")
    new_pod("on-host", host_network=True).run("app")
    cristat = start_cristat("--period=tcp=200ms", f"--bpf={bpf}", runtime=SOCKET)

    def shows(**wanted):
        def check():
            found = figures(cristat, "server")
            assert {name: found[name] for name in wanted} == wanted

        eventually(check)

    with sockets_in(app) as new_socket:
        listener = new_socket(socket.AF_INET6)
        listener.bind(("::", 80))
        listener.listen(1)
        clients = [new_socket(), new_socket(socket.AF_INET6)]
        for client, address in zip(clients, ["127.0.0.1", "::1"]):
            client.connect((address, 80))
        shows(established=4, other=1, time_wait=0, active_opens_total=2, passive_opens_total=2,
              listen_overflows_total=0, retransmitted_segments_total=0)

        # Nobody accepts, so the queue is full, and the client sends its SYN again after a second.
        turned_away = new_socket()
        turned_away.setblocking(False)
        turned_away.connect_ex(("127.0.0.1", 80))

        def check():
            found = figures(cristat, "server")
            assert found["other"] == 2 and found["retransmitted_segments_total"] > 0
            assert found["listen_drops_total"] >= found["listen_overflows_total"] > 1

        eventually(check)
        turned_away.close()
        for client in clients:
            client.close()
            listener.accept()[0].close()
        shows(established=0, other=1, time_wait=2)
    quiet = figures(cristat, "quiet")
    assert len(quiet) == 9 and not any(quiet.values())
    assert figures(cristat, "on-host") == {}


@pytest.mark.parametrize("bpf, counters", [("auto", set()), ("off", {"snmp"})])
def test_no_list_of_sockets_is_opened(start_cristat, new_pod, tmp_path, bpf, counters):
    new_pod("server").run("app")
    cristat = start_cristat("--period=tcp=100ms", f"--bpf={bpf}", runtime=SOCKET)
    thread, = (task for task in os.listdir(f"/proc/{cristat.child.pid}/task")
               if open(f"/proc/{cristat.child.pid}/task/{task}/comm").read() == "tcp\n")
    subprocess.run(["timeout", "2", "strace", "-qeopenat", "-o", tmp_path / "log", "-p", thread])
    assert {line.split('"')[1].rpartition("/")[2]
            for line in (tmp_path / "log").read_text().splitlines()} == counters | {
        "sockstat", "sockstat6", "cgroup"}


@pytest.mark.parametrize("group, series", [
    ("tcp", "cristat_pod_tcp_connections"), ("specs", "cristat_pod_info"),
    ("storage", "cristat_pod_ephemeral_storage_usage_bytes"),
    ("reclaim", "container_memory_file_dirty_bytes")])
def test_a_group_switches_off(cristat, start_cristat, new_pod, group, series):
    def names(agent):
        return agent.scrape().names | agent.scrape("/metrics/cadvisor").names

    def check():
        assert series in names(cristat)
        assert "cristat_container_disk_usage_bytes" in names(without)
        assert series not in names(without)

    new_pod("web").run("app")
    without = start_cristat(f"--disable-metrics={group}", runtime=SOCKET)
    eventually(check)
