"""What the name of a column says about it: its axis, its unit, and where its sensor was worn."""

import re
from functools import lru_cache

from glocal.signals.sensors import PLACES, SIDES

_AXES = {
    **dict.fromkeys(("x", "ap", "pa", "forward", "fwd", "anteroposterior"), "x"),
    **dict.fromkeys(("y", "v", "vertical", "vert", "si", "is"), "y"),
    **dict.fromkeys(("z", "ml", "lateral", "lat", "mediolateral"), "z"),
}
_QUANTITY = "a|acc|accel|acceleration|f|gf|g|gyr|gyro|m|mag|w|axis"
_JOINED = re.compile(f"({_QUANTITY})([xyz])|([xyz])({_QUANTITY})|(acc)(ap|v|ml)")

_OTHER_NAMES = {
    "ankle": "shank|shin|tibia|calf|lower leg|lowerleg|malleolus"
    "|knöchel|knoechel|unterschenkel|cheville|tobillo|caviglia|tornozelo|enkel",
    "foot": "shoe|instep|fuß|fuss|pied|piede|voet",
    "thigh": "upper leg|upperleg|oberschenkel|cuisse|muslo|coscia|coxa",
    "trunk": "lumbar|back|lowerback|lowback|waist|pelvis|sacrum|rumpf|rücken|tronc|tronco|lombaire|lombar",
    "chest": "sternum|xiphoid|thorax|brust|poitrine|pecho",
    "wrist": "handgelenk|poignet|muñeca|polso|pulso|pols",
    "left": "l|lt|links|linker|gauche|izq|izquierdo|izquierda|sinistro|sinistra|esquerdo|esquerda",
    "right": "r|rt|rechts|rechter|droit|droite|derecho|derecha|destro|destra|direito|direita",
}
"""For places and sides: in English, then in German, French, Spanish, Italian, Portuguese and Dutch."""

_PLACES, _SIDES = (
    {other: name for name in names for other in (name, *_OTHER_NAMES.get(name, name).split("|"))}
    for names in (PLACES, SIDES)
)
_SIDE = "|".join(_SIDES)
_SENSOR = re.compile(rf"\b({_SIDE})?({'|'.join(_PLACES)})({_SIDE})?\b")
_LUMBAR_VERTEBRA = re.compile(r"(?<![A-Za-z\d])L5(?![a-z\d])")

PER_G = {"g": 1.0, "mg": 1000.0, "m/s^2": 9.80665}

_SPELLINGS = {
    "m/s^2": r"m ?/ ?\(?s(ec)?(\W{0,2}2|\W?[²\ufffd]|/s|s)\)?|m[ _.]?s\W{0,2}[2²]|m_?p?s_?2|mss",
    "mg": r"mg|milli-?g",
    "g": r"g|g's",
}


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`AccX_LN (g)` is acc, x, ln, g."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    found: list[str] = []
    # Chinese and Japanese put no blank between a word and a Latin letter.
    for word in re.findall(r"[a-zµμß-öø-ž]+|[^\W\d_a-z]+|\d+", spaced):
        joined = _JOINED.fullmatch(word)
        found += filter(None, joined.groups()) if joined else [word]
    return tuple(found)


@lru_cache(maxsize=4096)
def axis_of(name: str) -> str | None:
    """x, y or z. Named directions follow Daphnet's order: forward, vertical, lateral."""
    named = [word for word in words(name) if word in _AXES]
    letters = [word for word in named if word in ("x", "y", "z")]
    axes = {_AXES[word] for word in letters or named}
    return axes.pop() if len(axes) == 1 else None


def without_axis(name: str) -> tuple[str, ...]:
    """What the three columns of one instrument have in common."""
    return tuple(word for word in words(name) if word not in _AXES and not word.startswith("hor"))


@lru_cache(maxsize=4096)
def sensor_of(name: str) -> str | None:
    """`ankleL_acc_x`, `imu_shank_l_ax` and `Left Ankle` all name `left_ankle`."""
    found = _SENSOR.search(" ".join(words(name)))
    if not found:
        return "trunk" if _LUMBAR_VERTEBRA.search(name) else None
    place = _PLACES[found[2]]
    sides = {_SIDES[word] for word in (found[1], found[3], *words(name)) if word in _SIDES}
    return f"{sides.pop()}_{place}" if len(sides) == 1 and PLACES[place] else place


def exactness(name: str) -> int:
    """2 if a name holds a place's own name, 1 for another word for it, and else 0."""
    found = _SENSOR.search(" ".join(words(name)))
    return 1 + bool(set(words(name)) & set(PLACES)) if found else 0


def sensor_named(text: str) -> str | None:
    """As `sensor_of`, for what a user types: it holds a place, at most one side, and nothing else."""
    rest = _SENSOR.sub("", " ".join(words(text)), count=1).split()
    plain = [word for word in rest if word != "lower"]
    return sensor_of(text) if len(plain) <= 1 and set(plain) <= set(_SIDES) else None


@lru_cache(maxsize=1024)
def unit_named(text: str) -> str | None:
    """The unit that a column's name ends with or holds in brackets, as a key of `PER_G`."""
    for unit, spelling in _SPELLINGS.items():
        if re.search(rf"(^|[\W_])({spelling})([)\]]|\s*$|_[xyz]$)", text.lower()):
            return unit
    return None
