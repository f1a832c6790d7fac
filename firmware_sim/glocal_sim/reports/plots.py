"""Methods side by side, agreement, and bytes sent against raw bytes."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, Final, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator, PercentFormatter

from glocal.arrays import Bools, Floats
from glocal.programs.console import printable
from glocal.reports.palette import BLUE, GREEN, IDLE, INK, ORANGE, PURPLE, SOFT, VERMILION
from glocal.reports.style import NARROW_IN, styled
from glocal_sim.evaluation.agreement import Agreement
from glocal_sim.evaluation.grid import Grid
from glocal_sim.evaluation.results import Result

ROC_POINTS: Final = 200
NAMES_AN_INCH: Final = 6
_NAME_LENGTH = 14
_OUTCOMES = {"percent_frozen": ("Percent time frozen", "points"), "episodes": ("Episodes", "episodes")}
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
def draw_methods(results: Sequence[Result]) -> dict[str, Figure]:
    curve, false, needless = (_panel() for _ in range(3))
    curve.plot([0, 1], [0, 1], color=IDLE, linewidth=0.8)
    keys = []
    for rank, (result, (colour, marker, dashes)) in enumerate(zip(results, cycle(_LOOKS))):
        look: dict[str, Any] = {"c": colour, "ls": dashes, "lw": 1.4 if rank else 2, "zorder": 9 - rank}
        if result.mean.pooled["auc"] is not None:
            pooled = Grid.concatenate(result.grids.values())
            curve.plot(*roc(pooled.frozen, pooled.score), **look)
        for axes, cost in ((false, "false_per_hour"), (needless, "needless_cue")):
            points = np.array([(at[cost], at["caught"]) for at in result.mean.by_sensitivity.values()], float)
            (key,) = axes.plot(*points.T, marker=marker, markersize=3.5, **look)
            used = np.array([result.mean.pooled[cost], result.mean.pooled["caught"]], float)
            axes.plot(
                *used, marker=marker, markersize=8, markerfacecolor="white", markeredgewidth=1.8, **look
            )
        keys.append(key)
    curve.set(
        title="ROC", xlabel="Other time above the threshold", ylabel="Frozen time above it", xlim=(-0.01, 1)
    )
    false.set(title="Caught against false cues", xlabel="False cues an hour", ylabel="Episodes caught")
    needless.set(
        title="Caught against needless cue", xlabel="Unfrozen time with the cue on", ylabel="Episodes caught"
    )
    for axes in (false, needless):
        axes.set_xlim(left=0)
    for axes in (curve, false, needless):
        axes.set_ylim(0, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (curve, needless):
        axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    curve.legend(keys, [result.method for result in results], loc="lower right", handlelength=3)
    return _by_title([curve, false, needless])


@styled()
def draw_agreement(ours: Agreement | None, raters: Agreement | None) -> dict[str, Figure]:
    """Bland-Altman plots: each patient's difference against the mean of the two figures."""
    comparisons = [
        (ours, "Glocal less labels", "", BLUE),
        (raters, "Second rater less first", ", between raters", VERMILION),
    ]
    panels = []
    for agreement, difference, suffix, colour in comparisons:
        if agreement is None:
            continue
        for outcome, (title, unit) in _OUTCOMES.items():
            rated, found = np.array(
                [(own[f"rated_{outcome}"], own[outcome]) for own in agreement.patients.values()]
            ).T
            axes = _panel()
            axes.axhline(0, color=IDLE, linewidth=0.8)
            for line, dashes in (("bias", "-"), ("lower_limit", "--"), ("upper_limit", "--")):
                if (level := agreement.figures[f"{line}_{outcome}"]) is not None:
                    axes.axhline(level, color=INK, linewidth=1, linestyle=dashes)
            axes.plot((rated + found) / 2, found - rated, "o", color=colour, markersize=5, alpha=0.75)
            axes.set(title=title + suffix, xlabel="Mean of the two", ylabel=f"{difference}, {unit}")
            panels.append(axes)
    return _by_title(panels)


def _panel() -> Axes:
    """Fixed margins, since a layout engine would draw each plot twice."""
    axes = Figure((NARROW_IN, 3.1)).add_axes((0.2, 0.15, 0.74, 0.76))
    axes.grid()
    return axes


def _by_title(panels: Iterable[Axes]) -> dict[str, Figure]:
    return {axes.get_title("left"): cast(Figure, axes.figure) for axes in panels}


@styled()
def draw_bytes(raw_bytes: Mapping[str, int], sent_bytes: Mapping[str, int], width_in: float) -> Figure:
    figure = Figure((width_in, 2.8), layout="constrained")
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
    if len(places) <= NAMES_AN_INCH * (width_in - 0.5):
        names = [_short(printable(patient)) for patient in sent_bytes]
        crowded = len(names) * max(map(len, names)) > 10 * (width_in - 1)
        axes.set_xticks(places, names, rotation=90 if crowded else 0)
    figure.legend(loc="outside upper left", ncols=2 if width_in > NARROW_IN else 1, borderaxespad=0)
    return figure


def _short(name: str) -> str:
    return name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 5]}…{name[-4:]}"
