"""Two recordings of one sensor at one time, which would count each episode twice."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from glocal.recordings.recording import Deadline, Recording
from glocal.signals.sensors import PLACES, in_order

TOLERANCE_S = 2.0
"""Consecutive files may share a moment, if their dates are in whole seconds."""


def kept_apart(recordings: Sequence[Recording]) -> list[Recording]:
    """The recordings, each of which refuses to run on into the next of its visit and sensor, by date."""
    return _with_deadlines(recordings, _date_at_zero_s)


def kept_apart_on_one_clock(recordings: Sequence[Recording]) -> list[Recording]:
    """The same, for recordings whose offsets put them on the clock of one label file."""
    return _with_deadlines(recordings, lambda _: 0.0)


def ask_for_sides(sensors: Iterable[str]) -> str:
    if unsided := [sensor for sensor in in_order(sensors) if PLACES.get(sensor)]:
        return (
            f"If they were worn together, name their sides in a manifest's sensor column: left_{unsided[0]} "
            f"and right_{unsided[0]}. If they are separate trials, give each its own visit."
        )
    return "Keep one of the two. If they are separate trials, give each its own visit in a manifest."


def _date_at_zero_s(recording: Recording) -> float | None:
    track = recording.tracks[0]
    return None if track.clock.wall_s is None else track.clock.wall_s - track.shift_s


def _with_deadlines(
    recordings: Sequence[Recording], zero_s: Callable[[Recording], float | None]
) -> list[Recording]:
    """Where a file ends is known only once it is read, so the check is left to that reading."""
    found = list(recordings)
    groups: defaultdict[Hashable, list[tuple[int, float]]] = defaultdict(list)
    for at, each in enumerate(found):
        if (own_zero_s := zero_s(each)) is not None:
            for sensor in each.sensors:
                groups[each.patient, each.visit, each.condition, sensor].append((at, own_zero_s))
    for group in (group for group in groups.values() if len(group) > 1):
        starts = sorted((zero + found[at].first_sample_s(), zero, at) for at, zero in group)
        for (_, zero, at), (next_start_s, _, following) in pairwise(starts):
            first, second = found[at], found[following]
            if first.tracks[0].identity != second.tracks[0].identity:
                shared = in_order(set(first.sensors) & set(second.sensors))
                message = (
                    f"{first.file} and {second.file} both hold {first.patient}'s {shared[0]} at the same "
                    f"time, so each episode would count twice. {ask_for_sides(shared)}"
                )
                deadline = Deadline(next_start_s - zero + TOLERANCE_S, message)
                found[at] = replace(first, deadline=min(deadline, first.deadline or deadline))
    return found
