"""Names for the array types in signatures, and tables whose columns are arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Table:
    """A dataclass whose fields are arrays with one row each per entry."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        """The rows of one or more tables, in order."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column) for column in columns))


def runs(mask: Bools) -> Ints:
    """The start and the stop of every run of true values, shape (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def namespace(array: Any) -> Any:
    """The array API that an array speaks: NumPy's, or that of a library which traces the code to ONNX."""
    return np if type(array) is np.ndarray else array.__array_namespace__()  # NumPy's own method is slow


def constant(value: Any, like: Any) -> Any:
    """NumPy values as an array of the same kind and precision as `like`."""
    return namespace(like).asarray(value, dtype=like.dtype)
