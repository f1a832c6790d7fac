"""The default method. docs/method.md describes it."""

from typing import Final

import numpy as np

from glocal.features.spectral import SPECTRAL
from glocal.methods.default.fitting import fit, shortfall
from glocal.methods.default.personal import personalise
from glocal.methods.default.screening import screen
from glocal.methods.default.summary import MIN_COUNT, averages
from glocal.methods.method import Method

DEFAULT: Final = Method(
    name="default",
    features=SPECTRAL,
    feature_range=(-64.0, 64.0),
    wire_dtype=np.float16,
    max_vectors=64,
    min_count=MIN_COUNT,
    choose=averages,
    screen=screen,
    fit=fit,
    personalise=personalise,
    shortfall=shortfall,
)
