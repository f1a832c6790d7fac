"""What detection needs of a model, whichever way it is computed."""

from typing import TYPE_CHECKING, Annotated, Final, Protocol

import msgspec

from glocal.arrays import Floats
from glocal.features.windows import Windows
from glocal.signals.sensors import place_of

if TYPE_CHECKING:
    from glocal.methods import Method

MODEL_FORMAT: Final = 2


Chance = Annotated[float, msgspec.Meta(gt=0, lt=1)]
LogOdds = Annotated[float, msgspec.Meta(ge=0, le=20)]
Level = Annotated[float, msgspec.Meta(ge=-20, le=20)]


class CueRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How windows' scores become the cue: see `glocal.detection.cue`."""

    gain: LogOdds
    """What a window's score of 1 adds to the log odds of a freeze."""

    start: Chance
    stop: Chance
    """The chances that a freeze starts, and that one stops, from one decision to the next."""

    release: LogOdds
    """The cue comes on above the threshold, and goes off this far below it."""


class GateRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How knowledge of everyday life keeps the cue off: see `glocal.everyday.gate`."""

    on_foot_rate: Chance
    likeness_rate: Chance
    """The newest window's share in the running means of stepping, and of likeness to a freeze."""

    on_foot_range: tuple[Level, Level]
    """The mean of stepping stays within this, so that a long ride does not hide a freeze on leaving it."""

    unsteadiness_gain: Level
    """What an unsteadiness of 1 adds to a window's stepping."""

    least_on_foot: Level
    """There is no cue unless the mean of stepping is above this."""

    on_foot_gain: Level
    start: Level
    """A cue may start when mean likeness, plus this gain times mean stepping, is above `start`."""

    hold: Level
    reserve: Level
    """Likeness above `hold` fills the reserve by the second, up to this much. Likeness below drains it."""


class ModelInfo(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """With the model's arithmetic, this is enough to detect."""

    version: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{12}$")]
    """A digest of the model's content."""

    feature_set: str
    sensors: tuple[str, ...]
    """The places that it has heads for. Both sides share one."""

    cue: CueRule
    format: int = 1
    """A model of format 1 has no digest, and knows nothing of everyday life."""

    gate: GateRule | None = None
    """None if it knows nothing of everyday life. Otherwise it is an `EverydayScorer`."""

    def has_head_for(self, sensor: str) -> bool:
        return place_of(sensor) in self.sensors


class Scorer(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    @property
    def method(self) -> "Method": ...

    def score(self, windows: Windows) -> Floats:
        """Each window's score, higher for a freeze. NaN where none of the model's sensors works."""


class EverydayScorer(Scorer, Protocol):
    def assess(self, windows: Windows) -> Floats:
        """(n, 3): each window's score, its likeness to a freeze rather than everyday life, and stepping."""
