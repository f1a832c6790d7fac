"""Choosing, for each of a wearer's sensors, among a given model, their own and a blend of the two."""

from dataclasses import dataclass

import numpy as np

from glocal.arrays import Floats, Ints
from glocal.detection.quality import auc
from glocal.features.windows import Windows
from glocal.lssvm.sampling import balanced
from glocal.lssvm.tuning import margin_loss
from glocal.methods.contribution import as_vectors
from glocal.methods.default.fitting import fit, shortfall
from glocal.methods.heads import signs
from glocal.methods.pool import NotEnoughDataError, mean_of_heads
from glocal.models.kernel import Model
from glocal.models.scorer import Scorer
from glocal.signals.samples import EVERYDAY
from glocal.signals.sensors import place_of

MIN_WINDOWS, MIN_WINDOWS_A_CLASS = 100, 20
BLOCKS = 4
BLEND = 0.5

FAILING_AUC, GOOD_AUC = 0.65, 0.8
"""Of the given model on the wearer's labels. It is dropped below the first, and favoured above the second."""

FEW_WINDOWS = 400
"""With two labelled minutes, leaving a good given model cost 0.01 AUC."""

POOR_LOSS = 1.0
"""That of guessing. A model that ranks well and still has this loss puts its threshold in the wrong place."""

OPTIMISM = 1.5
"""Held-out blocks are from the same visits, so a blend must beat a good given model this many times."""

BLEND_MARGIN = 1.1
"""A blend with a poor model must beat the wearer's own by this much."""

_GIVEN = "the shared model"
_NAMES = {
    0.0: _GIVEN,
    BLEND: "a blend of the shared model and the wearer's own",
    1.0: "the wearer's own model",
}


@dataclass(frozen=True, eq=False)
class Choice:
    own: Model | None
    """None if it is too thinly taught, and no sensor needs it."""

    own_share: dict[str, float]
    reasons: dict[str, str]

    held_out: Floats
    """Each window's score under this choice, with its block left out of the wearer's own model."""


def choose_models(given: Scorer, windows: Windows) -> Choice:
    """Both sides share a head, so they share the choice."""
    if len(windows) < MIN_WINDOWS:
        return _given_alone(given, windows, "less than a minute is labelled")
    block = _blocks(windows.label)
    order = np.argsort(block, kind="stable")
    members = [as_vectors(windows[block == number]) for number in np.unique(block)]
    try:
        own = fit(members)
    except NotEnoughDataError:
        return _given_alone(given, windows, "the wearer's own needs labelled time with a freeze and without")

    y = np.where(windows.label == EVERYDAY, np.nan, signs(windows.label))
    lacking = shortfall(members)
    shares: dict[str, float] = {}
    reasons: dict[str, str] = {}
    held_out = []
    for column, place in enumerate(own.model.heads.places):
        sensors = tuple(name for name in windows.sensors if place_of(name) == place)
        own_scores = np.empty(len(windows))
        own_scores[order] = own.by_head[:, column] - own.model.thresholds[2**column]
        if given.info.has_head_for(place):
            given_scores = given.score(windows.with_sensors(sensors))
            share, reason = _validated(y, given_scores, own_scores, lacking)
            held_out.append((1 - share) * given_scores + share * own_scores if share else given_scores)
        elif lacking:
            share, reason = 0.0, f"no model: {_GIVEN} has no head for it, and {lacking}"
        else:
            share, reason = 1.0, f"{_NAMES[1.0]}: {_GIVEN} has no head for it"
            held_out.append(own_scores)
        shares |= dict.fromkeys(sensors, share)
        reasons |= dict.fromkeys(sensors, reason)
    if not any(shares.values()):
        return Choice(None if lacking else own.model, {}, reasons, np.empty(0))
    return Choice(own.model, shares, reasons, mean_of_heads(np.column_stack(held_out)))


def _given_alone(given: Scorer, windows: Windows, why: str) -> Choice:
    reasons = {name: f"{_GIVEN}: {why}" for name in windows.sensors if given.info.has_head_for(name)}
    return Choice(None, {}, reasons, np.empty(0))


def _validated(y: Floats, given: Floats, own: Floats, lacking: str | None) -> tuple[float, str]:
    """The own model's share at one place, and why."""
    labelled = ~np.isnan(y + given)
    given_auc = auc(y[labelled] > 0, given[labelled])
    telling = min((y[labelled] > 0).sum(), (y[labelled] < 0).sum()) >= MIN_WINDOWS_A_CLASS
    if telling and given_auc < FAILING_AUC:  # then even a thinly taught model is the better one
        return 1.0, f"{_NAMES[1.0]}: {_GIVEN} has an AUC of only {given_auc:.2f} on the wearer's labels"
    if lacking and (wrong := np.mean(y[labelled] * given[labelled] < 0)) > 0.5:
        return 1.0, f"{_NAMES[1.0]}: {_GIVEN} is wrong about {wrong:.0%} of the wearer's labelled time"
    if lacking:
        return 0.0, f"{_GIVEN}: for the wearer's own, {lacking}"
    if labelled.sum() < FEW_WINDOWS and given_auc > GOOD_AUC:
        return 0.0, f"{_GIVEN}: it does well, and held-out blocks of so few labels prove nothing better"
    rows = labelled & ~np.isnan(own)
    y, given, own = y[rows], given[rows], own[rows]
    if len(np.unique(y)) < 2:
        return 0.0, f"{_GIVEN}: too few freezes are labelled to validate the wearer's own"
    scores = {share: (1 - share) * given + share * own for share in _NAMES}
    loss = {share: margin_loss(y, mixed, balanced(y)) for share, mixed in scores.items()}
    if given_auc > GOOD_AUC and loss[0.0] < POOR_LOSS:
        share = BLEND if loss[BLEND] * OPTIMISM < loss[0.0] else 0.0
    else:
        share = min(loss, key=lambda key: loss[key] * (1 if key == 1 else BLEND_MARGIN))
    found = ", ".join(
        f"{name} {loss[key]:.2f}" for name, key in (("shared", 0.0), ("blend", BLEND), ("own", 1.0))
    )
    why = "nothing else is clearly better" if share == 0 else "it does best"
    return share, f"{_NAMES[share]}: {why} on held-out labels (error: {found})"


def _blocks(label: Ints) -> Ints:
    """Each window's quarter, in time, of the windows with its label. Every block then holds some freezing."""
    block = np.empty(len(label), int)
    for value in np.unique(label):
        rows = np.flatnonzero(label == value)
        block[rows] = np.arange(len(rows)) * BLOCKS // len(rows)
    return block
