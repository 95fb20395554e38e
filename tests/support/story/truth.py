"""What happened in a story, as the API server and the story's own acts tell it.

Nobody knows the very second at which a pod or an agent began. So each fact has seconds in which it
surely holds, and some more in which it may. An answer is wrong only if it contradicts the former,
or claims something outside the latter.
"""
import dataclasses
import json
import math
import subprocess
import threading
import time

from support import MiB
from support.recording import unix_time

# The seconds by which an answer may be off at each edge: an agent samples and looks for new
# containers once a second, and the API server's timestamps are whole seconds.
MARGIN = 3
# The seconds that an agent may not have written yet, and loses when it is killed.
UNWRITTEN = 6
NEVER = math.inf


@dataclasses.dataclass
class Span:
    """It began at some time from `starting` to `started`, and ended from `ending` to `ended`."""
    starting: float
    started: float = NEVER
    ending: float = NEVER
    ended: float = NEVER

    def surely(self, second):
        return self.started + MARGIN <= second <= self.ending - MARGIN

    def is_starting(self, second):
        return self.starting - MARGIN <= second < self.started + MARGIN

    def maybe(self, second):
        return self.starting - MARGIN <= second <= self.ended + MARGIN


@dataclasses.dataclass
class Node:
    name: str
    agent_runs: list = dataclasses.field(default_factory=list)
    answers: bool = True  # at present
    is_archived: bool = False  # Then any of its seconds may be known while it does not answer.
    # Seconds that its recording lacks although the agent ran, as happens on an overloaded machine.
    skipped: set = dataclasses.field(default_factory=set)

    @property
    def is_in_archive_only(self):
        return self.is_archived and not self.answers

    def surely_recorded(self, second):
        return second not in self.skipped and any(run.surely(second) for run in self.agent_runs)

    def surely_known(self, second):
        return self.answers and self.surely_recorded(second)

    def maybe_known(self, second):
        return (self.answers or self.is_archived) and any(
            run.maybe(second) for run in self.agent_runs)


@dataclasses.dataclass
class Pod:
    namespace: str
    workload: str
    name: str
    node: Node
    life: Span
    exact: dict  # The figures that its spec gives, by their names in JSON.
    held_bytes: int
    visits: list = dataclasses.field(default_factory=list)  # The spans of `kubectl exec`.
    kills: list = dataclasses.field(default_factory=list)

    def may_lack_spec(self, second):
        """Its cgroups show all else, but only the server can tell its request of memory."""
        return any(span.is_starting(second) for span in [self.life, *self.node.agent_runs])

    def memory(self, second, overhead, age=0):
        """The least and the most that it can have held in that second, or up to `age` before."""
        if any(visit.maybe(second) for visit in self.visits):
            # With cgroup v2 an OOM kill ends the whole container.
            return 0, self.exact["memoryLimitBytes"] + overhead
        if self.life.surely(second):
            return self.held_bytes * self.life.surely(second - age), self.held_bytes + overhead
        return 0, self.held_bytes + 24 * MiB  # The runtime's own process is there for a moment.


def _amount(quantity):
    return int(quantity[:-2]) * MiB if quantity.endswith("Mi") else int(quantity[:-1]) / 1000


class Truth:
    """Follows the pods that have the label `holds`, which gives their memory in MiB."""

    def __init__(self):
        self.began = time.time()
        self.nodes = {}
        # Outages of an agent, up to the start of a replica. That one cannot know who ran there.
        self.unwatched = []
        self._pods = {}
        self._watch = subprocess.Popen(
            ["kubectl", "get", "--raw",
             "/api/v1/pods?watch=true&labelSelector=holds&resourceVersion=0&timeoutSeconds=86400"],
            stdout=subprocess.PIPE)
        self._reader = threading.Thread(target=self._follow)
        self._reader.start()

    def close(self):
        self._watch.terminate()
        self._reader.join()
        self._watch.communicate()

    def pods(self, namespace=None, workload=None):
        assert self._reader.is_alive(), "the watch of pods has ended"
        return [pod for pod in list(self._pods.values())
                if namespace in (None, pod.namespace) and workload in (None, pod.workload)]

    def is_watched(self, second):
        return not any(span.maybe(second) for span in self.unwatched)

    def running(self, namespace=None, workload=None):
        return [pod for pod in self.pods(namespace, workload)
                if pod.life.started < NEVER == pod.life.ending]

    def _follow(self):
        for line in self._watch.stdout:
            change = json.loads(line)
            assert change["type"] != "ERROR", change
            if "nodeName" in change["object"]["spec"]:
                self._note(change["object"], is_deleted=change["type"] == "DELETED")

    def _note(self, item, is_deleted):
        metadata, now = item["metadata"], time.time()
        resources = item["spec"]["containers"][0]["resources"]
        life = self._pods.setdefault(metadata["uid"], Pod(
            metadata["namespace"], metadata["labels"]["app"], metadata["name"],
            self.nodes[item["spec"]["nodeName"]], Span(unix_time(metadata["creationTimestamp"])),
            {"cpuRequestCores": _amount(resources["requests"]["cpu"]),
             "memoryRequestBytes": _amount(resources["requests"]["memory"]),
             "memoryLimitBytes": _amount(resources["limits"]["memory"])},
            int(metadata["labels"]["holds"]) * MiB)).life
        if any(status["ready"] for status in item["status"].get("containerStatuses", [])):
            life.started = min(life.started, now)
        if "deletionTimestamp" in metadata:
            life.ending = min(life.ending, unix_time(metadata["deletionTimestamp"])
                              - metadata["deletionGracePeriodSeconds"])
        if is_deleted:
            life.ending, life.ended = min(life.ending, now), now
