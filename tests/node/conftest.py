"""Fixtures for tests on the lab node. Each module leaves the node without pods."""
import contextlib
import os

import pytest

from support import parts
from support.containerd import SOCKET, Containerd
from support.cristat import Cristat
from support.pods import Pod

# The slow subsystems are sped up, so that no test waits ten seconds for a reading.
BRISK = "--period=io=1s,network=1s,pids=1s,pressure=1s,disk=1s"


@pytest.fixture(scope="session", autouse=True)
def containerd():
    # Anywhere else, these tests would remove the pods of the machine's own runtime.
    if "NODE" not in os.environ or os.uname().nodename != "lab-node":
        parts.lacking("needs the lab node: use `tests/run node`")
    return Containerd()


@pytest.fixture(scope="module")
def cristat(containerd):
    """A cristat beside containerd, shared by a module's tests."""
    with Cristat(BRISK, runtime=SOCKET) as running:
        yield running


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """For the recording of an agent that a module's tests share."""
    return tmp_path_factory.mktemp("recording")


@pytest.fixture
def new_pod(containerd):
    """Gives a function that makes a pod, behind cristat's back, for the length of the test."""
    with contextlib.ExitStack() as pods:
        yield lambda name, **options: pods.enter_context(Pod(containerd.cri, name, **options))
