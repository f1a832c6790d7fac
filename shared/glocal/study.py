"""Training on a study's recordings in one process, as one gateway a patient and the hub would."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from glocal.errors import InputError
from glocal.features.stream import labelled_windows
from glocal.features.windows import Windows
from glocal.methods import Method
from glocal.methods.contribution import Contribution
from glocal.methods.fleet import PoolFit, train_fleet
from glocal.methods.pool import NotEnoughDataError
from glocal.recordings import Recording
from glocal.recordings.options import option
from glocal.signals.resampling import resample

Patient: TypeAlias = list[Recording]
Map: TypeAlias = Callable[[Callable[[Patient], Contribution], list[Patient]], Iterable[Contribution]]


@dataclass(frozen=True)
class Trained:
    fit: PoolFit
    pool: dict[str, Contribution]

    left_out: dict[str, str]
    """Patients, and why."""

    advice: list[str]


def train_study(
    recordings: Sequence[Recording], method: Method, site: str | None = None, each: Map = map
) -> Trained:
    """The model of one site, or of all. `each` may summarise the patients in parallel."""
    if not recordings:
        raise NotEnoughDataError("There are no recordings to train on. Give labelled files or a folder.")
    patients: dict[str, Patient] = {}
    for recording in recordings:
        patients.setdefault(recording.patient, []).append(recording)
    sites = _sites(patients)
    if site is not None and site not in sites.values():
        known = (
            f"Its sites are: {', '.join(sorted(set(sites.values())))}." if sites else "Give it a site column."
        )
        raise InputError(f"No patient in the study's manifest is at the site {site!r}. {known}")

    pool = dict(zip(patients, each(partial(_summarise, method), list(patients.values())), strict=True))
    fleet = train_fleet(pool, method, sites)
    fit = fleet.for_site(site)
    if fit.fault:
        raise NotEnoughDataError(f"No model was made, because {fit.fault}.")

    left_out = {
        name: "too little labelled time with a working sensor" for name in pool if not len(pool[name])
    }
    advice = []
    if site is not None and site not in fleet.by_site:
        advice.append(f"{site} has too few labels for a model of its own, so this is the whole study's.")
    if site is None and len(fleet.by_site) > 1:
        advice.append(
            f"This one model is of {len(fleet.by_site)} sites, which may not freeze alike. "
            f"For one site's model, name it with {option('site')}."
        )
    if fleet.groups:
        groups = "; and ".join(", ".join(group) for group in fleet.groups)
        advice.append(
            f"These groups of patients disagree: {groups}. If they are sites, name them in a manifest."
        )
    return Trained(fit, pool, left_out | fleet.suspects, advice)


def _sites(patients: dict[str, Patient]) -> dict[str, str]:
    return {name: own[0].site for name, own in patients.items() if own[0].site}


def _summarise(method: Method, recordings: Patient) -> Contribution:
    parts = (labelled_windows(resample(own.chunks(), own.rate_hz), method) for own in recordings)
    return method.summarise(Windows.concatenate(parts))
