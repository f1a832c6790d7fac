"""What a whole recording holds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from glocal.arrays import Floats
from glocal.recordings.pace import is_steady, local_rates, median, tidy
from glocal.recordings.recording import Recording
from glocal.recordings.timeline import Clock
from glocal.recordings.track import UNNAMED
from glocal.signals.samples import FREEZE, MAX_GAP_S, UNKNOWN, Samples

STRETCH = 100
"""Steps of the clock from which the rate of the moment is taken."""

RATE_CHANGE = 0.1
"""A rate has changed if two stretches in a row differ from it by this share."""


@dataclass(frozen=True)
class SensorSummary:
    missing_share: float
    unchanging_share: float
    """Of samples that repeat the one before on every axis. Near 1, the sensor is dead or saturated."""

    peak_g: float


@dataclass(frozen=True)
class RateChange:
    time_s: float
    rate_hz: float


@dataclass(frozen=True)
class Summary:
    name: str
    patient: str
    formats: list[str]
    rate_hz: float
    """At the start; of the fastest file, if there are several."""

    rate_changes: list[RateChange]
    unit: str
    sensors: list[str]
    columns: dict[str, list[str]]
    samples: int
    lost_samples: int
    """Those that the clock skips, a few at a time. Longer losses are gaps."""

    lost_share: float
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
    sensors = recording.sensors or (UNNAMED,)
    clocks = [_ClockLog(track.clock) for track in recording.tracks]
    chunks = recording.chunks()
    if len(clocks) == 1:
        chunks = clocks[0].watching(chunks)
    else:
        for clock, track in zip(clocks, recording.tracks, strict=True):
            sum(map(len, clock.watching(track.chunks())))

    totals = dict.fromkeys(
        ("samples", "gaps", "gap_s", "elapsed_s", "labelled_s", "frozen_s", "episodes"), 0.0
    )
    missing, unchanging, peak_g = np.zeros((3, len(sensors)))
    start_s, last = 0.0, Samples.empty(sensors)
    for chunk in chunks:
        start_s = start_s if len(last) else float(chunk.time_s[0])
        joined = Samples.concatenate([last, chunk])
        for name, amount in _amounts(joined, len(chunk), recording.rate_hz).items():
            totals[name] += amount
        # With time as the last axis, these are several times faster.
        axes_g = np.ascontiguousarray(joined.accel_g.T)
        lengths_g = np.sqrt(np.square(axes_g[..., -len(chunk) :]).sum(axis=0))
        missing += np.isnan(lengths_g).sum(axis=1)
        unchanging += (axes_g[..., 1:] == axes_g[..., :-1]).all(axis=0).sum(axis=1)
        peak_g = np.fmax(peak_g, np.fmax.reduce(lengths_g, axis=1))
        last = chunk[-1:]

    columns = _columns(recording)
    shares = np.round([missing / totals["samples"], unchanging / totals["samples"], peak_g], 3).T.tolist()
    changes, losses = zip(*(clock.changes_and_loss() for clock in clocks), strict=True)
    return Summary(
        name=recording.name,
        patient=recording.patient,
        formats=[track.format for track in recording.tracks],
        rate_hz=max(track.clock.rate_hz for track in recording.tracks),
        rate_changes=sorted((change for own in changes for change in own), key=lambda each: each.time_s),
        unit=recording.unit,
        sensors=list(columns),
        columns=columns,
        samples=int(totals["samples"]),
        lost_samples=sum(losses),
        lost_share=round(sum(losses) / (sum(losses) + sum(clock.samples for clock in clocks)), 3),
        start_s=start_s,
        start_utc=None if recording.start_utc is None else recording.start_utc + start_s,
        duration_s=round(totals["elapsed_s"] + 1 / recording.rate_hz, 3),
        gaps=int(totals["gaps"]),
        gap_s=round(totals["gap_s"], 3),
        labelled_s=round(totals["labelled_s"], 3),
        frozen_s=round(totals["frozen_s"], 3),
        episodes=int(totals["episodes"]),
        signals={name: SensorSummary(*shares[sensors.index(name)]) for name in columns},
        problems=list(dict.fromkeys(problem for track in recording.tracks for problem in track.objections)),
    )


def _amounts(joined: Samples, new: int, rate_hz: float) -> dict[str, float]:
    """Of the last `new` samples. Any one before them has been counted."""
    steps_s = np.diff(joined.time_s)
    is_gap = (steps_s > max(MAX_GAP_S + 1e-6, 1.5 / rate_hz)) | (steps_s < 0)
    lasted_s = np.append(1 / rate_hz, np.where(is_gap, 1 / rate_hz, steps_s))[-new:]
    frozen = joined.label == FREEZE
    onsets = frozen & np.append(True, ~frozen[:-1] | is_gap)
    return {
        "samples": new,
        "gaps": float(is_gap.sum()),
        "gap_s": float(steps_s[is_gap].clip(0).sum()),
        "elapsed_s": float(steps_s.clip(0).sum()),
        "labelled_s": float(lasted_s[joined.label[-new:] != UNKNOWN].sum()),
        "frozen_s": float(lasted_s[frozen[-new:]].sum()),
        "episodes": float(onsets[-new:].sum()),
    }


@dataclass
class _ClockLog:
    """For each stretch of one file: when it begins, its rate, and the samples that it lacks."""

    clock: Clock
    samples: int = 0
    stretches: list[Floats] = field(default_factory=list)

    def watching(self, chunks: Iterable[Samples]) -> Iterator[Samples]:
        time_s = np.empty(0)
        for chunk in chunks:
            self.samples += len(chunk)
            time_s = np.append(time_s, chunk.time_s)
            # The last stretch takes what is left over, so that none is short.
            if (whole := ((len(time_s) - 1) // STRETCH - 1) * STRETCH) > 0:
                self._add(time_s[:whole:STRETCH], np.diff(time_s[: whole + 1]).reshape(-1, STRETCH))
                time_s = time_s[whole:]
            yield chunk
        if len(time_s) > 1:
            self._add(time_s[:1], np.diff(time_s)[None])

    def changes_and_loss(self) -> tuple[list[RateChange], int]:
        starts_s, rates_hz, lost = np.concatenate([np.empty((3, 0)), *self.stretches], axis=1)
        changes, rate_hz = [], self.clock.rate_hz
        following_hz = np.append(rates_hz[1:], rates_hz[-1:])
        for at in np.flatnonzero(np.abs(following_hz - rates_hz) < RATE_CHANGE / 2 * rates_hz).tolist():
            if abs(rates_hz[at] - rate_hz) > RATE_CHANGE * rate_hz:
                rate_hz = median(rates_hz[at : at + 3])
                changes.append(RateChange(round(float(starts_s[at]), 3), tidy(float(f"{rate_hz:.3g}"))))
                # The stretch in which the rate changes seems to lack samples.
                lost[max(at - 1, 0) : at + 1] = 0
        return changes, max(int(lost.sum()), 0)

    def _add(self, starts_s: Floats, steps_s: Floats) -> None:
        rates_hz = local_rates(steps_s)
        # Bursts are lost whole, and smaller steps between them are only their jitter.
        counted = (steps_s >= self.clock.burst_s / 2) & (steps_s <= MAX_GAP_S + 1e-6)
        skipped = np.where(counted, np.rint(steps_s * rates_hz[:, None]) - 1, 0)
        lost = np.where(is_steady(steps_s), skipped.sum(axis=1), 0)
        self.stretches.append(np.array([starts_s, rates_hz, lost]))


def _columns(recording: Recording) -> dict[str, list[str]]:
    """The x, y and z of each sensor, by name or else by number."""
    return {
        found.sensor or UNNAMED: [track.rows.table.name_of(at) for at in found.indices]
        for track in recording.tracks
        for found in track.accelerometers
    }
