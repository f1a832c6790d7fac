"""The bytes of the models that stay on a gateway: MessagePack, with arrays as .npy.

Format 2 is the array (format, body, digest of the body). Format 1 had no digest.
"""

import hashlib
import io
from typing import Any, TypeVar

import msgspec
import numpy as np

from glocal.errors import InputError
from glocal.models.scorer import MODEL_FORMAT

T = TypeVar("T")
V1 = TypeVar("V1")


def pack(value: object) -> bytes:
    body = msgspec.msgpack.encode(value, enc_hook=_save_array)
    return msgspec.msgpack.encode((MODEL_FORMAT, msgspec.Raw(body), hashlib.sha256(body).digest()))


def unpack(data: bytes, kind: type[T], v1_kind: type[V1]) -> T | V1:
    try:
        first, body, *rest = msgspec.msgpack.decode(data, type=list[msgspec.Raw])
        version = msgspec.msgpack.decode(first, type=int)
        check_format(version)
        if version == 1 and not rest:
            return msgspec.msgpack.decode(body, type=v1_kind, dec_hook=_load_array)
        if [msgspec.msgpack.decode(part) for part in rest] != [hashlib.sha256(body).digest()]:
            raise ValueError("its content does not match its digest")
        return msgspec.msgpack.decode(body, type=kind, dec_hook=_load_array)
    except InputError:
        raise
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"The stored model is damaged ({error}). Train it again.") from None


def version_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def check_format(version: int) -> None:
    if not 1 <= version <= MODEL_FORMAT:
        raise InputError(
            f"The model has format {version}, and this release of Glocal reads up to format {MODEL_FORMAT}. "
            "Upgrade Glocal."
        )


def _save_array(array: Any) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def _load_array(_kind: type, data: bytes) -> Any:
    return np.load(io.BytesIO(data), allow_pickle=False)
