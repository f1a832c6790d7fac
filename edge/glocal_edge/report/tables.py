"""The tables of the wearer's page, as rows of text under a header. What was not observed is a dash."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from itertools import groupby
from statistics import median
from typing import Final, TypeAlias

import numpy as np

from glocal.reports.timeline import elapsed
from glocal.signals.spans import lengths_s
from glocal_edge.report.days import ACCOUNTS, Day, Tally, local
from glocal_edge.report.history import History
from glocal_edge.report.timelines import Stretch

MAX_LISTED: Final = 1000
UNOBSERVED: Final = "\N{EN DASH}"

Rows: TypeAlias = list[list[str]]
Named: TypeAlias = Sequence[tuple[str, Tally]]


def clock(seconds: float | None) -> str:
    if seconds is None:
        return UNOBSERVED
    whole = round(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def accounts(tally: Tally) -> dict[str, str]:
    """The recorded time, the time worn and their parts, rounded so that they add up to the second."""
    reached = np.round(np.cumsum([tally.seconds[kind] for kind in reversed(ACCOUNTS)]))
    whole = dict(zip(reversed(ACCOUNTS), np.diff(reached, prepend=0).tolist(), strict=True))
    whole |= {"worn": whole["monitored"] + whole["unscored"], "recorded": float(reached[-1])}
    return {kind: clock(seconds if tally.seconds["recorded"] else None) for kind, seconds in whole.items()}


def named(days: Sequence[Day], *, live_only: bool = False) -> Named:
    """Each day under its title. Days in a row on which nothing was recorded share one."""
    found = []
    shown = (day for day in days if day.date or day.total.seconds["live"] or not live_only)
    for recorded, group in groupby(shown, lambda day: bool(day.histories)):
        own = list(group)
        if recorded:
            found += [(day.title + " †" * bool(day.total.seconds["doubtful"]), day.total) for day in own]
        else:
            found.append((" to ".join(dict.fromkeys([own[0].title, own[-1].title])), Tally()))
    return found


def having(tallies: Named, kind: str) -> Named:
    return [(name, tally) for name, tally in tallies if tally.seconds[kind]]


def outcomes(corner: str, tallies: Named, whole: str, part: str) -> Rows:
    """The outcomes come first, so that a phone shows them."""
    rows = [[corner, "% frozen", "Episodes", whole.capitalize(), "Time frozen", "Median", "Longest"]]
    for name, tally in tallies:
        percent, lengths = tally.percent(part, whole), tally.episodes_s[part]
        observed = percent is not None or tally.seconds[part] > 0
        rows.append(
            [
                name,
                UNOBSERVED if percent is None else f"{percent:.1f}%",
                f"{len(lengths):,}" if observed else UNOBSERVED,
                clock(tally.if_any(whole, "recorded")),
                clock(tally.seconds[part] if observed else None),
                *(f"{pick(lengths):.1f} s" if lengths else UNOBSERVED for pick in (median, max)),
            ]
        )
    return rows


def labelled(corner: str, tallies: Named) -> Rows:
    return outcomes(corner, having(tallies, "labelled"), "labelled", "labelled_frozen")


def wear(tallies: Named) -> Rows:
    kinds = ["worn", "recorded", *reversed(ACCOUNTS)]
    rows = [["Day or recording", *(kind.replace("_", " ").capitalize() for kind in kinds), "Cued"]]
    for name, tally in tallies:
        times = accounts(tally)
        rows.append([name, *(times[kind] for kind in kinds), clock(tally.if_any("cued", "live"))])
    return rows


def sensors(tallies: Named, total: Tally) -> Rows:
    rows = [["Day or recording", *(sensor.replace("_", " ").capitalize() for sensor in total.sensors)]]
    for name, tally in having(tallies, "recorded"):
        shares = {sensor: tally.percent(f"{sensor}_working", "recorded") for sensor in tally.sensors}
        rows.append([name, *(f"{shares[s]:.0f}%" if s in shares else UNOBSERVED for s in total.sensors)])
    return rows


def detected_episodes(stretches: Sequence[Stretch], zone: tzinfo | None) -> Rows:
    rows = [
        [_when(history, start_s, zone), f"{length_s:.1f} s", "yes" if cued else "no", f"{confidence:.2f}"]
        for stretch, history in _parts(stretches)
        for start_s, length_s, confidence, cued in history.listed(stretch.start_s, stretch.end_s)
    ]
    return [["Start", "Length", "Cued", "Confidence"], *rows[-MAX_LISTED:]]


def labelled_episodes(stretches: Sequence[Stretch], zone: tzinfo | None) -> Rows:
    rows = []
    for stretch, history in _parts(stretches):
        spans = history.spans["labelled_frozen"]
        spans = spans[(spans[:, 0] >= stretch.start_s) & (spans[:, 0] < stretch.end_s)]
        for start_s, length_s in zip(spans[:, 0].tolist(), lengths_s(spans).tolist(), strict=True):
            rows.append([_when(history, start_s, zone), f"{length_s:.1f} s"])
    return [["Start", "Length"], *rows[-MAX_LISTED:]]


def _parts(stretches: Iterable[Stretch]) -> Iterator[tuple[Stretch, History]]:
    return ((stretch, history) for stretch in stretches for history in stretch.histories)


def _when(history: History, time_s: float, zone: tzinfo | None) -> str:
    if history.dated:
        return f"{local(time_s, zone):%Y-%m-%d %H:%M:%S}" + " †" * history.doubtful
    return f"{history.recording.name}, at {elapsed(time_s - history.spans['recorded'][0, 0])}"
