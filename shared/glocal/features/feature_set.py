"""What the rest of Glocal may know about a set of features: their names, and how much past they need."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeAlias

from glocal.arrays import Floats
from glocal.features.windows import WINDOW_S

Memory: TypeAlias = tuple[Floats, ...]
Describe: TypeAlias = Callable[[Floats, Floats, Memory], tuple[Floats, Memory]]


@dataclass(frozen=True, eq=False)
class FeatureSet:
    name: str
    """Names the definition. Any change to the features needs a new name."""

    groups: Mapping[str, tuple[str, ...]]
    """The names of one sensor's features, group by group, in the order of their columns."""

    describe: Describe
    """`features, memory = describe(window_g, age, memory)`, for n windows that are a hop apart.

    `window_g` is (n, sensors, axes, samples), and `features` (n, sensors, k). `age` (n, sensors) counts the
    windows in a row, up to this one, in which each sensor has worked.
    """

    memory_sizes: tuple[int, ...] = ()
    """What is carried from one window to the next: an array (sensors, size) for each, zeros at first."""

    past_s: float = WINDOW_S
    """Signal from longer ago than this leaves no trace in a window's features."""

    settle_s: float = WINDOW_S
    """This much signal brings the features close enough to their final values to train or detect on."""

    training_step: int = 1
    """Training takes one window in this many."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for group in self.groups.values() for name in group)

    def __len__(self) -> int:
        return len(self.names)

    def columns(self, group: str) -> slice:
        """Where a group lies among one sensor's features."""
        start = self.column(self.groups[group][0])
        return slice(start, start + len(self.groups[group]))

    def column(self, name: str) -> int:
        return self.names.index(name)


class HasFeatures(Protocol):
    """A method, as far as the features are concerned."""

    @property
    def features(self) -> FeatureSet: ...
