"""Prometheus text, read by the Prometheus project's own parser."""
import collections
import re

from prometheus_client.parser import text_string_to_metric_families

# `timestamp` is in Unix seconds, or None.
Sample = collections.namedtuple("Sample", "name labels value timestamp")


class Scrape:
    def __init__(self, text):
        # The parser adds "_total" to a counter that lacks it, so it is not shown the types.
        self.types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", text, re.MULTILINE))
        lines = "\n".join(line for line in text.split("\n") if not line.startswith("#"))
        self.samples = [
            Sample(sample.name, sample.labels, sample.value, sample.timestamp)
            for family in text_string_to_metric_families(lines) for sample in family.samples]
        self.series = {(s.name, frozenset(s.labels.items())): s for s in self.samples}
        assert len(self.series) == len(self.samples), "a series is there twice"
        self.names = {sample.name for sample in self.samples}

    def find(self, name, /, **labels):
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def one(self, name, /, **labels):
        found = self.find(name, **labels)
        assert len(found) == 1, f"{len(found)} series match {name}{labels}"
        return found[0]

    def value(self, name, /, **labels):
        return self.one(name, **labels).value
