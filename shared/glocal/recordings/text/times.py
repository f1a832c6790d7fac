"""Times written as text."""

import re
from datetime import UTC, datetime
from functools import lru_cache

_ZONE = r"\s*(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?"
_FRACTION = r"(?:[.,:](?P<fraction>\d+))?"
DATED = re.compile(
    r"(?P<minute>\d{4}[-/.]\d\d[-/.]\d\d[T _]\d\d[:.-]\d\d)[:.-](?P<second>\d\d)" + _FRACTION + _ZONE
)
"""A date with its year first, and a time."""

UNDATED = re.compile(
    r"(?:\d\d?[-/.]\w{1,3}[-/.]\d{2,4},? +)?(?:(?P<hour>\d{1,4}):)?(?P<minute>\d\d?):(?P<second>\d\d)"
    + _FRACTION
    + r"\s*(?P<half>[AP]M)?"
)
"""A time of day or a duration. A date before it is passed over, because 01/02 has two readings."""


def is_time(text: str) -> bool:
    return bool(DATED.fullmatch(text) or UNDATED.fullmatch(text))


def dated_seconds(text: str) -> float:
    """Unix seconds, taking a time with no zone as UTC."""
    found = DATED.fullmatch(text.strip())
    if not found:
        raise ValueError(text)
    return _minute_start_s(found["minute"], found["zone"]) + _seconds(found)


def undated_seconds(text: str) -> float:
    """Seconds from 0:00:00."""
    found = UNDATED.fullmatch(text.strip())
    if not found:
        raise ValueError(text)
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "PM")
    return 3600 * hour + 60 * int(found["minute"]) + _seconds(found)


def stated_zone_s(notes: str) -> float | None:
    """Seconds ahead of UTC, from a note such as `Time Zone,GMT -04`."""
    found = re.search(r"Time Zone\W{1,3}(?:GMT|UTC) ?([+-])(\d\d?)(?::?(\d\d))?", notes)
    return float(f"{found[1]}{3600 * int(found[2]) + 60 * int(found[3] or 0)}") if found else None


def _seconds(found: re.Match[str]) -> float:
    return float(f"{found['second']}.{found['fraction'] or 0}")


@lru_cache(maxsize=4)
def _minute_start_s(minute: str, zone: str | None) -> float:
    year, month, day, hour, minutes = re.findall(r"\d+", minute)
    offset = "" if zone in (None, "UTC") else zone
    start = datetime.fromisoformat(f"{year}-{month}-{day}T{hour}:{minutes}{offset}")
    return start.replace(tzinfo=start.tzinfo or UTC).timestamp()
