"""Who trains and who is tested. Nothing is learnt from the data that scores it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Final

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.detection.cue import SENSITIVITIES, switch, threshold_for
from glocal.detection.detector import Detector
from glocal.detection.episodes import find_episodes
from glocal.features.stream import for_training
from glocal.features.windows import HOP_S, WINDOW_S, Windows
from glocal.methods import DEFAULT, Method
from glocal.methods.pool import NotEnoughDataError
from glocal.models.correction import Correction
from glocal.models.scorer import Scorer
from glocal.signals.samples import UNKNOWN
from glocal_sim.evaluation.cohort import Session
from glocal_sim.evaluation.contenders import Contender
from glocal_sim.evaluation.grid import Grid, read_grid

NEW_PATIENT: Final = "new patient"
KNOWN_WEARER: Final = "known wearer"
NEW_SITE: Final = "new site"
AS_DEPLOYED: Final = "as deployed"

MAX_SINGLE_FOLDS = 10
FOLDS = 5

_NO_SITES: Mapping[str, str] = MappingProxyType({})

Scored = dict[str, Grid]
"""By session name. Each grid's cue has a column for each of `SENSITIVITIES`."""


@dataclass(frozen=True)
class Fold:
    others: Mapping[str, Any]
    """The shares of the patients who are not tested."""

    tested: Sequence[Session]

    sites: Mapping[str, str] = field(default_factory=dict)
    """Each patient's, where the study names them."""

    draw: int = 0


def new_patient_folds(
    sessions: Sequence[Session], shares: Mapping[str, Any], sites: Mapping[str, str] = _NO_SITES
) -> Iterator[Fold]:
    """Each patient in turn; past ten patients, every fifth by name."""
    count = len(shares) if len(shares) <= MAX_SINGLE_FOLDS else FOLDS
    return (_fold(sessions, shares, sites, sorted(shares)[first::count]) for first in range(count))


def known_wearer_folds(
    sessions: Sequence[Session], shares: Mapping[str, Any], sites: Mapping[str, str]
) -> Iterator[Fold]:
    return (_fold(sessions, shares, sites, [patient]) for patient in shares)


def new_site_folds(
    sessions: Sequence[Session], shares: Mapping[str, Any], sites: Mapping[str, str]
) -> Iterator[Fold]:
    for site in sorted(set(sites.values())):
        yield _fold(sessions, shares, sites, [patient for patient in shares if sites[patient] == site])


FOLDS_OF: Final[
    dict[str, Callable[[Sequence[Session], Mapping[str, Any], Mapping[str, str]], Iterator[Fold]]]
] = {
    NEW_PATIENT: new_patient_folds,
    KNOWN_WEARER: known_wearer_folds,
    NEW_SITE: new_site_folds,
}


def score_new_patients(contender: Contender, fold: Fold) -> Scored:
    """Each gets their site's model, or the whole fleet's if their site has none."""
    models = _fit(contender, fold, fold.others)
    return {session.name: score_session(session, models.get(session.site)) for session in fold.tested}


def score_known_wearer(contender: Contender, fold: Fold, minutes: float | None) -> Scored:
    """Learn from one half of the wearer's labelled time, or its first minutes; score the other; swap."""
    sessions = fold.tested
    cuts_s = _middle(sessions)
    halves: list[list[Grid]] = []
    for learn_late in (True, False):
        # A window that reaches back across the cut holds tested samples.
        rows = [
            session.windows.time_s >= cut_s + WINDOW_S if learn_late else session.windows.time_s < cut_s
            for session, cut_s in zip(sessions, cuts_s, strict=True)
        ]
        own = _labelled(sessions, rows, contender.method, minutes)
        shares = {**fold.others, sessions[0].patient: contender.share(own, fold.draw)}
        model = _fit(contender, fold, shares).get(sessions[0].site)
        correction = contender.method.personalise(model, own) if model and contender.personal else None
        grids = [score_session(session, model, correction) for session in sessions]
        halves.append([g[(g.time_s < cut_s) == learn_late] for g, cut_s in zip(grids, cuts_s, strict=True)])
    return {session.name: Grid.concatenate(both) for session, *both in zip(sessions, *halves, strict=True)}


def score_session(session: Session, model: Scorer | None, correction: Correction | None = None) -> Grid:
    detector = Detector(model.method if model else DEFAULT, model, correction)
    decisions = detector.decide(session.windows)
    cues = np.zeros((len(decisions), len(SENSITIVITIES)), bool)
    if model:
        for column, sensitivity in enumerate(SENSITIVITIES):
            threshold = threshold_for(sensitivity, correction)
            cues[:, column] = switch(decisions.score, model.info.cue, threshold, decisions.everyday)
    found = find_episodes(decisions.time_s, decisions.window_score).frozen
    return read_grid(session.labels, decisions.time_s, decisions.score, cues, found)


def _fold(
    sessions: Sequence[Session], shares: Mapping[str, Any], sites: Mapping[str, str], tested: Sequence[str]
) -> Fold:
    others = {patient: share for patient, share in shares.items() if patient not in tested}
    return Fold(others, [session for session in sessions if session.patient in tested], dict(sites))


def _fit(contender: Contender, fold: Fold, shares: Mapping[str, Any]) -> dict[str, Scorer]:
    """By tested site. Where the hub would release no model, the patients go without a cue, as they would."""
    models = {}
    with suppress(NotEnoughDataError):
        model_of = contender.fit(shares, {name: site for name, site in fold.sites.items() if name in shares})
        for site in {session.site for session in fold.tested}:
            with suppress(NotEnoughDataError):
                models[site] = model_of(site)
    return models


def _middle(sessions: Sequence[Session]) -> Floats:
    """For each session, the time before which it lies in the first half of the wearer's labelled time."""
    labelled_s = [session.windows.time_s[session.windows.label != UNKNOWN] for session in sessions]
    before = np.cumsum([0, *map(len, labelled_s)])
    places = before[-1] // 2 - before[:-1]
    return np.array(
        [
            -np.inf if place <= 0 else times_s[place] if place < len(times_s) else np.inf
            for times_s, place in zip(labelled_s, places, strict=True)
        ]
    )


def _labelled(
    sessions: Sequence[Session], rows: list[Bools], method: Method, minutes: float | None
) -> Windows:
    parts = [
        session.windows[own & (session.windows.label != UNKNOWN)]
        for session, own in zip(sessions, rows, strict=True)
    ]
    limit = None if minutes is None else round(minutes * 60 / HOP_S)
    return for_training([Windows.concatenate(parts)[:limit]], method)
