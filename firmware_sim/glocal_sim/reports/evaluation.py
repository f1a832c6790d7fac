"""What the report of `glocal-sim evaluate` needs besides its results: the signal, and its size."""

from collections import Counter
from collections.abc import Sequence

from glocal_sim.demo.wearers import RAW_BYTES_PER_VALUE
from glocal_sim.evaluation.agreement import Agreement
from glocal_sim.evaluation.cohort import chunks_of
from glocal_sim.evaluation.everyday import EverydayResult
from glocal_sim.evaluation.results import Result
from glocal_sim.evaluation.run import Evaluation
from glocal_sim.reports.page import Study
from glocal_sim.wearable.firmware import rising


def evaluation_study(
    evaluation: Evaluation,
    results: Sequence[Result],
    everyday: Sequence[EverydayResult],
    raters: Agreement | None,
) -> Study:
    main, plan = results[0], evaluation.plan
    recordings = {recording.name: recording for recording in evaluation.recordings}
    values = Counter[str]()
    for session in main.sessions:
        values[session.patient] += session.labelled_values
    setting = f"{', '.join(evaluation.sensors)} · sensitivity {plan.sensitivity}"
    if plan.minutes is not None:
        setting += f" · a known wearer gives at most {plan.minutes:g} labelled minutes"
    return Study(
        "evaluation",
        setting,
        evaluation.recordings,
        results,
        lambda name: rising(chunks_of(recordings[name], plan.only)),
        {patient: RAW_BYTES_PER_VALUE * values[patient] for patient in main.uplink_bytes},
        main.uplink_bytes,
        everyday,
        raters,
    )
