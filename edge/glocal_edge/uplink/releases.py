"""Which of the hub's releases a gateway acts on, and which of a release's models is its own."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from glocal.errors import InputError
from glocal.methods import Method
from glocal.wire.messages import MAX_TOMBSTONES, NamedModel, Release, Signed, as_text, digest
from glocal.wire.signing import verify, without_model
from glocal_edge.uplink.state import Delivery, UplinkState

log = logging.getLogger(__name__)

RECALL_WAIT_S: Final = 5.0
"""A recall waits this long for the model that replaces the recalled one, so that detection has no gap."""


@dataclass(frozen=True)
class Notice:
    """An authentic release, without any model."""

    release: Release
    digest: str
    payload: bytes


class Releases:
    """Stores each release that follows the one held, with the model for the gateway's site."""

    def __init__(self, hub_key: Ed25519PublicKey, method: Method, state: UplinkState) -> None:
        self.held = _stored_notice(state.notice(), hub_key)
        self.site: str | None = None
        self.problem: str | None = None
        """Why the release's model was refused, if it was."""

        self.recall_at_s: float | None = None
        self._method = method
        self._state = state
        self._newest = self.held
        self._delivered: str | None = None
        self._stored_sha256: bytes | None = None
        self._refused_sha256: bytes | None = None

    @property
    def has_model(self) -> bool:
        wanted = self._wanted()
        return wanted is not None and wanted.sha256 == self._stored_sha256

    @property
    def needs_model(self) -> bool:
        wanted = self._wanted()
        return wanted is not None and wanted.sha256 not in (self._stored_sha256, self._refused_sha256)

    def check_stored_model(self) -> None:
        self._stored_sha256 = _sha256(self._state.hub_model() or b"")

    def take_release(self, release: Release, signed: Signed, now_s: float, can_ask: bool) -> None:
        if not supersedes(release, self._newest.release if self._newest else None):
            raise InputError(f"Release {release.number} is older than the one held here. It was ignored.")
        self._newest = notice = Notice(release, digest(signed.body), without_model(signed))
        self.check_stored_model()
        if self.needs_model and signed.model:
            self.take_model(signed.model)
        if notice.digest == self._delivered:
            return
        if can_ask and self.needs_model and self._recalls(release):
            self.recall_at_s = self.recall_at_s or now_s + RECALL_WAIT_S
        else:
            self._deliver(self._state.hub_model() if self.has_model else None)

    def take_model(self, model: bytes) -> None:
        """Ignores any but the one that is needed."""
        wanted = self._wanted()
        if not wanted or not self.needs_model or _sha256(model) != wanted.sha256:
            return
        if problem := _fault(wanted.version, model, self._method):
            log.warning("%s", problem)
            self._refused_sha256, self.problem = wanted.sha256, as_text(problem)
        self._deliver(None if problem else model)

    def recall_if_due(self, now_s: float) -> None:
        if self.recall_at_s is not None and now_s >= self.recall_at_s:
            self.recall_at_s = now_s + RECALL_WAIT_S  # in case the store fails
            self._deliver(None)

    def _wanted(self) -> NamedModel | None:
        return self._newest.release.model_for(self.site) if self._newest else None

    def _recalls(self, release: Release) -> bool:
        return not set(self.held.release.tombstones if self.held else ()).issuperset(release.tombstones)

    def _deliver(self, model: bytes | None) -> None:
        notice, wanted = self._newest, self._wanted()
        assert notice
        kept = frozenset(notice.release.kept) if self._recalls(notice.release) else None
        self._state.accept(
            Delivery(notice.payload, wanted.version if wanted and model else None, model, kept)
        )
        self.held, self._delivered, self.recall_at_s = notice, notice.digest, None
        if model:
            self._stored_sha256 = _sha256(model)
        if not wanted or wanted.sha256 != self._refused_sha256:
            self.problem = None


def supersedes(release: Release, held: Release | None) -> bool:
    """False for a replay, and for the release of a restored hub that has not caught up."""
    if held is None or release == held:
        return True
    forgotten = set(held.tombstones) - set(release.tombstones)
    return (
        release.number > held.number
        and (release.hold_changes, release.held) >= (held.hold_changes, held.held)
        # A full list has let its oldest go, and says nothing of what the hub remembers.
        and (not forgotten or len(release.tombstones) == MAX_TOMBSTONES)
    )


def _stored_notice(payload: bytes | None, hub_key: Ed25519PublicKey) -> Notice | None:
    """None also if another hub signed it, whose numbers say nothing about this one's."""
    if payload is not None:
        with suppress(InputError):
            release, signed = verify(payload, hub_key)
            if isinstance(release, Release):
                return Notice(release, digest(signed.body), payload)
    return None


def _fault(version: str, model: bytes, method: Method) -> str | None:
    from glocal.models.runtime import load_onnx  # 20 MB that a gateway needs only once it has a model

    try:
        info = load_onnx(model).info
    except InputError as error:
        return f"Model {version} was refused. {error}"
    if info.feature_set != method.feature_set:
        return (
            f"Model {version} was refused: it takes {info.feature_set} features, and this gateway "
            f"makes {method.feature_set}. Use the hub's --method and its release of Glocal."
        )
    return None


def _sha256(model: bytes) -> bytes:
    return hashlib.sha256(model).digest()
