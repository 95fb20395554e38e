"""The BPF readers give way to the kernel's files where they must."""
import contextlib
import subprocess

import pytest

from support import cgroups, parts
from support.containerd import SOCKET
from support.health import READERS, assert_fresh, check_report, readers
from support.pods import BURN
from support.threads import thread_id
from support.wait import distinct_samples, until


def hiding(folder):
    return ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {folder} && exec "$@"', "sh"]


@pytest.mark.parametrize("flags, under, reason", [
    (["--bpf=off"], [], "--bpf is off"),
    ([], ["setpriv", "--bounding-set=-perfmon"], "it needs CAP_BPF and CAP_PERFMON"),
    ([], ["prlimit", "--nofile=200"], "it needs 256 file descriptors"),
    ([], hiding("/sys/kernel/btf"), "the kernel has no BTF in /sys/kernel/btf/vmlinux")])
def test_without_bpf_it_reads_files_and_says_why(start_cristat, new_pod, flags, under, reason):
    app = new_pod("plain").run("app")
    agent = start_cristat(*flags, runtime=SOCKET, under=under)
    scrape = agent.scrape()
    assert readers(scrape) == dict.fromkeys(READERS, reason)
    assert "cristat_bpf_lost_events_total" not in scrape.names
    assert_fresh(agent, app)
    check = check_report(f"--agent={agent.endpoint}", "--runtime-endpoint=none")["checks"]["bpf"]
    assert check["verdict"] == "skip" and check["detail"].endswith(f"because {reason}")


def test_one_reader_falls_back_and_the_others_go_on(start_cristat, new_pod):
    app = new_pod("plain").run("app")
    agent = start_cristat("--period=pids=1s,network=1s,tasks=1s,tcp=1s,memory-detail=1s",
                          runtime=SOCKET)
    # From now on the kernel refuses this thread's every bpf(), as one before Linux 5.19 would.
    thread = str(thread_id(agent.child.pid, "memory"))
    with subprocess.Popen([parts.program("strace", "strace"), "-qq", "-o", "/dev/null", "-p",
                           thread, "--inject=bpf:error=EPERM"]) as tracer:
        try:
            reason = "running the iterator failed: Operation not permitted"
            expected = dict.fromkeys(READERS, "") | {"memory": reason}
            until(lambda: readers(agent.scrape()) == expected, "the reader to fall back")
            assert_fresh(agent, app)
            check = check_report(f"--agent={agent.endpoint}", "--runtime-endpoint=none")["checks"]
            assert check["bpf"]["detail"] == ("in use for cpu, pids, tasks, tcp, exits, oom-kills; "
                                              f"only files for memory, because {reason}")
        finally:
            tracer.kill()
    until(lambda: readers(agent.scrape()) == dict.fromkeys(READERS, ""), "the reader to return")


def test_walks_give_way_to_the_files_while_a_pod_has_very_many_cgroups(start_cristat, new_pod):
    pod = new_pod("nesting")
    app, neighbour = pod.run("app"), pod.run("neighbour", BURN, millicores=50)
    children = {cgroups.folder(app.cgroup, controller) / f"child-{number}"
                for controller in (cgroups.CPUACCT, "memory") for number in range(2500)}
    with contextlib.ExitStack() as made:
        for child in children:
            child.mkdir()
            made.callback(child.rmdir)
        agent = start_cristat(runtime=SOCKET)

        def reasons():
            states = readers(agent.scrape())
            return {states["cpu"], states["memory"]}

        until(lambda: reasons() == {"it would walk over too many other cgroups"}, "the files")
        used = [sample.value for sample in distinct_samples(
            lambda: agent.scrape("/metrics/cadvisor").one(
                "container_cpu_usage_seconds_total", name=neighbour.name_label), 3)]
        assert used[0] < used[1] < used[2]
    until(lambda: reasons() == {""}, "the readers to return", seconds=30)
