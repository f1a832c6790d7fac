"""`glocal-hub run` as a process, and real uplinks to it."""

from contextlib import contextmanager, suppress
from types import SimpleNamespace

from click.testing import CliRunner

from glocal.errors import StateError
from glocal.methods import DEFAULT
from glocal.wire import topics
from glocal.wire.broker import parse_broker
from glocal.wire.signing import HUB_KEY, read_hub_key
from glocal_edge.uplink.connection import Uplink
from glocal_hub.cli import main
from glocal_hub.status import fleet_status
from glocal_hub.store import open_store
from glocal_sim.processes import glocal_command, running, wait_until
from tests.brokers import listening


def status_of(state):
    with suppress(StateError), open_store(state) as db:
        return fleet_status(db)


@contextmanager
def hub_process(state, *flags):
    log = state.with_suffix(".log")
    command = glocal_command("hub", "run", "--state", state, "--page", 0, "--min-interval", 0, *flags)
    with running(command, log) as process:

        def until(condition, what):
            def check():
                status = status_of(state)
                return status if status and status.broker and condition(status) else None

            return wait_until(check, what, alive={process: log})

        url = until(lambda status: not status.pending, "the hub to start").broker
        key = read_hub_key(state / HUB_KEY)
        yield SimpleNamespace(state=state, process=process, log=log, until=until, url=url, key=key)


def uplink(hub, name, state, method=DEFAULT):
    return Uplink(parse_broker(hub.url), name, hub.key, method, state)


def next_model(hub, *earlier):
    return hub.until(lambda now: now.model not in (None, *earlier) and not now.pending, "a new model").model


def retained(hub):
    with listening(hub.url, topics.MODEL) as client:
        return wait_until(lambda: client.messages, "the retained release")[0][1]


def glocal_hub(hub, *arguments):
    """The output of a command beside the running hub."""
    done = CliRunner().invoke(main, [*map(str, arguments), "--state", str(hub.state)])
    assert done.exit_code == 0, done.output
    return done.stdout
