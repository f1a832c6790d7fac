"""From 64 Hz samples to a decision every half second."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from glocal.arrays import Bools, Floats, Ints, constant, namespace, runs
from glocal.detection.cue import NUMBERS, CueState, Evidence, step, threshold_for
from glocal.errors import GlocalError, InputError
from glocal.everyday.unsteadiness import STILLNESS_COST, no_texture, own_effort, textures, unsteadiness
from glocal.features.stream import FeatureStream
from glocal.features.windows import HOP_S, Windows
from glocal.models.correction import Correction
from glocal.models.scorer import EverydayScorer, ModelInfo, Scorer
from glocal.signals.samples import Samples
from glocal.signals.sensors import Sensors
from glocal.signals.tables import SensorTable

if TYPE_CHECKING:
    import pandas

    from glocal.methods import Method

_NO_CORRECTION = Correction(model_version="", reason="")


@dataclass(frozen=True, eq=False, repr=False)
class Decisions(SensorTable):
    BY_SENSOR: ClassVar = {"working": False}

    time_s: Floats
    """The time of the newest sample."""

    score: Floats
    """The log odds of a freeze, or NaN if unknown. Unless the wearer has moved it, the threshold is 0."""

    cue: Bools
    working: Bools
    label: Ints

    window_score: Floats
    """The window's own score, with the wearer's correction and before the cue's filter. NaN if unknown.

    It is at most 0 in everyday life, so that no episode is found there.
    """

    everyday: Bools
    """Whether the model's knowledge of everyday life ruled out a cue, whatever the score."""

    def to_pandas(self) -> "pandas.DataFrame":
        """The columns of `glocal-edge detect`."""
        try:
            import pandas
        except ModuleNotFoundError:
            raise GlocalError("to_pandas() needs pandas. Install it with `pip install pandas`.") from None
        return pandas.DataFrame({"time_s": self.time_s, "score": self.score, "cue": self.cue.astype(int)})

    def __repr__(self) -> str:
        scored_s, cued_s = (HOP_S * np.count_nonzero(rows) for rows in (~np.isnan(self.score), self.cue))
        return (
            f"<{len(self):,} decisions from {', '.join(self.sensors) or 'no sensor'}: "
            f"{scored_s:,.1f} s scored, {cued_s:,.1f} s cued in {len(runs(self.cue)):,} cues>"
        )


class Detector:
    """Decides from the past alone. With no model or no signal, the score is NaN and the cue is off."""

    def __init__(
        self,
        method: "Method",
        model: Scorer | None = None,
        correction: Correction | None = None,
        sensitivity: int = 0,
    ) -> None:
        self._method = method
        self._stream = FeatureStream(method)
        self._sensitivity = sensitivity
        self._state = CueState()
        self._sensors: Sensors = ()
        self._texture = no_texture(0)
        self.use(model, correction)

    def use(self, model: Scorer | None, correction: Correction | None = None) -> None:
        """Decide with this model from the next window on. A correction to another model is left out."""
        if model is not None and model.info.feature_set != self._method.feature_set:
            raise InputError(
                f"The model takes the features {model.info.feature_set!r}, and this gateway computes "
                f"{self._method.feature_set!r}. Give the gateway and the hub the same --method."
            )
        self._model = model
        fits = model is not None and correction is not None and correction.model_version == model.info.version
        self._correction = correction if correction is not None and fits else _NO_CORRECTION
        self._threshold = threshold_for(self._sensitivity, self._correction)

    def unscored(self, sensors: Sensors) -> Sensors:
        """Those of these sensors that the model in use, if there is one, has no head for."""
        return () if self._model is None else self._correction.unscored(self._model.info, sensors)

    def interrupt(self) -> None:
        """The input fell silent: the cue goes off and the window restarts."""
        self._stream.restart()
        self._state = CueState()

    def push(self, samples: Samples) -> Decisions:
        if not isinstance(samples, Samples):
            raise InputError(
                f"Detector.push takes Samples at 64 Hz, and was given a {type(samples).__name__}. For a "
                "DataFrame, an array or a file, use glocal.detect(glocal.read(data), model)."
            )
        return self.decide(self._stream.push(samples))

    def decide(self, windows: Windows) -> Decisions:
        """The decisions for the next windows of a `FeatureStream`."""
        if self._model is None:
            self._state = CueState()
        if self._model is None or not len(windows.time_s):
            score = window_score = np.full(len(windows), np.nan)
            cue, everyday = np.zeros((2, len(windows)), bool)
        else:
            if windows.sensors != self._sensors:
                self._sensors, self._texture = windows.sensors, no_texture(len(windows.sensors))
            found, self._texture = evidence(self._model, self._correction, windows, self._texture)
            score, cue, everyday = self._follow(self._model.info, found)
            window_score = np.where(everyday, np.minimum(found.score, 0), found.score).astype(np.float64)
        return Decisions(
            windows.time_s,
            score,
            cue,
            windows.working,
            windows.label,
            window_score,
            everyday,
            sensors=windows.sensors,
        )

    def _follow(self, info: ModelInfo, found: Evidence) -> tuple[Floats, Bools, Bools]:
        rows, state = [], self._state
        for row in map(Evidence, *(column.tolist() for column in found)):
            log_odds, state = step(NUMBERS, info, self._threshold, row, state)
            rows.append((log_odds, state.cue, state.everyday))
        self._state = state
        score, cue, everyday = np.array(rows).T
        return score, cue > 0, everyday > 0


def evidence(
    model: Scorer, correction: Correction, windows: Windows, texture: Floats
) -> tuple[Evidence, Floats]:
    """What each window says, and the last one's texture. This is on the array API.

    `texture` is that of the window before the first: `no_texture` at the start.
    """
    xp, gate = namespace(windows.features), model.info.gate
    if gate is None:
        score = correction.score(model, windows)
        return Evidence(score, xp.zeros_like(score), xp.zeros_like(score)), texture
    outputs = correction.assess(cast("EverydayScorer", model), windows)
    everyday = xp.where(xp.isnan(outputs), 0.0, outputs)
    everyday = xp.minimum(xp.maximum(everyday, constant(-1, outputs)), constant(1, outputs))
    now = textures(windows)
    before = texture if now.shape[0] == 1 else xp.concat([texture, now[:-1, ...]])
    used = _scored(model.info, correction, windows.sensors)
    unsteady, still = unsteadiness(now, before, own_effort(windows), used)
    likeness = everyday[:, 1] - STILLNESS_COST * still
    stepping = everyday[:, 2] + gate.unsteadiness_gain * unsteady
    return Evidence(outputs[:, 0], likeness, stepping), now[-1:, ...]


@lru_cache(maxsize=4)
def _scored(info: ModelInfo, correction: Correction, sensors: Sensors) -> Floats:
    """1 for each sensor that has a head, and 0 for the others."""
    return np.isin(sensors, correction.unscored(info, sensors), invert=True).astype(np.float32)
