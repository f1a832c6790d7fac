"""BORIS's events, in which a behaviour's start and its stop are rows of their own, and its project files."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import cycle

import msgspec

from glocal.errors import InputError
from glocal.recordings.labels.annotations import Annotation, LabelFile
from glocal.recordings.sheets import read_text
from glocal.recordings.source import Source

EVENT_KINDS = ("status", "behavior type")
"""The column that says START, STOP or POINT, before version 8 and since."""

NO_SUBJECT = "No focal subject"
NO_MODIFIER = "None"


class _Behaviour(msgspec.Struct):
    code: str
    type: str


class _Event(msgspec.Struct, array_like=True):
    time_s: float
    subject: str
    behaviour: str
    modifier: str

    @property
    def text(self) -> str:
        return "" if self.modifier == NO_MODIFIER else self.modifier


class _Observation(msgspec.Struct):
    events: list[_Event]


class _Project(msgspec.Struct):
    behaviors_conf: dict[str, _Behaviour]
    observations: dict[str, _Observation]


def paired_events(events: Iterable[tuple[str, Annotation]]) -> list[Annotation]:
    """Each start joined to the next stop of its behaviour. An event is its kind and its moment."""
    found: list[Annotation] = []
    started: dict[tuple[str | None, str], Annotation] = {}
    for kind, event in sorted(events, key=lambda pair: pair[1].start_s):
        behaviour = event.tier, event.value
        match kind.upper():
            case "START" if behaviour not in started:
                started[behaviour] = event
            case "STOP" if behaviour in started:
                found.append(replace(started.pop(behaviour), end_s=event.start_s))
            case "POINT":
                found.append(event)
            case _:
                raise _unpaired(event)
    if started:
        raise _unpaired(next(iter(started.values())))
    return found


def read_project(source: Source) -> LabelFile:
    try:
        project = msgspec.json.decode(read_text(source), type=_Project)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{source} is not a BORIS project ({error}). Export its events.") from None
    if len(project.observations) != 1:
        raise InputError(
            f"{source} holds {len(project.observations)} observations. Export the events of the right one."
        )
    (observation,) = project.observations.values()
    if len({event.subject for event in observation.events} - {""}) > 1:
        raise InputError(f"{source} follows several subjects. Export the events of the right one.")
    states = {each.code for each in project.behaviors_conf.values() if "state" in each.type.lower()}
    turns = {(event.behaviour, event.modifier): cycle(("START", "STOP")) for event in observation.events}
    events = [
        (
            next(turns[event.behaviour, event.modifier]) if event.behaviour in states else "POINT",
            Annotation(f"{source}, event {at}", event.time_s, event.time_s, event.behaviour, event.text),
        )
        for at, event in enumerate(sorted(observation.events, key=lambda event: event.time_s), 1)
    ]
    return LabelFile(paired_events(events), {each.code: "" for each in project.behaviors_conf.values()})


def _unpaired(event: Annotation) -> InputError:
    return InputError(
        f"{event.place}: {event.tier!r} at {event.start_s:g} s lacks its START or its STOP. "
        "Pair it in BORIS, and export again."
    )
