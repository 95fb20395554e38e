"""The time that a process's BPF programs take in other processes, which its CPU clock misses."""

import contextlib
import ctypes
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

BPF_STATS_RUN_TIME = 0


def read_fields(fdinfo: Path) -> dict[str, str]:
    lines = (line.partition(":") for line in fdinfo.read_text().splitlines())
    return {key: value.strip() for key, _, value in lines}


def find(pid: int) -> list[Path]:
    """The fdinfo of each attached program. Iterators are left out: they run on the CPU clock of
    the process that reads them."""
    programs, attached = {}, set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # It was closed meanwhile.
            if not os.readlink(descriptor).startswith("anon_inode:bpf"):
                continue
            fdinfo = Path(f"/proc/{pid}/fdinfo/{descriptor.name}")
            fields = read_fields(fdinfo)
            if "run_time_ns" in fields:
                programs[fields["prog_id"]] = fdinfo
            elif fields.get("link_type", "iter") != "iter":
                attached.add(fields["prog_id"])
    if closed := attached - programs.keys():
        raise RuntimeError(f"cannot time the BPF programs {sorted(closed)}: "
                           f"process {pid} holds their links but not their descriptors")
    return [programs[program] for program in attached]


def seconds(programs: Sequence[Path]) -> float:
    """Rises only within `timed`."""
    return sum(int(read_fields(fdinfo)["run_time_ns"]) for fdinfo in programs) / 1e9


@contextlib.contextmanager
def timed() -> Iterator[None]:
    """The kernel times BPF programs while this descriptor is open, so no setting outlasts a run."""
    descriptor = ctypes.CDLL("libbpf.so.1", use_errno=True).bpf_enable_stats(BPF_STATS_RUN_TIME)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "cannot have the kernel time BPF programs")
    try:
        yield
    finally:
        os.close(descriptor)
