"""`glocal-edge inspect`"""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import click

from glocal.programs.console import json_option, print_result, table
from glocal.recordings.finding import only_recording, survey
from glocal.recordings.options import ReadOptions, read_options
from glocal.recordings.summary import Summary, summarise
from glocal.signals.sensors import V1_SENSORS


@click.command("inspect")
@click.argument("recording", type=click.Path(path_type=Path))
@read_options
@json_option
def command(recording: Path, options: ReadOptions, as_json: bool) -> None:
    """Show what is read from RECORDING: its rate, unit, sensors, gaps and labels.

    A recording that detection would refuse is described too, with the reason.

    \b
    Example:
      glocal-edge inspect S01R02.txt
      glocal-edge inspect shimmer.csv --columns Accel_WR --json
    """
    summary = summarise(only_recording(recording, survey([recording], options)))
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
        ("rate", f"{summary.rate_hz:g} Hz"),
        ("unit", summary.unit),
        ("start", start),
        ("duration", f"{summary.duration_s:.1f} s, {summary.samples} samples"),
        ("gaps", f"{summary.gaps}, {summary.gap_s:.1f} s in all" if summary.gaps else "none"),
        ("labelled", labels if summary.labelled_s else "no"),
    ]
    for sensor, signal in summary.signals.items():
        health = f"{signal.missing_share:.0%} missing, {signal.unchanging_share:.0%} unchanging"
        rows.append(
            (sensor, f"columns {', '.join(summary.columns[sensor])}; {health}, peak {signal.peak_g:.1f} g")
        )
    if summary.sensors[0] not in V1_SENSORS:
        rows.append(("to use it", f"pass --sensor {'|'.join(V1_SENSORS)}"))
    rows += [("unusable", problem) for problem in summary.problems]
    return table(rows)
