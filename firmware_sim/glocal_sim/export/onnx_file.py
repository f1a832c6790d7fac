"""The exported detector as an ONNX file that describes itself."""

from typing import Final

import msgspec
import onnx

from glocal import __version__
from glocal.signals.samples import RATE_HZ
from glocal.signals.sensors import Sensors
from glocal_sim.export.checking import Vector
from glocal_sim.export.setup import Setup

EXPORT_FORMAT: Final = 1
MARKER: Final = "Written by glocal-sim export"
ABOUT_KEY: Final = "glocal"
VECTOR_KEY: Final = "glocal_test_vector"


class About(msgspec.Struct, frozen=True):
    export_format: int
    version: str
    """The model's."""

    sensors: Sensors
    rate_hz: int
    state_size: int
    sensitivity: int
    corrected: bool
    """Whether it holds what a wearer's own labels added to the model."""


def describe(setup: Setup, graph: onnx.ModelProto) -> About:
    (state,) = (value for value in graph.graph.input if value.name == "state")
    size, corrected = (
        state.type.tensor_type.shape.dim[0].dim_value,
        bool(setup.correction and setup.correction.active),
    )
    return About(
        EXPORT_FORMAT, setup.model.info.version, setup.sensors, RATE_HZ, size, setup.sensitivity, corrected
    )


def onnx_file(graph: onnx.ModelProto, about: About, vector: Vector) -> bytes:
    proto = onnx.ModelProto()
    proto.CopyFrom(graph)
    proto.producer_name, proto.producer_version, proto.doc_string = "glocal", __version__, MARKER
    metadata = {ABOUT_KEY: about, VECTOR_KEY: vector}
    onnx.helper.set_model_props(
        proto, {key: msgspec.json.encode(value).decode() for key, value in metadata.items()}
    )
    onnx.checker.check_model(proto, full_check=True)
    data: bytes = proto.SerializeToString()
    return data
