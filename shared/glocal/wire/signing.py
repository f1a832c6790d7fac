"""The hub's Ed25519 key, and the signature on everything that the hub says."""

import hashlib
from pathlib import Path
from typing import Final

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from glocal.errors import InputError, StateError
from glocal.programs.folders import make_private_folder, write_atomically
from glocal.wire.messages import Receipt, Signed, Statement, decode, decode_statement, encode

SIGNING_KEY: Final = "signing.key"
HUB_KEY: Final = "hub.pub"

_MAX_KEY_BYTES: Final = 4096
_PEM: Final = serialization.Encoding.PEM


def sign(statement: Statement, key: Ed25519PrivateKey, model: bytes = b"") -> bytes:
    body = encode(statement)
    return encode(Signed(body, key.sign(body), model))


def verify(payload: bytes, hub_key: Ed25519PublicKey) -> tuple[Statement, Signed]:
    """What the hub said, and its envelope. The envelope's model is empty or the one that was signed."""
    signed = decode(payload, Signed)
    try:
        hub_key.verify(signed.signature, signed.body)
    except InvalidSignature:
        raise InputError(
            "The message lacks the hub's signature. Check that the bundle or --hub-key is this hub's."
        ) from None
    statement = decode_statement(signed.body)
    named = None if isinstance(statement, Receipt) else statement.model_sha256
    if signed.model and hashlib.sha256(signed.model).digest() != named:
        raise InputError("The model is not the one that the hub signed. Check who can publish on the broker.")
    return statement, signed


def without_model(signed: Signed) -> bytes:
    """A release as each side keeps it, and as a gateway shows it to the hub."""
    return encode(Signed(signed.body, signed.signature))


def tombstone(gateway: str, key: Ed25519PrivateKey) -> bytes:
    """A mark for a withdrawn name, which only the hub can match to it."""
    return _mark(gateway, key, b"tombstone")


def site_voucher(gateway: str, site: str, key: Ed25519PrivateKey) -> bytes:
    """Proof, which only the hub can make or check, that it has put the gateway at that site."""
    return _mark(f"{gateway}/{site}", key, b"site")


def _mark(text: str, key: Ed25519PrivateKey, purpose: bytes) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8, key=key.private_bytes_raw(), person=purpose).digest()


def ensure_signing_key(state: Path) -> Ed25519PrivateKey:
    """The state folder's key, made if there is none, with its public half in `HUB_KEY` beside it."""
    make_private_folder(state)
    public = state / HUB_KEY
    # A public key alone means that the private one was lost, and gateways would refuse a new one.
    if not (state / SIGNING_KEY).exists() and not public.exists():
        pem = Ed25519PrivateKey.generate().private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        write_atomically(state / SIGNING_KEY, pem)
    key = read_signing_key(state)
    pem = hub_key_pem(key.public_key())
    if not public.exists() or public.read_bytes() != pem:
        write_atomically(public, pem, mode=0o644)
    return key


def read_signing_key(state: Path) -> Ed25519PrivateKey:
    path = state / SIGNING_KEY
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except (FileNotFoundError, ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise StateError(
            f"{path} is missing or damaged. Restore it from a backup. "
            f"Otherwise delete it and {HUB_KEY}, and give every gateway the new key."
        )
    return key


def hub_key_pem(hub_key: Ed25519PublicKey) -> bytes:
    return hub_key.public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def parse_hub_key(pem: bytes, source: object = "The key") -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(f"{source} is not a hub's public key. Use {HUB_KEY} from the hub's state folder.")
    return key


def read_hub_key(path: Path) -> Ed25519PublicKey:
    try:
        with path.open("rb") as file:
            return parse_hub_key(file.read(_MAX_KEY_BYTES), path)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Copy {HUB_KEY} from the hub's state folder.") from None
