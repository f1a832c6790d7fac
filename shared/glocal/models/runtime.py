"""A model as an ONNX file: reading it, after checks, and scoring with onnxruntime."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import msgspec
import numpy as np
import onnxruntime

from glocal.arrays import Floats
from glocal.errors import InputError
from glocal.features.windows import Windows
from glocal.methods import Method, method_of
from glocal.models.scorer import ModelInfo
from glocal.models.storage import check_format
from glocal.programs.database import write_atomically
from glocal.signals.sensors import V1_SENSORS

MAX_MODEL_BYTES: Final = 51_000
FORMAT_KEY: Final = "glocal_format"
INFO_KEY: Final = "glocal"

_BATCH = 256
_REMEDY = "Use a file from `glocal-hub export` or `glocal-sim train`."


@dataclass(frozen=True, eq=False)
class OnnxModel:
    info: ModelInfo
    method: Method
    session: Any

    def score(self, windows: Windows) -> Floats:
        scores = np.empty(len(windows), np.float32)
        for start in range(0, len(windows), _BATCH):
            rows = slice(start, start + _BATCH)
            inputs = {"features": windows.features[rows], "working": windows.working[rows]}
            scores[rows] = self.session.run(["score"], inputs)[0]
        return scores


def read_onnx(path: Path) -> OnnxModel:
    try:
        with path.open("rb") as file:
            return load_onnx(file.read(MAX_MODEL_BYTES + 1))
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. {_REMEDY}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_onnx(path: Path, data: bytes) -> None:
    if path.exists() and (not path.is_file() or path.suffix != ".onnx"):
        raise InputError(f"{path} exists and is not an .onnx file. Choose another name for the model.")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data, mode=0o666)


def load_onnx(data: bytes) -> OnnxModel:
    """The model, once it has loaded, named features that we compute, and scored a window."""
    if len(data) > MAX_MODEL_BYTES:
        raise InputError(
            f"A Glocal model has at most {MAX_MODEL_BYTES:,} bytes, and this has more. {_REMEDY}"
        )
    # External data makes the runtime read local files. ONNX names each file under this key, verbatim.
    if b"location" in data:
        raise InputError(f"The model refers to other files, which a Glocal model never does. {_REMEDY}")
    try:
        model = _open(data)
        shape = (1, len(V1_SENSORS), model.method.features_per_sensor)
        probe = Windows(
            np.zeros(1), np.zeros(shape, np.float32), np.ones(shape[:2], bool), np.zeros(1, np.int8)
        )
        usable = bool(np.isfinite(model.score(probe)).all())
    except InputError:
        raise
    except Exception:  # onnxruntime's errors share no base class
        usable = False
    if not usable:
        raise InputError(f"This is not a Glocal model, or it is cut short or damaged. {_REMEDY}")
    return model


def _open(data: bytes) -> OnnxModel:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # more would spin while idle
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"], enable_fallback=False)
    metadata = session.get_modelmeta().custom_metadata_map
    check_format(int(metadata[FORMAT_KEY]))
    info = msgspec.json.decode(metadata[INFO_KEY], type=ModelInfo)
    return OnnxModel(info, method_of(info.feature_set), session)
