"""`glocal-edge inspect`"""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import click

from glocal.programs.console import json_option, print_result, table
from glocal.recordings.finding import labelled, only_recording, survey
from glocal.recordings.labels import Tiers, label_file_options
from glocal.recordings.options import ReadOptions, read_options
from glocal.recordings.summary import Summary, summarise
from glocal.recordings.track import UNNAMED, naming_advice


@click.command("inspect")
@click.argument("recording", type=click.Path(path_type=Path))
@read_options
@label_file_options
@json_option
def command(
    recording: Path, options: ReadOptions, labels: tuple[Path, ...], tiers: Tiers, as_json: bool
) -> None:
    """Show what is read from RECORDING: its rate, unit, sensors, gaps and labels.

    A recording that detection would refuse is described too, with the reason.

    \b
    Example:
      glocal-edge inspect S01R02.txt
      glocal-edge inspect shimmer.csv --columns Accel_WR --json
      glocal-edge inspect walk.csv --labels walk.eaf
    """
    found = only_recording(recording, survey([recording], options, tiers))
    summary = summarise(labelled(found, labels, tiers))
    print_result(asdict(summary), _text(summary), as_json)


def _text(summary: Summary) -> str:
    start = f"{summary.start_s:.3f} s"
    if summary.start_utc is not None:
        start += f", {datetime.fromtimestamp(summary.start_utc, UTC):%Y-%m-%d %H:%M:%S} UTC"
    labels = f"{summary.labelled_s:.1f} s; frozen {summary.frozen_s:.1f} s; episodes {summary.episodes}"
    rows = [
        ("recording", summary.name),
        ("patient", summary.patient),
        ("format", ", ".join(summary.formats)),
        ("rate", _rate(summary)),
        ("unit", summary.unit),
        ("start", start),
        ("duration", f"{summary.duration_s:.1f} s, {summary.samples} samples"),
        ("gaps", _gaps(summary)),
        ("labelled", labels if summary.labelled_s else "no"),
    ]
    for sensor, signal in summary.signals.items():
        health = f"{signal.missing_share:.0%} missing, {signal.unchanging_share:.0%} unchanging"
        rows.append(
            (sensor, f"columns {', '.join(summary.columns[sensor])}; {health}, peak {signal.peak_g:.1f} g")
        )
    if UNNAMED in summary.sensors:
        rows.append(("to use it", naming_advice()))
    rows += [("unusable", problem) for problem in summary.problems]
    return table(rows)


def _rate(summary: Summary) -> str:
    changes = [f"{each.rate_hz:g} Hz from about {each.time_s:.0f} s" for each in summary.rate_changes]
    more = [f"and {len(changes) - 4} more changes"] if len(changes) > 4 else []
    return ", ".join([f"{summary.rate_hz:g} Hz", *changes[:4], *more])


def _gaps(summary: Summary) -> str:
    gaps = [f"{summary.gaps}, {summary.gap_s:.1f} s in all"] if summary.gaps else []
    lost = f"{summary.lost_samples} samples ({summary.lost_share:.1%}) are lost a few at a time"
    return "; ".join(gaps + [lost] * bool(summary.lost_samples)) or "none"
