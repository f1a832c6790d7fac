"""`glocal-sim evaluate`"""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import click

from glocal.detection.cue import SENSITIVITIES
from glocal.errors import InputError
from glocal.models.runtime import read_onnx
from glocal.programs.console import json_option, print_result, table
from glocal.recordings import Recording
from glocal.signals.sensors import SENSORS
from glocal_sim.evaluation.contenders import CONTENDERS
from glocal_sim.evaluation.protocols import KNOWN_WEARER, NEW_PATIENT
from glocal_sim.evaluation.results import Result
from glocal_sim.evaluation.run import Plan, evaluate, evaluate_model
from glocal_sim.evaluation.tables import details, overview
from glocal_sim.options import data_argument, jobs_option, method_option

log = logging.getLogger(__name__)

SUMMARY_VERSION = 1
BASELINES = ("central", "freeze-index", "paper")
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
    metavar="SENSOR",
    help="Train and score on this sensor, or on both sides of this place. May be repeated.",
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
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write report.html and summary.json here, with the baselines unless --compare chooses.",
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
    out: Path | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Score the gateway's and the hub's own training and detection on data that they did not learn from.

    DATA is labelled recordings, folders, Daphnet's zip or a study's manifest. Read caught, false/h and
    needless cue together: a cue that is always on catches everything with almost no false cues.

    \b
    Example:
      glocal-sim evaluate study/ --out results
      glocal-sim evaluate study/ --compare freeze-index --only ankle
      glocal-sim evaluate follow-up/ --model model.onnx --json
    """
    if out:
        out.mkdir(parents=True, exist_ok=True)  # before the work, in case it cannot be made
    plan = Plan(PROTOCOLS[protocol], only, sensitivity, minutes, jobs or -1)
    names = [*([] if model else [method]), *(CONTENDERS if "all" in compare else compare)]
    results = [evaluate_model(recordings, read_onnx(model), plan)] if model else []
    if names:
        results += evaluate(recordings, [CONTENDERS[name] for name in dict.fromkeys(names)], plan)
    if out and not (compare or model) and NEW_PATIENT in plan.protocols:
        results += _baselines(recordings, [name for name in BASELINES if name != method], plan)
    figures = {
        "version": SUMMARY_VERSION,
        "sensors": plan.sensors(recordings),
        "sensitivity": sensitivity,
        "results": [result.figures() for result in results],
    }
    if out:
        _write(out, figures, recordings, results, plan)
    print_result(figures, _text(results), as_json)


def _baselines(recordings: list[Recording], names: list[str], plan: Plan) -> Iterator[Result]:
    """Nobody asked for these, so one that the data cannot train is no failure."""
    for name in names:
        try:
            yield from evaluate(recordings, [CONTENDERS[name]], replace(plan, protocols=(NEW_PATIENT,)))
        except InputError as error:
            log.warning("The baseline %s is left out. %s", name, error)


def _write(
    out: Path, figures: Mapping[str, object], recordings: list[Recording], results: list[Result], plan: Plan
) -> None:
    # matplotlib takes half a second to import.
    from glocal_sim.reports.evaluation import evaluation_study
    from glocal_sim.reports.page import write_study

    study = evaluation_study(recordings, results, plan)
    write_study(out, study, {**figures, "synthetic": study.synthetic, "raw_bytes": study.raw_bytes})
    log.info("Wrote summary.json and the report: open %s", out / "report.html")


def _text(results: list[Result]) -> str:
    """The first method in full, then every method's headline figures."""
    parts = []
    for result in results:
        if result.method == results[0].method:
            parts += [f"== {result.method}, {result.protocol} ==", *map(table, details(result))]
    return "\n\n".join([*parts, "== Summary ==", table(overview(results))])
