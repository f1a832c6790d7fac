"""Models made ready to trace, without the heads of places where no sensor is worn, which would fill flash."""

from dataclasses import dataclass, replace
from typing import Any, cast

import ndonnx as ndx
import numpy as np
import onnx
import spox
from onnx import helper, numpy_helper

from glocal.models.correction import Correction
from glocal.models.kernel import Heads, Model
from glocal.models.runtime import OnnxModel
from glocal.models.scorer import Scorer
from glocal.signals.sensors import places_of
from glocal_sim.export.setup import Setup


def traceable(setup: Setup) -> tuple[Scorer, Correction]:
    """A model and a correction that give the setup's own scores, for one window at a time."""
    correction = setup.correction or Correction(setup.model.info.version, "")
    given = places_of(sensor for sensor in setup.sensors if correction.share_of(sensor) < 1)
    own = places_of(sensor for sensor in setup.sensors if correction.share_of(sensor) > 0)
    correction = replace(
        correction,
        heads=correction.heads and _heads_at(given, correction.heads),
        own=correction.own and _model_at(own, correction.own),
    )
    if isinstance(setup.model, OnnxModel):
        return _inlined(given, setup.model), correction
    return _model_at(given, cast("Model", setup.model)) or setup.model, correction


def _heads_at(places: tuple[str, ...], heads: Heads) -> Heads | None:
    members = tuple(head for head in heads.members if set(head.places) <= set(places))
    return Heads(members) if members else None


def _model_at(places: tuple[str, ...], model: Model) -> Model | None:
    if (heads := _heads_at(places, model.heads)) is None:
        return None
    sets = heads.sets @ [2 ** model.heads.places.index(place) for place in heads.places]
    if everyday := model.everyday:
        everyday = replace(
            everyday, heads=tuple(head for head in everyday.heads if set(head.places) <= set(places))
        )
    return replace(model, heads=heads, thresholds=model.thresholds[sets], everyday=everyday)


@dataclass(frozen=True, eq=False, repr=False)
class _Inlined(OnnxModel):
    """Its `session` is the file's graph, which is copied in wherever onnxruntime would have run it."""

    def _run(self, features: Any, working: Any) -> list[Any]:
        outputs = spox.inline(self.session)(features=features.unwrap_spox(), working=working.unwrap_spox())
        return [ndx.asarray(output) for output in outputs.values()]


def _inlined(places: tuple[str, ...], model: OnnxModel) -> OnnxModel:
    proto = onnx.load_from_string(model.data)
    for value in (*proto.graph.input, *proto.graph.output):
        value.type.tensor_type.shape.dim[0].dim_value = 1
    _zero_unworn(proto.graph, np.isin(model.places, places), len(model.method.features))
    return _Inlined(model.info, model.method, model.places, model.data, proto)


def _zero_unworn(graph: onnx.GraphProto, worn: Any, size: int) -> None:
    """Where a head picks the features of places that have no sensor, write the zeros that it would find.

    That head then depends on constants alone, and simplifying leaves none of its centres in flash.
    """
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    masked = {
        node.output[0] for node in graph.node if node.op_type == "Where" and node.input[1] == "features"
    }
    for node in graph.node:
        if node.op_type == "Gather" and node.input[0] in masked:
            places = constants[node.input[1]]
            if not worn[places].any():
                zeros = numpy_helper.from_array(np.zeros((1, *places.shape, size), np.float32))
                node.CopyFrom(helper.make_node("Constant", [], node.output, value=zeros))
