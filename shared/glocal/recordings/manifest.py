"""A study's manifest: which files belong to which patient, visit and condition."""

from collections import defaultdict
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from glocal.errors import InputError
from glocal.recordings.labelling import Labels
from glocal.recordings.labels import Tiers, read_labels
from glocal.recordings.options import ReadOptions
from glocal.recordings.recording import Recording
from glocal.recordings.source import Source
from glocal.recordings.text.sheets import Row, decimal, find_header, key, read_sheet, read_text
from glocal.recordings.track import Track, open_track

HEAD_CHARS = 4096

COLUMNS = (
    *("patient", "visit", "condition", "file", "sensor", "labels", "offset", "rate", "unit", "columns"),
    *(f"{meaning} tier" for meaning in vars(Tiers())),
)
_ALIASES = {
    **dict.fromkeys(("patient id", "subject", "participant"), "patient"),
    **dict.fromkeys(("path", "filename", "file name"), "file"),
    **dict.fromkeys(("label", "label file", "labels file"), "labels"),
    "offset s": "offset",
    "rate hz": "rate",
}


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
    sheet = read_sheet(source, read_text(source), _is_header) or []
    if len(sheet) < 2:
        raise InputError(f"{source} lists no files. Add a row for each.")
    keys = _keys(sheet[0])

    sessions: dict[tuple[str, str, str], list[_Entry]] = defaultdict(list)
    listed: dict[object, str] = {}
    for row in sheet[1:]:
        cells = defaultdict(str, zip(keys, row.cells, strict=True))
        try:
            entry = _entry(row.place, cells, source.path.parent, options, tiers)
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from None
        for found in entry.track.accelerometers:
            signal = entry.track.source.path.resolve(), found.indices, entry.labels
            if listed.setdefault(signal, row.place) != row.place:
                raise InputError(f"{row.place} repeats the file of {listed[signal]}. Delete one of the two.")
        sessions[cells["patient"], cells["visit"], cells["condition"]].append(entry)
    return [found for session in sorted(sessions) for found in _recordings(session, sessions[session])]


def _is_header(keys: list[str]) -> bool:
    return {"patient", "file"} <= {_ALIASES.get(name, name) for name in keys}


def _keys(header: Row) -> list[str]:
    """A study may add columns of its own, but one that is nearly ours is a slip that would go unseen."""
    keys = [_ALIASES.get(key(name), key(name)) for name in header.cells]
    for name, cell in zip(keys, header.cells, strict=True):
        if name in COLUMNS and keys.count(name) > 1:
            raise InputError(f"{header.place}: two columns give the {name}. Delete one.")
        if name not in COLUMNS and (close := get_close_matches(name, set(COLUMNS) - set(keys), 1, 0.8)):
            raise InputError(f"{header.place}: {cell!r} is not a column. Did you mean {close[0]!r}?")
    return keys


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
    value = decimal(cells[column])
    if value is None:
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
            _recording(f"{name}_{each.track.source.plain_name.stem}", session, [each]) for each in entries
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
    tracks.sort(key=lambda track: str(track.accelerometers[0].sensor))
    patient, visit, condition = session
    return Recording(name, patient, tuple(tracks), visit, condition, labels=Labels(agreed=labels))
