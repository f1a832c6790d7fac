"""What a report says of where its recordings came from."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import PurePath

from glocal.recordings import Recording
from glocal_sim.daphnet import CREDIT


def is_synthetic(recordings: Iterable[Recording]) -> bool:
    """A file has no way to say so but its name."""
    return any("synthetic" in f"{PurePath(one.file).name} {one.patient}".lower() for one in recordings)


def credit_for(recordings: Iterable[Recording]) -> str | None:
    return CREDIT if any(track.format == "Daphnet" for one in recordings for track in one.tracks) else None


def titles(files: Mapping[str, str]) -> dict[str, str]:
    """From each recording's name and file to its title: the path, without the folders that all share."""
    folders = zip(*(PurePath(file).parts[:-1] for file in files.values()), strict=False)
    shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, folders))
    uses = Counter(files.values())
    return {
        name: str(PurePath(*PurePath(file).parts[shared:])) + f": {name}" * (uses[file] > 1)
        for name, file in files.items()
    }
