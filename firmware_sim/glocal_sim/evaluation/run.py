"""Running an evaluation, with its folds in parallel."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Final, TypeVar

import numpy as np
from joblib import Parallel, delayed

from glocal.errors import InputError
from glocal.methods import Method
from glocal.methods.pool import NotEnoughDataError
from glocal.models.scorer import Scorer
from glocal.programs.console import progress
from glocal.recordings import Recording
from glocal.signals.sensors import Sensors, in_order
from glocal_sim.evaluation import protocols
from glocal_sim.evaluation.cohort import Session, chosen_sensors, load_session, training_windows
from glocal_sim.evaluation.contenders import Contender
from glocal_sim.evaluation.everyday import EverydayData, EverydayResult, score_everyday
from glocal_sim.evaluation.grid import grid_times
from glocal_sim.evaluation.protocols import AS_DEPLOYED, KNOWN_WEARER, NEW_PATIENT, NEW_SITE, Scored
from glocal_sim.evaluation.results import Result, mean_of, summarise

log = logging.getLogger(__name__)

T = TypeVar("T")

DRAWS: Final = 5


@dataclass(frozen=True)
class Plan:
    protocols: Sequence[str] = (NEW_PATIENT, KNOWN_WEARER)

    only: Sequence[str] = ()
    """The sensors or places to use. Empty for all."""

    sensitivity: int = 0

    minutes: float | None = None
    """The most labelled time that a known wearer gives."""

    draws: int = DRAWS
    jobs: int = -1


@dataclass(frozen=True)
class Evaluation:
    """Reads each recording, and summarises each patient, once for everything that is asked of it."""

    recordings: Sequence[Recording]
    """In order of patient."""

    plan: Plan
    _sessions: dict[Method, list[Session]] = field(default_factory=dict, init=False)
    _shares: dict[str, list[dict[str, Any]]] = field(default_factory=dict, init=False)

    @property
    def sensors(self) -> Sensors:
        return in_order(name for one in self.recordings for name in chosen_sensors(one, self.plan.only))

    @property
    def sites(self) -> dict[str, str]:
        return {recording.patient: recording.site for recording in self.recordings if recording.site}

    def train_and_score(self, contender: Contender, protocol: str) -> Result:
        self._check_patients(protocol)
        sessions, draws = self.sessions(contender.method), self._draws(contender)
        if protocol == KNOWN_WEARER:
            score = partial(protocols.score_known_wearer, contender, minutes=self.plan.minutes)
        else:
            score = partial(protocols.score_new_patients, contender)
        folds = [list(protocols.FOLDS_OF[protocol](sessions, shares, self.sites)) for shares in draws]
        every = [replace(fold, draw=draw) for draw, own in enumerate(folds) for fold in own]
        parts = self._in_parallel(score, every, f"{contender.name}, {protocol}")

        def by_draw() -> Iterator[Scored]:
            for _, own in groupby(zip(every, parts, strict=True), lambda pair: pair[0].draw):
                yield {name: grid for _, part in own for name, grid in part.items()}

        result = summarise(contender.name, protocol, sessions, by_draw(), self.plan.sensitivity)
        self._check_scored(result, lambda: self._why_no_model(contender, every[0]))
        return replace(result, uplink_bytes=contender.uplink_bytes(draws[0]))

    def score(self, model: Scorer) -> Result:
        """A fixed model. It is for the user to keep its training patients out."""
        sessions = self.sessions(model.method)
        scored = {session.name: protocols.score_session(session, model) for session in sessions}
        result = summarise(_name_of(model), AS_DEPLOYED, sessions, [scored], self.plan.sensitivity)
        self._check_scored(result, lambda: f"The model scores only the {', '.join(model.info.sensors)}.")
        return result

    def everyday(self, scored: Contender | Scorer, sets: Sequence[EverydayData]) -> Iterator[EverydayResult]:
        """A fixed model, or each site's model from all the study's patients, on each set of recordings."""
        if isinstance(scored, Contender):
            name, models = scored.name, self._site_models(scored)
        else:
            name, models = _name_of(scored), {"": [scored]}
        for data in sets:
            sessions = self._load(data.recordings, scored.method)
            score = partial(
                score_everyday,
                sessions=sessions,
                activities=data.activities,
                sensitivity=self.plan.sensitivity,
            )
            for site, draws in models.items():
                activities = mean_of(list(self._in_parallel(score, draws, data.name)))
                if not activities[""]["hours"]:
                    log.warning(
                        "%s scores no sensor in %s.", f"The model of {site}" if site else name, data.name
                    )
                yield EverydayResult(name, data.name, site, activities.pop(""), activities)

    def check_apart(self, data: EverydayData) -> None:
        own = {Path(recording.file).resolve() for recording in self.recordings}
        if both := [one.file for one in data.recordings if Path(one.file).resolve() in own]:
            raise InputError(f"{both[0]} would be both trained on and scored. Keep --everyday outside DATA.")

    def sessions(self, method: Method) -> list[Session]:
        if method not in self._sessions:
            if not self.sensors:
                raise InputError(
                    f"No recording has a sensor on the {' or '.join(self.plan.only)}. Check --only."
                )
            sessions = self._load(self.recordings, method)
            if not any(len(grid_times(session.labels)[0]) for session in sessions):
                raise InputError(
                    "No recording has more than 4 s of labelled time to score. Add a `freeze` column, or "
                    "list label files in a manifest."
                )
            self._sessions[method] = sessions
        return self._sessions[method]

    def _load(self, recordings: Sequence[Recording], method: Method) -> list[Session]:
        return list(
            self._in_parallel(
                partial(load_session, method=method, only=self.plan.only), recordings, "Reading"
            )
        )

    def _draws(self, contender: Contender) -> list[dict[str, Any]]:
        """For each draw, what each patient gives to training."""
        if contender.name not in self._shares:
            draws = range(self.plan.draws if contender.random else 1)
            patients = groupby(self.sessions(contender.method), lambda session: session.patient)
            windows = {name: training_windows(own, contender.method) for name, own in patients}
            shares = self._in_parallel(
                lambda own: [contender.share(own, draw) for draw in draws], list(windows.values()), "Gateways"
            )
            self._shares[contender.name] = [
                dict(zip(windows, own, strict=True)) for own in zip(*shares, strict=True)
            ]
        return self._shares[contender.name]

    def _site_models(self, contender: Contender) -> Mapping[str, Sequence[Scorer]]:
        models: dict[str, list[Scorer]] = {}
        for shares in self._draws(contender):
            model_of = contender.fit(shares, self.sites)
            for site in sorted(set(self.sites.values())) or [""]:
                with suppress(NotEnoughDataError):
                    model = model_of(site)
                    models.setdefault(site, []).append(model)
        return models

    def _check_patients(self, protocol: str) -> None:
        if unknown := [recording.name for recording in self.recordings if not recording.patient_is_known]:
            raise InputError(
                f"Nothing says which patient {unknown[0]} is from, so one patient could be both trained on "
                "and tested. Put the data set's metadata file beside the recordings, or use a manifest."
            )
        sites = self.sites
        if moved := [one.patient for one in self.recordings if one.site != sites.get(one.patient, "")]:
            raise InputError(
                f"The recordings of {moved[0]} differ in their site. Give each patient one site."
            )
        patients = {recording.patient for recording in self.recordings}
        if protocol == NEW_PATIENT and len(patients) < 2:
            raise InputError(
                "Leaving a patient out takes two or more. Add patients, or use --protocol known or --model."
            )
        if protocol == NEW_SITE and (len(set(sites.values())) < 2 or len(sites) < len(patients)):
            raise InputError(
                "Leaving a site out takes two or more, and a site for every patient. Name them in the `site` "
                "column of a manifest."
            )

    def _why_no_model(self, contender: Contender, fold: protocols.Fold) -> str:
        try:
            contender.fit(fold.others, fold.sites)(fold.tested[0].site)
        except NotEnoughDataError as error:
            return f"The other patients give no model that may cue: {error}"
        return "The other patients lack their sensors, or have too little labelled. Add labelled recordings."

    def _check_scored(self, result: Result, cause: Callable[[], str]) -> None:
        scored = {one.patient for one in result.sessions if not np.isnan(result.grids[one.name].score).all()}
        if not scored:
            raise InputError(f"No patient has a score ({result.method}, {result.protocol}). {cause()}")
        if unscored := [repr(patient) for patient in result.mean.patients if patient not in scored]:
            where, who = f"{result.method}, {result.protocol}", ", ".join(unscored)
            log.warning("%s: %s have no score and count as never cued. %s", where, who, cause())

    def _in_parallel(self, work: Callable[[Any], T], items: Sequence[Any], what: str) -> Iterable[T]:
        results = Parallel(self.plan.jobs, return_as="generator", max_nbytes=None)(map(delayed(work), items))
        return progress(results, what, total=len(items))


def _name_of(model: Scorer) -> str:
    return f"model {model.info.version}"
