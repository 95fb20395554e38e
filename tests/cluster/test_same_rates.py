"""The metrics APIs, `top` and `history` give the same rates for the same window."""
import datetime
import json
import statistics

import pytest

from support.control_plane import apply, await_ready, get, helm, https, namespace, pod, uninstall
from support.cristat import run_to_end
from support.kubelet import container
from support.pods import BURN
from support.process import run
from support.traffic import traffic
from support.wait import eventually

SECOND = datetime.timedelta(seconds=1)


def served(metric):
    """Returns the value for the pod, and the last second of its window."""
    reply = https(443, f"/apis/custom.metrics.k8s.io/v1beta2/namespaces/rates/pods/web/{metric}",
                  as_admin=True)
    assert reply.status == 200, reply.text
    item, = json.loads(reply.text)["items"]
    assert item["windowSeconds"] == 10
    number = item["value"].rstrip("num")
    return (int(number) / {"n": 1e9, "u": 1e6, "m": 1e3, "": 1}[item["value"][len(number):]],
            datetime.datetime.fromisoformat(item["timestamp"]))


def shown(command, *flags):
    result = run_to_end(command, "--record-dir=/var/lib/cristat", "-n", "rates", "-o", "json",
                        *flags, seconds=30)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def add_interface(address):
    """Gives the pod a second one, as Multus would. The node's end of it goes with the pod."""
    name, = (name for name in run("ls", "/run/netns").split()
             if f" {address}/" in run("ip", "-n", name, "address"))
    run("ip", "link", "add", "to-web", "up", "type", "veth", "peer", "net1", "netns", name)
    run("ip", "address", "add", "203.0.113.1/30", "dev", "to-web")
    run("ip", "-n", name, "address", "add", "203.0.113.2/30", "dev", "net1")
    run("ip", "-n", name, "link", "set", "net1", "up")
    return "203.0.113.2"


def test_a_pod_with_a_quota_of_its_own_and_two_interfaces():
    def check():
        answers = {field: served(metric) for field, metric in [
            ("cpuCores", "cpu_cores"), ("throttledRatio", "cpu_throttled_ratio"),
            ("rxBytesPerSecond", "received_bytes_per_second")]}
        assert answers["rxBytesPerSecond"][0] == pytest.approx(300_000, rel=0.05)
        assert answers["cpuCores"][0] == pytest.approx(0.1, rel=0.1)
        assert answers["throttledRatio"][0] > 0.5
        for field, (value, end) in answers.items():
            seconds = [f"{end - back * SECOND:%FT%TZ}" for back in range(10)]
            steps = shown("history", f"--since={seconds[-1]}", f"--until={seconds[0]}", "--step=1h")
            of_history = statistics.fmean([step["pods"][0][field] for step in steps],
                                          [step["seconds"] for step in steps])
            of_top = statistics.fmean(shown("top", f"--at={second}")[0]["pods"][0][field]
                                      for second in seconds)
            print(field, value, of_history, of_top)
            assert [of_history, of_top] == pytest.approx([value, value], rel=0.03)

    uninstall()
    helm("install", "--set=apiserver.enabled=true")
    try:
        with namespace("rates") as where:
            apply(pod(where, "web", container("app", BURN), resources={"limits": {"cpu": "100m"}}))
            await_ready(where)
            address = get("pod", "web", "-n", where)["status"]["podIP"]
            with traffic(address, 100_000), traffic(add_interface(address), 200_000):
                eventually(check, seconds=90, also=[IndexError])
    finally:
        uninstall()
