"""During an upgrade, a node has agents and commands of two versions."""
import contextlib
import pathlib

import pytest

from support import recording
from support.cristat import Cristat, run_to_end
from support.health import check_report
from support.stand_in import StandIn, replying

V1 = pathlib.Path(__file__).parents[1] / "recordings/v1/folder"
UPGRADE = "that agent is older than this program, so upgrade it"


def field(number, value):
    """One Protobuf field of bytes, of which there are fewer than 16,384."""
    return bytes([number << 3 | 2, len(value) & 127 | 128, len(value) >> 7]) + value


@contextlib.contextmanager
def older_agent(socket, runtime=""):
    """Answers as 0.2.0 does: with a frame in field 1, and its status in field 2."""
    status = field(1, b"0.2.0") + field(3, str(runtime).encode()) + field(6, bytes(V1))
    with StandIn(socket) as agent:
        agent.methods["/cristat.v1.Agent/Snapshot"] = replying(
            field(1, field(3, b"node")) + field(2, status))
        yield f"--agent=unix://{socket}"


def test_commands_say_that_the_agent_is_older_and_still_find_its_recording(tmp_path):
    with older_agent(tmp_path / "a.sock") as flag:
        top = run_to_end("top", flag)
        assert (top.returncode, top.stdout) == (1, "") and UPGRADE in top.stderr
        found = check_report(flag, "--runtime-endpoint=none")["checks"]["agent"]
        assert found["verdict"] == "fail" and UPGRADE in found["detail"]
        events = run_to_end("events", flag, env={"TZ": "UTC"})
        assert (events.stdout, events.stderr) == (recording.read("events", V1), "")


@pytest.mark.parametrize("version", ["older", "same"])
def test_kubelets_agent_is_never_taken_for_the_runtime(tmp_path_factory, version):
    root = tmp_path_factory.mktemp("r")
    (root / "var/lib/kubelet").mkdir(parents=True)
    (root / "var/lib/kubelet/config.yaml").write_text("containerRuntimeEndpoint: unix:///in.sock\n")
    inline = older_agent(root / "in.sock", runtime="/real.sock") if version == "older" else Cristat(
        f"--host-root={root}", f"--listen=unix://{root}/in.sock", listen=False,
        runtime=root / "real.sock")
    with StandIn(root / "real.sock"), inline:
        with Cristat(f"--host-root={root}", runtime="auto") as second:
            assert f"in front of unix://{root}/real.sock\n" in second.log()
