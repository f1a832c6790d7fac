"""Membership inference on uploads and on the model, for both methods.

    python benchmarks/privacy.py DATA...

Each patient's labelled time is cut into 40 s blocks. Alternate blocks train; the attacker holds the rest too.
"""

import sys
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score, roc_curve

from glocal.features.windows import WINDOW_S, Windows
from glocal.methods import METHODS
from glocal.methods.fleet import train_fleet
from glocal.methods.heads import signs
from glocal.models.sides import by_side
from glocal.recordings import find_recordings
from glocal_sim.evaluation.cohort import load_session, training_windows

BLOCK_S = 40
MIN_WINDOWS = 10


def split(sessions, method):
    """The members, and windows of the same wearer that share no sample with any member."""
    parts = []
    for number, session in enumerate(sessions):
        windows = training_windows([session], method)
        block, into_s = np.divmod(windows.time_s - session.windows.time_s[0], BLOCK_S)
        parts.append([windows[((block + number) % 2 == side) & (into_s >= WINDOW_S)] for side in (0, 1)])
    return [Windows.concatenate(side) for side in zip(*parts, strict=True)]


def to_upload(windows, vectors, spread):
    flat = [(table.features / spread).reshape(len(table), -1) for table in (windows, vectors)]
    return cdist(*flat).min(axis=1)


def to_centres(windows, model):
    """The model's centres come from the uploaded vectors, and every gateway receives them."""
    distances = []
    for head in model.heads.members:
        x = (by_side(windows, head.places)[0][0].reshape(len(windows), -1) - head.shift) * head.scale
        distances.append(cdist(x, head.machine.centres).min(axis=1) / np.sqrt(x.shape[1]))
    return np.min(distances, axis=0)


def loss(windows, model):
    return np.square(signs(windows.label) - model.score(windows))


def advantage(pairs):
    """From each wearer's evidence for members and for others, in which lower suggests a member."""
    aucs, found = [], []
    for members, others in pairs:
        truth, evidence = np.r_[np.ones(len(members)), np.zeros(len(others))], -np.r_[members, others]
        false, true, _ = roc_curve(truth, evidence)
        aucs.append(roc_auc_score(truth, evidence))
        found.append(true[false <= 0.01].max())
    return f"AUC {np.mean(aucs):.2f}; {np.mean(found):.0%} found"


def attack(recordings, method):
    patients = groupby(recordings, lambda recording: recording.patient)
    sides = {name: split([load_session(each, method) for each in own], method) for name, own in patients}
    sides = {name: both for name, both in sides.items() if min(map(len, both)) >= MIN_WINDOWS}
    pool = {name: method.summarise(members) for name, (members, _) in sides.items()}
    spread = np.concatenate([vectors.features for vectors in pool.values()]).std(axis=0) + 1e-6
    model = train_fleet(pool, method).fleet.model
    without = {name: train_fleet({**pool, name: pool[name][:0]}, method).fleet.model for name in pool}

    fresh = {name: others for name, (_, others) in sides.items()}
    linked = [min(pool, key=lambda other: to_upload(fresh[n], pool[other], spread).mean()) == n for n in pool]

    def took_part(evidence):
        inside = [evidence(fresh[name], model).mean() for name in pool]
        outside = [evidence(fresh[name], without[name]).mean() for name in pool]
        return f"AUC {roc_auc_score([0] * len(pool) + [1] * len(pool), inside + outside):.2f}"

    return {
        "a window, from its upload": advantage(
            [[to_upload(w, pool[n], spread) for w in sides[n]] for n in pool]
        ),
        "a window, from the model's centres": advantage(
            [[to_centres(w, model) for w in sides[n]] for n in pool]
        ),
        "a window, from the model's error": advantage([[loss(w, model) for w in sides[n]] for n in pool]),
        "whose upload it is": f"{sum(linked)} of {len(pool)}",
        "a wearer, from the model's centres": took_part(to_centres),
        "a wearer, from the model's error": took_part(loss),
    }


if __name__ == "__main__":
    found = find_recordings(map(Path, sys.argv[1:]))
    results = {name: attack(found, method) for name, method in METHODS.items()}
    print("| the attacker tells |", " | ".join(results), "|\n| --- | --- | --- |")
    for question in results["default"]:
        print("|", question, "|", " | ".join(result[question] for result in results.values()), "|")
