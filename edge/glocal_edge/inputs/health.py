"""How the live sensors are doing, for `status`, `doctor`, the live page and the hub."""

from dataclasses import dataclass
from itertools import groupby
from typing import Final

LOW_BATTERY_PERCENT: Final = 15
MAX_LOST_SHARE: Final = 0.05


@dataclass(frozen=True)
class SensorHealth:
    sensor: str
    source: str
    heard: bool
    """Whether its source has given any samples in this run."""

    rate_hz: float | None
    battery_percent: int | None
    lost_share: float
    """Of its samples in about the last two minutes that it was sending."""

    wrong_scale: str | None
    """What gravity reads, if not 1 g. The sensor is then neither scored nor stored."""

    problem: str | None
    """Why it gives no samples, with the remedy."""

    def describe(self) -> str:
        facts = [f"at {self.rate_hz:.0f} Hz from {self.source}" if self.rate_hz else f"from {self.source}"]
        if self.battery_percent is not None:
            facts.append(f"battery {self.battery_percent}%")
        if self.lost_share >= 0.005:
            facts.append(f"{self.lost_share:.0%} of samples lost")
        return ", ".join(facts)

    def advice(self) -> str | None:
        """What to do for a sensor that works now, and may not for long."""
        if self.battery_percent is not None and self.battery_percent <= LOW_BATTERY_PERCENT:
            return f"The battery of {self.sensor} is at {self.battery_percent}%. Charge or replace it."
        if self.lost_share > MAX_LOST_SHARE:
            return (
                f"{self.lost_share:.0%} of the samples of {self.sensor} are lost. "
                "Bring the gateway closer, or check the cable."
            )
        return None


@dataclass(frozen=True)
class InputHealth:
    """Counts are summed over the sources."""

    source: str
    rate_hz: float | None
    """That of the slowest source."""

    sensors: tuple[str, ...]
    """Those in each source's newest sample."""

    lines: int
    garbled: int
    gaps: int
    restarts: int
    problem: str | None
    """Why samples are missing, with the remedy."""

    by_sensor: tuple[SensorHealth, ...] = ()

    def describe(self) -> str:
        """Each source's sensors, with its rate, battery and losses."""
        sources = groupby(self.by_sensor, SensorHealth.describe)
        return "; ".join(f"{', '.join(each.sensor for each in own)} {facts}" for facts, own in sources)
