"""EDF and EDF+, through edfio. The channels of each rate are one table."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from glocal.errors import InputError
from glocal.recordings.formats import library, read_as, unpacked
from glocal.recordings.source import Source
from glocal.recordings.table import BLOCK_ROWS, Column, Table, array_table

SUFFIXES = (".edf",)


def open_tables(source: Source) -> list[Table]:
    with read_as(source, "EDF"):
        edf = _open(source)
        if edf.reserved.startswith("EDF+D") and not edf.is_continuous:
            raise InputError(
                f"{source} is an EDF+ file with pauses. Export each stretch as a file of its own."
            )
        by_rate = defaultdict(list)
        for at, signal in enumerate(edf.signals):
            by_rate[signal.sampling_frequency].append(at)
        wall_s = None
        with suppress(ValueError):  # an anonymised date
            wall_s = datetime.combine(edf.startdate, edf.starttime, UTC).timestamp()
        return [
            array_table(
                source,
                len(channels),
                partial(_load, source, channels),
                names=tuple(edf.signals[at].label for at in channels),
                units=tuple(edf.signals[at].physical_dimension for at in channels),
                format="EDF",
                part=f"{rate_hz:g} Hz" if len(by_rate) > 1 else "",
                simultaneous=True,
                rate_hz=rate_hz,
                wall_s=wall_s,
            )
            for rate_hz, channels in sorted(by_rate.items(), key=lambda pair: -len(pair[1]))
        ]


def _open(source: Source) -> Any:
    edfio = library("edfio")
    with warnings.catch_warnings():
        # It warns of a file that is cut short, and reads its whole records.
        warnings.simplefilter("ignore")
        return edfio.read_edf(unpacked(source), lazy_load_data=True, header_encoding="latin-1")


def _load(
    source: Source, channels: list[int], indices: list[int], start: int
) -> Iterator[tuple[int, Sequence[Column]]]:
    with read_as(source, "EDF"):
        edf = _open(source)
        signal = edf.signals[channels[0]]
        length, rate_hz = edf.num_data_records * signal.samples_per_data_record, signal.sampling_frequency
        for first in range(start, length, 4 * BLOCK_ROWS):
            # Opened anew for each block, since the pages of a mapped file count as memory until it is closed.
            signals = _open(source).signals
            span_s = first / rate_hz, min(first + 4 * BLOCK_ROWS, length) / rate_hz
            yield first, [signals[channels[at]].get_data_slice(*span_s) for at in indices]
