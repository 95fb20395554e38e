"""The things that a story can do to the lab's cluster. Each is noted in the truth as it is done."""
import contextlib
import json
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile
import time

from support import recording
from support.containerd import SOCKET, node_folder
from support.control_plane import apply, get, helm, kubectl, namespace, pki, uninstall
from support.cristat import DYNAMIC_BINARY, Cristat, run_to_end
from support.kubelet import NODE_NAME, container
from support.pods import hold
from support.process import run
from support.spot_node import TOLERATION, SpotNode, wrong_clock
from support.story.truth import MARGIN, NEVER, UNWRITTEN, Node, Span, Truth
from support.wait import eventually, until

# The seconds within which a kill must have reached the server, so that it outlives its node.
SENT_AHEAD = 10
FIRST_RECORDING = pathlib.Path("/var/lib/cristat")
REPLICAS = ["-n", "kube-system", "-l", "app.kubernetes.io/name=cristat-apiserver"]


def ask(*arguments):
    result = run_to_end(*arguments, f"--kubeconfig={pki('admin.kubeconfig')}", env={"TZ": "UTC"},
                        seconds=60)
    assert result.returncode == 0, f"{arguments}: {result.stderr}"
    return result


def documents(*arguments):
    return [json.loads(line) for line in ask(*arguments, "-o", "json").stdout.splitlines()]


@contextlib.contextmanager
def counted_disk():
    """A folder whose I/O is counted: cgroup v1 counts only on a disk with a throttling rule."""
    folder, image = node_folder() / "story-disk", node_folder() / "story-disk.img"
    folder.mkdir()
    run("mkfs.ext4", "-q", "-O", "^has_journal", image, "128M")
    run("mount", "-o", "loop", image, folder)
    try:
        rule = pathlib.Path("/sys/fs/cgroup/blkio/blkio.throttle.write_bps_device")
        if rule.exists():
            device = folder.stat().st_dev
            rule.write_text(f"{os.major(device)}:{os.minor(device)} {1 << 40}")
        yield folder
    finally:
        run("umount", "--lazy", folder)
        folder.rmdir()
        image.unlink()


def record_long_ago():
    """A range is cut to what was recorded, so only an old recording lets it be long."""
    shutil.rmtree(FIRST_RECORDING, ignore_errors=True)
    with Cristat(f"--record-dir={FIRST_RECORDING}", "--record-keep-free=0%", runtime=SOCKET,
                 binary=DYNAMIC_BINARY, env={"LD_PRELOAD": wrong_clock(node_folder(), -2 * 86400)}):
        eventually(lambda: recording.read("history", FIRST_RECORDING, "--since=3d"))


class Stage:
    def __init__(self, cleanup, namespaces, has_archive):
        self.cleanup, self.has_archive = cleanup, has_archive
        uninstall()
        record_long_ago()
        self.disk = cleanup.enter_context(counted_disk())  # Later nodes inherit the mount.
        cleanup.callback(uninstall)
        installing = time.time()
        settings = ["--set=apiserver.enabled=true"]
        if has_archive:
            archive = tempfile.mkdtemp(dir=node_folder())
            os.chmod(archive, 0o777)
            settings.append(f"--set=apiserver.archive.hostPath.path={archive}")
        helm("install", *settings)
        self.truth = cleanup.enter_context(contextlib.closing(Truth()))
        self.truth.nodes[NODE_NAME] = Node(NODE_NAME, [Span(installing)])
        self.namespaces = [cleanup.enter_context(namespace(name)) for name in namespaces]
        for name in namespaces:
            cleanup.callback(kubectl, "delete", "statefulsets,daemonsets", "--all", "-n", name)
        self.spots = {}
        self.clock_offsets = {}
        self.workloads = {}  # The arguments of `deploy`, by namespace and name.
        self._unapplied = {}
        self.log = []
        self.last_news = 0  # When the server last had something new to fetch from the agents.

    def say(self, text):
        self.log.append(f"{time.time() - self.truth.began:4.0f} s  {text}")

    def let_pass(self, seconds, since=None):
        """A story needs some time between its acts, for each to have seconds that are sure."""
        time.sleep(max(0, (since or time.time()) + seconds - time.time()))

    def join(self, name, clock_offset=0):
        self.say(f"{name} joins" + (f", {clock_offset} s fast" if clock_offset else ""))
        self.truth.nodes[name] = Node(name, [Span(time.time())], is_archived=self.has_archive)
        self.clock_offsets[name] = clock_offset
        self.spots[name] = self.cleanup.enter_context(SpotNode(name, clock_offset=clock_offset))

    def await_agents(self):
        self._apply()
        wanted = [node for node in self.truth.nodes.values() if node.answers]

        def all_answer():
            result = run_to_end("top", "nodes", "-ojson", f"--kubeconfig={pki('admin.kubeconfig')}")
            rows = json.loads(result.stdout or "{}").get("nodes", [])
            heard = {row["name"] for row in rows if "workingSetBytes" in row}
            for node in wanted:
                if node.name in heard:
                    node.agent_runs[-1].started = min(node.agent_runs[-1].started, time.time())
            return heard >= {node.name for node in wanted}

        # Each request may go to either replica.
        until(lambda: all(all_answer() for _ in range(8)), "every agent to answer", seconds=90)
        self.last_news = time.time()  # An agent's first block shows the hole before it.

    def vanish(self, name):
        self.let_pass(SENT_AHEAD, since=self.last_news)
        self.say(f"{name} vanishes")
        node, now = self.truth.nodes[name], time.time()
        node.answers = False
        for pod in self.truth.pods():
            if pod.node is node:
                pod.life.ending = min(pod.life.ending, now)
        self.spots.pop(name).vanish()

    def stop_agent(self, name, signal_number=signal.SIGTERM):
        self.let_pass(SENT_AHEAD, since=self.last_news)
        self.say(f"the agent of {name} gets {signal_number.name}")
        node = self.truth.nodes[name]
        node.agent_runs[-1].ending = time.time() - UNWRITTEN * (signal_number == signal.SIGKILL)
        self.spots[name].stop_agent(signal_number)
        node.agent_runs[-1].ended, node.answers = time.time(), False

    def start_agent(self, name):
        self.say(f"the agent of {name} starts")
        node = self.truth.nodes[name]
        node.agent_runs.append(Span(time.time()))
        self.spots[name].start_agent(self.clock_offsets[name])
        node.answers = True
        self.await_agents()

    def kill_replicas(self, count):
        self.let_pass(SENT_AHEAD, since=self.last_news)
        self.say(f"{count} of the server's replicas are killed and replaced")
        victims = get("pods", *REPLICAS)["items"][:count]
        for pod in victims:
            name = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
            run("ctr", "-n", "k8s.io", "tasks", "kill", "--signal=KILL", name)
        kubectl("delete", "pods", "-n", "kube-system", "--force",
                *(pod["metadata"]["name"] for pod in victims))
        until(lambda: len(get("pods", *REPLICAS)["items"]) == 2, "new replicas")
        kubectl("wait", "--for=condition=Ready", "pods", *REPLICAS, "--timeout=120s")
        for node in map(self.truth.nodes.get, self.spots):
            if not node.answers:
                self.truth.unwatched.append(Span(node.agent_runs[-1].ending, ended=time.time()))
        self.await_agents()

    def deploy(self, where, name, **changes):
        """Makes a workload or replaces its pods, with the next `await_`. Memory is in MiB."""
        defaults = {"kind": "Deployment", "node": None, "replicas": 1, "millicores": 10,
                    "request": 16, "limit": 64, "holds": 4}
        plan = self.workloads[where, name] = self.workloads.get((where, name), defaults) | changes
        self.say(f"{where}/{name} is deployed: {changes or 'as before'}")
        plan["since"] = time.time()
        app = container(
            "app", f"trap exit TERM; {hold(plan['holds'])} & wait",
            volumeMounts=[{"name": "disk", "mountPath": "/disk"}],
            resources={"limits": {"memory": f"{plan['limit']}Mi"}, "requests": {
                "cpu": f"{plan['millicores']}m", "memory": f"{plan['request']}Mi"}})
        selector = {"kubernetes.io/hostname": plan["node"]} if plan["node"] else {}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": {
            "metadata": {"labels": {"app": name, "holds": str(plan["holds"])},
                         "annotations": {"deployed": str(plan["since"])}},
            "spec": {"containers": [app], "tolerations": [TOLERATION],
                     "terminationGracePeriodSeconds": 5, "nodeSelector": selector,
                     "volumes": [{"name": "disk", "hostPath": {"path": str(self.disk)}}]}}}
        if plan["kind"] != "DaemonSet":
            spec["replicas"] = plan["replicas"]
        self._unapplied[where, name] = {"apiVersion": "apps/v1", "kind": plan["kind"], "spec": spec,
                                        "metadata": {"namespace": where, "name": name}}

    def _apply(self):
        if self._unapplied:
            apply(*self._unapplied.values())
            self._unapplied.clear()

    def await_pods(self):
        self._apply()

        def are_as_planned(where, name, plan):
            pods = [pod for pod in self.truth.pods(where, name) if pod.life.ended == NEVER]
            count = len(self.spots) + 1 if plan["kind"] == "DaemonSet" else plan["replicas"]
            return len(pods) == count and all(
                plan["since"] < pod.life.started < NEVER == pod.life.ending for pod in pods)

        for (where, name), plan in self.workloads.items():
            until(lambda: are_as_planned(where, name, plan), f"the pods of {name}", seconds=90)

    def _visit(self, where, name, *command):
        """Runs a command in a pod, at a time that its agent surely records."""
        pod = min(self.truth.running(where, name), key=lambda pod: pod.name)
        self.let_pass(2 * MARGIN, since=max(pod.life.started, pod.node.agent_runs[-1].started))
        self.say(f"{where}/{pod.name} on {pod.node.name} runs {' '.join(command)}")
        visit = Span(time.time())
        pod.visits.append(visit)
        status = subprocess.run(["kubectl", "exec", "-n", where, pod.name, "--", *command],
                                capture_output=True, timeout=60).returncode
        visit.ended = time.time()
        self.let_pass(MARGIN)
        return pod, visit, status

    def oom_kill(self, where, name):
        pod, visit, status = self._visit(where, name, "dd", "if=/dev/zero", "of=/dev/null",
                                         f"bs={self.workloads[where, name]['limit']}M", "count=1")
        assert status == 128 + signal.SIGKILL
        pod.kills.append(visit)
        self.last_news = visit.ended

    def write(self, where, name, mebibytes):
        """Returns when it was done."""
        _, visit, status = self._visit(where, name, "dd", "if=/dev/zero", "of=/disk/file", "bs=1M",
                                       f"count={mebibytes}", "oflag=direct")
        assert status == 0
        return visit.ended

    def note_skipped_seconds(self):
        """Reads each node's own files, since an agent that gets no CPU really misses seconds."""
        end = int(time.time()) - UNWRITTEN
        for node in self.truth.nodes.values():
            if not node.answers:
                continue
            folder = self.spots[node.name].recording if node.name in self.spots else FIRST_RECORDING
            offset = self.clock_offsets.get(node.name, 0)
            lines = recording.lines("history", folder, "--step=1s", "--fold=namespace",
                                    f"--since={utc(self.truth.began + offset)}",
                                    f"--until={utc(end + offset)}")
            due = {second for second in range(int(self.truth.began) + 1, end)
                   if any(run.surely(second) for run in node.agent_runs)}
            node.skipped = due - {int(recording.unix_time(line["time"])) - offset for line in lines}
            assert len(node.skipped) <= len(due) / 5, f"{node.name} hardly records"
            if node.skipped:
                self.say(f"{node.name} has skipped {len(node.skipped)} seconds")


def utc(second):
    return time.strftime("%FT%TZ", time.gmtime(second))
