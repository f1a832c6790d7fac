"""What a whole recording holds."""

from dataclasses import dataclass

import numpy as np

from glocal.recordings.recording import Recording
from glocal.signals.samples import FREEZE, MAX_GAP_S, UNKNOWN, Samples


@dataclass(frozen=True)
class SensorSummary:
    missing_share: float
    unchanging_share: float
    """Of samples that repeat the one before on every axis. Near 1, the sensor is dead or saturated."""

    peak_g: float


@dataclass(frozen=True)
class Summary:
    name: str
    patient: str
    formats: list[str]
    rate_hz: float
    """Of the fastest file, if there are several."""

    unit: str
    sensors: list[str]
    columns: dict[str, list[str]]
    samples: int
    start_s: float
    start_utc: float | None
    """Unix seconds at the first sample."""

    duration_s: float
    """Elapsed time, gaps included."""

    gaps: int
    gap_s: float
    labelled_s: float
    frozen_s: float
    episodes: int
    signals: dict[str, SensorSummary]
    problems: list[str]
    """Why detection would refuse it."""


def summarise(recording: Recording) -> Summary:
    sensors = recording.sensors or ("unnamed",)
    counts = dict.fromkeys(("samples", "gaps", "labelled", "frozen", "episodes"), 0)
    missing, unchanging, peak_g = np.zeros((3, len(sensors)))
    start_s = elapsed_s = gap_s = 0.0
    last = Samples.empty(sensors)
    for chunk in recording.chunks():
        start_s = start_s if len(last) else float(chunk.time_s[0])
        joined = Samples.concatenate([last, chunk])
        steps_s = np.diff(joined.time_s)
        is_gap = (steps_s > max(MAX_GAP_S, 1.5 / recording.rate_hz)) | (steps_s < 0)
        elapsed_s += float(steps_s.clip(0).sum())
        gap_s += float(steps_s[is_gap].clip(0).sum())
        frozen = joined.label == FREEZE
        onsets = frozen & np.append(not len(last), ~frozen[:-1] | is_gap)
        found = (np.ones(len(chunk)), is_gap, chunk.label != UNKNOWN, chunk.label == FREEZE, onsets)
        counts = {name: counts[name] + int(rows.sum()) for name, rows in zip(counts, found, strict=True)}
        missing += np.isnan(chunk.accel_g).any(axis=2).sum(axis=0)
        unchanging += (joined.accel_g[1:] == joined.accel_g[:-1]).all(axis=2).sum(axis=0)
        peak_g = np.fmax(peak_g, np.fmax.reduce(np.linalg.norm(chunk.accel_g, axis=2)))
        last = chunk[-1:]

    columns = _columns(recording)
    shares = np.round([missing / counts["samples"], unchanging / counts["samples"], peak_g], 3).T.tolist()
    return Summary(
        name=recording.name,
        patient=recording.patient,
        formats=[track.format for track in recording.tracks],
        rate_hz=max(track.clock.rate_hz for track in recording.tracks),
        unit=recording.unit,
        sensors=list(columns),
        columns=columns,
        samples=counts["samples"],
        start_s=start_s,
        start_utc=None if recording.start_utc is None else recording.start_utc + start_s,
        duration_s=round(elapsed_s + 1 / recording.rate_hz, 3),
        gaps=counts["gaps"],
        gap_s=round(gap_s, 3),
        labelled_s=round(counts["labelled"] / recording.rate_hz, 3),
        frozen_s=round(counts["frozen"] / recording.rate_hz, 3),
        episodes=counts["episodes"],
        signals={name: SensorSummary(*shares[sensors.index(name)]) for name in columns},
        problems=[objection for track in recording.tracks for objection in track.objections],
    )


def _columns(recording: Recording) -> dict[str, list[str]]:
    """The x, y and z of each sensor, by name or else by number."""
    return {
        found.sensor or "unnamed": [track.layout.name_of(at) for at in found.indices]
        for track in recording.tracks
        for found in track.accelerometers
    }
