"""Plots of the synthetic experiment's first split: boundaries, partitions and support vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from glocal.arrays import Bools, Floats
from glocal.lssvm.partition import kmeans_labels
from glocal.reports.palette import BLUE, VERMILION
from glocal_sim.paper.contenders import DEFAULT, LS_SVM, PARTITIONED, PUBLISHED
from glocal_sim.paper.experiment import Experiment

NEGATIVE, POSITIVE = BLUE, VERMILION
GRID_POINTS = 150


def figures(experiment: Experiment) -> dict[str, Figure]:
    """By the name of its file."""
    plots = {"boundary": _boundaries, "partitions": _partitions, "support_vectors": _support_vectors}
    return {f"{name}.png": plot(experiment) for name, plot in plots.items()}


def _boundaries(experiment: Experiment) -> Figure:
    split, methods = experiment.first_split, (LS_SVM, PUBLISHED, DEFAULT)
    figure, panels = _panels("Synthetic training rows, and each boundary in black", methods)
    across, up = np.meshgrid(*np.linspace(split.X.min(axis=0), split.X.max(axis=0), GRID_POINTS).T)
    for panel, method in zip(panels, methods, strict=True):
        scores = experiment.first_outcomes[method].model.decision_function(np.c_[across.ravel(), up.ravel()])
        _scatter(panel, split.X, split.y, size=3, opacity=0.5)
        panel.contour(across, up, scores.reshape(across.shape), [0], colors="black", linewidths=0.9)
    return _with_legend(figure, panels[0])


def _partitions(experiment: Experiment) -> Figure:
    split, count = experiment.first_split, experiment.dataset.partitions[0]
    figure, (panel,) = _panels("Synthetic training rows", [f"{count} partitions by k-means"])
    panel.scatter(*split.X.T, c=kmeans_labels(split.X, count) % 20, cmap="tab20", s=7, linewidths=0)
    panel.scatter(*split.X[split.y].T, c="black", s=2, linewidths=0, label="positive")
    return _with_legend(figure, panel)


def _support_vectors(experiment: Experiment) -> Figure:
    split, count = experiment.first_split, experiment.dataset.partitions[0]
    kept = {method: experiment.first_outcomes[method].kept for method in PARTITIONED}
    titles = [f"{method}: {len(rows):,}" for method, rows in kept.items()]
    figure, panels = _panels(f"Synthetic rows kept of {len(split.y):,} in {count} partitions", titles)
    for panel, rows in zip(panels, kept.values(), strict=True):
        panel.scatter(*split.X[split.y].T, c="0.85", s=9, linewidths=0, label="all positive rows")
        _scatter(panel, split.X[rows], split.y[rows], size=7, opacity=1)
    return _with_legend(figure, panels[0])


def _panels(title: str, titles: Sequence[str]) -> tuple[Figure, list[Any]]:
    figure = Figure((4.2 * len(titles), 5), dpi=110, layout="constrained")
    figure.suptitle(title)
    panels = list(figure.subplots(1, len(titles), sharex=True, sharey=True, squeeze=False)[0])
    for panel, name in zip(panels, titles, strict=True):
        panel.set(title=name, aspect="equal", xticks=[], yticks=[])
    return figure, panels


def _scatter(panel: Any, X: Floats, y: Bools, size: float, opacity: float) -> None:
    for rows, colour, name in ((~y, NEGATIVE, "negative"), (y, POSITIVE, "positive")):
        panel.scatter(*X[rows].T, c=colour, s=size, alpha=opacity, linewidths=0, label=name)


def _with_legend(figure: Figure, panel: Any) -> Figure:
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=3, markerscale=3)
    return figure
