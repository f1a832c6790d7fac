"""Adding up a wearer's time by day and by hour. docs/reports.md defines each column."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import pairwise
from statistics import median
from typing import Final

import numpy as np

from glocal.signals.sensors import SENSORS, Sensors
from glocal.signals.spans import joined, lengths_s, seconds_between
from glocal_edge.report.history import History

QUARTER_S: Final = 900
"""Every time zone's hours and days start on a quarter hour of UTC."""

LEAST_MONITORED_S: Final = 60
"""Less says nothing about a day or an hour: a few seconds could make it 0% frozen, or 100%."""

LONGEST_PAUSE: Final = timedelta(days=366)
"""The days of a longer pause get no rows. It is more likely a wrong clock, or another study."""

EPISODE_KINDS: Final = ("frozen", "labelled_frozen")
ACCOUNTS: Final = ("not_working", "not_worn", "unscored", "monitored")
"""These add up to the recorded time."""

_ALWAYS_LISTED = ("ankle", "thigh", "trunk")


@dataclass
class Tally:
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """By kind of span."""

    episodes_s: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """The whole lengths of the episodes that began in this time, by kind."""

    def add(self, other: "Tally") -> None:
        for kind, seconds in other.seconds.items():
            self.seconds[kind] += seconds
        for kind, lengths in other.episodes_s.items():
            self.episodes_s[kind] += lengths

    def percent(self, part: str, whole: str) -> float | None:
        """None if there was too little time of the second kind to tell."""
        enough = self.seconds[whole] >= LEAST_MONITORED_S if whole == "monitored" else self.seconds[whole] > 0
        return 100 * self.seconds[part] / self.seconds[whole] if enough else None

    def if_any(self, kind: str, observed_in: str) -> float | None:
        """The seconds of a kind that only time of another kind can show."""
        return self.seconds[kind] if self.seconds[observed_in] else None

    @property
    def sensors(self) -> Sensors:
        """Those that were there, working or not."""
        return tuple(sensor for sensor in SENSORS if f"{sensor}_working" in self.seconds)


@dataclass
class Day:
    """A date in the report's time zone, or a recording that has no date."""

    date: date | None
    histories: list[History] = field(default_factory=list)
    total: Tally = field(default_factory=Tally)
    hours: defaultdict[int, Tally] = field(default_factory=lambda: defaultdict(Tally))
    zones: dict[str, None] = field(default_factory=dict)
    """The offsets from UTC in force, in order: two on the day that the clocks change."""

    start_s: float = np.inf
    end_s: float = -np.inf
    """The first and the last quarter hour that hold anything reach this far."""

    @property
    def title(self) -> str:
        return self.date.isoformat() if self.date else self.histories[0].recording.name


def local(unix_s: float, zone: tzinfo | None) -> datetime:
    """With no zone, in this computer's."""
    return datetime.fromtimestamp(unix_s, UTC).astimezone(zone)


def tally_days(histories: Iterable[History], zone: tzinfo | None) -> list[Day]:
    """The dates on which anything was recorded, in order, and then each recording that has no date."""
    dated: dict[date, Day] = {}
    undated: list[Day] = []
    for history in histories:
        if not history.dated:
            undated.append(Day(None))
        for start_s, tally in _quarters(history):
            if history.dated:
                moment = local(start_s, zone)
                day = dated.setdefault(moment.date(), Day(moment.date()))
                day.hours[moment.hour].add(tally)
                day.zones[moment.strftime("UTC%z")] = None
            else:
                day = undated[-1]
            day.total.add(tally)
            day.start_s, day.end_s = min(day.start_s, start_s), max(day.end_s, start_s + QUARTER_S)
            if history not in day.histories:
                day.histories.append(history)
    return [*(dated[key] for key in sorted(dated)), *undated]


def between(days: Sequence[Day], since: date | None, until: date | None) -> list[Day]:
    """Every date in that range, recorded or not. With no range, also the recordings that have no date."""
    first, last = since or date.min, until or date.max
    dated = {day.date: day for day in days if day.date and first <= day.date <= last}
    ends = {*dated, since, until and min(until, date.today())}
    for earlier, later in pairwise(sorted(end for end in ends if end and first <= end)):
        if later - earlier <= LONGEST_PAUSE:
            pause = (earlier + timedelta(days=after) for after in range((later - earlier).days + 1))
            dated |= {each: Day(each) for each in pause if each not in dated}
    undated = [] if since or until else [day for day in days if not day.date]
    return [*(dated[key] for key in sorted(dated)), *undated]


def summed(tallies: Iterable[Tally]) -> Tally:
    total = Tally()
    for tally in tallies:
        total.add(tally)
    return total


def table_of(days: Sequence[Day]) -> tuple[list[str], list[dict[str, object]]]:
    """The columns and the rows. None stands for what was not observed, which is not the same as 0."""
    sensors = [sensor for sensor in summed(day.total for day in days).sensors if sensor not in _ALWAYS_LISTED]
    return list(_row(Day(date.min), sensors)), [_row(day, sensors) for day in days]


def _row(day: Day, other_sensors: Iterable[str]) -> dict[str, object]:
    tally, seconds = day.total, day.total.seconds

    def working(sensors: Iterable[str]) -> dict[str, float | None]:
        present = tally.sensors
        kinds = {f"{sensor}_working": sensor in present for sensor in sensors}
        return {f"{kind}_s": seconds[kind] if was_there else None for kind, was_there in kinds.items()}

    row = {
        "date": day.date and day.title,
        "time_zone": " ".join(day.zones) or None,
        "recording": None if day.date else day.title,
        **{f"{kind}_s": seconds[kind] for kind in ("recorded", *ACCOUNTS)},
        **_episode_columns(tally, "frozen", "monitored"),
        "cued_s": tally.if_any("cued", "live"),
        "labelled_s": seconds["labelled"],
        **_episode_columns(tally, "labelled_frozen", "labelled", prefix="labelled_"),
        **working(_ALWAYS_LISTED),
        "doubtful_date_s": seconds["doubtful"],
        "worn_s": tally.if_any("worn", "recorded"),
        **working(other_sensors),
    }
    return {name: round(value, 3) if isinstance(value, float) else value for name, value in row.items()}


def _episode_columns(tally: Tally, part: str, whole: str, prefix: str = "") -> dict[str, float | None]:
    lengths, percent = tally.episodes_s[part], tally.percent(part, whole)
    observed = percent is not None or tally.seconds[part] > 0
    return {
        f"{prefix}episodes": len(lengths) if observed else None,
        f"{prefix}frozen_s": tally.seconds[part] if observed else None,
        f"{prefix}percent_frozen": percent,
        f"{prefix}median_episode_s": median(lengths) if lengths else None,
        f"{prefix}longest_episode_s": max(lengths, default=None),
    }


def _quarters(history: History) -> Iterator[tuple[float, Tally]]:
    """The start and the tally of each quarter hour that holds any of a recording."""
    reached = joined([history.extent], QUARTER_S).round(3) / QUARTER_S
    numbers = np.unique(np.concatenate([np.arange(np.floor(first), last) for first, last in reached]))
    starts_s = numbers * QUARTER_S
    seconds = {
        kind: seconds_between(spans, starts_s, starts_s + QUARTER_S).tolist()
        for kind, spans in history.spans.items()
    }
    if history.doubtful:
        seconds["doubtful"] = seconds["recorded"]
    tallies = [
        Tally(defaultdict(float, zip(seconds, row, strict=True)))
        for row in zip(*seconds.values(), strict=True)
    ]
    for kind in EPISODE_KINDS:
        episodes = history.spans[kind]
        began_in = np.searchsorted(starts_s, episodes[:, 0].round(3), side="right") - 1
        for quarter, length_s in zip(began_in, lengths_s(episodes).tolist(), strict=True):
            tallies[quarter].episodes_s[kind].append(length_s)
    return zip(starts_s.tolist(), tallies, strict=True)
