"""What knowledge of everyday life gains and costs, beside release 0.1.0, as means over five draws.

    python benchmarks/everyday.py COHORT... [--everyday DATA]...

Each COHORT trains its own models. Start hesitations are read from COHORT.start_hesitations.csv, if it is
there, with the columns file, start_s and end_s. Each DATA is recordings with no freeze, and is given whole
and for every second person by name. 0.1.0 comes from git, and its models are scored by today's code.
"""

import argparse
import csv
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.signal import butter, sosfilt
from scipy.spatial.transform import Rotation

from glocal.detection.detector import Detector
from glocal.features.stream import FeatureStream
from glocal.features.windows import Windows
from glocal.methods import DEFAULT
from glocal.methods.fleet import train_fleet
from glocal.models.kernel import Model
from glocal.recordings import find_recordings
from glocal.signals.samples import EVERYDAY, RATE_HZ, UNKNOWN, Samples
from glocal_sim.evaluation.cohort import load_session, training_windows
from glocal_sim.evaluation.grid import read_grid
from glocal_sim.evaluation.measures import measure
from glocal_sim.evaluation.protocols import new_patient_folds
from glocal_sim.everyday.days import Bout, record_day

DRAWS = 5
SMALL_SITES, SMALL_SITE_PATIENTS = 12, 5
RELEASE_0_1_0 = "e7fc524"
WALK_S, GRACE_S, SPELL_S = 20, 30, 120

TRAIN_WITH_0_1_0 = """
import pickle, sys
from pathlib import Path
import numpy as np
from glocal.methods import DEFAULT
from glocal.recordings import find_recordings
from glocal.training import local, pool
from glocal_sim.evaluation.cohort import load_session, training_windows

cohort, left_out, draws = pickle.load(sys.stdin.buffer)
sessions = [load_session(recording, DEFAULT) for recording in find_recordings([cohort])]
patients = {session.patient for session in sessions}
windows = {name: training_windows([s for s in sessions if s.patient == name], DEFAULT) for name in patients}
models = []
for draw in range(draws):
    local._private_weights = lambda own: np.random.default_rng([draw, len(own)]).uniform(0.5, 1.5, len(own))
    shares = {name: local.contribute(own, DEFAULT) for name, own in windows.items()}
    pools = ({name: share for name, share in shares.items() if name not in out} for out in left_out)
    models.append([pool.train_pool(own, DEFAULT).model.to_bytes() for own in pools])
pickle.dump(models, sys.stdout.buffer)
"""


def plain_signals(rng):
    """Stillness, tremor and vehicles as sines and filtered noise, in g. No model learnt from these."""
    time_s = np.arange(SPELL_S * RATE_HZ) / RATE_HZ

    def noise(low_hz, high_hz):
        band = butter(2, [low_hz, high_hz], "band", fs=RATE_HZ, output="sos")
        filtered = sosfilt(band, rng.normal(size=(len(time_s), 3)), axis=0)
        return filtered / filtered.std(axis=0)

    def sine(hz):
        return np.sin(2 * np.pi * hz * time_s)[:, None]

    for size_g in (0.002, 0.008, 0.015, 0.025):
        yield "stillness", size_g * rng.normal(size=(len(time_s), 3))
    for hz in (4, 5, 6):
        for size_g in (0.03, 0.08, 0.15, 0.3):
            wave = (sine(hz) + rng.choice([0, 0.3]) * sine(2 * hz)) * (1 + rng.choice([0, 0.5]) * sine(0.15))
            yield "tremor", size_g * wave * rng.normal(0, 0.6, 3)
    ringing = np.exp(-time_s[:RATE_HZ] / 0.2) * sine(6)[:RATE_HZ, 0]
    for size_g in (0.02, 0.05, 0.1, 0.15):
        for band_hz in ((1, 3), (1, 12), (0.5, 20), (3, 8), (8, 16)):
            yield "vehicles", size_g * noise(*band_hz) * [rng.choice([0.5, 1]), 0.5, 1]
        bus = noise(1, 2) * [0.3, 0.3, 1] + 0.5 * noise(8, 14) + 0.4 * sine(25)
        yield "vehicles", size_g * bus + 0.05 * noise(0.03, 0.2) * [1, 1, 0]
        holes = (rng.random(len(time_s)) < 1 / (5 * RATE_HZ)) * rng.normal(0, 5, len(time_s))
        bumps = np.outer(np.convolve(holes, ringing)[: len(time_s)], [0.3, 0.2, 1])
        yield "vehicles", size_g * (noise(1, 10) * [0.5, 0.5, 1] + bumps)
        yield "vehicles", size_g * noise(0.02, rng.choice([1, 3, 8])) * [0.5, 0.5, 1] + 0.05 * bumps
        joints = np.convolve(np.arange(len(time_s)) % 70 == 0, ringing * np.exp(-time_s[:RATE_HZ] / 0.1))
        yield (
            "a knock each second",
            size_g * (0.4 * noise(0.5, 10) + np.outer(joints, [0, 0, 6])[: len(time_s)]),
        )


def plain_windows(places, seed=0):
    """By kind, each signal from a cold start and after a walk. The 30 s after the walk are unlabelled."""
    rng, spells = np.random.default_rng(seed), {}
    for kind, shaking_g in plain_signals(rng):
        spell_g = shaking_g[:, None] + [0, 0, 1] + rng.normal(0, 0.003, (len(shaking_g), len(places), 3))
        walks = [record_day(rng, [Bout("walking", "standing", WALK_S)], place)[0] for place in places]
        walk_g = np.stack([_upright(walk.accel_g[:, 0]) for walk in walks], axis=1)
        for accel_g, from_s in ((spell_g, 0), (np.concatenate([walk_g, spell_g]), WALK_S + GRACE_S)):
            time_s = np.arange(len(accel_g)) / RATE_HZ
            label = np.where(time_s < from_s, UNKNOWN, EVERYDAY).astype(np.int8)
            samples = Samples(time_s, accel_g.astype(np.float32), label, sensors=places)
            spells.setdefault(kind, []).append(FeatureStream(DEFAULT).push(samples))
    return {kind: Windows.concatenate(parts) for kind, parts in spells.items()}


def _upright(accel_g):
    return Rotation.align_vectors([0, 0, 1], accel_g.mean(axis=0))[0].apply(accel_g)


def cueing(model, windows):
    """The percentage of labelled, scored time with the cue on, and the cues that start in an hour of it."""
    decisions = Detector(DEFAULT, model).decide(windows)
    counted = (windows.label != UNKNOWN) & ~np.isnan(decisions.score)
    starts = np.diff(decisions.cue.astype(int), prepend=0) > 0
    return 100 * decisions.cue[counted].mean(), 7200 * starts[counted].mean()


def new_patients(sessions, models, left_out, hesitations):
    """AUC, false cues an hour, caught, frozen time cued, and start hesitations caught."""
    grids, caught = {}, []
    for model, patients in zip(models, left_out, strict=True):
        for session in (session for session in sessions if session.patient in patients):
            made = Detector(DEFAULT, model).decide(session.windows)
            grid = read_grid(session.labels, made.time_s, made.score, made.cue)
            grids.setdefault(session.patient, []).append(grid)
            for start_s, end_s in hesitations.get(Path(session.file).name, []):
                if (during := (start_s <= grid.time_s) & (grid.time_s <= end_s)).any():
                    caught.append(grid.cue[during].any())
    found = measure({patient: type(own[0]).concatenate(own) for patient, own in grids.items()})
    shares = found["caught"], found["sensitivity"], np.mean(caught) if caught else np.nan
    return found["auc"], found["false_per_hour"], *(100 * share for share in shares)


def train_today(sessions, left_out):
    patients = sorted({session.patient for session in sessions})
    windows = {
        name: training_windows([s for s in sessions if s.patient == name], DEFAULT) for name in patients
    }
    for draw in range(DRAWS):
        shares = {name: DEFAULT.summarise(own, draw) for name, own in windows.items()}
        pools = ({name: share for name, share in shares.items() if name not in out} for out in left_out)
        yield [train_fleet(pool, DEFAULT).fleet.model for pool in pools]


def report_small_sites(sessions, hesitations):
    """Models of a few patients and one place, on the cohort's other patients, without and with the gate."""
    print("\n| small sites | false/h | caught | frozen time cued | start hesitations caught |")
    print("| --- " * 5 + "|")
    patients, rng = sorted({session.patient for session in sessions}), np.random.default_rng(1)
    for sensor in Windows.concatenate(session.windows for session in sessions).sensors:
        alone = [replace(session, windows=session.windows.with_sensors((sensor,))) for session in sessions]
        windows = {
            name: training_windows([s for s in alone if s.patient == name], DEFAULT) for name in patients
        }
        figures = []
        for draw in range(SMALL_SITES):
            site = rng.choice(patients, SMALL_SITE_PATIENTS, replace=False).tolist()
            shares = [DEFAULT.summarise(windows[name], draw) for name in site]
            if not DEFAULT.shortfall(shares):
                gated, others = DEFAULT.fit(shares).model, set(patients) - set(site)
                models = replace(gated, everyday=None), gated
                figures.append([new_patients(alone, [model], [others], hesitations)[1:] for model in models])
        pairs = np.mean(figures, axis=0).T
        print(
            f"| {sensor} |",
            *("{:.1f} to {:.1f} |".format(*pair).replace("nan to nan", "-") for pair in pairs),
        )


def train_with_0_1_0(cohort, left_out):
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE_0_1_0], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        path = os.pathsep.join(f"{folder}/{root}" for root in ("shared", "edge", "hub", "firmware_sim"))
        stored = subprocess.check_output(
            [sys.executable, "-c", TRAIN_WITH_0_1_0],
            input=pickle.dumps((cohort, left_out, DRAWS)),
            env=os.environ | {"PYTHONPATH": path},
        )
    return [[Model.from_bytes(data) for data in draw] for draw in pickle.loads(stored)]


def read_hesitations(cohort):
    table, hesitations = cohort.with_name(f"{cohort.name}.start_hesitations.csv"), {}
    for row in csv.DictReader(table.read_text().splitlines() if table.exists() else []):
        hesitations.setdefault(row["file"], []).append((float(row["start_s"]), float(row["end_s"])))
    return hesitations


def load(path):
    return [load_session(recording, DEFAULT) for recording in find_recordings([path])]


def halves(path):
    sessions = load(path)
    people = sorted({session.patient for session in sessions})
    for name, chosen in (("all", people), ("every second person", people[1::2])):
        yield f"{path.name}, {name}", Windows.concatenate(s.windows for s in sessions if s.patient in chosen)


def report(cohort, everyday):
    sessions, hesitations = load(cohort), read_hesitations(cohort)
    folds = new_patient_folds(sessions, dict.fromkeys(session.patient for session in sessions))
    left_out = [*({session.patient for session in fold.tested} for fold in folds), set()]
    releases = {"0.1.0": train_with_0_1_0(cohort, left_out), "today": list(train_today(sessions, left_out))}

    print(f"\n| {cohort.name} | AUC | false/h | caught | frozen time cued | start hesitations caught |")
    print("| --- " * 6 + "|")
    for release, draws in releases.items():
        figures = np.mean([new_patients(sessions, models, left_out, hesitations) for models in draws], axis=0)
        row = "| {} | {:.3f} | {:.1f} | {:.1f}% | {:.1f}% | {:.1f}% |".format(release, *figures)
        print(row.replace("nan%", "-"))

    places = releases["today"][0][-1].info.sensors
    print(f"\n| time cued, cues an hour | {' | '.join(releases)} |\n| --- | --- | --- |")
    for name, windows in (plain_windows(places) | everyday).items():
        if any(map(releases["today"][0][-1].info.has_head_for, windows.sensors)):
            means = (
                np.mean([cueing(draw[-1], windows) for draw in own], axis=0) for own in releases.values()
            )
            print(f"| {name} |", *("{:.2f}%, {:.1f} |".format(*mean) for mean in means), flush=True)
    report_small_sites(sessions, hesitations)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cohorts", type=Path, nargs="+", metavar="COHORT")
    parser.add_argument("--everyday", type=Path, action="append", default=[], metavar="DATA")
    given = parser.parse_args()
    everyday_windows = dict(half for path in given.everyday for half in halves(path.resolve()))
    for cohort_path in given.cohorts:
        report(cohort_path.resolve(), everyday_windows)
