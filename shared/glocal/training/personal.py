"""Fitting a wearer's correction to a model."""

from glocal.features.windows import Windows
from glocal.models.correction import Correction
from glocal.models.scorer import Scorer


def personalise(model: Scorer, windows: Windows) -> Correction:
    return Correction(model.info.version, "the model is used as it is")
