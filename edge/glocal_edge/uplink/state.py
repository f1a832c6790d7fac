"""What the uplink needs of a gateway's state."""

from dataclasses import dataclass
from typing import Protocol

from glocal.wire.messages import Health, Participation


@dataclass(frozen=True)
class Delivery:
    """A release that is authentic and no older than the one held."""

    notice: bytes
    """To keep, and give back from `UplinkState.notice`."""

    version: str | None
    model: bytes | None
    """An ONNX file that is known to load. If None, go on with the model in use unless it is recalled: the
    same notice comes again if it has a model for this gateway."""

    kept: frozenset[str] | None
    """If not None, a wearer has withdrawn: erase every hub model whose version is not here, and with it
    its pin and its correction."""


class UplinkState(Protocol):
    """Called from one thread. A write is durable when it returns; after a `StateError` it is tried again."""

    def outbox(self) -> bytes | None:
        """The newest packed contribution. Keep it once acknowledged: a restored hub needs it again."""

    def acknowledge(self, upload_digest: str | None, refusal: str | None) -> None:
        """After every receipt: which upload the hub holds, and why it refused the outbox if it did."""

    def is_withdrawn(self) -> bool:
        """Whether the wearer has asked to be forgotten, or `confirm_withdrawal` was ever called."""

    def confirm_withdrawal(self) -> None:
        """The hub has erased the contribution, asked by either side. Drop the outbox and queue no other."""

    def notice(self) -> bytes | None:
        """That of the last delivery."""

    def accept(self, delivery: Delivery) -> None:
        """Apply all of a delivery or none of it. The same one may come again."""

    def hub_model(self) -> bytes | None:
        """The model last delivered, as it is stored. If it is gone or damaged, the hub is asked again."""

    def participation(self) -> Participation | None:
        """The one last noted."""

    def note_participation(self, participation: Participation) -> None:
        """After a receipt that changes it."""

    def health(self) -> Health: ...
