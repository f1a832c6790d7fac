"""Score a model file with onnxruntime alone, as a program that has no Glocal would.

    python examples/onnx_alone.py MODEL.onnx WINDOWS.npz

The .npz holds `features` and `working`, as docs/model.md describes them. With no arguments, Glocal first
makes both files from synthetic wearers. `detect` needs nothing of it. To start from raw samples, see
docs/export.md.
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
    info = json.loads(session.get_modelmeta().custom_metadata_map["glocal"])
    scores, *everyday = session.run(None, {"features": features, "working": working})
    rule = info["cue"]
    gate = Gate(info["gate"], *everyday, *unsteadiness(features, working)) if everyday else None

    frozen, cue = 0.0, False
    for row, score in enumerate(scores.tolist()):
        prior = frozen * (1 - rule["stop"]) + (1 - frozen) * rule["start"]
        log_odds = math.log(prior / (1 - prior)) + rule["gain"] * score
        frozen = 0.0 if math.isnan(score) else 1 / (1 + math.exp(-log_odds))
        is_open = gate is None or gate.is_open(row, known=not math.isnan(score), cue=cue)
        cue = is_open and log_odds > (-rule["release"] if cue else 0)
        yield log_odds, cue


class Gate:
    """Keeps the cue off in everyday life. The paper's method and release 0.1.0's models have none."""

    def __init__(self, rule: dict, everyday: np.ndarray, unsteady: np.ndarray, still: np.ndarray) -> None:
        self.rule = rule
        likeness, stepping = everyday.clip(-1, 1).T
        self.likeness = likeness - 0.4 * still
        self.stepping = stepping + rule["unsteadiness_gain"] * unsteady
        self.on_foot = self.alike = self.reserve = 0.0

    def is_open(self, row: int, known: bool, cue: bool) -> bool:
        rule, likeness = self.rule, self.likeness[row]
        if not known:
            self.on_foot = self.alike = 0.0
            return False
        self.on_foot += rule["on_foot_rate"] * (self.stepping[row] - self.on_foot)
        self.on_foot = np.clip(self.on_foot, *rule["on_foot_range"])
        self.alike += rule["likeness_rate"] * (likeness - self.alike)
        reserve = self.reserve + (likeness - rule["hold"]) / 2 if cue else rule["reserve"] / 2
        self.reserve = np.clip(reserve, 0, rule["reserve"])
        may_start = self.alike + rule["on_foot_gain"] * self.on_foot > rule["start"]
        return bool(self.on_foot > rule["least_on_foot"] and (may_start or (cue and self.reserve > 0)))


def unsteadiness(features: np.ndarray, working: np.ndarray) -> list[np.ndarray]:
    """How much each window differs from the one before, and how still it is."""
    power = np.exp(features[..., 6:9]).sum(axis=-1)
    texture = np.stack([np.log(power), features[..., 33], features[..., 34]], axis=-1)
    change = np.minimum(np.abs(np.diff(texture, axis=0)), [1.5, 4, 1]) @ [0.35, 0.125, 0.6]
    untipped, jolt = 300 * np.exp(-features[..., 30] / 2), features[..., 32].clip(0, 4)
    change += (0.085 * features[..., 28] - untipped * (0.15 + 0.16 * jolt))[1:]
    both = working[1:] & working[:-1]
    share, moving = both / np.maximum(both.sum(axis=1, keepdims=True), 1), (power / (power + 400))[1:]
    return [np.append(0, (each * share).sum(axis=1)) for each in ((change - 0.43) * moving, 1 - moving)]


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
