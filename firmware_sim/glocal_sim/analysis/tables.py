"""A study's outcomes as rows of text, for the terminal and the report."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from glocal.analysis import IDENTITY
from glocal.reports.timeline import elapsed
from glocal_sim.analysis.study import AnalysedStudy
from glocal_sim.analysis.trials import Trial
from glocal_sim.evaluation.agreement import Tally
from glocal_sim.evaluation.tables import Rows, agreement_rows

OUTCOMES: Final = ("frozen", "episodes", "time frozen", "scored", "not scored")


def totals(trials: Iterable[Trial]) -> dict[str, str]:
    """`OUTCOMES` over these trials together, and what their labels say if they have any."""
    trials = list(trials)
    scored_s, not_scored_s, frozen_s, episodes = (
        sum(trial.outcomes[name] or 0 for trial in trials)
        for name in ("scored_s", "not_scored_s", "frozen_s", "episodes")
    )
    found = [f"{frozen_s / scored_s:.1%}", str(episodes), elapsed(frozen_s)] if scored_s else ["-"] * 3
    cells = dict(zip(OUTCOMES, [*found, elapsed(scored_s), elapsed(not_scored_s)], strict=True))
    rated = sum((trial.against_labels for trial in trials), Tally())
    if rated.compared_s:
        cells |= {
            "rated frozen": f"{rated.rated_s / rated.compared_s:.1%}",
            "rated episodes": str(rated.rated_episodes),
        }
    return cells


def outcome_rows(corner: str, groups: Iterable[tuple[str, Sequence[Trial]]]) -> Rows:
    cells = [(name, totals(trials)) for name, trials in groups]
    columns = list(dict.fromkeys(column for _, own in cells for column in own))
    return [
        [corner, *columns],
        *([name, *(own.get(column, "-") for column in columns)] for name, own in cells),
    ]


def grouped_tables(trials: Sequence[Trial]) -> dict[str, Rows]:
    """By title: one for the patients, and one for each of site, visit and condition that the study varies."""
    tables = {}
    for column in IDENTITY:
        groups = defaultdict(list)
        for trial in trials:
            groups[getattr(trial.recording, column) or "(none)"].append(trial)
        if len(groups) > (column != "patient"):
            tables[f"By {column}"] = outcome_rows(column, sorted(groups.items()))
    return tables


def agreement_table(study: AnalysedStudy) -> Mapping[str, Rows]:
    columns = {"Glocal and the labels": study.against_labels, "the two raters": study.between_raters}
    return {"Agreement over patients": agreement_rows(columns)} if any(columns.values()) else {}
