"""The report of `glocal-sim analyse`."""

from collections.abc import Mapping
from typing import Final

from glocal.reports.page import render
from glocal.reports.timeline import elapsed
from glocal_sim.analysis.study import MAX_TIMELINES, AnalysedStudy
from glocal_sim.analysis.tables import agreement_table, grouped_tables, outcome_rows, totals
from glocal_sim.analysis.trials import Trial
from glocal_sim.evaluation.tables import Rows
from glocal_sim.reports.origin import credit_for, is_synthetic, titles

MAX_ROWS: Final = 1000
MAX_TO_REVIEW: Final = 50


def analysis_page(study: AnalysedStudy) -> bytes:
    recordings = [trial.recording for trial in study.trials]
    names = titles({recording.name: recording.file for recording in recordings})
    context = {
        "study": study,
        "patients": len({recording.patient for recording in recordings}),
        "synthetic": is_synthetic(recordings),
        "credit": credit_for(recordings),
        "totals": totals(study.trials),
        "groups": grouped_tables(study.trials),
        "trials": outcome_rows(
            "recording", ((names[one.recording.name], [one]) for one in study.trials[:MAX_ROWS])
        ),
        "review": _review_rows(study, names),
        "agreement": agreement_table(study),
        "bland_altman": {},
        "timelines": [
            (names[one.recording.name], _note(one), one.drawing) for one in study.trials if one.drawing
        ],
        "max_rows": MAX_ROWS,
        "max_timelines": MAX_TIMELINES,
    }
    if context["agreement"]:
        from glocal_sim.reports.plots import draw_agreement  # matplotlib takes half a second to import

        context["bland_altman"] = draw_agreement(study.against_labels, study.between_raters)
    return render("glocal_sim.reports", "analysis.html", context)


def _review_rows(study: AnalysedStudy, names: Mapping[str, str]) -> Rows:
    by_eaf = {trial.eaf: names[trial.recording.name] for trial in study.trials}
    rows = [
        [by_eaf[eaf], elapsed(start_s), f"{duration_s:.1f}", f"{confidence:.0%}", eaf]
        for _, start_s, _, duration_s, confidence, *_, eaf in study.review_rows[:MAX_TO_REVIEW]
    ]
    return [["recording", "at", "length, s", "confidence", "open in ELAN"], *rows]


def _note(trial: Trial) -> str:
    percent, episodes = totals([trial])["frozen"], trial.outcomes["episodes"]
    found = (
        "not scored" if episodes is None else f"{percent} frozen · {episodes} episode{'s' * (episodes != 1)}"
    )
    recording = trial.recording
    return " · ".join(filter(None, [recording.patient, recording.visit, recording.condition, found]))
