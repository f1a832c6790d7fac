"""The hub's compact model against an exact LS-SVM on the same pool, with the same kernel, C and weights.

    python benchmarks/compaction.py DATA...

The figures are AUCs of new patients' windows, before the cue's filter.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from glocal.detection.quality import auc
from glocal.features.stream import labelled_windows
from glocal.features.windows import Windows
from glocal.lssvm import exact
from glocal.methods import DEFAULT
from glocal.methods.default.fitting import RECIPE
from glocal.models.kernel import Heads
from glocal.recordings import find_recordings
from glocal.signals.samples import FREEZE
from glocal_sim.evaluation.cohort import load_session, training_windows
from glocal_sim.fleet.population import population
from glocal_sim.synthetic import synthetic_wearer

SYNTHETIC_GATEWAYS = 150


def compact_and_exact(pool):
    fit = DEFAULT.fit(pool)
    model = fit.model

    def solved(head):
        rows = fit.pool.examples(head.places)[0]
        x, weight = (rows.x - head.shift) * head.scale, RECIPE.weigh(rows.y, rows.weight)
        return replace(head, machine=exact.fit(x, rows.y, weight, head.machine.kernel, RECIPE.fixed[1]))

    return model, replace(model, heads=Heads(tuple(map(solved, model.heads.members))))


def compare(name, folds):
    """Each fold is a pool and the windows that it is scored on."""
    frozen = np.concatenate([windows.label == FREEZE for _, windows in folds])
    scores = np.hstack(
        [[model.score(windows) for model in compact_and_exact(pool)] for pool, windows in folds]
    )
    compact, whole = (auc(frozen, row) for row in scores)
    vectors = max(sum(map(len, pool)) for pool, _ in folds)
    print(f"| {name} | {vectors:,} | {compact:.4f} | {whole:.4f} |")


def main(paths):
    print("| pool | vectors | the hub's model | exact solve |\n| --- | --- | --- | --- |")
    for path in paths:
        recordings = find_recordings([path])
        sessions = [load_session(recording, DEFAULT) for recording in recordings]
        patients = sorted({session.patient for session in sessions})
        windows = {p: training_windows([s for s in sessions if s.patient == p], DEFAULT) for p in patients}
        vectors = {patient: DEFAULT.summarise(own) for patient, own in windows.items()}
        count = len(patients) if len(patients) <= 10 else 5
        tested = [patients[first::count] for first in range(count)]
        folds = [
            ([vectors[p] for p in patients if p not in out], Windows.concatenate(map(windows.get, out)))
            for out in tested
        ]
        compare(path.name, folds)
    pool = [vectors for _, vectors in population(SYNTHETIC_GATEWAYS, DEFAULT, seed=0)]
    unseen = [labelled_windows([synthetic_wearer(seed, 10)], DEFAULT) for seed in range(1000, 1010)]
    compare(f"{SYNTHETIC_GATEWAYS} synthetic gateways", [(pool, Windows.concatenate(unseen))])


if __name__ == "__main__":
    main(map(Path, sys.argv[1:]))
