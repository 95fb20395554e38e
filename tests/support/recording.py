"""Reading a recording as its users do."""
import datetime
import json

from support.cristat import run_to_end


def read(command, folder, *flags):
    result = run_to_end(command, f"--record-dir={folder}", *flags, env={"TZ": "UTC"})
    assert result.returncode == 0, result.stderr
    return result.stdout


def lines(command, folder, *flags):
    return [json.loads(line) for line in read(command, folder, "-o", "json", *flags).splitlines()]


def table(folder, *flags):
    """The rows of `history` in their order, by name. Each has its cells by heading."""
    _, heading, *rows = read("history", folder, *flags).splitlines()
    numbers = heading.split()[:heading.split().index("OOM") + 1]
    return {row.split()[0]: dict(zip(numbers, row.split()))
            | dict(zip(["MAX-AT", "PROCESS"], row[heading.index("MAX-AT"):].split()))
            for row in rows}


def unix_time(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def recorded_seconds(folder):
    return [unix_time(line["time"]) for line in lines("history", folder, "--step=1s", "--since=1d")]
