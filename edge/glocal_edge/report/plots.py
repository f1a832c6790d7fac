"""The wearer's days at a glance."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from glocal.reports.palette import BLUE, GREEN, IDLE, INK, ORANGE, PURPLE, VERMILION
from glocal.reports.style import NARROW_IN, styled
from glocal_edge.report.days import Day, Tally

_USES = {
    "monitored": ("Monitored", GREEN, ""),
    "unscored": ("Unscored", ORANGE, "...."),
    "not_worn": ("Not worn", PURPLE, "////"),
    "not_working": ("Not working", INK, ""),
}
_LENGTHS_S = (0, 2, 5, 10, 20, 30, 60, np.inf)
_LENGTH_NAMES = (
    "under 2 s",
    "2 to 5 s",
    "5 to 10 s",
    "10 to 20 s",
    "20 to 30 s",
    "30 to 60 s",
    "60 s or more",
)
_ROW_IN = 0.2
_BELOW_IN = 0.75
"""Room for the ticks and the key, however few the rows."""


@styled()
def draw_hours(days: Sequence[Day]) -> Figure:
    """For each date, the percent of time frozen in each hour."""
    figure, axes = _by_date(days, "Time frozen in each hour")
    percent = np.array([[_percent(day.hours.get(hour)) for hour in range(24)] for day in days])
    shades = LinearSegmentedColormap.from_list("frozen", ["#e3f0f8", BLUE, "#062b45"])
    axes.patch.set(hatch="////", edgecolor="#d5dbe1")
    top = max(np.nan_to_num(percent).max(), 1)
    edges = (np.arange(25), np.arange(len(days) + 1) - 0.5)
    mesh = axes.pcolor(*edges, np.ma.masked_invalid(percent), cmap=shades, vmin=0, vmax=top, ec="white", lw=1)
    axes.set_xticks(range(0, 25, 6), [f"{hour:02}:00" for hour in range(0, 25, 6)])
    axes.set(xlim=(0, 24), ylim=(len(days) - 0.5, -0.5))
    height_in = figure.get_figheight()
    key = figure.add_axes((0.35, 0.27 / height_in, 0.47, 0.08 / height_in))
    figure.colorbar(mesh, key, orientation="horizontal", format=PercentFormatter()).outline.set_visible(False)
    return figure


@styled()
def draw_wear(days: Sequence[Day]) -> Figure:
    """For each date, what became of the recorded time."""
    unit, unit_s = (
        ("Hours", 3600) if max(day.total.seconds["recorded"] for day in days) > 3600 else ("Minutes", 60)
    )
    figure, axes = _by_date(days, f"{unit} recorded")
    reached = np.zeros(len(days))
    for kind, (_, colour, hatch) in _USES.items():
        use = np.array([day.total.seconds[kind] for day in days]) / unit_s
        axes.barh(range(len(days)), use, 0.75, reached, color=colour, hatch=hatch, edgecolor="white", lw=0)
        reached += use
    axes.grid(axis="x")
    keys = [
        Patch(fc=colour, hatch=hatch, ec="white", lw=0, label=name) for name, colour, hatch in _USES.values()
    ]
    figure.legend(handles=keys, loc="lower right", ncols=2, columnspacing=1, borderaxespad=0.2)
    return figure


@styled()
def draw_lengths(total: Tally) -> dict[str, Figure]:
    """Detected and labelled episodes are counted apart, since they come from different amounts of time."""
    kinds = {"frozen": ("Detected episodes", BLUE), "labelled_frozen": ("Labelled episodes", VERMILION)}
    figures = {}
    for kind, (title, colour) in kinds.items():
        if total.episodes_s[kind]:
            figures[title] = Figure((NARROW_IN, 1.7), layout="constrained")
            axes = figures[title].subplots()
            counts = np.histogram(np.round(total.episodes_s[kind], 3), _LENGTHS_S)[0]
            axes.bar_label(axes.barh(_LENGTH_NAMES, counts, 0.7, color=colour), fmt="{:,.0f}", padding=3)
            axes.set(title=title, xticks=[], xlim=(0, counts.max() * 1.2))
            axes.invert_yaxis()
            axes.tick_params(length=0)
            axes.spines["bottom"].set_visible(False)
    return figures


def _by_date(days: Sequence[Day], title: str) -> tuple[Figure, Axes]:
    rows_in = _ROW_IN * max(len(days), 1.5)
    height_in = _BELOW_IN + rows_in + 0.3
    figure = Figure((NARROW_IN, height_in))
    axes = figure.add_axes((0.24, _BELOW_IN / height_in, 0.69, rows_in / height_in))
    axes.set_yticks(range(len(days)), [f"{day.date:%a %d %b}" for day in days])
    axes.set(title=title, ylim=(len(days) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_color(IDLE)
    return figure, axes


def _percent(hour: Tally | None) -> float:
    percent = hour.percent("frozen", "monitored") if hour else None
    return np.nan if percent is None else percent
