"""What a state folder records about enrolment.

enrolment/site.json       the broker that gateways connect to
enrolment/authority.pem   the authority's certificate and key, unless the broker is the site's
enrolment/hub.bundle      the hub's own credentials
enrolment/issued/NAME     the serial number of each certificate that NAME was given
enrolment/revoked/NAME    an empty file: NAME is shut out for good
"""

import fcntl
import os
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from glocal.errors import StateError
from glocal.programs.folders import write_atomically
from glocal.wire.broker import Broker
from glocal.wire.bundle import read_bundle
from glocal_hub.enrolment.authority import Identity

FORMAT = 1

HUB_NAME = "glocal.hub"
"""No gateway's name holds a dot, so none can be enrolled with the hub's rights."""


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    broker: str
    own_broker: bool
    """Whether the broker is the Mosquitto that we configure, or one that the site already runs."""
    authority: str | None
    """The PEM certificates that vouch for the broker, or None for those that the system trusts."""


class _Header(msgspec.Struct):
    format: int


def setup_path(state: Path) -> Path:
    return state / "enrolment" / "site.json"


def authority_path(state: Path) -> Path:
    return state / "enrolment" / "authority.pem"


def hub_bundle_path(state: Path) -> Path:
    return state / "enrolment" / "hub.bundle"


def hub_broker(state: Path) -> Broker | None:
    """How the hub connects, or None if `init` has not been run."""
    if not setup_path(state).exists():
        return None
    read_setup(state)
    if not hub_bundle_path(state).exists():
        raise StateError(f"{hub_bundle_path(state)} is missing. 'glocal-hub renew' writes it again.")
    return read_bundle(hub_bundle_path(state)).broker


def read_setup(state: Path) -> Setup:
    path = setup_path(state)
    if not path.exists():
        raise StateError(f"{state} is not set up for enrolment. Check --state, or run 'glocal-hub init'.")
    data = path.read_bytes()
    with _undamaged(path):
        if (found := msgspec.json.decode(data, type=_Header).format) <= FORMAT:
            return msgspec.json.decode(data, type=Setup)
    raise StateError(f"{path} has format {found}, newer than {FORMAT}. Upgrade Glocal.")


def write_setup(state: Path, setup: Setup) -> None:
    write_atomically(setup_path(state), msgspec.json.format(msgspec.json.encode(setup)) + b"\n")


def read_authority(state: Path) -> Identity:
    with _undamaged(authority_path(state)):
        return Identity.from_pem(authority_path(state).read_bytes())


def enrolled_names(state: Path) -> list[str]:
    return _names(state / "enrolment" / "issued")


def enrolled_at(state: Path, but: Container[str]) -> dict[str, float]:
    """When each name, but for those, was last given a bundle."""
    folder = state / "enrolment" / "issued"
    return {name: (folder / name).stat().st_mtime for name in _names(folder) if name not in but}


def revoked_names(state: Path) -> list[str]:
    return _names(state / "enrolment" / "revoked")


def is_revoked(state: Path, name: str) -> bool:
    """Cheap enough to ask of every message. The name must be a valid one."""
    return (state / "enrolment" / "revoked" / name).exists()


def issued_serials(state: Path, name: str) -> list[int]:
    path = state / "enrolment" / "issued" / name
    with _undamaged(path):
        return [int(serial, 16) for serial in path.read_text().split()] if path.exists() else []


def record_issue(state: Path, name: str, serials: list[int]) -> None:
    lines = [f"{serial:x}\n" for serial in issued_serials(state, name) + serials]
    _record(state / "enrolment" / "issued" / name, "".join(lines))


def record_revocation(state: Path, name: str) -> None:
    _record(state / "enrolment" / "revoked" / name, "")


def owner(state: Path) -> str:
    return setup_path(state).parent.owner()


def require_owner(state: Path) -> None:
    if setup_path(state).parent.stat().st_uid != os.geteuid():
        raise StateError(
            f"{state} belongs to {owner(state)}, whose hub and broker could not read what you write. "
            f"Put 'sudo -u {owner(state)}' before this command."
        )


@contextmanager
def changing(state: Path) -> Iterator[None]:
    """One change at a time, so that two revocations cannot overwrite each other's rules."""
    require_owner(state)
    folder = os.open(state / "enrolment", os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _names(folder: Path) -> list[str]:
    # A dot marks what is no name: an interrupted write, or a file manager's litter.
    return sorted(path.name for path in folder.glob("*") if "." not in path.name)


def _record(path: Path, text: str) -> None:
    path.parent.mkdir(0o700, exist_ok=True)
    write_atomically(path, text.encode())


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, msgspec.DecodeError, FileNotFoundError):
        raise StateError(f"{path} is missing or damaged. Restore it from a backup.") from None
