"""Which columns of a table hold acceleration and labels."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.errors import InputError
from glocal.recordings.names import axis_of, sensor_of, without_axis, words
from glocal.recordings.options import ReadOptions
from glocal.recordings.source import NotARecordingError
from glocal.recordings.text.cells import Field
from glocal.recordings.text.layout import Layout
from glocal.recordings.units import unit_named
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN
from glocal.signals.sensors import place_of

log = logging.getLogger(__name__)

_ACCELERATION = re.compile(r"\b(a|acc\w*|acel\w*|g ?f|force)\b")
_WITHOUT_GRAVITY = re.compile(r"\b(lin|linear|user|free|body|dynamic)\b")
_SOMETHING_ELSE = re.compile(
    r"\b(gyr\w*|mag\w*|grav\w*|rot\w*|ang\w*|quat\w*|orient\w*|euler|pos\w*|vel\w*|deg\w*|rad|dps|[uµμ]t|gauss)\b"
)


@dataclass(frozen=True)
class Accelerometer:
    indices: tuple[int, ...]
    """The columns of x, y and z."""

    sensor: str | None = None
    unit: str | None = None


@dataclass(frozen=True)
class LabelColumns:
    marks: tuple[int, ...] = ()
    """A freeze in any of these is a freeze."""

    gates: tuple[int, ...] = ()
    """The label is unknown unless all of these are true."""

    no_freeze: int = 0
    """The code for no freeze. A freeze is one more, and anything less is unknown."""

    def fields(self) -> list[Field]:
        codes = tuple(range(self.no_freeze + 2))
        expected = f"a label ({self.no_freeze + 1} for a freeze, {self.no_freeze} for none, or empty)"
        marks = [Field(index, expected, codes=codes) for index in self.marks]
        return marks + [Field(index, "true or false", codes=(0, 1)) for index in self.gates]

    def decode(self, columns: Floats) -> Ints:
        """Labels from the values of `fields`."""
        label = np.full(columns.shape[1], UNKNOWN, np.int8)
        if self.marks:
            marks, gates = columns[: len(self.marks)], columns[len(self.marks) :]
            label[(marks == self.no_freeze).all(axis=0)] = NO_FREEZE
            label[(marks == self.no_freeze + 1).any(axis=0)] = FREEZE
            label[(gates != 1).any(axis=0)] = UNKNOWN
        return label


def indices_named(layout: Layout, *wanted: str) -> tuple[int, ...]:
    """The columns with any of these names, whatever their case and punctuation."""
    return tuple(at for at, name in enumerate(layout.names) if "".join(words(name)) in wanted)


def chosen_columns(layout: Layout, choice: str | None) -> tuple[int, ...]:
    """The columns that `--columns` lists; none if it is absent or is a piece of a name."""
    entries = [entry.strip().casefold() for entry in (choice or "").split(",")]
    if len(entries) == 1:
        return ()
    known = {str(at + 1): at for at in range(layout.width)}
    known |= {name.casefold(): at for at, name in enumerate(layout.names)}
    indices = tuple(known[entry] for entry in entries if entry in known)
    if len(entries) not in (3, 4) or len(set(indices)) != len(entries):
        raise InputError(
            f"--columns {choice!r} does not name three or four different columns of {layout.source}. "
            f"Give X,Y,Z or TIME,X,Y,Z from: {_listing(layout)}."
        )
    return indices


def accelerometer_at(layout: Layout, indices: tuple[int, ...]) -> Accelerometer:
    if not layout.names:
        return Accelerometer(indices)
    name, below = layout.names[indices[0]], layout.units[indices[0]]
    return Accelerometer(indices, sensor_of(name), unit_named(name) or unit_named(below))


def named_accelerometers(layout: Layout, options: ReadOptions) -> list[Accelerometer]:
    """The accelerometers that the header names: one, or one for each place on the body."""
    ranked = defaultdict(list)
    for description, indices in _instruments(layout).items():
        if (options.columns or "").casefold() in layout.names[indices[0]].casefold():
            found = accelerometer_at(layout, indices)
            ranked[_rank(description, found)].append(found)
    if not max(ranked, default=0):
        kind = InputError if options.columns else NotARecordingError
        raise kind(
            f"{layout.source} has no columns named as raw acceleration in x, y and z"
            f"{f' that match {options.columns!r}' if options.columns else ''}. "
            f"If it holds some, pass --columns X,Y,Z from: {_listing(layout)}."
        )
    candidates = ranked[max(ranked)]
    placed = [found for found in candidates if found.sensor]
    kept = [found for found in placed if _serves(found.sensor, options.sensor)] or placed or candidates
    if len({found.sensor for found in kept}) < len(kept):
        raise ambiguity(layout, kept)
    for found in candidates if placed else ():
        if not found.sensor:
            name = layout.names[found.indices[0]]
            log.warning("%s: left out %r, whose place on the body is not known.", layout.source, name)
    return kept


def worn_at(layout: Layout, found: list[Accelerometer], sensor: str | None) -> list[Accelerometer]:
    """Apply `--sensor`: it names an unnamed accelerometer, and chooses among named ones."""
    if sensor is None:
        return found
    kept = [each for each in found if _serves(each.sensor, sensor)]
    kept = kept or [replace(each, sensor=sensor) for each in found if each.sensor in (place_of(sensor), None)]
    if not kept:
        present = ", ".join(str(each.sensor) for each in found)
        raise InputError(f"{layout.source} has no {sensor} sensor, only: {present}. Leave out --sensor.")
    return kept


def _serves(sensor: str | None, wanted: str | None) -> bool:
    return sensor is not None and wanted in (sensor, place_of(sensor))


def ambiguity(layout: Layout, candidates: list[Accelerometer]) -> InputError:
    choices = [
        f"--columns {','.join(str(at + 1) for at in found.indices)}"
        + (f" for {layout.names[found.indices[0]]!r}" if layout.names else "")
        for found in candidates
    ]
    return InputError(f"{layout.source} holds {len(choices)} accelerometers. Pass {', or '.join(choices)}.")


def _instruments(layout: Layout) -> dict[str, tuple[int, ...]]:
    """Each set of x, y and z columns, by the words that their names and units share."""
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for at, name in enumerate(layout.names):
        if axis := axis_of(name):
            description = " ".join(without_axis(name))
            while axis in groups[description]:
                description += " again"
            groups[description][axis] = at
    complete: dict[str, tuple[int, ...]] = {}
    for description, axes in groups.items():
        first = min(axes.values())
        if len(axes) == 3:
            complete[" ".join([description, *words(layout.units[first])])] = axes["x"], axes["y"], axes["z"]
        elif sensor_of(description) and unit_named(layout.names[first]):
            raise InputError(
                f"{layout.source} has {layout.names[first]!r} but not all of x, y and z to match it. "
                "Correct the header, or pass --columns."
            )
    return complete


def _rank(description: str, found: Accelerometer) -> int:
    """How surely this is raw acceleration; 0 if it is another quantity."""
    if _SOMETHING_ELSE.search(description) and not re.search(r"\b(with|including) grav", description):
        return 0
    if _WITHOUT_GRAVITY.search(description):
        return 1
    # In `gx, gy, gz` beside `ax, ay, az`, g is the gyroscope and names no unit.
    return 3 if found.unit or _ACCELERATION.search(description) else 2


def _listing(layout: Layout) -> str:
    names = [repr(name[:40]) for name in layout.names[:40] if name]
    return ", ".join(names) or f"1 to {layout.width}"
