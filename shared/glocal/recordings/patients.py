"""Whose recording a file is, when no manifest says."""

import zipfile
from pathlib import PurePosixPath

from glocal.recordings.recording import Recording
from glocal.recordings.source import Source
from glocal.recordings.text.sheets import key, read_sheet, read_text
from glocal.recordings.track import Track
from glocal.recordings.vendors import COHORTS, DAPHNET_NAME

METADATA_NAMES = ("tdcsfog_metadata.csv", "defog_metadata.csv", "daily_metadata.csv")

METADATA_LEVELS = 3
"""The downloads keep `train/tdcsfog/ID.csv` two folders below their metadata."""


class Register:
    """Names the patients of many files, reading each metadata file once."""

    def __init__(self) -> None:
        self._metadata: dict[Source, dict[str, dict[str, str]]] = {}

    def recording_of(self, track: Track) -> Recording:
        name = track.source.plain_name.stem
        if track.format in COHORTS and (row := self._row_for(track.source)):
            return Recording(name, row["subject"], (track,), row.get("visit", ""), row.get("medication", ""))
        daphnet = DAPHNET_NAME.match(name)
        patient = daphnet[1].upper() if daphnet else name.partition("_")[0] or name
        return Recording(name, patient, (track,), patient_is_known=track.format not in COHORTS or "_" in name)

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
    sheet = read_sheet(source, read_text(source), lambda keys: "id" in keys and "subject" in keys) or []
    rows = [dict(zip(map(key, sheet[0].cells), row.cells, strict=True)) for row in sheet[1:]]
    return {row["id"]: row for row in rows if row["subject"]}
