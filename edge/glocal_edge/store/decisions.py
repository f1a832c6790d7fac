"""What the service decided: a trace of every decision, what decided it, and the log of episodes."""

import zlib
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from glocal.arrays import Bools, Floats
from glocal.programs.database import Database
from glocal.signals.sensors import V1_SENSORS, Sensors
from glocal.signals.tables import SensorTable
from glocal_edge.store.blocks import Block, those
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
    rows = np.empty(len(trace), _row_type(len(trace.sensors)))
    for name in rows.dtype.names or ():
        rows[name] = trace.time_s - start_s if name == "after_s" else getattr(trace, name)
    block = Block.of(start_s, end_s, (trace.sensors, zlib.compress(rows.tobytes())))
    db.rows("INSERT INTO traces VALUES (?, ?, ?, ?)", recording, start_s, end_s, block.data)


def read_trace(db: Database, recording: int, start_s: float = -np.inf, end_s: float = np.inf) -> Trace:
    """The decisions from `start_s` up to `end_s`, on the recording's clock."""
    parts = sound_blocks(db, "traces", unpack_trace, recording, start_s, end_s)
    trace = Trace.concatenate([_trace(0, np.empty(0, _row_type(0)), ()), *parts])
    return trace[(trace.time_s >= start_s) & (trace.time_s < end_s)]


def worn_sensors(db: Database) -> Sensors:
    """Those that worked in the last minute in which the service had a signal, among its last hundred."""
    for start_s, end_s, data in db.rows(
        "SELECT start_s, end_s, CAST(data AS BLOB) FROM traces ORDER BY rowid DESC LIMIT 100"
    ):
        with suppress(ValueError, zlib.error):
            if sensors := _worked(unpack_trace(Block(start_s, end_s, data))):
                return sensors
    return ()


def trace_days(db: Database, recording: int) -> list[int]:
    """The spans of 86,400 s on the recording's clock that hold decisions, numbered from its time 0."""
    edges_s = db.rows("SELECT start_s, end_s FROM traces WHERE recording = ?", recording)
    return sorted({int(edge_s // 86_400) for row in edges_s for edge_s in row})


def unpack_trace(block: Block) -> Trace:
    """Raises `ValueError` or `zlib.error` if the block is damaged."""
    if block.is_format_1:
        rows = np.frombuffer(zlib.decompress(block.data), _row_type(len(V1_SENSORS)).descr[:-1])
        trace = _trace(block.start_s, rows, V1_SENSORS)
        return trace.with_sensors(_worked(trace))  # it did not tell an absent sensor from a dead one
    sensors, packed = block.content(tuple[Sensors, bytes])
    return _trace(block.start_s, np.frombuffer(zlib.decompress(packed), _row_type(len(sensors))), sensors)


def _row_type(sensors: int) -> np.dtype[np.void]:
    """Format 1 lacks the last column."""
    return np.dtype(
        [
            ("after_s", "<f4"),
            ("score", "<f2"),
            ("detected", "?"),
            ("sounded", "?"),
            ("working", "?", (sensors,)),
            ("movement_mg", "<f2"),
            ("window_score", "<f2"),
        ]
    )


def _trace(start_s: float, rows: NDArray[np.void], sensors: Sensors) -> Trace:
    stored = "window_score" in (rows.dtype.names or ())
    return Trace(
        start_s + rows["after_s"].astype(np.float64),
        rows["score"].astype(np.float32),
        rows["detected"],
        rows["sounded"],
        rows["working"],
        rows["movement_mg"].astype(np.float32),
        (rows["window_score"] if stored else np.full(len(rows), np.nan)).astype(np.float32),
        sensors=sensors,
    )


def _worked(trace: Trace) -> Sensors:
    return those(trace.sensors, trace.working.any(axis=0))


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
