"""Setting a fleet up, letting gateways in, and shutting them out."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import msgspec

from glocal.errors import InputError, StateError
from glocal.programs.folders import make_private_folder, write_atomically
from glocal.wire.broker import Broker, parse_broker
from glocal.wire.bundle import BundleFile
from glocal.wire.signing import ensure_signing_key, read_signing_key
from glocal.wire.topics import check_name
from glocal_hub.enrolment import mosquitto, records
from glocal_hub.enrolment.authority import issue_client, new_authority
from glocal_hub.enrolment.records import HUB_NAME, Setup


@dataclass(frozen=True)
class Login:
    """An account on a site's own broker. The user name defaults to the holder's name."""

    username: str | None
    password: str


def init(state: Path, broker: Broker, login: Login | None = None) -> date | None:
    """Set up for a Mosquitto of our own at that address or, with a login, for the site's broker there.

    Like every function here that issues a certificate, it returns the day on which that expires.
    """
    make_private_folder(state)
    make_private_folder(records.setup_path(state).parent)
    with records.changing(state):
        if records.setup_path(state).exists():
            raise StateError(
                f"{state} is already set up, and starting again would lock out its gateways. "
                "Use 'glocal-hub renew' to change its address or certificates."
            )
        ensure_signing_key(state)
        authority = broker.authority
        if login is None:
            if not records.authority_path(state).exists():
                write_atomically(records.authority_path(state), new_authority().private_pem())
            authority = records.read_authority(state).public_pem().decode()
        return _equip_hub(
            state, Setup(broker=broker.url, own_broker=login is None, authority=authority), login
        )


def renew_hub(state: Path, broker: Broker, login: Login | None = None) -> date | None:
    """New credentials for the hub and its Mosquitto. Bundles stay valid while the address is the same."""
    known = records.read_setup(state)
    with records.changing(state):
        authority = broker.authority or known.authority
        return _equip_hub(
            state, msgspec.structs.replace(known, broker=broker.url, authority=authority), login
        )


def enroll(state: Path, name: str, out: Path, login: Login | None = None) -> date | None:
    check_name(name)
    known = records.read_setup(state)
    with records.changing(state):
        _refuse_revoked(state, name)
        # Names that differ only in case are one file on some disks, and one wearer to most people.
        if taken := [other for other in records.enrolled_names(state) if other.lower() == name.lower()]:
            raise InputError(
                f"{taken[0]} is already enrolled, and two devices with one name evict each other. "
                f"Choose another name, or run 'glocal-hub renew {taken[0]}' for a new bundle. "
                "'glocal-hub assign' changes its site."
            )
        return _equip_gateway(state, known, name, out, login)


def renew(state: Path, name: str, out: Path, login: Login | None = None) -> date | None:
    """Another bundle for a gateway. Its old one keeps working, so the device is never locked out between."""
    check_name(name)
    known = records.read_setup(state)
    with records.changing(state):
        _refuse_revoked(state, name)
        if name not in records.enrolled_names(state):
            raise InputError(
                f"{name} is not enrolled in {state}. Check the name, or use 'glocal-hub enroll'."
            )
        return _equip_gateway(state, known, name, out, login)


def revoke(state: Path, name: str, force: bool = False) -> None:
    """Shut a name out for good, with every certificate that it was given."""
    check_name(name)
    known = records.read_setup(state)
    with records.changing(state):
        if not force and name not in records.enrolled_names(state) + records.revoked_names(state):
            raise InputError(
                f"{name} is not enrolled in {state}, so nothing was revoked. Check the name. "
                "If it was enrolled after the backup that this folder came from, add --force."
            )
        records.record_revocation(state, name)
        if known.own_broker:
            mosquitto.write_rules(state, records.read_authority(state))


def _refuse_revoked(state: Path, name: str) -> None:
    if records.is_revoked(state, name):
        raise InputError(f"{name} was revoked, and its lost device still holds that name. Choose a new one.")


def _equip_hub(state: Path, known: Setup, login: Login | None) -> date | None:
    broker = parse_broker(known.broker)
    bundle, _, expires = _bundle(state, known, HUB_NAME, login)
    if known.own_broker:
        mosquitto.write_config(state, records.read_authority(state), broker)
        bundle = msgspec.structs.replace(
            bundle, broker=replace(broker, host=mosquitto.local_host(broker)).url
        )
    write_atomically(records.hub_bundle_path(state), bundle.to_bytes())
    records.write_setup(state, known)  # last, so that an interrupted `init` can be run again
    return expires


def _equip_gateway(state: Path, known: Setup, name: str, out: Path, login: Login | None) -> date | None:
    if out.exists():
        raise InputError(f"{out} exists and was left as it is. Remove it, or choose another --out.")
    bundle, serials, expires = _bundle(state, known, name, login)
    write_atomically(out, bundle.to_bytes())
    try:
        records.record_issue(state, name, serials)
    except BaseException:
        out.unlink()  # a certificate that is not on record could not be put on the revocation list
        raise
    return expires


def _bundle(
    state: Path, known: Setup, name: str, login: Login | None
) -> tuple[BundleFile, list[int], date | None]:
    """A new bundle, with the serial number and the last day of the certificate in it, if there is one."""
    if known.own_broker and login:
        raise InputError("This fleet's broker takes certificates. Leave out --password-file.")
    if not known.own_broker and not login:
        raise InputError(f"{known.broker} needs the password of {name}'s account. Give --password-file.")
    hub_key = read_signing_key(state).public_key().public_bytes_raw()
    bundle = BundleFile(name=name, broker=known.broker, hub_key=hub_key, authority=known.authority)
    if login:
        return (
            msgspec.structs.replace(bundle, username=login.username or name, password=login.password),
            [],
            None,
        )
    identity = issue_client(records.read_authority(state), name)
    return (
        msgspec.structs.replace(bundle, identity=identity.private_pem().decode()),
        [identity.certificate.serial_number],
        identity.certificate.not_valid_after_utc.date(),
    )
