"""Every message, and its encoding: b"GL", a version byte, then one MessagePack array of fixed shape.

The kinds that either side stores (`Vectors`, `Signed`, `Release`) only ever gain fields at their end, with
defaults. One decoder therefore reads every format of them, and their digests and signatures stay good.
"""

import hashlib
import os
from typing import Annotated, Any, Final, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from glocal.errors import InputError
from glocal.signals.sensors import MAX_SENSORS, V1_SENSORS

FORMAT: Final = 2
MAGIC: Final = b"GL"

MAX_MESSAGE_BYTES: Final = 60_000
"""Managed brokers drop the connection at 64 KB."""

MAX_TEXT: Final = 300
MAX_KEPT: Final = 1024
MAX_TOMBSTONES: Final = 512
MAX_SITES: Final = 50
MAX_SITE_NAME: Final = 40

Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**53)]
Token: TypeAlias = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9._+-]{0,63}\Z")]
Digest: TypeAlias = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Nonce: TypeAlias = Annotated[bytes, Meta(min_length=16, max_length=16)]
Mark: TypeAlias = Annotated[bytes, Meta(min_length=8, max_length=8)]
Text: TypeAlias = Annotated[str, Meta(max_length=MAX_TEXT, pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]
SiteName: TypeAlias = Annotated[str, Meta(max_length=MAX_SITE_NAME, pattern=r"\A[^\x00-\x1f\x7f-\x9f]+\Z")]
Percent: TypeAlias = Annotated[int, Meta(ge=0, le=100)]

SensorState: TypeAlias = Literal["waiting", "working", "dead", "wrong_scale"]
DetectorKind: TypeAlias = Literal["hub", "own", "blend", "file", "none"]


class OlderFormatError(InputError):
    """The sender runs an earlier release."""


class Message(Struct, frozen=True, array_like=True, forbid_unknown_fields=True, tag=str.lower):
    """An array that starts with the class's name, so that one kind is never read as another."""


class SensorHealth(Message, frozen=True):
    name: Token
    state: SensorState
    """It is waiting until its first signal of this run, and dead if that signal has stopped."""

    scored: bool = True
    """False if the detector has no head for its place."""

    battery_percent: Percent | None = None
    lost_percent: Percent | None = None
    """Of its recent samples."""


class Health(Message, frozen=True):
    """The state of a device. Nothing here depends on how its wearer walks."""

    software: Token
    sensors: Annotated[tuple[SensorHealth, ...], Meta(max_length=MAX_SENSORS)]
    disk_free_mb: Count
    model: Token | None = None
    """The version of the hub's model that its detector was chosen from, even if its own model won."""

    pinned: bool = False
    problem: Text | None = None
    detector: DetectorKind = "none"
    live: bool = False
    """Whether it reads a live input now."""

    has_run_live: bool = False
    can_record: bool = True
    damaged: Count = 0
    """How many stored blocks, traces and models it has lately set aside."""


class Participation(Message, frozen=True):
    """How the hub treats one wearer."""

    site: SiteName | None = None
    has_site_model: bool = False
    """If not, the wearer gets the whole fleet's model."""

    left_out: Text | None = None
    """Why training left the wearer's vectors out, if it did."""

    voucher: Mark | None = None
    """The hub's keyed hash of the name and the site, which proves the site to a restored hub."""


class Request(Message, frozen=True, kw_only=True):
    """From a gateway. The hub answers each with a `Receipt`, which the nonce makes good for it alone."""

    nonce: Nonce = field(default_factory=lambda: os.urandom(16))


class Hello(Request, frozen=True):
    health: Health
    participation: Participation | None = None
    """From the latest receipt."""


class Upload(Request, frozen=True):
    sequence: Count
    """One more than in the latest receipt. The hub ignores any other, as late or doubled."""

    contribution: bytes
    """Encoded `Vectors`."""


class Withdraw(Request, frozen=True):
    """Erase this gateway's contribution and refuse its name from now on."""


class Resync(Request, frozen=True):
    """Here is the release that I hold: send yours, and its model for me."""

    notice: bytes | None
    """The hub's own `Signed` release without its model, so that a gateway cannot invent one."""


class Resupply(Request, frozen=True):
    """A model that the hub has released and lacks, after damage or a restore."""

    model: bytes


class Vectors(Message, frozen=True):
    """A contribution, by columns. Numbers are little-endian."""

    feature_set: Token
    working: bytes
    """A byte a vector, in which bit i stands for `sensors[i]`."""

    label: bytes
    count: bytes
    """uint32."""

    features: bytes
    """For each vector, those of its working sensors, in the method's `wire_dtype`."""

    sensors: Annotated[tuple[Token, ...], Meta(max_length=MAX_SENSORS)] = V1_SENSORS
    checksum: Count | None = None
    """Against damage in the gateway's outbox. Format 1 has none."""


class Signed(Message, frozen=True):
    """From the hub: an encoded `Statement`, and perhaps the model whose digest that gives."""

    body: bytes
    signature: bytes
    model: bytes = b""


class Receipt(Message, frozen=True):
    """What the hub has committed for one gateway."""

    gateway: Token
    answers: Digest
    """Of the whole message that this answers."""

    feature_set: Token
    sequence: Count
    upload: Digest | None
    release: Digest | None
    """Of the current release's body. None while a withdrawal is replacing it."""

    withdrawn: bool
    refusal: Text | None
    participation: Participation
    training: bool = False
    """Whether the upload has yet to be trained on."""

    lacks_model: bool = False
    """Whether the hub asks for a `Resupply` of this gateway's model."""


class NamedModel(Message, frozen=True):
    site: SiteName | None
    """None for the whole fleet's."""

    version: Token
    sha256: bytes


class Release(Message, frozen=True):
    """The models that the fleet is to use, and what withdrawals have left standing."""

    number: Count
    """Rises with every release, a rollback and a hold included."""

    version: Token | None
    """Of the whole fleet's model."""

    model_sha256: bytes
    kept: Annotated[tuple[Token, ...], Meta(max_length=MAX_KEPT)]
    """The versions that the hub keeps. No withdrawn wearer contributed to them."""

    tombstones: Annotated[tuple[Mark, ...], Meta(max_length=MAX_TOMBSTONES)]
    """A keyed hash of each withdrawn name. On seeing a new one, a gateway erases every model not kept."""

    site_models: Annotated[tuple[NamedModel, ...], Meta(max_length=MAX_SITES)] = ()
    held: bool = False
    hold_changes: Count = 0
    """Rises when a hold begins, ends or moves to other models. A restored hub's is behind the fleet's."""

    @property
    def models(self) -> tuple[NamedModel, ...]:
        """The sites' models, then the whole fleet's."""
        fleet = [NamedModel(None, self.version, self.model_sha256)] if self.version else []
        return (*self.site_models, *fleet)

    def model_for(self, site: str | None) -> NamedModel | None:
        return next((model for model in self.models if model.site in (site, None)), None)


class Attachment(Message, frozen=True):
    """Carries one model of a release, to a gateway that has asked for it."""

    model_sha256: bytes


AnyRequest: TypeAlias = Hello | Upload | Withdraw | Resync | Resupply
Statement: TypeAlias = Receipt | Release | Attachment

M = TypeVar("M", bound=Message)

_REQUEST: Final = msgspec.msgpack.Decoder(AnyRequest)
_STATEMENT: Final = msgspec.msgpack.Decoder(Statement)


def encode(message: Message) -> bytes:
    return _within_limit(MAGIC + bytes([FORMAT]) + msgspec.msgpack.encode(message))


def decode(payload: bytes, kind: type[M]) -> M:
    """Read a message of one kind. Anything else is an `InputError` whose text the sender may be shown."""
    message: M = _read(payload, msgspec.msgpack.Decoder(kind))
    return message


def decode_request(payload: bytes) -> AnyRequest:
    request: AnyRequest = _read(payload, _REQUEST)
    return request


def decode_statement(body: bytes) -> Statement:
    statement: Statement = _read(body, _STATEMENT)
    return statement


def digest(data: bytes) -> str:
    """The name by which each side knows a message, an upload or a release."""
    return hashlib.sha256(data).hexdigest()[:32]


def as_text(problem: object) -> str:
    """A description that is fit to send as `Text` and to print on a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in str(problem)[:MAX_TEXT])


def _read(payload: bytes, decoder: msgspec.msgpack.Decoder[Any]) -> Any:
    version = _within_limit(payload)[len(MAGIC) : len(MAGIC) + 1]
    if not payload.startswith(MAGIC) or not version:
        raise InputError("This is not a Glocal message. Check what else publishes on its topic.")
    mismatch = f"The message has format {version[0]}, and its receiver reads format {FORMAT}."
    if not 1 <= version[0] <= FORMAT:
        raise InputError(f"{mismatch} Run the same release of Glocal on both sides.")
    try:
        return decoder.decode(payload[len(MAGIC) + 1 :])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if version[0] < FORMAT:
            raise OlderFormatError(
                f"{mismatch} Upgrade Glocal on the hub, and then on each gateway."
            ) from None
        raise InputError(
            f"The message is malformed ({as_text(error)}). Check the sender's software."
        ) from None


def _within_limit(payload: bytes) -> bytes:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise InputError(
            f"The message has {len(payload):,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}. "
            "Check the sender's software."
        )
    return payload
