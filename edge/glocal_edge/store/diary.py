"""What the service decided: a trace of every decision, and the log of episodes."""

import zlib
from dataclasses import astuple, dataclass

import numpy as np

from glocal.arrays import Bools, Floats, Table, runs
from glocal.programs.database import Database
from glocal.signals.samples import Samples
from glocal.signals.sensors import V1_SENSORS

STILL_MG = 13.0
NOT_WORN_S = 1800.0
"""Even a sleeper moves in half an hour."""

_ROW = np.dtype(
    [
        ("after_s", "<f4"),
        ("score", "<f2"),
        ("detected", "?"),
        ("sounded", "?"),
        ("working", "?", len(V1_SENSORS)),
        ("movement_mg", "<f2"),
    ]
)


@dataclass(frozen=True, eq=False)
class Trace(Table):
    """One row a decision. It outlives the unlabelled samples that it came from."""

    time_s: Floats
    score: Floats
    """NaN if unknown. Stored to three digits."""

    detected: Bools
    sounded: Bools
    """False where the cue was muted, past its maximum length or in the baseline period."""

    working: Bools
    """(n, 3) by sensor."""

    movement_mg: Floats
    """That of the minute around the decision, which tells worn from not worn."""


def movement_mg(samples: Samples) -> float:
    """The largest standard deviation of any axis, within the range of a float16."""
    accel_g = samples.accel_g.reshape(len(samples), -1)
    present = np.isfinite(accel_g).any(axis=0)
    return min(60_000, 1000 * float(np.nanstd(accel_g[:, present].astype(float), axis=0).max(initial=0)))


def not_worn(trace: Trace) -> Bools:
    """The decisions in long spells of stillness, as of a sensor left on a table."""
    lying = np.zeros(len(trace), bool)
    for start, stop in runs(trace.movement_mg < STILL_MG):
        lying[start:stop] = trace.time_s[stop - 1] - trace.time_s[start] >= NOT_WORN_S
    return lying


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


def add_trace(db: Database, recording: int, trace: Trace) -> None:
    start_s, end_s = float(trace.time_s[0]), float(trace.time_s[-1])
    rows = np.empty(len(trace), _ROW)
    for name, column in zip(_ROW.fields or (), (trace.time_s - start_s, *astuple(trace)[1:]), strict=True):
        rows[name] = column
    db.rows(
        "INSERT INTO traces VALUES (?, ?, ?, ?)", recording, start_s, end_s, zlib.compress(rows.tobytes())
    )


def read_trace(db: Database, recording: int, start_s: float = -np.inf, end_s: float = np.inf) -> Trace:
    """The decisions from `start_s` up to `end_s`, on the recording's clock."""
    stored = db.stream(
        """SELECT start_s, data FROM traces
           WHERE recording = ? AND end_s >= ? AND start_s < ? ORDER BY start_s""",
        recording,
        start_s,
        end_s,
    )
    parts = [_unpack(first_s, zlib.decompress(data)) for first_s, data in stored]
    trace = Trace.concatenate([_unpack(0, b""), *parts])
    return trace[(trace.time_s >= start_s) & (trace.time_s < end_s)]


def trace_days(db: Database, recording: int) -> list[int]:
    """The spans of 86,400 s on the recording's clock that hold decisions, numbered from its time 0."""
    edges_s = db.rows("SELECT start_s, end_s FROM traces WHERE recording = ?", recording)
    return sorted({int(edge_s // 86_400) for row in edges_s for edge_s in row})


def _unpack(start_s: float, data: bytes) -> Trace:
    rows = np.frombuffer(data, _ROW)
    return Trace(
        start_s + rows["after_s"].astype(np.float64),
        rows["score"].astype(np.float32),
        rows["detected"],
        rows["sounded"],
        rows["working"],
        rows["movement_mg"].astype(np.float32),
    )


def add_episode(db: Database, recording: int, episode: Episode) -> None:
    db.rows("INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?)", recording, *astuple(episode))


def list_episodes(db: Database) -> list[tuple[int, Episode]]:
    """Every episode with the id of its recording, oldest first."""
    rows = db.stream("SELECT * FROM episodes ORDER BY recording, start_s")
    return [
        (recording, Episode(start_s, end_s, utc, bool(synchronised), version, bool(sounded)))
        for recording, start_s, end_s, utc, synchronised, version, sounded in rows
    ]
