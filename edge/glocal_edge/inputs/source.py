"""What every live source has in common."""

from dataclasses import dataclass

from glocal.wire.lines import Readings

STANDARD_GRAVITY = 9.80665
"""In m/s², the unit of most devices."""


@dataclass(frozen=True)
class Delivery:
    readings: Readings
    """One or more."""

    arrived_s: float
    """The time.monotonic() instant by which the newest had arrived."""

    batch_s: float = 0.0
    """How much signal the device gathers before it sends."""


class Source:
    """A device's readings, as they arrive. None of its methods waits."""

    name: str
    """For messages. It holds no secret."""

    problem: str | None = None
    """Why nothing can arrive at present, with the remedy."""

    garbled: int = 0
    """The lines, packets or pushes that could not be read."""

    garbled_by: str | None = None
    """What is wrong with the newest of them, with the remedy, unless a sound one has come since."""

    battery_percent: int | None = None

    room: float = float("inf")
    """How many readings can wait unread with none lost."""

    def descriptors(self) -> list[int]:
        """One of these becomes readable when there is something to take."""
        raise NotImplementedError

    def take(self, readable: set[int]) -> Delivery | None:
        """What has arrived. EOFError if no more can come. Call it a few times a second, even in silence."""
        raise NotImplementedError

    def close(self) -> None:
        """Give up the device."""
