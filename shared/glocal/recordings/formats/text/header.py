"""The names and units of a table's columns, from the rows just above its numbers."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from glocal.recordings.names import axis_of, sensor_named

MAX_HEADER_ROWS = 6

_APDM = re.compile(r"Format=\d")
"""Its first row spreads each sensor's number and place anywhere over that sensor's columns."""


def read_header(rows: list[list[str]]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Rows above the names join them where they tell repeated names apart, or name a place on the body."""
    full = [at for at, row in enumerate(rows) if sum(map(bool, row)) >= 3]
    if not full:
        return (), ()
    position = max(full, key=lambda at: (sum(axis_of(cell) is not None for cell in rows[at]), at))
    names = rows[position]
    padded = [(row + [""] * len(names))[: len(names)] for row in rows]
    for at in reversed(range(position)):
        repeated = len(set(filter(None, names))) < sum(map(bool, names))
        if _APDM.match(rows[at][0]):
            names = _under(_by_sensor(padded[at], names), names)
        elif (repeated and at >= position - 2 and len(rows[at]) > 1) or _names_places(rows[at], names):
            # Merged cells are saved as blanks.
            titles: Iterator[str] = accumulate(padded[at], lambda left, cell: cell or left)
            names = _under(list(titles), names)
    units = (" ".join(row[at] for row in padded[position + 1 :]) for at in range(len(names)))
    return tuple(names), tuple(units)


def _under(titles: list[str], names: list[str]) -> list[str]:
    return [f"{title} {name}".strip() for title, name in zip(titles, names, strict=True)]


def _names_places(row: list[str], names: list[str]) -> bool:
    """As `Shank (10001)` does, and unlike a title that only mentions a place."""
    return len(row) >= len(names) - 1 and any(sensor_named(re.sub(r"[\d()]", " ", cell)) for cell in row)


def _by_sensor(row: list[str], names: list[str]) -> list[str]:
    """A sensor's columns end where the table's first name of an axis comes again."""
    first = next((name for name in names if axis_of(name)), None)
    edges = [0, *(at for at, name in enumerate(names) if name == first), len(names)]
    titles = [
        " ".join(filter(None, row[start:stop])) for start, stop in pairwise(edges) for _ in row[start:stop]
    ]
    return [""] * edges[1] + titles[edges[1] :]
