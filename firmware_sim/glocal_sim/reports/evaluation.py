"""What the report of `glocal-sim evaluate` needs besides its results: the signal, and its size."""

from collections.abc import Sequence

import numpy as np

from glocal.programs.console import progress
from glocal.recordings import Recording
from glocal.signals.samples import UNKNOWN
from glocal_sim.demo.wearers import RAW_BYTES_PER_VALUE
from glocal_sim.evaluation.cohort import chunks_of
from glocal_sim.evaluation.results import Result
from glocal_sim.evaluation.run import Plan
from glocal_sim.reports.page import Study
from glocal_sim.reports.timelines import Source


def evaluation_study(recordings: Sequence[Recording], results: Sequence[Result], plan: Plan) -> Study:
    main = results[0]

    def sources(patient: str) -> list[Source]:
        own = (one for one in recordings if one.patient == patient)
        return [(main.scored[one.name], chunks_of(one, plan.only)) for one in own]

    raw_bytes = dict.fromkeys(main.uplink_bytes, 0)
    for recording in progress(recordings if raw_bytes else (), "Measuring"):
        for samples in chunks_of(recording, plan.only):
            values = np.count_nonzero(np.isfinite(samples.accel_g[samples.label != UNKNOWN]))
            raw_bytes[recording.patient] += RAW_BYTES_PER_VALUE * int(values)

    setting = f"{', '.join(plan.sensors(recordings))} · sensitivity {plan.sensitivity}"
    if plan.minutes is not None:
        setting += f" · a known wearer gives at most {plan.minutes:g} labelled minutes"
    return Study("evaluation", setting, recordings, results, sources, raw_bytes, main.uplink_bytes)
