"""Asks cristat about a story in many ways, and keeps each answer's differences from the truth."""
import collections
import time

from support.control_plane import NODE_IP, account, https, kubectl, pki
from support.cristat import run_to_end
from support.recording import unix_time
from support.story import steps
from support.story.stage import documents, utc
from support.story.truth import MARGIN, NEVER, UNWRITTEN

MINUTE, HOUR, DAY = 60, 3600, 86400
# A range's length, or None for the story's own, and its step.
BRIEF = [(None, 1), (None, 30), (3 * HOUR, 5 * MINUTE)]
THOROUGH = [*BRIEF, *((None, step) for step in (2, 5, 7, 15, MINUTE, 5 * MINUTE, HOUR)),
            (HOUR + MINUTE, 10), (3 * HOUR, HOUR), (7 * DAY, HOUR), (7 * DAY, DAY)]
SUMMARY = 5 * MINUTE
REPLAYS = 3  # in each namespace
TOPICS = "marks", "figures", "pods", "kills", "names"


class Audit:
    def __init__(self, stage, viewed_namespace):
        self.stage, self.truth = stage, stage.truth
        self.faults = {topic: collections.defaultdict(list) for topic in TOPICS}
        self.marks = collections.Counter()  # How many rows had to be marked, or had to be not.
        self.viewed = viewed_namespace
        self.token = account("story-viewer")
        kubectl("create", "rolebinding", "story-viewer", "-n", self.viewed, "--clusterrole=view",
                "--serviceaccount=default:story-viewer")
        stage.cleanup.callback(kubectl, "delete", "rolebinding", "story-viewer", "-n", self.viewed)
        self.occasion = ""

    def briefly(self, occasion, ranges=BRIEF):
        self.occasion = occasion
        self.stage.say(f"audit {occasion}")
        self.stage.note_skipped_seconds()
        for where in self.stage.namespaces:
            for length, step in ranges:
                self._history(where, "workload", length, step)
            self._history(where, "pod", None, 1)
            self._history(where, "namespace", None, 5)
        self._events()
        self._advice()
        self._viewer()

    def thoroughly(self, occasion):
        self.briefly(occasion, THOROUGH)
        for where in self.stage.namespaces:
            self._replay(where)

    def report(self, topic):
        """Is empty if all was right."""
        lines = []
        for question, faults in self.faults[topic].items():
            lines.append(f"{question}: {len(faults)} faults, such as")
            lines += [f"    {fault}" for fault in faults[::len(faults) // 4 + 1]]
        return "\n".join([*lines, "The story:", *self.stage.log]) if lines else ""

    def _note(self, topic, question, faults, prefix=""):
        for fault in faults:
            self.faults[topic][f"{self.occasion}, {question}"].append(prefix + fault)

    def _history(self, where, fold, length, step):
        since = int(self.truth.began)
        flags = ["history", "-n", where, f"--fold={fold}", f"--step={step}s",
                 f"--since={length}s" if length else f"--since={utc(since)}"]
        question = " ".join(flags)
        due_until = time.time() - UNWRITTEN
        answer = collections.defaultdict(list)
        for line in documents(*flags):
            answer[int(unix_time(line["time"])) // step * step].append(line)
        end = int(time.time()) + 1
        pods = self.truth.pods(where)
        groups = collections.defaultdict(list)
        for pod in pods:
            groups[getattr(pod, "name" if fold == "pod" else fold)].append(pod)

        starts = sorted({*answer, *range(since // step * step, end, step)})
        for first, after in self._steps(starts, step, answer, pods):
            times = range(max(first, since), min(after, end))
            # Before cristat came, an earlier namespace of the name may have had any pods.
            earlier = [steps.Second.unknown(first)] * bool(length and first < since)
            lines = answer.get(first, [{}])
            at = f"from {first - self.truth.began:.0f} s, "
            if len(lines) > 1:
                self._note("figures", question, [f"{at}the step comes {len(lines)} times"])
            rows = collections.defaultdict(list)
            for row in lines[0].get(f"{fold}s", []):
                rows[row["name"]].append(row)
            self._note("pods", question, (f"{at}{name} never was" for name in rows.keys() - groups))
            for name, members in groups.items():
                is_whole = bool(rows[name]) and not any(row.get("partial") for row in rows[name])
                seconds = earlier + [steps.Second.of(members, time, is_whole) for time in times]
                self._rows(question, f"{at}{name}: ", fold, rows[name], seconds, due_until)
            # The step says that something is missing even where a whole row is.
            seconds = earlier + [steps.Second.of(pods, time) for time in times]
            self._mark(question, f"{at}the step: ", lines[0], seconds, due_until)
            if "total" in lines[0]:
                self._mark(question, f"{at}the total: ", lines[0]["total"], seconds, due_until)

    @staticmethod
    def _steps(starts, step, answer, pods):
        """Each step's start and end. One grows to hold a summary that only the archive has."""
        def may_be_summarized(second):
            return any(pod.node.is_in_archive_only and pod.node.maybe_known(second) for pod in pods)

        found = []
        for start in starts:
            if (found and found[-1][0] in answer and start not in answer and start % SUMMARY
                    and may_be_summarized(start)):
                found[-1][1] = start + step
            else:
                found.append([start, start + step])
        return found

    def _replay(self, where):
        """`top --at`, for some seconds that have something to show."""
        pods = self.truth.pods(where)
        times = [second for second in range(int(self.truth.began), int(time.time()) - UNWRITTEN)
                 if steps.Second.of(pods, second).sure]
        for second in times[::len(times) // REPLAYS + 1]:
            shown, = documents("top", "-n", where, "--fold=workload", f"--at={utc(second)}")
            question, at = f"top -n {where}", f"at {second - self.truth.began:.0f} s, "
            self._mark(question, f"{at}the total: ", shown["total"],
                       [steps.Second.of(pods, second)], NEVER)
            for name in {pod.workload for pod in pods}:
                rows = [row for row in shown["workloads"] if row["name"] == name]
                self._rows(question, f"{at}{name}: ", "workload", rows,
                           [steps.Second.of(self.truth.pods(where, name), second)], NEVER)

    def _mark(self, question, prefix, row, seconds, due_until):
        due = [second for second in seconds if second.time < due_until]
        if not all(self.truth.is_watched(second.time) for second in seconds):
            seconds = [*seconds, steps.Second.unknown(seconds[0].time)]
        self.marks["needed"] += any(second.lacks_surely for second in due)
        self.marks["forbidden"] += not any(second.lacks_maybe for second in seconds)
        self._note("marks", question, steps.wrong_mark(row, seconds, due), prefix)

    def _rows(self, question, prefix, fold, rows, seconds, due_until):
        due = [second for second in seconds if second.time < due_until]
        if not rows:
            self._note("pods", question, ["it is absent"] * any(s.sure for s in due), prefix)
        elif fold == "pod":
            nodes = {pod.node.name for second in seconds for pod in second.possible}
            # A pod that had a kill keeps a row with only that count for 5 s after its end.
            rows = [row for row in rows if "workingSetBytes" in row or not row.get("oomKills")]
            self._note("pods", question, (f"it was not recorded on {row.get('node')}"
                                          for row in rows if row.get("node") not in nodes), prefix)
        elif len(rows) > 1:
            self._note("pods", question, [f"it has {len(rows)} rows"], prefix)
        else:
            self._mark(question, prefix, rows[0], seconds, due_until)
            self._note("figures", question, steps.wrong_figures(rows[0], seconds, due), prefix)
            if question.startswith("history"):  # The peak in `top` is that of the last minute.
                self._note("figures", question, steps.wrong_peak(rows[0], seconds, due), prefix)

    def _events(self):
        """Every kill is there once, whatever has become of its node."""
        told = [event for event in documents("events", "-A", f"--since={utc(self.truth.began)}")
                if event["kind"] == "oom-kill"]
        for pod in self.truth.pods():
            for kill in pod.kills:
                match = next((event for event in told if kill.maybe(unix_time(event["time"])) and (
                    event.get("pod"), event.get("workload"), event.get("node")) == (
                    pod.name, pod.workload, pod.node.name)), None)
                if match:
                    told.remove(match)
                elif kill.ended < time.time() - MARGIN - UNWRITTEN:
                    self._note("kills", "events", [f"{pod.name} on {pod.node.name} has no kill at "
                                                   f"{kill.starting - self.truth.began:.0f} s"])
        self._note("kills", "events", (f"this never happened: {event}" for event in told))

    def _advice(self):
        advice, = documents("recommend", "-A", "--min-history=1s", "--start-up=0s")
        memory = {(item["namespace"], item["workload"]): item["memory"]
                  for item in advice["containers"]}
        for key in self.stage.workloads:
            kills = [kill for pod in self.truth.pods(*key) for kill in pod.kills]
            due = [kill for kill in kills if kill.ended < time.time() - MARGIN - UNWRITTEN]
            self._note("kills", "recommend", steps.outside(
                memory.get(key, {}), "oomKills", len(due), len(kills)), f"{key}: ")

    def _viewer(self):
        """One who may view a single namespace learns only of the nodes that its pods ran on."""
        foreign = self.truth.nodes.keys() - {pod.node.name for pod in self.truth.pods(self.viewed)}
        login = [f"--server=https://{NODE_IP}:443", f"--certificate-authority={pki('ca.crt')}",
                 f"--token={self.token}", "-n", self.viewed]
        texts = {}
        for command in "top", "history", "events", "recommend":
            for flags in [], ["-o=json"]:
                result = run_to_end(command, *flags, *login, env={"KUBECONFIG": "/dev/null"},
                                    seconds=60)
                assert result.returncode == 0, result.stderr
                texts[" ".join([command, *flags])] = result.stdout + result.stderr
        assert all(pod.name in texts["history"] for pod in self.truth.pods(self.viewed))
        for resource in "podsamples", "podhistories", "podevents", "podprofiles":
            time.sleep(0.1)  # A user may make ten queries a second.
            reply = https(443, f"/apis/cristat.io/v1/namespaces/{self.viewed}/{resource}"
                               f"?since={utc(self.truth.began)}", self.token)
            assert reply.status == 200, reply.text
            texts[resource] = reply.text
        for question, text in texts.items():
            self._note("names", question, (f"it names {name}" for name in foreign if name in text))
