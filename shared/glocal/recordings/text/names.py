"""What the name of a column says about it."""

import re
from functools import lru_cache

_AXES = {
    **dict.fromkeys(("x", "ap", "forward", "fwd", "anteroposterior"), "x"),
    **dict.fromkeys(("y", "v", "vertical", "vert"), "y"),
    **dict.fromkeys(("z", "ml", "lateral", "lat", "mediolateral"), "z"),
}
_QUANTITY = "a|acc|accel|acceleration|f|gf|g|gyr|gyro|m|mag|w|axis"
_JOINED = re.compile(f"({_QUANTITY})([xyz])|([xyz])({_QUANTITY})|(acc)(ap|v|ml)")

PLACES = {
    **dict.fromkeys(("ankle", "shank", "shin"), "ankle"),
    **dict.fromkeys(("thigh",), "thigh"),
    **dict.fromkeys(("trunk", "lumbar", "back", "waist"), "trunk"),
}


@lru_cache(maxsize=1024)
def words(name: str) -> tuple[str, ...]:
    """`AccX_LN (g)` is acc, x, ln, g."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    found: list[str] = []
    for word in re.findall(r"[^\W\d_]+|\d+", spaced):
        joined = _JOINED.fullmatch(word)
        found += filter(None, joined.groups()) if joined else [word]
    return tuple(found)


def axis_of(name: str) -> str | None:
    """x, y or z. Named directions follow Daphnet's order: forward, vertical, lateral."""
    named = [word for word in words(name) if word in _AXES]
    letters = [word for word in named if word in ("x", "y", "z")]
    axes = {_AXES[word] for word in letters or named}
    return axes.pop() if len(axes) == 1 else None


def without_axis(name: str) -> tuple[str, ...]:
    """What the three columns of one instrument have in common."""
    return tuple(word for word in words(name) if word not in _AXES and not word.startswith("hor"))


def place_of(name: str) -> str | None:
    return next((PLACES[word] for word in words(name) if word in PLACES), None)
