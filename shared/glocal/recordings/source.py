"""A file, loose, gzipped or inside a zip."""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, TextIO, cast

from glocal.errors import InputError

# zipfile raises RuntimeError for a password or an unknown compression.
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)


class NotARecordingError(InputError):
    """The file is something else altogether, so a search of its folder passes over it."""


@dataclass(frozen=True)
class Source:
    path: Path
    member: str = ""
    """The file's name in the zip at `path`, if it is in one."""

    format: str = ""
    """The module of `formats` that reads it, where its suffix does not tell."""

    def __str__(self) -> str:
        return str(self.location)

    @cached_property
    def location(self) -> PurePath:
        return self.path / self.member.lstrip("/")

    @cached_property
    def plain_name(self) -> PurePath:
        """The file's name, less any `.gz`."""
        name = PurePath(self.location.name)
        return PurePath(name.stem) if name.suffix.lower() == ".gz" else name

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with _explained(self), ExitStack() as stack:
            raw: IO[bytes]
            if self.member:
                raw = stack.enter_context(stack.enter_context(zipfile.ZipFile(self.path)).open(self.member))
            else:
                raw = stack.enter_context(self.path.open("rb"))
            if self.location.suffix.lower() == ".gz":
                raw = cast(IO[bytes], gzip.GzipFile(fileobj=raw))
            yield raw

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """As UTF-8, or UTF-16 if it has that byte-order mark. Devices write their notes in any encoding."""
        with self.binary() as raw:
            wide = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            raw.seek(0)
            with io.TextIOWrapper(raw, encoding="utf-16" if wide else "utf-8-sig", errors="replace") as text:
                yield text

    def beside(self, name: str) -> "Source":
        """Another file, named from this one's folder."""
        if self.member:
            return Source(self.path, str(PurePosixPath(self.member).parent / name))
        return Source(self.path.parent / name)


def zip_members(path: Path) -> list[Source]:
    with _explained(Source(path)), zipfile.ZipFile(path) as archive:
        return [Source(path, name) for name in sorted(archive.namelist()) if not name.endswith("/")]


def check_text(source: Source, head: str) -> None:
    if not head.strip():
        raise InputError(f"{source} is empty. Export or copy it again.")
    if "\0" in head[:32] or head.count("\ufffd") > len(head) / 5:
        raise InputError(f"{source} is not UTF-8 text. Export or save it as CSV in UTF-8.")


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{source} cannot be unpacked ({error}). Download or copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}. Check the path.") from None
