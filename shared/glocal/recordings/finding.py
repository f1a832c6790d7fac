"""The recordings in whatever a user names: files, folders, zips and manifests."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from glocal.errors import InputError
from glocal.programs.console import printable
from glocal.recordings.labels import Tiers, read_label_files
from glocal.recordings.manifest import is_manifest, read_manifest
from glocal.recordings.options import ReadOptions
from glocal.recordings.patients import METADATA_NAMES, Register
from glocal.recordings.recording import Recording
from glocal.recordings.source import NotARecordingError, Source, zip_members
from glocal.recordings.track import Track, open_track
from glocal.recordings.vendors import DAPHNET_NAME

log = logging.getLogger(__name__)

SUFFIXES = (".csv", ".tsv", ".txt")
MAX_FILES = 100_000

NO_OPTIONS = ReadOptions()
USUAL_TIERS = Tiers()


def open_recording(path: str | Path, options: ReadOptions = NO_OPTIONS) -> Recording:
    """The one recording at a path."""
    return only_recording(Path(path), find_recordings([Path(path)], options))


def only_recording(path: Path, found: list[Recording]) -> Recording:
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} recordings, and this takes one. Name a single file.")
    return found[0]


def find_recordings(
    paths: Iterable[Path], options: ReadOptions = NO_OPTIONS, tiers: Tiers = USUAL_TIERS
) -> list[Recording]:
    """Every recording, each once and fit for detection, in order of patient and name."""
    found = survey(paths, options, tiers)
    for recording in found:
        for track in recording.tracks:
            track.checked()
    return found


def survey(paths: Iterable[Path], options: ReadOptions, tiers: Tiers = USUAL_TIERS) -> list[Recording]:
    """As `find_recordings`, but with those that can only be described."""
    register = Register()
    unique: dict[object, Recording] = {}
    for path in map(Path, paths):
        for recording in _recordings_at(path, options, tiers, register):
            unique.setdefault(_identity(recording), recording)
    names = Counter(recording.name for recording in unique.values())
    found = [
        replace(each, name=f"{each.name} ({each.tracks[0].source})") if names[each.name] > 1 else each
        for each in unique.values()
    ]
    return sorted(found, key=lambda recording: (recording.patient, recording.name))


def labelled(
    recording: Recording, files: Sequence[Path] = (), tiers: Tiers = USUAL_TIERS, no_freezes: bool = False
) -> Recording:
    """The recording with a label file from each rater, or as one that was reviewed and holds no freeze."""
    labels = read_label_files(files, tiers) if files else recording.labels
    return replace(recording, labels=replace(labels, no_freezes=no_freezes or recording.labels.no_freezes))


def describe_patients(recordings: Iterable[Recording]) -> str:
    """A line that says who was found, so that a user sees at once if files were grouped wrongly."""
    found = list(recordings)
    counts = Counter(recording.patient for recording in found)
    listing = ", ".join(f"{printable(patient)} ({count})" for patient, count in sorted(counts.items()))
    line = f"Found {_counted(len(counts), 'patient')} in {_counted(len(found), 'recording')}: {listing}."
    if unknown := sum(not recording.patient_is_known for recording in found):
        line += (
            f" No metadata names the patient of {_counted(unknown, 'file')}, so each counts as its own. "
            f"Put {METADATA_NAMES[0]} or {METADATA_NAMES[1]} beside them."
        )
    return line


def _identity(recording: Recording) -> object:
    """One file may serve twice in a manifest, with other columns or other labels."""
    track = recording.tracks[0]
    labelled_s = recording.labels.agreed.start_s.tobytes() if recording.labels.agreed else b""
    return (
        track.source.path.resolve(),
        track.source.member,
        track.accelerometers[0].indices,
        labelled_s,
    )


def _recordings_at(path: Path, options: ReadOptions, tiers: Tiers, register: Register) -> list[Recording]:
    if not path.is_dir() and path.suffix.lower() != ".zip":
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the recording as a file first.")
        if is_manifest(Source(path)):
            return read_manifest(Source(path), options, tiers)
        return [register.recording_of(open_track(Source(path), options))]

    sources = _tables_in(path)
    if manifests := list(filter(is_manifest, sources)):
        log.info("Reading the files listed in %s.", ", ".join(map(str, manifests)))
        return [found for manifest in manifests for found in read_manifest(manifest, options, tiers)]
    found = [register.recording_of(track) for track in _tracks(sources, options)]
    if not found:
        raise InputError(
            f"{path} holds no recordings. Glocal looks for files ending in {', '.join(SUFFIXES)}."
        )
    return found


def _tables_in(path: Path) -> list[Source]:
    sources = []
    for source in _files_under(path) if path.is_dir() else zip_members(path):
        hidden = any(
            part.startswith((".", "__MACOSX", "~$")) for part in source.location.relative_to(path).parts
        )
        if source.plain_name.suffix.lower() in SUFFIXES and not hidden:
            sources.append(source)
        if len(sources) > MAX_FILES:
            raise InputError(f"{path} holds over {MAX_FILES} tables. Name a folder further in.")
    # Daphnet's download has text files of documentation and scripts beside its folder of recordings.
    releases = {each.location.parent.parent for each in sources if _is_released_daphnet(each)}
    kept = [
        each for each in sources if _is_released_daphnet(each) or releases.isdisjoint(each.location.parents)
    ]
    return sorted((each for each in kept if each.plain_name.name not in METADATA_NAMES), key=str)


def _files_under(folder: Path) -> Iterator[Source]:
    return (Source(path) for path in folder.rglob("*") if path.is_file())


def _is_released_daphnet(source: Source) -> bool:
    in_release = source.location.parts[-3:-1] == ("dataset_fog_release", "dataset")
    return in_release and bool(DAPHNET_NAME.fullmatch(source.plain_name.stem))


def _tracks(sources: list[Source], options: ReadOptions) -> Iterator[Track]:
    for source in sources:
        try:
            yield open_track(source, options)
        except NotARecordingError as error:
            if DAPHNET_NAME.fullmatch(source.plain_name.stem):
                raise
            log.warning("Skipped: %s", error)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
