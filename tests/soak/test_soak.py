"""The long forms of the fault tests. tests/soak/run starts them on a lab node."""
import os
import shutil
import time

import pytest

from support import KiB, MiB, cgroups, churn, footprint, large_layers, parts
from support.containerd import SOCKET, Containerd
from support.pods import Pod


@pytest.fixture(autouse=True)
def containerd():
    if "SOAK_STARTS" not in os.environ or os.uname().nodename != "lab-node":
        parts.lacking("needs the lab node: use tests/soak/run")
    return Containerd()


@pytest.fixture
def say(capsys):
    def print_now(*lines):
        with capsys.disabled():
            print("", *lines, sep="\n")

    return print_now


def test_churn(start_cristat, say):
    starts = int(os.environ["SOAK_STARTS"])
    handler = "crun" if shutil.which("crun") and cgroups.suit_crun() else "runc"  # it is quicker
    cristat = start_cristat(runtime=SOCKET)
    at_start = churn.held_by(cristat.child.pid)
    began = time.monotonic()
    warm, at_end = churn.assert_nothing_leaks(cristat, starts, handler)
    columns = [h._replace(heap_bytes=h.heap_bytes // KiB) for h in (at_start, warm, at_end)]
    names = ("descriptors", "inotify watches", "threads", "dying cgroups", "heap, KiB")
    say(f"Survived {starts} container starts and exits under {handler}, "
        f"in {time.monotonic() - began:.0f} s.",
        f"{'after':16}{0:8}{starts // 3:8}{starts:8}",
        *(f"{name:16}{a:8}{b:8}{c:8}" for name, a, b, c in zip(names, *columns)))


def test_a_layer_of_many_files(containerd, start_cristat, say):
    files = int(os.environ["SOAK_FILES"])
    cristat = start_cristat("--period=disk=1s", runtime=SOCKET)
    with Pod(containerd.cri, "hoarder") as hoarder, Pod(containerd.cri, "neighbour") as other:
        large, neighbour = hoarder.run("app"), other.run("app")
        with large_layers.many_files(large, files):
            oldest = large_layers.assert_measured_without_harm(cristat, large, neighbour, 300)
            say(f"Survived a writable layer of {files} files, and counted them exactly.",
                f"Other figures were at most {oldest:.1f} s old. "
                f"Peak memory was {footprint.peak_bytes(cristat.child.pid) / MiB:.0f} MiB.")
