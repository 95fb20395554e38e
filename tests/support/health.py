"""What a fault may and may not do to a running cristat."""
import json
import time

from support.cristat import run_to_end
from support.wait import eventually, until

READERS = {"cpu", "memory", "pids", "tasks", "tcp", "exits", "oom-kills"}


def errors(scrape, subsystem=None):
    """Of one subsystem, or of all."""
    labels = {"subsystem": subsystem} if subsystem else {}
    return sum(sample.value for sample in scrape.find("cristat_subsystem_errors_total", **labels))


def readers(scrape):
    """Why each reader goes without BPF, which is "" for one that has it."""
    found = scrape.find("cristat_reader_bpf")
    assert all(sample.value == (sample.labels["reason"] == "") for sample in found)
    return {sample.labels["reader"]: sample.labels["reason"] for sample in found}


def age(scrape, subsystem):
    return scrape.value("cristat_subsystem_age_seconds", subsystem=subsystem)


def complaints(cristat, *words):
    """The lines of the log that have all the words, other than those of start and recovery."""
    return [line for line in cristat.log().splitlines()
            if all(word in line for word in words)
            and not line.startswith(("cristat: version", "cristat: serving"))
            and not line.endswith("working again")]


def assert_reported(cristat, subsystem, *words):
    """The fault is counted on /metrics, and is in the log once even after further sweeps."""
    first = until(lambda: errors(cristat.scrape(), subsystem), "the fault to show on /metrics",
                  seconds=15)
    until(lambda: complaints(cristat, *words), f"a line with {words} in the log", seconds=2)
    seen = time.monotonic()

    def has_swept_again():
        scrape = cristat.scrape()
        return errors(scrape, subsystem) > first + 1 or \
            age(scrape, "memory") < time.monotonic() - seen - 1

    until(has_swept_again, "more sweeps")
    assert len(complaints(cristat, *words)) == 1


def check_report(*flags):
    """The document of `cristat check -o json`, with its checks by subject."""
    result = run_to_end("check", "-o", "json", *flags, seconds=60)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ready"] else 1)
    return report | {"checks": {check["subject"]: check for check in report["checks"]}}


def has_problem(cristat, kind):
    return cristat.scrape().value("cristat_problem", kind=kind) == 1


def assert_problem(cristat, kind, *words):
    """It shows once in the log, in a series and in `check`. Returns the verdict of `check`."""
    until(lambda: complaints(cristat, f"cristat: {kind}: ", *words), f"{words} in the log")
    assert len(complaints(cristat, f"cristat: {kind}: ")) == 1
    assert cristat.scrape().value("cristat_problems_total", kind=kind) == 1
    found = check_report(f"--agent={cristat.endpoint}", "--runtime-endpoint=none")["checks"][kind]
    assert all(word in found["detail"] for word in words) and found["advice"]
    return found["verdict"]


def assert_fresh(server, *containers, clock=time.time):
    """Within three periods, HTTP has CPU and memory figures that were read after this call."""
    asked = clock()

    def check():
        scrape = server.scrape("/metrics/cadvisor")
        for container in containers:
            for name in ("container_cpu_usage_seconds_total", "container_memory_usage_bytes"):
                sample = scrape.one(name, name=container.name_label)
                assert asked < sample.timestamp <= clock() and sample.value > 0

    eventually(check, seconds=3)


def own_answer(cristat, call):
    """The result of `call()`, which must not have gone to the runtime."""
    before = cristat.calls("handed_back")
    result = call()
    assert cristat.calls("handed_back") == before, "the call went to the runtime"
    return result


def runtimes_answer(cristat, call):
    """The result of `call()`, which must have gone to the runtime."""
    before = cristat.calls("handed_back")
    result = call()
    assert cristat.calls("handed_back") == before + 1, "cristat answered by itself"
    return result


def measured(entries):
    """The IDs in `Cri.containers()` or `Cri.pods()` that have figures for CPU and memory."""
    def has_figures(entry):
        usage = getattr(entry, "linux", entry)
        return usage.cpu.usage_core_nano_seconds.value and usage.memory.working_set_bytes.value

    return {key for key, entry in entries.items() if has_figures(entry)}
