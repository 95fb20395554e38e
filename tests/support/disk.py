"""Disk use as `du` counts it, as a second opinion."""
import subprocess


def _du(unit, path):
    return int(subprocess.check_output(["du", "-sx", unit, path]).split()[0])


def used_bytes(path):
    return _du("--block-size=1", path)


def used_inodes(path):
    return _du("--inodes", path)
