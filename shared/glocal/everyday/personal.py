"""Keeping a shared model from taking one wearer's freezes for everyday life."""

from dataclasses import replace
from typing import Final

from glocal.detection.cue import switch
from glocal.detection.detector import Detector
from glocal.detection.quality import caught
from glocal.features.windows import Windows
from glocal.models.correction import Correction
from glocal.models.kernel import Model
from glocal.models.scorer import Scorer
from glocal.signals.samples import FREEZE

MOST_EPISODES_LOST: Final = 0.05
MOST_TIME_LOST: Final = 0.15
"""Of the wearer's episodes and frozen time that would be cued with no gate."""


def with_own_everyday(model: Scorer, correction: Correction, own: Model, windows: Windows) -> Correction:
    """The correction, with the wearer's own everyday heads if the model's cost too many of their freezes.

    The model's have seen only its own site's freezes, and may veto another kind that its score finds well.
    """
    made = Detector(model.method, model, correction).decide(windows)
    frozen, ungated = windows.label == FREEZE, switch(made.score, model.info.cue, correction.threshold)
    episodes, kept = (caught(frozen, cue).sum() for cue in (ungated, made.cue))
    time, kept_time = (cue[frozen].sum() for cue in (ungated, made.cue))
    if kept >= (1 - MOST_EPISODES_LOST) * episodes and kept_time >= (1 - MOST_TIME_LOST) * time:
        return correction
    reason = f"{correction.reason}; the wearer's own labels tell their freezes from everyday life"
    return replace(correction, reason=reason, own=own, own_everyday=True)
