"""What a report says of where its recordings came from."""

from collections.abc import Iterable
from itertools import takewhile
from pathlib import PurePath

from glocal.recordings import Recording
from glocal_sim.daphnet import CREDIT


def is_synthetic(recordings: Iterable[Recording]) -> bool:
    """A file has no way to say so but its name."""
    return any("synthetic" in f"{one.name} {one.patient}".lower() for one in recordings)


def credit_for(recordings: Iterable[Recording]) -> str | None:
    return CREDIT if any(track.format == "Daphnet" for one in recordings for track in one.tracks) else None


def short_names(files: Iterable[str]) -> dict[str, str]:
    """Each path without the folders that all of them share."""
    paths = {file: PurePath(file) for file in files}
    folders = zip(*(path.parts[:-1] for path in paths.values()), strict=False)
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, folders))
    return {file: str(PurePath(*path.parts[shared:])) for file, path in paths.items()}
