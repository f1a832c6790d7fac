"""The wall clock. A Pi has no battery for it, and may be days behind until it reaches a time server."""

import ctypes
from datetime import UTC, datetime

_TIME_ERROR = 5
_TIMEX_BYTES = 512  # more than the structure takes on any platform


def is_synchronised() -> bool:
    """Whether a time service keeps the kernel's clock, as ntp_adjtime(2) tells when asked to set nothing."""
    state: int = ctypes.CDLL(None).ntp_adjtime(ctypes.create_string_buffer(_TIMEX_BYTES))
    return 0 <= state < _TIME_ERROR


def utc_text(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
