"""How well offline episodes agree with the labels of new patients, beside the live cue.

    python benchmarks/outcomes.py DATA...

Each DATA is one cohort. Figures are means over five draws, with the folds of `evaluate --protocol new`. The
patients set aside are every third by name, from the second: the episodes' constants were chosen without them.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from glocal.detection.detector import Detector
from glocal.detection.episodes import find_episodes, review_yield
from glocal.methods import DEFAULT
from glocal.methods.fleet import train_fleet
from glocal.recordings import find_recordings
from glocal.signals.samples import FREEZE, UNKNOWN
from glocal_sim.evaluation.agreement import Tally, agreement, tally
from glocal_sim.evaluation.cohort import load_session, training_windows
from glocal_sim.evaluation.protocols import new_patient_folds
from glocal_sim.evaluation.results import mean_of
from glocal_sim.evaluation.run import DRAWS

REVIEWED = 0.1
COLUMNS = {
    "f1_by_sample": ".2f",
    "icc_percent_frozen": ".2f",
    "bias_percent_frozen": "+.1f",
    "icc_episodes": ".2f",
    "f1_by_episode": ".2f",
    "f1_by_matched_episode": ".2f",
}


def held_out(sessions, draw):
    """Each recording's patient, decisions and findings."""
    shares = {
        patient: DEFAULT.summarise(
            training_windows([s for s in sessions if s.patient == patient], DEFAULT), draw
        )
        for patient in {session.patient for session in sessions}
    }
    for fold in new_patient_folds(sessions, shares):
        model = train_fleet(fold.others, DEFAULT).fleet.model
        for session in fold.tested:
            made = Detector(DEFAULT, model).decide(session.windows)
            yield session.patient, made, find_episodes(made.time_s, made.window_score)


def agreed(scored, patients, *, offline):
    tallies = defaultdict(Tally)
    for patient, made, findings in scored:
        if patient in patients:
            found = np.where(np.isnan(made.score), UNKNOWN, findings.frozen if offline else made.cue)
            tallies[patient] += tally(made.time_s, made.label, found)
    return agreement(tallies)


def errors_met(scored):
    """The share of wrong decisions in the least certain `REVIEWED` of the time."""
    stretches, total = [], np.zeros(2)
    for _, made, findings in scored:
        known = (made.label != UNKNOWN) & ~np.isnan(made.score)
        counts = np.column_stack([known, known & (findings.frozen != (made.label == FREEZE))])
        total += counts.sum(axis=0)
        for (start_s, end_s), worth in zip(findings.doubts.spans, review_yield(findings.doubts), strict=True):
            stretches.append(
                [worth, *counts[(start_s + 0.01 < made.time_s) & (made.time_s <= end_s)].sum(axis=0)]
            )
    time, errors = (np.array(sorted(stretches, reverse=True))[:, 1:].cumsum(axis=0) / total).T
    return np.interp(REVIEWED, time, errors)


def main(paths):
    print("| data | |", " | ".join(COLUMNS), "|\n" + "| --- " * (len(COLUMNS) + 2) + "|")
    met = {}
    for path in paths:
        sessions = [load_session(recording, DEFAULT) for recording in find_recordings([path])]
        patients = sorted({session.patient for session in sessions})
        draws = [list(held_out(sessions, draw)) for draw in range(DRAWS)]
        rows = {
            "the live cue": (patients, False),
            "offline": (patients, True),
            "offline, set aside": (patients[1::3], True),
        }
        for title, (chosen, offline) in rows.items():
            mean = mean_of([agreed(scored, chosen, offline=offline) for scored in draws])
            cells = [
                ("-" if mean.figures[name] is None else format(mean.figures[name], form))
                + "".join(
                    f" ({ends[0]:{form}} to {ends[1]:{form}})" for ends in [mean.intervals.get(name)] if ends
                )
                for name, form in COLUMNS.items()
            ]
            print(f"| {path.name} | {title}: {len(chosen)} patients |", " | ".join(cells), "|")
        met[path.name] = np.mean(list(map(errors_met, draws)))
    print(
        f"\nErrors met in the first {REVIEWED:.0%} of the time:",
        {name: f"{share:.0%}" for name, share in met.items()},
    )


if __name__ == "__main__":
    main(map(Path, sys.argv[1:]))
