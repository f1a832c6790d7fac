"""Results as a page."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from matplotlib.figure import Figure

from glocal.programs.console import progress
from glocal.programs.database import write_atomically
from glocal.recordings import Recording
from glocal.reports.page import render
from glocal.reports.timeline import draw_timeline
from glocal_sim.daphnet import CREDIT
from glocal_sim.evaluation.results import Result
from glocal_sim.evaluation.tables import HEADLINE, details, rows_of
from glocal_sim.reports.plots import draw_bytes, draw_methods
from glocal_sim.reports.timelines import Source, patient_timeline

MAX_TIMELINES: Final = 100


@dataclass(frozen=True)
class Study:
    title: str
    setting: str
    """How it was run, in a few words."""

    recordings: Sequence[Recording]

    results: Sequence[Result]
    """The first is the one that the report is about."""

    sources: Callable[[str], Iterable[Source]]
    """What lies under a patient's grid in the first result."""

    raw_bytes: Mapping[str, int]
    sent_bytes: Mapping[str, int]
    """By patient. Empty if the first result involved no uploads."""

    @property
    def synthetic(self) -> bool:
        """A file has no way to say so but its name."""
        return any("synthetic" in f"{one.name} {one.patient}".lower() for one in self.recordings)


def write_study(folder: Path, study: Study, summary: Mapping[str, object]) -> None:
    """Write summary.json, and report.html. That shows patients' signals, so it is private to its owner."""
    write_atomically(folder / "summary.json", json.dumps(summary, indent=2).encode() + b"\n", mode=0o666)
    write_atomically(folder / "report.html", _page(study))


def _page(study: Study) -> bytes:
    main = study.results[0] if study.results else None
    formats = {track.format for recording in study.recordings for track in recording.tracks}
    protocols = dict.fromkeys(result.protocol for result in study.results)
    context = {
        "study": study,
        "main": main,
        "patients": len({recording.patient for recording in study.recordings}),
        "synthetic": study.synthetic,
        "credit": CREDIT if "Daphnet" in formats else None,
        "comparisons": [
            _comparison([result for result in study.results if result.protocol == protocol])
            for protocol in protocols
        ],
        "details": [
            (result, details(result)) for result in study.results if main and result.method == main.method
        ],
        "methods": {result.method for result in study.results},
        "bytes": draw_bytes(study.raw_bytes, study.sent_bytes) if study.sent_bytes else None,
        "timelines": _timelines(study, main) if main else (),
        "max_timelines": MAX_TIMELINES,
    }
    return render("glocal_sim.reports", "study.html", context)


def _comparison(results: Sequence[Result]) -> tuple[str, list[list[str]], Figure | None]:
    rows = rows_of("method", {result.method: result.pooled for result in results}, HEADLINE)
    return results[0].protocol, rows, draw_methods(results) if results[0].pooled["episodes"] else None


def _timelines(study: Study, result: Result) -> Iterator[tuple[str, str, Figure]]:
    for patient in progress(list(result.grids)[:MAX_TIMELINES], "Drawing"):
        figures = result.patients[patient]
        episodes, caught = figures["episodes"] or 0, figures["caught"] or 0
        notes = [
            f"{caught * episodes:.0f} of {episodes:.0f} caught" if episodes else "no freeze",
            f"{figures['false_per_hour']:.1f} false cues an hour",
            *([] if figures["needless_cue"] is None else [f"{figures['needless_cue']:.1%} needless cue"]),
        ]
        timeline = patient_timeline(result.grids[patient], study.sources(patient))
        yield patient, " · ".join(notes), draw_timeline(timeline)
