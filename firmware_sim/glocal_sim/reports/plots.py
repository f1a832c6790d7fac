"""Methods side by side, and bytes sent against raw bytes."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Final

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator, PercentFormatter

from glocal.arrays import Bools, Floats
from glocal.programs.console import printable
from glocal.reports.style import BLUE, GREEN, IDLE, INK, ORANGE, PURPLE, SOFT, VERMILION, WIDTH_IN, styled
from glocal_sim.evaluation.grid import Grid
from glocal_sim.evaluation.results import Result

ROC_POINTS: Final = 200
MAX_NAMES: Final = 60
_NAME_LENGTH = 14
_LOOKS = (
    (BLUE, "o", "-"),
    (VERMILION, "s", "--"),
    (GREEN, "^", "-."),
    (PURPLE, "D", ":"),
    (ORANGE, "v", (0, (6, 2))),
    (INK, "P", (0, (1, 3))),
)


def roc(frozen: Bools, score: Floats) -> tuple[Floats, Floats]:
    """The shares of other and of frozen decisions above each threshold. A missing score ranks lowest."""
    level = np.unique(-np.nan_to_num(score, nan=-np.inf), return_inverse=True)[1]
    free, hit = (np.append(0, np.bincount(level, kind).cumsum()) / kind.sum() for kind in (~frozen, frozen))
    # Evenly along the curve, keeping both ends of any long straight piece.
    steps = np.diff((free + hit) * ROC_POINTS // 2) > 0
    kept = np.append(True, steps) | np.append(steps, True)
    return free[kept], hit[kept]


@styled()
def draw_methods(results: Sequence[Result]) -> Figure:
    figure = Figure((WIDTH_IN, 3.35), layout="constrained")
    curve, false, needless = figure.subplots(1, 3)
    curve.plot([0, 1], [0, 1], color=IDLE, linewidth=0.8)
    keys = []
    for rank, (result, (colour, marker, dashes)) in enumerate(zip(results, cycle(_LOOKS))):
        look = {"color": colour, "linestyle": dashes, "linewidth": 1.4 if rank else 2, "zorder": 9 - rank}
        if result.pooled["auc"] is not None:
            pooled = Grid.concatenate(result.grids.values())
            curve.plot(*roc(pooled.frozen, pooled.score), **look)
        for axes, cost in ((false, "false_per_hour"), (needless, "needless_cue")):
            points = np.array([(at[cost], at["caught"]) for at in result.by_sensitivity.values()], float)
            (key,) = axes.plot(*points.T, marker=marker, markersize=3.5, **look)
            used = np.array([result.pooled[cost], result.pooled["caught"]], float)
            axes.plot(
                *used, marker=marker, markersize=8, markerfacecolor="white", markeredgewidth=1.8, **look
            )
        keys.append(key)
    curve.set(
        title="ROC", xlabel="Other time above the threshold", ylabel="Frozen time above it", xlim=(-0.01, 1)
    )
    false.set(title="Caught against false cues", xlabel="False cues an hour", ylabel="Episodes caught")
    needless.set(title="Caught against needless cue", xlabel="Unfrozen time with the cue on")
    for axes in (false, needless):
        axes.set_xlim(left=0)
    for axes in (curve, false, needless):
        axes.set_ylim(0, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid()
    for axes in (curve, needless):
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    names = [result.method for result in results]
    figure.legend(keys, names, loc="outside upper left", ncols=len(keys), handlelength=3, borderaxespad=0)
    return figure


@styled()
def draw_bytes(raw_bytes: Mapping[str, int], sent_bytes: Mapping[str, int]) -> Figure:
    figure = Figure((WIDTH_IN, 2.8), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(sent_bytes))
    raw, sent = (
        np.array([(raw_bytes[patient], size) for patient, size in sent_bytes.items()], float).clip(1).T
    )
    axes.vlines(places, sent, raw, color=IDLE, zorder=1)
    axes.plot(places, raw, "s", color=SOFT, label="Raw samples, which stay on the gateway")
    axes.plot(places, sent, "o", color=BLUE, label="Sent to the hub")
    decades = (
        10 ** np.floor(np.log10(min(sent.min(), raw.min()))),
        10 ** np.ceil(np.log10(max(sent.max(), raw.max())) + 0.01),
    )
    axes.set(yscale="log", xlim=(-0.6, len(places) - 0.4), ylim=decades, xticks=[])
    axes.yaxis.set(major_formatter=EngFormatter("B"), minor_locator=NullLocator())
    axes.grid(axis="y")
    if len(places) <= MAX_NAMES:
        names = [_short(printable(patient)) for patient in sent_bytes]
        crowded = len(names) * max(map(len, names)) > 90
        axes.set_xticks(places, names, rotation=90 if crowded else 0)
    figure.legend(loc="outside upper left", ncols=2, borderaxespad=0)
    return figure


def _short(name: str) -> str:
    return name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 5]}…{name[-4:]}"
