"""The wearer's days at a glance."""

from collections.abc import Sequence
from typing import Final

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from glocal.reports.style import BLUE, GREEN, IDLE, INK, ORANGE, PURPLE, VERMILION, WIDTH_IN, styled
from glocal_edge.report.days import Day, Tally

LEAST_MONITORED_S: Final = 60
"""An hour with less has no colour: a few seconds could make it 100%."""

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


@styled()
def draw_days(days: Sequence[Day]) -> Figure:
    """For each date: the percent of time frozen in each hour, and what became of the recorded time."""
    figure = Figure((WIDTH_IN, 1.35 + 0.22 * len(days)), layout="constrained")
    hours, uses = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    rows = np.arange(len(days))

    percent = np.array([[_percent(day.hours.get(hour)) for hour in range(24)] for day in days])
    shades = LinearSegmentedColormap.from_list("frozen", ["#e3f0f8", BLUE, "#062b45"])
    hours.patch.set(hatch="////", edgecolor="#d5dbe1")
    top = max(np.nan_to_num(percent).max(), 1)
    edges = (np.arange(25), np.arange(len(days) + 1) - 0.5)
    mesh = hours.pcolor(
        *edges, np.ma.masked_invalid(percent), cmap=shades, vmin=0, vmax=top, ec="white", lw=1
    )
    hours.set_xticks(range(0, 25, 3), [f"{hour:02}:00" for hour in range(0, 25, 3)])
    hours.set_yticks(rows, [f"{day.date:%a %d %b}" for day in days])
    hours.set(title="Time frozen, as detected", xlim=(0, 24), ylim=(len(days) - 0.5, -0.5))
    figure.colorbar(
        mesh, ax=hours, location="bottom", fraction=0.5, shrink=0.5, aspect=30, format=PercentFormatter()
    ).outline.set_visible(False)

    reached_h = np.zeros(len(days))
    for kind, (_, colour, hatch) in _USES.items():
        use_h = np.array([day.total.seconds[kind] for day in days]) / 3600
        uses.barh(rows, use_h, 0.75, reached_h, color=colour, hatch=hatch, edgecolor="white", linewidth=0)
        reached_h += use_h
    uses.set(title="Hours recorded")
    uses.grid(axis="x")
    keys = [
        Patch(fc=colour, hatch=hatch, ec="white", lw=0, label=name) for name, colour, hatch in _USES.values()
    ]
    figure.legend(handles=keys, loc="lower right", ncols=2, columnspacing=1)
    for axes in (hours, uses):
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_color(IDLE)
    return figure


@styled()
def draw_lengths(total: Tally) -> Figure:
    """Detected and labelled episodes are counted apart, since they come from different amounts of time."""
    kinds = {"frozen": ("Detected episodes", BLUE), "labelled_frozen": ("Labelled episodes", VERMILION)}
    shown = [kind for kind in kinds if total.episodes_s[kind]]
    figure = Figure((WIDTH_IN, 1.9), layout="constrained")
    for axes, kind in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        title, colour = kinds[kind]
        counts = np.histogram(np.round(total.episodes_s[kind], 3), _LENGTHS_S)[0]
        axes.bar_label(axes.barh(_LENGTH_NAMES, counts, 0.7, color=colour), fmt="{:,.0f}", padding=3)
        axes.set(title=title, xticks=[], xlim=(0, counts.max() * 1.12))
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines["bottom"].set_visible(False)
    return figure


def _percent(hour: Tally | None) -> float:
    if hour is None or hour.seconds["monitored"] < LEAST_MONITORED_S:
        return np.nan
    return hour.percent("frozen", "monitored") or 0.0
