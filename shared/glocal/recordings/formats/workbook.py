"""Excel and OpenDocument workbooks, through calamine. Each sheet is then read as a table of text."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from typing import IO, TextIO

from glocal.errors import InputError
from glocal.recordings.formats import library, read_as
from glocal.recordings.formats.text.layout import read_layout
from glocal.recordings.source import NotARecordingError, Source
from glocal.recordings.table import Table, as_text

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_ERROR_OR_FORMULA = re.compile(rb't="e"|<f[ >]')
_NEVER_CALCULATED = re.compile(rb'<c (r="\w+")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')

MAX_UNPACKED_BYTES = 1 << 29
MAX_CELLS = 20_000_000
"""A sheet is held whole, with the empty cells up to its last row and column."""


@dataclass(frozen=True)
class _Sheet(Source):
    text: bytes = field(default=b"", repr=False, compare=False)

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        yield io.TextIOWrapper(io.BytesIO(self.text), encoding="utf-8")


def open_tables(source: Source) -> list[Table]:
    tables: list[Table] = []
    errors = []
    found = {name: _as_tsv(rows) for name, rows in _sheets(source)}
    filled = {name: text for name, text in found.items() if text.strip()}
    for name, text in filled.items():
        try:
            table = read_layout(_Sheet(source.path, source.member, text=text))
            tables.append(replace(table, part=name if len(filled) > 1 else ""))
        except NotARecordingError as error:
            errors.append(error)
    if not tables:
        raise errors[0] if errors else InputError(f"{source} is empty. Export or copy it again.")
    return tables


def sheets(source: Source) -> dict[str, list[list[str]]]:
    """Each sheet's cells as text, from its first row and column."""
    return {name: list(rows) for name, rows in _sheets(source)}


def _sheets(source: Source) -> Iterator[tuple[str, Iterator[list[str]]]]:
    calamine = library("python_calamine")
    with source.binary() as raw, read_as(source, "a workbook"):
        book = calamine.CalamineWorkbook.from_filelike(_checked(source, raw))
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield name, (list(map(_text, row)) for row in rows)


def _as_tsv(rows: Iterator[list[str]]) -> bytes:
    return "".join("\t".join(row) + "\n" for row in rows).encode(errors="replace")


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime):
        return cell.isoformat(" ", "milliseconds")
    if isinstance(cell, time):
        return cell.isoformat("milliseconds")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return cell.isoformat() if isinstance(cell, date) else " ".join(as_text(cell).split())


def _checked(source: Source, raw: IO[bytes]) -> IO[bytes]:
    """The workbook, if it fits in memory, with its errors made visible."""
    if zipfile.is_zipfile(raw):
        with zipfile.ZipFile(raw) as archive:
            members = archive.infolist()
            unpacked = sum(member.file_size for member in members)
            if unpacked > min(
                MAX_UNPACKED_BYTES, 200 * sum(each.compress_size for each in members) + (1 << 24)
            ):
                raise InputError(
                    f"{source} unpacks to {unpacked >> 20} MB, which is too much. Save it as CSV."
                )
            sheets = [member for member in members if "worksheets/" in member.filename]
            if sum(_survey(source, archive.open(member)) for member in sheets):
                return _with_errors_as_text(archive)
    raw.seek(0)
    return raw


def _survey(source: Source, sheet: IO[bytes]) -> bool:
    """Whether a sheet has errors or formulas. One that spans too many cells is refused."""
    rows = columns = 0
    found = False
    with sheet:
        while piece := sheet.read(1 << 20):
            cells = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', piece)
            for letters in {letters for letters, _ in cells}:
                columns = max(columns, sum((char - 64) * 26**at for at, char in enumerate(letters[::-1])))
            rows = max(rows, int(cells[-1][1])) if cells else rows
            found = found or bool(_ERROR_OR_FORMULA.search(piece))
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{source} has a sheet that spans over {MAX_CELLS:,} cells. "
            "Delete any stray cells far from its table, or save it as CSV."
        )
    return found


def _with_errors_as_text(archive: zipfile.ZipFile) -> IO[bytes]:
    """calamine gives `#REF!`, and a formula that was saved without its value, as an empty cell."""
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as mended:
        for member in archive.namelist():
            content = archive.read(member)
            if "worksheets/" in member:
                content = _NEVER_CALCULATED.sub(_uncalculated, content).replace(b' t="e"', b' t="str"')
            mended.writestr(member, content)
    copy.seek(0)
    return copy


def _uncalculated(cell: re.Match[bytes]) -> bytes:
    """A formula whose value is empty text is marked as text, and stays."""
    return cell[0] if b't="str"' in cell[0] else b'<c %s t="str"><v>#UNCALCULATED</v></c>' % cell[1]
