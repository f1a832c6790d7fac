"""The timeline: signal, score, cues and labels in lanes, on one axis of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Final

import numpy as np

from glocal.arrays import Floats
from glocal.features.windows import HOP_S
from glocal.reports.envelope import Envelope
from glocal.reports.palette import BLUE, IDLE, INK, LINE, SOFT, VERMILION
from glocal.signals.samples import RATE_HZ
from glocal.signals.spans import NO_SPANS, Spans, clipped, joined

COLUMNS: Final = 900
"""The steps of time across a timeline. This bounds its size, however long the recording."""

HEIGHT: Final = 100

_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_DAY_S = 86_400


def elapsed(time_s: float) -> str:
    if round(time_s) < 0:
        return f"-{elapsed(-time_s)}"
    minutes, seconds = divmod(round(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


@dataclass(frozen=True)
class TimeAxis:
    start_s: float
    end_s: float
    title: str

    zero_s: float = 0.0
    """Ticks fall a round time after this."""

    tell: Callable[[float], str] = elapsed
    """A tick's text, from the seconds since `zero_s`."""

    @property
    def step_s(self) -> float:
        return max((self.end_s - self.start_s) / COLUMNS, 1 / RATE_HZ)


@dataclass(frozen=True, eq=False)
class Band:
    """A lane that marks when something was so."""

    name: str
    spans: Spans
    colour: str = BLUE

    known: Spans = field(default_factory=NO_SPANS.copy)
    """Drawn in grey behind: when it could have been so. The rest stays blank."""


@dataclass(frozen=True, eq=False)
class Timeline:
    axis: TimeAxis
    signal_name: str
    signal_g: Envelope
    score: Envelope
    bands: Sequence[Band]
    frozen: Spans
    labelled: Spans


@dataclass(frozen=True)
class Lane:
    name: str

    shapes: Sequence[tuple[str, str]]
    """From back to front, a colour and an SVG path in a box `COLUMNS` wide and `HEIGHT` high."""

    scale: Sequence[str] = ()
    """A curve's values, evenly from the top to the bottom. A band has none."""


@dataclass(frozen=True)
class Drawing:
    """What the `timeline` macro lays out. Only the shapes stretch, so the text is as large on a phone."""

    lanes: Sequence[Lane]

    ticks: Sequence[tuple[float, str]]
    """How far across, from 0 to 1, and the text."""

    axis_title: str
    box: str = f"0 0 {COLUMNS} {HEIGHT}"


def draw_timeline(timeline: Timeline) -> Drawing:
    axis = timeline.axis
    behind = ("#fbe6d5", _bars(axis, timeline.frozen))
    lanes = [_signal(axis, timeline.signal_name, timeline.signal_g, behind)]
    if np.isfinite(timeline.score.high).any():
        lanes.append(_score(axis, timeline.score, behind))
    lanes += [
        Lane(band.name, [(LINE, _bars(axis, band.known)), (band.colour, _bars(axis, band.spans))])
        for band in (Band("Labelled freeze", timeline.frozen, VERMILION, timeline.labelled), *timeline.bands)
        if len(band.spans) or len(band.known)
    ]
    return Drawing(lanes, _ticks(axis), axis.title)


def _signal(axis: TimeAxis, name: str, signal_g: Envelope, behind: tuple[str, str]) -> Lane:
    signal_g = signal_g.coarsened(axis.step_s)
    peaks_g = signal_g.high[np.isfinite(signal_g.high)]
    # One knock on the sensor must not flatten the rest.
    peak_g = np.quantile(peaks_g, 0.99) if len(peaks_g) else 1.0
    top_g = np.ceil(peak_g) if peak_g > 1 else max(np.ceil(peak_g * 10) / 10, 0.1)
    return Lane(name, [behind, (SOFT, _curve(axis, signal_g, 0, top_g))], [f"{top_g:g} g", "0"])


def _score(axis: TimeAxis, score: Envelope, behind: tuple[str, str]) -> Lane:
    score = score.coarsened(max(axis.step_s, HOP_S))
    reach = max(float(np.nanmax(np.abs([score.low, score.high]))), 1e-3)
    text = f"{reach:.2g}" if reach < 10 else f"{reach:.0f}"
    shapes = [behind, (IDLE, f"M0 {HEIGHT // 2}H{COLUMNS}"), (INK, _curve(axis, score, -reach, reach))]
    return Lane("Score", shapes, [f"+{text}", "0", f"\N{MINUS SIGN}{text}"])


def _curve(axis: TimeAxis, envelope: Envelope, bottom: float, top: float) -> str:
    """The envelope as filled shapes, broken wherever there is no data."""
    envelope = envelope[np.isfinite(envelope.high)]
    x = np.rint(COLUMNS * _across(axis, envelope.time_s)).astype(int)
    low, high = (
        np.rint(np.interp(values, [bottom, top], [HEIGHT, 0])).astype(int)
        for values in (envelope.low, envelope.high)
    )
    gaps = np.flatnonzero(np.diff(envelope.time_s) > 2 * max(axis.step_s, HOP_S)) + 1
    shapes = []
    for rows in np.split(np.arange(len(x)), gaps) if len(x) else ():
        outline = np.column_stack([np.append(x[rows], x[rows[::-1]]), np.append(high[rows], low[rows[::-1]])])
        steps = np.diff(outline, axis=0).ravel().tolist()
        shapes.append(f"M{outline[0, 0]} {outline[0, 1]}l{' '.join(map(str, steps))}z")
    return "".join(shapes)


def _bars(axis: TimeAxis, spans: Spans) -> str:
    """A bar for each span. Its outline keeps one that is shorter than a column in sight."""
    ends = COLUMNS * _across(axis, joined([clipped(spans, axis.start_s, axis.end_s)], axis.step_s))
    return "".join(f"M{left:.1f} 0v{HEIGHT}H{right:.1f}V0z" for left, right in ends.tolist())


def _ticks(axis: TimeAxis) -> list[tuple[float, str]]:
    length_s = axis.end_s - axis.start_s
    tick_s = next(
        (tick_s for tick_s in _TICKS_S if length_s <= 8 * tick_s), np.ceil(length_s / 8 / _DAY_S) * _DAY_S
    )
    first_s = np.ceil((axis.start_s - axis.zero_s) / tick_s) * tick_s
    ticks_s = np.arange(first_s, axis.end_s - axis.zero_s + 1e-3, tick_s)
    across = _across(axis, ticks_s + axis.zero_s)
    return list(zip(across.tolist(), map(axis.tell, ticks_s.tolist()), strict=True))


def _across(axis: TimeAxis, time_s: Floats) -> Floats:
    return (time_s - axis.start_s) / (axis.end_s - axis.start_s)
