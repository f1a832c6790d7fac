"""The demo's report: what its gateway decided, beside baselines with the same training and test time."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import Final

import numpy as np

from glocal.detection.cue import SENSITIVITIES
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

HELD_OUT: Final = "held-out time"
BASELINES: Final = ("central", "freeze-index")


def demo_study(results: Results) -> Study:
    wearers = {wearer.patient: wearer for wearer in results.wearers}
    return Study(
        "demo",
        f"model {results.model_version}, {len(results.onnx):,} bytes · last {HELD_OUT_SHARE:.0%} held out",
        [recording for wearer in results.wearers for recording in wearer.recordings],
        list(_results(results)) if results.held_out else [],
        lambda patient: wearers[patient].held_out(),
        {patient: wearer.raw_bytes for patient, wearer in wearers.items()},
        {patient: results.upload_of(wearer).upload_bytes for patient, wearer in wearers.items()},
    )


def _results(results: Results) -> Iterator[Result]:
    @cache
    def sessions(method: Method) -> list[Session]:
        return [
            Session(
                one.patient,
                one.patient,
                one.held_out_labels,
                _windows(one, one.held_out(), method),
                file=one.patient,
            )
            for one in results.wearers
            if one.patient in results.held_out
        ]

    model = load_onnx(results.onnx)
    scored = {
        session.name: _as_the_gateway_decided(score_session(session, model), results.held_out[session.name])
        for session in sessions(model.method)
    }
    yield summarise(results.method, HELD_OUT, sessions(model.method), [scored], 0)

    for contender in map(CONTENDERS.__getitem__, BASELINES):
        method = contender.method
        shares = {
            wearer.patient: contender.share(
                for_training([_windows(wearer, wearer.training(), method)], method), 0
            )
            for wearer in results.wearers
        }
        with suppress(NotEnoughDataError):
            baseline = contender.fit(shares, {})("")
            scored = {session.name: score_session(session, baseline) for session in sessions(method)}
            yield summarise(contender.name, HELD_OUT, sessions(method), [scored], 0)


def _as_the_gateway_decided(grid: Grid, gateway: Grid) -> Grid:
    """It ran at sensitivity 0. Only the other settings and the offline episodes are computed here."""
    grid.cue[:, SENSITIVITIES.index(0)] = gateway.cue
    return replace(grid, score=gateway.score)


def _windows(wearer: Wearer, chunks: Iterable[Samples], method: Method) -> Windows:
    def rate_of(chunk: Samples) -> float:
        """That of the recording that it came from. A wearer's recordings may differ."""
        step_s = np.median(np.diff(chunk.time_s))
        return min((one.rate_hz for one in wearer.recordings), key=lambda rate_hz: abs(rate_hz * step_s - 1))

    stream, parts = FeatureStream(method), [Windows.empty(method.features_per_sensor)]
    for rate_hz, own in groupby((chunk for chunk in chunks if len(chunk) > 1), rate_of):
        parts += map(stream.push, resample(own, rate_hz))
    return Windows.concatenate(parts)
