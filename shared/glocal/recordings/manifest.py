"""A study's manifest: which files belong to which patient, visit and condition."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from glocal.errors import InputError
from glocal.recordings.cells import number
from glocal.recordings.labels import Tiers, read_labels
from glocal.recordings.options import ReadOptions
from glocal.recordings.recording import Recording
from glocal.recordings.sheets import find_header, key, read_sheet, read_text
from glocal.recordings.source import Source
from glocal.recordings.track import Track, open_track

HEAD_CHARS = 4096

_ALIASES = {"offset s": "offset", "rate hz": "rate", "label": "labels", "label file": "labels"}


@dataclass(frozen=True)
class _Entry:
    place: str
    track: Track
    labels: Path | None
    tiers: Tiers


def is_manifest(source: Source) -> bool:
    with source.open() as stream:
        return find_header(stream.read(HEAD_CHARS), _is_header) is not None


def read_manifest(source: Source, options: ReadOptions, tiers: Tiers) -> list[Recording]:
    """A recording for each patient, visit and condition. The options fill in cells that are empty."""
    if source.member:
        raise InputError(f"{source} is a manifest inside a zip. Unpack the zip first.")
    header, *rows = read_sheet(source, read_text(source), _is_header) or [None]
    if header is None or not rows:
        raise InputError(f"{source} lists no files. Add a row for each.")
    keys = [_ALIASES.get(key(name), key(name)) for name in header.cells]

    sessions: dict[tuple[str, str, str], list[_Entry]] = defaultdict(list)
    listed: dict[object, str] = {}
    for row in rows:
        cells = defaultdict(str, zip(keys, row.cells, strict=True))
        try:
            entry = _entry(row.place, cells, source.path.parent, options, tiers)
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from None
        for found in entry.track.accelerometers:
            signal = entry.track.layout.source.path.resolve(), found.indices
            if listed.setdefault(signal, row.place) != row.place:
                raise InputError(f"{row.place} repeats the file of {listed[signal]}. Delete one of the two.")
        sessions[cells["patient"], cells["visit"], cells["condition"]].append(entry)
    return [found for session in sorted(sessions) for found in _recordings(session, sessions[session])]


def _is_header(keys: list[str]) -> bool:
    return "patient" in keys and "file" in keys


def _entry(place: str, cells: dict[str, str], folder: Path, options: ReadOptions, tiers: Tiers) -> _Entry:
    for required in ("patient", "file"):
        if not cells[required]:
            raise InputError(f"the {required} is empty. Fill it in on every row.")
    if not "".join(cells[name] for name in ("patient", "visit", "condition", "file", "labels")).isprintable():
        raise InputError("a name holds a control character. Type it again.")
    options = ReadOptions(
        cells["sensor"].lower() or options.sensor,
        _number(cells, "rate") if cells["rate"] else options.rate_hz,
        cells["unit"] or options.unit,
        cells["columns"] or options.columns,
    )
    file, labels = (folder / cells[name].replace("\\", "/") for name in ("file", "labels"))
    track = open_track(Source(file), options).checked()
    named = {meaning: cells[f"{meaning} tier"] for meaning in vars(tiers)}
    return _Entry(
        place,
        replace(track, shift_s=_number(cells, "offset") if cells["offset"] else 0.0),
        labels if cells["labels"] else None,
        Tiers(
            *(tuple(name.split("|")) if name else getattr(tiers, meaning) for meaning, name in named.items())
        ),
    )


def _number(cells: dict[str, str], column: str) -> float:
    try:
        value = number(cells[column])
    except ValueError:
        value = math.nan
    if not abs(value) < 1e10:
        raise InputError(f"the {column} {cells[column][:40]!r} is not a number. Write one such as 12.5.")
    return value


def _recordings(session: tuple[str, str, str], entries: list[_Entry]) -> list[Recording]:
    """Files of different sensors are one recording. Files of the same sensors are one each."""
    worn = [frozenset(found.sensor for found in entry.track.accelerometers) for entry in entries]
    name = "_".join(filter(None, session))
    if sum(map(len, worn)) == len(frozenset().union(*worn)):
        return [_recording(name, session, entries)]
    if len(set(worn)) == 1:
        return [
            _recording(f"{name}_{each.track.layout.source.plain_name.stem}", session, [each])
            for each in entries
        ]
    raise InputError(
        f"{entries[-1].place}: {name} has a sensor twice, so it is unclear which files belong together. "
        "Give each set of files its own visit."
    )


def _recording(name: str, session: tuple[str, str, str], entries: list[_Entry]) -> Recording:
    labelled = {entry.labels: entry for entry in entries if entry.labels}
    if len(labelled) > 1:
        raise InputError(f"{entries[-1].place}: {name} has {len(labelled)} label files. Give it one.")
    labels = next((read_labels(path, entry.tiers) for path, entry in labelled.items()), None)

    tracks = [entry.track for entry in entries]
    walls_s = [track.clock.wall_s for track in tracks if track.clock.wall_s is not None]
    if len(walls_s) == len(tracks):
        # Dated files count from their own first samples; the earliest of those becomes time 0 for all.
        tracks = [
            replace(track, shift_s=track.shift_s + (wall_s - min(walls_s)))
            for track, wall_s in zip(tracks, walls_s, strict=True)
        ]
    tracks.sort(key=lambda track: (-track.clock.rate_hz, str(track.accelerometers[0].sensor)))
    patient, visit, condition = session
    return Recording(name, patient, tuple(tracks), visit, condition, labels)
