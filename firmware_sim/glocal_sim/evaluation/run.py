"""Running an evaluation, with its folds in parallel."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed

from glocal.errors import InputError
from glocal.methods import Method
from glocal.models.scorer import Scorer
from glocal.programs.console import progress
from glocal.recordings import Recording
from glocal.signals.sensors import Sensors, in_order
from glocal_sim.evaluation import protocols
from glocal_sim.evaluation.cohort import Session, chosen_sensors, load_session, training_windows
from glocal_sim.evaluation.contenders import Contender
from glocal_sim.evaluation.grid import grid_times
from glocal_sim.evaluation.protocols import AS_DEPLOYED, KNOWN_WEARER, NEW_PATIENT, Scored
from glocal_sim.evaluation.results import Result, summarise

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    protocols: Sequence[str] = (NEW_PATIENT, KNOWN_WEARER)

    only: Sequence[str] = ()
    """The sensors or places to use. Empty for all."""

    sensitivity: int = 0

    minutes: float | None = None
    """The most labelled time that a known wearer gives."""

    jobs: int = -1

    def sensors(self, recordings: Iterable[Recording]) -> Sensors:
        return in_order(name for recording in recordings for name in chosen_sensors(recording, self.only))


def evaluate(
    recordings: Sequence[Recording], contenders: Iterable[Contender], plan: Plan
) -> Iterator[Result]:
    """Train and score each contender under each protocol. Recordings come in order of patient."""
    if unknown := [recording.name for recording in recordings if not recording.patient_is_known]:
        raise InputError(
            f"Nothing says which patient {unknown[0]} is from, so one patient could be both trained on and "
            "tested. Put the data set's metadata file beside the recordings, or use a manifest."
        )
    if len({recording.patient for recording in recordings}) < 2 and NEW_PATIENT in plan.protocols:
        raise InputError(
            "Leaving a patient out takes two or more. Add patients, or use --protocol known or --model."
        )
    loaded: dict[Method, list[Session]] = {}
    for contender in contenders:
        if contender.method not in loaded:
            loaded[contender.method] = _load(recordings, contender.method, plan)
        sessions = loaded[contender.method]
        shares = _shares(sessions, contender, plan.jobs)
        for protocol in plan.protocols:
            if protocol == NEW_PATIENT:
                folds, score = protocols.new_patient_folds, partial(protocols.score_new_patients, contender)
            else:
                folds = protocols.known_wearer_folds
                score = partial(protocols.score_known_wearer, contender, minutes=plan.minutes)
            parts = _in_parallel(
                score, list(folds(sessions, shares)), f"{contender.name}, {protocol}", plan.jobs
            )
            scored = {name: grid for part in parts for name, grid in part.items()}
            result = _result(contender.name, protocol, sessions, scored, plan)
            yield replace(result, uplink_bytes=contender.uplink_bytes(shares))


def evaluate_model(recordings: Sequence[Recording], model: Scorer, plan: Plan) -> Result:
    """Score a fixed model. It is for the user to keep its training patients out."""
    sessions = _load(recordings, model.method, plan)
    scored = {session.name: protocols.score_session(session, model) for session in sessions}
    return _result(f"model {model.info.version}", AS_DEPLOYED, sessions, scored, plan)


def shares_of(recordings: Sequence[Recording], contender: Contender, jobs: int) -> dict[str, Any]:
    """What each patient gives to training, holding only one patient's windows at a time."""
    patients = {name: list(own) for name, own in groupby(recordings, lambda recording: recording.patient)}

    def share(own: list[Recording]) -> Any:
        sessions = (load_session(recording, contender.method) for recording in own)
        return contender.share(training_windows(sessions, contender.method))

    return dict(zip(patients, _in_parallel(share, list(patients.values()), "Gateways", jobs), strict=True))


def _load(recordings: Sequence[Recording], method: Method, plan: Plan) -> list[Session]:
    if not plan.sensors(recordings):
        raise InputError(f"No recording has a sensor on the {' or '.join(plan.only)}. Check --only.")
    load = partial(load_session, method=method, only=plan.only)
    sessions = _in_parallel(load, recordings, "Reading", plan.jobs)
    if not any(len(grid_times(session.labels)[0]) for session in sessions):
        raise InputError(
            "No recording has more than 4 s of labelled time to score. Add a `freeze` column, or list label "
            "files in a manifest."
        )
    return sessions


def _shares(sessions: Sequence[Session], contender: Contender, jobs: int) -> dict[str, Any]:
    patients = groupby(sessions, lambda session: session.patient)
    windows = {name: training_windows(own, contender.method) for name, own in patients}
    return dict(
        zip(windows, _in_parallel(contender.share, list(windows.values()), "Gateways", jobs), strict=True)
    )


def _result(name: str, protocol: str, sessions: Sequence[Session], scored: Scored, plan: Plan) -> Result:
    result = summarise(name, protocol, sessions, scored, plan.sensitivity)
    unscored = [patient for patient, grid in result.grids.items() if np.isnan(grid.score).all()]
    cause = (
        "the model or its training data lacks their sensors, or the other patients lack one of the classes"
    )
    if len(unscored) == len(result.grids):
        raise InputError(f"No patient has a score ({name}, {protocol}): {cause}. Add labelled recordings.")
    if unscored:
        log.warning("%s have no score and count as never cued: %s.", ", ".join(map(repr, unscored)), cause)
    return result


def _in_parallel(work: Callable[[Any], T], items: Sequence[Any], what: str, jobs: int) -> list[T]:
    results = Parallel(jobs, return_as="generator", max_nbytes=None)(map(delayed(work), items))
    return list(progress(results, what, total=len(items)))
