"""`glocal-sim evaluate`"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import click

from glocal.detection.cue import SENSITIVITIES
from glocal.errors import InputError
from glocal.models.runtime import read_onnx
from glocal.models.scorer import Scorer
from glocal.programs.console import json_option, print_result, printable, table
from glocal.recordings import ReadOptions, Recording
from glocal.signals.sensors import SENSORS
from glocal_sim.evaluation.agreement import Agreement, Tally, agreement, tally_raters
from glocal_sim.evaluation.contenders import CONTENDERS, Contender
from glocal_sim.evaluation.everyday import EverydayResult, read_everyday
from glocal_sim.evaluation.protocols import KNOWN_WEARER, NEW_PATIENT, NEW_SITE
from glocal_sim.evaluation.results import Result
from glocal_sim.evaluation.run import DRAWS, Evaluation, Plan
from glocal_sim.evaluation.tables import Rows, agreement_tables, details, everyday_tables, overview
from glocal_sim.options import data_argument, jobs_option, method_option

log = logging.getLogger(__name__)

SUMMARY_VERSION = 1
BASELINES = ("central", "freeze-index", "paper")
PROTOCOLS = {
    "new": (NEW_PATIENT,),
    "known": (KNOWN_WEARER,),
    "both": (NEW_PATIENT, KNOWN_WEARER),
    "site": (NEW_SITE,),
}


@click.command("evaluate")
@click.option(
    "--protocol",
    type=click.Choice(list(PROTOCOLS)),
    default="both",
    show_default=True,
    help="New patients, known wearers who gave half of their own labels, both of those, or a new site.",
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
    "--everyday",
    type=click.Path(path_type=Path),
    multiple=True,
    metavar="DATA",
    help="Also count the cues in these recordings of everyday life. May be repeated.",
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
    "--draws",
    type=click.IntRange(1, 100),
    default=DRAWS,
    show_default=True,
    help="Train this many times, drawing anew what is random, and give the means.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write a report and its figures here, with the baselines unless --compare chooses.",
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
    everyday: tuple[Path, ...],
    only: tuple[str, ...],
    minutes: float | None,
    sensitivity: int,
    draws: int,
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
      glocal-sim evaluate sites.csv --protocol site --everyday at-home/
      glocal-sim evaluate follow-up/ --model model.onnx --json
    """
    if out:
        out.mkdir(parents=True, exist_ok=True)  # before the work, in case it cannot be made
    plan = Plan(PROTOCOLS[protocol], only, sensitivity, minutes, draws, jobs or -1)
    evaluation = Evaluation(recordings, plan)
    fixed = [read_onnx(model)] if model else []
    names = [*([] if model else [method]), *(CONTENDERS if "all" in compare else compare)]
    contenders = [CONTENDERS[name] for name in dict.fromkeys(names)]
    # DATA's rate, unit and columns would misread another device's files.
    options = ReadOptions(click.get_current_context().params["sensor"])
    sets = [read_everyday(path, options) for path in everyday]
    for data in sets if contenders else ():
        evaluation.check_apart(data)

    results = [evaluation.score(one) for one in fixed]
    results += [evaluation.train_and_score(one, name) for one in contenders for name in plan.protocols]
    if out and not (compare or model) and plan.protocols[0] != KNOWN_WEARER:
        results += _baselines(evaluation, [name for name in BASELINES if name != method])
    scored: list[Contender | Scorer] = [*fixed, *contenders] if sets else []
    daily = [result for one in scored for result in evaluation.everyday(one, sets)]
    raters = _between_raters(recordings, results[0])
    figures = {
        "version": SUMMARY_VERSION,
        "sensors": evaluation.sensors,
        "sensitivity": sensitivity,
        "results": [result.as_json() for result in results],
        "everyday": list(map(asdict, daily)),
        "raters": raters and asdict(raters),
    }
    if out:
        # matplotlib takes half a second to import.
        from glocal_sim.reports.evaluation import evaluation_study
        from glocal_sim.reports.page import write_study

        study = evaluation_study(evaluation, results, daily, raters)
        write_study(out, study, {**figures, "synthetic": study.synthetic, "raw_bytes": study.raw_bytes})
        log.info("Wrote summary.json, mistakes.csv and the report: open %s", out / "report.html")
    print_result(figures, _text(results, daily, raters), as_json)


def _baselines(evaluation: Evaluation, names: list[str]) -> Iterator[Result]:
    """Nobody asked for these, so one that the data cannot train is no failure."""
    for name in names:
        try:
            yield evaluation.train_and_score(CONTENDERS[name], evaluation.plan.protocols[0])
        except InputError as error:
            log.warning("The baseline %s is left out. %s", name, error)


def _between_raters(recordings: list[Recording], result: Result) -> Agreement | None:
    by_name = {recording.name: recording for recording in recordings}
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    for session in result.sessions:
        time_s = session.own_time_s(session.windows.time_s)
        tallies[session.patient] += tally_raters(time_s, by_name[session.name].labels.raters)
    return agreement(tallies)


def _text(results: list[Result], everyday: list[EverydayResult], raters: Agreement | None) -> str:
    """The first method in full, then every method's headline figures."""

    def titled(tables: Mapping[str, Rows]) -> list[str]:
        return [f"{printable(title)}\n{table(rows)}" for title, rows in tables.items()]

    parts = []
    for result in results:
        if result.method == results[0].method:
            means = f": means of {len(result.draws)} draws" if result.draws[1:] else ""
            parts += [f"== {result.method}, {result.protocol}{means} ==", *titled(details(result))]
            parts += titled(agreement_tables(result, raters))
    if everyday:
        parts += ["== Everyday life ==", *titled(everyday_tables(everyday))]
    return "\n\n".join([*parts, "== Summary ==", table(overview(results))])
