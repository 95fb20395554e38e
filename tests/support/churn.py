"""Many container starts and exits through cristat, and what it holds before and after."""
import collections
import concurrent.futures
import contextlib
import pathlib

from support import KiB, MiB, cgroups, footprint
from support.health import errors, measured
from support.pods import Pod
from support.wait import eventually, until

PODS = 8
# cristat keeps the last figures of this many containers that have ended.
MOST_ENDED, BYTES_PER_ENDED = 1000, 10 * KiB
RECLAIM = "memory.reclaim" if cgroups.V2 else "memory.force_empty"
Held = collections.namedtuple("Held", "descriptors watches threads dying_cgroups heap_bytes")


def dying_cgroups():
    """On the lab node. v1 has only a count of the whole machine's, dying or not."""
    with contextlib.suppress(OSError):  # cached files keep a memory cgroup too
        (cgroups.folder("/", "memory") / RECLAIM).write_text("1G")
    count = 0
    if not cgroups.V2:
        words = pathlib.Path("/proc/cgroups").read_text().split()
        count += int(words[words.index("memory") + 2])
    with contextlib.suppress(FileNotFoundError):
        words = (cgroups.folder("/", "unified") / "cgroup.stat").read_text().split()
        count += int(words[words.index("nr_dying_descendants") + 1])
    return count


def held_by(pid):
    return Held(footprint.descriptors(pid), footprint.inotify_watches(pid), footprint.threads(pid),
                dying_cgroups(), footprint.heap_bytes(pid))


def start_and_end(cristat, count, handler):
    """Each container is measured while it runs, so that cristat does open its files."""
    def work(lane):
        with Pod(cristat.cri, f"churn-{lane}", handler=handler) as pod:
            for number in range(lane, count, PODS):
                container = pod.run(f"job-{number}")
                assert measured(cristat.cri.containers(id=container.id)) == {container.id}
                container.stop()
                container.remove()

    with concurrent.futures.ThreadPoolExecutor(PODS) as pool:
        list(pool.map(work, range(PODS)))
    until(lambda: not cristat.cri.containers() and not cristat.cri.pods(), "an empty node")


def assert_nothing_leaks(cristat, count, handler=""):
    """Returns what is held after the first third of the starts, and at the end."""
    pid = cristat.child.pid

    def settled():
        assert not any("/pod" in path for path in footprint.open_files(pid))
        return held_by(pid)

    start_and_end(cristat, count // 3, handler)
    before = eventually(settled)
    start_and_end(cristat, count - count // 3, handler)
    newly_kept = min(count, MOST_ENDED) - min(count // 3, MOST_ENDED)

    def check():
        after = settled()
        assert after.descriptors <= before.descriptors and after.watches <= before.watches
        assert after.threads <= before.threads + 2  # gRPC starts some when it first needs them
        assert after.dying_cgroups <= before.dying_cgroups + 10
        assert after.heap_bytes < before.heap_bytes + newly_kept * BYTES_PER_ENDED + 3 * MiB
        return after

    after = eventually(check)
    assert errors(cristat.scrape()) == 0, "a container that ends is no fault"
    return before, after
