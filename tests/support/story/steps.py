"""Compares one row of one step with the truth. Each function yields what is wrong, as text."""
import dataclasses

from support import MiB
from support.story.truth import MARGIN, Node

# What a pod has beside the memory that it holds on purpose: shells, and the kernel's own.
RSS_OVERHEAD, WORKING_SET_OVERHEAD = 2 * MiB, 8 * MiB
RSS_AGE = 10  # The seconds for which an agent may keep the breakdown of an idle pod's memory.


@dataclasses.dataclass
class Second:
    """What an answer can know of a group of pods in one second."""
    time: int
    sure: list  # The pods that it must have.
    possible: list  # Those that it may have.
    lacks_surely: bool
    lacks_maybe: bool

    @classmethod
    def of(cls, pods, time, claims_all=False):
        """A row with no mark claims to have all that was recorded, wherever that is now."""
        alive = [pod for pod in pods if pod.life.maybe(time)]
        has = Node.surely_recorded if claims_all else Node.surely_known
        return cls(time, [pod for pod in alive if pod.life.surely(time) and has(pod.node, time)],
                   [pod for pod in alive if pod.node.maybe_known(time)],
                   any(pod.life.surely(time) and not pod.node.maybe_known(time) for pod in alive),
                   any(not pod.node.surely_known(time) for pod in alive))

    @classmethod
    def unknown(cls, time):
        """Stands for a time in which the server must reckon with any pod."""
        return cls(time, [], [], lacks_surely=False, lacks_maybe=True)

    def exact(self, figure):
        return (sum(pod.exact[figure] for pod in self.sure),
                sum(pod.exact[figure] for pod in self.possible))

    def memory(self, overhead, age=0):
        return (sum(pod.memory(self.time, overhead, age)[0] for pod in self.sure),
                sum(pod.memory(self.time, overhead)[1] for pod in self.possible))


def outside(row, figure, least, most):
    value = row.get(figure)
    if (least > 0) if value is None else not least * 0.999 <= value <= most * 1.001:
        yield f"{figure} is {value}, and not from {least:.10g} to {most:.10g}"


def wrong_mark(row, seconds, due):
    """`due` are those of the step's seconds that are old enough to be in every answer."""
    if row.get("partial"):
        if not any(second.lacks_maybe for second in seconds):
            yield "it is marked as partial, but nothing is missing"
    elif any(second.lacks_surely for second in due):
        yield "a part is missing, but it is not marked"


def wrong_figures(row, seconds, due):
    had_pods = [second for second in seconds if second.possible]
    sure = [second for second in due if second.sure]
    if not had_pods:
        if any(row.get(figure) for figure in ("cpuRequestCores", "rssBytes", "newOomKills")):
            yield "it has figures, but none of its pods can have been recorded"
        return

    # A step has the requests and limits of the last second in which the row had pods.
    last = [second for second in had_pods if not sure or second.time >= sure[-1].time]
    for figure in had_pods[0].possible[0].exact:
        if figure == "memoryRequestBytes" and figure not in row and any(
                pod.may_lack_spec(second.time) for second in last for pod in second.possible):
            continue
        ranges = [second.exact(figure) for second in last]
        least = min(low for low, _ in ranges) if sure else 0
        yield from outside(row, figure, least, max(high for _, high in ranges))

    # Its memory is the mean over those seconds. Any that are not sure may count or not.
    sure_times = {second.time for second in sure}
    for figure, *slack in [("rssBytes", RSS_OVERHEAD, RSS_AGE),
                           ("workingSetBytes", WORKING_SET_OVERHEAD)]:
        ranges = {second.time: second.memory(*slack) for second in had_pods}
        least, most = (sign * _highest_mean(
            [sign * ranges[time][side] for time in sure_times],
            [sign * ranges[time][side] for time in ranges.keys() - sure_times])
            for sign, side in ((-1, 0), (1, 1)))
        yield from outside(row, figure, least if sure else 0, most)

    kills = {id(kill): (pod, kill) for second in had_pods for pod in second.possible
             for kill in pod.kills if kill.maybe(second.time)}.values()
    inside = [kill for pod, kill in kills if due and pod.node.answers
              and due[0].time <= kill.starting - MARGIN and kill.ended + MARGIN <= due[-1].time]
    yield from outside(row, "newOomKills", len(inside), len(kills))


def wrong_peak(row, seconds, due):
    # The peak of several pods' sum takes their seconds, and an archive may have only summaries.
    if ("workingSetPeakBytes" not in row and any(len(second.possible) > 1 for second in seconds)
            and any(pod.node.is_in_archive_only for second in seconds for pod in second.possible)):
        return
    yield from outside(row, "workingSetPeakBytes",
                       max((second.memory(0)[0] for second in due), default=0),
                       max(second.memory(WORKING_SET_OVERHEAD)[1] for second in seconds))


def _highest_mean(certain, optional):
    values = list(certain)
    for value in sorted(optional, reverse=True):
        if not values or value > sum(values) / len(values):
            values.append(value)
    return sum(values) / len(values)
