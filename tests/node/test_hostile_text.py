"""No name, label or path can break or forge a line of output, or hide another pod."""
import os

import pytest

from support.containerd import SOCKET
from support.cri import RUNTIME_SERVICE, Cri
from support.pods import Pod
from support.prometheus import promtool_complaints
from support.wait import eventually
from support.web import by_name

FORGERY = 'a"} 1\nforged_total 1\n# \\ \\" \t\x01 é'  # CNI would refuse a "=" or a ";"
PLACEHOLDER, INVALID = "~~~~", b"\xff\xfe\xc3("


class CriWithInvalidText(Cri):
    """Python's protobuf will not encode invalid UTF-8, though containerd 1.x takes it."""

    def encode(self, request):
        return super().encode(request).replace(PLACEHOLDER.encode(), INVALID)


def assert_sound(cristat):
    assert cristat.pod_summaries()["innocent"]["containers"]
    for path in ("/metrics", "/metrics/resource", "/metrics/cadvisor"):
        text = cristat.text(path)  # which must be UTF-8
        promtool_complaints(text)
        scrape = cristat.scrape(path)
        assert "forged_total" not in scrape.names
        assert len({s.labels["pod"] for s in scrape.samples if s.labels.get("container")}) == 2


def test_quotes_backslashes_and_newlines(start_cristat, new_pod):
    new_pod("innocent").run("app")
    pod = new_pod(f"pod {FORGERY}", namespace=f"space {FORGERY}", labels={"note": FORGERY})
    pod.run(f"container {FORGERY}")
    pod.volume("empty-dir", f"volume {FORGERY}")
    cristat = start_cristat("--pod-labels=note", f"--node-name=node {FORGERY}", runtime=SOCKET)
    eventually(lambda: assert_sound(cristat))

    labels = {"pod": pod.name, "namespace": pod.namespace, "container": f"container {FORGERY}"}
    assert cristat.scrape("/metrics/resource").one("container_memory_working_set_bytes", **labels)
    assert cristat.scrape("/metrics/cadvisor").one(
        "container_memory_working_set_bytes", label_note=FORGERY, **labels)
    assert cristat.scrape().one(
        "cristat_container_memory_working_set_bytes", label_note=FORGERY, **labels)
    assert cristat.summary()["node"]["nodeName"] == f"node {FORGERY}"
    assert eventually(lambda: by_name(cristat.pod_summaries()[pod.name]["volume"])).keys() == {
        f"volume {FORGERY}"}
    assert "\nforged_total" not in cristat.log()


def test_invalid_utf8(containerd, start_cristat, new_pod):
    new_pod("innocent").run("app")
    version = containerd.cri.Version().runtime_version
    if not version.lstrip("v").startswith("1."):
        pytest.skip(f"containerd {version} refuses invalid UTF-8 itself")
    with Pod(CriWithInvalidText(SOCKET), f"pod{PLACEHOLDER}", labels={"note": PLACEHOLDER}) as pod:
        pod.run("app", labels={"note": PLACEHOLDER})
        pod.volume("empty-dir", os.fsdecode(INVALID))
        cristat = start_cristat("--pod-labels=note", "--period=disk=1s", runtime=SOCKET)
        eventually(lambda: assert_sound(cristat))

        def odd_volumes():
            odd, = (p for name, p in cristat.pod_summaries().items() if name != "innocent")
            return odd["volume"]

        assert len(eventually(odd_volumes)) == 1
        assert cristat.cri.ListPodSandboxMetrics().pods  # one bad string would fail it whole
        stats = cristat.cri.channel.unary_unary(RUNTIME_SERVICE + "ListPodSandboxStats")(b"")
        assert pod.id.encode() in stats
        assert cristat.calls("handed_back") == 0
