"""The files under a folder or in a zip. None is passed over in silence but the litter of file managers."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from glocal.errors import InputError
from glocal.programs.console import printable
from glocal.recordings.failures import OnError, reported
from glocal.recordings.formats import suffixes, without_companions
from glocal.recordings.patients import METADATA_NAMES
from glocal.recordings.source import Source, zip_members
from glocal.recordings.vendors import DAPHNET_NAME

log = logging.getLogger(__name__)

MAX_FILES = 100_000
NAMES_SHOWN = 10

_LITTER = ("._", "__MACOSX", "~$", ".~lock.", ".DS_Store", "Thumbs.db", "desktop.ini", ".git")
"""How the names of such files and folders start."""


@dataclass(frozen=True)
class Listing:
    readable: list[Source]
    """Those of a kind that can hold a recording or a manifest, in order."""

    unreadable: list[Source]


def list_folder(path: Path, on_error: OnError | None = None) -> Listing:
    """At every depth, through links and into the zips of a folder."""
    found = list(islice(_under(path, set(), on_error) if path.is_dir() else zip_members(path), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise InputError(f"{path} holds over {MAX_FILES} files. Name a folder further in.")
    parts = {source: source.location.relative_to(path).parts for source in found}
    sources = [each for each in found if not any(part.startswith(_LITTER) for part in parts[each])]
    hidden = {each for each in sources if any(part.startswith(".") for part in parts[each])}
    say_skipped(sorted(hidden, key=str), "hidden")
    sources = _without_daphnet_documents([each for each in sources if each not in hidden])
    sources = [each for each in without_companions(sources) if each.plain_name.name not in METADATA_NAMES]
    readable = {each for each in sources if each.plain_name.suffix.lower() in suffixes()}
    return Listing(sorted(readable, key=str), sorted(set(sources) - readable, key=str))


def say_skipped(sources: Sequence[Source], reason: str) -> None:
    """One line for each suffix, so that a thousand photographs do not hide one recording."""
    by_suffix: dict[str, list[str]] = {}
    for source in sources:
        by_suffix.setdefault(source.plain_name.suffix.lower(), []).append(printable(str(source)))
    for names in by_suffix.values():
        more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
        log.warning("Skipped, as %s: %s%s.", reason, ", ".join(names[:NAMES_SHOWN]), more)


def _under(folder: Path, seen: set[Path], on_error: OnError | None) -> Iterator[Source]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    with reported(str(folder), on_error):
        if not os.access(folder, os.R_OK | os.X_OK):
            raise InputError(f"Cannot look into {folder}. Check its permissions.")
        for path in sorted(path for path in folder.iterdir() if not path.name.startswith(_LITTER)):
            if path.is_dir():
                yield from _under(path, seen, on_error)
            elif not path.is_file():
                say_skipped([Source(path)], "a broken link, a pipe or a device")
            elif path.suffix.lower() == ".zip" and not (folder / path.stem).is_dir():
                with reported(str(path), on_error):
                    yield from zip_members(path)
            elif path.suffix.lower() == ".zip":
                say_skipped([Source(path)], "unpacked in the folder beside it")
            else:
                yield Source(path)


def _without_daphnet_documents(sources: list[Source]) -> list[Source]:
    """Daphnet's download has text files of documentation and scripts beside its folder of recordings."""
    released = {each for each in sources if _is_released_daphnet(each)}
    releases = {each.location.parent.parent for each in released}
    kept = [each for each in sources if each in released or releases.isdisjoint(each.location.parents)]
    if len(kept) < len(sources):
        log.info("Skipped the %d files of Daphnet's documents and scripts.", len(sources) - len(kept))
    return kept


def _is_released_daphnet(source: Source) -> bool:
    in_release = source.location.parts[-3:-1] == ("dataset_fog_release", "dataset")
    return in_release and bool(DAPHNET_NAME.fullmatch(source.plain_name.stem))
