"""`glocal-sim export`"""

from pathlib import Path

import click
import msgspec

from glocal.errors import InputError
from glocal.models.runtime import read_onnx
from glocal.programs.console import json_option, print_result, table
from glocal_edge.learning.retrain import corrected_choice
from glocal_edge.store.folder import open_store
from glocal_edge.store.models import Choice, active_choice
from glocal_edge.store.wearer import read_wearer
from glocal_sim.export.setup import Setup
from glocal_sim.export.writing import Export, write_export


@click.command("export")
@click.argument("model", required=False, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="detector.onnx, or detector.c, which also writes detector.h.",
)
@click.option(
    "--sensor",
    "sensors",
    multiple=True,
    metavar="SENSOR",
    help="A sensor, such as left_ankle. Repeat it, in the input's order.  [default: the model's places]",
)
@click.option(
    "--sensitivity",
    type=int,
    metavar="-5..5",
    help="Higher cues sooner and more often.  [default: the wearer's with --state, or 0]",
)
@click.option(
    "--state",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A gateway's state folder. It adds that wearer's correction, and gives the model if MODEL does not.",
)
@json_option
def command(
    model: Path | None,
    out: Path,
    sensors: tuple[str, ...],
    sensitivity: int | None,
    state: Path | None,
    as_json: bool,
) -> None:
    """Write the whole detector, from raw samples to the cue, as one ONNX file or as C.

    MODEL is a file from `glocal-sim train` or `glocal-hub export`. The result is checked against the
    gateway's own detector before it is written.

    \b
    Example:
      glocal-sim export model.onnx --out detector.onnx
      glocal-sim export model.onnx --sensor ankle --out detector.c
    """
    made = write_export(_setup(model, sensors, sensitivity, state), out)
    result = {
        **msgspec.to_builtins(made.about),
        "files": [str(out), str(out.with_suffix(".h"))] if made.code else [str(out)],
        "checked": msgspec.to_builtins(made.checks),
    }
    if code := made.code:
        result |= {"flash_bytes": code.flash_bytes, "ram_bytes": code.state_bytes + code.stack_bytes}
    print_result(result, table([("Wrote", " and ".join(result["files"])), *_rows(made)]), as_json)


def _setup(path: Path | None, sensors: tuple[str, ...], sensitivity: int | None, state: Path | None) -> Setup:
    choice = Choice(read_onnx(path) if path else None)
    if state:
        with open_store(state) as db:
            choice = corrected_choice(db, choice.model) if choice.model else active_choice(db)
            wearer = read_wearer(db)
        sensitivity = wearer.allowed_sensitivity(wearer.sensitivity if sensitivity is None else sensitivity)
    if choice.model is None:
        lack = f"The gateway in {state} has no model yet" if state else "There is no model to export"
        raise InputError(f"{lack}. Give a file from `glocal-sim train` or `glocal-hub export` as MODEL.")
    return Setup(choice.model, sensors or choice.model.info.sensors, choice.correction, sensitivity or 0)


def _rows(made: Export) -> list[tuple[str, str]]:
    about, code = made.about, made.code
    rows = [
        ("Model", about.version + (", with the wearer's correction" if about.corrected else "")),
        ("Sensors", ", ".join(about.sensors)),
        ("Sensitivity", str(about.sensitivity)),
    ]
    if code:
        ram = f"{_kb(code.state_bytes + code.stack_bytes)}: {_kb(code.state_bytes)} of state, the rest stack"
        rows += [
            ("Flash", f"about {_kb(code.flash_bytes)} on a Cortex-M4F, with libm"),
            ("RAM", f"about {ram}"),
        ]
    else:
        rows.append(("Size", f"{_kb(len(made.onnx))}, with a state of {about.state_size:,} numbers"))
    for form, found in made.checks.items():
        scores = f"scores within {found.worst_score:.1g} of the gateway's"
        rows.append((f"{form} check", f"{scores}; {found.other_cues} of {found.decisions:,} cues differ"))
    if code and "C" not in made.checks:
        rows.append(
            ("C check", "not run, as there is no C compiler here. Run the header's self test on the device.")
        )
    return rows


def _kb(size: int) -> str:
    return f"{size / 1024:.1f} KB"
