"""The fast path for plain decimals, which is what long recordings hold.

NumPy reads integers several times faster than floats. So the points are dropped, every cell is read as
an integer, and each is divided by the power of ten that its point stood for. Up to 15 digits both numbers
are exact, and the quotient is the very float that `float` gives.
"""

from functools import cache

import numpy as np

from glocal.arrays import Floats

MAX_CELL_CHARS = 18
"""Longer cells might overflow int64."""

_POWERS = 10.0 ** np.arange(MAX_CELL_CHARS)
_POINT, _MINUS, _NEWLINE = b".-\n"


def read_decimals(text: str, separator: str, width: int) -> Floats | None:
    """Whole lines as (rows, width), NaN where empty; or None if any cell or line is of another kind."""
    data = text.encode()
    chars = np.frombuffer(data, np.uint8)
    is_point, is_newline = chars == _POINT, chars == _NEWLINE
    marks = np.flatnonzero(is_point | is_newline | (chars == ord(separator)))
    at_point = is_point[marks]
    closing = np.flatnonzero(~at_point)
    ends = marks[closing]
    lengths = np.diff(ends, prepend=-1) - 1
    if (
        len(ends) != width * np.count_nonzero(is_newline)
        or not is_newline[ends[width - 1 :: width]].all()
        or not 0 < lengths.max() <= MAX_CELL_CHARS
        or (at_point[1:] & at_point[:-1]).any()
        or (is_point[:-1] & (chars[1:] == _MINUS)).any()
    ):
        return None

    # With a last cell of our own, a block of bare points is not an empty file to NumPy.
    digits = data.translate(_spacing(separator), b".") + b"0"
    try:
        integers = np.loadtxt([digits.decode("ascii")], np.int64, comments=None, ndmin=1)[:-1]
    except ValueError:
        return None
    if len(integers) != np.count_nonzero(lengths):
        return None

    closing -= 1
    scales = _POWERS[(ends - marks[closing] - 1) * at_point[closing]]
    values: Floats = integers.astype(np.float64)
    if len(integers) < len(ends):
        values = np.full(len(ends), np.nan)
        values[lengths > 0] = integers
    values /= scales
    return values.reshape(-1, width)


def retain_freed_memory() -> None:
    """Stop glibc from handing each block's scratch arrays back to the kernel, which cost a third of the time.

    It keeps up to twice the largest allocation that it has seen freed (mallopt(3), M_MMAP_THRESHOLD).
    This one is never touched, so it takes no memory.
    """
    np.empty(8 << 20, np.uint8)


@cache
def _spacing(separator: str) -> bytes:
    """A translation that turns the ends of cells into spaces, and foreign characters into a parse error."""
    ends = (separator + "\n").encode()
    return bytes(byte if byte in b"-0123456789" else ord(" " if byte in ends else "x") for byte in range(256))
