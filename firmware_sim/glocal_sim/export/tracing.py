"""Running the gateway's code on ndonnx's arrays, which record it as an ONNX graph."""

from itertools import accumulate, pairwise
from typing import Any
from unittest.mock import patch

import ndonnx as ndx
import numpy as np
import onnx
import spox.opset.ai.onnx.v17 as op

from glocal.detection.cue import CueState, Evidence, step, threshold_for
from glocal.detection.detector import evidence
from glocal.everyday.unsteadiness import no_texture
from glocal.features.step import advance, no_past
from glocal.features.windows import HOP, Windows
from glocal_sim.export.models import traceable
from glocal_sim.export.setup import Setup
from glocal_sim.export.simplifying import simplified


def _matmul(a: Any, b: Any) -> Any:
    return ndx.asarray(op.matmul(a.unwrap_spox(), ndx.asarray(b).unwrap_spox()))


# ndonnx wraps each product in a branch for empty arrays, which is slow to trace and stays in the file.
@patch.object(ndx.Array, "__matmul__", _matmul)
def trace(setup: Setup) -> onnx.ModelProto:
    """One decision: `accel_g` and `state` in; `score`, `cue` and `next_state` out."""
    feature_set, sensors, (model, correction) = setup.model.method.features, setup.sensors, traceable(setup)
    fresh = [*no_past(feature_set, len(sensors)), no_texture(len(sensors)), np.array(CueState())]
    ends = list(accumulate((part.size for part in fresh), initial=0))

    accel_g: Any = ndx.argument(shape=(len(sensors), HOP, 3), dtype=ndx.float32)
    state: Any = ndx.argument(shape=(ends[-1],), dtype=ndx.float32)
    parts: list[Any] = [
        ndx.reshape(state[start:stop], part.shape)
        for part, (start, stop) in zip(fresh, pairwise(ends), strict=True)
    ]
    *past, texture, cue_state = parts

    # These are the steps of `Detector.push`.
    features, working, past = advance(feature_set, accel_g.mT, past)
    windows = Windows(np.zeros(1), features, working, np.zeros(1, np.int8), sensors=sensors)
    found, texture = evidence(model, correction, windows, texture)
    threshold = threshold_for(setup.sensitivity, correction)
    found = Evidence(*(column[0] for column in found))
    score, cue_state = step(_InFloat32(), model.info, threshold, found, CueState(*cue_state))

    kept = [ndx.reshape(ndx.asarray(part, dtype=ndx.float32), (-1,)) for part in (*past, texture, *cue_state)]
    outputs = {"score": score, "cue": cue_state.cue > 0, "next_state": ndx.concat(kept)}
    return simplified(ndx.build({"accel_g": accel_g, "state": state}, outputs))


class _InFloat32:
    """ndonnx, but a choice between two Python numbers is float32. A Cortex-M4F has no float64."""

    def __getattr__(self, name: str) -> Any:
        return getattr(ndx, name)

    def where(self, condition: Any, a: Any, b: Any) -> Any:
        return ndx.where(condition, *(ndx.asarray(one, dtype=ndx.float32) for one in (a, b)))
