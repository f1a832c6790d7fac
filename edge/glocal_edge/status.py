"""All that `glocal-edge status` shows, as data and in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from glocal.programs.console import table
from glocal.programs.database import Database
from glocal.programs.folders import is_served
from glocal.wire.messages import Participation
from glocal_edge.clock import utc_text
from glocal_edge.service.heartbeat import Heartbeat, read_heartbeat
from glocal_edge.store.capacity import MB, Capacity, read_capacity
from glocal_edge.store.damage import Damage, describe_damage, list_damage
from glocal_edge.store.exchange import read_exchange, read_participation
from glocal_edge.store.folder import free_bytes
from glocal_edge.store.recordings import Mark, StoredRecording, list_marks, list_recordings
from glocal_edge.store.wearer import read_wearer
from glocal_edge.summary import Learning, duration, learning_rows, summarise_learning

SHOWN = 10
"""The newest recordings and marks that the text lists. JSON has them all."""


@dataclass(frozen=True)
class Status(Learning):
    name: str | None
    method: str
    sensitivity: int
    forgotten: bool
    withdrawn: bool
    """Whether the hub has confirmed that it erased the contribution."""

    store: Capacity
    disk_free_bytes: int
    episodes: int
    recordings: list[StoredRecording]
    marks: list[Mark]
    service: Heartbeat | None
    served: bool
    site: str | None
    has_site_model: bool
    left_out: str | None
    """Why the hub does not train on this wearer's upload, if it does not."""

    damage: list[Damage]
    unwritable: str | None
    """Why nothing can be recorded, if that is so."""


def read_status(db: Database) -> Status:
    with db.transaction(write=False):
        wearer, exchange = read_wearer(db), read_exchange(db)
        service, participation = read_heartbeat(db.path.parent), read_participation(db) or Participation()
        return Status(
            **vars(summarise_learning(db, service.working if service else ())),
            name=exchange.name,
            method=wearer.method_name,
            sensitivity=wearer.sensitivity,
            forgotten=wearer.forgotten,
            withdrawn=exchange.withdrawn,
            store=read_capacity(db),
            disk_free_bytes=free_bytes(db.path.parent),
            episodes=db.value("SELECT count(*) FROM episodes"),
            recordings=list_recordings(db),
            marks=list_marks(db),
            service=service,
            served=is_served(db.path.parent),
            site=participation.site,
            has_site_model=participation.has_site_model,
            left_out=participation.left_out,
            damage=list_damage(db),
            unwritable=db.unwritable,
        )


def describe_status(status: Status) -> str:
    rows = [("Gateway", status.name or "has no name at a hub"), *_service_rows(status)]
    if status.forgotten or status.withdrawn:
        rows.append(("Withdrawal", _withdrawal(status)))
    if status.forgotten:
        return table(rows)
    store = status.store
    lasts_s = store.unlabelled_lasts_h * 3600
    rows += [
        ("Method", f"{status.method}, at sensitivity {status.sensitivity}"),
        *learning_rows(status),
        *_fleet_rows(status),
        ("Episodes", str(status.episodes)),
        ("Store", f"{store.used_bytes / MB:,.1f} of {store.cap_bytes / MB:,.0f} MB"),
        ("", f"unlabelled samples last for about {duration(lasts_s)} of recording"),
    ]
    if status.damage:
        rows.append(("Damaged", f"set aside: {describe_damage(status.damage)}. Run `glocal-edge doctor`."))
    if status.unwritable:
        rows.append(
            ("Problem", status.unwritable if status.service else f"Cannot record: {status.unwritable}")
        )
    sections = [table(rows)]
    if status.recordings:
        header = ("Recording", "name", "began", "from", "stored", "labelled")
        sections.append(table([header, *map(_recording_row, status.recordings[-SHOWN:])]))
    if status.marks:
        sections.append(describe_marks(status.marks[-SHOWN:]))
    return "\n\n".join(sections)


def describe_marks(marks: list[Mark]) -> str:
    rows = [(mark.id, mark.recording, f"{mark.time_s:.3f}", utc_text(mark.utc)) for mark in marks]
    return table([("Mark", "recording", "time_s", "pressed"), *rows])


def _service_rows(status: Status) -> list[tuple[str, str]]:
    service = status.service
    if service is None:
        return [("Service", "running, and has not reported" if status.served else "not running")]
    hub = "connected" if service.connected else "not connected"
    training = ", training" if service.training else ""
    sensors = [
        ("", f"{each.sensor} {each.describe()}. {each.advice() or ''}") for each in service.input.by_sensor
    ]
    return [
        ("Service", f"running as process {service.pid}, {service.decisions:,} decisions{training}"),
        ("Sensors", f"{', '.join(service.working) or 'none'} working"),
        *sensors,
        ("Hub", hub if service.linked else "none configured"),
        *(("Problem", problem) for problem in (service.input.problem, *service.problems.values()) if problem),
    ]


def _fleet_rows(status: Status) -> Iterator[tuple[str, str]]:
    if status.site and status.has_site_model:
        yield "Site", f"{status.site}, whose own model the hub sends"
    elif status.site:
        yield "Site", f"{status.site}, which has no model of its own yet, so the hub sends the whole fleet's"
    if status.left_out:
        yield "Left out", f"the hub does not train on this upload: {status.left_out}"
        yield "", f"check the labels and the sensors; if they are right, run `glocal-hub trust {status.name}`"


def _withdrawal(status: Status) -> str:
    if not status.forgotten:
        return "the hub has erased this wearer and takes no more uploads; `forget` erases this folder too"
    if status.name is None:
        return "the wearer is forgotten, and the folder names no hub to tell"
    if status.withdrawn:
        return "the wearer is forgotten, and no hub holds anything of theirs"
    return "the wearer is forgotten here; the hub will be told when `run` or `forget` next reaches it"


def _recording_row(recording: StoredRecording) -> tuple[object, ...]:
    began = "unknown"
    if recording.start_utc is not None:
        doubt = "" if recording.clock_synchronised else " (clock not synchronised)"
        began = utc_text(recording.start_utc + recording.start_s) + doubt
    lengths = map(duration, (recording.stored_s, recording.labelled_s))
    return (recording.id, recording.name, began, f"{recording.start_s:.1f} s", *lengths)
