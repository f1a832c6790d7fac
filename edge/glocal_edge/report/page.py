"""The wearer's report as a page."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from statistics import median
from typing import Final

from matplotlib.figure import Figure

from glocal.programs.console import progress
from glocal.programs.database import Database
from glocal.reports.page import render
from glocal.reports.timeline import draw_timeline, elapsed
from glocal.signals.sensors import V1_SENSORS
from glocal_edge.report.days import Day, Tally, local, summed
from glocal_edge.report.plots import draw_days, draw_lengths
from glocal_edge.report.timelines import (
    MARGIN_S,
    MAX_TIMELINES,
    Stretch,
    day_stretches,
    longest_episodes,
    read_timeline,
)
from glocal_edge.store.decisions import NOT_WORN_S, STILL_MG, list_episodes
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.wearer import read_wearer
from glocal_edge.summary import duration, summarise_model

MAX_PLOTTED_DAYS: Final = 42

Rows = list[list[str]]


def wearer_page(db: Database, days: Sequence[Day], zone: tzinfo | None) -> bytes:
    wearer, total = read_wearer(db), summed(day.total for day in days)
    dated = [day for day in days if day.date]
    by_day = {day.title + " †" * bool(day.total.seconds["doubtful"]): day.total for day in dated}
    named = [*by_day.items(), *((day.title, day.total) for day in days if not day.date)]
    by_hour = [(f"{hour:02}:00", summed(day.hours[hour] for day in dated)) for hour in range(24)]
    live, files = list(day_stretches(days, live=True)), list(day_stretches(days, live=False))
    shown = {history.recording.id for day in days for history in day.histories}
    context = {
        "name": read_exchange(db).name or wearer.patient or db.path.resolve().parent.name,
        "dates": [day.title for day in dated],
        "undated": len(days) - len(dated),
        "zone": _zone_name(dated, zone),
        "made": f"{local(time.time(), zone):%Y-%m-%d %H:%M}",
        "model": summarise_model(db),
        "sensitivity": wearer.sensitivity,
        "models_used": len({one.model_version for number, one in list_episodes(db) if number in shown}),
        "total": total,
        "duration": duration,
        "median": median,
        "not_worn_s": NOT_WORN_S,
        "still_mg": STILL_MG,
        "overview": draw_days(dated[-MAX_PLOTTED_DAYS:]) if dated and total.seconds["monitored"] else None,
        "plotted_days": min(len(dated), MAX_PLOTTED_DAYS),
        "lengths": draw_lengths(total) if any(total.episodes_s.values()) else None,
        "detected_by_day": _episodes("Day", named, "monitored", "frozen"),
        "detected_by_hour": _episodes("Hour from", by_hour, "monitored", "frozen"),
        "labelled_by_day": _episodes("Day or recording", named, "labelled", "labelled_frozen"),
        "labelled_by_hour": _episodes("Hour from", by_hour, "labelled", "labelled_frozen"),
        "sensors_by_day": _sensors(named, total),
        "counts": {"live": len(live), "files": len(files), "most": MAX_TIMELINES},
        "timelines": _drawn(db, live[-MAX_TIMELINES:], zone),
        "close_ups": _drawn(db, longest_episodes(live), zone, close=True),
        "files": _drawn(db, files[-MAX_TIMELINES:], zone),
    }
    return render("glocal_edge.report", "wearer.html", context)


def _zone_name(dated: Sequence[Day], zone: tzinfo | None) -> str:
    offsets = " and ".join(dict.fromkeys(offset for day in dated for offset in day.zones))
    return f"{zone or 'the time zone of the computer that made this report'} ({offsets})"


def _episodes(corner: str, tallies: Iterable[tuple[str, Tally]], whole: str, part: str) -> Rows:
    """Only periods with time of that kind have a row, so that none reads as free of freezes."""
    rows = [[corner, whole.capitalize(), "Episodes", "Median", "Longest", "Time frozen", "% frozen"]]
    for name, tally in tallies:
        if (percent := tally.percent(part, whole)) is not None:
            lengths_s = tally.episodes_s[part]
            typical = [f"{pick(lengths_s):.1f} s" if lengths_s else "-" for pick in (median, max)]
            times = _times(tally.seconds, [whole, part])
            rows.append([name, times[0], f"{len(lengths_s):,}", *typical, times[1], f"{percent:.1f}%"])
    return rows


def _sensors(tallies: Iterable[tuple[str, Tally]], total: Tally) -> Rows:
    kinds = ["recorded", "monitored", "unscored", "not_worn", "not_working", "cued"]
    sensors = [sensor for sensor in V1_SENSORS if total.seconds[f"{sensor}_working"]]
    rows = [["Day or recording", *(kind.replace("_", " ").capitalize() for kind in kinds)]]
    rows[0] += [f"{sensor.capitalize()} working" for sensor in sensors]
    for name, tally in tallies:
        working = (tally.percent(f"{sensor}_working", "recorded") for sensor in sensors)
        rows.append([name, *_times(tally.seconds, kinds), *(f"{percent or 0:.0f}%" for percent in working)])
    return rows


def _times(seconds: Mapping[str, float], kinds: Iterable[str]) -> list[str]:
    wholes = (round(seconds[kind]) for kind in kinds)
    return [f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}" for whole in wholes]


def _drawn(
    db: Database, stretches: Sequence[Stretch], zone: tzinfo | None, *, close: bool = False
) -> Iterator[tuple[str, str, Figure]]:
    """The title, a note and the plot of each."""
    for stretch in progress(stretches, "Drawing"):
        first = stretch.histories[0]
        start_s = stretch.start_s + MARGIN_S * close
        if first.dated:
            when = f"{local(start_s, zone):%A %Y-%m-%d, %H:%M}" + " †" * first.doubtful
        else:
            when = f"no date, from {elapsed(start_s - first.extent[0, 0])}" if close else "no date"
        length = duration(stretch.end_s - stretch.start_s - 2 * MARGIN_S * close)
        title, note = (when, length) if first.recording.live else (first.recording.name, f"{when} · {length}")
        yield title, note, draw_timeline(read_timeline(db, stretch, zone))
