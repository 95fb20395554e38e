"""crictl and critest, the CRI project's own clients, work on cristat's socket."""
import json
import os
import re
import subprocess

import pytest

from support import parts
from support.containerd import IMAGE, SOCKET
from support.images import import_variant
from support.pods import BURN, Pod


@pytest.fixture(scope="module")
def crictl():
    program = parts.optional_program("crictl")

    def run(cristat, *arguments):
        result = subprocess.run(
            [program, "--runtime-endpoint", cristat.endpoint, "--image-endpoint", cristat.endpoint,
             *arguments], capture_output=True, text=True, timeout=30)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.fixture
def app(containerd):
    with Pod(containerd.cri, "shown") as pod:
        yield pod.run("burner", BURN, millicores=200)


@pytest.mark.parametrize("period", ["100ms", "1s", "1h"])
def test_crictl_stats_at_any_period(crictl, start_cristat, app, period):
    cristat = start_cristat(f"--period=cpu={period},memory={period}", runtime=SOCKET)
    for _ in range(2):
        for command, id, name in ("stats", app.id, "burner"), ("statsp", app.pod.id, "shown"):
            row, = [line for line in crictl(cristat, command).splitlines() if id[:13] in line]
            assert name in row
            assert 5 < float(row.split()[2]) < 50, "percent of a core"


def test_crictl_ps_exec_and_images(crictl, cristat, app):
    assert crictl(cristat, "ps", "--quiet").split() == [app.id]
    assert crictl(cristat, "exec", app.id, "echo", "streamed") == "streamed\n"
    assert crictl(cristat, "exec", "--sync", app.id, "echo", "at once").strip() == "at once"
    assert "lab.test/busybox" in crictl(cristat, "images")


WEB_IMAGE = "lab.test/web:1"
LEFT_OUT = [
    # These pull images whose names are fixed, and the lab has no route out.
    "Image Manager", "Image Consistency", "Image Identifier", "Multiple Containers", "HostPID",
    "PodPID", "ContainerPID", "NoNewPrivs", "SupplementalGroupsPolicy", "in host network",
    # The lab's network has no port mapper.
    "port mapping with host port",
    # These would load policy into the host's kernel.
    "AppArmor", "SELinux",
]


def critest(program, folder, endpoint, *flags):
    """Gives each spec that ran, with whether it passed."""
    (folder / "images.yaml").write_text(json.dumps(
        {"defaultTestContainerImage": IMAGE, "webServerTestImage": WEB_IMAGE}))
    subprocess.run(
        [program, f"-runtime-endpoint={endpoint}", f"-image-endpoint={endpoint}",
         "-test-images-file=images.yaml", "-ginkgo.json-report=report.json", "-ginkgo.timeout=150s",
         "-ginkgo.seed=1", *flags], cwd=folder, env=os.environ | {"TMPDIR": str(folder)},
        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=200)
    report, = json.loads((folder / "report.json").read_text())
    assert not report["SpecialSuiteFailureReasons"]
    specs = [spec for spec in report["SpecReports"]
             if spec["LeafNodeType"] == "It" and spec["State"] != "skipped"]
    for spec in specs:
        if spec["State"] != "passed":
            print(endpoint, spec["LeafNodeText"], spec["Failure"]["Message"][:300])
    return {" ".join([*spec["ContainerHierarchyTexts"], spec["LeafNodeText"]]):
            spec["State"] == "passed" for spec in specs}


def test_critest_passes_whatever_it_passes_on_containerd(containerd, cristat, tmp_path):
    program = parts.optional_program("critest")
    import_variant(WEB_IMAGE,
                   Entrypoint=["sh", "-c", "echo ok >/tmp/index.html; exec httpd -f -h /tmp"])
    try:
        through = critest(program, tmp_path, cristat.endpoint, f"-ginkgo.skip={'|'.join(LEFT_OUT)}")
        failed = [spec for spec, passed in through.items() if not passed]
        # Only a spec that has failed can show a difference, so only those run again.
        focus = "|".join(re.escape(spec).replace("\\ ", " ") + "$" for spec in failed)
        direct = critest(program, tmp_path, containerd.endpoint,
                         f"-ginkgo.focus={focus}") if failed else {}
    finally:
        containerd.remove_all_pods()
    assert [spec for spec in failed if direct[spec]] == []
    print(f"{len(through) - len(failed)} of {len(through)} specs passed")
    assert len(through) - len(failed) >= 50
    assert not [spec for spec in failed if "stats" in spec]
