"""Whose recording a file is, when no manifest says."""

import logging
import os
import re
import zipfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

from glocal.errors import InputError
from glocal.programs.console import printable
from glocal.recordings.names import sensor_named
from glocal.recordings.recording import Recording
from glocal.recordings.sheets import key, read_sheet
from glocal.recordings.source import Source
from glocal.recordings.track import Track
from glocal.recordings.vendors import COHORTS, DAPHNET_NAME

log = logging.getLogger(__name__)

METADATA_NAMES = ("tdcsfog_metadata.csv", "defog_metadata.csv", "daily_metadata.csv")

METADATA_LEVELS = 3
"""The downloads keep `train/tdcsfog/ID.csv` two folders below their metadata."""

_PATIENT_CODE = re.compile(
    r"(p|pd|pp|pt|pat|patient|participant|sub|subj|subject|id|s(?=\d\d))[ _-]?\d+", re.I
)
_OCCASION = re.compile(
    r"(visit|v|ses|session|trial|t|task|test|run|part|day|week|month|rec|recording|data|imu|sensor|acc|accelerometer"
    r"|walk|walking|gait|turn|turning|tug|on|off|pre|post|left|right|site|cohort|batch)[ _-]?\d*"
    r"|\d{6,}.*|\d+-\d+-\d+.*",
    re.I,
)
"""What was recorded, or when: words of file and folder names that name no person."""


def by_trial(tracks: list[Track]) -> list[tuple[Track, ...]]:
    """The tracks of one file, grouped into its recordings."""
    trials: dict[tuple[str, str, str], tuple[Track, ...]] = {}
    for track in tracks:
        trial = track.subject, track.visit, track.trial
        trials[trial] = (*trials.get(trial, ()), track)
    return list(trials.values())


def named_by_folders(recordings: list[Recording]) -> list[Recording]:
    """`P01/walk.csv` and `P02/walk.csv` are two patients. A file whose own name has a code keeps that."""
    folders = {
        at: Path(each.file).absolute().parent
        for at, each in enumerate(recordings)
        if each.patient_is_guessed and not is_code(each.patient)
    }
    found = list(recordings)
    if not folders:
        return found
    common = Path(os.path.commonpath(list(folders.values())))
    unnamed: defaultdict[str, set[Path]] = defaultdict(set)
    for at, folder in folders.items():
        word = found[at].patient
        below = [part.removesuffix(".zip") for part in folder.relative_to(common).parts]
        codes = list(filter(_PATIENT_CODE.fullmatch, [common.stem, *below]))
        if _is_occasion(word):
            codes = codes or list(filter(is_code, below))
        if codes:
            found[at] = replace(found[at], patient=codes[-1], patient_is_guessed=False)
        elif _is_occasion(word):
            unnamed[word].add(folder)
    for word, own in unnamed.items():
        if len(own) > 1:
            log.warning(
                "The files named %r in %d folders under %s count as one patient. If they are several "
                "people's, list them in a manifest.",
                word,
                len(own),
                printable(str(common)),
            )
    return found


def is_code(word: str) -> bool:
    """`P01` and `KUL003` may be a patient's code. `walk` and `visit2` are not."""
    return any(map(str.isdigit, word)) and not _is_occasion(word)


def _is_occasion(word: str) -> bool:
    return bool(_OCCASION.fullmatch(word) or sensor_named(word))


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
        if daphnet := DAPHNET_NAME.match(name):
            return Recording(name, daphnet[1].upper(), tracks, first.visit)
        patient, is_known = name.partition("_")[0] or name, first.format not in COHORTS or "_" in name
        return Recording(
            name, patient, tracks, first.visit, patient_is_known=is_known, patient_is_guessed=is_known
        )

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
