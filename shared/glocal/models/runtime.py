"""A model as an ONNX file: reading it, after checks, and scoring with onnxruntime."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import msgspec
import numpy as np
import onnxruntime

from glocal.arrays import Bools, Floats
from glocal.errors import InputError
from glocal.features.windows import Windows
from glocal.methods import Method, method_of
from glocal.models.kernel import side_by_side
from glocal.models.scorer import ModelInfo
from glocal.models.sides import mean_over_sides
from glocal.models.storage import check_format
from glocal.programs.folders import write_atomically
from glocal.signals.sensors import V1_SENSORS

MAX_MODEL_BYTES: Final = 51_000
FORMAT_KEY: Final = "glocal_format"
INFO_KEY: Final = "glocal"
DIGEST_KEY: Final = "glocal_sha256"
UNSEALED: Final = "0" * 64

_DIGEST = re.compile(rb"(?<=%b\x12@)[0-9a-f]{64}" % DIGEST_KEY.encode())  # as Protocol Buffers write it
_BATCH = 256
_REMEDY = "Use a file from `glocal-hub export` or `glocal-sim train`."
_DAMAGED = "The model is damaged: its content does not match its digest. Copy the file again."


@dataclass(frozen=True, eq=False, repr=False)
class OnnxModel:
    info: ModelInfo
    method: Method

    places: tuple[str, ...]
    """What the second axis of the file's inputs stands for."""

    data: bytes
    """The file."""

    session: Any

    def score(self, windows: Windows) -> Floats:
        return mean_over_sides(self.score_places, windows, self.places)

    def score_places(self, features: Floats, working: Bools) -> Floats:
        return self._run(features, working)[0]

    def assess(self, windows: Windows) -> Floats:
        return mean_over_sides(self.assess_places, windows, self.places)

    def assess_places(self, features: Floats, working: Bools) -> Floats:
        return side_by_side(*self._run(features, working))

    def _run(self, features: Floats, working: Bools) -> list[Floats]:
        """The file's outputs: `score`, and `everyday` if it has a gate."""
        names = ["score", "everyday"] if self.info.gate else ["score"]
        if len(working) <= _BATCH:
            return list(self.session.run(names, {"features": features, "working": working}))
        cuts = range(_BATCH, len(working), _BATCH)
        batches = map(self._run, np.split(features, cuts), np.split(working, cuts))
        return [np.concatenate(parts) for parts in zip(*batches, strict=True)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the ONNX file."""
        write_onnx(Path(path), self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_onnx, (self.data,)

    def __repr__(self) -> str:
        lines = [
            f"Glocal model {self.info.version}",
            f"  sensors   {', '.join(self.info.sensors)}",
            f"  method    {self.method.name}: {len(self.method.features)} features a sensor, "
            f"{self.info.feature_set}",
            f"  file      ONNX, {len(self.data):,} bytes, format {self.info.format}",
        ]
        if self.info.format == 1:
            lines.append("  Release 0.1.0 trained it, with no knowledge of everyday life: train it again.")
        return "\n".join(lines)


def read_onnx(path: str | os.PathLike[str]) -> OnnxModel:
    try:
        with Path(path).open("rb") as file:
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


def seal(data: bytes) -> bytes:
    """The file with its digest filled in: the SHA-256 of the whole of it while the digest is zeros."""
    digest = hashlib.sha256(_DIGEST.sub(UNSEALED.encode(), data)).hexdigest()
    return _DIGEST.sub(digest.encode(), data)


def load_onnx(data: bytes) -> OnnxModel:
    """The model, once it has matched its digest, loaded, named features that we compute, and scored."""
    if len(data) > MAX_MODEL_BYTES:
        raise InputError(
            f"A Glocal model has at most {MAX_MODEL_BYTES:,} bytes, and this has more. {_REMEDY}"
        )
    # External data makes the runtime read local files. ONNX names each file under this key, verbatim.
    if b"location" in data:
        raise InputError(f"The model refers to other files, which a Glocal model never does. {_REMEDY}")
    if seal(data) != data:
        raise InputError(_DAMAGED)
    try:
        model = _open(data)
        shape = (1, len(model.places), len(model.method.features))
        probe = model.score_places(np.zeros(shape, np.float32), np.ones(shape[:2], bool))
        usable = bool(np.isfinite(probe).all())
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
    file_format = int(metadata[FORMAT_KEY])
    check_format(file_format)
    if file_format > 1 and not _DIGEST.search(data):
        raise InputError(_DAMAGED)
    info = msgspec.json.decode(metadata[INFO_KEY], type=ModelInfo)
    places = V1_SENSORS if file_format == 1 else info.sensors
    return OnnxModel(info, method_of(info.feature_set), places, data, session)
