"""Adding labelled files to the store: all of them, or none."""

import hashlib
import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from glocal.errors import InputError
from glocal.programs.console import printable
from glocal.programs.database import Database
from glocal.recordings import Recording
from glocal.recordings.patients import is_code
from glocal.signals.intervals import Intervals
from glocal.signals.resampling import resample
from glocal.signals.samples import FREEZE, Samples
from glocal.signals.sensors import Sensors
from glocal_edge.config import Config
from glocal_edge.store.blocks import MAX_TIME_S, STEP_S, Block, labels_of, pack, whole_blocks
from glocal_edge.store.capacity import enforce_cap
from glocal_edge.store.labels import count_episodes, read_intervals, total_s
from glocal_edge.store.recordings import add_block, add_file_recording, find_copies, set_clock
from glocal_edge.store.wearer import configure, note_change, require_present, set_patient

log = logging.getLogger(__name__)

_SPOOL_BYTES = 8_000_000


@dataclass(frozen=True)
class Learnt:
    name: str
    labelled_s: float
    frozen_s: float
    replaced: bool
    """Whether it took the place of an earlier copy."""

    episodes: int
    sensors: Sensors


@dataclass(frozen=True)
class _Staged:
    recording: Recording
    fingerprints: frozenset[str]
    offset: int
    """Of its first block in the spool."""

    blocks: list[tuple[float, float, int, Intervals]]
    """The start, end, size and labels of each."""


class _Fingerprints:
    """A digest for each sensor of whether its axes rise or fall from sample to sample.

    That survives another file name, format, clock or label, and a corrected --unit, --rate or --sensor.
    """

    def __init__(self, sensors: Sensors) -> None:
        self._digests = {sensor: hashlib.sha256() for sensor in sensors}
        self._moved: set[str] = set()
        self._last = Samples.empty(sensors)

    def update(self, samples: Samples) -> Samples:
        """Take in the next samples, and pass them on."""
        both = Samples.concatenate([self._last, samples.with_sensors(self._last.sensors)])
        self._last, accel_g = both[-1:], both.accel_g
        turns = (accel_g[1:] > accel_g[:-1]).astype(np.int8) - (accel_g[1:] < accel_g[:-1])
        for place, sensor in enumerate(both.sensors):
            self._digests[sensor].update(turns[:, place].tobytes())
            if turns[:, place].any():
                self._moved.add(sensor)
        return samples

    def found(self) -> frozenset[str]:
        """Without those of dead sensors, which all look alike."""
        return frozenset(self._digests[sensor].hexdigest()[:32] for sensor in self._moved)


def add_files(
    db: Database, recordings: Iterable[Recording], config: Config, *, same_wearer: bool = False
) -> list[Learnt]:
    """Store the recordings that have labels, and ask for training."""
    require_present(db)
    # Reading is slow and can fail at the last line, so it ends before the store is locked.
    with SpooledTemporaryFile(_SPOOL_BYTES, dir=str(db.path.parent)) as spool:
        staged = [_stage(recording, spool) for recording in recordings]
        if not same_wearer:
            _check_one_subject([each.recording for each in staged])
        staged = _usable(staged)
        with db.transaction():
            configure(db, config.method, config.max_store_mb)
            learnt = []
            for each in staged:
                replaced = bool(find_copies(db, each.fingerprints))
                _check_patient(db, each.recording, trusted=same_wearer or replaced)
                learnt.append(_store(db, each, spool, replaced))
            note_change(db)
            enforce_cap(db)
    return learnt


def _stage(recording: Recording, spool: IO[bytes]) -> _Staged:
    fingerprints, offset, blocks = _Fingerprints(recording.sensors), spool.tell(), []
    chunks = resample(map(fingerprints.update, recording.chunks()), recording.rate_hz)
    for samples in _on_a_rising_clock(whole_blocks(chunks)):
        if not np.abs(samples.time_s).max() < MAX_TIME_S:
            raise InputError(
                f"The clock of {recording.name} reaches {samples.time_s[-1]:.3g} s, so nothing was learnt. "
                "Correct that time in the file."
            )
        block = pack(samples)
        blocks.append((block.start_s, block.end_s, spool.write(block.data), labels_of(samples)))
    return _Staged(recording, fingerprints.found(), offset, blocks)


def _on_a_rising_clock(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Labels are kept by time, so what follows a step back of the clock moves past what came before."""
    shift_s, last_s = 0, -np.inf
    for samples in blocks:
        if samples.time_s[0] + shift_s < last_s + STEP_S / 2:
            shift_s = math.ceil(last_s - samples.time_s[0]) + 1
        last_s = samples.time_s[-1] + shift_s
        yield replace(samples, time_s=samples.time_s + shift_s)


def _usable(staged: list[_Staged]) -> list[_Staged]:
    reasons = [_why_unusable(each) for each in staged]
    if all(reasons):
        raise InputError(f"Nothing was learnt. {reasons[0]}")
    for reason in filter(None, reasons):
        log.warning("Skipped: %s", reason)
    return [each for each, reason in zip(staged, reasons, strict=True) if not reason]


def _why_unusable(staged: _Staged) -> str | None:
    if not any(len(labels) for *_, labels in staged.blocks):
        return (
            f"{staged.recording.name} has no labelled time. Give it a freeze column, or pass --labels FILE. "
            "If it was reviewed and holds no freeze, pass --no-freezes."
        )
    if not staged.fingerprints:
        return (
            f"No sensor of {staged.recording.name} ever changes its reading. Check --columns and the sensor."
        )
    return None


def _check_one_subject(recordings: list[Recording]) -> None:
    """A table's subject column outweighs any likeness of the signals."""
    subjects = sorted({track.subject for recording in recordings for track in recording.tracks} - {""})
    if len({subject.casefold() for subject in subjects}) > 1:
        raise InputError(
            f"The recordings are of {len(subjects)} subjects ({printable(', '.join(subjects)[:200])}). "
            "A state folder is one wearer, so nothing was learnt. Choose one with --patient."
        )


def _check_patient(db: Database, recording: Recording, *, trusted: bool) -> None:
    known, named = require_present(db).patient, _patient_code(recording)
    if known is None:
        set_patient(db, named)
    elif named is not None and named.casefold() != known.casefold() and not trusted:
        raise InputError(
            f"{recording.name} is from patient {named!r}, and {db.path.parent} is for {known!r}. A state "
            "folder is one wearer, so nothing was learnt. Give each patient their own --state, "
            "choose one with --patient, or pass --same-wearer if these are one person."
        )


def _patient_code(recording: Recording) -> str | None:
    """Its patient, unless that is only a word from the file's name, as in walk.csv or visit2_ankle.csv."""
    patient = recording.patient
    if any(track.subject for track in recording.tracks):
        return patient
    if not recording.patient_is_known or patient == recording.name:
        return None
    return None if recording.patient_is_guessed and not is_code(patient) else patient


def _store(db: Database, staged: _Staged, spool: IO[bytes], replaced: bool) -> Learnt:
    source = staged.recording
    recording = add_file_recording(db, source.name, staged.fingerprints)
    dated = source.start_utc is not None and abs(source.start_utc) < MAX_TIME_S
    set_clock(db, recording, source.start_utc if dated else None, synchronised=dated)
    spool.seek(staged.offset)
    for start_s, end_s, size, labels in staged.blocks:
        add_block(db, recording, Block(start_s, end_s, spool.read(size)), labels)
    labels = read_intervals(db, recording)
    labelled_s, frozen_s = total_s(labels), total_s(labels[labels.label == FREEZE])
    return Learnt(source.name, labelled_s, frozen_s, replaced, count_episodes(labels), source.sensors)
