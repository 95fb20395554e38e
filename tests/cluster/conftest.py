"""Fixtures for tests on the lab's cluster."""
import pytest

from support import control_plane
from support.control_plane import get, helm, kubectl, lab_cluster


@pytest.fixture(scope="session", autouse=True)
def cluster():
    control_plane.start()


@pytest.fixture(scope="module")
def installed():
    """The chart, which stays for the next module."""
    if not get("daemonsets", "-n", "kube-system")["items"]:
        helm("install")


@pytest.fixture
def serve_api():
    """Gives a function that sends an API to a server, for autoscalers that ask every 2 s."""
    served = []

    def serve(server, *apis):
        for api in apis:
            served.append(api)
            lab_cluster("serve", api, server.port)
        # It also forgets which APIs there were.
        lab_cluster("controllers", "--horizontal-pod-autoscaler-sync-period=2s")

    yield serve
    for api in served:
        kubectl("delete", "apiservice", api)
