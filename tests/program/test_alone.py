"""With no runtime, cristat reports the machine's own cgroups. These tests only read them."""
import os
import pathlib
import socket
import time

import grpc
import pytest

from support import SECOND
from support.cri import status_of
from support.cristat import Cristat
from support.wait import until

NOBODY = 65534


@pytest.fixture(scope="module", params=["as-is", "not-root"])
def cristat(request):
    drop_root = request.param == "not-root" and os.geteuid() == 0
    with Cristat(user=NOBODY if drop_root else None) as running:
        yield running


def test_cgroups_are_shown_as_containers(cristat):
    containers = cristat.cri.containers().values()
    assert all(c.attributes.id and c.attributes.metadata.name for c in containers)
    assert any(c.cpu.usage_core_nano_seconds.value > 0 for c in containers)
    assert any(c.memory.working_set_bytes.value > 0 for c in containers)


def test_the_container_list_agrees_with_the_stats(cristat):
    """crictl joins the two lists by ID."""
    listed = {container.id for container in cristat.cri.ListContainers().items}
    assert listed & cristat.cri.containers().keys()


def test_it_names_itself_as_the_runtime(cristat):
    assert cristat.cri.Version().runtime_name == "cristat"


def test_it_cannot_run_pods(cristat):
    assert status_of(cristat.cri.RunPodSandbox) == grpc.StatusCode.UNIMPLEMENTED


def test_an_unknown_container_is_not_found(cristat):
    assert status_of(cristat.cri.ContainerStats, id="no-such") == grpc.StatusCode.NOT_FOUND


def test_samples_keep_coming(cristat):
    now = time.time() * SECOND
    until(lambda: any(c.cpu.timestamp > now and c.cpu.HasField("usage_nano_cores")
                      for c in cristat.cri.containers().values()), "a new CPU sample")


def test_the_summary_describes_this_machine(cristat):
    node = cristat.summary()["node"]
    total = int(pathlib.Path("/proc/meminfo").read_text().split()[1]) * 1024
    assert node["nodeName"].lower() == socket.gethostname().lower()
    assert node["cpu"]["usageCoreNanoSeconds"] > 0
    assert 0 < node["memory"]["workingSetBytes"] < total
    assert node["memory"]["workingSetBytes"] + node["memory"]["availableBytes"] == total


def test_health_endpoints(cristat):
    assert cristat.status("/healthz") == 200
    assert cristat.status("/readyz") == 200
    assert cristat.status("/nothing-here") == 404


def test_without_root_the_default_socket_is_in_the_runtime_folder():
    cristat = Cristat(user=NOBODY if os.geteuid() == 0 else None, listen=False)
    cristat.popen_options["env"]["XDG_RUNTIME_DIR"] = str(cristat.folder)
    with cristat:
        assert any(path.is_socket() for path in cristat.folder.rglob("*"))
