"""One recording, from its samples to all that the tables and the report say of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

import numpy as np

from glocal.analysis import Analysis, analyse_recording
from glocal.detection.episodes import Stretches
from glocal.errors import GlocalError
from glocal.models.scorer import Scorer
from glocal.recordings import Recording
from glocal.recordings.labels.review import write_eaf
from glocal.reports.envelope import Envelope, best_signal
from glocal.reports.palette import BLUE, ORANGE
from glocal.reports.timeline import Band, Drawing, TimeAxis, Timeline, draw_timeline
from glocal.signals.samples import FREEZE, RATE_HZ, UNKNOWN, Samples
from glocal.signals.spans import joined, spans_of
from glocal_sim.evaluation.agreement import Tally, tally, tally_raters

DETAIL_S: Final = 3600
"""A longer recording's timeline shows each minute's movement, in place of the signal."""


@dataclass(frozen=True, eq=False)
class Trial:
    recording: Recording
    outcomes: Mapping[str, float | None]
    episodes: Stretches
    doubts: Stretches

    against_labels: Tally
    between_raters: Tally

    eaf: str
    """The name of its file for ELAN."""

    notes: list[str] = field(default_factory=list)
    drawing: Drawing | None = None


@dataclass(frozen=True)
class Failure:
    place: str
    """A file, or a row of a manifest."""

    cause: str
    recording: Recording | None = None


def analyse_trial(recording: Recording, model: Scorer, eaf: Path, *, draw: bool) -> Trial | Failure:
    """Also saves the detections for a rater at `eaf`. Whatever is wrong with the recording is returned."""
    minutes: list[Samples] = []

    def keep(minute: Samples) -> None:
        if draw and len(minutes) <= DETAIL_S // 60:
            minutes.append(minute)

    try:
        analysis = analyse_recording(recording, model, keep)
    except GlocalError as error:
        return Failure(recording.file, str(error), recording)
    except Exception as error:  # a reader's library may raise anything on a damaged file
        return Failure(recording.file, f"{recording.file} could not be read: {error!r}.", recording)

    scores, findings = analysis.scores, analysis.findings
    known = ", ".join(model.info.sensors)
    notes = [
        f"the {sensor} is not scored, as the model knows only the {known}"
        for sensor in analysis.unscored_sensors
    ]
    if not findings.scored_s and len(notes) < len(recording.sensors):
        notes.append("no sensor that the model scores was worn and working for 4 s")
    episodes = findings.episodes
    write_eaf(eaf, recording, analysis.span_s, episodes.spans, episodes.confidence, findings.doubts.spans)
    found = np.where(np.isnan(scores.window_score), np.int8(UNKNOWN), findings.frozen)
    return Trial(
        recording,
        analysis.outcomes(),
        episodes,
        findings.doubts,
        tally(scores.time_s, scores.label, found),
        tally_raters(scores.time_s, recording.labels.raters),
        eaf.name,
        notes,
        draw_timeline(_timeline(analysis, minutes)) if draw else None,
    )


def _timeline(analysis: Analysis, minutes: list[Samples]) -> Timeline:
    scores, findings = analysis.scores, analysis.findings
    axis = TimeAxis(analysis.span_s[0], analysis.span_s[1] + 1 / RATE_HZ, "The recording's own time")
    if len(minutes) <= DETAIL_S // 60:
        name, signal_g = best_signal(minutes, axis.step_s)
    else:
        sparse = scores[::60]
        name, signal_g = (
            "Movement",
            Envelope(sparse.time_s, np.zeros(len(sparse)), sparse.movement_mg / np.float32(1000)),
        )
    bands = [
        Band("Episode", joined([findings.episodes.spans]), BLUE, joined([findings.scored])),
        Band("Least certain", joined([findings.doubts.spans]), ORANGE),
    ]
    score = Envelope.of(scores.time_s, scores.window_score)
    frozen, labelled = (
        spans_of(scores.time_s, rows) for rows in (scores.label == FREEZE, scores.label != UNKNOWN)
    )
    return Timeline(axis, name, signal_g, score, bands, frozen, labelled)
