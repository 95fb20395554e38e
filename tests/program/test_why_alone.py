"""What `why` and the filters of `events` make of a recording from before exits had causes."""
import json
import pathlib
import shlex

from support.cristat import run_to_end

V1 = pathlib.Path(__file__).parents[1] / "recordings/v1/folder"


def read(*arguments, **env):
    result = run_to_end(*arguments, f"--record-dir={V1}", env={"TZ": "UTC", **env})
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def causes(*flags):
    diagnosis = json.loads(read("why", *flags, "-o", "json"))
    return diagnosis["verdict"], [(finding["cause"], finding.get("rootCause"))
                                  for finding in diagnosis["findings"]]


def test_the_node_alone_tells_a_leak_and_a_cpu_limit():
    assert causes("leaky-lab-node") == ("problems", [("oom-kill", "leak")])
    assert causes("bursty-lab-node") == ("problems", [("slow", "cpu-limit")])
    assert causes("hog-lab-node")[0] == "healthy"


def test_a_time_outside_the_recording_is_not_covered():
    assert causes("leaky-lab-node", "--at=2020-01-01") == ("not-covered", [])
    assert causes("hog-lab-node", "--until=2026-12-29T05:00:00Z")[0] == "partial"


def test_a_wait_that_is_too_brief_to_judge_is_still_told_of():
    assert causes("bursty-lab-node", "--since=2026-12-29T04:03:26Z",
                  "--until=2026-12-29T04:03:30Z") == ("healthy", [("throttled", None)])


def test_each_suggested_command_works_when_pasted():
    commands = [shlex.split(line) for line in read("why").splitlines()
                if line.startswith("    cristat ")]
    assert len(commands) >= 2
    for _, *arguments in commands:
        result = run_to_end(*arguments)
        assert result.returncode == 0 and "lab" in result.stdout, result.stderr


def test_an_exit_without_a_recorded_cause_is_given_none_by_guessing():
    exits = [json.loads(line) for line in read("events", "--kind=exit", "-o", "json").splitlines()]
    assert exits
    for event in exits:
        assert event["cause"] == ("oom-kill" if event["reason"] == "OOMKilled" else "unknown")


def test_the_text_fits_the_terminal_but_for_its_commands():
    lines = read("why", COLUMNS="60").splitlines()
    assert len(lines) > 10
    assert all(len(line) <= 60 or line.startswith("    cristat ") for line in lines)
