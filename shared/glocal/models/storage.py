"""The versioned bytes of the models that stay on a gateway: MessagePack, with arrays as .npy."""

import io
from typing import Any, TypeVar

import msgspec
import numpy as np

from glocal.errors import InputError
from glocal.models.scorer import MODEL_FORMAT

T = TypeVar("T")


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode((MODEL_FORMAT, value), enc_hook=_save_array)


def unpack(data: bytes, kind: type[T]) -> T:
    try:
        version, body = msgspec.msgpack.decode(data, type=tuple[int, msgspec.Raw])
        check_format(version)
        return msgspec.msgpack.decode(body, type=kind, dec_hook=_load_array)
    except msgspec.DecodeError as error:
        raise InputError(f"The stored model is damaged ({error}). Train it again.") from None


def check_format(version: int) -> None:
    if version != MODEL_FORMAT:
        raise InputError(
            f"The model has format {version}, and this release of Glocal reads format {MODEL_FORMAT}. "
            "Upgrade Glocal."
        )


def _save_array(array: Any) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def _load_array(_kind: type, data: bytes) -> Any:
    return np.load(io.BytesIO(data), allow_pickle=False)
