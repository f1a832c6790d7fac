"""Tables of text: `layout` finds the table in the file, `header` names its columns and `cells` reads them."""

from glocal.recordings.formats.text.layout import read_layout
from glocal.recordings.source import Source
from glocal.recordings.table import Table

SUFFIXES = (".csv", ".tsv", ".txt")


def open_tables(source: Source) -> list[Table]:
    return [read_layout(source)]
