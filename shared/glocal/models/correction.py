"""What one wearer's own labels add to a model. It never leaves their gateway."""

from dataclasses import dataclass
from typing import Self

from glocal.arrays import Floats
from glocal.features.windows import Windows
from glocal.models.kernel import Heads
from glocal.models.storage import pack, unpack


@dataclass(frozen=True, eq=False)
class Correction:
    model_version: str
    """The one model that this corrects."""

    reason: str
    """What validation found, in words."""

    heads: Heads | None = None
    """Their score is added to the model's."""

    threshold: float = 0.0
    """The log odds at which this wearer's cue comes on."""

    @property
    def active(self) -> bool:
        return self.heads is not None or self.threshold != 0

    def apply(self, scores: Floats, windows: Windows) -> Floats:
        """The model's scores, corrected wherever the wearer has labels for the working sensors."""
        return scores if self.heads is None else scores + self.heads.score(windows)

    def to_bytes(self) -> bytes:
        return pack(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return unpack(data, cls)
