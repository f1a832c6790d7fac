"""Score a model file with onnxruntime alone, as a program that has no Glocal would.

    python examples/onnx_alone.py MODEL.onnx WINDOWS.npz

The .npz holds `features` and `working`, as docs/model.md describes them. With no arguments, Glocal first
makes both files from synthetic wearers. `detect` needs nothing of it.
"""

import json
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np


def detect(model: Path, features: np.ndarray, working: np.ndarray) -> Iterator[tuple[float, bool]]:
    """The log odds of a freeze, and the cue, for windows half a second apart."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(model)
    rule = json.loads(session.get_modelmeta().custom_metadata_map["glocal"])["cue"]
    (scores,) = session.run(["score"], {"features": features, "working": working})

    frozen, cue = 0.0, False
    for score in scores.tolist():
        prior = frozen * (1 - rule["stop"]) + (1 - frozen) * rule["start"]
        log_odds = math.log(prior / (1 - prior)) + rule["gain"] * score
        frozen = 0.0 if math.isnan(score) else 1 / (1 + math.exp(-log_odds))
        cue = log_odds > (-rule["release"] if cue else 0)
        yield log_odds, cue


def make_samples(model: Path, windows: Path) -> None:
    from glocal.features.stream import FeatureStream, labelled_windows
    from glocal.methods import DEFAULT
    from glocal.models.export import export_onnx
    from glocal_sim.synthetic import synthetic_wearer

    pool = [DEFAULT.summarise(labelled_windows([synthetic_wearer(seed, 10)], DEFAULT)) for seed in range(3)]
    model.write_bytes(export_onnx(DEFAULT.fit(pool).model))
    np.savez(windows, **vars(FeatureStream(DEFAULT).push(synthetic_wearer(seed=3, minutes=2))))


def main(model: Path, windows: Path) -> None:
    with np.load(windows) as saved:
        decisions = list(detect(model, saved["features"], saved["working"]))
    cue = np.array([on for _, on in decisions])
    for row in np.flatnonzero(np.diff(cue, prepend=False)):
        print(f"{row / 2:6.1f} s  cue {'on ' if cue[row] else 'off'}  log odds {decisions[row][0]:+.2f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        main(*map(Path, sys.argv[1:]))
    else:
        with TemporaryDirectory() as folder:
            files = Path(folder, "model.onnx"), Path(folder, "windows.npz")
            make_samples(*files)
            print("A synthetic wearer:")
            main(*files)
