"""Times written as text."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from glocal.arrays import Floats

DAY_S = 86_400

_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]\w{1,3}[-/. ]\d{2,4}|\d{8}"
_HOURS = r"(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?"
_WRITTEN = re.compile(
    rf"\s*(?:(?P<date>{_DATE})(?:,? +|[T_])(?P<dated>\d\d?[:.-]\d\d)[:.-]"
    r"|(?:(?P<days>\d{1,4}) days?,? )?(?P<undated>(?:\d{1,4}:)?\d\d?):)"
    r"(?P<seconds>\d\d(?:[.,:]\d+)?)\s*(?P<half>[AaPp][Mm])?"
    rf"\s*(?P<zone>(?:Z|UTC|GMT)|(?:UTC|GMT)?(?P<sign>[+-]){_HOURS})?\s*"
    r"(?:[\[(][\w/ +-]+[\])]|[A-Z]{2,4}T|\w+/[\w/]+)?\s*"
)
_DATE_FORMS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %m %y", "%m %d %y", "%d %b %y", "%Y%m%d")


def is_time(text: str) -> bool:
    return bool(_WRITTEN.fullmatch(text))


def is_date(text: str) -> bool:
    return bool(re.fullmatch(_DATE, text) and _midnights_s(text))


@dataclass(frozen=True)
class WrittenTimes:
    """Reads the cells of one column as seconds: Unix seconds if they have dates, else from 0:00:00."""

    first: str
    """The column's first cell. 01/02 has two readings, and later dates take the one nearest to this."""

    @property
    def date(self) -> str | None:
        found = _WRITTEN.fullmatch(self.first)
        return found["date"] if found else self.first

    @property
    def has_zone(self) -> bool:
        found = _WRITTEN.fullmatch(self.first)
        return bool(found and found["zone"])

    @property
    def is_ambiguous(self) -> bool:
        """Whether day and month may be the other way round. Seconds are the right distance apart even so."""
        return len(set(_midnights_s(self.date or "").values())) > 1

    def __call__(self, text: str) -> float:
        found = _WRITTEN.fullmatch(text)
        if not found:
            return _day_s(text.strip(), self.first) if text.strip() else math.nan
        *hours, minutes = map(int, re.split(r"\D", found["dated"] or found["undated"]))
        hour = sum(hours) % 12 + 12 * (found["half"].upper() == "PM") if found["half"] else sum(hours)
        seconds = float(f"{found['seconds'][:2]}.{found['seconds'][3:]}")
        day_s = _day_s(found["date"], self.first) if found["date"] else DAY_S * int(found["days"] or 0)
        return day_s + 3600 * hour + 60 * minutes - _offset_s(found) + seconds

    def many(self, cells: NDArray[np.bytes_]) -> Floats:
        """The same for a block. Most cells differ from the one above only in their seconds' digits."""
        longest = int(np.strings.str_len(cells).argmax())
        model = _WRITTEN.fullmatch(cells[longest].decode())
        chars = np.ascontiguousarray(cells).view(np.uint8).reshape(len(cells), -1).copy()
        start, stop = model.span("seconds") if model else (0, 0)
        places = [at for at in range(start, stop) if at != start + 2]
        digits = chars[:, places] - np.uint8(ord("0"))
        chars[:, places] = np.where(digits < 10, ord("0"), chars[:, places])
        seconds = np.where(digits < 10, digits, 0) @ 10.0 ** (1 - np.arange(len(places)))

        rest = chars.view(cells.dtype)[:, 0]
        # Where the seconds may stand elsewhere than in the model, each cell is read by itself.
        marks = [at for at in range(min(stop, start + 3)) if not chr(chars[longest, at]).isalnum()]
        fresh = np.append(True, rest[1:] != rest[:-1]) | (chars[:, marks] != chars[longest, marks]).any(
            axis=1
        )
        bases = np.array([self(cell.decode()) for cell in cells[fresh].tolist()]) - seconds[fresh]
        return np.asarray(bases[np.cumsum(fresh) - 1] + seconds)


def stated_zone_s(notes: str) -> float | None:
    """Seconds ahead of UTC, from a note such as `Time Zone,GMT -04`."""
    found = re.search(rf"Time ?Zone\W{{1,3}}?(?:GMT|UTC)? ?(?P<sign>[+-]|(?=\d\d:)){_HOURS}", notes)
    return float(_offset_s(found)) if found else None


def _offset_s(found: re.Match[str]) -> int:
    size_s = 3600 * int(found["hours"] or 0) + 60 * int(found["minutes"] or 0)
    return -size_s if found["sign"] == "-" else size_s


@lru_cache(maxsize=16)
def _day_s(date: str, first_cell: str) -> float:
    first, own = _midnights_s(WrittenTimes(first_cell).date or date), _midnights_s(date)
    elapsed_s = [own[form] - first[form] for form in first if form in own]
    if not elapsed_s:
        raise ValueError(date)
    return next(iter(first.values())) + min(elapsed_s, key=abs)


@lru_cache(maxsize=16)
def _midnights_s(date: str) -> dict[str, float]:
    """The date as Unix seconds, in each form that fits it."""
    found = {}
    # With points, the day always comes before the month.
    for form in (form for form in _DATE_FORMS if not ("." in date and form.startswith("%m"))):
        with suppress(ValueError):
            found[form] = datetime.strptime(re.sub(r"[-/.]", " ", date), form).replace(tzinfo=UTC).timestamp()
    return found
