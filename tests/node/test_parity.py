"""Whatever a real kubelet reports about a busy node, cristat reports too.

The two never read the kernel at the same instant. So cristat is read again and again from before
kubelet's samples until after them, and each value of kubelet's must lie in the range seen.
"""
import collections
import re
import time

import pytest

from support import SECOND, KiB, cgroups
from support.busy_node import busy_kubelet
from support.containerd import IS_CRIO
from support.wait import SLOWDOWN, until
from support.web import by_name, unix_seconds

pytestmark = pytest.mark.v2
SUMMARY, BRIEF_SUMMARY = "/stats/summary", "/stats/summary?only_cpu_and_memory=true"
CADVISOR, RESOURCE = "/metrics/cadvisor", "/metrics/resource"
PATHS = [CADVISOR, RESOURCE, SUMMARY, BRIEF_SUMMARY]

# Every way in which cristat departs from kubelet. `pattern` is searched for in a figure's name;
# `applies` is given kubelet's value; `paths` are the endpoints concerned.
Departure = collections.namedtuple("Departure", "pattern applies reason paths", defaults=[PATHS])
NEVER_MEASURED = "kubelet prints a 0 that it never measured; cristat measures it or leaves it out"
DEPARTURES = [
    Departure(r"^container_tasks_state", lambda value: value == 0, NEVER_MEASURED),
    Departure(r"^container_cpu_load_(d_)?average_10s", lambda value: value == 0, NEVER_MEASURED),
    Departure(r"^container_pressure_|\.psi\.",
              lambda value: value == 0 and not cgroups.V2, NEVER_MEASURED),
    Departure(r"^container_memory_(failcnt|kernel_usage)",
              lambda value: value == 0 and cgroups.V2, NEVER_MEASURED),
    Departure(r'^container_threads(_max)?\{.*id="/"', lambda value: value == 0, NEVER_MEASURED),
    Departure(r"^machine_nvm_", lambda value: value == 0, NEVER_MEASURED),
    # On these two paths kubelet takes a container's swap from containerd, which gives none.
    Departure(r"^container_swap_|\.containers\[.*\.swap\.", lambda value: value == 0,
              NEVER_MEASURED, paths=[RESOURCE, BRIEF_SUMMARY]),
    Departure(r'^container_fs_\w+_seconds_total\{.*id="/"', lambda value: value > 0,
              "cAdvisor divides milliseconds by 1e9; cristat gives true seconds"),
    Departure(r'^container_oom_events_total.*id="/"', lambda value: value > 0,
              "cAdvisor counts a kill for the whole machine on the root, even one from before it "
              "started; cristat counts it on the victim's container"),
    Departure(r'^container_network_.*interface="(?!eth0").*pod="on-host'
              r"|^pods\[on-host.*\.interfaces\[(?!eth0\])", lambda value: True,
              "a pod on the host's network shows only the host's default interface"),
]
if IS_CRIO:
    DEPARTURES += [
        Departure(r'^container_fs_(?!usage|limit|inodes_total).*name="k8s_',
                  lambda value: value == 0, NEVER_MEASURED),
        Departure(r'^container_fs_inodes_total.*name="k8s_', lambda value: True,
                  "kubelet gives the inodes that the layer uses; cristat those of its filesystem"),
        Departure(r'^container_(fs_|file_d|sockets|ulimits).*container="POD"', lambda value: True,
                  "kubelet gives a pause container a layer, and a dropped one another's files"),
        Departure(r'id="/crio"', lambda value: True, "it is what critest's pods leave behind"),
        Departure(r"^pods\[guaranteed.*process_count", lambda value: True,
                  "kubelet counts a pause container's processes too"),
        Departure(r"^node\.runtime\.\w+\.inodesUsed", lambda value: True,
                  "kubelet counts the whole filesystem's; cristat has the runtime's count"),
        Departure(r"^pods\[[^.]+\.startTime", lambda value: value is None,
                  "kubelet leaves it empty", paths=[BRIEF_SUMMARY]),
    ]

# How far outside cristat's range a value may lie, as (share, amount). The first match counts.
# Anything else, counters and limits included, must lie within the range.
TOLERANCES = [
    (r"^container_spec_|^machine_|limit_bytes|capacityBytes$", (0, 0)),
    *([(r"start_time_seconds|\.startTime$", (0, 3 * SLOWDOWN)),
       # Kubelet leaves out the inode of each container's log.
       (r"ephemeral-storage\.inodesUsed", (0, 2))] if IS_CRIO else []),
    (r"start_time_seconds\{(?!.*id=)", (0, 0.001)),
    # cAdvisor takes these from the times of cgroup files.
    (r"start_time_seconds|^node\.(systemContainers.*)?startTime$", (0, 3 * SLOWDOWN)),
    (r"\.time$|^container_last_seen", (0, 30 * SLOWDOWN)),
    # The daemons work in bursts, and kubelet's window for them may be a second long.
    (r"systemContainers\[(kubelet|runtime)\].*usageNanoCores$", (0.3, 0.5 * SECOND)),
    (r"usageNanoCores$", (0.3, 0.02 * SECOND)),  # over windows that differ
    (r"\.avg\d+$", (0.2, 1)),
    (r"^container_fs_io_current", (0, 64)),
    # The machine's other users share the disk.
    (r"^container_fs_(usage_bytes|inodes_free)|(?<!memory)\.availableBytes$|inodesFree$"
     r"|^node\.fs\.(usedBytes|inodesUsed)$", (0.01, 0)),
    # Memory is charged in per-CPU batches, and the node's own programs breathe.
    (r"^container_memory_(?!fail)|_memory_working_set_bytes|\.memory\.\w+Bytes$",
     (0.05, 512 * KiB)),
    (r"^container_(processes|threads|file_descriptors|sockets)\{|curproc$", (0.25, 0)),
    (r"_seconds_total", (1e-9, 0)),  # rounding
]

Figure = collections.namedtuple("Figure", "value timestamp kind")


def read(source, path):
    """Every figure of an endpoint, by a name that spells out its labels or its place."""
    if path in (SUMMARY, BRIEF_SUMMARY):
        return dict(flatten(source.summary(path.removeprefix(SUMMARY))))
    scrape = source.scrape(path)
    return {s.name + "{" + ",".join(f'{k}="{v}"' for k, v in sorted(s.labels.items())) + "}":
            Figure(s.value, s.timestamp, scrape.types.get(s.name)) for s in scrape.samples}


def flatten(value, name=""):
    if isinstance(value, dict):
        for key, child in value.items():
            yield from flatten(child, f"{name}.{key}".lstrip("."))
    elif isinstance(value, list):
        for child in value:
            yield from flatten(child, f"{name}[{child.get('podRef', child)['name']}]")
    elif name.endswith((".time", ".startTime")) and value:
        yield name, Figure(unix_seconds(value), None, "time")
    else:
        yield name, Figure(value, None, "text" if isinstance(value, str) else "number")


@pytest.fixture(scope="module")
def readings(containerd, cristat):
    """For each path, one reading of kubelet's and the list of cristat's around it."""
    ours = collections.defaultdict(list)

    def all_sampled_after(moment, source):
        for path in PATHS:
            ours[path].append(read(cristat, path))
        figures = ours[CADVISOR][-1] if source is cristat else read(source, CADVISOR)
        return all(f.timestamp > moment for f in figures.values() if f.timestamp)

    with busy_kubelet(containerd) as kubelet:
        until(lambda: len(cristat.pod_summaries()) == 3, "cristat to see the pods")
        # Even if all of them came within a second of its last search.
        until(lambda: "kubelet" in by_name(cristat.summary()["node"]["systemContainers"]),
              "cristat to find kubelet", seconds=5)
        start = time.time()
        # An idle cgroup waits up to 15 s for kubelet, and a disk figure 10 s for containerd. On
        # CRI-O, kubelet itself counts the layers, once a minute.
        ripe = start + (70 if IS_CRIO else 12)
        until(lambda: all_sampled_after(start + 1, kubelet) and time.time() > ripe,
              "kubelet to sample everything", seconds=120)
        theirs = {path: read(kubelet, path) for path in PATHS}
        end = time.time()
        # cristat reads the details of CPU, memory and processes every 10 s.
        until(lambda: all_sampled_after(end, cristat) and time.time() > end + 11,
              "cristat to sample everything", seconds=60)
        all_sampled_after(end, cristat)
    return {path: (theirs[path], ours[path]) for path in PATHS}


def difference(name, theirs, history):
    """Says how cristat's readings of a figure differ from kubelet's, if they do."""
    if name not in history[-1]:
        return f"missing; kubelet has {theirs.value!r}"
    ours = history[-1][name]
    if ours.kind != theirs.kind:
        return f"is a {ours.kind}, not a {theirs.kind}"
    if (ours.timestamp is None) != (theirs.timestamp is None):
        return f"has timestamp {ours.timestamp}; kubelet has {theirs.timestamp}"
    if theirs.kind == "text":
        return ours.value != theirs.value and f"is {ours.value!r}, not {theirs.value!r}"
    values = [reading[name].value for reading in history if name in reading]
    share, amount = next((t for pattern, t in TOLERANCES if re.search(pattern, name)), (0, 0))
    slack = share * theirs.value + amount
    if not min(values) - slack <= theirs.value <= max(values) + slack:
        return f"ranged from {min(values)} to {max(values)}; kubelet has {theirs.value}"
    return None


def assert_none(problems):
    if problems:
        pytest.fail(f"{len(problems)} differences:\n" + "\n".join(problems), pytrace=False)


@pytest.mark.parametrize("path", PATHS)
def test_every_figure_of_kubelets_is_there_and_agrees(readings, path):
    theirs, history = readings[path]
    for container in ("app", "talker", "holder", "idler"):
        assert any(container in name for name in theirs), "kubelet's own answer is incomplete"
    assert_none([
        f"{name} {found}" for name, figure in theirs.items()
        if not any(path in d.paths and re.search(d.pattern, name) and d.applies(figure.value)
                   for d in DEPARTURES)
        and (found := difference(name, figure, history))])


def test_no_row_is_added_that_a_dashboard_would_sum(readings):
    summed = r"^(container_(cpu_usage|memory_working_set|network_receive_bytes)|pod_|node_)"
    # A pause container that CRI-O has dropped uses nothing, and kubelet then leaves its CPU out.
    assert_none([f"{path}: {name} is not kubelet's"
                 for path in (CADVISOR, RESOURCE) for name, ours in readings[path][1][-1].items()
                 if re.search(summed, name) and name not in readings[path][0]
                 and not ('container="POD"' in name and ours.value == 0)])
