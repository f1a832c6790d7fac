"""A study's manifest: which files belong to which patient, site, visit and condition."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

from glocal.errors import InputError
from glocal.recordings.failures import OnError, reported
from glocal.recordings.labelling import Labels
from glocal.recordings.labels import Tiers, read_label_files
from glocal.recordings.options import ReadOptions
from glocal.recordings.overlaps import ask_for_sides, kept_apart_on_one_clock
from glocal.recordings.patients import by_trial
from glocal.recordings.recording import Recording
from glocal.recordings.sheets import Row, decimal, has_header, key, read_sheet, refuse_thousands
from glocal.recordings.source import Source
from glocal.recordings.track import Track, open_tracks
from glocal.signals.sensors import PLACES, SENSORS, check_sensors

COLUMNS = (
    *("patient", "site", "visit", "condition", "file", "sensor", "rate", "unit", "columns"),
    *("labels", "offset", "no freezes", *(f"{meaning} tier" for meaning in vars(Tiers()))),
)
_ALIASES = {
    **dict.fromkeys(("patient id", "subject", "subject id", "participant", "participant id"), "patient"),
    **dict.fromkeys(("path", "filename", "file name"), "file"),
    **dict.fromkeys(("label", "label file", "labels file"), "labels"),
    "offset s": "offset",
    "rate hz": "rate",
    "no freeze": "no freezes",
}
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "x"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0"), False),
    "": None,
}


@dataclass(frozen=True)
class _Entry:
    """One row, or one trial of a row whose file holds several."""

    place: str
    session: tuple[str, str, str]
    """The patient, the visit and the condition."""

    tracks: tuple[Track, ...]
    offset_s: float | None
    labels: tuple[Path, ...]
    tiers: Tiers
    no_freezes: bool | None

    @property
    def sensors(self) -> frozenset[str]:
        return frozenset(sensor for track in self.tracks for sensor in track.sensors)


def is_manifest(source: Source) -> bool:
    return has_header(source, _is_header, hint="file|path")


def read_manifest(
    source: Source, options: ReadOptions, tiers: Tiers, on_error: OnError | None = None
) -> list[Recording]:
    """A recording for each patient, visit and condition. The options fill in cells that are empty."""
    rows = _rows(source)
    sites = _sites(rows)
    sessions: dict[tuple[str, str, str], list[_Entry]] = defaultdict(list)
    for place, cells in rows.items():
        with reported(place, on_error, prefix=True):
            for entry in _entries(place, cells, source.path.parent, options, tiers):
                sessions[entry.session].append(entry)
    _refuse_repeats([entry for entries in sessions.values() for entry in entries])

    trials = []
    for _, entries in sorted(sessions.items()):
        with reported(entries[-1].place, on_error, prefix=True):
            trials += _trials(_with_raters_joined(entries))
    by_labels: dict[frozenset[Path], list[Recording]] = defaultdict(list)
    for name, entries in trials:
        with reported(entries[-1].place, on_error, prefix=True):
            recording = replace(_recording(name, entries), site=sites.get(entries[0].session[0], ""))
            by_labels[frozenset(path for entry in entries for path in entry.labels)].append(recording)
    found = by_labels.pop(frozenset(), [])
    for sharing in by_labels.values():
        marked = [replace(each, labels=replace(each.labels, shared=len(sharing) > 1)) for each in sharing]
        found += kept_apart_on_one_clock(marked)
    return found


def listed_files(source: Source) -> set[Path]:
    """Every recording and label file that a manifest names."""
    folder = source.path.parent
    cells = _rows(source).values()
    return {path.resolve() for row in cells for path in (_path(folder, row["file"]), *_labels(folder, row))}


def _is_header(cells: list[str]) -> bool:
    """Tables of results name patients and files too, beside times that a manifest has no use for."""
    keys = {_ALIASES.get(name, name) for name in map(key, cells)}
    holds_results = keys & {"start s", "scored s"} and not keys & {"sensor", "labels", "offset"}
    return {"patient", "file"} <= keys and not holds_results


def _rows(source: Source) -> dict[str, dict[str, str]]:
    """The cells of each row by column, under the row's place. A column that is absent is empty."""
    if source.member:
        raise InputError(f"{source} is a manifest inside a zip. Unpack the zip first.")
    sheet = read_sheet(source, _is_header)
    if not sheet.header or not sheet.rows:
        raise InputError(f"{source} lists no files. Add a row for each.")
    keys = _keys(sheet.header)
    refuse_thousands(sheet.rows, [at for at, name in enumerate(keys) if name == "offset"])
    for row in sheet.above:
        named = dict(zip(keys, row.cells, strict=False))
        if named.get("patient") and Path(named.get("file", "")).suffix[1:2].isalpha():
            raise InputError(f"{row.place} lists a file above the header. Move the header to the top.")
    rows: dict[str, dict[str, str]] = {
        row.place: defaultdict(str, zip(keys, row.cells, strict=True)) for row in sheet.rows
    }
    _settle_spellings(rows)
    return rows


def _settle_spellings(rows: dict[str, dict[str, str]]) -> None:
    """Names that look alike are one name, and those that differ only in case are a slip."""
    first: dict[tuple[str, str, str], str] = {}
    for place, cells in rows.items():
        for column in ("patient", "site", "visit", "condition"):
            name = cells[column] = re.sub(
                r"^(\d+)\.0$", r"\1", " ".join(normalize("NFC", cells[column]).split())
            )
            whose = cells["patient"] if column in ("visit", "condition") else ""
            if (earlier := first.setdefault((column, whose, name.casefold()), name)) != name:
                raise InputError(f"{place}: the {column} {name!r} is {earlier!r} above. Spell both alike.")


def _keys(header: Row) -> list[str]:
    """A study may add columns of its own, but one that is nearly ours is a slip that would go unseen."""
    # "No. freezes" is a number of freezes.
    keys = [key(name.casefold().replace("no.", "number ") if "." in name else name) for name in header.cells]
    keys = [_ALIASES.get(name, name) for name in keys]
    for name, cell in zip(keys, header.cells, strict=True):
        if name in COLUMNS and keys.count(name) > 1:
            raise InputError(f"{header.place}: two columns give the {name}. Delete one.")
        if name not in COLUMNS and name.startswith(("offset ", "labels ")):
            raise InputError(
                f"{header.place}: {cell!r} is not a column. Give seconds under 'offset', and each rater's "
                "file under 'labels' with | between them."
            )
        absent = set(COLUMNS) - {*keys, "no freezes"}
        if name not in COLUMNS and (close := get_close_matches(name, absent, 1, 0.8)):
            raise InputError(f"{header.place}: {cell!r} is not a column. Did you mean {close[0]!r}?")
    return keys


def _sites(rows: dict[str, dict[str, str]]) -> dict[str, str]:
    """Each patient's site, from any of their rows."""
    sites: dict[str, str] = {}
    for place, cells in rows.items():
        patient, site = cells["patient"], cells["site"]
        if site.lower() in SENSORS:
            raise InputError(f"{place}: a site is a hospital or a study centre. Put {site!r} under 'sensor'.")
        if site and sites.setdefault(patient, site) != site:
            raise InputError(
                f"{place}: patient {patient!r} is at both {sites[patient]!r} and {site!r}. "
                "If these are two people, give them different names."
            )
    return sites


def _entries(
    place: str, cells: dict[str, str], folder: Path, options: ReadOptions, tiers: Tiers
) -> Iterator[_Entry]:
    for required in ("patient", "file"):
        if not cells[required]:
            raise InputError(f"the {required} is empty. Fill it in on every row.")
    if not "".join(
        cells[name] for name in ("patient", "site", "visit", "condition", "file", "labels")
    ).isprintable():
        raise InputError("a name holds a control character. Type it again.")
    if cells["no freezes"].lower() not in _ANSWERS:
        raise InputError(f"no_freezes is {cells['no freezes'][:40]!r}. Write yes or no, or leave it empty.")
    options = replace(
        options,
        sensor=cells["sensor"].lower() or options.sensor,
        rate_hz=_number(cells, "rate") if cells["rate"] else options.rate_hz,
        unit=cells["unit"] or options.unit,
        columns=cells["columns"] or options.columns,
    )
    named = {meaning: _listed(cells[f"{meaning} tier"]) or own for meaning, own in vars(tiers).items()}
    for tracks in by_trial(_tracks_of(cells["patient"], Source(_path(folder, cells["file"])), options)):
        yield _Entry(
            place,
            (cells["patient"], cells["visit"] or tracks[0].visit, cells["condition"]),
            tuple(track.checked() for track in tracks),
            _number(cells, "offset") if cells["offset"] else None,
            _labels(folder, cells),
            Tiers(**named),
            _ANSWERS[cells["no freezes"].lower()],
        )


def _tracks_of(patient: str, source: Source, options: ReadOptions) -> list[Track]:
    tracks = open_tracks(source, options)
    subjects = list(dict.fromkeys(track.subject for track in tracks))
    if len(subjects) > 1 and patient not in subjects:
        raise InputError(
            f"{source} holds the subjects {', '.join(map(repr, subjects[:20]))}. Name one as the patient."
        )
    return [track for track in tracks if len(subjects) == 1 or track.subject == patient]


def _path(folder: Path, cell: str) -> Path:
    return folder / cell.replace("\\", "/")


def _labels(folder: Path, cells: dict[str, str]) -> tuple[Path, ...]:
    return tuple(_path(folder, name) for name in _listed(cells["labels"]))


def _listed(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, cell.split("|"))))


def _number(cells: dict[str, str], column: str) -> float:
    value = decimal(cells[column])
    if value is None or abs(value) > 1e10:
        raise InputError(f"the {column} {cells[column][:40]!r} is not a number. Write one such as 12.5.")
    return value


def _refuse_repeats(entries: list[_Entry]) -> None:
    """One file may serve twice, with other columns or other labels."""
    listed: dict[object, str] = {}
    for entry in entries:
        for track in entry.tracks:
            if (first := listed.setdefault((track.identity, entry.labels), entry.place)) != entry.place:
                raise InputError(f"{entry.place} repeats the file of {first}. Delete one of the two.")


def _with_raters_joined(entries: list[_Entry]) -> list[_Entry]:
    """Rows that differ only in their label file are one recording with several raters."""
    joined: dict[object, _Entry] = {}
    for entry in entries:
        same = (entry.tracks[0].identity, entry.offset_s or 0.0, entry.tiers, entry.no_freezes)
        joined[same] = replace(entry, labels=joined[same].labels + entry.labels) if same in joined else entry
    return list(joined.values())


def _trials(entries: list[_Entry]) -> list[tuple[str, list[_Entry]]]:
    """Files of different sensors are one recording. Files of the same sensors are one each."""
    worn = [entry.sensors for entry in entries]
    name = "_".join(filter(None, entries[0].session))
    twice = [sensor for sensor, count in Counter(s for own in worn for s in own).items() if count > 1]
    if not twice:
        return [(name, entries)]
    unsided = any(map(PLACES.get, twice))
    if len(set(worn)) > 1:
        remedy = ask_for_sides(twice) if unsided else "Give each set of files its own visit."
        raise InputError(f"{name} has a sensor twice, so it is unclear which files belong together. {remedy}")
    label_files = [path for entry in entries for path in set(entry.labels)]
    if unsided and len(set(label_files)) < len(label_files):
        raise InputError(
            f"{name} has two {twice[0]} files that share a label file, so each episode would count twice. "
            + ask_for_sides(twice)
        )
    return [(f"{name}_{entry.tracks[0].name}", [entry]) for entry in entries]


def _recording(name: str, entries: list[_Entry]) -> Recording:
    tracks = [
        replace(track, shift_s=track.shift_s + (entry.offset_s or 0.0))
        for entry in entries
        for track in entry.tracks
    ]
    check_sensors(sensor for track in tracks for sensor in track.sensors)
    walls_s = [track.clock.wall_s for track in tracks if track.clock.wall_s is not None]
    if len(entries) > 1 and len(walls_s) == len(tracks):
        # Dated files count from their own first samples; the earliest of those becomes time 0 for all.
        tracks = [
            replace(track, shift_s=track.shift_s + (wall_s - min(walls_s)))
            for track, wall_s in zip(tracks, walls_s, strict=True)
        ]
    tracks.sort(key=lambda track: track.sensors[0])

    labelled = {frozenset(entry.labels): entry for entry in entries if entry.labels}
    if len(labelled) > 1:
        raise InputError(
            f"{name} has {len(labelled)} label files on different rows. Give it one. "
            "If they are two raters', put both in one cell with | between them."
        )
    answers = {entry.no_freezes for entry in entries}
    if {True, False} <= answers:
        raise InputError(f"the rows of {name} disagree under no_freezes. Give them one answer.")
    labels = Labels()
    for entry in labelled.values():
        offset_is_given = any(each.offset_s is not None for each in entries)
        labels = read_label_files(entry.labels, entry.tiers, tracks, offset_is_given=offset_is_given)
    patient, visit, condition = entries[0].session
    labels = replace(labels, no_freezes=True in answers)
    return Recording(name, patient, tuple(tracks), visit, condition, labels=labels)
