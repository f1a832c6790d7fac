"""Whose recording a file is, when no manifest says."""

import zipfile
from pathlib import PurePosixPath

from glocal.errors import InputError
from glocal.recordings.recording import Recording
from glocal.recordings.sheets import key, read_sheet
from glocal.recordings.source import Source
from glocal.recordings.track import Track
from glocal.recordings.vendors import COHORTS, DAPHNET_NAME

METADATA_NAMES = ("tdcsfog_metadata.csv", "defog_metadata.csv", "daily_metadata.csv")

METADATA_LEVELS = 3
"""The downloads keep `train/tdcsfog/ID.csv` two folders below their metadata."""


def by_trial(tracks: list[Track]) -> list[tuple[Track, ...]]:
    """The tracks of one file, grouped into its recordings."""
    trials: dict[tuple[str, str, str], tuple[Track, ...]] = {}
    for track in tracks:
        trial = track.subject, track.visit, track.trial
        trials[trial] = (*trials.get(trial, ()), track)
    return list(trials.values())


class Register:
    """Names the patients of many files, reading each metadata file once."""

    def __init__(self) -> None:
        self._metadata: dict[Source, dict[str, dict[str, str]]] = {}

    def recordings_of(self, tracks: list[Track]) -> list[Recording]:
        """Those of one file."""
        return [self._recording(own) for own in by_trial(tracks)]

    def _recording(self, tracks: tuple[Track, ...]) -> Recording:
        first, name = tracks[0], tracks[0].name
        if first.subject:
            return Recording(name, first.subject, tracks, first.visit)
        if first.format in COHORTS and (row := self._row_for(first.source)):
            return Recording(name, row["subject"], tracks, row.get("visit", ""), row.get("medication", ""))
        daphnet = DAPHNET_NAME.match(name)
        patient = daphnet[1].upper() if daphnet else name.partition("_")[0] or name
        is_known = first.format not in COHORTS or "_" in name
        return Recording(name, patient, tracks, first.visit, patient_is_known=is_known)

    def _row_for(self, source: Source) -> dict[str, str] | None:
        for nearby in _metadata_near(source):
            if nearby not in self._metadata:
                self._metadata[nearby] = _read_metadata(nearby)
            if row := self._metadata[nearby].get(source.plain_name.stem):
                return row
        return None


def _metadata_near(source: Source) -> list[Source]:
    if source.member:
        folders = PurePosixPath(source.member).parents[:METADATA_LEVELS]
        members = [str(folder / name) for folder in folders for name in METADATA_NAMES]
        with zipfile.ZipFile(source.path) as archive:
            present = set(archive.namelist())
        return [Source(source.path, member) for member in members if member in present]
    paths = [
        folder / name for folder in source.path.resolve().parents[:METADATA_LEVELS] for name in METADATA_NAMES
    ]
    return [Source(path) for path in paths if path.is_file()]


def _read_metadata(source: Source) -> dict[str, dict[str, str]]:
    sheet = read_sheet(source, lambda cells: {"id", "subject"} <= set(map(key, cells)))
    if sheet.header is None:
        raise InputError(f"{source} has no columns named Id and Subject. Download it again.")
    rows = [dict(zip(map(key, sheet.header.cells), row.cells, strict=True)) for row in sheet.rows]
    return {row["id"]: row for row in rows if row["subject"]}
