"""Putting labels on a recording's samples, and checking that they belong there."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.signals.intervals import Intervals
from glocal.signals.samples import EVERYDAY, FREEZE, UNKNOWN, Samples

log = logging.getLogger(__name__)

MAX_STEP_BACK_S = 0.5
"""A clock that steps back by less moves a label by less than a rater's own error."""

SCALE_LIMIT = 50
"""Labels that are this many times longer or shorter than their recording may be in the wrong unit."""

FRAMES_LIMIT = 10
"""Labels this many times longer than their recording, with a freeze outside it, may count frames."""

SHORTEST_REVIEW_S = 10.0
"""Three hours, with their seconds taken for milliseconds."""


@dataclass(frozen=True)
class Labels:
    """What is known of a recording's freezes from outside its own files."""

    raters: dict[str, Intervals] = field(default_factory=dict)
    """Each rater's own intervals, by the name of their file."""

    agreed: Intervals | None = None
    """What no rater disputes. It replaces any labels in the recording's files."""

    no_freezes: bool = False
    """All of the recording was reviewed, and holds no freeze."""

    shared: bool = False
    """The same label files serve other recordings, so their freezes may lie outside this one."""

    def applied_to(self, chunks: Iterator[Samples], name: str) -> Iterator[Samples]:
        """The labelled samples. Labels that do not fit are refused, at the latest after the last chunk."""
        if self.no_freezes:
            return self._everyday(chunks, name)
        return chunks if self.agreed is None else self._rated(chunks, self.agreed, name)

    def _everyday(self, chunks: Iterator[Samples], name: str) -> Iterator[Samples]:
        for chunk in chunks:
            opinions = np.array([chunk.label, *(own.label_at(chunk.time_s) for own in self.raters.values())])
            if len(frozen_s := chunk.time_s[(opinions == FREEZE).any(axis=0)]):
                raise InputError(
                    f"{name} is said to hold no freezes, but its labels have one at {frozen_s[0]:.1f} s. "
                    "Do not mark it as free of freezes, or correct the labels."
                )
            yield replace(chunk, label=np.full(len(chunk), EVERYDAY, np.int8))

    def _rated(self, chunks: Iterator[Samples], labels: Intervals, name: str) -> Iterator[Samples]:
        first_s, last_s, reversed_samples = np.inf, -np.inf, 0
        sampled = np.zeros(len(labels), bool)
        for chunk in chunks:
            reached_s = np.maximum.accumulate(np.append(last_s, chunk.time_s))
            _check_steps(labels, name, reached_s[:-1], chunk.time_s)
            first_s, last_s = min(first_s, chunk.time_s.min()), reached_s[-1]
            rows, label = labels.row_at(chunk.time_s), labels.label_at(chunk.time_s)
            sampled[rows[rows >= 0]] = True
            both_known = (label != UNKNOWN) & (chunk.label != UNKNOWN)
            reversed_samples += int((both_known & (label != chunk.label)).sum())
            yield replace(chunk, label=label)
        if not self.shared:
            check_fit(labels, name, first_s, last_s)
        if len(labels) and not sampled.any():
            raise _miss(labels, name, first_s, last_s)
        within = (labels.start_s > first_s) & (labels.end_s < last_s)
        if lost := labels[within & ~sampled & (labels.label == FREEZE)]:
            log.warning("%s has no samples during %d of its labelled freezes.", name, len(lost))
        if reversed_samples:
            log.warning("%s: the label file reverses its own labels in %d samples.", name, reversed_samples)


def check_fit(labels: Intervals, name: str, first_s: float, last_s: float) -> None:
    """Refuse labels that cannot be those of the samples from `first_s` to `last_s`."""
    if not len(labels):
        return
    touching = (labels.end_s > first_s) & (labels.start_s <= last_s)
    frozen = labels.label == FREEZE
    inside, outside = int((frozen & touching).sum()), int((frozen & ~touching).sum())
    spanned_s, recorded_s = labels.end_s[-1] - labels.start_s[0], last_s - first_s
    spans = f"The labels of {name} span {spanned_s:g} s, and its samples {recorded_s:.1f} s"
    ends_inside = (frozen & touching & (labels.end_s <= last_s)).any()
    if not ends_inside and spanned_s > SCALE_LIMIT * recorded_s:
        where = " Every freeze lies outside the recording." if outside and not inside else ""
        raise InputError(
            f"{spans}.{where} If their times are milliseconds, name the columns start_ms and end_ms. "
            "If not, keep only this recording's labels in the file."
        )
    if not touching.any():
        raise _miss(labels, name, first_s, last_s)
    if not inside and spanned_s < min(SHORTEST_REVIEW_S, recorded_s / SCALE_LIMIT):
        raise InputError(f"{spans}. If their times are seconds, name the columns start_s and end_s.")
    where = (
        f"{outside} of the {inside + outside} labelled freezes of {name} lie outside its samples, "
        f"which run from {first_s:.1f} to {last_s:.1f} s"
    )
    if outside > inside or (outside and spanned_s > FRAMES_LIMIT * recorded_s):
        raise InputError(
            f"{where}. Check the labels' unit and offset. "
            "If both are right, keep only this recording's labels in the file."
        )
    if outside:
        log.warning("%s, and are left out.", where)


def _check_steps(labels: Intervals, name: str, reached_s: Floats, time_s: Floats) -> None:
    """After a step back, the clock is behind the video's by an amount that nothing tells."""
    for row in np.flatnonzero(reached_s - time_s > MAX_STEP_BACK_S)[:1]:
        if len(labels) and labels.end_s[-1] > time_s[row]:
            raise InputError(
                f"The clock of {name} steps back from {reached_s[row]:.1f} to {time_s[row]:.1f} s, so labels "
                "after that cannot be placed. Split the file there, and label each part."
            )


def _miss(labels: Intervals, name: str, first_s: float, last_s: float) -> InputError:
    return InputError(
        f"The labels of {name} run from {labels.start_s[0]:.1f} to {labels.end_s[-1]:.1f} s and "
        f"miss its samples, which run from {first_s:.1f} to {last_s:.1f} s. "
        "Put both on one clock with a manifest's offset."
    )
