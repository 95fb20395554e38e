"""Nodes come and go, and each answer is the truth or says that it is a part: see support/story.

STORY_SEED and STORY_ACTS choose another story, and STORY_ARCHIVE=true gives the server an archive.
`./dev soak` plays long ones.
"""
import contextlib
import os

import pytest

from support import MiB
from support.containerd import IS_CRIO
from support.recording import unix_time
from support.story import plot
from support.story.audit import TOPICS, Audit
from support.story.stage import Stage, ask, documents, utc
from support.story.truth import MARGIN

pytestmark = pytest.mark.skipif(IS_CRIO, reason="the further nodes need containerd")
SEED = int(os.environ.get("STORY_SEED", "1"))
ACTS = int(os.environ.get("STORY_ACTS", "2"))
HAS_ARCHIVE = os.environ.get("STORY_ARCHIVE") == "true"
ACTS_BETWEEN_AUDITS = 10
RANGES = [["--since=50m", "--step=1s"], ["--since=50m", "--step=10s"], ["--since=50m", "--step=1m"],
          ["--since=3h"], ["--since=3h", "--step=1h"], ["--since=7d"]]


@pytest.fixture(scope="module")
def audit():
    with contextlib.ExitStack() as cleanup:
        stage = Stage(cleanup, plot.NAMESPACES, HAS_ARCHIVE)
        cleanup.callback(lambda: print(f"The story of the seed {SEED}:", *stage.log, sep="\n"))
        audit = Audit(stage, plot.BANK)
        plot.opening(stage, audit)
        chance = plot.Chance(stage, SEED)
        for played in range(0, ACTS, ACTS_BETWEEN_AUDITS):
            if played:
                audit.briefly(f"after {played} acts")
            chance.play(min(ACTS_BETWEEN_AUDITS, ACTS - played))
        chance.finish()
        audit.thoroughly("at the end")
        yield audit


@pytest.mark.parametrize("topic", TOPICS)
def test_every_answer_agrees_with_the_truth(audit, topic):
    if report := audit.report(topic):
        pytest.fail(report, pytrace=False)
    assert min(audit.marks["needed"], audit.marks["forbidden"]) > 100, "the margins hide too much"


def rows_of(where, fold, name, *flags):
    return [row for line in documents("history", "-n", where, f"--fold={fold}", *flags)
            for row in line.get(f"{fold}s", []) if row["name"] == name]


def test_a_namespace_on_two_nodes_is_whole_or_marked(audit):
    rows = [row for line in documents("history", "-n", plot.PAIR, "--fold=namespace", *RANGES[0])
            if audit.truth.is_watched(unix_time(line["time"]))
            for row in line.get("namespaces", [])]
    began = next(index for index, row in enumerate(rows) if row.get("rssBytes", 0) >= 160 * MiB)
    sizes = {(row["rssBytes"] // (10 * MiB) * 10, row.get("partial", False))
             for row in rows[began:] if "rssBytes" in row}
    assert sizes == {(160, False), (10, True)}


@pytest.mark.parametrize("flags", RANGES, ids=" ".join)
@pytest.mark.parametrize("fold", ["pod", "workload"])
def test_a_pod_that_moved_has_written_30_mebibytes_and_was_killed_once(audit, fold, flags):
    lines = ask("history", "-n", plot.SHOP, "statefulset/db", f"--fold={fold}", *flags).stdout
    heading, *rows = (line.split() for line in lines.splitlines()[1:])
    cells = [dict(zip(heading, row)) for row in rows if row[0].startswith(f"{plot.SHOP}/")]
    assert sum(int(row["WRITTEN"].strip("*").removesuffix("Mi")) for row in cells) == 30, lines
    assert sum(int(row["OOM"].strip("*")) for row in cells) == 1, lines


@pytest.mark.parametrize("flags", RANGES, ids=" ".join)
def test_one_replica_requests_100m_after_three_restarts(audit, flags):
    requests = [row["cpuRequestCores"] for row in rows_of(plot.SHOP, "workload", "api", *flags)
                if "cpuRequestCores" in row]
    # A rolling update runs the new pod beside the old one for a moment.
    assert requests[-1] == 0.1 and set(requests) <= {0.1, 0.2}


def test_a_node_that_is_an_hour_fast_hides_nothing(audit):
    line = documents("history", "-n", plot.OPS, "--fold=pod", "--step=1m")[-1]
    assert {plot.FAST, plot.STEADY} < {row["node"] for row in line["pods"]}


def test_advice_still_shrinks_where_no_kill_can_be_hidden(audit):
    # Where no replica knows who ran while an agent was down, any workload may have had a kill.
    until = [f"--until={utc(lost.starting - MARGIN)}" for lost in audit.truth.unwatched[:1]]
    advice, = documents("recommend", "-n", plot.SHOP, "deploy/api", "--min-history=1s",
                        "--start-up=0s", *until)
    assert advice["containers"][0]["cpu"]["advisedRequestCores"] < 0.1, advice


def test_advice_heeds_a_kill_on_a_node_that_is_gone(audit):
    advice, = documents("recommend", "-n", plot.SHOP, "deploy/leaky", "--min-history=1s",
                        "--start-up=0s")
    memory = advice["containers"][0]["memory"]
    assert memory["advisedRequestBytes"] >= 200 * MiB < memory["advisedLimitBytes"]
