"""An evaluation's figures as rows of text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from glocal_sim.evaluation.measures import Measures
from glocal_sim.evaluation.results import Result

Rows = list[list[str]]

HEADLINE: Final = {
    "auc": ("AUC", ".3f"),
    "auc_per_patient": ("per patient", ".3f"),
    "caught": ("caught", ".0%"),
    "false_per_hour": ("false/h", ".1f"),
    "needless_cue": ("needless cue", ".1%"),
    "delay_s": ("delay, s", ".1f"),
}
COLUMNS: Final = HEADLINE | {
    "sensitivity": ("sensitivity", ".1%"),
    "specificity": ("specificity", ".1%"),
    "precision": ("precision", ".1%"),
    "f1": ("F1", ".3f"),
    "average_precision": ("average precision", ".3f"),
    "time_frozen_error": ("error in time frozen", ".1%"),
    "episodes": ("episodes", ".0f"),
    "hours": ("hours", ".2f"),
}
_PER_PATIENT = [name for name in (*HEADLINE, "episodes", "hours") if name != "auc_per_patient"]
_CUE = ["caught", "false_per_hour", "needless_cue", "delay_s", "sensitivity"]


def overview(results: Sequence[Result]) -> Rows:
    return rows_of("", {f"{result.method}, {result.protocol}": result.pooled for result in results}, HEADLINE)


def details(result: Result) -> list[Rows]:
    """The pooled figures with their intervals; then by patient, by condition and by sensitivity setting."""
    pooled = [["", "pooled", "95% interval"]]
    for name, (title, _) in COLUMNS.items():
        interval = () if name in ("episodes", "hours") else result.intervals.get(name, ())
        pooled.append(
            [title, _text(name, result.pooled[name]), " to ".join(_text(name, end) for end in interval)]
        )
    settings = {f"{setting:+d}": measures for setting, measures in result.by_sensitivity.items()}
    tables = [
        pooled,
        rows_of("patient", result.patients, _PER_PATIENT),
        rows_of("condition", result.conditions, [*HEADLINE, "episodes", "hours"]),
        rows_of("--sensitivity", settings, _CUE),
    ]
    return [rows for rows in tables if len(rows) > 1]


def rows_of(corner: str, figures: Mapping[str, Measures], names: Iterable[str]) -> Rows:
    header = [corner, *(COLUMNS[name][0] for name in names)]
    return [header, *([key, *(_text(name, row[name]) for name in names)] for key, row in figures.items())]


def _text(name: str, value: float | None) -> str:
    return "-" if value is None else format(value, COLUMNS[name][1])
