"""What `why` and the filters of `events` make of a recording from before exits had causes."""
import json
import pathlib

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


def test_an_exit_without_a_recorded_cause_is_given_none_by_guessing():
    exits = [json.loads(line) for line in read("events", "--kind=exit", "-o", "json").splitlines()]
    assert exits
    for event in exits:
        assert event["cause"] == ("oom-kill" if event["reason"] == "OOMKilled" else "unknown")


def test_the_text_fits_the_terminal_but_for_its_commands():
    lines = read("why", COLUMNS="60").splitlines()
    assert len(lines) > 10
    assert all(len(line) <= 60 or line.startswith("    cristat ") for line in lines)
