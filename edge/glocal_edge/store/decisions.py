"""What the service decided: a trace of every decision, what decided it, and the log of episodes."""

import zlib
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.programs.database import DamagedError, Database
from glocal.signals.sensors import V1_SENSORS, Sensors
from glocal.signals.tables import SensorTable
from glocal_edge.store.blocks import Block, sensors_where
from glocal_edge.store.damage import sound_blocks


@dataclass(frozen=True, eq=False)
class Trace(SensorTable):
    """One row a decision. It outlives the unlabelled samples that it came from."""

    BY_SENSOR: ClassVar = {"working": False}

    time_s: Floats
    score: Floats
    """The log odds that the cue follows, or NaN if unknown. Stored to three digits."""

    detected: Bools
    sounded: Bools
    """False where the cue was muted, past its maximum length or in the baseline period."""

    working: Bools
    """(n, sensors)"""

    movement_mg: Floats
    """That of the minute around the decision, which tells worn from not worn."""

    window_score: Floats
    """Before the cue's filter, so the sensitivity has no part in it. NaN where format 1 did not store it."""


class _Rows(NamedTuple):
    """One stored block of a trace."""

    start_s: float
    sensors: Sensors | None
    """None in format 1, which had three slots."""

    data: bytes
    length: int


@dataclass(frozen=True)
class Episode:
    """A run of decisions that found a freeze."""

    start_s: float
    end_s: float
    utc: float
    """The gateway's clock at the start, in Unix seconds."""

    clock_synchronised: bool
    model_version: str
    sounded: bool


@dataclass(frozen=True)
class DetectorChange:
    """The model and the setting that decide in a recording from this time on."""

    recording: int
    start_s: float
    model_version: str | None
    sensitivity: int


def add_trace(db: Database, recording: int, trace: Trace) -> None:
    start_s, end_s = float(trace.time_s[0]), float(trace.time_s[-1])
    rows = np.empty(len(trace), _row_type(trace.sensors))
    for name in rows.dtype.names or ():
        rows[name] = trace.time_s - start_s if name == "after_s" else getattr(trace, name)
    block = Block.of(start_s, end_s, (trace.sensors, zlib.compress(rows.tobytes())))
    db.rows("INSERT INTO traces VALUES (?, ?, ?, ?)", recording, start_s, end_s, block.data)


def read_trace(db: Database, recording: int, start_s: float = -np.inf, end_s: float = np.inf) -> Trace:
    """The decisions from `start_s` up to `end_s`, on the recording's clock."""
    minutes = sound_blocks(db, "traces", unpack_rows, recording, start_s, end_s)
    # Making a `Trace` for each minute would take most of the time of a month's report.
    parts = [_trace(list(alike)) for _, alike in groupby(minutes, attrgetter("sensors"))]
    trace = Trace.concatenate(parts or [_trace([_Rows(0, (), b"", 0)])])
    return trace[slice(*np.searchsorted(trace.time_s, [start_s, end_s]))]


def worn_sensors(db: Database) -> Sensors:
    """Those that worked in the last minute in which the service had a signal, among its last hundred."""
    newest = "SELECT start_s, end_s, CAST(data AS BLOB) FROM traces ORDER BY rowid DESC LIMIT 100"
    with suppress(DamagedError):
        for start_s, end_s, data in db.rows(newest):
            with suppress(TypeError, ValueError, zlib.error):
                if sensors := _worked(_trace([unpack_rows(Block(start_s, end_s, data))])):
                    return sensors
    return ()


def trace_days(db: Database, recording: int) -> list[int]:
    """The spans of 86,400 s on the recording's clock that hold decisions, numbered from its time 0."""
    edges_s = db.rows("SELECT start_s, end_s FROM traces WHERE recording = ?", recording)
    return sorted({int(edge_s // 86_400) for row in edges_s for edge_s in row})


def unpack_rows(block: Block) -> _Rows:
    """Raises `ValueError` or `zlib.error` if the block is damaged."""
    sensors, packed = (None, block.data) if block.is_format_1 else block.content(tuple[Sensors, bytes])
    data = zlib.decompress(packed)
    return _Rows(block.start_s, sensors, data, len(data) // _row_type(sensors).itemsize)


@cache
def _row_type(sensors: Sensors | None) -> np.dtype[np.void]:
    columns: list[Any] = [
        ("after_s", "<f4"),
        ("score", "<f2"),
        ("detected", "?"),
        ("sounded", "?"),
        ("working", "?", (len(V1_SENSORS if sensors is None else sensors),)),
        ("movement_mg", "<f2"),
    ]
    return np.dtype(columns if sensors is None else [*columns, ("window_score", "<f2")])


def _trace(blocks: list[_Rows]) -> Trace:
    """Of blocks with the same sensors."""
    starts_s, (sensors, *_), data, lengths = zip(*blocks, strict=True)
    rows = np.frombuffer(b"".join(data), _row_type(sensors))
    trace = Trace(
        np.repeat(starts_s, lengths) + rows["after_s"].astype(np.float64),
        rows["score"].astype(np.float32),
        rows["detected"],
        rows["sounded"],
        rows["working"],
        rows["movement_mg"].astype(np.float32),
        (np.full(len(rows), np.nan) if sensors is None else rows["window_score"]).astype(np.float32),
        sensors=V1_SENSORS if sensors is None else sensors,
    )
    # Format 1 did not tell an absent sensor from a dead one.
    return trace.with_sensors(_worked(trace)) if sensors is None else trace


def _worked(trace: Trace) -> Sensors:
    return sensors_where(trace.sensors, trace.working.any(axis=0))


def add_detector_change(db: Database, change: DetectorChange) -> None:
    db.rows("INSERT INTO detectors VALUES (?, ?, ?, ?)", *astuple(change))


def list_detector_changes(db: Database) -> list[DetectorChange]:
    """Oldest first. Format 1 did not store them."""
    return [DetectorChange(*row) for row in db.rows("SELECT * FROM detectors ORDER BY recording, start_s")]


def add_episode(db: Database, recording: int, episode: Episode) -> None:
    db.rows("INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?)", recording, *astuple(episode))


def list_episodes(db: Database) -> list[tuple[int, Episode]]:
    """Every episode with the id of its recording, oldest first."""
    rows = db.stream("SELECT * FROM episodes ORDER BY recording, start_s")
    return [
        (recording, Episode(start_s, end_s, utc, bool(synchronised), version, bool(sounded)))
        for recording, start_s, end_s, utc, synchronised, version, sounded in rows
    ]
