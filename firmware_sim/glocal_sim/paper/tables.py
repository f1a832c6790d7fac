"""An experiment's results as Markdown tables, and as plain data."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from glocal_sim.paper.contenders import LS_SVM
from glocal_sim.paper.experiment import Difference, Experiment, Result, differences

PREFACE = """# The experiments of the GLocal-LS-SVM paper

Mean ± standard deviation over {splits} shuffled 90/10 splits. Times include tuning. The t-tests are paired
and two-sided. The splits share rows, so p is smaller than independent data would make it. Shuffled windows
put each patient on both sides of a split, which flatters every method on Daphnet.
"""


def as_data(experiment: Experiment) -> dict[str, Any]:
    dataset, results = experiment.dataset, experiment.results
    return {
        "about": dataset.about,
        "rows": len(dataset.y),
        "positive_rows": int(dataset.y.sum()),
        "results": [asdict(result) for result in results],
        "t_tests": [asdict(difference) for difference in differences(results, dataset.measures)],
    }


def as_markdown(experiment: Experiment) -> str:
    dataset, results = experiment.dataset, experiment.results
    measures = dataset.measures
    exact_s = next(float(np.mean(result.values["total_s"])) for result in results if result.method == LS_SVM)
    costs = ["rows kept", "positive among them", "local s", "global s", "total s", "of the LS-SVM's time"]
    sections = [
        f"## {dataset.name}",
        f"{len(dataset.y):,} rows, {dataset.y.mean():.1%} positive. {dataset.about}",
        _table(["method", "partitions", *measures], (_quality(result, measures) for result in results)),
        _table(["method", "partitions", *costs], (_cost(result, exact_s) for result in results)),
        _table(["method", "partitions", "minus", *measures], map(_test, differences(results, measures))),
    ]
    return "\n\n".join(sections) + "\n"


def _quality(result: Result, measures: Sequence[str]) -> list[object]:
    return [result.method, result.partitions, *(_spread(result.values[name], ".3f") for name in measures)]


def _cost(result: Result, exact_s: float) -> list[object]:
    values = result.values
    kept = _spread(values["rows_kept"], ",.0f"), f"{np.mean(values['positive_share_kept']):.0%}"
    times = (_spread(values[name], ".2f") for name in ("local_s", "global_s", "total_s"))
    return [result.method, result.partitions, *kept, *times, f"{np.mean(values['total_s']) / exact_s:.1%}"]


def _test(difference: Difference) -> list[object]:
    cells = [
        f"{difference.mean[name]:+.3f} ({'constant' if p is None else f'p = {p:.2g}'})"
        for name, p in difference.p.items()
    ]
    return [difference.method, difference.partitions, difference.against, *cells]


def _spread(values: list[float], form: str) -> str:
    return f"{np.mean(values):{form}} ± {np.std(values, ddof=1):{form}}"


def _table(header: list[str], rows: Iterable[list[object]]) -> str:
    lines: list[Sequence[object]] = [header, ["---"] * len(header), *rows]
    return "\n".join(
        f"| {' | '.join('' if cell is None else str(cell) for cell in line)} |" for line in lines
    )
