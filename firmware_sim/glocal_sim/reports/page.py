"""An evaluation's or a demo's results as a page."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from matplotlib.figure import Figure

from glocal.programs.console import progress
from glocal.programs.folders import write_atomically
from glocal.recordings import Recording
from glocal.reports.page import render
from glocal.reports.spreadsheet import csv_bytes
from glocal.reports.style import NARROW_IN, WIDTH_IN
from glocal.reports.timeline import Drawing, draw_timeline, elapsed
from glocal.signals.samples import Samples
from glocal_sim.evaluation import tables
from glocal_sim.evaluation.agreement import Agreement
from glocal_sim.evaluation.everyday import EverydayResult
from glocal_sim.evaluation.measures import measure_cue
from glocal_sim.evaluation.results import Result
from glocal_sim.reports.origin import credit_for, is_synthetic, titles
from glocal_sim.reports.plots import draw_agreement, draw_bytes, draw_methods
from glocal_sim.reports.timelines import Mistake, list_mistakes, session_timeline

MAX_TIMELINES: Final = 100
MAX_MISTAKES: Final = 1000


@dataclass(frozen=True)
class Study:
    title: str
    setting: str
    """How it was run, in a few words."""

    recordings: Sequence[Recording]

    results: Sequence[Result]
    """The first is the one that the report is about."""

    samples: Callable[[str], Iterable[Samples]]
    """What lies under a session of the first result."""

    raw_bytes: Mapping[str, int]
    sent_bytes: Mapping[str, int]
    """By patient. Empty if the first result involved no uploads."""

    everyday: Sequence[EverydayResult] = ()
    raters: Agreement | None = None

    @property
    def synthetic(self) -> bool:
        return is_synthetic(self.recordings)


def write_study(folder: Path, study: Study, summary: Mapping[str, object]) -> None:
    """Write summary.json, mistakes.csv and report.html. The last two are private to their owner."""
    mistakes = {
        session.name: list_mistakes(session, main.grids[session.name])
        for main in study.results[:1]
        for session in main.sessions
    }
    write_atomically(folder / "summary.json", json.dumps(summary, indent=2).encode() + b"\n", mode=0o666)
    rows = (mistake for own in mistakes.values() for mistake in own)
    write_atomically(folder / "mistakes.csv", csv_bytes(Mistake._fields, rows))
    write_atomically(folder / "report.html", _page(study, mistakes))


def _page(study: Study, mistakes: Mapping[str, Sequence[Mistake]]) -> bytes:
    main = study.results[0] if study.results else None
    protocols = dict.fromkeys(result.protocol for result in study.results)
    context: dict[str, object] = {
        "study": study,
        "main": main,
        "patients": len({recording.patient for recording in study.recordings}),
        "synthetic": study.synthetic,
        "credit": credit_for(study.recordings),
        "comparisons": [
            _comparison([result for result in study.results if result.protocol == protocol])
            for protocol in protocols
        ],
        "everyday": tables.everyday_tables(study.everyday),
        "methods": {result.method for result in study.results},
        "bytes": [
            draw_bytes(study.raw_bytes, study.sent_bytes, width_in)
            for width_in in (WIDTH_IN, NARROW_IN)
            if study.sent_bytes
        ],
        "max_timelines": MAX_TIMELINES,
        "max_mistakes": MAX_MISTAKES,
    }
    if main:
        names = titles({session.name: session.file for session in main.sessions})
        context |= {
            "details": [
                (result, tables.details(result), tables.agreement_tables(result, study.raters))
                for result in study.results
                if result.method == main.method
            ],
            "in_use": tables.setting_name(main, main.sensitivity),
            "bland_altman": draw_agreement(main.mean.agreement, study.raters),
            "mistakes": _mistake_rows(mistakes, names),
            "timelines": _timelines(study, main, mistakes, names),
        }
    return render("glocal_sim.reports", "study.html", context)


def _comparison(results: Sequence[Result]) -> tuple[str, tables.Rows, dict[str, Figure]]:
    rows = tables.rows_of("method", {one.method: one.mean.pooled for one in results}, tables.HEADLINE)
    return results[0].protocol, rows, draw_methods(results) if results[0].mean.pooled["episodes"] else {}


def _mistake_rows(mistakes: Mapping[str, Sequence[Mistake]], names: Mapping[str, str]) -> tables.Rows:
    rows = [
        [names[name], one.mistake, elapsed(one.start_s), f"{one.end_s - one.start_s:.1f}", one.patient]
        for name, own in mistakes.items()
        for one in own
    ]
    return [["recording", "mistake", "at", "length, s", "patient"], *rows]


def _timelines(
    study: Study, result: Result, mistakes: Mapping[str, Sequence[Mistake]], names: Mapping[str, str]
) -> Iterator[tuple[str, str, Drawing]]:
    worst = set(sorted(mistakes, key=lambda name: -len(mistakes[name]))[:MAX_TIMELINES])
    for session in progress([one for one in result.sessions if one.name in worst], "Drawing"):
        grid = result.grids[session.name]
        figures = measure_cue({session.name: grid})
        episodes, caught = figures["episodes"] or 0, figures["caught"] or 0
        false = sum(mistake.mistake == "false cue" for mistake in mistakes[session.name])
        notes = [
            f"{caught * episodes:.0f} of {episodes:.0f} caught" if episodes else "no freeze",
            f"{false} false cue{'s' * (false != 1)}",
            *([] if figures["needless_cue"] is None else [f"{figures['needless_cue']:.1%} needless cue"]),
        ]
        timeline = session_timeline(session, grid, study.samples(session.name))
        yield names[session.name], " · ".join(notes), draw_timeline(timeline)
