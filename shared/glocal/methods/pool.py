"""Many gateways' support vectors as one pool, and heads fitted to it. The cost is linear in the pool."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.detection.quality import auc
from glocal.errors import InputError
from glocal.methods.contribution import Contribution
from glocal.methods.heads import Examples, Recipe, fit_head, signs
from glocal.models.kernel import Heads, Model
from glocal.models.sides import BySensor, by_side
from glocal.signals.samples import EVERYDAY, FREEZE, NO_FREEZE
from glocal.signals.sensors import place_of, places_of

FOLDS = 8


class NotEnoughDataError(InputError):
    """Too little is labelled to train a model."""


@dataclass(frozen=True, eq=False)
class Pool:
    """The columns have a row for every vector of every member. The features are too many to copy."""

    members: Sequence[Contribution]
    gateway: Ints
    label: Ints
    weight: Floats

    @classmethod
    def of(cls, members: Sequence[Contribution]) -> "Pool":
        gateway = np.arange(len(members)).repeat([len(vectors) for vectors in members])
        label = np.concatenate([np.empty(0, np.int8), *(vectors.label for vectors in members)])
        weight = np.concatenate([np.empty(0), *(vectors.count for vectors in members)]).astype(float)
        return cls(members, gateway, label, weight)

    def auc(self, scores: Floats, rows: Bools | bool = True) -> float:
        """Of those of these rows that are from trials and have a score. NaN without both classes."""
        rows = rows & ~np.isnan(scores) & (self.label != EVERYDAY)
        return auc(self.label[rows] == FREEZE, scores[rows], self.weight[rows])

    @property
    def places(self) -> tuple[str, ...]:
        """Those that any member has a sensor at."""
        return places_of({name for vectors in self.members for name in vectors.sensors})

    def examples(self, places: tuple[str, ...]) -> tuple[Examples, Ints]:
        """What a head on these places learns from, and the row in the pool that each example comes from."""
        xs, rows = zip(*(head_inputs(vectors, places) for vectors in self.members), strict=True)
        starts = np.cumsum([0, *map(len, self.members[:-1])])
        row = np.concatenate(rows) + starts.repeat([len(own) for own in rows])
        x = np.concatenate(xs, dtype=np.float32)
        if not (used := self.weight[row] > 0).all():
            x, row = x[used], row[used]
        y, sides = signs(self.label[row]), np.bincount(row)[row]
        return Examples(x, y, y, self.weight[row] / sides, self.gateway[row] % FOLDS), row


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    pool: Pool

    by_head: Floats
    """(vectors, heads) scores from fits that left each vector's gateway out, before the threshold; or NaN."""

    @property
    def held_out(self) -> Floats:
        return mean_of_heads(self.by_head)


def fewest_in_a_class(label: Ints) -> int:
    return int(min((label == FREEZE).sum(), (label == NO_FREEZE).sum()))


def head_inputs(rows: BySensor, places: tuple[str, ...]) -> tuple[Floats, Ints]:
    """The features of these places side by side, wherever all of them work, and the row of each.

    A row in which both sides of the body work gives two.
    """
    if len(places) == 1:
        columns = [column for column, name in enumerate(rows.sensors) if place_of(name) == places[0]]
        row, side = np.nonzero(rows.working[:, columns])
        return rows.features[row, np.array(columns, int)[side]], row
    (first, works), *others = by_side(rows, places)
    row = np.flatnonzero(works.all(axis=1))
    x = first[row]
    for second, _ in others:
        distinct = row[(second[row] != x).any(axis=(1, 2))]
        x, row = np.concatenate([x, second[distinct]]), np.concatenate([row, distinct])
    return x.reshape(len(x), len(places) * x.shape[2]), row


def mean_by_row(scores: Floats, row: Ints, rows: int) -> Floats:
    """The mean of the examples' scores for each row that they come from, and NaN for the other rows."""
    counts = np.bincount(row, minlength=rows)
    return np.asarray(np.bincount(row, scores, rows) / np.where(counts, counts, np.nan))


def fit_heads(pool: Pool, wanted: Sequence[tuple[str, ...]], recipe: Recipe) -> tuple[Heads, Floats]:
    """Those of the wanted heads that have both classes, and the held-out scores (vectors, heads)."""
    heads, held_out = [], []
    for places in wanted:
        examples, row = pool.examples(places)
        if len(np.unique(examples.y)) == 2:
            head, scores = fit_head(places, examples, recipe)
            for fold in np.unique(examples.fold):  # a fit to one class says nothing about the other
                if len(np.unique(examples.y[examples.fold != fold])) < 2:
                    scores[examples.fold == fold] = np.nan
            heads.append(head)
            held_out.append(mean_by_row(scores, row, len(pool.label)))
    if not heads:
        raise NotEnoughDataError(
            "Training needs time labelled as frozen and time labelled as not, from the same sensor. "
            "Add a labelled recording with a few seconds or more of each."
        )
    return Heads(tuple(heads)), np.column_stack(held_out)


def mean_of_heads(held_out: Floats) -> Floats:
    """Each vector's mean over the heads that scored it."""
    row, head = np.nonzero(~np.isnan(held_out))
    return mean_by_row(held_out[row, head], row, len(held_out))
