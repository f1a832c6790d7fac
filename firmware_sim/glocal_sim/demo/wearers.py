"""Each patient's recordings on one clock, cut into what trains and what is held out."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby, takewhile

import numpy as np

from glocal.errors import InputError
from glocal.programs.console import progress
from glocal.recordings import Recording
from glocal.signals.intervals import Intervals
from glocal.signals.samples import FREEZE, NO_FREEZE, Samples
from glocal_sim.wearable.firmware import rising

HELD_OUT_SHARE = 0.25
PAUSE_S = 10
"""Between one recording and the next."""

RAW_BYTES_PER_VALUE = 2

NEWCOMER = "newcomer"
"""The gateway that scores the held-out time."""


@dataclass(frozen=True)
class Wearer:
    patient: str
    gateway: str
    recordings: tuple[Recording, ...]
    labels: Intervals
    cut_s: float
    """Samples before this train, and the rest are held out."""

    end_s: float
    raw_bytes: int
    """The samples that train, at 16 bits an axis."""

    def training(self) -> Iterator[Samples]:
        for samples in takewhile(lambda samples: samples.time_s[0] < self.cut_s, _joined(self.recordings)):
            yield samples[samples.time_s < self.cut_s]

    def held_out(self) -> Iterator[Samples]:
        return (samples[samples.time_s >= self.cut_s] for samples in _joined(self.recordings))

    @property
    def held_out_labels(self) -> Intervals:
        later = self.labels[self.labels.end_s > self.cut_s]
        return replace(later, start_s=np.maximum(later.start_s, self.cut_s))


def survey_wearers(recordings: Sequence[Recording]) -> list[Wearer]:
    """Reads every file to its end, so that a damaged one is found before any process starts."""
    by_patient = {patient: tuple(own) for patient, own in groupby(recordings, lambda found: found.patient)}
    named = list(zip(by_patient, _gateway_names(by_patient), strict=True))
    wearers = [_survey(patient, name, by_patient[patient]) for patient, name in progress(named, "Reading")]
    taught = {label for one in wearers for label in one.labels.label[one.labels.start_s < one.cut_s]}
    if taught != {FREEZE, NO_FREEZE}:
        lack = "no labels" if not taught else "only freezes" if FREEZE in taught else "no freeze"
        raise InputError(
            f"The first {1 - HELD_OUT_SHARE:.0%} of each patient's labelled time trains the model, and "
            f"it holds {lack}. Give recordings that are labelled with and without freezes."
        )
    return wearers


def _survey(patient: str, gateway: str, recordings: tuple[Recording, ...]) -> Wearer:
    labels, ends_s, values = [Intervals.empty()], [0.0], [0]
    last = Samples.empty()
    for samples in _joined(recordings):
        # With the sample before it, so that no time falls between two chunks' intervals.
        labels.append(Intervals.from_samples(Samples.concatenate([last, samples])))
        last = samples[-1:]
        # From the chunk's own start, so that no value counts in the pause before it.
        ends_s += [float(samples.time_s[0]), float(last.time_s[0])]
        values += [values[-1], values[-1] + int(np.isfinite(samples.accel_g).sum())]
    intervals = Intervals.concatenate(labels)
    cut_s = _cut_s(intervals) if len(intervals) else ends_s[-1] + 1
    raw_bytes = RAW_BYTES_PER_VALUE * round(np.interp(cut_s, ends_s, values))
    return Wearer(patient, gateway, recordings, intervals, cut_s, max(ends_s[-1], cut_s), raw_bytes)


def _cut_s(labels: Intervals) -> float:
    """The whole second at which only the held-out share of labelled time is left."""
    through_s = np.cumsum(labels.end_s - labels.start_s)
    wanted_s = (1 - HELD_OUT_SHARE) * through_s[-1]
    at = np.searchsorted(through_s, wanted_s)
    return float(np.rint(labels.end_s[at] - (through_s[at] - wanted_s)))


def _joined(recordings: Iterable[Recording]) -> Iterator[Samples]:
    start_s = 0.0
    for recording in recordings:
        shift_s = None
        for samples in rising(recording.chunks()):
            if shift_s is None:
                shift_s = start_s - samples.time_s[0]
            yield replace(samples, time_s=samples.time_s + shift_s)
            start_s = math.ceil(samples.time_s[-1] + shift_s) + PAUSE_S


def _gateway_names(patients: Iterable[str]) -> list[str]:
    """A patient may be called anything, and a gateway only what is safe in a topic and a file name."""
    names, taken = [], {NEWCOMER}
    for patient in patients:
        stem = re.sub(r"[^A-Za-z0-9_-]+", "-", patient).lstrip("_-")[:56] or "wearer"
        candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        names.append(next(name for name in candidates if name.casefold() not in taken))
        taken.add(names[-1].casefold())
    return names
