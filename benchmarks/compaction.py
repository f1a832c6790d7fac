"""The hub's compact model against an exact LS-SVM on the same pool, with the same kernel, C and weights.

    python benchmarks/compaction.py DATA...

The figures are AUCs of new patients' windows, before the cue's filter.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from glocal.training.heads import signs

from glocal.detection.quality import auc
from glocal.features.stream import labelled_windows
from glocal.features.windows import Windows
from glocal.lssvm import exact
from glocal.methods import DEFAULT
from glocal.models.kernel import Heads, columns_of
from glocal.recordings import find_recordings
from glocal.signals.samples import FREEZE
from glocal.training.contribution import Contribution
from glocal.training.pool import DEFAULT_RECIPE, fit_pool
from glocal_sim.evaluation.cohort import load_session, training_windows
from glocal_sim.evaluation.contenders import CONTENDERS
from glocal_sim.evaluation.protocols import new_patient_folds
from glocal_sim.evaluation.run import shares_of
from glocal_sim.fleet.population import population
from glocal_sim.synthetic import synthetic_wearer

SYNTHETIC_GATEWAYS = 150


def compact_and_exact(pool):
    model, votes, _ = fit_pool(pool, DEFAULT)
    features = Contribution.concatenate(pool).features

    def solved(head):
        rows = votes.working[:, head.sensors].all(axis=1)
        x, y = (columns_of(features[rows], head.sensors) - head.shift) * head.scale, signs(votes.label[rows])
        weight = DEFAULT_RECIPE.weigh(y, votes.weight[rows])
        return replace(head, machine=exact.fit(x, y, weight, head.machine.kernel, DEFAULT_RECIPE.fixed[1]))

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
        folds = new_patient_folds(sessions, shares_of(recordings, CONTENDERS["default"], jobs=1))
        compare(path.name, [(list(f.others.values()), training_windows(f.tested, DEFAULT)) for f in folds])
    pool = [vectors for _, vectors in population(SYNTHETIC_GATEWAYS, DEFAULT, seed=0)]
    unseen = [labelled_windows([synthetic_wearer(seed, 10)], DEFAULT) for seed in range(1000, 1010)]
    compare(f"{SYNTHETIC_GATEWAYS} synthetic gateways", [(pool, Windows.concatenate(unseen))])


if __name__ == "__main__":
    main(map(Path, sys.argv[1:]))
