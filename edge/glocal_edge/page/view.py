"""What the live page shows. It is worked out only when a browser asks."""

import msgspec
import numpy as np

from glocal.arrays import Floats
from glocal.detection.detector import Decisions
from glocal.features.windows import HOP, WINDOW_S
from glocal.signals.samples import RATE_HZ, Samples
from glocal_edge.inputs import SensorHealth
from glocal_edge.service.loop import SILENCE_S, Loop

TRACE_S = 8
SCORES_S = 30


class SensorView(msgspec.Struct, frozen=True):
    name: str
    state: str
    tone: str
    facts: str
    note: str | None
    trace_mg: list[list[float]]
    """x, y and z at 64 Hz, up to now. NaN, which JSON writes as null, where there is nothing."""


class View(msgspec.Struct, frozen=True):
    sensors: list[SensorView]
    problems: list[str]
    model: str | None
    scores: list[tuple[float, float, bool]]
    """Each decision's age in seconds, its score, and whether it found a freeze."""

    detected: bool
    everyday: bool
    """Whether the newest movement is that of everyday life, in which no score starts a cue."""

    cue: bool
    on_trial: bool


def view_of(loop: Loop) -> View:
    health, recent = loop.sensor.health(), list(loop.recent)
    silent_s = loop.sensor.silent_s()
    now_s = float(recent[-1][0].time_s[-1]) + (silent_s if silent_s > SILENCE_S else 0) if recent else 0.0
    samples = Samples.concatenate([Samples.empty(), *(part[-TRACE_S * RATE_HZ :] for part, _ in recent)])
    scores = [row for _, decisions in recent for row in _score_rows(decisions, now_s)]
    model = loop.background.choice.version
    problems = list(loop.background.problems.values())
    if model is None:
        problems.append(
            "There is no model, so nothing is detected. Give --model, run `learn`, or join a hub."
        )
    if health.problem and not any(each.problem for each in health.by_sensor):
        problems.append(health.problem)
    return View(
        sensors=[
            _sensor_view(each, _trace_mg(samples, each.sensor, now_s), loop) for each in health.by_sensor
        ],
        problems=problems,
        model=model,
        scores=scores,
        detected=bool(loop.backlog.working and scores and scores[-1][2]),
        everyday=bool(recent and recent[-1][1].everyday[-1:].any()),
        cue=loop.cue.is_on or loop.cue.is_on_trial(),
        on_trial=loop.cue.is_on_trial(),
    )


def _score_rows(decisions: Decisions, now_s: float) -> list[tuple[float, float, bool]]:
    shown = decisions[decisions.time_s >= now_s - SCORES_S]
    return list(
        zip((now_s - shown.time_s).tolist(), shown.score.round(2).tolist(), shown.cue.tolist(), strict=True)
    )


def _trace_mg(samples: Samples, sensor: str, now_s: float) -> Floats:
    trace_mg = np.full((TRACE_S * RATE_HZ, 3), np.nan)
    rows = len(trace_mg) - 1 - np.rint((now_s - samples.time_s) * RATE_HZ).astype(int)
    trace_mg[rows[rows >= 0]] = np.rint(1000 * samples.with_sensors((sensor,)).accel_g[rows >= 0, 0])
    return trace_mg


def _sensor_view(health: SensorHealth, trace_mg: Floats, loop: Loop) -> SensorView:
    newest, note = trace_mg[-HOP:], health.problem or health.advice()
    if health.wrong_scale:
        state, tone = "Wrong scale", "bad"
    elif health.sensor in loop.background.unscored:
        state, tone, note = "Not scored", "warn", note or "The model knows no sensor at this place."
    elif health.sensor in loop.backlog.working:
        state, tone = "Working", "warn" if note else "good"
    elif np.isnan(newest).all():
        state, tone = ("No signal", "bad") if health.heard else ("Waiting", "info")
    elif (newest == newest[0]).all():
        state, tone, note = (
            "Flat",
            "bad",
            note or "Its readings do not change. Check its wiring, or restart it.",
        )
    else:
        state, tone, note = "Receiving", "info", note or f"It counts after {WINDOW_S:g} s of unbroken signal."
    return SensorView(health.sensor, state, tone, health.describe(), note, trace_mg.T.tolist())
