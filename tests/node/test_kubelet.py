"""A real kubelet does its whole job with cristat as its only runtime endpoint."""
import pytest

from support import MiB
from support.containerd import IS_CRIO
from support.kubelet import STATS_FROM_CRI, Kubelet, container
from support.wait import eventually, until
from support.web import by_name


@pytest.mark.parametrize("flags", [[], pytest.param([STATS_FROM_CRI], marks=pytest.mark.v2)],
                         ids=["stats-from-cadvisor", "stats-from-cri"])
def test_a_pods_whole_life(containerd, cristat, flags):
    answered = cristat.calls("answered")
    with Kubelet(containerd, *flags, endpoint=cristat.endpoint) as kubelet:
        def probe(*command):
            return {"exec": {"command": command}, "periodSeconds": 1, "timeoutSeconds": 20,
                    "failureThreshold": 1}

        web = kubelet.add_pod(
            "web",
            container("app", "dd if=/dev/zero of=/tmp/file bs=1M count=2; exec sleep 9999",
                      readinessProbe=probe("test", "-e", "/tmp/file")),
            container("fragile", livenessProbe=probe("test", "!", "-e", "/tmp/broken")),
            shareProcessNamespace=IS_CRIO)  # Else CRI-O drops the pause container.
        on_host = kubelet.add_pod("on-host", container("agent"), hostNetwork=True)
        kubelet.wait_until_ready(web, on_host)
        assert kubelet.exec(web, "app", "echo hello") == "hello\n"

        def assert_summaries_list(expected):
            for source in (kubelet, cristat):
                pods = source.pod_summaries()
                assert {name: set(by_name(pod["containers"])) for name, pod in pods.items()} == \
                    expected
                for pod in pods.values():
                    for entry in (pod, *pod["containers"]):
                        assert entry["cpu"]["usageCoreNanoSeconds"] > 0
                        assert entry["memory"]["workingSetBytes"] > 0
                if web in pods:
                    # This is why docs/inline.md has CRI-O's nodes turn on the gate at once.
                    loses_network = IS_CRIO and source is kubelet and not flags
                    assert ("network" not in pods[web]) == loses_network
                    assert by_name(pods[web]["containers"])["app"]["rootfs"]["usedBytes"] > 2 * MiB

        everything = {web: {"app", "fragile"}, on_host: {"agent"}}
        eventually(lambda: assert_summaries_list(everything))

        kubelet.exec(web, "fragile", "touch /tmp/broken")
        until(lambda: kubelet.container_statuses(web)["fragile"]["restartCount"] == 1,
              "the failed probe to restart the container", seconds=40)
        kubelet.wait_until_ready(web)
        eventually(lambda: assert_summaries_list(everything))

        kubelet.delete_pod(web)
        eventually(lambda: assert_summaries_list({on_host: {"agent"}}), seconds=40)
        assert "panic" not in kubelet.log()
    assert cristat.calls("answered") > answered
