"""From 64 Hz samples to a decision every half second."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.detection.cue import follow, switch, threshold_for
from glocal.errors import InputError
from glocal.features.stream import FeatureStream
from glocal.features.windows import Windows
from glocal.methods import Method
from glocal.models.correction import Correction
from glocal.models.scorer import Scorer
from glocal.signals.samples import Samples
from glocal.signals.sensors import Sensors
from glocal.signals.tables import SensorTable

_NO_CORRECTION = Correction(model_version="", reason="")


@dataclass(frozen=True, eq=False)
class Decisions(SensorTable):
    BY_SENSOR: ClassVar = {"working": False}

    time_s: Floats
    """The time of the newest sample."""

    score: Floats
    """The log odds of a freeze, or NaN if unknown. Unless the wearer has moved it, the threshold is 0."""

    cue: Bools
    working: Bools
    label: Ints

    window_score: Floats = field(default_factory=lambda: np.empty(0))
    """The window's own score, with the wearer's correction and before the cue's filter. NaN if unknown."""


class Detector:
    """Decides from the past alone. With no model or no signal, the score is NaN and the cue is off."""

    def __init__(
        self,
        method: Method,
        model: Scorer | None = None,
        correction: Correction | None = None,
        sensitivity: int = 0,
    ) -> None:
        self._method = method
        self._stream = FeatureStream(method)
        self._sensitivity = sensitivity
        self._score, self._cue = math.nan, False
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
        self._score, self._cue = math.nan, False

    def push(self, samples: Samples) -> Decisions:
        return self.decide(self._stream.push(samples))

    def decide(self, windows: Windows) -> Decisions:
        """The decisions for the next windows of a `FeatureStream`."""
        if self._model is None or len(windows) == 0:
            score = window_score = np.full(len(windows), np.nan)
            cue = np.zeros(len(windows), bool)
        else:
            window_score = self._correction.score(self._model, windows).astype(np.float64)
            score = follow(window_score, self._model.info.cue, self._score)
            cue = switch(score, self._model.info.cue, self._threshold, self._cue)
        if len(windows):
            self._score, self._cue = float(score[-1]), bool(cue[-1])
        return Decisions(
            windows.time_s, score, cue, windows.working, windows.label, window_score, sensors=windows.sensors
        )
