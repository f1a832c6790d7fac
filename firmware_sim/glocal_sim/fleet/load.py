"""Running the load, and measuring the hub under it."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from glocal.methods import Method
from glocal.wire.broker import parse_broker
from glocal.wire.signing import ensure_signing_key
from glocal_hub.enrolment.mosquitto import LIMITS
from glocal_hub.status import model_statuses
from glocal_hub.store import open_store, standing
from glocal_sim.fleet.crowd import Crowd
from glocal_sim.processes import Process, glocal_command, mosquitto, running, wait_until

log = logging.getLogger(__name__)

TRAINING_TIMEOUT_S = 900.0


@dataclass(frozen=True)
class Load:
    gateways: int
    lost: int
    """Uploads that the hub's database does not hold, byte for byte, after the hub is killed."""

    resent: int
    upload_s: float
    """From the first upload to the last receipt."""

    retrain_s: float | None
    """Reading the final pool, training, exporting and checking, by the hub's own clock."""

    release_s: float
    """From the last receipt until the release that follows from it has arrived."""

    hub_peak_mb: float
    """The resident memory of the hub and its training process together."""

    contributors: int
    model: str | None
    problem: str | None


def run_load(uploads: Mapping[str, bytes], method: Method, folder: Path) -> Load:
    state, hub_log = folder / "hub", folder / "hub.log"
    hub_key = ensure_signing_key(state).public_key()
    with ExitStack() as stack:
        url = stack.enter_context(mosquitto(folder / "broker", settings=LIMITS))
        command = glocal_command("hub", "run", "--state", state, "--broker", url, "--method", method.name)
        hub = stack.enter_context(running([*command, "--page", "off"], hub_log))
        memory_mb = stack.enter_context(_sampling_memory(hub))
        crowd = stack.enter_context(Crowd(parse_broker(url), hub_key, uploads))
        wait_until(lambda: crowd.release, "the hub to start", alive={hub: hub_log})

        log.info("Sending %d uploads.", len(uploads))
        started_s = time.monotonic()
        crowd.upload()
        uploaded_s = time.monotonic()
        log.info("Waiting for the model.")
        with open_store(state) as db:

            def is_released() -> bool:
                now = standing(db)
                return not now.needs_training and bool(crowd.release and crowd.release.number == now.number)

            wait_until(is_released, "the hub to retrain", TRAINING_TIMEOUT_S, {hub: hub_log})
        released_s = time.monotonic()
        hub.kill()

    with open_store(state) as db:
        final = standing(db)
        contributors = {model.version: model.contributor_count for model in model_statuses(db)}
    return Load(
        gateways=len(uploads),
        lost=len(missing_uploads(state, uploads)),
        resent=crowd.resent,
        upload_s=round(uploaded_s - started_s, 2),
        retrain_s=final.retrain_s and round(final.retrain_s, 2),
        release_s=round(released_s - uploaded_s, 2),
        hub_peak_mb=round(max(memory_mb), 1),
        contributors=contributors.get(final.version or "", 0),
        model=final.version,
        problem=final.problem,
    )


def missing_uploads(state: Path, uploads: Mapping[str, bytes]) -> list[str]:
    """The gateways whose upload the hub's database lacks, or holds with other bytes."""
    with open_store(state) as db:
        stored = db.stream("SELECT name, contribution FROM uploads")
        return sorted(uploads.keys() - {name for name, data in stored if uploads.get(name) == data})


@contextmanager
def _sampling_memory(process: Process) -> Iterator[list[float]]:
    samples_mb = [0.0]
    done = threading.Event()
    parent = psutil.Process(process.pid)

    def sample() -> None:
        while not done.wait(0.02):
            with suppress(psutil.NoSuchProcess):
                family = [parent, *parent.children(recursive=True)]
                samples_mb.append(sum(member.memory_info().rss for member in family) / 1e6)

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples_mb
    finally:
        done.set()
        thread.join()
