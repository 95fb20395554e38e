"""The archive's flags, and what the chart makes of apiserver.archive."""
import pytest

from support.cristat import run_to_end
from test_chart_server import deployment, flags

CLAIM = "apiserver.archive.persistentVolumeClaim.claimName=kept"


def test_the_volume_is_mounted_so_that_the_server_may_write():
    spec = deployment(CLAIM)["template"]["spec"]
    server, = spec["containers"]
    assert {"name": "archive", "persistentVolumeClaim": {"claimName": "kept"}} in spec["volumes"]
    assert {"name": "archive", "mountPath": "/archive"} in server["volumeMounts"]
    assert spec["securityContext"]["fsGroup"] == server["securityContext"]["runAsGroup"]
    assert {"--archive=/archive", "--archive-retention=30d", "--archive-size=50Gi"} <= \
        set(server["args"])
    assert not [flag for flag in flags() if "archive" in flag]


def test_a_single_replica_gives_up_its_claim_in_a_rollout():
    def max_unavailable(*settings):
        return deployment(*settings)["strategy"]["rollingUpdate"]["maxUnavailable"]

    assert max_unavailable(CLAIM, "apiserver.replicas=1") == 1
    assert max_unavailable(CLAIM) == max_unavailable("apiserver.replicas=1") == 0


@pytest.mark.parametrize("setting, message", [
    (f"{CLAIM},apiserver.queries=false", "needs apiserver.queries"),
    ("apiserver.archive=kept", "archive"), ("apiserver.archive.claimName=kept", "claimName"),
    ("apiserver.archiveSize=lots", "archiveSize")])
def test_values_that_cannot_work_are_refused(setting, message):
    with pytest.raises(AssertionError, match=message):
        deployment(setting)


@pytest.mark.parametrize("flag, message", [
    ("--archive-size=50", "--archive-size 50: expected at least 64Mi"),
    ("--archive-retention=30", "--archive-retention 30: expected from 1h"),
    ("--apis=resource", "--archive: needs queries")])
def test_flags_that_cannot_work_are_refused(tmp_path, flag, message):
    result = run_to_end("apiserver", f"--archive={tmp_path}", "--tls-cert-file=none", flag)
    assert result.returncode == 2 and message in result.stderr
