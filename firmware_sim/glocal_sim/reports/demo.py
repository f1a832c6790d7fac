"""The demo's report: what its gateway decided, beside baselines with the same training and test time."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Final

import numpy as np

from glocal.detection.cue import SENSITIVITIES, switch, threshold_for
from glocal.features.stream import FeatureStream, for_training
from glocal.features.windows import Windows
from glocal.methods import Method
from glocal.methods.pool import NotEnoughDataError
from glocal.models.runtime import load_onnx
from glocal.signals.resampling import resample
from glocal.signals.samples import Samples
from glocal_sim.demo.results import Results
from glocal_sim.demo.wearers import HELD_OUT_SHARE, Wearer
from glocal_sim.evaluation.cohort import Session
from glocal_sim.evaluation.contenders import CONTENDERS
from glocal_sim.evaluation.grid import Grid
from glocal_sim.evaluation.protocols import score_session
from glocal_sim.evaluation.results import Result, summarise
from glocal_sim.reports.page import Study

log = logging.getLogger(__name__)

HELD_OUT: Final = "held-out time"
BASELINES: Final = ("central", "freeze-index")


def demo_study(results: Results) -> Study:
    wearers = {wearer.patient: wearer for wearer in results.wearers}
    return Study(
        "demo",
        f"model {results.model_version}, {len(results.onnx):,} bytes · last {HELD_OUT_SHARE:.0%} held out",
        [recording for wearer in results.wearers for recording in wearer.recordings],
        [_gateway_result(results), *_baselines(results.wearers)] if results.held_out else [],
        lambda patient: wearers[patient].held_out(),
        {patient: wearer.raw_bytes for patient, wearer in wearers.items()},
        {patient: results.upload_of(wearer).upload_bytes for patient, wearer in wearers.items()},
    )


def _gateway_result(results: Results) -> Result:
    """The gateway ran at sensitivity 0. The other settings are the cue rule, applied again to its scores."""
    rule = load_onnx(results.onnx).info.cue

    def at_every_setting(grid: Grid) -> Grid:
        stretches = np.split(grid.score, np.flatnonzero(grid.first)[1:])
        cues = [
            np.concatenate([switch(score, rule, threshold_for(setting)) for score in stretches])
            if setting
            else grid.cue
            for setting in SENSITIVITIES
        ]
        return replace(grid, cue=np.column_stack(cues))

    scored = {patient: at_every_setting(grid) for patient, grid in results.held_out.items()}
    sessions = [_session(wearer, Windows.empty(0)) for wearer in results.wearers if wearer.patient in scored]
    return summarise(results.method, HELD_OUT, sessions, [scored], 0)


def _baselines(wearers: Sequence[Wearer]) -> Iterator[Result]:
    if any(len({round(recording.rate_hz) for recording in wearer.recordings}) > 1 for wearer in wearers):
        log.info(
            "The report has no baselines, as one patient's rates differ. `glocal-sim evaluate` has them."
        )
        return
    for contender in map(CONTENDERS.__getitem__, BASELINES):
        method = contender.method
        shares = {
            wearer.patient: contender.share(
                for_training([_windows(wearer, wearer.training(), method)], method), 0
            )
            for wearer in wearers
        }
        sessions = [_session(wearer, _windows(wearer, wearer.held_out(), method)) for wearer in wearers]
        with suppress(NotEnoughDataError):
            model = contender.fit(shares, {})("")
            scored = {session.name: score_session(session, model) for session in sessions}
            yield summarise(contender.name, HELD_OUT, sessions, [scored], 0)


def _session(wearer: Wearer, windows: Windows) -> Session:
    return Session(wearer.patient, wearer.patient, wearer.held_out_labels, windows, file=wearer.patient)


def _windows(wearer: Wearer, chunks: Iterable[Samples], method: Method) -> Windows:
    parts = map(FeatureStream(method).push, resample(filter(len, chunks), wearer.recordings[0].rate_hz))
    return Windows.concatenate([Windows.empty(method.features_per_sensor), *parts])
