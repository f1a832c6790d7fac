"""One contender's figures under one protocol: pooled, and by patient, site, condition and sensitivity."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any

from glocal.detection.cue import SENSITIVITIES
from glocal_sim.evaluation.agreement import Agreement, Tally, agreement, tally
from glocal_sim.evaluation.cohort import Session
from glocal_sim.evaluation.grid import Grid
from glocal_sim.evaluation.measures import Measures, confidence_intervals, measure, measure_cue
from glocal_sim.evaluation.protocols import Scored


@dataclass(frozen=True)
class Figures:
    pooled: Measures

    intervals: dict[str, tuple[float, float]]
    """95%, from resampling patients."""

    patients: dict[str, Measures]
    sites: dict[str, Measures]
    conditions: dict[str, Measures]
    by_sensitivity: dict[int, Measures]

    agreement: Agreement | None
    site_agreement: dict[str, Agreement | None]
    """Of the offline episodes with the labels."""


@dataclass(frozen=True)
class Result:
    method: str
    protocol: str
    sensitivity: int

    draws: Sequence[Figures]
    """One for each draw of training's randomness."""

    mean: Figures

    sessions: Sequence[Session]
    grids: dict[str, Grid]
    """The first draw's decisions, by session."""

    uplink_bytes: dict[str, int] = field(default_factory=dict)
    """Each patient's upload, if the method has any."""

    @property
    def spread(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest of each pooled figure over the draws, if there are several."""
        drawn = {
            name: [value for draw in self.draws if (value := draw.pooled[name]) is not None]
            for name in self.mean.pooled
        }
        return {name: (min(values), max(values)) for name, values in drawn.items() if len(values) > 1}

    def as_json(self) -> dict[str, object]:
        return {
            "method": self.method,
            "protocol": self.protocol,
            **asdict(self.mean),
            "draws": len(self.draws),
            "spread": self.spread,
            "uplink_bytes": self.uplink_bytes,
        }


def summarise(
    method: str, protocol: str, sessions: Sequence[Session], draws: Iterable[Scored], sensitivity: int
) -> Result:
    figures, grids = [], dict[str, Grid]()
    for scored in draws:
        sessions = [session for session in sessions if len(scored[session.name])]
        figures.append(_figures(sessions, scored, sensitivity))
        grids = grids or {session.name: _at(scored[session.name], sensitivity) for session in sessions}
    return Result(method, protocol, sensitivity, figures, mean_of(figures), sessions, grids)


def mean_of(draws: Sequence[Any]) -> Any:
    """The mean of every number in a nest of dataclasses, dicts and pairs, over the draws that have it."""
    draws = [draw for draw in draws if draw is not None]
    match first := next(iter(draws), None):
        case Figures() | Agreement():
            return type(first)(**mean_of(list(map(vars, draws))))
        case dict():
            keys = dict.fromkeys(key for draw in draws for key in draw)
            return {key: mean_of([draw.get(key) for draw in draws]) for key in keys}
        case tuple():
            return tuple(map(mean_of, zip(*draws, strict=True)))
        case _:
            return first if len(set(draws)) <= 1 else fmean(draws)


def _figures(sessions: Sequence[Session], scored: Scored, sensitivity: int) -> Figures:
    def by_patient(chosen: Iterable[Session]) -> dict[str, Grid]:
        patients = _grouped(chosen, lambda session: session.patient)
        return {name: Grid.concatenate(scored[one.name] for one in own) for name, own in patients.items()}

    def at(grids: Mapping[str, Grid], setting: int = sensitivity) -> dict[str, Grid]:
        return {patient: _at(grid, setting) for patient, grid in grids.items()}

    def agreed(chosen: Iterable[Session]) -> Agreement | None:
        patients = _grouped(chosen, lambda session: session.patient)
        return agreement(
            {name: sum((tallies[one.name] for one in own), Tally()) for name, own in patients.items()}
        )

    tallies = {name: tally(grid.time_s, grid.frozen.astype(int), grid.found) for name, grid in scored.items()}
    sites = _grouped(sessions, lambda session: session.site)
    conditions = _grouped(sessions, lambda session: session.condition)
    grids = by_patient(sessions)
    pooled = measure(at(grids))
    return Figures(
        pooled,
        confidence_intervals(at(grids)),
        {patient: measure({patient: grid}) for patient, grid in at(grids).items()},
        {name: measure(at(by_patient(own))) for name, own in sites.items()},
        {name: measure(at(by_patient(own))) for name, own in conditions.items()},
        {setting: pooled | measure_cue(at(grids, setting)) for setting in SENSITIVITIES},
        agreed(sessions),
        {name: agreed(own) for name, own in sites.items()},
    )


def _grouped(sessions: Iterable[Session], key: Callable[[Session], str]) -> dict[str, list[Session]]:
    """In order of key. A session whose key is empty is in no group."""
    groups = defaultdict(list)
    for session in sessions:
        groups[key(session)].append(session)
    return {name: groups[name] for name in sorted(groups) if name}


def _at(grid: Grid, sensitivity: int) -> Grid:
    return replace(grid, cue=grid.cue[:, SENSITIVITIES.index(sensitivity)])
