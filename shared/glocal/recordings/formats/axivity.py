"""Axivity's .cwa, through actfast.

That library reads a whole file at once. Each 512-byte block stands alone, so it is given the header and a few
thousand blocks at a time, and a week takes no more memory than an hour.
"""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from glocal.arrays import Ints
from glocal.recordings.formats import library, read_as
from glocal.recordings.source import Source
from glocal.recordings.table import Column, Table, array_table

log = logging.getLogger(__name__)

SUFFIXES = (".cwa",)

HEADER_BYTES = 1024
BLOCK_BYTES = 512
BLOCKS_AT_ONCE = 1024


def open_tables(source: Source) -> list[Table]:
    names = ("time", "x (g)", "y (g)", "z (g)")
    return [array_table(source, len(names), partial(_load, source), names=names, format="Axivity")]


def _load(source: Source, indices: list[int], start: int) -> Iterator[tuple[int, Sequence[Column]]]:
    first = 0
    with source.binary() as raw, read_as(source, "an Axivity file"):
        header = raw.read(HEADER_BYTES)
        while len(blocks := raw.read(BLOCKS_AT_ONCE * BLOCK_BYTES)) >= BLOCK_BYTES:
            series = _decoded(header + _sound_blocks(source, blocks))
            samples = series.get("high_frequency", {})
            if len(samples.get("datetime", ())):
                time_ns = _stretched(samples["datetime"], series["low_frequency"]["datetime"])
                columns = [time_ns.astype("M8[ns]"), *samples["acceleration"].T]
                yield first, [columns[at] for at in indices]
                first += len(time_ns)


def _sound_blocks(source: Source, blocks: bytes) -> bytes:
    """The 16-bit words of a sound block add up to 0. A damaged one becomes a gap."""
    words = np.frombuffer(blocks, "<u2", len(blocks) // BLOCK_BYTES * BLOCK_BYTES // 2).reshape(
        -1, BLOCK_BYTES // 2
    )
    is_data, adds_up = words[:, 0] == int.from_bytes(b"AX", "little"), words.sum(axis=1, dtype=np.uint16) == 0
    if (is_data & ~adds_up).any():
        _warn_of_damage(source)
    return bytes(words[is_data & adds_up])


@cache
def _warn_of_damage(source: Source) -> None:
    log.warning("%s: left out blocks that are damaged.", source)


def _decoded(content: bytes) -> Any:
    with _as_file(content) as path:
        return library("actfast").read(path)["timeseries"]


@contextmanager
def _as_file(content: bytes) -> Iterator[Path]:
    """On Linux in memory, so that no copy of a patient's data touches another disk."""
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("cwa"), "wb") as file:
            file.write(content)
            file.flush()
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "part.cwa").write_bytes(content)
            yield path


def _stretched(time_ns: Ints, blocks_ns: Ints) -> Ints:
    """The library spaces a block's samples at the nominal rate, from which devices differ by up to 3%."""
    if len(blocks_ns) < 2 or len(time_ns) % len(blocks_ns):
        return time_ns
    times = time_ns.reshape(len(blocks_ns), -1)
    nominal = (times[0, 1] - times[0, 0]) * times.shape[1]
    spans = np.diff(times[:, 0], append=times[-1, 0])
    follows = np.abs(spans / nominal - 1) < 0.1
    spans = np.where(follows, spans, np.median(spans[follows]) if follows.any() else nominal)
    offsets = spans[:, None] * np.arange(times.shape[1]) / times.shape[1]
    return np.asarray(times[:, :1] + offsets.astype(np.int64)).ravel()
