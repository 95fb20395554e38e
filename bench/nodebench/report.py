"""Prints the results as a table."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

Unit = Literal["ms", "m", "MiB", "s", "B"]
SCALES = {"ms": 1e3, "m": 1e3, "MiB": 1 / (1 << 20), "s": 1, "B": 1}


@dataclasses.dataclass
class Row:
    """`own` and `peer` are in seconds, cores or bytes. `most` is the target for own / peer."""
    what: str
    own: float
    peer_name: str
    peer: float
    unit: Unit
    most: float | None = None

    def holds(self) -> bool:
        return self.most is None or self.own <= self.peer * self.most

    def amount(self, value: float) -> str:
        scaled = value * SCALES[self.unit]
        return f"{scaled:,.{0 if scaled >= 100 else 1 if scaled >= 10 else 2}f} {self.unit}"


def ratio(share: float) -> str:
    if 0 < share < 0.34:
        return f"1/{1 / share:,.{0 if share < 0.05 else 1}f}".removesuffix(".0")
    return f"{share:.2f}"


def print_table(title: str, rows: Sequence[Row]) -> None:
    print(f"\n{title}\n\n| | cristat | Peer | | Ratio | Target |\n|---|--:|---|--:|--:|---|")
    for row in rows:
        target = "" if row.most is None else ratio(row.most) + ("" if row.holds() else ", MISSED")
        print(f"| {row.what} | {row.amount(row.own)} | {row.peer_name} | {row.amount(row.peer)} "
              f"| {ratio(row.own / row.peer)} | {target} |", flush=True)


def save(rows: Sequence[Row], path: Path) -> None:
    path.write_text(json.dumps([dataclasses.asdict(row) for row in rows]))


def load(path: Path) -> list[Row]:
    return [Row(**fields) for fields in json.loads(path.read_text())]


def print_columns(cases: Mapping[str, Sequence[Row]]) -> None:
    """Prints the same rows of several runs side by side. The targets are for the first run."""
    print(f"\n| | Peer | Target | {' | '.join(cases)} |\n|---|---|---|{'---|' * len(cases)}")
    for rows in zip(*cases.values(), strict=True):
        first = rows[0]
        target = "" if first.most is None else ratio(first.most)
        cells = [f"**{ratio(row.own / row.peer)}**: {row.amount(row.own).split()[0]} to "
                 f"{row.amount(row.peer)}" for row in rows]
        print(f"| {first.what} | {first.peer_name} | {target}{'' if first.holds() else ', MISSED'} "
              f"| {' | '.join(cells)} |")
