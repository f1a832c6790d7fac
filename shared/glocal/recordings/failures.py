"""Going on after one file of many has failed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from glocal.errors import InputError

OnError: TypeAlias = Callable[[str, InputError], None]
"""Told of each file, or row of a manifest, that cannot be used."""


@contextmanager
def reported(place: str, on_error: OnError | None, *, prefix: bool = False) -> Iterator[None]:
    """Hand an `InputError` to `on_error`, or raise it if there is none."""
    try:
        yield
    except InputError as error:
        placed = InputError(f"{place}: {error}") if prefix else error
        if on_error is None:
            raise placed from None
        on_error(place, placed)
