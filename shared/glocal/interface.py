"""`glocal.read`, `train`, `load_model`, `detect` and `analyse`: all that most users call from Python."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from threadpoolctl import threadpool_limits

from glocal.analysis import Analysis, analyse_recording
from glocal.detection.detector import Decisions, Detector
from glocal.errors import InputError
from glocal.features.windows import Windows
from glocal.methods import METHODS
from glocal.models.runtime import OnnxModel, load_onnx, read_onnx
from glocal.programs.console import missing_extra
from glocal.recordings import Recording, find_recordings, read
from glocal.signals.resampling import resample
from glocal.study import train_study

if TYPE_CHECKING:
    import pandas

__all__ = ["analyse", "detect", "load_model", "read", "train"]

File: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "File | Recording | pandas.DataFrame"


def train(data: "Data | Iterable[Data]", *, site: str | None = None, method: str = "default") -> OnnxModel:
    """A model from labelled recordings, as one gateway a patient and the hub would train it.

    `data` is one or more of: a recording from `read`, a DataFrame, a file, a folder and a study's manifest.
    `site` asks for the model of one of the manifest's sites. This needs the `hub` extra.
    """
    try:
        from glocal.models.export import export_onnx
    except ModuleNotFoundError as error:
        raise missing_extra(error, "hub") from None
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose {' or '.join(map(repr, METHODS))}.")
    several = isinstance(data, Iterable) and not isinstance(data, str) and not hasattr(data, "shape")
    sources: list[Any] = list(data) if several else [data]  # type: ignore[arg-type]
    paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    recordings = [_recording(source) for source in sources if not isinstance(source, str | os.PathLike)]
    recordings = [  # a DataFrame or an array with no `patient=` is a patient of its own
        own if own.patient_is_known else replace(own, patient=f"{own.patient} {number}")
        for number, own in enumerate(recordings, 1)
    ]
    with threadpool_limits(1):  # faster at these sizes, and the same model on any number of cores
        trained = train_study([*find_recordings(paths), *recordings], METHODS[method], site)
    for note in [*(f"{name} is left out: {why}." for name, why in trained.left_out.items()), *trained.advice]:
        warnings.warn(note, stacklevel=2)
    return load_onnx(export_onnx(trained.fit.model))


def load_model(path: File) -> OnnxModel:
    """A model from `model.save`, `glocal-sim train` or `glocal-hub export`, checked against its digest."""
    return read_onnx(path)


def detect(recording: Data, model: OnnxModel | File, *, sensitivity: int = 0) -> Decisions:
    """The decisions that a gateway would make live: one every half second, from the past alone."""
    recording, model = _ready(recording, model)
    detector = Detector(model.method, model, sensitivity=sensitivity)
    nothing = detector.decide(Windows.empty(len(model.method.features)))
    with threadpool_limits(1):
        return Decisions.concatenate(
            [nothing, *map(detector.push, resample(recording.chunks(), recording.rate_hz))]
        )


def analyse(recording: Data, model: OnnxModel | File) -> Analysis:
    """The recording's episodes and percent time frozen, found offline by looking ahead as a rater would."""
    with threadpool_limits(1):
        return analyse_recording(*_ready(recording, model))


def _recording(source: Data) -> Recording:
    if isinstance(source, OnnxModel):
        raise InputError("A model was given in place of a recording. The recording comes first.")
    return source if isinstance(source, Recording) else read(source)


def _ready(source: Data, given: OnnxModel | File) -> tuple[Recording, OnnxModel]:
    recording = _recording(source)
    if not isinstance(given, OnnxModel | str | os.PathLike):
        raise InputError(
            f"The model is a {type(given).__name__}. "
            "Give one from glocal.train or glocal.load_model, or its path."
        )
    model = given if isinstance(given, OnnxModel) else read_onnx(given)
    unscored = Detector(model.method, model).unscored(recording.sensors)
    has = f"The model has heads for the {' and '.join(model.info.sensors)}"
    if unscored == recording.sensors:
        raise InputError(
            f"{has}, and {recording.name} has only: {', '.join(unscored)}. "
            "Check the sensor= of glocal.read, or train on that sensor."
        )
    if unscored:
        warnings.warn(f"{has}, so it does not score {' or '.join(unscored)}.", stacklevel=3)
    return recording, model
