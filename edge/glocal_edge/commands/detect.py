"""`glocal-edge detect`"""

import logging
import sys
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from glocal.detection.detector import Decisions, Detector
from glocal.errors import InputError
from glocal.methods import DEFAULT
from glocal.models.correction import Correction
from glocal.models.scorer import Scorer
from glocal.programs.console import progress
from glocal.recordings import ReadOptions, Recording, open_recording
from glocal.recordings.options import read_options
from glocal.signals.resampling import resample
from glocal_edge.config import Config, config_options

log = logging.getLogger(__name__)

_NO_MODEL = "There is no model, so every score is empty: %s."
_GIVE_A_MODEL = "give --model, or a --state that has one"


@click.command("detect")
@click.argument("path", metavar="RECORDING", type=click.Path(path_type=Path))
@click.option("--model", "model_path", type=click.Path(path_type=Path), metavar="FILE", help="An ONNX model.")
@config_options("sensitivity")
@read_options
def command(path: Path, model_path: Path | None, config: Config, options: ReadOptions) -> None:
    """Score a recording, and print time_s,score,cue as CSV: a row every half second.

    The score is empty while it is unknown, and a high one gives no cue in everyday life.

    --state alone uses that gateway's model. With --model too, the
    wearer's labels choose for each sensor among that model, their own and a blend. Nothing is stored.

    \b
    Example:
      glocal-edge detect S02R02.txt --model model.onnx --state wearer > cues.csv
    """
    recording = open_recording(path, options)
    with threadpool_limits(1):
        detector = _detector(recording, _read_model(model_path) if model_path else None, config)
        header = "time_s,score,cue\n"
        for samples in progress(resample(recording.chunks(), recording.rate_hz), "Detecting", unit="chunk"):
            sys.stdout.write(header + _rows(detector.push(samples)))
            header = ""
    sys.stdout.write(header)
    sys.stdout.flush()


def _read_model(path: Path) -> Scorer:
    from glocal.models.runtime import read_onnx  # a local model needs no onnxruntime

    return read_onnx(path)


def _detector(recording: Recording, model: Scorer | None, config: Config) -> Detector:
    if config.state:
        model, correction, sensitivity = _for_wearer(config.state, model, config.sensitivity)
    else:
        correction, sensitivity = None, config.sensitivity or 0
        if model is None:
            log.warning(_NO_MODEL, _GIVE_A_MODEL)
    if model is None:
        return Detector(DEFAULT)
    detector = Detector(model.method, model, correction, sensitivity)
    unscored = detector.unscored(recording.sensors)
    if unscored == recording.sensors:
        raise InputError(
            f"The model needs a sensor on the {' or '.join(model.info.sensors)}, and {recording.name} "
            f"has only: {', '.join(recording.sensors)}. Check --sensor, or train on that sensor."
        )
    if unscored:
        from glocal_edge.summary import describe_unscored

        log.warning("Unscored: %s.", describe_unscored(unscored))
    return detector


def _for_wearer(
    state: Path, model: Scorer | None, sensitivity: int | None
) -> tuple[Scorer | None, Correction | None, int]:
    """The model, its correction and the sensitivity. Only this needs the store, which is slow to import."""
    from glocal_edge.learning.retrain import corrected_choice
    from glocal_edge.store.folder import open_store
    from glocal_edge.store.models import active_choice
    from glocal_edge.store.wearer import read_wearer

    with open_store(state) as db:
        choice, wearer = corrected_choice(db, model) if model else active_choice(db), read_wearer(db)
    if choice.model is None:
        log.warning(_NO_MODEL, wearer.shortfall or _GIVE_A_MODEL)
    if correction := choice.correction:
        applied = "applies" if correction.active else "does not apply"
        log.info("The wearer's correction %s: %s.", applied, correction.reason)
        for sensor, chosen in correction.choices.items():
            log.info("%s: %s.", sensor, chosen)
    asked = wearer.sensitivity if sensitivity is None else sensitivity
    return choice.model, correction, wearer.allowed_sensitivity(asked)


def _rows(decisions: Decisions) -> str:
    columns = (decisions.time_s.tolist(), decisions.score.tolist(), decisions.cue.tolist())
    rows = (f"{time_s:.6f},{score:.6f},{cue:d}\n" for time_s, score, cue in zip(*columns, strict=True))
    return "".join(rows).replace("nan", "")
