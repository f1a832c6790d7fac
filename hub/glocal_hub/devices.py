"""What the hub remembers of a device: its last report, which faults that shows, and since when."""

import zlib
from collections.abc import Iterator
from typing import Final, Self

import msgspec

from glocal.wire.messages import Health, SensorHealth

LOW_DISK_MB: Final = 200
LOW_BATTERY_PERCENT: Final = 15
MAX_LOST_PERCENT: Final = 5

MISSED_FOR_S: Final = 7 * 86_400.0
"""A sensor that has worked and is no longer reported counts as dead for this long, and then as taken off."""


class Device(msgspec.Struct, frozen=True, array_like=True):
    health: Health
    worked_utc: dict[str, float] = {}
    """When each sensor was last reported to work."""

    faults_utc: dict[str, dict[str, float]] = {}
    """When each fault was first reported, by its kind and then by its sensor or other subject."""

    @classmethod
    def from_bytes(cls, stored: bytes | None) -> Self | None:
        """None if there is none, or it is damaged. The next report replaces it."""
        if stored and stored[:4] == _checksum(stored[4:]):
            return msgspec.msgpack.decode(stored[4:], type=cls)
        return None

    def to_bytes(self) -> bytes:
        data = msgspec.msgpack.encode(self)
        return _checksum(data) + data


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def after_report(previous: Device | None, health: Health, released: str | None, now_utc: float) -> Device:
    """`released` is the model that this gateway should have."""
    worked_utc = _worked_utc(previous.worked_utc if previous else {}, health, now_utc)
    earlier = previous.faults_utc if previous else {}
    faults_utc: dict[str, dict[str, float]] = {}
    for kind, subject in _faults(health, worked_utc, released):
        faults_utc.setdefault(kind, {})[subject] = earlier.get(kind, {}).get(subject, now_utc)
    return Device(health, worked_utc, faults_utc)


def _worked_utc(earlier: dict[str, float], health: Health, now_utc: float) -> dict[str, float]:
    working = {sensor.name: now_utc for sensor in health.sensors if sensor.state == "working"}
    recent = {name: utc for name, utc in earlier.items() if now_utc - utc < MISSED_FOR_S}
    if working.keys() - recent.keys():  # a new sensor means a new set-up, as when ankle becomes left_ankle
        recent = {sensor.name: recent[sensor.name] for sensor in health.sensors if sensor.name in recent}
    return recent | working


def is_behind(health: Health, released: str | None) -> bool:
    return bool(released) and health.model != released and not health.pinned and health.detector != "file"


def _faults(health: Health, worked_utc: dict[str, float], released: str | None) -> Iterator[tuple[str, str]]:
    present = {
        "no_detector": health.has_run_live and health.detector == "none",
        "no_sensor": health.live and all(sensor.state in ("waiting", "dead") for sensor in health.sensors),
        "cannot_record": not health.can_record,
        "damage": health.damaged > 0,
        "problem": health.problem is not None,
        "low_disk": health.has_run_live and health.disk_free_mb < LOW_DISK_MB,
    }
    yield from ((kind, "") for kind in present if present[kind])
    if is_behind(health, released):
        # Dated by model, so that a gateway that keeps up with frequent releases is never behind for long.
        yield "old_model", health.model or ""
    if health.live:
        for sensor in health.sensors:
            yield from ((kind, sensor.name) for kind in _sensor_faults(sensor, health))
        unreported = worked_utc.keys() - {sensor.name for sensor in health.sensors}
        yield from (("absent_sensor", name) for name in sorted(unreported))


def _sensor_faults(sensor: SensorHealth, health: Health) -> Iterator[str]:
    present = {
        "absent_sensor": sensor.state == "waiting",
        "dead_sensor": sensor.state == "dead",
        "wrong_scale": sensor.state == "wrong_scale",
        "unscored": not sensor.scored and health.detector != "none",
        "low_battery": sensor.battery_percent is not None and sensor.battery_percent <= LOW_BATTERY_PERCENT,
        "lost_packets": sensor.state == "working" and (sensor.lost_percent or 0) > MAX_LOST_PERCENT,
    }
    return (kind for kind in present if present[kind])
