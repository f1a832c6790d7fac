"""One module for each kind of file."""

from glocal.recordings.source import Source


def suffixes() -> tuple[str, ...]:
    return (".csv", ".tsv", ".txt")


def without_companions(sources: list[Source]) -> list[Source]:
    return sources
