"""An evaluation's figures as rows of text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from glocal_sim.evaluation.agreement import Agreement
from glocal_sim.evaluation.everyday import EverydayResult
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
POOLED: Final = HEADLINE | {
    "sensitivity": ("sensitivity", ".1%"),
    "specificity": ("specificity", ".1%"),
    "precision": ("precision", ".1%"),
    "f1": ("F1", ".3f"),
    "average_precision": ("average precision", ".3f"),
    "time_frozen_error": ("error in time frozen", ".1%"),
    "episodes": ("episodes", ".0f"),
    "hours": ("hours", ".2f"),
}
EVERYDAY: Final = {
    "cues_per_hour": ("cues an hour", ".1f"),
    "time_cued": ("time cued", ".1%"),
    "time_in_episodes": ("in offline episodes", ".1%"),
    "hours": POOLED["hours"],
}
COLUMNS: Final = POOLED | EVERYDAY

_PER_GROUP = [*HEADLINE, "episodes", "hours"]
_PER_PATIENT = [name for name in _PER_GROUP if name != "auc_per_patient"]
_CUE = ["caught", "false_per_hour", "needless_cue", "delay_s", "sensitivity"]


def overview(results: Sequence[Result]) -> Rows:
    return rows_of("", {f"{one.method}, {one.protocol}": one.mean.pooled for one in results}, HEADLINE)


def details(result: Result) -> dict[str, Rows]:
    """The cue's tables, by title."""
    mean = result.mean
    ranges = {"95% interval": mean.intervals, f"range of {len(result.draws)} draws": result.spread}
    ranges = {title: ends for title, ends in ranges.items() if ends}
    pooled = [["", "pooled", *ranges]]
    for name, (title, form) in POOLED.items():
        counts = name in ("episodes", "hours")
        ends = ["" if counts else _range(own.get(name), form) for own in ranges.values()]
        pooled.append([title, text(mean.pooled[name], form), *ends])
    settings = {setting_name(result, setting): own for setting, own in mean.by_sensitivity.items()}
    tables = {
        "All patients together": pooled,
        "By sensitivity setting": rows_of("--sensitivity", settings, _CUE),
        "By site": rows_of("site", mean.sites, _PER_GROUP),
        "By condition": rows_of("condition", mean.conditions, _PER_GROUP),
        "By patient": rows_of("patient", mean.patients, _PER_PATIENT),
    }
    return {title: rows for title, rows in tables.items() if len(rows) > 1}


def setting_name(result: Result, setting: int) -> str:
    return f"{setting:+d}" + " (in use)" * (setting == result.sensitivity)


def everyday_tables(results: Iterable[EverydayResult]) -> dict[str, Rows]:
    return {
        f"{one.data}: {one.method}" + f", the model of {one.site}" * bool(one.site): rows_of(
            "activity", {"all together": one.pooled, **one.activities}, EVERYDAY
        )
        for one in results
    }


def agreement_tables(result: Result, raters: Agreement | None) -> dict[str, Rows]:
    """The offline episodes' tables, by title."""
    both = {"Glocal and the labels": result.mean.agreement, "the two raters": raters}
    tables = {"Offline episodes": both, "Offline episodes, by site": result.mean.site_agreement}
    return {title: agreement_rows(columns) for title, columns in tables.items() if any(columns.values())}


def agreement_rows(columns: Mapping[str, Agreement | None]) -> Rows:
    """A column for each comparison that could be made, with 95% intervals in brackets."""
    made = {title: own for title, own in columns.items() if own}

    def row(title: str, name: str, form: str) -> list[str]:
        cells = [
            (text(own.figures[name], form), _range(own.intervals.get(name), form)) for own in made.values()
        ]
        return [title, *(f"{value} ({ends})" if ends else value for value, ends in cells)]

    def limits(title: str, outcome: str) -> list[str]:
        ends = [
            [own.figures[f"{end}_limit_{outcome}"] for end in ("lower", "upper")] for own in made.values()
        ]
        return [title, *(_range(pair, "+.1f") or "-" for pair in ends)]

    return [
        ["", *made],
        row("ICC of percent time frozen", "icc_percent_frozen", ".2f"),
        row("bias, points", "bias_percent_frozen", "+.1f"),
        limits("limits of agreement, points", "percent_frozen"),
        row("ICC of episodes", "icc_episodes", ".2f"),
        row("bias, episodes", "bias_episodes", "+.1f"),
        limits("limits of agreement, episodes", "episodes"),
        row("F1 by sample", "f1_by_sample", ".2f"),
        row("F1 by episode", "f1_by_episode", ".2f"),
        row("F1 by matched episode", "f1_by_matched_episode", ".2f"),
        ["patients", *(str(len(own.patients)) for own in made.values())],
        row("hours compared", "hours", ".2f"),
    ]


def rows_of(corner: str, figures: Mapping[str, Measures], names: Iterable[str]) -> Rows:
    header = [corner, *(COLUMNS[name][0] for name in names)]
    rows = ([key, *(text(row[name], COLUMNS[name][1]) for name in names)] for key, row in figures.items())
    return [header, *rows]


def text(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _range(ends: Sequence[float | None] | None, form: str) -> str:
    return " to ".join(text(end, form) for end in ends) if ends and None not in ends else ""
