"""What faulty sensors, other rates and angles, and one bad gateway in seven do to the detector.

    python benchmarks/robustness.py DATA...

Every figure is for new patients. Models train on the recordings as they are.
"""

import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly
from scipy.spatial.transform import Rotation

from glocal.detection.detector import Detector
from glocal.features.stream import labelled_windows
from glocal.features.windows import HOP, Windows
from glocal.methods import DEFAULT
from glocal.methods.fleet import train_fleet
from glocal.recordings import find_recordings
from glocal.signals.intervals import Intervals
from glocal.signals.resampling import Resampler
from glocal.signals.samples import MAX_GAP_S, RATE_HZ, UNKNOWN, Samples
from glocal_sim.evaluation.grid import Grid, read_grid
from glocal_sim.evaluation.measures import measure
from glocal_sim.evaluation.protocols import new_patient_folds

SETTLING_S = (4, 15, 30, 60, 120, 180)
ROW = "| {auc:.3f} | {sensitivity:.1%} | {caught:.0%} | {false_per_hour:.1f} | {needless_cue:.1%} |"


def load(paths):
    """Each patient's recordings at 64 Hz."""
    patients = {}
    for recording in find_recordings(paths):
        samples = Resampler(recording.rate_hz).push(Samples.concatenate(recording.chunks()))
        patients.setdefault(recording.patient, []).append(samples)
    return patients


def vectors_of(recordings):
    windows = [labelled_windows([samples], DEFAULT) for samples in recordings]
    return DEFAULT.summarise(Windows.concatenate(windows))


def unseen_models(pool):
    """For each patient, the fit of the fold that leaves them out."""
    fits = {}
    for fold in new_patient_folds([], pool):
        fits |= dict.fromkeys(pool.keys() - fold.others.keys(), train_fleet(fold.others, DEFAULT).fleet)
    return fits


def score(patients, fits, change=lambda samples: samples):
    def grid(samples, model):
        decisions = Detector(DEFAULT, model).push(change(samples))
        return read_grid(Intervals.from_samples(samples), decisions.time_s, decisions.score, decisions.cue)

    return measure({n: Grid.concatenate(grid(s, fits[n].model) for s in own) for n, own in patients.items()})


def at_rate(rate_hz, samples):
    """As a sensor of that rate would have recorded it, and then through the gateway's own resampler."""
    parts = []
    for rows in np.split(np.arange(len(samples)), np.flatnonzero(np.diff(samples.time_s) > MAX_GAP_S) + 1):
        accel_g = resample_poly(samples.accel_g[rows], rate_hz, RATE_HZ, padtype="mean")
        time_s = samples.time_s[rows[0]] + np.arange(len(accel_g)) / rate_hz
        parts.append(
            Samples(time_s, accel_g, np.full(len(time_s), UNKNOWN, np.int8), sensors=samples.sensors)
        )
    return Resampler(rate_hz).push(Samples.concatenate(parts))


def turned(samples):
    rotations = (
        Rotation.random(len(samples.sensors), random_state=len(samples)).as_matrix().astype(np.float32)
    )
    return replace(samples, accel_g=np.einsum("sij,nsj->nsi", rotations, samples.accel_g))


def reading(sensor, value_g, samples):
    return replace(
        samples,
        accel_g=np.where(np.array(samples.sensors)[:, None] == sensor, np.float32(value_g), samples.accel_g),
    )


CHANGES = {
    "as recorded": lambda samples: samples,
    "each sensor at a random angle": turned,
    "resampled to 40 Hz": partial(at_rate, 40),
    "resampled to 200 Hz": partial(at_rate, 200),
    "thigh dead": partial(reading, "thigh", 0),
    "ankle saturated": partial(reading, "ankle", 16),
}


def settling(patients, fits):
    """How a detector that starts in mid-recording differs from one that has run all along, by its age."""
    steps, apart = SETTLING_S[-1] * 2, []
    for name, own in patients.items():
        for samples in own:
            whole = Detector(DEFAULT, fits[name].model).push(samples)
            for first in range(240, len(whole) - steps, 120):
                start = np.searchsorted(samples.time_s, whole.time_s[first - 1]) + 1
                fresh = Detector(DEFAULT, fits[name].model).push(samples[start : start + steps * HOP])
                same = whole[first : first + steps]
                if np.array_equal(fresh.time_s, same.time_s):
                    apart.append([np.abs(fresh.score - same.score), fresh.cue != same.cue])
    print("\n| since the start | median change in log odds | other cue |\n" + "| --- " * 3 + "|")
    for start_s, end_s in pairwise(SETTLING_S):
        score, cue = np.array(apart)[:, :, start_s * 2 : end_s * 2].transpose(1, 0, 2)
        print(f"| {start_s} to {end_s} s | {np.nanmedian(score):.2f} | {cue.mean():.1%} |")


def in_unit(factor, recordings, vectors):
    """A gateway would mask such a sensor itself, so the fault goes straight into the log powers."""
    features = vectors.features.copy()
    for columns in map(DEFAULT.features.columns, ("power", "newest_power", "mean_power")):
        features[..., columns] = np.log(np.maximum(np.exp(features[..., columns]) - 10, 0) * factor**2 + 10)
    return replace(vectors, features=features * vectors.working[..., None])


def noise(recordings, vectors):
    rng = np.random.default_rng(0)
    noisy = [
        0 * own.accel_g + rng.normal([0, 1, 0], 0.2, own.accel_g.shape).astype("f4") for own in recordings
    ]
    return vectors_of(replace(own, accel_g=accel_g) for own, accel_g in zip(recordings, noisy, strict=True))


def flipped(recordings, vectors):
    return vectors_of(
        replace(own, label=np.where(own.label < 0, own.label, 1 - own.label)) for own in recordings
    )


FAULTS = {
    "flipped labels": flipped,
    "m/s² taken for g": partial(in_unit, 9.81),
    "g taken for m/s²": partial(in_unit, 1 / 9.81),
    "noise for a signal": noise,
    "counts times 1,000": lambda recordings, vectors: replace(vectors, count=vectors.count * 1000),
}


def with_bad_gateways(patients, pool, fault, bad):
    """The others' AUC with these gateways honest and faulty, those named, and the honest ones named."""
    spoilt = pool | {name: fault(patients[name], pool[name]) for name in bad}
    others = {name: own for name, own in patients.items() if name not in bad}
    before, after = (score(others, unseen_models(each))["auc"] for each in (pool, spoilt))
    suspects = train_fleet(spoilt, DEFAULT).suspects.keys()
    return before, after, len(suspects & set(bad)), len(suspects - set(bad))


def main(paths):
    patients = load(paths)
    pool = {name: vectors_of(own) for name, own in patients.items()}
    fits = unseen_models(pool)
    print("| tested signal | AUC | sensitivity | caught | false/h | needless cue |\n" + "| --- " * 6 + "|")
    for name, change in CHANGES.items():
        print("|", name, ROW.format(**score(patients, fits, change)))
    settling(patients, fits)
    print(f"\nHonest gateways named as suspects: {len(train_fleet(pool, DEFAULT).suspects)} of {len(pool)}\n")
    print("| fault | mean change in AUC | worst | named | honest named |\n" + "| --- " * 5 + "|")
    for name, fault in FAULTS.items():
        runs = [with_bad_gateways(patients, pool, fault, list(pool)[first::7]) for first in range(7)]
        before, after, named, wronged = np.array(runs).T
        change = after - before
        counts = f"{named.sum():.0f} of {len(pool)} | {wronged.sum():.0f}"
        print(f"| {name} | {change.mean():+.3f} | {change.min():+.3f} | {counts} |")


if __name__ == "__main__":
    main(map(Path, sys.argv[1:]))
