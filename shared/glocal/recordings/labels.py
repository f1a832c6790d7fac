"""Labels made from video: what each tier means, and moving them onto the device's clock."""

import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from glocal.arrays import Bools, Floats
from glocal.errors import InputError
from glocal.recordings.annotations import Annotation, read_annotations
from glocal.recordings.intervals import Intervals
from glocal.recordings.labelling import Labels
from glocal.recordings.source import Source
from glocal.signals.samples import FREEZE, NO_FREEZE, UNKNOWN

log = logging.getLogger(__name__)

MAX_DRIFT = 0.01
"""Clocks differ by parts in a million, and 29.97 frames a second read as 30 by one in a thousand."""

MAX_MARK_ERROR_S = 0.5

USUAL_NAMES = {
    "uncertain": ("uncertain", "unknown", "unsure", "?", "-1"),
    "frozen": ("frozen", "freeze", "freezing", "fog", "1", "1.0", "true", "yes"),
    "reviewed": ("reviewed", "no freeze", "no fog", "not frozen", "0", "0.0", "false", "no"),
}


@dataclass(frozen=True)
class Tiers:
    """The names of the tiers, or labels, with each meaning. Where none is given, `USUAL_NAMES` apply."""

    frozen: tuple[str, ...] = ()
    reviewed: tuple[str, ...] = ()
    uncertain: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


def read_label_files(paths: Sequence[Path], tiers: Tiers) -> Labels:
    raters = {path.name: read_labels(path, tiers) for path in paths}
    (agreed,) = raters.values()
    return Labels(raters, agreed)


def read_labels(path: Path, tiers: Tiers) -> Intervals:
    """Uncertain time is unknown, else frozen time is a freeze, else reviewed time is none, else unknown."""
    annotations = read_annotations(Source(path))
    meanings = _meanings(path, annotations, tiers)
    spans_s = np.array([(each.start_s, each.end_s) for each in annotations])
    starts_s, ends_s = np.sort(spans_s, axis=0).T
    if annotations[0].tier is None and (starts_s[1:] < ends_s[:-1]).any():
        raise InputError(f"{path} has intervals that overlap, so not all are freezes. Add a column 'label'.")
    if not {"frozen", "reviewed"} & set(meanings):
        raise InputError(f"{path} marks no time as frozen or as reviewed. Fill in its labels.")
    if "reviewed" not in meanings:
        log.warning(
            "%s marks no time as reviewed, so the time between its freezes stays unknown. "
            "Add intervals labelled 'reviewed', or pass --reviewed-tier.",
            path,
        )
    edges_s = np.unique(spans_s)
    label = np.full(len(edges_s) - 1, UNKNOWN, np.int8)
    for meaning, code in (("reviewed", NO_FREEZE), ("frozen", FREEZE), ("uncertain", UNKNOWN)):
        label[_covered(edges_s[:-1], spans_s[np.array(meanings) == meaning])] = code
    first = np.flatnonzero(np.diff(label, prepend=UNKNOWN - 1))
    merged = Intervals(edges_s[first], np.append(edges_s[first[1:]], edges_s[-1])[: len(first)], label[first])
    return merged[merged.label != UNKNOWN]


def align(intervals: Intervals, video_marks_s: Sequence[float], device_marks_s: Sequence[float]) -> Intervals:
    """Intervals on the device's clock. One pair of marks gives the offset, and more give the drift too."""
    video_s, device_s = np.sort(video_marks_s), np.sort(device_marks_s)
    if len(video_s) != len(device_s) or not len(video_s) or not np.isfinite([video_s, device_s]).all():
        raise InputError(
            f"There are {len(video_s)} sync marks in the video and {len(device_s)} on the device. "
            "Give the video's time in seconds for each of the device's marks."
        )
    video_mean_s, device_mean_s = video_s.mean(), device_s.mean()
    video_s, device_s = video_s - video_mean_s, device_s - device_mean_s
    pace = (video_s @ device_s) / (video_s @ video_s) if video_s.any() else 1.0
    if abs(pace - 1) > MAX_DRIFT or np.abs(pace * video_s - device_s).max() > MAX_MARK_ERROR_S:
        raise InputError(
            f"The sync marks disagree: they are {np.diff(video_s).round(2).tolist()} s apart in the video "
            f"and {np.diff(device_s).round(2).tolist()} s on the device. Check that they are the same marks."
        )
    start_s, end_s = (device_mean_s + pace * (s - video_mean_s) for s in (intervals.start_s, intervals.end_s))
    return replace(intervals, start_s=start_s, end_s=end_s)


def label_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command `--labels`, which reaches it as `labels: tuple[Path, ...]`, and the tier flags."""
    return click.option(
        "--labels",
        type=click.Path(path_type=Path),
        multiple=True,
        metavar="FILE",
        help="Intervals as a table (start_s,end_s,label), or from ELAN or BORIS. Repeat it for each rater.",
    )(tier_options(command))


no_freezes_option = click.option(
    "--no-freezes", is_flag=True, help="All of these recordings was reviewed, and holds no freeze."
)


def label_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command `--labels`, which reaches it as `labels: Path | None`, and the tier flags."""
    return click.option(
        "--labels",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Intervals as CSV (start_s,end_s,label) or ELAN's tab-delimited export.",
    )(tier_options(command))


def tier_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command the tier flags, which reach it as `tiers: Tiers`."""

    @click.option("--frozen-tier", multiple=True, metavar="NAME", help="A tier that marks freezes.")
    @click.option("--reviewed-tier", multiple=True, metavar="NAME", help="A tier that marks reviewed time.")
    @click.option("--uncertain-tier", multiple=True, metavar="NAME", help="A tier that marks doubtful time.")
    @click.option("--ignored-tier", multiple=True, metavar="NAME", help="A tier about something else.")
    @functools.wraps(command)
    def with_tiers(*context: click.Context, **flags: Any) -> None:
        tiers = Tiers(*(flags.pop(f"{meaning}_tier") for meaning in vars(Tiers())))
        command(*context, tiers=tiers, **flags)

    return with_tiers


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split()).replace("no-", "no ")


def _meanings(path: Path, annotations: list[Annotation], tiers: Tiers) -> list[str]:
    """What each annotation means; empty if nothing says."""
    if annotations[0].tier is None:
        return ["frozen"] * len(annotations)
    given = {_plain(name): meaning for meaning, names in vars(tiers).items() for name in names}
    usual = {name: meaning for meaning, names in USUAL_NAMES.items() for name in names}
    by_tier = {name: meaning for name, meaning in usual.items() if meaning not in given.values()}
    by_tier |= {"": "uncertain"} | given
    pairs = [(_plain(each.tier or ""), _plain(each.value)) for each in annotations]
    tier_names = {tier for tier, _ in pairs}
    by_value = {name: meaning for name, meaning in given.items() if name not in tier_names}

    meanings = []
    for tier, value in pairs:
        meaning = by_tier.get(tier, "")
        if meaning == "frozen":
            # "No" or "unsure" written in the tier for freezes is not a freeze.
            meaning = by_value.get(value) or usual.get(value, meaning)
        elif meaning in ("", "reviewed"):
            meaning = by_value.get(value, meaning)
        meanings.append(meaning)

    absent = sorted(
        name for name in by_value.keys() - {value for _, value in pairs} if given[name] != "ignored"
    )
    unused = {str(each.tier) for each, meaning in zip(annotations, meanings, strict=True) if not meaning}
    if unused:
        _pass_over(path, sorted(unused), absent, tiers)
    return meanings


def _pass_over(path: Path, unused: list[str], absent: list[str], tiers: Tiers) -> None:
    """Other tiers are left out only if none of them can be the one that marks freezes or doubt.

    ELAN exports no empty tier, so a name that is absent is a slip only when another is left over.
    """
    listing = ", ".join(repr(name[:40]) for name in unused[:20])
    if absent or not tiers.frozen:
        lacking = f"has no tier {absent[0]!r}, and " if absent else ""
        raise InputError(
            f"{path} {lacking}has tiers or labels of unknown meaning: {listing}. "
            "Name them with --frozen-tier, --reviewed-tier, --uncertain-tier or --ignored-tier."
        )
    log.info("%s: left out %s.", path, listing)


def _covered(time_s: Floats, spans_s: Floats) -> Bools:
    begun, ended = (np.searchsorted(np.sort(edge_s), time_s, side="right") for edge_s in spans_s.T)
    return begun > ended
