"""What the operator sets for a wearer: their site, and whether screening may leave them out."""

import hmac
import time
import unicodedata
from contextlib import suppress

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from glocal.errors import InputError
from glocal.programs.database import Database
from glocal.wire.messages import MAX_SITE_NAME, MAX_SITES, Participation
from glocal.wire.signing import site_voucher
from glocal_hub.store import make_training_due


def by_gateway(db: Database) -> dict[str, str]:
    return dict(db.rows("SELECT name, site FROM sites WHERE site NOTNULL"))


def site_of(db: Database, gateway: str) -> str | None:
    site: str | None = db.value("SELECT site FROM sites WHERE name = ?", gateway)
    return site


def names(db: Database) -> list[str]:
    return [site for (site,) in db.rows("SELECT DISTINCT site FROM sites WHERE site NOTNULL ORDER BY site")]


def spelling(db: Database, site: str) -> str:
    """The site as the hub already writes it, so that `leuven` and `Leuven` are not trained apart."""
    site = " ".join(unicodedata.normalize("NFC", site).split())
    if not 0 < len(site) <= MAX_SITE_NAME or not site.isprintable():
        raise InputError(f"{site[:80]!r} cannot name a site. Use 1 to {MAX_SITE_NAME} printable characters.")
    return next((known for known in names(db) if known.casefold() == site.casefold()), site)


def find(db: Database, site: str) -> str:
    """A site that has wearers, as the hub writes it."""
    if (site := spelling(db, site)) not in names(db):
        raise InputError(f"The hub knows no site {site!r}. It knows: {', '.join(names(db)) or 'none'}.")
    return site


def assign(db: Database, gateway: str, site: str | None) -> None:
    """Put the wearer at a site, as `spelling` gives it, or at none."""
    with db.transaction():
        if site != site_of(db, gateway) and db.value("SELECT 1 FROM uploads WHERE name = ?", gateway):
            make_training_due(db)
        db.rows("REPLACE INTO sites VALUES (?, ?, ?)", gateway, site, time.time())
        # A row with no site stops a gateway's voucher from bringing the old one back.
        db.rows("DELETE FROM sites WHERE site ISNULL AND name NOT IN (SELECT name FROM gateways)")
        if len(names(db)) > MAX_SITES:
            raise InputError(f"A hub takes up to {MAX_SITES} sites. Join small ones under one name.")


def learn(db: Database, key: Ed25519PrivateKey, gateway: str, told: Participation | None) -> None:
    """A restored hub lacks the sites that it assigned after its backup. The gateway's voucher proves one."""
    if not (told and told.site and told.voucher) or db.value("SELECT 1 FROM sites WHERE name = ?", gateway):
        return
    if hmac.compare_digest(told.voucher, site_voucher(gateway, told.site, key)):
        with suppress(InputError):
            if len({*names(db), site := spelling(db, told.site)}) <= MAX_SITES:
                assign(db, gateway, site)


def trusted(db: Database) -> set[str]:
    return {name for (name,) in db.rows("SELECT name FROM trusted")}


def trust(db: Database, gateway: str, is_trusted: bool) -> None:
    with db.transaction():
        if not db.value("SELECT 1 FROM gateways WHERE name = ?", gateway):
            raise InputError(f"No gateway {gateway} has connected. 'glocal-hub status' lists the names.")
        change = (
            "INSERT OR IGNORE INTO trusted VALUES (?)" if is_trusted else "DELETE FROM trusted WHERE name = ?"
        )
        if db.rows(f"{change} RETURNING name", gateway):
            make_training_due(db)
