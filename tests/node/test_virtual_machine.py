"""`tests/run vm` runs on the kind of machine that it claims."""
import os

import pytest

from support import cgroups

pytestmark = pytest.mark.vm


def test_the_kernel_is_6_12_with_pure_cgroup_v2_and_psi(cristat):
    release = os.uname().release
    assert release.startswith("6.12.")
    assert cgroups.V2 and cgroups.pressure_totals("/", "cpu")
    version = cristat.scrape("/metrics/cadvisor").one("cadvisor_version_info")
    assert version.labels["kernelVersion"] == release
