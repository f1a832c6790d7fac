"""What the steps of a clock say: the rate of the samples, and how far each reading can be trusted."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from glocal.arrays import Bools, Floats, Ints
from glocal.signals.samples import MAX_GAP_S, MIN_RATE_HZ

RATE_TOLERANCE = 0.05
"""How far a device's true rate may be from the one that it was set to."""

SLOWEST_HZ = MIN_RATE_HZ * (1 - RATE_TOLERANCE)


@dataclass(frozen=True)
class Pace:
    per_tick: float
    """Samples for each tick of the clock."""

    steady: bool = False
    resolution: float = 0.0
    """If not 0, the ticks to which readings are rounded, which is too coarse for the samples."""

    burst: float = 0.0
    """If not 0, readings come in bursts, this many ticks apart."""

    @property
    def doubt(self) -> int:
        """Orders clocks, the best first."""
        return 2 if self.burst or self.resolution else int(not self.steady)


def pace_of(readings: Floats, ticks_per_s: float | None, enough_rows: int) -> Pace | None:
    """None if they do not advance. A clock that ticks with every sample is judged on `enough_rows`."""
    steps = np.diff(readings)
    rises = steps[steps > 0]
    if len(rises) <= np.count_nonzero(steps < 0):
        return None
    tick = _rounded_to(readings, rises, ticks_per_s)
    if (long := _long_steps(steps)) is not None:
        # A clock in whole seconds steps by its tick. Arrival times step by many, and unevenly.
        if tick and np.mean(steps[long] < 1.5 * tick) >= 0.5:
            return Pace(_rate_between(readings, long + 1, jitter=0.02), resolution=tick)
        return Pace(_rate_between(readings, long, jitter=0.4), burst=median(steps[long]))

    readings, steps = readings[:enough_rows], steps[: enough_rows - 1]
    per_tick = sampling_rate(readings, MAX_GAP_S * (ticks_per_s or 0.0))
    if per_tick is None:
        return None
    steady = bool(is_steady(steps[None])[0])
    if (
        tick
        and per_tick * tick > 0.3
        and (evenly := _rate_if_only_rounded(readings, tick, ticks_per_s, steady))
    ):
        return Pace(evenly, resolution=tick)
    return Pace(per_tick, steady)


def sampling_rate(time: Floats, gap: float = MAX_GAP_S) -> float | None:
    """Samples per unit of elapsed time, leaving out gaps; None if time does not advance."""
    steps = np.diff(time)
    if np.count_nonzero(steps > 0) <= np.count_nonzero(steps < 0):
        return None
    return float(local_rates(steps[None], gap)[0])


def local_rates(steps: Floats, gap: float = MAX_GAP_S) -> Floats:
    """The rate of each row of steps, which has shape (stretches, steps)."""
    usual = _usual(steps)
    # On a steady clock a long step is a lost sample. On a jittery one, short steps make up for it.
    longest = np.where(is_steady(steps)[:, None], 1.6 * usual, np.maximum(gap, 5 * usual))
    counted = (steps >= -usual) & (steps <= longest)
    return np.asarray(counted.sum(axis=1) / np.maximum((steps * counted).sum(axis=1), 1e-30))


def is_steady(steps: Floats) -> Bools:
    usual = _usual(steps)
    short, long = np.abs(steps) < 0.7 * usual, (steps > 1.6 * usual) & (steps < 5 * usual)
    return np.asarray(short.sum(axis=1) <= np.maximum(0.02 * steps.shape[1], 0.25 * long.sum(axis=1)))


def median(values: ArrayLike) -> float:
    """NumPy's own imports its masked arrays, which takes longer than reading a short file."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def tidy(rate_hz: float) -> float:
    """Times rounded to a millisecond make 64 Hz read as 63.99."""
    whole = float(round(rate_hz))
    return whole if math.isclose(rate_hz, whole, rel_tol=1e-3) else float(f"{rate_hz:.4g}")


def _usual(steps: Floats) -> Floats:
    """The median of each row's steps forward, as a column."""
    forward = np.count_nonzero(steps > 0, axis=1)[:, None]
    return np.take_along_axis(np.sort(steps), steps.shape[1] - 1 - forward // 2, axis=1)


def _rounded_to(readings: Floats, rises: Floats, ticks_per_s: float | None) -> float:
    """The power of ten, in seconds or else in ticks, of which every step is a whole number; or 0."""
    unit = ticks_per_s or 1.0
    tick = unit * 10.0 ** math.floor(math.log10(rises.min() / unit) + 0.02)
    slack = max(1e-3, 4 * np.spacing(np.abs(readings).max()) / tick)
    return tick if slack < 0.1 and np.abs(rises / tick - np.rint(rises / tick)).max() < slack else 0.0


def _long_steps(steps: Floats) -> Ints | None:
    """Where a clock moves on, if it stands nearly still for half of its rows or more."""
    if np.mean(steps == 0) >= 0.95:
        return np.flatnonzero(steps > 0) if np.count_nonzero(steps > 0) >= 2 else None
    forward = steps[steps >= 0]
    if forward.min() >= 0.4 * forward.mean():
        return None
    # Gaps would swell a plain mean, so take the median of the means of several stretches.
    mean = median([part.mean() for part in np.array_split(forward, max(min(len(forward) // 100, 9), 1))])
    long = np.flatnonzero(steps > mean)
    return long if len(long) >= 3 and np.mean(forward < 0.4 * mean) >= 0.45 else None


def _rate_between(readings: Floats, rows: Ints, jitter: float) -> float:
    """From the rows at which the clock moves on. Jittery ones are compared further apart."""
    for apart in (1, 4, 16, 64):
        counts, spans = rows[apart:] - rows[:-apart], readings[rows[apart:]] - readings[rows[:-apart]]
        rates = counts / np.where(spans > 0, spans, np.inf)
        usual = np.sort(rates)[len(rates) // 2]
        near = np.abs(rates - usual) <= RATE_TOLERANCE * usual
        if near.mean() >= 0.7 or len(rows) < 8 * apart:
            break
    # That rough rate tells losses from jitter, which then cancels over the rest.
    counts, spans = np.diff(rows), np.diff(readings[rows])
    whole = np.abs(spans * usual - counts) < jitter * median(counts) + 1
    # A burst may be cut short by the gap or the end that follows it.
    whole[:-1] &= whole[1:]
    whole[-1] &= len(whole) < 8
    return float(counts[whole].sum() / spans[whole].sum()) if whole.any() else float(usual)


def _rate_if_only_rounded(
    readings: Floats, tick: float, ticks_per_s: float | None, steady: bool
) -> float | None:
    """80 Hz in hundredths looks like 100 Hz with losses, but its long steps come far too evenly."""
    apart = min(64, len(readings) // 4)
    spans = np.rint((readings[apart:] - readings[:-apart]) / tick) if apart else np.empty(0)
    steps = np.rint(np.diff(readings) / tick)
    if not apart or np.mean(steps != median(steps)) < 0.03:
        return None
    middle = math.floor(median(spans))
    neighbours = [(spans == low) | (spans == low + 1) for low in (middle, middle - 1)]
    even = max(neighbours, key=np.count_nonzero)
    if even.mean() < 0.8 or spans[even].mean() <= 0:
        return None
    per_tick = float(apart / spans[even].mean() / tick)
    # Losing every seventh sample is as even, but leaves a rate that no device is set to.
    rate_hz = per_tick * (ticks_per_s or 100 * tick)
    usual = any(math.isclose(rate_hz, round(rate_hz / unit) * unit, rel_tol=2e-3) for unit in (2, 5, 6.4))
    return per_tick if usual or not steady else None
