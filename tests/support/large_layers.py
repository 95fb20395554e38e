"""Writable layers that are costly to walk."""
import contextlib
import os
import pathlib
import subprocess
import time

import pytest

from support import MiB, SECOND, disk, footprint
from support.containerd import IS_CRIO
from support.health import age, assert_fresh
from support.wait import SLOWDOWN, eventually

FILES_PER_FOLDER = 50_000


@contextlib.contextmanager
def many_files(container, count):
    """Fills the layer from outside, and empties it again, which containerd is slow to do."""
    folder = f"{container.writable_layer()}/hoard"
    try:
        for first in range(0, count, FILES_PER_FOLDER):
            os.makedirs(f"{folder}/{first}")
            for number in range(first, min(count, first + FILES_PER_FOLDER)):
                os.mknod(f"{folder}/{first}/{number}")
        yield
    finally:
        subprocess.run(["rm", "-rf", folder], check=True)


@contextlib.contextmanager
def many_levels(container, count):
    """On a tmpfs over the layer: a disk that discards takes half a minute to free the folders."""
    folder = container.writable_layer()
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
    try:
        here = os.open(folder, os.O_DIRECTORY)
        for _ in range(count):
            os.mknod("file", dir_fd=here)
            os.mkdir("deeper", dir_fd=here)
            above, here = here, os.open("deeper", os.O_DIRECTORY, dir_fd=here)
            os.close(above)
        os.close(here)
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def assert_measured_without_harm(cristat, large, neighbour, seconds=60):
    """Returns the greatest age of any CPU, memory or small layer's figure seen meanwhile."""
    size, inodes = disk.used_bytes(large.writable_layer()), disk.used_inodes(large.writable_layer())
    note = pathlib.Path(neighbour.writable_layer(), "note")
    started = time.time_ns()
    ages = []

    def check():
        note.write_bytes(b"x" * MiB)
        listed, scrape = cristat.cri.containers(), cristat.scrape()
        small = listed[neighbour.id].writable_layer
        ages.extend([age(scrape, "cpu"), age(scrape, "memory"),
                     (time.time_ns() - small.timestamp) / SECOND])
        if max(ages) > 3 * SLOWDOWN:
            pytest.fail(f"CPU, memory and the neighbour's layer are {ages[-3:]} s old")
        layer = listed[large.id].writable_layer
        assert layer.timestamp > started and small.used_bytes.value > MiB
        assert layer.inodes_used.value == inodes
        # CRI-O's figure may stand in, and that is the sum of the files' lengths.
        assert layer.used_bytes.value == size or IS_CRIO

    eventually(check, seconds)
    assert_fresh(cristat, large, neighbour)
    assert footprint.peak_bytes(cristat.child.pid) < 64 * MiB
    return max(ages)
