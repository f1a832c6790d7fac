"""Telling units of acceleration apart by the size of gravity."""

from collections.abc import Iterable, Sequence

import numpy as np

from glocal.arrays import Floats
from glocal.recordings.names import PER_G
from glocal.recordings.options import option
from glocal.signals.gravity import TOLERANCE, WINDOW_S, Levels, gravity_levels

WINDOWS_TO_CONFIRM = 2
WINDOWS_TO_INFER = 15
WINDOWS_TO_REFUSE = 300

SAMPLE_ROWS = 4096
"""Where names leave doubt, this many rows are searched for gravity."""

COUNTS_TOLERANCE = 0.05
"""Whole numbers with no stated unit are mg only if gravity is this near 1,000, and not, say, 819."""


def unit_of_gravity(levels: Levels, share: float = 0.5) -> str | None:
    """The unit in which most windows show gravity, if those make up the given share of them."""
    votes = {unit: np.count_nonzero(levels.show(one_g)) for unit, one_g in PER_G.items()}
    best = max(votes, key=votes.__getitem__)
    return best if votes[best] and votes[best] >= share * len(levels) else None


def unit_shown(axes: Floats) -> str | None:
    """The unit in which (3, n) readings show gravity, before their rate is known. Any usual one will do."""
    return unit_of_gravity(gravity_levels(axes.T, rate_hz=100))


def settle_units(
    blocks: Iterable[Floats], stated: Sequence[str | None], rate_hz: float
) -> tuple[list[str | None], str | None]:
    """Each sensor's unit, and why the readings are not raw acceleration, if they are not.

    Reads no more blocks, of shape (3 * sensors, n), than it takes to be sure.
    """
    enough = WINDOWS_TO_CONFIRM if all(stated) else WINDOWS_TO_INFER
    levels: list[Levels] = []
    whole = not any(stated)
    for block in blocks:
        whole = whole and not np.nan_to_num(block % 1).any()
        new = [gravity_levels(axes.T, rate_hz) for axes in block.reshape(len(stated), 3, -1)]
        levels = [Levels.concatenate(pair) for pair in zip(levels, new, strict=True)] if levels else new
        seen = [unit_of_gravity(each, 0.6) if len(each) >= enough else None for each in levels]
        agreed = all(unit in (said or unit, None) for unit, said in zip(seen, stated, strict=True))
        if (any(seen) and agreed) or max(map(len, levels)) >= WINDOWS_TO_REFUSE:
            break
    seen = [unit_of_gravity(each, 0.3 if said else 0.5) for each, said in zip(levels, stated, strict=True)]
    # A sensor that is stuck at 8 g is not one in m/s^2, if a sound one stands beside it.
    sound = [
        None if unit and each.clipped.mean() > 0.5 else unit for unit, each in zip(seen, levels, strict=True)
    ]
    seen = sound if any(sound) else seen
    if whole and all(unit != "mg" or _is_counts(each) for unit, each in zip(seen, levels, strict=True)):
        seen = [None if unit == "mg" else unit for unit in seen]
    usual = next(filter(None, seen), None)
    units = [said or unit or usual for said, unit in zip(stated, seen, strict=True)]
    return units, _objection(units, seen, Levels.concatenate(levels))


def other_unit(axes: Floats, unit: str, rate_hz: float) -> tuple[int, str] | None:
    """The row from which one sensor's (3, n) readings are plainly in another unit, and that unit."""
    length = max(round(WINDOW_S * rate_hz), 8)
    windows = axes[:, : axes.shape[1] // length * length].reshape(3, -1, length)
    # Nearly every block passes this first look, which costs next to nothing.
    steady_g = np.linalg.norm(windows.sum(axis=2), axis=0) / (length * PER_G[unit])
    odd = (steady_g > 4) | ((steady_g < 0.25) & (steady_g > 0))
    for at in np.flatnonzero(odd[:-1] & odd[1:])[:: 1 + np.count_nonzero(odd) // 16]:
        levels = gravity_levels(windows[:, at : at + 2].reshape(3, -1).T, rate_hz)
        found = unit_of_gravity(levels, share=1) if len(levels) >= 2 and not levels.clipped.any() else None
        if found not in (unit, None):
            return int(at * length), str(found)
    return None


def _is_counts(levels: Levels) -> bool:
    return abs(levels.gravity() / PER_G["mg"] - 1) > COUNTS_TOLERANCE


def _objection(units: list[str | None], seen: list[str | None], levels: Levels) -> str | None:
    for unit, other in zip(units, seen, strict=True):
        if other not in (unit, None):
            return (
                f"it is said to be in {unit}, but gravity reads about {PER_G[str(other)]:g}, as in {other}. "
                f"If so, pass {option('unit', other)}."
            )
    if any(seen) or (all(units) and not len(levels)):
        return None
    if not len(levels):
        return f"its readings are empty or never change, so they show no unit. Pass {option('unit')}."
    level = levels.gravity()
    if level < PER_G[units[0] or "g"] / TOLERANCE:
        return (
            f"it holds no gravity{f' in {units[0]}' if units[0] else ''}, so it is linear or filtered "
            "acceleration, or another quantity. "
            f"Export raw acceleration with gravity, or choose other columns with {option('columns')}."
        )
    nearly_mg = f" If it is in mg, pass {option('unit', 'mg')}." if levels.show(PER_G["mg"]).any() else ""
    return (
        f"its steady level is {level:.4g}, which is not gravity in {', '.join(PER_G)}, so it may be counts. "
        f"Export calibrated raw acceleration, or choose other columns with {option('columns')}.{nearly_mg}"
    )
