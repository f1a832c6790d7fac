"""`glocal-hub run`"""

import logging
import signal
import threading
from contextlib import ExitStack
from pathlib import Path

import click

from glocal.errors import LinkError
from glocal.methods import DEFAULT, METHODS
from glocal.programs.folders import is_served, service_lock
from glocal.wire.broker import DEFAULT_PORTS, parse_broker
from glocal.wire.signing import HUB_KEY, ensure_signing_key
from glocal_hub.embedded import embedded_broker
from glocal_hub.enrolment.mosquitto import quieten_log
from glocal_hub.enrolment.records import hub_broker
from glocal_hub.options import state_option
from glocal_hub.page.server import DEFAULT_ADDRESS, fleet_page, parse_address
from glocal_hub.service import Service
from glocal_hub.store import last_contact_utc, open_store, standing, update, use_method
from glocal_hub.trainer import Schedule

log = logging.getLogger(__name__)


def _seconds(text: str) -> float:
    # click.FloatRange lets "nan" through.
    if not 0 <= (seconds := float(text)) <= 86_400:
        raise ValueError(f"{text} is not from 0 to 86400 seconds.")
    return seconds


@click.command("run")
@state_option
@click.option("--broker", metavar="URL", help="Use this broker, not the one from `init` or an embedded one.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"The embedded broker's port; 0 takes any free one.  [default: {DEFAULT_PORTS['mqtt']}]",
)
@click.option("--method", type=click.Choice(list(METHODS)), help="How to train. It is remembered.")
@click.option(
    "--min-interval",
    type=_seconds,
    default=5.0,
    show_default=True,
    metavar="SECONDS",
    help="The least time between two retrainings.",
)
@click.option(
    "--max-wait",
    type=_seconds,
    default=30.0,
    show_default=True,
    metavar="SECONDS",
    help="Retrain after this long even if uploads keep coming.",
)
@click.option(
    "--silent-after",
    type=_seconds,
    default=300.0,
    show_default=True,
    metavar="SECONDS",
    help="A live gateway that is not heard for this long needs attention. It reports every minute.",
)
@click.option(
    "--page",
    default=DEFAULT_ADDRESS,
    show_default=True,
    metavar="[HOST:]PORT|off",
    help="Where to serve the fleet page.",
)
def command(
    state: Path,
    broker: str | None,
    port: int | None,
    method: str | None,
    min_interval: float,
    max_wait: float,
    silent_after: float,
    page: str,
) -> None:
    """Take uploads, retrain, and publish the signed model, until stopped.

    After `glocal-hub init` it uses that broker. With neither that nor --broker, it starts one on loopback,
    which serves only this account.

    \b
    Example:
      glocal-hub run --state hub
    """
    address = parse_address(page)
    chosen = parse_broker(broker) if broker else hub_broker(state)
    if chosen and port is not None:
        raise click.UsageError(f"--port is for the embedded broker, and this hub uses {chosen.url}.")
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())

    with ExitStack() as stack:
        db = stack.enter_context(open_store(state, create=True))
        if not is_served(state):  # once we hold the lock, `status` takes these to be ours
            offline_utc = standing(db).offline_utc or last_contact_utc(db)
            update(db, broker=None, broker_problem=None, page=None, published=0, offline_utc=offline_utc)
        stack.enter_context(service_lock(state))
        key = ensure_signing_key(state)
        if chosen is None:
            chosen = parse_broker(
                stack.enter_context(embedded_broker(DEFAULT_PORTS["mqtt"] if port is None else port))
            )
            log.info(
                "Gateways on this machine join with: --broker %s --hub-key %s", chosen.url, state / HUB_KEY
            )
        else:
            try:
                quieten_log(state, chosen)
            except LinkError as error:
                log.warning("Mosquitto's configuration now keeps wearers' names out of its log. %s", error)
        page_url = stack.enter_context(fleet_page(state, address)) if address else None
        training = METHODS[method or standing(db).method or DEFAULT.name]
        use_method(db, training)
        update(db, broker=chosen.url, page=page_url, silent_after_s=silent_after)
        Service(db, key, training, chosen, Schedule(min_interval, max_wait)).run(stop)
