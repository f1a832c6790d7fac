"""MQTT topics. A gateway's identity is the name in its topic, which the broker guards."""

import re
from typing import Final

from glocal.errors import InputError

ROOT: Final = "glocal/v1"
"""Brokers' access rules name it, so it stays when the messages' format changes."""

MODEL: Final = f"{ROOT}/model"
"""The hub's newest release, and the only retained message."""

_NAME: Final = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def up(gateway: str) -> str:
    return f"{ROOT}/up/{gateway}/message"


def down(gateway: str) -> str:
    return f"{ROOT}/down/{gateway}/message"


EVERY_UP: Final = up("+")


def sender(topic: str) -> str | None:
    """The gateway that writes to `topic`, or None if it is no gateway's."""
    name = topic.removeprefix(f"{ROOT}/up/").partition("/")[0]
    return name if _NAME.fullmatch(name) and topic == up(name) else None


def check_name(name: str) -> str:
    """The name, if it is safe in a topic, a certificate and a file name."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:80]!r} cannot name a gateway. Use up to 64 of A-Z, a-z, 0-9, _ and -, "
            "starting with a letter or a digit."
        )
    return name
