"""The real hub and a real gateway over mutual TLS, with clients that must change nothing."""

from dataclasses import replace

import pytest

from glocal.errors import LinkError
from glocal.wire.messages import Upload, Withdraw, digest, encode
from glocal.wire.topics import MODEL, down, up
from glocal_hub.enrolment.records import record_revocation
from glocal_hub.status import fleet_status
from glocal_hub.store import open_store
from glocal_sim.processes import glocal_command, running, wait_until
from tests.brokers import listening, needs_mosquitto
from tests.fleets import Fleet
from tests.protocol import packed

pytestmark = needs_mosquitto


def upload(client, name, sequence, seed):
    """Upload as that name, and wait for the hub's answer."""
    answers = len(client.messages)
    client.link.publish(up(name), encode(Upload(sequence, packed(seed))))
    wait_until(lambda: down(name) in dict(client.messages[answers:]), "the receipt")


def test_outsiders_change_nothing_at_the_hub(tmp_path):
    fleet, log = Fleet.init(tmp_path / "hub"), tmp_path / "hub.log"
    bundles = {name: fleet.enroll(name) for name in ("honest", "other", "lost", "unheard")}
    with (
        fleet.broker() as reloads,
        running(glocal_command("hub", "run", "--state", fleet.state, "--page", "off"), log) as hub,
        listening(bundles["honest"].broker, "#") as honest,
        listening(bundles["other"].broker, "#") as other,
        listening(bundles["lost"].broker, "#") as lost,
        listening(bundles["unheard"].broker, "#") as unheard,
    ):
        wait_until(lambda: MODEL in dict(honest.messages), "the hub to start", alive={hub: log})
        upload(honest, "honest", 1, seed=1)
        upload(lost, "lost", 1, seed=2)

        fleet.hub("revoke", "lost")
        wait_until(reloads, "the reload")
        record_revocation(fleet.state, "unheard")  # as on a site's broker, whose rules we cannot change
        with pytest.raises(LinkError), listening(replace(bundles["honest"].broker, identity=None)):
            pass
        for client, name, sequence in ((lost, "lost", 2), (unheard, "unheard", 1), (other, "honest", 2)):
            client.link.publish(up(name), encode(Upload(sequence, packed(9))))
            client.link.publish(up(name), encode(Withdraw()))
        upload(other, "other", 1, seed=3)
        upload(other, "other", 2, seed=4)

        with open_store(fleet.state) as db:
            status = fleet_status(db)
    assert status.withdrawn == []
    assert {gateway.name: gateway.upload for gateway in status.gateways} == {
        "honest": digest(packed(1)),
        "lost": digest(packed(2)),
        "other": digest(packed(4)),
        "unheard": None,
    }
