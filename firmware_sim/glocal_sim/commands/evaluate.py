"""`glocal-sim evaluate`"""

from pathlib import Path

import click

from glocal.console import json_option, print_result, table
from glocal.detection.cue import SENSITIVITIES
from glocal.models.runtime import read_onnx
from glocal.recordings import Recording
from glocal.samples import SENSORS
from glocal_sim.evaluation.contenders import CONTENDERS
from glocal_sim.evaluation.protocols import KNOWN_WEARER, NEW_PATIENT
from glocal_sim.evaluation.results import Result
from glocal_sim.evaluation.run import Plan, evaluate, evaluate_model
from glocal_sim.evaluation.tables import details, overview
from glocal_sim.options import data_argument, jobs_option, method_option

PROTOCOLS = {"new": (NEW_PATIENT,), "known": (KNOWN_WEARER,), "both": (NEW_PATIENT, KNOWN_WEARER)}


@click.command("evaluate")
@click.option(
    "--protocol",
    type=click.Choice(list(PROTOCOLS)),
    default="both",
    show_default=True,
    help="New patients, or known wearers who gave half of their own labels.",
)
@method_option
@click.option(
    "--compare",
    type=click.Choice([*CONTENDERS, "all"]),
    multiple=True,
    help="Score this beside the method. May be repeated.",
)
@click.option(
    "--model",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Score this ONNX model as it is, in place of training one.",
)
@click.option(
    "--only",
    type=click.Choice(SENSORS),
    multiple=True,
    help="Train and score on this sensor. May be repeated.",
)
@click.option(
    "--minutes", type=click.FloatRange(0, 1e6), help="Give a known wearer at most this many labelled minutes."
)
@click.option(
    "--sensitivity",
    type=click.IntRange(SENSITIVITIES[0], SENSITIVITIES[-1]),
    default=0,
    show_default=True,
    help="The wearer's setting.",
)
@jobs_option
@json_option
@data_argument
def command(
    recordings: list[Recording],
    protocol: str,
    method: str,
    compare: tuple[str, ...],
    model: Path | None,
    only: tuple[str, ...],
    minutes: float | None,
    sensitivity: int,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Score the gateway's and the hub's own training and detection on data that they did not learn from.

    DATA is labelled recordings, folders, Daphnet's zip or a study's manifest. Read caught, false/h and
    needless cue together: a cue that is always on catches everything with almost no false cues.

    \b
    Example:
      glocal-sim evaluate study/ --compare freeze-index --only ankle
      glocal-sim evaluate follow-up/ --model model.onnx --json
    """
    plan = Plan(PROTOCOLS[protocol], only or SENSORS, sensitivity, minutes, jobs or -1)
    names = [*([] if model else [method]), *(CONTENDERS if "all" in compare else compare)]
    results = [evaluate_model(recordings, read_onnx(model), plan)] if model else []
    if names:
        results += evaluate(recordings, [CONTENDERS[name] for name in dict.fromkeys(names)], plan)
    figures = {"sensors": plan.sensors, "sensitivity": sensitivity, "results": [r.figures() for r in results]}
    print_result(figures, _text(results), as_json)


def _text(results: list[Result]) -> str:
    """The first method in full, then every method's headline figures."""
    parts = []
    for result in results:
        if result.method == results[0].method:
            parts += [f"== {result.method}, {result.protocol} ==", *map(table, details(result))]
    return "\n\n".join([*parts, "== Summary ==", table(overview(results))])
