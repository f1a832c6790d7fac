"""Parquet, through pyarrow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from glocal.recordings.formats import library, read_as
from glocal.recordings.source import Source
from glocal.recordings.table import BLOCK_ROWS, Column, Table, array_table

SUFFIXES = (".parquet", ".pq")


def open_tables(source: Source) -> list[Table]:
    parquet = library("pyarrow.parquet")
    with source.binary() as raw, read_as(source, "Parquet"):
        schema = parquet.read_schema(raw)
    # pandas saves an index with no name under one of its own.
    names = tuple(
        "time" if name == "__index_level_0__" and _is_time(schema.field(name)) else name
        for name in schema.names
    )
    table = array_table(source, len(names), partial(_load, source), names=names)
    zoned = [at for at, kind in enumerate(schema.types) if getattr(kind, "tz", None)]
    return [
        replace(table, first_row=tuple(cell + "Z" * (at in zoned) for at, cell in enumerate(table.first_row)))
    ]


def _is_time(field: Any) -> bool:
    return not str(field.type).startswith(("int", "uint", "string", "large_string"))


def _load(source: Source, indices: list[int], start: int) -> Iterator[tuple[int, Sequence[Column]]]:
    parquet = library("pyarrow.parquet")
    with source.binary() as raw, read_as(source, "Parquet"):
        file = parquet.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False)
        names = [file.schema_arrow.names[at] for at in indices]
        first = 0
        for group in range(file.num_row_groups):
            if first + file.metadata.row_group(group).num_rows <= start:
                first += file.metadata.row_group(group).num_rows
                continue
            for batch in file.iter_batches(BLOCK_ROWS, [group], list(set(names)), use_threads=False):
                yield first, [batch[name].to_numpy(zero_copy_only=False) for name in names]
                first += batch.num_rows
