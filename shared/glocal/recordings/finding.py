"""The recordings in whatever a user names: files, folders, zips and manifests."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from glocal.errors import InputError
from glocal.programs.console import printable
from glocal.recordings.failures import OnError, reported
from glocal.recordings.folders import list_folder, say_skipped
from glocal.recordings.formats import suffixes
from glocal.recordings.labels import Tiers, read_label_files
from glocal.recordings.manifest import is_manifest, listed_files, read_manifest
from glocal.recordings.options import ReadOptions, option
from glocal.recordings.overlaps import kept_apart
from glocal.recordings.patients import METADATA_NAMES, Register, named_by_folders
from glocal.recordings.recording import Recording
from glocal.recordings.source import NotARecordingError, Source
from glocal.recordings.track import open_tracks
from glocal.recordings.vendors import DAPHNET_NAME

log = logging.getLogger(__name__)

NO_OPTIONS = ReadOptions()
USUAL_TIERS = Tiers()


def open_recording(path: str | Path, options: ReadOptions = NO_OPTIONS) -> Recording:
    """The one recording at a path."""
    return only_recording(Path(path), find_recordings([path], options))


def only_recording(path: Path, found: list[Recording]) -> Recording:
    if len(found) > 1:
        one_table = len({each.file for each in found}) == 1 and found[0].tracks[0].subject
        remedy = f"Choose with {option('subject')}." if one_table else "Name a single file."
        raise InputError(
            f"{path} holds {len(found)} recordings, and this takes one. {remedy} {describe_patients(found)}"
        )
    return found[0]


def find_recordings(
    paths: Iterable[str | Path],
    options: ReadOptions = NO_OPTIONS,
    tiers: Tiers = USUAL_TIERS,
    on_error: OnError | None = None,
) -> list[Recording]:
    """Every recording, each once and fit for detection, in order of patient and name.

    With `on_error`, a file or a manifest's row that cannot be used goes there, and the search goes on.
    """
    usable = []
    for recording in survey(paths, options, tiers, on_error):
        with reported(recording.file, on_error):
            for track in recording.tracks:
                track.checked()
            usable.append(recording)
    return kept_apart(usable)


def survey(
    paths: Iterable[str | Path],
    options: ReadOptions,
    tiers: Tiers = USUAL_TIERS,
    on_error: OnError | None = None,
) -> list[Recording]:
    """As `find_recordings`, but with those that can only be described."""
    search = _Search(options, tiers, on_error)
    unique: dict[object, Recording] = {}
    for path in map(Path, paths):
        with reported(str(path), on_error):
            for recording in search.at(path):
                unique.setdefault(_identity(recording), recording)
    names = Counter(recording.name for recording in unique.values())
    found = [
        replace(each, name=f"{each.name} ({each.file})") if names[each.name] > 1 else each
        for each in named_by_folders(list(unique.values()))
    ]
    return sorted(found, key=lambda recording: (recording.patient, recording.name))


def labelled(
    recording: Recording, files: Sequence[Path] = (), tiers: Tiers = USUAL_TIERS, no_freezes: bool = False
) -> Recording:
    """The recording with a label file from each rater, or as one that was reviewed and holds no freeze."""
    labels, has_offset = recording.labels, any(track.shift_s for track in recording.tracks)
    if files:
        labels = read_label_files(files, tiers, recording.tracks, offset_is_given=has_offset)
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


@dataclass(frozen=True)
class _Search:
    options: ReadOptions
    tiers: Tiers
    on_error: OnError | None
    register: Register = field(default_factory=Register)

    def at(self, path: Path) -> list[Recording]:
        if path.is_dir() or path.suffix.lower() == ".zip":
            return self._in_folder(path)
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the recording as a file first.")
        if is_manifest(Source(path)):
            return read_manifest(Source(path), self.options, self.tiers, self.on_error)
        return self.register.recordings_of(open_tracks(Source(path), self.options))

    def _in_folder(self, path: Path) -> list[Recording]:
        listing = list_folder(path, self.on_error)
        manifests: list[Source] = []
        others: list[Source] = []
        for source in listing.readable:
            with reported(str(source), self.on_error):
                (manifests if is_manifest(source) else others).append(source)
        if manifests:
            return self._through(manifests, others + listing.unreadable)
        say_skipped(listing.unreadable, "no kind of recording that Glocal reads")
        found, refused = [], 0
        for source in others:
            refused += 1
            with reported(str(source), self.on_error):
                found += self._unless_something_else(source)
                refused -= 1
        if not found and not refused:
            raise InputError(
                f"{path} holds no recordings. Glocal looks for files ending in {', '.join(suffixes())}."
            )
        return found

    def _through(self, manifests: list[Source], others: list[Source]) -> list[Recording]:
        log.info("Reading the files listed in %s.", ", ".join(map(str, manifests)))
        listed = set().union(*map(listed_files, manifests))
        paths = ((source, source.path.resolve()) for source in others)
        say_skipped(
            [source for source, path in paths if listed.isdisjoint([path, *path.parents])],
            "not listed in the manifest",
        )
        return [
            recording
            for manifest in manifests
            for recording in read_manifest(manifest, self.options, self.tiers, self.on_error)
        ]

    def _unless_something_else(self, source: Source) -> list[Recording]:
        try:
            return self.register.recordings_of(open_tracks(source, self.options))
        except NotARecordingError as error:
            if DAPHNET_NAME.fullmatch(source.plain_name.stem):
                raise
            log.warning("Skipped: %s", error)
            return []


def _identity(recording: Recording) -> object:
    """One file may serve twice in a manifest, with other columns or other labels."""
    agreed = recording.labels.agreed
    return recording.tracks[0].identity, agreed.start_s.tobytes() + agreed.label.tobytes() if agreed else b""


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
