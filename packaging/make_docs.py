#!/usr/bin/python3
"""Writes the manual's tables of flags, chart values and series. `./dev docs` runs it.

Each table replaces the text between `<!-- generated: NAME -->` and `<!-- end -->` in its page.
With --check nothing is written: the differences are printed, and the status is 1 if there are any.
$CRISTAT names the binary, which is build/cristat by default.
"""
import argparse
import difflib
import itertools
import os
import pathlib
import subprocess
import sys

import yaml

REPOSITORY = pathlib.Path(__file__).resolve().parent.parent


def cristat(*arguments):
    binary = os.environ.get("CRISTAT", REPOSITORY / "build/cristat")
    return subprocess.run([binary, *arguments], check=True, stdout=subprocess.PIPE,
                          text=True).stdout


def table(headings, rows):
    """Formats rows of cells. Rows that differ only in their first cell, the name, are merged."""
    names = {}
    for name, *rest in rows:
        names.setdefault(tuple(rest), []).append(name)
    merged = [[", ".join(same), *rest] for rest, same in names.items()]
    head, *body = [f"| {' | '.join(cells)} |\n" for cells in [headings, *merged]]
    return head + "|---" * len(headings) + "|\n" + "".join(body)


def flags():
    return cristat("manual", "--output=markdown")


def chart_values():
    """A value with a comment above it is one row. A mapping without one has its keys' rows."""
    text = (REPOSITORY / "packaging/chart/values.yaml").read_text()
    lines = [line.strip() for line in text.splitlines()]

    def rows(mapping, prefix):
        for key, value in mapping.value:
            name = prefix + key.value
            above = list(itertools.takewhile(lambda line: line.startswith("#"),
                                             reversed(lines[:key.start_mark.line])))
            if above:
                default = yaml.safe_load(yaml.serialize(value))
                # In a list, even a scalar is dumped on one line.
                flow = yaml.safe_dump([default], default_flow_style=True, sort_keys=False,
                                      width=sys.maxsize).strip()[1:-1]
                yield f"`{name}: {flow}`", " ".join(line.lstrip("# ") for line in reversed(above))
            elif isinstance(value, yaml.MappingNode) and value.value:
                yield from rows(value, name + ".")
            else:
                sys.exit(f"values.yaml: {name} has no comment above it")

    return table(["Value and default", "Meaning"], rows(yaml.compose(text), ""))


def series():
    """Narrows the tables of `cristat metrics`, and keeps the introduction to each."""
    sections = []
    for section in cristat("metrics").split("\n## ")[1:]:
        introduction, _, wide = section.partition("| Name | Type | Of | Group | Meaning |\n")
        cells = [line[2:-2].split(" | ") for line in wide.splitlines()[1:]]
        rows = [(name, ", ".join(filter(None, [kind.removesuffix(", CRI"), group])), meaning)
                for name, kind, _, group, meaning in cells]
        sections.append(f"### {introduction}{table(['Series', 'Type, group', 'Meaning'], rows)}")
    return "\n".join(sections)


TABLES = {"reference.md": {"flags": flags, "chart values": chart_values},
          "metrics.md": {"series": series}}


def regenerate(text, tables):
    for name, make in tables.items():
        start = f"<!-- generated: {name} -->\n"
        before, _, rest = text.partition(start)
        _, end, after = rest.partition("<!-- end -->\n")
        if not end:
            sys.exit(f"the markers of the table '{name}' are missing")
        text = f"{before}{start}\n{make()}\n{end}{after}"
    return text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    differences = []
    for name, tables in TABLES.items():
        page = REPOSITORY / "docs" / name
        old = page.read_text()
        new = regenerate(old, tables)
        if check:
            differences += difflib.unified_diff(old.splitlines(), new.splitlines(), f"docs/{name}",
                                                "generated", n=0, lineterm="")
        else:
            page.write_text(new)
    if differences:
        sys.exit("\n".join([*differences, "The manual's tables are stale. Run ./dev docs"]))


if __name__ == "__main__":
    main()
