"""A file, loose, gzipped or inside a zip."""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, TextIO, cast

from glocal.errors import InputError

MAX_LINE_CHARS = 1 << 16
FIRST_BLOCK_CHARS = 1 << 15
BLOCK_CHARS = 1 << 19

# zipfile raises RuntimeError for a password or an unknown compression.
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)


class NotARecordingError(InputError):
    """The file is something else altogether, so a search of its folder passes over it."""


@dataclass(frozen=True)
class Source:
    path: Path
    member: str = ""
    """The file's name in the zip at `path`, if it is in one."""

    def __str__(self) -> str:
        return str(self.location)

    @property
    def location(self) -> PurePath:
        return self.path / self.member.lstrip("/")

    @property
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

    def blocks(self, skip_lines: int = 0) -> Generator[str, None, None]:
        """The text in whole lines. The first blocks are small, so that a look at the head costs little."""
        with self.open() as stream:
            for _ in range(skip_lines):
                stream.readline()
            size = FIRST_BLOCK_CHARS
            while block := stream.read(size):
                rest = stream.readline(MAX_LINE_CHARS)
                if len(rest) == MAX_LINE_CHARS:
                    raise NotARecordingError(
                        f"{self} has a line of over {MAX_LINE_CHARS} characters. Export it as CSV."
                    )
                yield block + rest
                size = min(4 * size, BLOCK_CHARS)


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
