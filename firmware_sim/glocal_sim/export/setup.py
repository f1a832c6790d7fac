"""What an export decides with."""

from dataclasses import dataclass

from glocal.detection.detector import Detector
from glocal.errors import InputError
from glocal.models.correction import Correction
from glocal.models.scorer import Scorer
from glocal.signals.sensors import Sensors, check_sensors


@dataclass(frozen=True)
class Setup:
    model: Scorer

    sensors: Sensors
    """In the order of the input's first axis."""

    correction: Correction | None = None
    sensitivity: int = 0

    def __post_init__(self) -> None:
        if unscored := self.detector().unscored(check_sensors(self.sensors)):
            raise InputError(
                f"The model cannot score {', '.join(unscored)}: it has heads for "
                f"{', '.join(self.model.info.sensors)}. Name those with --sensor, or train on that place."
            )

    def detector(self) -> Detector:
        """The gateway's own, with no past."""
        return Detector(self.model.method, self.model, self.correction, self.sensitivity)
