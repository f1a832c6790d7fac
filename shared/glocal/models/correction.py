"""What one wearer's own labels add to a model. It never leaves their gateway."""

from dataclasses import dataclass
from typing import Self

import numpy as np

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
    """Their score is added to the model's. The wearer's threshold is in their bias."""

    @property
    def active(self) -> bool:
        return self.heads is not None

    def apply(self, scores: Floats, windows: Windows) -> Floats:
        """The model's scores, corrected wherever the wearer has labels for the working sensors."""
        if self.heads is None:
            return scores
        return scores + np.nan_to_num(self.heads.score(windows.features, windows.working))

    def to_bytes(self) -> bytes:
        return pack(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return unpack(data, cls)
