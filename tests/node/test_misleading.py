"""Figures that are true for an instant or for a part, and would mislead whoever reads them."""
import concurrent.futures
import time

from support import SECOND, MiB, cgroups
from support.containerd import SOCKET
from support.cri import IMAGE_SERVICE
from support.health import assert_fresh, assert_problem, has_problem
from support.images import import_variant
from support.pods import BURN, Pod, hold
from support.process import run
from support.wait import SLOWDOWN, eventually, until
from support.web import by_name


def test_a_peak_outlives_the_restart_after_an_oom_kill(cristat, new_pod):
    pod = new_pod("greedy")
    first = pod.run("app", hold(48, then="sleep 3; dd if=/dev/zero bs=64M count=1; exit 1"),
                    memory=64 * MiB)

    def peak():
        return max([0] + [sample.value for sample in cristat.scrape().find(
            "cristat_container_memory_peak_working_set_bytes", pod="greedy", container="app")])

    until(lambda: peak() > 48 * MiB, "the peak")
    first.wait_for_exit()
    assert peak() > 48 * MiB
    second = pod.run("app", attempt=1, memory=64 * MiB)
    first.remove()
    assert_fresh(cristat, second)
    assert peak() > 48 * MiB


def test_nano_cores_are_a_mean_over_ten_seconds(cristat, new_pod):
    pod = new_pod("periodic")
    app = pod.run("app", f"while :; do {BURN} & sleep 0.4; kill $!; sleep 2.1; done")
    until(lambda: app.id in cristat.cri.containers(), "the container")
    first, deadline, rates = cristat.cri.containers()[app.id].cpu, time.monotonic() + 15, []
    while time.monotonic() < deadline:
        last, summary = cristat.cri.containers()[app.id].cpu, cristat.pod_summaries()[pod.name]
        if last.timestamp > first.timestamp + 10 * SECOND:
            rates += [last.usage_nano_cores.value, summary["cpu"]["usageNanoCores"],
                      summary["containers"][0]["cpu"]["usageNanoCores"]]
        time.sleep(0.3)
    mean = (last.usage_core_nano_seconds.value - first.usage_core_nano_seconds.value) \
        / (last.timestamp - first.timestamp) * SECOND
    assert 0.6 * mean < min(rates) and max(rates) < 1.5 * mean
    peak = cristat.scrape().value("cristat_container_cpu_peak_cores", pod=pod.name)
    assert peak * SECOND > 1.3 * mean


def import_image(name, version):
    """The lab's image under that name, with an ID of its own for each version."""
    printed = import_variant(name, Labels={"version": f"{name} {version}"})
    return printed.partition("(")[2].partition(")")[0]


def test_a_series_keeps_its_labels_and_start_when_its_tag_moves(start_cristat, new_pod):
    pod, tagged = new_pod("shop"), "lab.test/shop:latest"
    import_image(tagged, 1)
    digest = "lab.test/pinned@" + import_image("lab.test/pinned:1", 1)
    run("ctr", "-n", "k8s.io", "images", "tag", "lab.test/pinned:1", digest)
    run("ctr", "-n", "k8s.io", "images", "rm", "lab.test/pinned:1")

    def has_only_the_digest():
        listed = pod.cri.channel.unary_unary(IMAGE_SERVICE + "ListImages")(b"")
        return digest.encode() in listed and b"lab.test/pinned:1" not in listed

    until(has_only_the_digest, "containerd's CRI plugin to learn of that")
    pod.run("tagged", image=tagged)
    pod.run("pinned", image=digest)

    def identities():
        cristat = start_cristat(runtime=SOCKET)
        summary = cristat.pod_summaries()[pod.name]
        starts = cristat.scrape("/metrics/cadvisor").find("container_start_time_seconds",
                                                          pod=pod.name)
        return ({sample.labels["container"]: sample.labels["image"] for sample in starts},
                [(sample.labels, sample.value) for sample in starts],
                [entry["startTime"] for entry in (summary, *summary["containers"])])

    before = identities()
    assert (before[0]["tagged"], before[0]["pinned"]) == (tagged, digest)
    import_image(tagged, 2)
    # A new child changes the times of its parent's folder.
    cgroups.make(f"{pod.cgroup}/passing")
    cgroups.remove(f"{pod.cgroup}/passing")
    time.sleep(1)  # A start time that was taken from the clock would now differ.
    assert identities() == before


def test_a_pods_link_is_shown_whatever_its_name(cristat, new_pod):
    pod = new_pod("linked")
    run("nsenter", "--net", "-t", pod.run("app").pid(), "ip", "link", "add", "logs0", "type",
        "veth", "peer", "name", "veth7")

    def check():
        links = {"eth0", "logs0", "veth7"}
        assert by_name(cristat.pod_summaries()[pod.name]["network"]["interfaces"]).keys() == links
        assert {sample.labels["interface"] for sample in cristat.scrape("/metrics/cadvisor").find(
            "container_network_receive_bytes_total", pod=pod.name)} == links

    eventually(check)


def test_processes_in_thousands_of_child_cgroups_are_all_counted(start_cristat, new_pod):
    pod = new_pod("nested")
    app = pod.run("app", "for i in $(seq 300); do sleep 9999 & done; echo started; wait")
    app.wait_for_output("started")
    own = cgroups.folder(app.cgroup, "cpuacct")
    children = [own / f"child-{number}" for number in range(10_100)]
    for child in children[:3000]:
        child.mkdir()
    pids = (own / "cgroup.procs").read_text().split()
    for pid, child in zip(pids[1:], children[::10]):
        (child / "cgroup.procs").write_text(pid)
    cristat = start_cristat("--period=pids=1s", runtime=SOCKET)

    def counts():
        return ([sample.value for sample in cristat.scrape("/metrics/cadvisor").find(
                    "container_processes", name=app.name_label)],
                cristat.pod_summaries()[pod.name].get("process_stats", {}).get("process_count"))

    def assert_counts(*expected):
        assert counts() == expected

    eventually(lambda: assert_counts([301], 301))
    for child in children[3000:]:
        child.mkdir()
    app.exec("true")
    eventually(lambda: assert_counts([], None), seconds=40)  # It is past the limit.
    assert not cristat.cri.pods()[pod.id].linux.process.HasField("process_count")


def test_empty_block_io_counters_are_reported(start_cristat, new_pod):
    app = new_pod("writer").run("app")
    app.exec("dd if=/dev/zero of=/tmp/file bs=1M count=8 oflag=direct")
    cristat = start_cristat(runtime=SOCKET)
    written = cristat.scrape("/metrics/cadvisor").find("container_fs_writes_bytes_total",
                                                       name=app.name_label)
    if cgroups.written_bytes(app.cgroup):
        assert sum(sample.value for sample in written) >= 8 * MiB
        assert not has_problem(cristat, "block-io")
    else:
        assert assert_problem(cristat, "block-io", "no I/O figures") == "warn"


def test_under_churn_no_list_fails_and_no_container_lacks_figures(containerd, start_cristat):
    cristat = start_cristat(runtime=SOCKET)
    deadline = time.monotonic() + 12 * SLOWDOWN

    def churn(lane):
        with Pod(containerd.cri, f"churn-{lane}") as pod:
            for number in range(1000):
                job = pod.run(f"job-{number}", f"sleep 0.{number % 4}")
                job.wait_for_exit()
                job.remove()
                if time.monotonic() > deadline:
                    return number

    lists = 0
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        lanes = [pool.submit(churn, lane) for lane in range(4)]
        while time.monotonic() < deadline:
            cristat.cri.containers()
            lists += 1
            for pod in cristat.pod_summaries().values():
                for entry in pod["containers"] or []:
                    assert "usageCoreNanoSeconds" in entry["cpu"], entry
                    assert "workingSetBytes" in entry["memory"], entry
    print(f"{lists} lists, of which {cristat.calls('handed_back')} were the runtime's")
    assert sum(lane.result() for lane in lanes) > 10 and lists > 10
