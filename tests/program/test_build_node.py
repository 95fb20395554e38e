"""Reading a week of a node that has run 20,160 pods fits into the agent's pod."""
import json

import pytest

from support import MiB, build_node, footprint
from support.cristat import run_to_end

PODS = 20_160


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    build_node.write_week(folder, PODS)
    return folder


def read_week(week, *arguments):
    """Returns the output, after checking the command's status and its peak of memory."""
    output, peak = footprint.output_and_peak_bytes(*arguments, f"--record-dir={week}",
                                                   "--since=2026-01-01")
    assert peak < 100 * MiB
    return output


def written_by_name(table):
    _, heading, _, *rows = table.splitlines()
    column = heading.split().index("WRITTEN")
    written = {row.split()[0]: row.split()[column] for row in rows}
    assert len(written) == len(rows)
    return written


@pytest.mark.parametrize("fold, rows, daily", [
    ("container", 2 * (PODS - 6), "ci-0/daily-x7k2p/build"),
    ("workload", PODS - 6, "ci-0/job/daily")])
def test_each_has_one_row_even_if_it_comes_back(week, fold, rows, daily):
    written = written_by_name(read_week(week, "history", f"--fold={fold}", "--sort=write"))
    assert len(written) == rows and written[daily] == next(iter(written.values())) == "35Mi"
    assert set(written.values()) == {"35Mi", "5.0Mi"}


def test_a_namespace_has_all_of_its_pods(week):
    assert written_by_name(read_week(week, "history", "--fold=namespace")) == {
        "ci-0": "49Gi", "ci-1": "49Gi"}
    steps = read_week(week, "history", "--fold=namespace", "--step=30d", "-o", "json")
    assert {space["cpuCores"] for line in steps.splitlines()
            for space in json.loads(line)["namespaces"]} == {5 * 0.25}


def test_advice_forgets_finished_jobs(week):
    assert "build-2015-9" in read_week(week, "recommend")


def test_a_step_with_too_many_rows_is_refused(week):
    result = run_to_end("history", f"--record-dir={week}", "--since=2026-01-01", "--step=30d",
                        "-o", "csv")
    assert result.returncode == 2 and "take a shorter --step" in result.stderr
