"""Every message, and its encoding: b"GL", a version byte, then one MessagePack array of fixed shape."""

import hashlib
import os
from typing import Annotated, Any, Final, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from glocal.errors import InputError

FORMAT: Final = 1
MAGIC: Final = b"GL"

MAX_MESSAGE_BYTES: Final = 60_000
"""Managed brokers drop the connection at 64 KB."""

MAX_TEXT: Final = 300
MAX_KEPT: Final = 256
MAX_TOMBSTONES: Final = 512

Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**53)]
Token: TypeAlias = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9._+-]{0,63}\Z")]
Digest: TypeAlias = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Nonce: TypeAlias = Annotated[bytes, Meta(min_length=16, max_length=16)]
Mark: TypeAlias = Annotated[bytes, Meta(min_length=8, max_length=8)]
Text: TypeAlias = Annotated[str, Meta(max_length=MAX_TEXT, pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]


class Message(Struct, frozen=True, array_like=True, forbid_unknown_fields=True, tag=str.lower):
    """An array that starts with the class's name, so that one kind is never read as another."""


class Health(Message, frozen=True):
    """The state of a device. Nothing here depends on how its wearer walks."""

    software: Token
    sensors: Annotated[tuple[Literal["ankle", "thigh", "trunk"], ...], Meta(max_length=3)]
    """Those that work now."""

    disk_free_mb: Count
    model: Token | None = None
    """The version of the hub's model that it detects with."""

    pinned: bool = False
    problem: Text | None = None


class Request(Message, frozen=True, kw_only=True):
    """From a gateway. The hub answers each with a `Receipt`, which the nonce makes good for it alone."""

    nonce: Nonce = field(default_factory=lambda: os.urandom(16))


class Hello(Request, frozen=True):
    health: Health


class Upload(Request, frozen=True):
    sequence: Count
    """One more than in the latest receipt. The hub ignores any other, as late or doubled."""

    contribution: bytes
    """Encoded `Vectors`."""


class Withdraw(Request, frozen=True):
    """Erase this gateway's contribution and refuse its name from now on."""


class Resync(Request, frozen=True):
    """We hold different releases: here is mine, send yours."""

    notice: bytes | None
    """The hub's own `Signed` release without its model, so that a gateway cannot invent one."""


class Vectors(Message, frozen=True):
    """A contribution, by columns. Numbers are little-endian."""

    feature_set: Token
    working: bytes
    """A byte a vector, in which bit i stands for sensor i."""

    label: bytes
    count: bytes
    """uint32."""

    features: bytes
    """For each vector, those of its working sensors, in the method's `wire_dtype`."""


class Signed(Message, frozen=True):
    """From the hub: an encoded `Receipt` or `Release`, and after a release the model that it names."""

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

    withdrawn: bool = False
    refusal: Text | None = None


class Release(Message, frozen=True):
    """The model that the fleet is to use, and what withdrawals have left standing."""

    number: Count
    """Rises with every release, a rollback included."""

    version: Token | None
    model_sha256: bytes
    kept: Annotated[tuple[Token, ...], Meta(max_length=MAX_KEPT)]
    """Versions that owe nothing to a withdrawn wearer."""

    tombstones: Annotated[tuple[Mark, ...], Meta(max_length=MAX_TOMBSTONES)]
    """A keyed hash of each withdrawn name. On seeing a new one, a gateway erases every model not kept."""


AnyRequest: TypeAlias = Hello | Upload | Withdraw | Resync

M = TypeVar("M", bound=Message)

_REQUEST: Final = msgspec.msgpack.Decoder(AnyRequest)
_STATEMENT: Final = msgspec.msgpack.Decoder(Receipt | Release)


def encode(message: Message) -> bytes:
    return _within_limit(MAGIC + bytes([FORMAT]) + msgspec.msgpack.encode(message))


def decode(payload: bytes, kind: type[M]) -> M:
    """Read a message of one kind. Anything else is an `InputError` whose text the sender may be shown."""
    message: M = _read(payload, msgspec.msgpack.Decoder(kind))
    return message


def decode_request(payload: bytes) -> AnyRequest:
    request: AnyRequest = _read(payload, _REQUEST)
    return request


def decode_statement(body: bytes) -> Receipt | Release:
    statement: Receipt | Release = _read(body, _STATEMENT)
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
    if version[0] != FORMAT:
        raise InputError(
            f"The message has format {version[0]}, and its receiver reads format {FORMAT}. "
            "Run the same release of Glocal on both sides."
        )
    try:
        return decoder.decode(payload[len(MAGIC) + 1 :])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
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
