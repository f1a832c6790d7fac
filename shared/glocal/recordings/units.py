"""Units of acceleration, and telling them apart by the size of gravity."""

import re
from collections.abc import Iterable

import numpy as np

from glocal.arrays import Bools, Floats

PER_G = {"g": 1.0, "mg": 1000.0, "m/s^2": 9.80665}

_SPELLINGS = {
    "m/s^2": r"m ?/ ?\(?s(ec)?(\W{0,2}2|\W?[²\ufffd]|/s|s)\)?|m[ _.]?s\W{0,2}[2²]|m_?p?s_?2|mss",
    "mg": r"mg|milli-?g",
    "g": r"g|g's",
}

GRAVITY_TOLERANCE = 1.5
"""How many times too strong or too weak gravity may read, from poor calibration or brisk walking."""

WINDOW_S = 2.0
WINDOWS_TO_CONFIRM = 2
WINDOWS_TO_INFER = 15
WINDOWS_TO_REFUSE = 300


def unit_named(text: str) -> str | None:
    """The unit that a column's name ends with or holds in brackets, as a key of `PER_G`."""
    for unit, spelling in _SPELLINGS.items():
        if re.search(rf"(^|[\W_])({spelling})([)\]]|\s*$|_[xyz]$)", text.lower()):
            return unit
    return None


def gravity_levels(values: Floats, rate_hz: float) -> Floats:
    """The steady part of one sensor's (n, 3) readings, in their own unit, for each window that varies.

    A dead or saturated sensor does not vary, so it gives no level. Where movement outweighs the steady
    part the level is 0: without gravity a leftover mean can have any size, 1 and 9.8 included.
    """
    values = values[~np.isnan(values).any(axis=1)]
    length = min(max(round(WINDOW_S * rate_hz), 8), len(values))
    if not length:
        return np.empty(0)
    windows = values[: len(values) // length * length].reshape(-1, length, 3)
    windows = windows[(windows != windows[:, :1]).any(axis=(1, 2))]
    steady = np.linalg.norm(windows.mean(axis=1), axis=1)
    total = np.sqrt(np.square(windows).sum(axis=2).mean(axis=1))
    return np.where(steady > total / 2, steady, 0.0)


def unit_of_gravity(levels: Floats, share: float) -> str | None:
    """The unit in which most levels are 1 g, if those make up the given share of them."""
    votes = {
        unit: np.count_nonzero((levels > one_g / GRAVITY_TOLERANCE) & (levels < one_g * GRAVITY_TOLERANCE))
        for unit, one_g in PER_G.items()
    }
    best = max(votes, key=votes.__getitem__)
    return best if votes[best] and votes[best] >= share * len(levels) else None


def settle_units(
    blocks: Iterable[Floats], stated: list[str | None], rate_hz: float
) -> tuple[list[str | None], str | None]:
    """Each sensor's unit, and why the readings are not raw acceleration, if they are not.

    Reads no more blocks, of shape (n, sensors, 3), than it takes to be sure.
    """
    enough = WINDOWS_TO_CONFIRM if all(stated) else WINDOWS_TO_INFER
    levels = [np.empty(0) for _ in stated]
    clipped = np.zeros(len(stated), bool)
    for block in blocks:
        levels = [np.append(old, gravity_levels(block[:, at], rate_hz)) for at, old in enumerate(levels)]
        seen = [unit_of_gravity(level, share=0.6) if len(level) >= enough else None for level in levels]
        if any(seen) and all(unit in (said or unit, None) for unit, said in zip(seen, stated, strict=True)):
            break
        clipped |= _is_clipped(block)
        if max(map(len, levels)) >= WINDOWS_TO_REFUSE:
            break
    if not any(seen):
        seen = [unit_of_gravity(level, share=0.3) for level in levels]
    # A sensor that is stuck at 8 g is not one in m/s^2, if a sound one stands beside it.
    sound = [None if stuck else unit for unit, stuck in zip(seen, clipped, strict=True)]
    seen = sound if any(sound) else seen
    usual = next(filter(None, seen), None)
    units = [said or unit or usual for said, unit in zip(stated, seen, strict=True)]
    return units, _objection(units, seen, np.concatenate(levels))


def _is_clipped(block: Floats) -> Bools:
    """Whether each sensor spends most of its time at its largest reading."""
    largest = np.nan_to_num(np.abs(block)).max(axis=2)
    return np.asarray((largest == largest.max(axis=0)).mean(axis=0) > 0.5)


def _objection(units: list[str | None], seen: list[str | None], levels: Floats) -> str | None:
    for unit, other in zip(units, seen, strict=True):
        if other not in (unit, None):
            return (
                f"it is said to be in {unit}, but gravity reads about {PER_G[str(other)]:g}, as in {other}. "
                f"If so, pass --unit '{other}'."
            )
    if any(seen):
        return None
    if not len(levels):
        return (
            None
            if all(units)
            else "its readings are empty or never change, so they show no unit. Pass --unit."
        )
    level = float(np.median(levels))
    if level < PER_G[units[0] or "g"] / GRAVITY_TOLERANCE:
        return (
            f"it holds no gravity{f' in {units[0]}' if units[0] else ''}, so it is linear or filtered "
            "acceleration, or another quantity. "
            "Export raw acceleration with gravity, or choose other columns with --columns."
        )
    return (
        f"its steady level is {level:.4g}, which is not gravity in {', '.join(PER_G)}, so it may be counts. "
        "Export calibrated raw acceleration, or choose other columns with --columns."
    )
