"""Every method on the same shuffled 90/10 splits, and the t-tests between them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Final

import numpy as np
from scipy.stats import ttest_rel
from sklearn import metrics
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler

from glocal.arrays import Bools, Floats, Ints
from glocal.programs.console import progress
from glocal_sim.paper import contenders
from glocal_sim.paper.contenders import DEFAULT, PUBLISHED, Outcome, Split
from glocal_sim.paper.datasets import Dataset

MEASURES: Final = {
    "accuracy": metrics.accuracy_score,
    "sensitivity": metrics.recall_score,
    "selectivity": partial(metrics.recall_score, pos_label=False),
    "precision": partial(metrics.precision_score, zero_division=0),
    "F1": partial(metrics.f1_score, zero_division=0),
    "F1 of the negative class": partial(metrics.f1_score, pos_label=False, zero_division=0),
}


@dataclass(frozen=True)
class Result:
    """One method at one number of partitions: each measure and cost, with a value a split."""

    method: str
    partitions: int | None
    values: dict[str, list[float]]


@dataclass(frozen=True)
class Difference:
    """A paired, two-sided t-test of each measure: the mean difference, and p unless that is constant."""

    method: str
    against: str
    partitions: int | None
    mean: dict[str, float]
    p: dict[str, float | None]


@dataclass(frozen=True, eq=False)
class Experiment:
    """The results, and the first split with its outcomes at the first number of partitions, for plots."""

    dataset: Dataset
    results: list[Result]
    first_split: Split
    first_outcomes: dict[str, Outcome]


def run_experiment(dataset: Dataset, splits: int, seed: int) -> Experiment:
    drawn = list(StratifiedShuffleSplit(splits, test_size=0.1, random_state=seed).split(dataset.X, dataset.y))
    values: dict[tuple[str, int | None], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    first_outcomes: dict[str, Outcome] = {}
    for train, test in progress(drawn, dataset.name, unit="split"):
        for method, partitions, outcome in _outcomes(dataset, train, test):
            first_outcomes.setdefault(method, outcome)
            for name, value in _figures(outcome, dataset, train, test).items():
                values[method, partitions][name].append(value)
    results = [Result(*key, dict(figures)) for key, figures in values.items()]
    return Experiment(dataset, results, _split(dataset.X, dataset.y, *drawn[0]), first_outcomes)


def _outcomes(dataset: Dataset, train: Ints, test: Ints) -> Iterator[tuple[str, int | None, Outcome]]:
    split = _split(dataset.X, dataset.y, train, test)
    yield from ((name, None, run(split)) for name, run in contenders.WHOLE.items())
    for name, run_in_parts in contenders.PARTITIONED.items():
        yield from ((name, count, run_in_parts(split, count)) for count in dataset.partitions)
    if dataset.spectrograms is not None:
        yield from ((name, None, run(split)) for name, run in contenders.ON_RECORDINGS.items())
        spectral = _split(dataset.spectrograms, dataset.y, train, test)
        yield from ((name, None, run(spectral)) for name, run in contenders.ON_SPECTROGRAMS.items())


def _split(X: Floats, y: Bools, train: Ints, test: Ints) -> Split:
    scaler = StandardScaler()
    return Split(scaler.fit_transform(X[train]), y[train], scaler.transform(X[test]))


def _figures(outcome: Outcome, dataset: Dataset, train: Ints, test: Ints) -> dict[str, float]:
    quality = {name: float(MEASURES[name](dataset.y[test], outcome.predicted)) for name in dataset.measures}
    return quality | {
        "rows_kept": len(outcome.kept),
        "positive_share_kept": float(dataset.y[train][outcome.kept].mean()),
        "local_s": outcome.local_s,
        "global_s": outcome.global_s,
        "total_s": outcome.local_s + outcome.global_s,
    }


def differences(results: list[Result], measures: tuple[str, ...]) -> list[Difference]:
    """Each GLocal-LS-SVM against every baseline that has the same partitions or none."""
    ours = [result for result in results if result.method in (PUBLISHED, DEFAULT)]
    return [
        Difference(
            a.method,
            b.method,
            a.partitions,
            {name: float(np.mean(a.values[name]) - np.mean(b.values[name])) for name in measures},
            {name: _p_value(a.values[name], b.values[name]) for name in measures},
        )
        for a in ours
        for b in results
        if b not in ours and b.partitions in (None, a.partitions)
    ]


def _p_value(a: list[float], b: list[float]) -> float | None:
    return float(ttest_rel(a, b).pvalue) if np.ptp(np.subtract(a, b)) > 1e-12 else None
