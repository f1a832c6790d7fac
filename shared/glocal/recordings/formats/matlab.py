"""MATLAB files that hold a plain table, through mat-io: a `table`, a matrix, or vectors of one length."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glocal.errors import InputError
from glocal.recordings.formats import library, read_as, unpacked
from glocal.recordings.frames import frame_table
from glocal.recordings.names import words
from glocal.recordings.source import NotARecordingError, Source
from glocal.recordings.table import Column, Table, array_table, in_memory

SUFFIXES = (".mat",)

MAX_BYTES = 1 << 30
"""The file is held whole."""

MIN_ROWS = 32
"""Shorter arrays are settings and calibrations."""

MAX_DEPTH = 6
_RATE_NAMES = (
    "fs",
    "sr",
    "rate",
    "freq",
    "frequency",
    "samplerate",
    "samplingrate",
    "samplingfrequency",
    "srate",
)


def open_tables(source: Source) -> list[Table]:
    matio, path = library("matio"), unpacked(source)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_BYTES >> 20} MB. Save it as Parquet or CSV.")
    with read_as(source, "a MATLAB file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        variables = {name: value for name, value in matio.load_from_mat(path).items() if name[:2] != "__"}
        leaves = dict(leaf for name, value in variables.items() for leaf in _leaves((name,), value))
        tables = list(_tables(source, leaves))
    if not tables:
        raise NotARecordingError(
            f"{source} holds no table or vectors of samples, only: {', '.join(list(variables)[:20])}. "
            "Save the acceleration as a table."
        )
    rates = {float(value.item()) for path, value in leaves.items() if _is_rate(path[-1], value)}
    notes = "\n".join(f"Sampling rate: {rate} Hz" for rate in rates)
    return [replace(table, notes=notes, part=table.part if len(tables) > 1 else "") for table in tables]


def _leaves(path: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Whatever is not a struct, by the names that lead to it."""
    if not isinstance(value, np.ndarray) or not value.dtype.names:
        yield path, value
    elif len(path) < MAX_DEPTH:
        for at, element in enumerate(value.ravel()):
            within = path if value.size == 1 else (*path[:-1], f"{path[-1]} {at + 1}")
            for name in value.dtype.names:
                yield from _leaves((*within, name), element[name])


def _tables(source: Source, leaves: dict[tuple[str, ...], Any]) -> Iterator[Table]:
    groups: dict[tuple[tuple[str, ...], int], dict[str, Column]] = defaultdict(dict)
    titles = [names for value in leaves.values() if (names := _names(value))]
    for path, value in leaves.items():
        if hasattr(value, "columns"):
            yield replace(frame_table(value, source), part=" ".join(path))
        elif (
            isinstance(value, np.ndarray)
            and value.dtype.kind in "biufM"
            and value.ndim == 2
            and max(value.shape) >= MIN_ROWS
        ):
            columns = value.T if value.shape[0] > value.shape[1] else value
            names = next((each for each in titles if len(each) == len(columns) >= 3), [])
            if names or len(columns) in (1, 3):
                names = names or [f"{path[-1]} {axis}" for axis in "xyz"][: len(columns)]
                groups[path[:-1], columns.shape[1]] |= zip(
                    names if len(columns) > 1 else path[-1:], columns, strict=True
                )
            elif len(columns) > 3:
                yield array_table(
                    source, len(columns), partial(in_memory, list(columns)), part=" ".join(path)
                )
    for (path, length), named in groups.items():
        # A time or a label that is saved above several sensors' structs belongs to each.
        above = [
            each for (other, rows), each in groups.items() if rows == length and other == path[:-1] != path
        ]
        named = {name: column for each in above if len(each) < 3 for name, column in each.items()} | named
        if len(named) >= 3:
            load = partial(in_memory, list(named.values()))
            yield array_table(source, len(named), load, names=tuple(named), part=" ".join(path[-1:]))


def _names(value: Any) -> list[str]:
    """The texts of a cell array, which may name a matrix's columns."""
    if (
        not isinstance(value, np.ndarray)
        or value.dtype.kind not in "OUT"
        or not 3 <= value.size < MIN_ROWS * 8
    ):
        return []
    cells = [np.ravel(cell) for cell in value.ravel()]
    return (
        [str(cell[0]).strip() for cell in cells]
        if all(len(c) == 1 and isinstance(c[0], str) for c in cells)
        else []
    )


def _is_rate(name: str, value: Any) -> bool:
    named = "".join(word for word in words(name) if word != "hz") in _RATE_NAMES
    return named and isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind in "iuf"
