"""APDM Opal's HDF5 files, through h5py. Sensors with the same times are one table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from glocal.recordings.formats import library, read_as, unpacked
from glocal.recordings.source import NotARecordingError, Source
from glocal.recordings.table import BLOCK_ROWS, Column, Table, array_table

SUFFIXES = (".h5", ".hdf5")

_KIND = "an APDM file"
_ACCELERATION = ("Accelerometer", "Calibrated/Accelerometers")
"""Within a sensor's group: from version 5 of the format, and before it."""


def open_tables(source: Source) -> list[Table]:
    h5py = library("h5py")
    by_times: dict[bytes, dict[str, str]] = defaultdict(dict)
    with read_as(source, _KIND), h5py.File(unpacked(source), "r") as file:
        for label, group in _sensors(file):
            for name in (name for name in _ACCELERATION if name in group and "Time" in group):
                time = group["Time"]
                same = np.concatenate([time[:BLOCK_ROWS].ravel(), time[-1:].ravel(), [len(time)]]).tobytes()
                by_times[same][group[name].name] = label
                by_times[same].setdefault("", time.name)
    if not by_times:
        raise NotARecordingError(
            f"{source} is not an APDM file, the only HDF5 that Glocal reads. Export it as CSV or Parquet."
        )
    tables: list[Table] = []
    for labels in by_times.values():
        time = labels.pop("")
        names = ("Time (us)", *(f"{label} acc {axis} (m/s^2)" for label in labels.values() for axis in "xyz"))
        part = next(iter(labels.values())) if len(labels) == 1 < len(by_times) else ""
        load = partial(_load, source, time, list(labels))
        tables.append(
            array_table(source, len(names), load, names=names, format="APDM", part=part, simultaneous=True)
        )
    return tables


def _sensors(file: Any) -> Iterator[tuple[str, Any]]:
    """Each sensor's group, and the label that says where it was worn."""
    listed = (
        map(_text, np.atleast_1d(file.attrs.get(name, []))) for name in ("CaseIdList", "MonitorLabelList")
    )
    labels = dict(zip(*listed, strict=False))
    for name, group in file.get("Sensors", file).items():
        if hasattr(group, "keys"):
            configured = group["Configuration"].attrs.get("Label 0", "") if "Configuration" in group else ""
            yield _text(configured) or labels.get(name) or name, group


def _text(value: Any) -> str:
    value = np.ravel(value)[0]
    return (
        str(value.decode(errors="replace") if isinstance(value, bytes) else value).partition("\0")[0].strip()
    )


def _load(
    source: Source, time: str, accelerations: list[str], indices: list[int], start: int
) -> Iterator[tuple[int, Sequence[Column]]]:
    h5py = library("h5py")
    with read_as(source, _KIND), h5py.File(source.path, "r") as file:
        length = min(len(file[name]) for name in (time, *accelerations))
        for first in range(start, length, BLOCK_ROWS):
            rows = slice(first, min(first + BLOCK_ROWS, length))
            axes = {
                at: file[accelerations[at]][rows].T for at in {(index - 1) // 3 for index in indices if index}
            }
            yield (
                first,
                [axes[(at - 1) // 3][(at - 1) % 3] if at else file[time][rows].ravel() for at in indices],
            )
