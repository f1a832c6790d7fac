"""Which of the hub's releases a gateway may act on."""

from contextlib import suppress
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from glocal.errors import InputError
from glocal.methods import Method
from glocal.models.runtime import load_onnx
from glocal.wire.messages import MAX_TOMBSTONES, Release, Signed, digest, encode
from glocal.wire.signing import verify
from glocal_edge.uplink.state import Delivery


@dataclass(frozen=True)
class Held:
    """The release that a gateway last accepted."""

    release: Release
    digest: str
    notice: bytes


def held_release(notice: bytes | None, hub_key: Ed25519PublicKey) -> Held | None:
    """None also if another hub signed it, whose numbers say nothing about this one's."""
    if notice is not None:
        with suppress(InputError):
            release, signed = verify(notice, hub_key)
            if isinstance(release, Release):
                return Held(release, digest(signed.body), notice)
    return None


def supersedes(release: Release, held: Held | None) -> bool:
    """False for a replay, and for the release of a restored hub that has not caught up."""
    if held is None or release == held.release:
        return True
    forgotten = set(held.release.tombstones) - set(release.tombstones)
    # A full list has let its oldest go, and says nothing of what the hub remembers.
    return release.number > held.release.number and (
        not forgotten or len(release.tombstones) == MAX_TOMBSTONES
    )


def unwrap(
    release: Release, signed: Signed, held: Held | None, method: Method
) -> tuple[Delivery, str | None]:
    """What to store, and why its model was left out if it was. A recall applies even then."""
    if release.version and not signed.model:
        raise InputError(
            f"Release {release.number} came without its model. Check who can publish on the broker."
        )
    known = set(held.release.tombstones if held else ())
    kept = None if known.issuperset(release.tombstones) else frozenset(release.kept)
    notice = encode(Signed(signed.body, signed.signature))
    problem = _fault(release, signed.model, method) if release.version else None
    if problem or not release.version:
        return Delivery(notice, None, None, kept), problem
    return Delivery(notice, release.version, signed.model, kept), None


def _fault(release: Release, model: bytes, method: Method) -> str | None:
    try:
        info = load_onnx(model).info
    except InputError as error:
        return f"Model {release.version} was refused. {error}"
    if info.feature_set != method.feature_set:
        return (
            f"Model {release.version} was refused: it takes {info.feature_set} features, and this gateway "
            f"makes {method.feature_set}. Use the hub's --method and its release of Glocal."
        )
    return None
