"""Who needs attention: decided here once, for `status`, the fleet page and /metrics."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Final, NamedTuple

from msgspec import Struct

from glocal_hub.devices import Device, is_behind

START_S: Final = 60.0
"""A live gateway has this long to find its sensors."""

DETECTOR_START_S: Final = 5.0
"""A new gateway's first report comes before its first model."""

MODEL_SWAP_S: Final = 120.0
"""A gateway has this long to fetch a new model and fit its wearer's correction."""


class Kind(NamedTuple):
    title: str
    remedy: str


KINDS: Final = {
    "silent": Kind("Silent", "Check its power and its network."),
    "no_sensor": Kind("No sensor", "Charge, connect or replace the sensor."),
    "no_detector": Kind("No detector", "Label more recordings, or release a model."),
    "dead_sensor": Kind("Dead sensor", "Charge, connect or replace it."),
    "wrong_scale": Kind("Wrong scale", "Set the sensor to send milli-g, with gravity."),
    "unscored": Kind("Unscored", "Label recordings from that place, or move the sensor."),
    "cannot_record": Kind("Cannot record", "Free space on its card, or replace the card."),
    "low_battery": Kind("Low battery", "Charge it or change its battery."),
    "damage": Kind("Damage", "Run `glocal-edge doctor` on it, and replace its card."),
    "problem": Kind("Reports", "See `glocal-edge status` on it."),
    "lost_packets": Kind("Lost packets", "Carry the gateway nearer to the sensor."),
    "low_disk": Kind("Low disk", "Free space on its card."),
    "old_software": Kind("Old software", "Upgrade Glocal on it."),
    "old_model": Kind("Old model", "Run `glocal-edge doctor` on it."),
    "refused": Kind("Refused", "Mend that. Its last good upload stays."),
    "left_out": Kind("Left out", "Mend that, or overrule it with `glocal-hub trust {name}`."),
    "never_connected": Kind("Never connected", "Start it with its bundle, or `glocal-hub revoke {name}`."),
}
"""Most urgent first, though all that leave a wearer with no cue come before any that does not."""

_RANK: Final = {kind: rank for rank, kind in enumerate(KINDS)}


class Finding(NamedTuple):
    kind: str
    since_utc: float
    what: str
    no_cue: bool = False
    """Whether the wearer may be getting no cue at all."""

    @property
    def urgency(self) -> tuple[bool, int, float]:
        """Lower is more urgent."""
        return not self.no_cue, _RANK[self.kind], self.since_utc


class Record(Struct, frozen=True):
    """What the hub knows of one gateway."""

    enrolled_utc: float = 0.0
    contact_utc: float | None = None
    outdated_utc: float | None = None
    device: Device | None = None
    refusal: Finding | None = None
    suspect: Finding | None = None
    released: str | None = None
    """The model that it should have."""


class Clock(NamedTuple):
    now_utc: float
    listened_utc: float
    """Until when the hub could have heard a gateway. Time for which the hub was down is not silence."""

    silent_after_s: float
    released_utc: float


def activity(record: Record, clock: Clock) -> str:
    """One of never connected, not started, silent, live and stopped."""
    if record.contact_utc is None:
        return "never connected"
    if not (record.device and record.device.health.has_run_live):
        return "not started"
    if clock.listened_utc - record.contact_utc > clock.silent_after_s:
        return "silent"
    return "live" if record.device.health.live else "stopped"


def findings(record: Record, doing: str, clock: Clock) -> list[Finding]:
    """Most urgent first. `doing` is the gateway's `activity`."""
    if record.contact_utc is None:
        return [
            Finding("never_connected", record.enrolled_utc, "It is enrolled, and the hub has never heard it.")
        ]
    found = [finding for finding in (record.refusal, record.suspect) if finding]
    if doing == "silent":
        found.append(
            Finding("silent", record.contact_utc, "It has run live, and no longer reports.", no_cue=True)
        )
    if record.outdated_utc is not None:  # its last report is out of date too
        what = "It runs an earlier release, so it sends no uploads and gets no models."
        found.append(Finding("old_software", record.outdated_utc, what))
    elif record.device:
        if record.device.faults_utc:
            found += [*_of_sensors(record.device, record.contact_utc), *_of_gateway(record.device, clock)]
        lacks_model = doing in ("live", "stopped") and is_behind(record.device.health, record.released)
        if lacks_model and all(each.kind != "no_detector" for each in found):
            found += _of_model(record.device, record.released, clock)
    return sorted(found, key=attrgetter("urgency"))


def _of_sensors(device: Device, contact_utc: float) -> Iterator[Finding]:
    faults, sensors = device.faults_utc, {sensor.name: sensor for sensor in device.health.sensors}
    scores_nothing = not any(sensor.state == "working" and sensor.scored for sensor in sensors.values())
    dead = {
        name: utc for name, utc in faults.get("absent_sensor", {}).items() if contact_utc - utc >= START_S
    }
    dead |= faults.get("dead_sensor", {})
    if (none_utc := faults.get("no_sensor", {}).get("")) is None:
        for name, since_utc in dead.items():
            yield Finding("dead_sensor", since_utc, f"{name} gives no signal.", scores_nothing)
    elif dead or contact_utc - none_utc >= START_S:
        names = f" ({', '.join(dead)})" if dead else ""
        yield Finding("no_sensor", none_utc, f"No sensor works{names}, so nobody is cued.", no_cue=True)
    for kind, words in (
        ("wrong_scale", "{0.name} does not read gravity as 1 g, and is not used."),
        ("unscored", "The detector has no model for {0.name}."),
        ("low_battery", "The battery of {0.name} is at {0.battery_percent}%."),
        ("lost_packets", "{0.lost_percent}% of the samples of {0.name} are lost."),
    ):
        for name, since_utc in faults.get(kind, {}).items():
            no_cue = scores_nothing and kind != "low_battery"
            yield Finding(kind, since_utc, words.format(sensors[name]), no_cue)


def _of_gateway(device: Device, clock: Clock) -> Iterator[Finding]:
    health = device.health
    for kind, what in {
        "no_detector": "It has no model that it can trust, so nobody is cued.",
        "cannot_record": "Its disk is full or read-only. It still detects.",
        "damage": f"It has set aside damaged data ({health.damaged:,} parts).",
        "problem": health.problem or "",
        "low_disk": f"Its disk has {health.disk_free_mb:,} MB free.",
    }.items():
        since_utc = device.faults_utc.get(kind, {}).get("")
        if since_utc is not None and (kind != "no_detector" or clock.now_utc - since_utc >= DETECTOR_START_S):
            yield Finding(kind, since_utc, what, no_cue=kind == "no_detector")


def _of_model(device: Device, released: str | None, clock: Clock) -> Iterator[Finding]:
    since_utc = min(device.faults_utc.get("old_model", {}).values(), default=clock.released_utc)
    if clock.listened_utc - since_utc >= MODEL_SWAP_S:
        has = f"model {device.health.model}" if device.health.model else "no model from the hub"
        yield Finding("old_model", since_utc, f"It has {has}, and not {released}.")
