"""One module for each kind of file, found by its presence here.

To add a format, add a module that is a `Format`. It takes its library from `library`, when it opens a file.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Protocol, cast

from glocal.errors import GlocalError, InputError
from glocal.programs.console import missing_extra
from glocal.recordings.source import Source
from glocal.recordings.table import Table


class Format(Protocol):
    SUFFIXES: tuple[str, ...]

    def open_tables(self, source: Source) -> list[Table]:
        """One table or more. Columns, clock and unit are then judged alike for every format."""


def open_tables(source: Source) -> list[Table]:
    """A file with an unknown suffix is taken for text."""
    suffix, text = source.plain_name.suffix.lower(), _format("text")
    if source.format:
        return _format(source.format).open_tables(source)
    reader = text if suffix in text.SUFFIXES else _by_suffix().get(suffix, text)
    return reader.open_tables(source)


def suffixes() -> tuple[str, ...]:
    """Those that a search of a folder takes for recordings. A zip is searched like a folder."""
    return tuple(suffix for suffix in _by_suffix() if suffix != ".zip")


def without_companions(sources: list[Source]) -> list[Source]:
    """The files of a folder or zip, with a phone app's export as the one recording that it is."""
    from glocal.recordings.formats.phones import with_exports_as_one

    return with_exports_as_one(sources)


def library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise missing_extra(error, "files") from None


def unpacked(source: Source) -> Path:
    """The path, for a library that takes nothing else or jumps about in the file."""
    if source.member or source.plain_name.name != source.path.name:
        raise InputError(f"{source} cannot be read while it is packed. Unpack it first.")
    with source.binary():
        return source.path


@contextmanager
def read_as(source: Source, kind: str) -> Iterator[None]:
    """Each library has exceptions of its own for a damaged file, and they all mean the same to a user."""
    try:
        yield
    except GlocalError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{source} cannot be read as {kind} ({cause}). Export or copy it again.") from None


def _format(name: str) -> Format:
    return cast(Format, importlib.import_module(f"{__name__}.{name}"))


@cache
def _by_suffix() -> dict[str, Format]:
    import pkgutil

    names = sorted(
        (module.name for module in pkgutil.iter_modules(__path__)), key=lambda name: name != "text"
    )
    return {suffix: reader for reader in map(_format, names) for suffix in reader.SUFFIXES}
