"""The enrolment commands and the files that they write."""

import os
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from cryptography import x509

from glocal.wire.signing import read_hub_key
from glocal_hub.enrolment import members, mosquitto, records
from glocal_hub.enrolment.mosquitto import config_path
from tests.fleets import Fleet


@pytest.fixture
def fleet(tmp_path):
    return Fleet.init(tmp_path / "hub")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_secrets_are_private_whatever_the_umask(tmp_path):
    before = os.umask(0)
    try:
        Fleet.init(tmp_path / "hub").enroll("A")
    finally:
        os.umask(before)
    assert [path.name for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077] == ["hub.pub"]


def test_a_bundle_holds_the_hubs_public_key_and_one_private_key(fleet):
    assert fleet.enroll("A").hub_key == read_hub_key(fleet.state / "hub.pub")
    assert fleet.bundle_path("A").read_text().count("BEGIN PRIVATE KEY") == 1


def test_the_broker_stays_on_loopback_until_a_host_is_named(fleet):
    assert f"\nlistener {fleet.port} 127.0.0.1\n" in config_path(fleet.state).read_text()
    fleet.enroll("A")
    assert "needs a new bundle" in fleet.hub("renew", "--host", "hub.invalid")
    assert f"\nlistener {fleet.port}\n" in config_path(fleet.state).read_text()
    assert fleet.enroll("B").broker.url == f"mqtts://hub.invalid:{fleet.port}"
    assert records.hub_broker(fleet.state).host == "127.0.0.1"


def test_a_mosquitto_that_has_the_acl_plugin_is_not_given_the_deprecated_option(tmp_path, monkeypatch):
    for path in ("sbin/mosquitto", "lib/x86_64-linux-gnu/mosquitto_acl_file.so"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).touch(0o700)
    monkeypatch.setenv("PATH", str(tmp_path / "sbin"))
    config = config_path(Fleet.init(tmp_path / "hub").state).read_text()
    assert f"\nglobal_plugin {tmp_path / path}\nplugin_opt_acl_file {tmp_path}/hub/broker/acl\n" in config
    assert "\nacl_file" not in config


def test_init_says_how_to_let_a_confined_mosquitto_read_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(mosquitto, "APPARMOR_PROFILE", tmp_path / "mosquitto")
    assert "apparmor" not in Fleet(tmp_path / "free", 0).hub("init").replace(str(tmp_path), "")
    (tmp_path / "mosquitto").touch()
    assert f"apparmor_parser -r {tmp_path}/mosquitto" in Fleet(tmp_path / "hub [1]", 0).hub("init")
    assert (tmp_path / "hub [1]/broker/apparmor").read_text() == f'"{tmp_path}/hub \\[1\\]/broker/*" r,\n'


def test_certificates_pass_strict_checks_and_a_clock_that_starts_at_zero(fleet):
    pem = fleet.state / "broker" / "broker.pem"
    serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=fleet.state / "broker/authority.crt")
    serving.load_cert_chain(pem)
    serving.verify_mode = ssl.CERT_REQUIRED
    calling = fleet.enroll("A").broker.tls_context()
    for context in (serving, calling):
        context.verify_flags |= ssl.VERIFY_X509_STRICT
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = calling.wrap_bio(back, there, server_hostname="127.0.0.1")
    server = serving.wrap_bio(there, back, server_side=True)
    for side in (client, server, client, server):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    assert server.getpeercert()["subject"] == ((("commonName", "A"),),)
    assert ssl.cert_time_to_seconds(client.getpeercert()["notBefore"]) == 0
    assert records.read_authority(fleet.state).certificate.not_valid_before_utc.timestamp() == 0


def test_the_revocation_list_does_not_expire_before_the_authority(fleet):
    revoked = x509.load_pem_x509_crl((fleet.state / "broker" / "revoked.crl").read_bytes())
    assert revoked.next_update_utc == records.read_authority(fleet.state).certificate.not_valid_after_utc


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["init"], 5, "already set up"),
        (["enroll", "A"], 3, "renew A"),
        (["enroll", "a"], 3, "A is already enrolled"),
        (["enroll", "gone"], 3, "was revoked"),
        (["enroll", "B", "--out", "A.bundle"], 3, "left as it is"),
        (["enroll", "B", "--out", "nowhere/B.bundle"], 1, "nowhere"),
        (["enroll", "B", "--password-file", "A.bundle"], 3, "one line"),
        (["enroll", "../B"], 3, "cannot name a gateway"),
        (["enroll", "#"], 3, "cannot name a gateway"),
        (["enroll", records.HUB_NAME], 3, "cannot name a gateway"),
        (["revoke", "B"], 3, "nothing was revoked"),
        (["revoke", "two\nlines", "--force"], 3, "cannot name a gateway"),
        (["renew", "B"], 3, "not enrolled"),
        (["renew", "gone"], 3, "was revoked"),
        (["renew", "--host", "0.0.0.0"], 3, "name or address alone"),
        (["renew", "--host", "hub.invalid:8883"], 3, "name or address alone"),
        (["renew", "--host", "two\nlines"], 3, "name or address alone"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(fleet, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    fleet.hub("enroll", "A")
    fleet.hub("revoke", "gone", "--force")
    before = contents(tmp_path)
    assert message in fleet.hub(*arguments, status=status)
    assert contents(tmp_path) == before


def test_enrolling_before_init_says_what_to_run(tmp_path):
    assert "glocal-hub init" in Fleet(tmp_path / "hub", 0).hub("enroll", "A", status=5)
    assert records.hub_broker(tmp_path / "hub") is None


@pytest.mark.parametrize("name", ["enrolment/site.json", "enrolment/authority.pem", "signing.key"])
def test_a_damaged_file_is_named(fleet, name):
    (fleet.state / name).write_text("{")
    assert name in fleet.hub("enroll", "A", "--out", fleet.bundle_path("A"), status=5)


def test_a_newer_folder_is_left_untouched(fleet):
    records.setup_path(fleet.state).write_text('{"format": 2}')
    before = contents(fleet.state)
    assert "Upgrade" in fleet.hub("renew", status=5)
    assert contents(fleet.state) == before


def test_another_user_may_not_write_files_that_the_broker_could_not_read(fleet, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    for command in (["renew"], ["enroll", "A", "--site", "North"], ["assign", "A", "--site", "North"]):
        assert "sudo -u" in fleet.hub(*command, status=5)
    assert not (fleet.state / "hub.db").exists()


def test_revocations_at_the_same_time_all_reach_the_broker(fleet):
    names = [fleet.enroll(f"P{number}").name for number in range(8)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: members.revoke(fleet.state, name), names))
    assert (fleet.state / "broker" / "acl").read_text().count("topic deny #") == len(names)
    assert len(x509.load_pem_x509_crl((fleet.state / "broker" / "revoked.crl").read_bytes())) == len(names)
