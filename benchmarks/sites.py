"""What sharing a hub does to each site, to a labelled wearer, and with a faulty gateway in the fleet.

    python benchmarks/sites.py DATA...

Each DATA is one site. The first two tables are means over five draws of training's randomness.
"""

import sys
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

from glocal.detection.cue import follow
from glocal.detection.quality import auc
from glocal.features.windows import HOPS_PER_WINDOW, Windows
from glocal.methods import DEFAULT
from glocal.methods.fleet import train_fleet
from glocal.methods.pool import NotEnoughDataError
from glocal.recordings import find_recordings
from glocal.signals.samples import FREEZE
from glocal_sim.evaluation.cohort import load_session, training_windows
from glocal_sim.evaluation.grid import Grid
from glocal_sim.evaluation.measures import measure
from glocal_sim.evaluation.protocols import new_patient_folds, score_session

DRAWS = 5
FLEETS = 30
CELL = "{auc:.3f}, {caught:.0%}, {false_per_hour:.1f}"


class Site:
    def __init__(self, path):
        self.name = path.name
        self.sessions = {}
        for recording in find_recordings([path]):
            self.sessions.setdefault(recording.patient, []).append(load_session(recording, DEFAULT))
        self.windows = {name: training_windows(own, DEFAULT) for name, own in self.sessions.items()}
        self.pools = [
            {name: DEFAULT.summarise(own, draw) for name, own in self.windows.items()}
            for draw in range(DRAWS)
        ]

    def grid(self, patient, model):
        grid = Grid.concatenate(score_session(session, model) for session in self.sessions[patient])
        return replace(grid, cue=grid.cue[:, grid.cue.shape[1] // 2])


def mean(runs):
    return {name: np.mean([run[name] for run in runs]) for name in ("auc", "caught", "false_per_hour")}


def new_patients(site, draw, others, named):
    grids = {}
    for fold in new_patient_folds([], site.pools[draw]):
        pool, sites = dict(fold.others), dict.fromkeys(fold.others, site.name)
        for other in others:
            pool |= other.pools[draw]
            sites |= dict.fromkeys(other.sessions, other.name)
        model = train_fleet(pool, DEFAULT, sites if named else {}).for_site(site.name).model
        grids |= {name: site.grid(name, model) for name in site.sessions.keys() - fold.others.keys()}
    return measure(grids)


def sharing(sites):
    print("| new patients of | alone | in one fleet, sites named | sites not named |\n" + "| --- " * 4 + "|")
    for site in sites:
        others = [other for other in sites if other is not site]
        fleets = (([], True), (others, True), (others, False))
        cells = (mean([new_patients(site, draw, *fleet) for draw in range(DRAWS)]) for fleet in fleets)
        print("|", site.name, "|", " | ".join(CELL.format(**cell) for cell in cells), "|", flush=True)


def halves_auc(site, model, draw):
    """Each half of a wearer's labelled windows teaches, and the other is scored, if it gives them a model."""
    frozen, scores = [], []
    for windows in site.windows.values():
        middle = len(windows) // 2
        halves = windows[:middle], windows[middle + HOPS_PER_WINDOW :]
        for taught, tested in (halves, halves[::-1]):
            if own := DEFAULT.local_model(DEFAULT.summarise(taught, draw)):
                chosen = DEFAULT.personalise(model, taught).score(model, tested)
                frozen.append(tested.label == FREEZE)
                scores.append([follow(s, own.cue) for s in (model.score(tested), own.score(tested), chosen)])
    return [auc(np.concatenate(frozen), row) for row in np.hstack(scores)]


def visiting(sites):
    print(
        "\n| wearers of | under the model of | as it is | their own model | as chosen |\n"
        + "| --- " * 5
        + "|"
    )
    for site, other in permutations(sites, 2):
        models = [train_fleet(pool, DEFAULT).fleet.model for pool in other.pools]
        if any(map(models[0].info.has_head_for, next(iter(site.windows.values())).sensors)):
            found = np.mean([halves_auc(site, model, draw) for draw, model in enumerate(models)], axis=0)
            print(
                f"| {site.name} | {other.name} |",
                " | ".join(f"{value:.3f}" for value in found),
                "|",
                flush=True,
            )


def released_auc(site, pool, tested):
    """None if the hub would release no model."""
    try:
        fit = train_fleet(pool, DEFAULT).fleet
    except NotEnoughDataError:
        return None
    return None if fit.fault else auc(tested.label == FREEZE, fit.model.score(tested))


def screening(sites):
    print(
        "\n| site | honest left out | fleet | reversed, named | cost in AUC | worst |\n" + "| --- " * 6 + "|"
    )
    rng = np.random.default_rng(0)
    for site in sites:
        honest = max(len(train_fleet(pool, DEFAULT).suspects) for pool in site.pools)
        for size in (2, 3, 7):
            named, costs = 0, []
            for _ in range(FLEETS):
                bad, *sound = rng.choice(list(site.windows), size, replace=False).tolist()
                pool = {name: site.pools[0][name] for name in sound}
                others = [own for name, own in site.windows.items() if name not in (bad, *sound)]
                tested = Windows.concatenate(others or map(site.windows.get, sound))
                spoilt = pool | {bad: DEFAULT.summarise(reversed_labels(site.windows[bad]))}
                named += bad in DEFAULT.screen(spoilt, ())
                before, after = (released_auc(site, each, tested) for each in (pool, spoilt))
                if None not in (before, after) and not np.isnan(before):
                    costs.append(before - after)
            cells = f"{size} | {named} of {FLEETS} | {np.mean(costs):.3f} | {max(costs):.3f}"
            print(f"| {site.name} | {honest} of {len(site.windows)} | {cells} |", flush=True)


def reversed_labels(windows):
    return replace(windows, label=1 - windows.label)


if __name__ == "__main__":
    found = [Site(Path(path)) for path in sys.argv[1:]]
    for table in (sharing, visiting, screening):
        table(found)
