"""What the report of `glocal-sim evaluate` needs besides its results: the signal, and its size."""

from collections.abc import Iterator, Sequence

import numpy as np

from glocal.console import progress
from glocal.recordings import Recording
from glocal.samples import SENSORS, UNKNOWN, Samples
from glocal_sim.demo.wearers import RAW_BYTES_PER_VALUE
from glocal_sim.evaluation.results import Result
from glocal_sim.evaluation.run import Plan
from glocal_sim.reports.page import Study
from glocal_sim.reports.timelines import Source
from glocal_sim.wearable.firmware import rising


def evaluation_study(recordings: Sequence[Recording], results: Sequence[Result], plan: Plan) -> Study:
    main = results[0]

    def chunks(recording: Recording) -> Iterator[Samples]:
        for samples in rising(recording.chunks()):
            samples.accel_g[:, ~np.isin(SENSORS, plan.sensors)] = np.nan
            yield samples

    def sources(patient: str) -> list[Source]:
        return [(main.scored[one.name], chunks(one)) for one in recordings if one.patient == patient]

    raw_bytes = dict.fromkeys(main.uplink_bytes, 0)
    for recording in progress(recordings if raw_bytes else (), "Measuring"):
        for samples in chunks(recording):
            values = np.count_nonzero(np.isfinite(samples.accel_g[samples.label != UNKNOWN]))
            raw_bytes[recording.patient] += RAW_BYTES_PER_VALUE * int(values)

    worn = [sensor for sensor in plan.sensors if any(sensor in recording.sensors for recording in recordings)]
    setting = f"{', '.join(worn)} · sensitivity {plan.sensitivity}"
    if plan.minutes is not None:
        setting += f" · a known wearer gives at most {plan.minutes:g} labelled minutes"
    return Study("evaluation", setting, recordings, results, sources, raw_bytes, main.uplink_bytes)
