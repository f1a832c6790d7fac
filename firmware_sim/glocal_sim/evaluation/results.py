"""One contender's figures under one protocol: pooled, by patient, by condition and by sensitivity."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from glocal.detection.cue import SENSITIVITIES
from glocal_sim.evaluation.cohort import Session
from glocal_sim.evaluation.grid import Grid
from glocal_sim.evaluation.measures import Measures, confidence_intervals, measure
from glocal_sim.evaluation.protocols import Scored


@dataclass(frozen=True)
class Result:
    method: str
    protocol: str
    pooled: Measures

    intervals: dict[str, tuple[float, float]]
    """95%, from resampling patients."""

    patients: dict[str, Measures]
    conditions: dict[str, Measures]
    by_sensitivity: dict[int, Measures]

    grids: dict[str, Grid]
    """Each patient's decisions."""

    scored: Scored
    """The same, by recording."""

    uplink_bytes: dict[str, int] = field(default_factory=dict)
    """Each patient's upload, if the method has any."""

    def figures(self) -> dict[str, object]:
        """All but the decisions, for JSON."""
        return {name: value for name, value in vars(self).items() if name not in ("grids", "scored")}


def summarise(
    method: str, protocol: str, sessions: Sequence[Session], scored: Scored, sensitivity: int
) -> Result:
    def by_patient(chosen: Iterable[Session], sensitivity: int) -> dict[str, Grid]:
        parts = defaultdict(list)
        for session in chosen:
            if len(grid := scored[session.name]):
                parts[session.patient].append(
                    replace(grid, cue=grid.cue[:, SENSITIVITIES.index(sensitivity)])
                )
        return {patient: Grid.concatenate(grids) for patient, grids in parts.items()}

    grids = by_patient(sessions, sensitivity)
    conditions = sorted({session.condition for session in sessions if len(scored[session.name])} - {""})
    return Result(
        method,
        protocol,
        measure(grids),
        confidence_intervals(grids),
        {patient: measure({patient: grid}) for patient, grid in grids.items()},
        {
            name: measure(by_patient((s for s in sessions if s.condition == name), sensitivity))
            for name in conditions
        },
        {setting: measure(by_patient(sessions, setting)) for setting in SENSITIVITIES},
        grids,
        scored,
    )
