"""Prints the results as a table."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

Unit = Literal["µs", "ms", "m", "MiB", "s", "B"]
SCALES = {"µs": 1e6, "ms": 1e3, "m": 1e3, "MiB": 1 / (1 << 20), "s": 1, "B": 1}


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
    return f"{share:.3f}".removesuffix("0") if 0.95 < share < 1.05 else f"{share:.2f}"


def print_table(title: str, rows: Sequence[Row]) -> None:
    print(f"\n{title}\n\n| | cristat | Peer | | Ratio | Target |\n|---|--:|---|--:|--:|---|")
    for row in rows:
        target = "" if row.most is None else ratio(row.most) + ("" if row.holds() else ", MISSED")
        print(f"| {row.what} | {row.amount(row.own)} | {row.peer_name} | {row.amount(row.peer)} "
              f"| {ratio(row.own / row.peer)} | {target} |", flush=True)
