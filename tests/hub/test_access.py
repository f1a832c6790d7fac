"""What the Mosquitto of `glocal-hub init` lets each client do."""

import re
import shutil
import socket
import ssl
import subprocess
import uuid
from dataclasses import replace

import pytest

from glocal.errors import LinkError
from glocal.wire.broker import parse_broker
from glocal.wire.bundle import read_bundle
from glocal.wire.topics import MODEL, down, up
from glocal_hub.enrolment.authority import issue_broker, new_authority
from glocal_hub.enrolment.mosquitto import config_path
from glocal_hub.enrolment.records import hub_broker, is_revoked
from glocal_sim.processes import configured_mosquitto, free_port, mosquitto, wait_until, write_open_config
from tests.brokers import listening, needs_mosquitto
from tests.fleets import Fleet
from tests.hubs import hub_process

pytestmark = needs_mosquitto


@pytest.fixture
def fleet(tmp_path):
    return Fleet.init(tmp_path / "the hub's #1 état")


def heard(client, sender, topic):
    """All that the client has heard before a marker, which proves that nothing else is on its way."""
    marker = (topic, uuid.uuid4().bytes)
    sender.link.publish(*marker)
    wait_until(lambda: marker in client.messages, "the marker")
    client.messages.remove(marker)
    return client.messages


def refusal(broker):
    with pytest.raises(LinkError) as error, listening(broker):
        pass
    return str(error.value)


def test_a_gateway_writes_only_its_own_topic(fleet):
    with fleet.broker(), listening(hub_broker(fleet.state), "#") as hub:
        a, b = fleet.enroll("A"), fleet.enroll("B")
        with listening(a.broker) as first, listening(b.broker, "#") as second:
            for topic in (up("B"), down("B"), MODEL, "elsewhere", up("A") + "/more"):
                first.link.publish(topic, b"not mine", retain=True)
            first.link.publish(up("A"), b"mine")
            assert heard(hub, first, up("A")) == [(up("A"), b"mine")]
            assert heard(second, hub, down("B")) == []


def test_a_gateway_reads_only_its_replies_and_the_model(fleet):
    a, b = fleet.enroll("A"), fleet.enroll("B")
    with (
        fleet.broker(),
        listening(hub_broker(fleet.state), "#") as hub,
        listening(a.broker, "#", "$SYS/#") as first,
        listening(b.broker) as second,
    ):
        heard(hub, second, up("B"))
        for topic in (down("B"), down("A"), MODEL):
            hub.link.publish(topic, b"news")
        assert heard(first, hub, down("A")) == [(down("A"), b"news"), (MODEL, b"news")]


def test_a_client_without_this_fleets_certificate_is_refused(fleet, tmp_path):
    member = fleet.enroll("A").broker
    (tmp_path / "other").mkdir()
    stranger = Fleet.init(tmp_path / "other" / "hub").enroll("A").broker
    with fleet.broker():
        assert "It needs a certificate" in refusal(replace(member, identity=None))
        assert "It needs a certificate" in refusal(replace(member, identity=stranger.identity))
        assert "without TLS" in refusal(replace(member, tls=False))
        assert "comes from this hub" in refusal(replace(stranger, port=fleet.port))
        assert "Hostname mismatch" in refusal(replace(member, host="localhost"))


def test_revoking_stops_a_connected_gateway_reading_and_writing(fleet):
    bundles = {name: fleet.enroll(name) for name in "ABC"}
    with (
        fleet.broker() as reloads,
        listening(hub_broker(fleet.state), up("+")) as hub,
        listening(bundles["C"].broker, "#") as kept,
    ):
        for count, name in enumerate("AB", start=1):
            with listening(bundles[name].broker, "#") as lost:
                heard(lost, hub, down(name))
                assert "no longer send or receive" in fleet.hub("revoke", name)
                wait_until(lambda count=count: reloads() == count, "the reload")
                lost.link.publish(up(name), b"late")
                hub.link.publish(down(name), b"reply")
                hub.link.publish(MODEL, name.encode())
                assert (MODEL, name.encode()) in heard(kept, hub, down("C"))
            assert lost.messages == []
            assert heard(hub, kept, up("C")) == []
            assert "neither revoked nor expired" in refusal(bundles[name].broker)


def test_renewal_keeps_old_bundles_working_and_revocation_ends_both(fleet, tmp_path):
    old = fleet.enroll("A")
    fleet.hub("renew", "A", "--out", tmp_path / "new")
    new = read_bundle(tmp_path / "new")
    fleet.hub("renew")
    with fleet.broker():
        for bundle in (old, new):
            with listening(bundle.broker) as client:
                assert client.link.connected
    assert "not running" in fleet.hub("revoke", "A")
    with fleet.broker():
        assert all("revoked" in refusal(bundle.broker) for bundle in (old, new))


def test_a_backup_restored_elsewhere_serves_the_same_fleet(fleet, tmp_path):
    kept, lost = fleet.enroll("A"), fleet.enroll("B")
    restored = Fleet(shutil.copytree(fleet.state, tmp_path / "restored"), fleet.port)
    later, later_lost = fleet.enroll("C"), fleet.enroll("D")
    shutil.rmtree(fleet.state)
    restored.hub("renew")
    restored.hub("revoke", "B")
    assert "--force" in restored.hub("revoke", "D", status=3)
    restored.hub("revoke", "D", "--force")
    with restored.broker(), listening(hub_broker(restored.state), up("+")) as hub:
        assert "revoked" in refusal(lost.broker)
        with listening(later_lost.broker) as client:
            client.link.publish(up("D"), b"late")
        for bundle in (kept, later):
            with listening(bundle.broker) as client:
                assert heard(hub, client, up(bundle.name)) == []


def test_revoke_fails_aloud_when_it_cannot_reload_the_broker(fleet):
    fleet.enroll("A")
    with socket.create_server(("127.0.0.1", fleet.port)):
        assert "Reload or restart it" in fleet.hub("revoke", "A", status=4)
    assert is_revoked(fleet.state, "A")


@pytest.mark.parametrize("written_by", ["this release", "0.1.0"])
def test_the_broker_logs_no_wearers_name_or_address(fleet, written_by):
    bundle, config = fleet.enroll("Wearer7"), config_path(fleet.state)
    if written_by == "0.1.0":
        config.write_text(re.sub(r"(connection_messages|log_type) .*\n", "", config.read_text()))
    log = fleet.state.parent / "mosquitto.log"
    with fleet.broker() as reloads:
        if written_by == "0.1.0":
            with hub_process(fleet.state):
                wait_until(reloads, "the hub to have the broker reload")
        before = len(log.read_text())
        with listening(bundle.broker, MODEL):
            refusal(replace(bundle.broker, identity=None))
            fleet.hub("revoke", "Wearer7")
    assert not re.search(r"Wearer7|127\.0\.0\.1", log.read_text()[before:])


@pytest.mark.skipif(not shutil.which("openssl"), reason="the openssl command is not installed")
def test_an_authority_made_as_mosquittos_manual_says_is_trusted_under_python_3_13(tmp_path, monkeypatch):
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -new -x509 -days 9 -extensions v3_ca {key} -subj /CN=site -keyout ca.key -out ca.crt",
        f"req -new {key} -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt -days 9",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)

    def strict_by_default(usual=ssl.create_default_context, **options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_by_default)
    with mosquitto(
        tmp_path, settings=f"certfile {tmp_path}/server.crt\nkeyfile {tmp_path}/server.key"
    ) as url:
        authority = (tmp_path / "ca.crt").read_text()
        broker = replace(parse_broker(url), host="localhost", tls=True, authority=authority)
        with listening(broker) as client:
            assert client.link.connected
        stranger = refusal(replace(broker, authority=new_authority().public_pem().decode()))
    assert ("not trusted" in stranger, "clock" in stranger) == (True, False)


def test_a_sites_broker_takes_passwords_over_tls(tmp_path, caplog):
    port, authority, password = free_port(), new_authority(), "s\\é\"sa'''me"
    (tmp_path / "ca.pem").write_bytes(authority.private_pem())
    (tmp_path / "site.pem").write_bytes(issue_broker(authority, ["127.0.0.1"]).private_pem())
    (tmp_path / "accounts").write_text(f"service:{password}\nA:{password}\n")
    subprocess.run(["mosquitto_passwd", "-U", tmp_path / "accounts"], check=True)
    config = write_open_config(tmp_path, port)
    config.write_text(
        config.read_text().replace("allow_anonymous true", f"password_file {tmp_path}/accounts")
        + f"certfile {tmp_path}/site.pem\nkeyfile {tmp_path}/site.pem\n"
    )
    fleet = Fleet(tmp_path / "hub", port)
    site = ["--broker", f"mqtts://127.0.0.1:{port}", "--ca-file", tmp_path / "ca.pem"]
    output = fleet.hub("init", *site, "--username", "service", "--password-file", "-", stdin=password)
    bundle = fleet.enroll("A", "--password-file", "-", stdin=f"\ufeff{password}\r\n")
    with configured_mosquitto(config, port, tmp_path / "log"):
        with listening(hub_broker(fleet.state), up("+")) as hub, listening(bundle.broker) as gateway:
            assert heard(hub, gateway, up("A")) == []
        assert "user name and password" in refusal(replace(bundle.broker, password="wrong"))
        assert "not trusted" in refusal(replace(bundle.broker, authority=None))
    assert "close its account" in fleet.hub("revoke", "A")
    assert password not in output + caplog.text + repr(bundle)
    assert "PRIVATE KEY" not in fleet.bundle_path("A").read_text()
