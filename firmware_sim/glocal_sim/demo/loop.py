"""The demo, step by step."""

import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from glocal.methods import Method
from glocal.programs.console import progress
from glocal.recordings import Recording
from glocal.signals.samples import Samples
from glocal_sim.demo.programs import Programs, started_hub
from glocal_sim.demo.results import Results
from glocal_sim.demo.wearers import NEWCOMER, PAUSE_S, Wearer, survey_wearers
from glocal_sim.evaluation.grid import Grid, read_grid
from glocal_sim.evaluation.measures import measure
from glocal_sim.wearable.firmware import without_labels

log = logging.getLogger(__name__)


def run_demo(
    recordings: Sequence[Recording],
    method: Method,
    logs: Path,
    *,
    broker: str | None,
    jobs: int | None,
    synthetic: bool,
) -> Results:
    """The gateways' stores hold copies of the recordings, so they last only as long as the run."""
    started_s = time.monotonic()
    wearers = survey_wearers(recordings)
    with (
        TemporaryDirectory(prefix="glocal-demo-") as folder,
        started_hub(Path(folder), logs, method, broker) as programs,
    ):
        log.info(
            "The hub is on %s. Streaming each wearer into a gateway of their own.", programs.status().broker
        )
        _teach(programs, wearers, jobs or os.cpu_count() or 1)
        log.info("The hub has every upload, and is training.")
        version, onnx = programs.final_model()
        fleet = programs.status()
        log.info("It released model %s. Streaming the held-out time into a new gateway.", version)
        held_out = _score(programs, wearers, version)
    measures = measure(held_out) if held_out else {}
    elapsed_s = time.monotonic() - started_s
    return Results(
        synthetic, method.name, tuple(wearers), fleet, version, onnx, held_out, measures, elapsed_s
    )


def _teach(programs: Programs, wearers: Sequence[Wearer], jobs: int) -> None:
    def teach(wearer: Wearer) -> None:
        programs.stream(wearer.gateway, wearer.training())

    pool = ThreadPoolExecutor(jobs)
    try:
        # The longest first, so that the cores finish together.
        runs = [pool.submit(teach, wearer) for wearer in sorted(wearers, key=lambda one: -one.raw_bytes)]
        for run in progress(as_completed(runs), "Learning", len(runs), "gateway"):
            run.result()
    except BaseException:
        programs.closing.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _score(programs: Programs, wearers: Sequence[Wearer], version: str) -> dict[str, Grid]:
    """One gateway hears every wearer in turn, with no labels. The pause between two makes it start afresh."""
    lengths_s = (math.ceil(wearer.end_s - wearer.cut_s) + PAUSE_S for wearer in wearers)
    shifts_s = [
        start_s - one.cut_s for start_s, one in zip(accumulate(lengths_s, initial=0), wearers, strict=False)
    ]
    turns = list(zip(wearers, shifts_s, strict=True))

    def chunks() -> Iterator[Samples]:
        for wearer, shift_s in progress(turns, "Scoring", unit="wearer"):
            for samples in wearer.held_out():
                yield without_labels(replace(samples, time_s=samples.time_s + shift_s))

    decisions = programs.stream(NEWCOMER, chunks(), model=version)
    time_s, score, cue = (
        np.array([(row.time_s, row.score, row.detected) for row in decisions], float).reshape(-1, 3).T
    )
    grids = {
        wearer.patient: read_grid(wearer.held_out_labels, time_s - shift_s, score, cue > 0)
        for wearer, shift_s in turns
    }
    return {patient: grid for patient, grid in grids.items() if len(grid)}
