"""The timeline: signal, score, cues and labels in lanes, on one axis of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from glocal.arrays import Floats
from glocal.features.windows import HOP_S
from glocal.reports.envelope import Envelope
from glocal.reports.style import BLUE, IDLE, INK, LINE, SOFT, VERMILION, WIDTH_IN, styled
from glocal.signals.samples import RATE_HZ
from glocal.signals.spans import NO_SPANS, Spans, clipped, joined

COLUMNS: Final = 900
"""The steps of time across a timeline. This bounds its size, however long the recording."""

_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600)
_MAX_JOINS = 60
# In inches, which are also the units of the vertical axis.
_LEFT, _RIGHT, _BELOW, _CURVE, _BAND, _GAP = 1.15, 0.45, 0.45, 0.55, 0.11, 0.07


def elapsed(time_s: float) -> str:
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

    joins_s: Sequence[float] = ()
    """Where time was left out."""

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


@styled()
def draw_timeline(timeline: Timeline, curve_in: float = _CURVE) -> Figure:
    """All lanes share one Axes, because a report may hold dozens of timelines and each Axes is slow."""
    axis, scored = timeline.axis, bool(np.isfinite(timeline.score.high).any())
    bands = [Band("Labelled freeze", timeline.frozen, VERMILION, timeline.labelled), *timeline.bands]
    bands = [band for band in bands if len(band.spans) or len(band.known)]
    names = [timeline.signal_name, *["Score"] * scored, *(band.name for band in bands)]
    heights = np.array([curve_in] * (1 + scored) + [_BAND] * len(bands))
    total = (heights + _GAP).sum() + _GAP
    floors = total - (heights + _GAP).cumsum()

    figure = Figure((WIDTH_IN, total + _BELOW))
    width, height = figure.get_size_inches()
    axes = figure.add_axes((_LEFT / width, _BELOW / height, 1 - (_LEFT + _RIGHT) / width, total / height))
    _mark(axes, axis, timeline.frozen, floors[int(scored)] - _GAP, total - _GAP, "#fbe6d5")
    _signal(axes, axis, timeline.signal_g, floors[0], curve_in)
    if scored:
        _score(axes, axis, timeline.score, floors[1], curve_in)
    for band, floor in zip(bands, floors[1 + scored :], strict=True):
        _mark(axes, axis, band.known, floor, floor + _BAND, LINE)
        _mark(axes, axis, band.spans, floor, floor + _BAND, band.colour)
    for name, middle in zip(names, floors + heights / 2, strict=True):
        axes.text(-0.01, middle, name, ha="right", va="center_baseline")
    _frame(axes, axis, total)
    return figure


def _signal(axes: Axes, axis: TimeAxis, signal_g: Envelope, floor: float, height: float) -> None:
    signal_g = signal_g.coarsened(axis.step_s)
    peaks_g = signal_g.high[np.isfinite(signal_g.high)]
    # One knock on the sensor must not flatten the rest.
    peak_g = np.quantile(peaks_g, 0.99) if len(peaks_g) else 1.0
    top_g = np.ceil(peak_g) if peak_g > 1 else max(np.ceil(peak_g * 10) / 10, 0.1)
    _curve(axes, axis, signal_g, lambda g: floor + height * (g / top_g).clip(0, 1), SOFT)
    _scale(axes, floor + height - 0.05, f"{top_g:g} g")
    _scale(axes, floor + 0.05, "0")


def _score(axes: Axes, axis: TimeAxis, score: Envelope, floor: float, height: float) -> None:
    score = score.coarsened(max(axis.step_s, HOP_S))
    reach = max(float(np.nanmax(np.abs([score.low, score.high]))), 1e-3)
    middle = floor + height / 2
    axes.plot([0, 1], [middle, middle], color=IDLE, linewidth=0.8, dashes=(4, 3))
    _curve(axes, axis, score, lambda value: middle + height / 2 * value / reach, INK)
    _scale(axes, floor + height - 0.05, f"+{reach:.2g}" if reach < 10 else f"+{reach:.0f}")
    _scale(axes, middle, "0")


def _curve(
    axes: Axes, axis: TimeAxis, envelope: Envelope, place: Callable[[Floats], Floats], colour: str
) -> None:
    """The envelope as a filled shape, broken wherever there is no data."""
    gaps = np.flatnonzero(np.diff(envelope.time_s) > 2 * max(axis.step_s, HOP_S)) + 1
    columns = _across(axis, envelope.time_s), place(envelope.low), place(envelope.high)
    x, low, high = (np.insert(column, gaps, np.nan) for column in columns)
    axes.fill_between(x, low, high, color=colour, linewidth=0.6)


def _mark(axes: Axes, axis: TimeAxis, spans: Spans, low: float, high: float, colour: str) -> None:
    """A bar for each span. Its outline keeps one that is shorter than a column in sight."""
    left, right = _across(axis, joined([clipped(spans, axis.start_s, axis.end_s)], axis.step_s)).T
    corners = np.stack(
        np.broadcast_arrays(np.column_stack([left, left, right, right]), [low, high, high, low]), -1
    )
    axes.add_artist(
        PathPatch(Path.make_compound_path_from_polys(corners), color=colour, linewidth=0.4, zorder=0.2)
    )


def _scale(axes: Axes, height: float, text: str) -> None:
    axes.text(1.008, height, text, va="center_baseline", color=SOFT, size="small")


def _frame(axes: Axes, axis: TimeAxis, height: float) -> None:
    length_s = axis.end_s - axis.start_s
    tick_s = next(
        (tick_s for tick_s in _TICKS_S if length_s <= 10 * tick_s), np.ceil(length_s / 36_000) * 3600
    )
    first_s = np.ceil((axis.start_s - axis.zero_s) / tick_s) * tick_s
    ticks_s = np.arange(first_s, axis.end_s - axis.zero_s + 1e-3, tick_s)
    axes.set_xticks(_across(axis, ticks_s + axis.zero_s), list(map(axis.tell, ticks_s.tolist())))
    axes.set(xlim=(0, 1), ylim=(0, height), yticks=[], xlabel=axis.title)
    axes.spines["left"].set_visible(False)
    if 0 < len(axis.joins_s) <= _MAX_JOINS:
        axes.vlines(
            _across(axis, np.array(axis.joins_s)), 0, height - _GAP, color=IDLE, linewidth=0.5, zorder=0.5
        )


def _across(axis: TimeAxis, time_s: Floats) -> Floats:
    return (time_s - axis.start_s) / (axis.end_s - axis.start_s)
