"""DataFrames and arrays as tables, and samples as a DataFrame. pandas is imported only to make one."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glocal.errors import InputError, MissingExtraError
from glocal.recordings.source import Source
from glocal.recordings.table import Column, Table, array_table, in_memory
from glocal.signals.samples import FREEZE, UNKNOWN, Samples


def frame_table(frame: Any, source: Source) -> Table:
    """The index is a column too, unless it only numbers the rows."""
    series = [(frame.columns[at], frame.iloc[:, at]) for at in range(frame.shape[1])]
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    indexed = [(level.name or "time", level) for level in levels if level.name or level.dtype.kind in "Mmf"]
    # Rows that were filtered out leave holes in a plain index, which are gaps.
    steps = np.diff(levels[0]) if not indexed and levels[0].dtype.kind == "i" else np.zeros(1)
    if len(steps) and 0 < steps.min() < steps.max() and isinstance(frame.columns[0], str | tuple):
        indexed = [("sample", levels[0])]
    names = tuple(_name(name, values) for name, values in indexed + series)
    columns = [_column(values) for _, values in indexed + series]
    if len(columns) < 3:
        raise InputError(f"{source} has {len(columns)} columns. Give it x, y and z of the acceleration.")
    unnamed = not indexed and list(frame.columns) == list(range(frame.shape[1]))
    table = array_table(source, len(columns), partial(in_memory, columns), names=() if unnamed else names)
    zoned = [getattr(values.dtype, "tz", None) is not None for _, values in indexed + series]
    return replace(
        table, first_row=tuple(cell + "Z" * zone for cell, zone in zip(table.first_row, zoned, strict=True))
    )


def matrix_table(array: Any, source: Source) -> Table:
    """As a file with no header: x, y and z, with or without a time before them."""
    try:
        values = np.array(array, np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"Cannot read a {type(array).__name__}. Give a path, a pandas DataFrame or an array."
        ) from None
    if values.ndim != 2 or not 3 <= values.shape[1] <= max(len(values), 3):
        raise InputError(f"The array has shape {values.shape}. Give it a row for each sample, as in (n, 3).")
    return array_table(source, values.shape[1], partial(in_memory, list(values.T)))


def to_frame(chunks: Iterable[Samples]) -> Any:
    """With the columns of Glocal's own CSV. `freeze` is 1, 0, or NaN where it is unknown."""
    try:
        import pandas as pd
    except ModuleNotFoundError:
        raise MissingExtraError("A DataFrame needs pandas. Run: pip install pandas") from None
    samples = Samples.concatenate(chunks)
    columns: dict[str, Column] = {"time_s": samples.time_s}
    for at, sensor in enumerate(samples.sensors):
        columns |= {
            f"{sensor}_{axis}_g": values for axis, values in zip("xyz", samples.accel_g[:, at].T, strict=True)
        }
    return pd.DataFrame(
        columns | {"freeze": np.where(samples.label == UNKNOWN, np.nan, samples.label == FREEZE)}
    )


def _name(name: object, values: Any) -> str:
    text = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
    return f"{text} (s)" if values.dtype.kind == "m" else text


def _column(values: Any) -> Column:
    """A copy, so that a recording does not change with the frame. Dates with a zone become UTC."""
    if values.dtype.kind in "Mm":
        return np.array(values.to_numpy(f"{values.dtype.kind}8[ns]"))
    if values.dtype.kind in "biuf":
        return np.array(values.to_numpy(np.float64, na_value=np.nan))
    return np.array(values.astype(object).to_numpy(na_value=""), str)
