"""The wearer's report as a page."""

import time
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from statistics import median
from typing import Final

from glocal.detection.wear import NOT_WORN_S, STILL_MG
from glocal.programs.console import progress
from glocal.programs.database import Database
from glocal.reports.page import render
from glocal.reports.timeline import Drawing, draw_timeline, elapsed
from glocal_edge.report import tables
from glocal_edge.report.days import LEAST_MONITORED_S, Day, local, summed
from glocal_edge.report.plots import draw_hours, draw_lengths, draw_wear
from glocal_edge.report.timelines import (
    MARGIN_S,
    MAX_TIMELINES,
    Stretch,
    day_stretches,
    longest_episodes,
    read_timeline,
)
from glocal_edge.store.damage import list_damage
from glocal_edge.store.decisions import DetectorChange, list_detector_changes, list_episodes
from glocal_edge.store.exchange import read_exchange
from glocal_edge.store.wearer import read_wearer
from glocal_edge.summary import duration, summarise_model

MAX_PLOTTED_DAYS: Final = 42


def wearer_page(db: Database, days: Sequence[Day], zone: tzinfo | None, left_out: Sequence[str]) -> bytes:
    """`left_out` names the recordings that the choice of days has dropped, because they have no date."""
    wearer, total = read_wearer(db), summed(day.total for day in days)
    dated = [day for day in days if day.date]
    plotted = dated[-MAX_PLOTTED_DAYS:] if any(day.total.seconds["live"] for day in dated) else []
    hours = [(f"{hour:02}:00", summed(day.hours[hour] for day in dated)) for hour in range(24)]
    named = tables.named(days)
    live, files = list(day_stretches(days, live=True)), list(day_stretches(days, live=False))
    detectors = _detectors(db, live)
    context = {
        "name": read_exchange(db).name or wearer.patient or db.path.resolve().parent.name,
        "dates": [day.title for day in dated],
        "days_recorded": sum(bool(day.histories) for day in dated),
        "undated": len(days) - len(dated),
        "left_out": left_out,
        "zone": _zone_name(dated, zone),
        "made": f"{local(time.time(), zone):%Y-%m-%d %H:%M}",
        "model": summarise_model(db),
        "sensitivity": wearer.sensitivity,
        "models_used": len(_models_used(db, live, detectors)),
        "sensitivities": sorted({each.sensitivity for each in detectors}),
        "damaged_s": _damaged_s(db, days),
        "total": total,
        "accounts": tables.accounts(total),
        "clock": tables.clock,
        "duration": duration,
        "median": median,
        "limits": {"not_worn_s": NOT_WORN_S, "still_mg": STILL_MG, "least_monitored_s": LEAST_MONITORED_S},
        "overview": {"Time frozen": draw_hours(plotted), "Time recorded": draw_wear(plotted)}
        if plotted
        else {},
        "plotted_days": len(plotted),
        "lengths": draw_lengths(total),
        "detected_by_day": tables.outcomes("Day", tables.named(days, live_only=True), "monitored", "frozen"),
        "detected_by_hour": tables.outcomes(
            "Hour from", tables.having(hours, "monitored"), "monitored", "frozen"
        ),
        "labelled_by_day": tables.labelled("Day or recording", named),
        "labelled_by_hour": tables.labelled("Hour from", hours),
        "wear_by_day": tables.wear(named),
        "sensors_by_day": tables.sensors(named, total),
        "detected_episodes": tables.detected_episodes(live, zone),
        "labelled_episodes": tables.labelled_episodes([*live, *files], zone),
        "most_listed": tables.MAX_LISTED,
        "counts": {"live": len(live), "files": len(files), "most": MAX_TIMELINES},
        "timelines": _drawn(db, live[-MAX_TIMELINES:], zone),
        "close_ups": _drawn(db, longest_episodes(live), zone, close=True),
        "files": _drawn(db, files[-MAX_TIMELINES:], zone),
    }
    return render("glocal_edge.report", "wearer.html", context)


def _zone_name(dated: Sequence[Day], zone: tzinfo | None) -> str:
    offsets = " and ".join(dict.fromkeys(offset for day in dated for offset in day.zones))
    name = str(zone or "the time zone of the computer that made this report")
    return f"{name} ({offsets})" if offsets else name


def _detectors(db: Database, stretches: Sequence[Stretch]) -> list[DetectorChange]:
    """Those that decided at some time in these stretches."""
    changes = list_detector_changes(db)
    found = []
    for stretch in stretches:
        for history in stretch.histories:
            own = [each for each in changes if each.recording == history.recording.id]
            begun = [each for each in own if each.start_s + history.shift_s < stretch.end_s]
            earlier = sum(each.start_s + history.shift_s <= stretch.start_s for each in begun)
            found += begun[max(earlier - 1, 0) :]
    return [each for each in found if each.model_version]


def _models_used(
    db: Database, stretches: Sequence[Stretch], detectors: list[DetectorChange]
) -> set[str | None]:
    """A recording of format 1 names its models only in the log of the cue's episodes."""
    shown = {history.recording.id for stretch in stretches for history in stretch.histories}
    older = shown - {each.recording for each in detectors}
    logged = {episode.model_version for recording, episode in list_episodes(db) if recording in older}
    return {*logged, *(each.model_version for each in detectors)}


def _damaged_s(db: Database, days: Sequence[Day]) -> float:
    """The time missing from the figures. A run's come from its trace, and a file's from its samples."""
    shown = {
        (h.recording.id, "traces" if h.recording.live else "blocks") for day in days for h in day.histories
    }
    lost = (each for each in list_damage(db) if (each.recording, each.part) in shown)
    return sum((each.end_s or 0) - (each.start_s or 0) for each in lost)


def _drawn(
    db: Database, stretches: Sequence[Stretch], zone: tzinfo | None, *, close: bool = False
) -> Iterator[tuple[str, str, Drawing]]:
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
